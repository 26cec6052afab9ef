"""The tables of a model's distribution of profiles, with the rows of one group after those of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.inference.checks.group_rates import rate_tests
from dcm.inference.errors.sources import ErrorSource
from dcm.inference.errors.statistics import AttributeParameters, MasteryRates
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE
from dcm.model.model import Model
from dcm.model.population import Population, Profiles

WITHHELD = "the group is too small to show"


@dataclass(frozen=True, eq=False)
class PopulationView:
    """The population that a model implies, and what may be shown of each of its groups."""

    population: Population
    solution: Solution
    measured: np.ndarray  # (groups, K): whether anyone in the group answered an item that needs the attribute
    withheld: np.ndarray  # (groups,): whether the group is so small that its results would show single persons

    @property
    def model(self) -> Model:
        """The model that implies the population."""
        return self.population.model

    def rates(self) -> MasteryRates:
        """Return the mastery rates, which are NaN where an attribute was not measured."""
        return MasteryRates(self.model, self.solution, np.where(self.measured, self.population.rates(), np.nan))

    def table(self, by_group: Sequence[dict[str, Any]]) -> pd.DataFrame:
        """Stack one table for each group, under a first column that names the group if the model has groups."""
        columns = {name: np.concatenate([own[name] for own in by_group]) for name in by_group[0]}
        if self.model.groups:
            lengths = [len(next(iter(own.values()))) for own in by_group]
            columns = {"group": np.repeat(self.model.groups, lengths)} | columns
        return self.blanked(pd.DataFrame(columns))

    def _is_withheld(self, table: pd.DataFrame) -> np.ndarray:
        if not self.model.groups:
            return np.full(len(table), self.withheld.any())
        return table["group"].isin(np.array(self.model.groups)[self.withheld]).to_numpy()

    def blanked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Remove, in place, every number from the rows of the groups that are withheld, and return the table."""
        if self.withheld.any():
            rows = self._is_withheld(table)
            table.loc[rows, table.select_dtypes("floating").columns] = np.nan
            table.loc[rows, table.columns.intersection(["note"])] = WITHHELD
        return table

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table for display, without the rows of the groups that are withheld."""
        return table[~self._is_withheld(table)] if self.withheld.any() else table


def _profile_table(groups: PopulationView, by_group: list[Profiles]) -> pd.DataFrame:
    label = groups.model.q.coding.label_profiles
    return groups.table([{"profile": label(rows), "probability": shares} for rows, shares in by_group])


def class_probabilities(groups: PopulationView) -> pd.DataFrame:
    """Return a row per permitted profile, whose label begins with the first attribute."""
    if groups.population.pi is None:
        raise InputError(
            f"There are too many classes to list at K = {groups.model.q.n_attributes}. "
            "Use mastery_rates(), attribute_correlations() or common_profiles()."
        )
    return _profile_table(groups, groups.population.groups)


def common_profiles(groups: PopulationView, n: int) -> pd.DataFrame:
    """Return a row for each of the n most probable profiles."""
    return _profile_table(groups, [groups.population.commonest(g, n) for g in range(groups.model.n_groups)])


def mastery_rates(groups: PopulationView) -> pd.DataFrame:
    """Return a row per attribute, with the share of the population that has mastered it."""
    rates = groups.rates().estimate.reshape(groups.measured.shape)
    return groups.table([{"attribute": groups.model.q.attributes, "rate": own} for own in rates])


def mastery_rate_intervals(groups: PopulationView, source: ErrorSource, level: float) -> pd.DataFrame:
    """Return `mastery_rates` with errors and intervals. A rate that the data do not determine becomes NaN."""
    table, found = mastery_rates(groups), source.of(groups.rates()).only(groups.measured.ravel())
    is_unknown = np.isnan(found.se)
    # A group within one cluster has no error, but its rate is determined.
    table["rate"] = table["rate"].mask(is_unknown & (found.dof > 0))
    notes = np.where(is_unknown, NOT_ESTIMABLE, "")
    return groups.blanked(table.assign(**found.limits(level, (0, 1))._asdict(), note=notes))


def compare_groups(groups: PopulationView, source: ErrorSource, adjustment: str) -> pd.DataFrame:
    """Return a row per attribute, with the largest gap between the groups' rates and the Wald test of no gaps."""
    return rate_tests(groups.rates(), source, ~groups.withheld, adjustment)


def attribute_correlations(groups: PopulationView) -> pd.DataFrame:
    """Return the K × K correlations of the 0/1 attributes, with one such block for each group."""
    names = list(groups.model.q.attributes)
    matrices = np.where(groups.withheld[:, None, None], np.nan, groups.population.correlations())
    blocks = [pd.DataFrame(own, names, names) for own in matrices]
    return pd.concat(blocks, keys=groups.model.groups) if groups.model.groups else blocks[0]


def attribute_parameters(groups: PopulationView, source: ErrorSource | None, level: float) -> pd.DataFrame:
    """Return a row per class probability, or per coefficient of the attributes' regressions."""
    structure, estimates = groups.model.structure, groups.solution.parameters.attributes
    table = groups.table([{"parameter": structure.labels(), "estimate": own} for own in estimates])
    if source is None:
        return table
    limits = source.of(AttributeParameters(groups.model, groups.solution)).limits(level, structure.limits)
    notes = np.where(np.isnan(limits.se), "held fixed, or not estimable", "")
    return groups.blanked(table.assign(**limits._asdict(), note=notes))
