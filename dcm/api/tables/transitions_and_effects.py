"""The methods of the unsplit `Fit`, on transitions.py."""

from dcm.api.error_sources import sources_of
from dcm.api.tables import transitions as tables
from dcm.api.tables.population_tables import view


def with_errors(fit):
    return tables.with_errors(view(fit), sources_of(fit))


def covariate_effects(fit, level=0.95):
    return tables.covariate_effects(view(fit), fit.derived, level)


def transitions(fit, level=0.95):
    return tables.transitions(view(fit), fit.derived, level)


def population_lines(fit):
    return tables.population_lines(view(fit), fit.derived)
