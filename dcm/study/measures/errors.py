"""This module keeps running sums of the errors of a vector of parameters, and of the standard errors reported for it.

For one parameter with the errors e[1], ..., e[R] in R replications:

    bias = mean(e)           with the Monte Carlo SE  sd(e) / sqrt(R)
    rmse = sqrt(mean(e²))    with the Monte Carlo SE  sd(e²) / (2 rmse sqrt(R)), by the delta method
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dcm.study.measures.montecarlo import Z_95, Means, Summary, absolute_draws, delta_draws

Columns = dict[str, Any]

_MOST_KEPT_ERRORS = 2_000_000  # A median needs every error, so beyond so many it is not given.


class Errors:
    """This sums the errors of one vector of parameters over replications. NaN marks a missing error."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.error, self.squared = Means(size), Means(size)
        self._true_sum, self._added = np.zeros(size), 0
        self._kept: list[np.ndarray] = []

    def add(self, replications: np.ndarray, true: np.ndarray, error: np.ndarray, squared: np.ndarray) -> None:
        """Take the true values, errors and squared errors of some replications, with a row for each."""
        self.error.add(replications, error)
        self.squared.add(replications, squared)
        self._true_sum += true.sum(axis=0)
        self._added += len(true)
        self._kept = [*self._kept, error] if self._added * self.size <= _MOST_KEPT_ERRORS else []

    def per_parameter(self) -> Columns:
        """Return each parameter's mean true value, bias, SD and RMSE over the replications, as columns of a table."""
        rmse = np.sqrt(self.squared.mean)
        return {
            "true": self._true_sum / self._added,
            "bias": self.error.mean,
            "bias_mcse": self.error.mcse,
            "median_bias": self._medians(),
            "sd": self.error.mcse * np.sqrt(self.error.count),
            "rmse": rmse,
            "rmse_mcse": self.squared.mcse / np.maximum(2 * rmse, 1e-300),
            "replications": self.error.count,
        }

    def sizes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yield each parameter's absolute bias and then its RMSE, each with a name and draws of its sampling error."""
        rmse = np.sqrt(self.squared.mean)
        yield "bias", np.abs(self.error.mean), absolute_draws(self.error)
        yield "rmse", rmse, self.squared.noise() / np.maximum(2 * rmse, 1e-300)

    def of_single_parameter(self) -> tuple[Summary, Summary]:
        """Return the signed bias and the RMSE, where the vector has only one element."""
        count, rmse = int(self.error.count[0]), float(np.sqrt(self.squared.mean[0]))
        slope = 1 / max(2 * rmse, 1e-300)
        return (
            Summary(self.error.mean[0], self.error.mcse[0], count, self.error.noise()[:, 0]),
            Summary(rmse, self.squared.mcse[0] * slope, count, self.squared.noise()[:, 0] * slope),
        )

    def _medians(self) -> np.ndarray:
        if not self._kept:
            return np.full(self.size, np.nan)
        ordered, count = np.sort(np.concatenate(self._kept), axis=0), self.error.count  # NaN is sorted last.
        return ordered[[(count - 1) // 2, count // 2], np.arange(self.size)].mean(axis=0)


def covered(true: np.ndarray, values: np.ndarray, se: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return 1 where an interval holds the truth, 0 where not, and NaN without one. A limit defaults to ± 1.96 SE."""
    lower = np.where(np.isnan(lower), values - Z_95 * se, lower)
    upper = np.where(np.isnan(upper), values + Z_95 * se, upper)
    return np.where(np.isnan(lower) | np.isnan(upper) | np.isnan(true), np.nan, (lower <= true) & (true <= upper))


class ReportedErrors:
    """This class sums the standard errors and intervals that fits report, to compare them with the actual errors."""

    def __init__(self, size: int) -> None:
        self._covered, self._se, self._variance, self._error, self._squared = (Means(size) for _ in range(5))

    def add(self, replications: np.ndarray, error: np.ndarray, se: np.ndarray, holds: np.ndarray) -> None:
        """Add some replications' estimation errors and standard errors, with a row for each replication.

        `holds` is 1 where the interval contains the true value, 0 where it does not, and NaN without an interval.
        """
        error = np.where(np.isnan(se), np.nan, error)
        self._covered.add(replications, holds)
        self._se.add(replications, np.where(np.isnan(error), np.nan, se))
        self._variance.add(replications, np.where(np.isnan(error), np.nan, se**2))
        self._error.add(replications, error)
        self._squared.add(replications, error**2)

    def per_parameter(self) -> Columns:
        """Return each parameter's mean reported standard error and the coverage of its intervals, as table columns."""
        return {"mean_se": self._se.mean, "coverage": self._covered.mean, "coverage_mcse": self._covered.mcse}

    def se_ratio(self) -> Summary:
        """Return the sum of the parameters' typical standard errors over the sum of their empirical SDs."""
        count = self._error.count
        used = count > 1

        def ratio(variance: np.ndarray, error: np.ndarray, squared: np.ndarray) -> np.ndarray:
            spread = np.sqrt(np.maximum(squared - error**2, 0) * count / (count - 1))
            return np.sqrt(variance)[..., used].sum(axis=-1) / spread[..., used].sum(axis=-1)

        means = (self._variance, self._error, self._squared)
        value = ratio(*(each.mean for each in means))
        return Summary.of_draws(float(value), delta_draws(ratio, *means), int(count.max()) if used.any() else 0)
