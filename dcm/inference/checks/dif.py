"""Score tests of differential item functioning: do an item's parameters differ between groups at equal profiles?

The fit has one set of item parameters, and an attribute distribution per group. Each item's test asks whether letting
its parameters differ would raise the likelihood. It is Neyman's C(α) test: the other parameters' scores are
regressed out, so that it also holds where those rest on constraints. The information is the expected one, since
observed products of scores are far too small in a thin cell whose members all gave the same answer.

An item with DIF distorts the others' tests. So flagged items are released as well, to first order, and the tests
are repeated until the flags settle. No refit is needed.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.arguments import fraction
from dcm.engines.posterior.interface import Posterior
from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust, chi_squared, principal_axes
from dcm.inference.errors.person_scores import MAX_PARAMETERS, group_scores

_ROUNDS = 8
_LEAST_INFORMATION = 20  # on a probability, which is that of 5 answers at one half


class _System(NamedTuple):
    gradient: np.ndarray
    information: np.ndarray
    spread: np.ndarray  # the gradient's covariance
    deviations: np.ndarray  # a root of it under a survey design, or else no columns

    def given(self, kept: np.ndarray, removed: np.ndarray) -> "_System":
        """The system of the `kept` parameters when the `removed` ones are estimated too."""

        def part(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return matrix[rows[:, None], columns]

        axes = principal_axes(part(self.information, removed, removed))[0]
        cross = part(self.information, removed, kept)
        slopes = (cross.T @ axes) @ axes.T
        mixed = slopes @ (part(self.spread, removed, kept) - part(self.spread, removed, removed) @ slopes.T / 2)
        return _System(
            self.gradient[kept] - slopes @ self.gradient[removed],
            part(self.information, kept, kept) - slopes @ cross,
            part(self.spread, kept, kept) - mixed - mixed.T,
            self.deviations[kept] - slopes @ self.deviations[removed],
        )

    def test(self, variances: np.ndarray) -> tuple[float, int, float]:
        """A design that inflates the gradient's variance divides the statistic by as much (Rao & Scott, 1984)."""
        effect = 1.0
        if self.deviations.size:
            standardised = principal_axes(self.spread, variances)[0].T @ self.deviations
            effect = max(float((standardised**2).sum()) / max(len(standardised), 1), 1.0)
        return chi_squared(self.gradient / effect**0.5, self.spread, variances)


def dif_table(fitted: Posterior, adjustment: str, alpha: float, left_out: tuple[int, ...] = ()) -> pd.DataFrame:
    """The groups that are `left_out` take no part in the comparison."""
    cells, names, alpha = fitted.cells, fitted.responses.group_names, fraction("alpha", alpha)
    if len(names) < 2:
        raise InputError("DIF compares groups of persons. Fit with group=, naming a column with two or more values.")
    compared = [g not in left_out for g in range(len(names))]
    if len(names := tuple(compress(names, compared))) < 2:
        raise InputError("DIF compares groups of persons, and fewer than two are large enough to show.")
    if not (shared := cells.n_parameters):
        raise InputError("DIF tests the items that are estimated, and here all are fixed. Fit without `fixed`.")
    if shared * len(names) > MAX_PARAMETERS:
        raise InputError(
            f"DIF between {len(names)} groups has {shared * len(names)} parameters; the limit is {MAX_PARAMETERS}."
        )
    features = fitted.features(hold_empty=True)
    own = list(compress(group_scores(fitted, features), compared))
    groups = []
    simulated = compress(group_scores(fitted, features, simulated=True), compared)
    for observed, expected in zip(own, simulated, strict=True):
        system = _System(observed.gradient, expected.outer, expected.spread, observed.deviations.T)
        groups.append(system.given(*np.split(np.arange(len(system.gradient)), [shared])))
    differences = _differences(groups)
    variances = differences.spread.diagonal()
    item_of = np.tile(cells.item_of_parameter, len(names) - 1)
    tested = differences.information.diagonal() > _LEAST_INFORMATION * _units(fitted, len(names))
    columns = [np.flatnonzero(tested & (item_of == j)) for j in range(fitted.q.n_items)]

    flagged = np.zeros(fitted.q.n_items, dtype=bool)
    for _ in range(_ROUNDS):
        released = tested & flagged[item_of]
        anchored = differences.given(np.arange(len(tested)), np.flatnonzero(released))
        systems = [
            differences.given(at, np.flatnonzero(released & (item_of != j)))
            if flagged[j]
            else anchored.given(at, at[:0])
            for j, at in enumerate(columns)
        ]
        tests = np.array([s.test(variances[at]) for s, at in zip(systems, columns, strict=True)])
        previous, flagged = flagged, adjust(tests[:, 2], adjustment) < alpha
        if (previous == flagged).all():
            break

    moves = np.zeros(len(tested))
    for system, at in zip(systems, columns, strict=True):
        axes = principal_axes(system.information)[0]
        moves[at] = axes @ (system.gradient @ axes)
    sizes = np.sum([group.cell_sizes for group in own], axis=0)
    gaps = cells.from_parameters(np.column_stack([np.zeros(shared), moves.reshape(-1, shared).T]))
    answers = np.maximum(np.add.reduceat(sizes, cells.offsets[:-1]), 1e-300)
    advantage = np.add.reduceat(gaps * sizes[:, None], cells.offsets[:-1]) / answers[:, None]
    defined = tests[:, 1] > 0
    return pd.DataFrame(
        {
            "item": fitted.q.items,
            "statistic": tests[:, 0],
            "df": tests[:, 1].astype(int),
            "p_value": tests[:, 2],
            "p_adjusted": adjust(tests[:, 2], adjustment),
            "flagged": flagged,
            "effect": np.where(defined, np.ptp(advantage, axis=1), np.nan),
            "favours": np.where(defined, np.array(names, dtype=object)[advantage.argmax(axis=1)], ""),
            "note": np.select(
                [defined, cells.items.constraints.free], ["", "too few answers in a group"], "not estimated"
            ),
        }
    )


def _units(fitted: Posterior, n_groups: int) -> np.ndarray:
    """For each difference, the square of the most that a unit of it moves a probability."""
    moves = fitted.cells.from_parameters(np.eye(fitted.cells.n_parameters))
    return np.tile((moves**2).max(axis=0), n_groups - 1)


def _differences(groups: list[_System]) -> _System:
    """The system of the later groups' differences from the first, when the common parameters are estimated."""

    def joined(matrices: list[np.ndarray]) -> np.ndarray:
        later = matrices[1:]
        rows = [[own, *(own * (i == k) for k in range(len(later)))] for i, own in enumerate(later)]
        return np.block([[sum(matrices), *later], *rows])

    def stacked(sums: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([sum(sums), *sums[1:]])

    gradients, informations, spreads, deviations = (list(parts) for parts in zip(*groups, strict=True))
    system = _System(stacked(gradients), joined(informations), joined(spreads), stacked(deviations))
    common, differences = np.split(np.arange(len(system.gradient)), [len(gradients[0])])
    return system.given(differences, common)
