"""This module gives the standard error and the interval of any statistic, whatever they come from.

A statistic is a flat array of m values. Each source gives a root R of its covariance, so that Cov = R Rᵀ:

    draws of a posterior, or bootstrap samples    R = (draws − their mean)ᵀ / √(draws − 1)
    an information matrix                         R = the statistic's slopes × a root of the parameters' covariance
    replicate weights                             R = (replicates − estimate)ᵀ × the design's scale

Where there are draws, the interval lies between their quantiles. Otherwise it is estimate ± t · se, with Student's t at
each value's own degrees of freedom. For a probability p it is instead of Wilson's (1927) type:

    p + (a (½ − p) ± √(a² (½ − p)² + (1 + a) t² se²)) / (1 + a),    a = t² min(se² / (p (1 − p)), 1 / cases).

This module knows nothing of models. sources.py connects it to a fit.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from dcm.arguments import fraction
from dcm.engines.survey_design import SamplingDesign

NOT_ESTIMABLE = "not estimable"
USUAL_LEVEL = 0.95


class ConfidenceLimits(NamedTuple):
    """These are standard errors and the two ends of intervals. All three are NaN where a value is not estimable."""

    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def critical_value(level: float, dof: Any = np.inf) -> np.ndarray:
    """Return the half-width of an interval in standard errors: Student's, or the normal's where `dof` is infinite."""
    share, is_normal = 0.5 + fraction("level", level) / 2, np.isinf(dof)
    return np.where(is_normal, scipy.special.ndtri(share), scipy.special.stdtrit(np.where(is_normal, 1, dof), share))


def satterthwaite_dof(variances: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom of a sum of independent variances, which lie along the first axis."""
    noise = np.sum(variances**2 / np.maximum(dof, 1), axis=0)
    return np.divide(np.sum(variances, axis=0) ** 2, noise, out=np.full(np.shape(noise), np.inf), where=noise > 0)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """This holds a statistic with its standard errors, from which its intervals and p-values follow.

    Build one with a `from_` method. The sum or the difference of two is that of independent statistics, so a linking
    error can be added to a change between two years:

    >>> before, after = Uncertainty.from_errors([0.5], [0.02]), Uncertainty.from_errors([0.6], [0.02])
    >>> change = after - before + Uncertainty.from_errors([0.0], [0.01])
    >>> change.estimate.round(2), change.se.round(2)
    (array([0.1]), array([0.03]))
    """

    estimate: np.ndarray  # (m,)
    se: np.ndarray  # This is (m,), with NaN where a value is not estimable.
    dof: np.ndarray  # These (m,) degrees of freedom are infinite without a survey design.
    root: np.ndarray | None = None  # The values' covariance matrix is `root @ root.T`, where it is known.
    draws: np.ndarray | None = None  # If these (draws, m) values are given, the intervals are their quantiles.
    usual_limits: np.ndarray | None = None  # These (2, m) limits at 95% are kept in place of the draws.

    @classmethod
    def from_errors(cls, estimate: Any, se: Any, dof: Any = np.inf) -> Uncertainty:
        """Build the uncertainty of some estimates from their standard errors, without the covariances between them."""
        estimate, se = np.asarray(estimate, dtype=float), np.asarray(se, dtype=float)
        return cls(estimate, se, np.broadcast_to(np.asarray(dof, dtype=float), se.shape))

    @classmethod
    def from_root(cls, estimate: np.ndarray, root: np.ndarray, dof: Any = np.inf) -> Uncertainty:
        """Build the uncertainty of some estimates whose covariance matrix is `root @ root.T`."""
        return replace(cls.from_errors(estimate, np.linalg.norm(root, axis=1), dof), root=root)

    @classmethod
    def from_draws(cls, draws: np.ndarray, estimate: np.ndarray | None = None) -> Uncertainty:
        """Build the uncertainty of m values from their (draws, m) posterior or bootstrap draws.

        The estimate is the draws' mean unless it is given.
        """
        draws = np.asarray(draws, dtype=float)
        mean = draws.mean(axis=0)
        root = (draws - mean).T / np.sqrt(len(draws) - 1)
        return replace(cls.from_root(mean if estimate is None else estimate, root), draws=draws)

    @classmethod
    def from_replicates(cls, estimate: np.ndarray, changes: np.ndarray, design: SamplingDesign) -> Uncertainty:
        """Build the uncertainty of m estimates from their (replicates, m) changes under replicate weights."""
        return cls.from_root(estimate, design.deviations(changes).T, design.dof)

    def with_errors(self, se: np.ndarray) -> Uncertainty:
        """Return a copy that is rescaled to these standard errors, with the same estimates, shape and correlations."""
        factors = np.divide(se, self.se, out=np.where(np.isnan(se), np.nan, 1.0), where=self.se > 0)
        root = None if self.root is None else self.root * factors[:, None]
        draws = None if self.draws is None else self.estimate + (self.draws - self.estimate) * factors
        return Uncertainty(self.estimate, se, self.dof, root, draws)

    def only(self, known: np.ndarray) -> Uncertainty:
        """Mark all values but the `known` ones as not estimable."""
        return self if known.all() else self.with_errors(np.where(known, self.se, np.nan))

    def with_dof(self, dof: Any) -> Uncertainty:
        """Return a copy whose standard errors have these degrees of freedom. Where those are 0, the error is NaN."""
        dof = np.broadcast_to(np.asarray(dof, dtype=float), self.se.shape)
        return replace(self.only(dof > 0), dof=dof)

    def transformed(self, matrix: Any) -> Uncertainty:
        """Return the uncertainty of `matrix @ statistic`, for a dense or sparse matrix.

        A combination is not estimable if one of its terms is not. It has the fewest degrees of freedom among its terms.
        """
        if self.root is None:
            raise ValueError("Values can only be combined where their covariances are known.")
        matrix = scipy.sparse.csr_array(matrix, copy=True)
        matrix.eliminate_zeros()  # Otherwise a value that is not estimable would spoil combinations that leave it out.
        dof = np.full(matrix.shape[0], np.inf)
        np.minimum.at(dof, matrix.tocoo().row, self.dof[matrix.indices])
        return self.from_root(matrix @ self.estimate, matrix @ self.root, dof)

    def __add__(self, other: Uncertainty) -> Uncertainty:
        variances = np.array([self.se, other.se]) ** 2
        dof = satterthwaite_dof(variances, np.array([self.dof, other.dof]))
        return self.from_errors(self.estimate + other.estimate, np.sqrt(variances.sum(axis=0)), dof)

    def __sub__(self, other: Uncertainty) -> Uncertainty:
        return self + self.from_errors(-other.estimate, other.se, other.dof)

    def limits(self, level: float, bounds: tuple[float, float] = (-np.inf, np.inf)) -> ConfidenceLimits:
        """Return the errors and the intervals at this level, cut off at the `bounds` of the statistic."""
        t = critical_value(level, self.dof)
        if self.usual_limits is not None and level == USUAL_LEVEL:
            ends = self.usual_limits
        elif self.draws is None:
            ends = self.estimate + t * self.se * [[-1], [1]]
        else:
            ends = np.quantile(self.draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
            ends += (ends - self.estimate) * (t / critical_value(level) - 1)  # Few clusters leave the spread unsure.
        return ConfidenceLimits(self.se, *ends.clip(*bounds))

    def probability_limits(self, level: float, cases: Any = 0.0) -> ConfidenceLimits:
        """Return the errors and the intervals of probabilities, which keep a width even at 0 and 1.

        `cases` is the number of answers behind each probability, where that is known.
        """
        if self.draws is not None or self.usual_limits is not None:
            return self.limits(level, (0, 1))
        p, squared_margin = self.estimate, (critical_value(level, self.dof) * self.se) ** 2
        a = np.minimum(
            squared_margin / np.maximum(p * (1 - p), 1e-12),
            critical_value(level, self.dof) ** 2 / np.maximum(cases, 1e-300),
        )
        half = np.sqrt((a * (0.5 - p)) ** 2 + (1 + a) * squared_margin)
        return ConfidenceLimits(self.se, *(p + (a * (0.5 - p) + half * [[-1], [1]]) / (1 + a)).clip(0, 1))

    def p_values(self) -> np.ndarray:
        """Return the two-sided p-value of each value against 0."""
        return np.asarray(2 * scipy.special.stdtr(self.dof, -np.abs(self.estimate / self.se)))
