"""Test which anchors have drifted from their given values, whatever the model of the attributes.

Let u be the gradient of the log-likelihood in the anchors' values, with all else that was estimated regressed out, and
J its information. If the fit has the anchors at x, and the truth lies δ from the given values, then to first order

    e = u + J (x − given)    has the mean J δ    and the covariance V = c J + J (Σ + T) J.

Here c is a survey's design effect, and Σ is the covariance of the calibration's error. T tolerates shifts of 0.01
or 0.02 in a chance of success, since no model is exact and a large sample would otherwise free every anchor.

A drifted anchor pulls the population toward itself, and so makes sound anchors look drifted the other way. J holds
that pull. So drift is found as in a stepwise regression of e on the columns of J: each anchor is tested while those
that have been chosen so far may move too.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy

from dcm.assessment.linking.deviations import N_DRAWS
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.checks.chi_squared import adjust, chi_squared, principal_axes

ALPHA = 0.02  # the most that the chance may be of freeing any anchor, if all are sound
FEWEST_ANSWERS = 20
MOST_PERSONS = 20_000  # With more, the tolerance outweighs the sampling error anyway.


class AnchorScores(NamedTuple):
    """This is the evidence from which anchor items are tested for drift away from their m given values.

    Its core is the gradient and the information of the log-likelihood in those values. Each of the t `directions` is
    one way in which an anchor may drift.
    """

    gradient: np.ndarray  # (m,) u
    information: np.ndarray  # (m, m) J
    offsets: np.ndarray  # (m,) x − given
    errors: np.ndarray  # (D, m) of the given values
    tolerances: np.ndarray  # (m,)
    item_of: np.ndarray  # (m,) the item to which each value belongs
    directions: np.ndarray  # (m, t) each moves some values of one item
    effects: np.ndarray  # (t,) by how much a unit in each direction raises its item's chance of success
    design_effect: float


class AnchorTests(NamedTuple):
    """The test of each item of a form. An item that is no anchor, or has too few answers, has NaN."""

    statistics: np.ndarray
    df: np.ndarray
    p_values: np.ndarray
    shifts: np.ndarray  # the estimated change in the chance of success
    freed: np.ndarray

    @classmethod
    def of_nothing(cls, n_items: int) -> Self:
        """Give tests of drift that are NaN for all `n_items` items, for a form in which none can be tested."""
        statistics, p_values, shifts = np.full((3, n_items), np.nan)
        return cls(statistics, np.zeros(n_items, dtype=int), p_values, shifts, np.zeros(n_items, dtype=bool))

    @property
    def p_adjusted(self) -> np.ndarray:
        """The p-values after Holm's adjustment for the number of anchors."""
        return adjust(self.p_values, "holm")

    @property
    def drifted(self) -> np.ndarray:
        """Whether each item has been found to drift, be it freed or not."""
        return np.asarray(self.freed | (self.p_adjusted < ALPHA))


def design_effect(design: SamplingDesign | None, scores: np.ndarray) -> float:
    """Give the mean factor by which a design inflates the variances of the sums of (N, m) weighted scores."""
    if design is None:
        return 1.0
    centred = scores - scores.mean(axis=0)
    return max(float(design.variances(centred).sum() / max((centred**2).sum(), 1e-12)), 1.0)


def _normal_equations(scores: AnchorScores) -> tuple[np.ndarray, np.ndarray]:
    """Give the normal equations Xᵀ V⁻¹ e and Xᵀ V⁻¹ X of the regression that estimates the anchor items' drift.

    X is J · directions, and the top of this module defines e, J and V.
    """
    information, same_item = scores.information, scores.item_of[:, None] == scores.item_of
    # Among many values, most covariances of the simulated errors are chance, so those between items are shrunk.
    kept = np.where(same_item, 1, N_DRAWS / (N_DRAWS + len(information)))
    doubt = scores.errors.T @ scores.errors / N_DRAWS * kept + np.diag(scores.tolerances**2)
    whitener = principal_axes(scores.design_effect * information + information @ doubt @ information)[0].T
    columns = whitener @ information @ scores.directions
    return columns.T @ (whitener @ (scores.gradient + information @ scores.offsets)), columns.T @ columns


class DriftRegression:
    """This class estimates and tests each anchor item's drift, by weighted least squares on the evidence.

    Separate `parts` of the evidence are taken as independent.
    """

    def __init__(self, parts: Sequence[AnchorScores], n_items: int) -> None:
        sums, products = zip(*map(_normal_equations, parts), strict=True)
        self._sums, self._products = np.concatenate(sums), scipy.linalg.block_diag(*products)
        self._item_of = np.concatenate([own.item_of[own.directions.argmax(axis=0)] for own in parts])
        self._effects, self._n_items = np.concatenate([own.effects for own in parts]), n_items

    def tests(self, moving: np.ndarray) -> AnchorTests:
        """Test each anchor item for drift, while allowing for drift in the items that the mask `moving` marks."""
        found, is_free = AnchorTests.of_nothing(self._n_items), moving[self._item_of]
        axes = principal_axes(self._products[np.ix_(is_free, is_free)])[0]
        explained = self._products[:, is_free] @ axes
        standardised = self._sums[is_free] @ axes
        for item in np.unique(self._item_of):
            own = self._item_of == item
            if moving[item]:
                rows = axes[own[is_free]]
                shifts, covariance = rows @ standardised, rows @ rows.T
                test = chi_squared(shifts, covariance)
            else:
                left = self._sums[own] - explained[own] @ standardised
                alone = self._products[np.ix_(own, own)]
                information = alone - explained[own] @ explained[own].T
                shifts, test = np.linalg.pinv(information) @ left, chi_squared(left, information, alone.diagonal())
            found.statistics[item], found.df[item], found.p_values[item] = test
            found.shifts[item] = shifts @ self._effects[own] if test[1] else np.nan
        return found

    def drifted(self, most: int) -> np.ndarray:
        """Return the mask of at most `most` anchor items that have drifted, chosen as in a stepwise regression."""
        moving, n_tested = np.zeros(self._n_items, dtype=bool), len(np.unique(self._item_of))
        for _ in range(2 * n_tested):
            tests, n_held = self.tests(moving), n_tested - moving.sum()
            p_values = np.nan_to_num(tests.p_values, nan=1.0)
            # Tiny p-values all round to 0, and then the statistics decide.
            order = np.lexsort((-np.nan_to_num(tests.statistics), p_values))
            chosen, held = order[moving[order]], order[~moving[order]]
            if len(chosen) and p_values[chosen[-1]] * (n_held + 1) >= ALPHA:
                moving[chosen[-1]] = False
            elif n_held and len(chosen) < most and p_values[held[0]] * n_held < ALPHA:
                moving[held[0]] = True
            else:
                break
        return moving
