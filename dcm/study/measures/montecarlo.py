"""Summaries over replications, with their Monte Carlo standard errors.

A mean of one number per fit has the usual SE. A summary of many parameters, such as their mean RMSE, cannot keep
every estimate, so the replications are dealt into batches and only each batch's sums are kept. Random signs on the
batches' deviations then give draws of the summary's error (a multiplier bootstrap). All estimators share batches
and multipliers, so the difference of two estimators' draws is paired.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

_BATCHES = 50
_DRAWS = 128


@dataclass(frozen=True)
class Summary:
    value: float
    mcse: float
    replications: int
    draws: np.ndarray | None = None

    @classmethod
    def of_draws(cls, value: float, draws: np.ndarray, replications: int) -> "Summary":
        return cls(float(value), float(draws.std()) if replications > 1 else np.nan, replications, draws)


def mean_of(values: np.ndarray) -> Summary:
    """NaN marks a replication without a value."""
    values = values[~np.isnan(values)]
    n = len(values)
    if n < 2:
        return Summary(values[0] if n else np.nan, np.nan, n)
    mean = values.sum() / n
    centred = values - mean
    return Summary(mean, np.sqrt(centred @ centred / (n * (n - 1))), n)


def sd_of(values: np.ndarray) -> Summary:
    values = values[~np.isnan(values)]
    n = len(values)
    squares = mean_of((values - values.mean()) ** 2 * n / (n - 1))
    return Summary(np.sqrt(squares.value), squares.mcse / (2 * np.sqrt(squares.value)), n)


class Means:
    """Running means of a vector over replications, ignoring NaN. Read them only after the last `add`."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((_BATCHES, size))
        self._counts = np.zeros((_BATCHES, size), dtype=np.int32)
        self._squares = np.zeros(size)

    def add(self, replications: np.ndarray, values: np.ndarray) -> None:
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        self._squares += np.einsum("rp,rp->p", values, values)
        rounds = replications // _BATCHES
        for each in np.unique(rounds):  # within a round no batch comes twice
            rows = rounds == each
            self._sums[replications[rows] % _BATCHES] += values[rows]
            self._counts[replications[rows] % _BATCHES] += known[rows]

    @cached_property
    def count(self) -> np.ndarray:
        return self._counts.sum(axis=0)

    @cached_property
    def mean(self) -> np.ndarray:
        return self._sums.sum(axis=0) / self.count

    @cached_property
    def mcse(self) -> np.ndarray:
        return np.sqrt(np.maximum(self._squares / self.count - self.mean**2, 0) / (self.count - 1))

    def noise(self, equal_lengths: bool = False) -> np.ndarray:
        """(draws, size) errors of the means."""
        batches = np.count_nonzero(self._counts, axis=0)
        scale = np.sqrt(batches / np.maximum(batches - 1, 1)) / self.count
        signs = _of_equal_length(_signs(), self._counts.max(axis=1) > 0) if equal_lengths else _signs()
        return signs @ ((self._sums - self._counts * self.mean) * scale)


def delta_draws(function: Callable[..., np.ndarray], *means: Means) -> np.ndarray:
    """Draws of the error of a smooth function of means, to first order."""
    step = 1e-6
    moved = function(*(each.mean + step * each.noise() for each in means))
    return (moved - function(*(each.mean for each in means))) / step


def absolute_draws(means: Means) -> np.ndarray:
    """Draws of |mean|, which is not smooth at 0.

    The observed means lie further from 0 than the true ones, and draws around them would spread too widely. So they are
    first shrunk until their squares, in standard errors, have lost the 1 that noise adds.
    """
    squares = (means.mean / means.mcse) ** 2
    squares = squares[np.isfinite(squares)]
    shrinkage = np.sqrt(1 - 1 / max(squares.mean(), 1)) if len(squares) else 1
    return np.abs(shrinkage * means.mean + means.noise(equal_lengths=True))


@cache
def _signs() -> np.ndarray:
    """Columns of a Hadamard matrix. They are uncorrelated, so a linear summary's SE has no error from drawing them."""
    rng = np.random.default_rng(0)
    columns = rng.permutation(np.arange(1, _DRAWS))[:_BATCHES]
    return (-1.0) ** np.bitwise_count(np.arange(_DRAWS)[:, None] & columns) * rng.choice([-1, 1], _BATCHES)


def _of_equal_length(signs: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Otherwise a draw's length would move all |means| together, which real errors of many parameters do not."""
    centred = (signs - signs[:, used].mean(axis=1, keepdims=True)) * used
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    kept = lengths[:, 0] > 0
    centred[kept] /= lengths[kept]
    centred[~kept] = centred[kept.argmax()]
    return centred * np.sqrt(used.sum() - 1)
