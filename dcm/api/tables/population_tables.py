"""A fit's distribution of profiles, by group."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcm.api.error_sources import errors_of
from dcm.api.tables import labels
from dcm.data import profile_labels
from dcm.errors import InputError
from dcm.inference.errors import mastery_rates as rates

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def _profile_table(fit: Fit, groups: list[Any]) -> pd.DataFrame:
    return labels.by_group(fit, [{"profile": profile_labels(rows), "probability": pi} for rows, pi in groups])


def class_probabilities(fit: Fit) -> pd.DataFrame:
    """A row per permitted profile, labelled with the first attribute first."""
    if fit.pi is None:
        raise InputError(
            f"There are too many classes to list at K = {fit.q.n_attributes}. "
            "Use mastery_rates(), attribute_correlations() or common_profiles()."
        )
    return _profile_table(fit, fit.population.groups)


def common_profiles(fit: Fit, n: int = 10) -> pd.DataFrame:
    """The n most probable profiles. At large K their probabilities are shares of 50,000 simulated persons."""
    return _profile_table(fit, [fit.population.commonest(g, n) for g in range(fit.model.n_groups)])


def mastery_rates(fit: Fit) -> pd.DataFrame:
    """The share of the population that has mastered each attribute; NaN in a group that was not asked of it."""
    shares = np.where(fit.measured, fit.population.rates(), np.nan)
    return labels.by_group(fit, [{"attribute": fit.q.attributes, "rate": own} for own in shares])


def mastery_rate_intervals(fit: Fit, level: float = 0.95, *, information: str = "auto") -> pd.DataFrame:
    """`mastery_rates` with standard errors and confidence limits."""
    return labels.blanked(fit, rates.with_intervals(fit.mastery_rates(), errors_of(fit, information), level))


def compare_groups(fit: Fit, adjustment: str = "holm", *, information: str = "auto") -> pd.DataFrame:
    """A row per attribute: the largest gap between the groups' mastery rates, and the Wald test of no gaps."""
    return rates.group_tests(fit.mastery_rates(), errors_of(fit, information), adjustment, ~fit.withheld)


def attribute_correlations(fit: Fit) -> pd.DataFrame:
    """The K × K correlations of the 0/1 attributes in the population; with groups, one such block each."""
    names = list(fit.q.attributes)
    matrices = np.where(fit.withheld[:, None, None], np.nan, fit.population.correlations())
    blocks = [pd.DataFrame(own, names, names) for own in matrices]
    return pd.concat(blocks, keys=fit.model.groups) if fit.model.groups else blocks[0]


def attribute_parameters(fit: Fit, se: bool = False, *, level: float = 0.95, information: str = "auto") -> pd.DataFrame:
    """The attribute distribution's parameters: class probabilities, or the coefficients of its regressions."""
    structure = fit.model.structure
    table = labels.by_group(fit, [{"parameter": structure.labels(), "estimate": p} for p in fit.parameters.attributes])
    if not se:
        return table
    found = errors_of(fit, information).of_attributes(level, structure.limits)
    notes = np.where(np.isnan(found.se), "held fixed, or not estimable", "")
    return labels.blanked(fit, table.assign(**found._asdict(), note=notes))
