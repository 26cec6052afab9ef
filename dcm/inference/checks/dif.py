"""This module makes score tests of DIF: do an item's parameters differ between groups at equal profiles?

The fit has one set of item parameters, and an attribute distribution per group. Each item's test asks whether letting
the later groups differ from the first would raise the likelihood. It is Neyman's C(α) test: the other parameters'
scores are regressed out, so that it also holds where those rest on constraints. With s_g the items' gradient in group g
and I_g its information, the scores of the differences are

    u_g = s_g − I_g (Σ_h I_h)⁻¹ Σ_h s_h,    and an item's statistic is uᵀ Cov(u)⁻¹ u over its own rows.

Cov(u) has a block for each group, and beyond that only a term whose rank does not grow with the groups. So time and
memory are linear in the groups. The information is the expected one, since observed products of scores are far too
small in a thin latent group whose members all gave the same answer.

An item with DIF distorts the others' tests. So flagged items may differ between groups, to first order, and the tests
are repeated until the flags settle. No refit is needed.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from dcm.arguments import fraction
from dcm.engines.posterior.interface import Posterior
from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust, principal_axes, tail
from dcm.inference.errors.person_scores import GradientSums, ScoreSums, sum_gradients_by_group, sum_scores_by_group

_ROUNDS = 8
_LEAST_INFORMATION = 20  # This much information on a probability is that of 5 answers at one half.
_NO_VARIANCE = 1e-8  # A difference follows from the others if less than this share of its variance is left.


class _Group(NamedTuple):
    """This holds one group's gradient and information for the p item parameters, from which DIF is tested.

    Both allow for the group's attribute distribution being estimated too.
    """

    gradient: np.ndarray  # (p,)
    information: np.ndarray  # (p, p)
    spread: np.ndarray  # This is the gradient's (p, p) covariance where persons are sampled one by one.
    deviations: np.ndarray  # This is a root of that covariance under a survey design, and empty without one.
    cell_sizes: np.ndarray  # These are the expected answers behind each distinct success probability.

    @classmethod
    def of(cls, observed: GradientSums, expected: ScoreSums) -> "_Group":
        """Return a group's gradient and information for the items, adjusted for its estimated attribute distribution.

        `observed` sums the log-likelihood gradients of the real persons, and `expected` those of simulated ones.
        """
        shared = observed.places.shared
        residuals = _regression(expected.outer, np.arange(shared, observed.places.size))[0][:shared]
        information = residuals @ expected.outer[:, :shared]
        spread = information if expected.spread is expected.outer else residuals @ expected.spread @ residuals.T
        deviations = residuals @ observed.deviations.T
        return cls(residuals @ observed.gradient, information, spread, deviations, observed.cell_sizes)


def _regression(information: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two matrices that act on a gradient when the parameters `own` are estimated from it.

    The first gives what is left of all scores, and the second gives the Newton step in those parameters.

    `own` holds indices into the `information` matrix, and a score is an element of the log-likelihood's gradient.
    """
    axes, step = principal_axes(information[np.ix_(own, own)])[0], np.zeros((len(own), len(information)))
    step[:, own] = axes @ axes.T
    return np.eye(len(information)) - information[:, own] @ step, step


class _Whitener:
    """This class standardises the vector u of a DIF test, by a matrix W for which W u has the identity as covariance.

    It avoids forming the large matrix Cov(u) = diag(blocks) − B Cᵀ − C Bᵀ + B S Bᵀ.
    """

    def __init__(self, blocks: Sequence[np.ndarray], b: np.ndarray, c: np.ndarray, s: np.ndarray) -> None:
        self._axes = scipy.sparse.csr_array(scipy.sparse.block_diag([principal_axes(block)[0] for block in blocks]))
        b, c = self._axes.T @ b, self._axes.T @ c
        basis = np.linalg.qr(np.hstack([b, c]))[0]  # Outside its span, whitening the blocks is all that is needed.
        b, c = basis.T @ b, basis.T @ c
        variances, directions = np.linalg.eigh(np.eye(len(b)) - b @ c.T - c @ b.T + b @ s @ b.T)
        is_kept = variances > _NO_VARIANCE
        self._basis, self._gains = basis @ directions, is_kept / np.sqrt(np.maximum(variances, _NO_VARIANCE)) - 1
        self.rank = len(basis) - int((~is_kept).sum())

    def _within_span(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values + (self._basis * self._gains) @ (self._basis.T @ values))

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Multiply `values` by the matrix that makes the tested vector uncorrelated, with variances of 1."""
        return self._within_span(self._axes.T @ values)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Multiply `values` by the inverse of the tested vector's covariance matrix."""
        return np.asarray(self._axes @ self._within_span(self.whiten(values)))


class _Differences:
    """This class tests and estimates how each group's item parameters differ from those of the first group.

    The (groups, p) mask `released` marks the differences that count as estimated, while the others are held at 0. A
    held one is judged by its score. A released one is judged by its estimate, which gives the same test as its score
    would if it alone were held at 0.
    """

    def __init__(self, groups: list[_Group], released: np.ndarray) -> None:
        self.groups, self.released = groups, released
        self._residuals, self._evidence = [], []  # For each group, these matrices act on its gradient.
        for group, own in zip(groups, map(np.flatnonzero, released), strict=True):
            residuals, step = _regression(group.information, own)
            evidence = residuals.copy()
            evidence[own] = step
            self._residuals.append(scipy.sparse.csr_array(residuals))
            self._evidence.append(scipy.sparse.csr_array(evidence))
        pairs = list(zip(self._residuals, groups, strict=True))
        self._gradient = sum(residuals @ group.gradient for residuals, group in pairs)
        self._deviations = sum(residuals @ group.deviations for residuals, group in pairs)
        self._information = np.asarray(sum(residuals @ group.information for residuals, group in pairs))
        self._spread = np.asarray(sum(residuals @ (residuals @ group.spread).T for residuals, group in pairs))
        scales = np.sum([group.information.diagonal() for group in groups], axis=0)
        axes = principal_axes(self._information, scales)[0]
        self._inverse = axes @ axes.T

    def information_of_each(self) -> np.ndarray:
        """Return the (groups, p) information on each group's difference in each item parameter, taken alone."""
        matrices = (group.information for group in self.groups)
        return np.array([own.diagonal() - np.einsum("ij,ij->i", own @ self._inverse, own) for own in matrices])

    def _terms(self, tested: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray, _Whitener]:
        """Return the pieces of the test of those differences between groups that the mask `tested` marks.

        They are the differences' scores or estimates u, a root of u's covariance under the survey design, and the map
        that gives u the covariance I. `kind` says whether the groups' "spread" or their "information" is taken as the
        gradients' covariance.
        """
        parts = []
        for g in np.flatnonzero(tested.any(axis=1)):
            group, rows = self.groups[g], self._evidence[g][np.flatnonzero(tested[g])].toarray()
            covariances = rows @ getattr(group, kind)
            sums = rows @ group.gradient, rows @ group.deviations, rows @ group.information
            parts.append((covariances @ rows.T, *sums, covariances @ self._residuals[g].T))
        blocks, *stacked = zip(*parts, strict=True)
        gradients, deviations, informations, cross = map(np.concatenate, stacked)
        slopes, total = informations @ self._inverse, self._spread if kind == "spread" else self._information
        whitener = _Whitener(blocks, slopes, cross, total)
        return gradients - slopes @ self._gradient, deviations - slopes @ self._deviations, whitener

    def test(self, tested: np.ndarray) -> tuple[float, int, float]:
        """Test whether some item parameters differ between groups, and return the statistic, its df and the p-value.

        The (groups, parameters) mask `tested` marks the differences from the first group to test jointly. The statistic
        is divided by any design effect above 1 (Rao and Scott, 1984).
        """
        if not tested.any():
            return np.nan, 0, np.nan
        evidence, deviations, whitener = self._terms(tested, "spread")
        if not whitener.rank:
            return np.nan, 0, np.nan
        design_effect = max(float((whitener.whiten(deviations) ** 2).sum()) / whitener.rank, 1.0)
        statistic = float((whitener.whiten(evidence) ** 2).sum()) / design_effect
        return statistic, whitener.rank, tail(statistic, whitener.rank, np.inf)

    def estimates(self, tested: np.ndarray) -> np.ndarray:
        """Estimate how far one item's parameters differ from the first group's, wherever the mask `tested` is true."""
        evidence, _, whitener = self._terms(tested, "information")
        return evidence if self.released[tested].any() else whitener.solve(evidence)


def _compared_groups(fitted: Posterior, left_out: tuple[int, ...]) -> list[bool]:
    """Return the mask of the groups that take part, or refuse a fit that has no DIF to test."""
    compared = [g not in left_out and len(members) > 0 for g, members in enumerate(fitted.members)]
    if len(compared) < 2:
        raise InputError("DIF compares groups of persons. Fit with group=, naming a column with two or more values.")
    if sum(compared) < 2:
        raise InputError("DIF compares groups of persons, and fewer than two are large enough to show.")
    if not fitted.cells.n_parameters:
        raise InputError("DIF tests the items that are estimated, and here all are fixed. Fit without `fixed`.")
    return compared


def dif_table(fitted: Posterior, adjustment: str, alpha: float, left_out: tuple[int, ...] = ()) -> pd.DataFrame:
    """Return a row per item with its test and the size of its DIF. The groups that are `left_out` take no part."""
    cells, alpha, compared = fitted.cells, fraction("alpha", alpha), _compared_groups(fitted, left_out)
    features, n_items = fitted.features(hold_empty=True), fitted.q.n_items
    sums = zip(sum_gradients_by_group(fitted, features), sum_scores_by_group(fitted, features, True), strict=True)
    groups = [_Group.of(*pair) for pair in compress(sums, compress(compared, map(len, fitted.members)))]

    # A difference is tested if enough answers bear on it, judged by the most that it moves a probability.
    differences = _Differences(groups, np.zeros((len(groups), cells.n_parameters), dtype=bool))
    units = (cells.from_parameters(np.eye(cells.n_parameters)) ** 2).max(axis=0)
    tested = differences.information_of_each() > _LEAST_INFORMATION * units
    tested[0] = False
    flagged = np.zeros(n_items, dtype=bool)
    for _ in range(_ROUNDS):
        if ((released := tested & flagged[cells.item_of_parameter]) != differences.released).any():
            differences = _Differences(groups, released)
        tests = np.array([differences.test(tested & (cells.item_of_parameter == j)) for j in range(n_items)])
        previous, flagged = flagged, adjust(tests[:, 2], adjustment) < alpha
        if (previous == flagged).all():
            break

    moves, defined = np.zeros(tested.shape), tests[:, 1] > 0
    for own in (tested & (cells.item_of_parameter == j) for j in np.flatnonzero(defined)):
        moves[own] = differences.estimates(own)
    sizes = np.sum([group.cell_sizes for group in groups], axis=0)
    answers = np.maximum(np.add.reduceat(sizes, cells.offsets[:-1]), 1e-300)
    advantage = np.add.reduceat(cells.from_parameters(moves.T) * sizes[:, None], cells.offsets[:-1]) / answers[:, None]
    names = np.array(fitted.responses.group_names, dtype=object)[compared]
    return pd.DataFrame(
        {
            "item": fitted.q.items,
            "statistic": tests[:, 0],
            "df": tests[:, 1].astype(int),
            "p_value": tests[:, 2],
            "p_adjusted": adjust(tests[:, 2], adjustment),
            "flagged": flagged,
            "effect": np.where(defined, np.ptp(advantage, axis=1), np.nan),
            "favours": np.where(defined, names[advantage.argmax(axis=1)], ""),
            "note": np.select(
                [defined, cells.items.constraints.free], ["", "too few answers in a group"], "not estimated"
            ),
        }
    )
