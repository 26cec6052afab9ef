"""The methods of the unsplit `Fit`, on item_parameters.py."""

from dcm.api.error_sources import errors_of
from dcm.api.tables import item_parameters as tables


def intervals(fit, level=0.95, *, information="auto", empty_classes="held"):
    return tables.intervals(fit.model, fit.solution, errors_of(fit, information, empty_classes), level)


def success_probabilities(fit, se=False, *, level=0.95, information="auto", empty_classes="held"):
    source = errors_of(fit, information, empty_classes) if se else None
    return tables.success_probabilities(fit.model, fit.solution, source, level)


def coefficients(fit, link=None, se=False, *, level=0.95, information="auto"):
    return tables.coefficients(fit.model, fit.solution, link, errors_of(fit, information) if se else None, level)


def guess_slip(fit, se=False, *, information="auto"):
    return tables.guess_slip(fit.model, fit.solution, errors_of(fit, information) if se else None)
