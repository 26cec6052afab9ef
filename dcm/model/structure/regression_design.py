"""This module lays out a logistic regression for each attribute, and the prior of the regressions' coefficients.

Row r of the regressions predicts attribute `order[r]`. All rows draw their predictors from one vector,

    x = (1, the trait, the K attributes less 1/2 in the order of the rows, the D covariates)

and a row may use only the attributes of earlier rows. `regression.py` has the families and their formulas.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from dcm import kernels
from dcm.data import QMatrix
from dcm.kernels.predictors import CONSTANT, FIRST_ATTRIBUTE, TRAIT
from dcm.model.made_up_points import Support
from dcm.model.structure.base import Structure
from dcm.model.structure.shrinkage import CoefficientPrior, Pooled

_USUAL_PAST = 3.0  # This is the usual slope of an attribute's own last value, which serves as a scale for starts.
_FEWEST_POOLED_INTERCEPTS = 5
_SLOPE_NOISE, _INTERCEPT_NOISE = 50.0, 200.0  # Each is roughly N times the sampling variance of such a coefficient.


class RegressionDesign(Structure):
    """This class lays out a distribution of profiles in which each attribute has a logistic regression (a row).

    Attributes
    ----------
    uses : ndarray of shape (K, 2 + K + D)
        It marks the predictors that each row uses. The parameters are its true entries, row by row.
    attribute_columns : slice
        The attributes' place among the predictors.
    needs : ndarray of shape (K, K)
        It is true at [r, s] where the attribute of row s is a prerequisite of that of row r.
    rows, predictors : ndarray by parameter
        The row and the predictor of each coefficient.
    is_slope, is_own : ndarray by parameter
        They mark all coefficients but the intercepts, and those slopes that are not shrunk together.
    shape : ndarray by parameter
        The usual size of each coefficient.
    support : Support
        The distribution of the covariates, over which the class probabilities are averaged.
    """

    takes_covariates, call_cost = True, 20_000
    has_trait: ClassVar[bool] = False
    has_links: ClassVar[bool] = False  # This is true if each attribute depends on those of earlier rows.
    prior_interval: ClassVar[int] = 1  # A sampler draws the coefficients' prior once in so many iterations.

    def __init__(
        self, q: QMatrix, prerequisites: np.ndarray, n_persons: float, covariates: tuple[str, ...] = ()
    ) -> None:
        super().__init__(q, prerequisites, n_persons, covariates)
        period = q.coding.period  # The rows are sorted by period first, so this holds for the rows too.
        self.order = np.lexsort((self._precedence(), prerequisites.sum(axis=0), period))
        self.needs = np.ascontiguousarray(prerequisites[np.ix_(self.order, self.order)].T)
        links = np.tri(self.k, k=-1, dtype=bool) & ~self.needs & (period[:, None] - period <= 1) & self.has_links
        past = q.coding.past[self.order, None] == self.order
        constant, trait = np.ones((self.k, 1), dtype=bool), np.full(self.k, self.has_trait)
        self.uses = np.column_stack([constant, trait, links | past, constant.repeat(len(covariates), axis=1)])
        self.attribute_columns = slice(FIRST_ATTRIBUTE, FIRST_ATTRIBUTE + self.k)
        self.rows, self.predictors = np.nonzero(self.uses)
        self.size = self.n_free = len(self.predictors)
        self.support = Support(np.zeros((1, len(covariates))), np.ones(1))

        is_past = np.pad(past, ((0, 0), (FIRST_ATTRIBUTE, len(covariates))))[self.uses]
        self.is_slope = self.predictors != CONSTANT
        self.is_own = is_past | (self.predictors >= self.attribute_columns.stop)
        is_later = period[self.rows] > 0
        shapes = [
            (shape * ~self.is_own * (is_later == later), levelled and (self.has_trait or not later))
            for shape, levelled in self._slope_shapes()
            for later in (False, True)
        ]
        self.shape = np.sum([shape * levelled for shape, levelled in shapes], axis=0) + _USUAL_PAST * is_past
        pools = [Pooled(shape, _SLOPE_NOISE / n_persons, levelled) for shape, levelled in shapes if shape.any()]
        self.pooling = CoefficientPrior(self.size, pools + self._intercept_pools(is_later))

        self.traits = np.linspace(-4.8, 4.8, 33) if self.has_trait else np.zeros(1)
        self.trait_weights = np.exp(-(self.traits**2) / 2) / np.exp(-(self.traits**2) / 2).sum()
        self.cost, self.sweep_cost = self.call_cost + 2.0**self.k * (5 * len(self.traits) + self.size / 2), self.size

    def _precedence(self) -> np.ndarray:
        """Give the rank by which the attributes' regressions are ordered, where the hierarchy leaves that open."""
        return np.arange(self.k)

    def _slope_shapes(self) -> list[tuple[np.ndarray, bool]]:
        """List the sets of slopes that are shrunk together, each with whether their common level is learnt or is 0.

        A set is an array with the usual relative size of each of its slopes, and 0 for all other coefficients. By
        default all slopes form one set, in which a slope is the smaller the more predictors its regression has.
        """
        return [(self.is_slope * 3 / (self.uses[:, : self.attribute_columns.stop].sum(axis=1)[self.rows] + 1), True)]

    def _intercept_pools(self, is_later: np.ndarray) -> list[Pooled]:
        """Give one set of intercepts to shrink together, or none if they are few or no slopes are shrunk.

        `is_later` marks the coefficients of attributes at later occasions, which are left out of the set.
        """
        # An intercept that holds only given prerequisites, or given an earlier value, is not like the others.
        alike = ~self.is_slope & ~self.needs[self.rows].any(axis=1) & ~is_later
        if alike.sum() < _FEWEST_POOLED_INTERCEPTS or not (self.is_slope & ~self.is_own).any():
            return []
        return [Pooled(alike * 1.0, _INTERCEPT_NOISE / self.n_persons, starts_loose=True)]

    @cached_property
    def regressions(self) -> Any:
        """This record tells the compiled code each attribute's predictors and prerequisites."""
        return kernels.mstep.logistic.Regressions(
            np.cumsum([0, *self.uses.sum(axis=1)]), self.predictors.copy(), self.needs
        )

    def prior(self, p: np.ndarray) -> np.ndarray:
        """Give the means and precisions of the normal prior that stands in for the coefficients' prior in an M-step.

        Its log density lies below that of the true prior, and touches it at the coefficients `p`.
        """
        return self.pooling.bound(p)[1]

    def log_prior(self, p: np.ndarray) -> float:
        return self.pooling.bound(p)[0]

    def regress(
        self, p: np.ndarray, profiles: np.ndarray, traits: Any, covariates: Any = 0.0, dtype: type = np.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictors and the chances of mastery that the attributes' regressions give n profiles.

        The columns of `profiles` and of the (n, K) chances are in the sequence `order`, and not in that of Q.
        """
        x: np.ndarray = np.zeros((len(profiles), self.uses.shape[1]), dtype)
        attributes = self.attribute_columns
        x[:, attributes] = profiles
        x -= 0.5
        x[:, CONSTANT], x[:, TRAIT], x[:, attributes.stop :] = 1, traits, covariates
        with np.errstate(over="ignore"):
            probabilities = 1 / (1 + np.exp(x @ -self.coefficients(p).T.astype(dtype)))
        if self.prerequisites.any():
            probabilities *= (0.5 - x[:, attributes]) @ self.needs.T == 0
        return x, probabilities

    def coefficients(self, p: np.ndarray) -> np.ndarray:
        """Lay out the parameters as a matrix of attributes' regressions × predictors, with 0 where one is not used."""
        matrix = np.zeros(self.uses.shape)
        matrix[self.rows, self.predictors] = p
        return matrix
