"""The methods of the unsplit `Fit`, on attribute_distribution.py."""

from dcm.api.error_sources import errors_of
from dcm.api.tables import attribute_distribution as tables


def view(fit):
    return tables.PopulationView(fit.population, fit.solution, fit.measured, fit.withheld)


def class_probabilities(fit):
    return tables.class_probabilities(view(fit))


def common_profiles(fit, n=10):
    return tables.common_profiles(view(fit), n)


def mastery_rates(fit):
    return tables.mastery_rates(view(fit))


def mastery_rate_intervals(fit, level=0.95, *, information="auto"):
    return tables.mastery_rate_intervals(view(fit), errors_of(fit, information), level)


def compare_groups(fit, adjustment="holm", *, information="auto"):
    return tables.compare_groups(view(fit), errors_of(fit, information), adjustment)


def attribute_correlations(fit):
    return tables.attribute_correlations(view(fit))


def attribute_parameters(fit, se=False, *, level=0.95, information="auto"):
    return tables.attribute_parameters(view(fit), errors_of(fit, information) if se else None, level)
