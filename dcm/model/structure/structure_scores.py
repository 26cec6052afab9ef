"""A structure's scores: the derivatives of the log-probability of a known profile, for one group."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

MOST_FEATURES = 1024


class Features:
    """The directions in which inference lets a distribution move.

    They stand for the parameters `reported`, which move by `slopes` (reported, size). A prior gives each a `precision`.
    """

    def __init__(
        self, size: int, reported: Any = (), slopes: np.ndarray | None = None, precision: np.ndarray | None = None
    ) -> None:
        self.size, self.reported = size, np.asarray(reported, dtype=np.int64)
        self.slopes = np.eye(len(self.reported), size) if slopes is None else slopes
        self.precision = np.zeros(size) if precision is None else precision


class ClassScores(Features):
    def __init__(self, values: Any, *meaning: Any, **named: Any) -> None:
        """`values` (C, size), dense or sparse, are the scores but for a constant in each column."""
        super().__init__(values.shape[1], *meaning, **named)
        self.values = values


class DrawnScores(Features, ABC):
    """A profile's scores are left[rows] * right[columns] - centre."""

    rows: np.ndarray
    columns: np.ndarray
    centre: Any = 0.0

    @abstractmethod
    def factors(
        self, profiles: np.ndarray, traits: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Left and right, for (m, K) profiles with their (m,) traits and (m, D) covariates."""

    @abstractmethod
    def curvature(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Minus the Hessian, summed over known profiles."""


def _moment_pairs(k: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(k)
    return (first, second) if len(first) <= MOST_FEATURES else (np.arange(k), np.arange(k))


def moments(profiles: np.ndarray) -> np.ndarray:
    """Each attribute, and each pair if those are few enough. They stand in for a distribution that is too large."""
    first, second = _moment_pairs(profiles.shape[1])
    return profiles[:, first] & profiles[:, second]


class MomentScores(DrawnScores):
    """The exponential tilts by `moments`."""

    def __init__(self, population: np.ndarray) -> None:
        self.rows, self.columns = _moment_pairs(population.shape[1])
        super().__init__(len(self.rows))
        self._population = population
        self.centre = moments(population).mean(axis=0)

    def factors(
        self, profiles: np.ndarray, traits: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        values = profiles.astype(np.float32)
        return values, values

    @cached_property
    def _spread(self) -> np.ndarray:
        return np.atleast_2d(np.cov(moments(self._population), rowvar=False))

    def curvature(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._spread * weights.sum()
