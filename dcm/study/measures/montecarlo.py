"""This module summarises values over replications, and gives the Monte Carlo standard errors of the summaries.

    mean of R values      SE = sd / sqrt(R)
    median of R values    SE = (x[R + 1 - c] - x[c]) / (2 * 1.96), where x is sorted and c = (R + 1) / 2 - 0.98 sqrt(R)

The second is the length of the median's distribution-free 95% interval, divided by that of a normal one with SE 1.

A summary of many parameters, such as their mean RMSE, cannot keep every estimate. So the replications are dealt into
batches, and only each batch's sums are kept. Random signs on the batches' deviations then give draws of the summary's
error (a multiplier bootstrap). All summaries share batches and signs, so differences of their draws are paired.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

Z_95 = 1.959964

_BATCHES = 50
_DRAWS = 128


@dataclass(frozen=True)
class Summary:
    """This is one measure over some replications, with its Monte Carlo SE."""

    value: float
    mcse: float
    replications: int
    draws: np.ndarray | None = None  # These are draws of the value's error, where it is not a mean over fits.
    values: np.ndarray | None = None  # These are the values of single fits, where it is their mean.

    @cached_property
    def median(self) -> tuple[float, float]:
        """This is the median of the single fits' values and its Monte Carlo SE. Both are NaN without such values."""
        if self.values is None or not (n := len(self.values)):
            return np.nan, np.nan
        ordered, half = np.sort(self.values), Z_95 * np.sqrt(n) / 2
        low, middle, high = np.interp((n - 1) / 2 + np.array([-half, 0, half]), np.arange(n), ordered)
        return middle, (high - low) / (2 * Z_95) if n > 1 else np.nan

    @classmethod
    def of_draws(cls, value: float, draws: np.ndarray, replications: int) -> "Summary":
        """Return a measure's summary, whose Monte Carlo SE is the SD of these simulated draws of its error."""
        return cls(float(value), float(draws.std()) if replications > 1 else np.nan, replications, draws)


def mean_of(values: np.ndarray) -> Summary:
    """Return the mean of one value per replication, where NaN marks a replication without a value."""
    values = values[~np.isnan(values)]
    n = len(values)
    if n < 2:
        return Summary(values[0] if n else np.nan, np.nan, n, values=values)
    mean = values.sum() / n
    centred = values - mean
    return Summary(mean, np.sqrt(centred @ centred / (n * (n - 1))), n, values=values)


def sd_of(values: np.ndarray) -> Summary:
    """Return the standard deviation of one value per replication. Its SE does not assume a normal distribution."""
    values = values[~np.isnan(values)]
    n = len(values)
    squares = mean_of((values - values.mean()) ** 2 * n / (n - 1))
    return Summary(np.sqrt(squares.value), squares.mcse / (2 * np.sqrt(squares.value)), n)


class Means:
    """This keeps running means of a vector over replications, and ignores NaN. Read them only after the last `add`."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((_BATCHES, size))
        self._counts = np.zeros((_BATCHES, size), dtype=np.int32)
        self._squares = np.zeros(size)

    def add(self, replications: np.ndarray, values: np.ndarray) -> None:
        """Take a row of values for each of these replications."""
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        self._squares += np.einsum("rp,rp->p", values, values)
        batches = (replications % _BATCHES).tolist()
        starts = np.flatnonzero(np.diff(batches, prepend=-2) != 1).tolist()
        for start, end in pairwise([*starts, len(batches)]):  # These rows belong to consecutive batches.
            own = slice(batches[start], batches[end - 1] + 1)
            self._sums[own] += values[start:end]
            self._counts[own] += known[start:end]

    @cached_property
    def count(self) -> np.ndarray:
        """This is the number of replications with a value, for each element."""
        return self._counts.sum(axis=0)

    @cached_property
    def mean(self) -> np.ndarray:
        """This is the mean of each element over the replications that have a value."""
        return self._sums.sum(axis=0) / self.count

    @cached_property
    def mcse(self) -> np.ndarray:
        """This is the Monte Carlo SE of each element's mean."""
        return np.sqrt(np.maximum(self._squares / self.count - self.mean**2, 0) / (self.count - 1))

    def noise(self, equal_lengths: bool = False) -> np.ndarray:
        """Return bootstrap draws of the means' Monte Carlo errors, with a row for each draw.

        Each draw puts random signs on the deviations of batches of replications. With `equal_lengths`, the vectors of
        signs are first centred and scaled to one length.
        """
        batches = np.count_nonzero(self._counts, axis=0)
        scale = np.sqrt(batches / np.maximum(batches - 1, 1)) / self.count
        signs = _of_equal_length(_signs(), self._counts.max(axis=1) > 0) if equal_lengths else _signs()
        return signs @ ((self._sums - self._counts * self.mean) * scale)


def delta_draws(function: Callable[..., np.ndarray], *means: Means) -> np.ndarray:
    """Return draws of the error of a smooth function of means, to first order."""
    step = 1e-6
    moved = function(*(each.mean + step * each.noise() for each in means))
    return (moved - function(*(each.mean for each in means))) / step


def absolute_draws(means: Means) -> np.ndarray:
    """Return bootstrap draws of the absolute values of some means, from which an absolute bias gets its SE.

    The observed means lie further from 0 than the true ones, and draws around them would spread too widely. So they are
    first shrunk until their squares, in standard errors, have lost the 1 that noise adds.
    """
    squares = (means.mean / means.mcse) ** 2
    squares = squares[np.isfinite(squares)]
    shrinkage = np.sqrt(1 - 1 / max(squares.mean(), 1)) if len(squares) else 1
    return np.abs(shrinkage * means.mean + means.noise(equal_lengths=True))


@cache
def _signs() -> np.ndarray:
    """Return the fixed (draws, batches) matrix of ±1 by which a bootstrap weights batches of replications.

    Its columns come from a Hadamard matrix. Being uncorrelated, they add no error to the SE of a linear summary.
    """
    rng = np.random.default_rng(0)
    columns = rng.permutation(np.arange(1, _DRAWS))[:_BATCHES]
    return (-1.0) ** np.bitwise_count(np.arange(_DRAWS)[:, None] & columns) * rng.choice([-1, 1], _BATCHES)


def _of_equal_length(signs: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Centre each row of bootstrap signs over the `used` batches of replications, and scale all rows to one length.

    A longer row would raise the absolute values of all means together, which real errors do not.
    """
    centred = (signs - signs[:, used].mean(axis=1, keepdims=True)) * used
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    kept = lengths[:, 0] > 0
    centred[kept] /= lengths[kept]
    centred[~kept] = centred[kept.argmax()]
    return centred * np.sqrt(used.sum() - 1)
