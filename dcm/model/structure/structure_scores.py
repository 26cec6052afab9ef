"""This module differentiates the log probabilities of profiles, from which inference builds the information matrix.

The score of a profile α is s(α) = ∂ log π(α) / ∂φ. The *features* φ are the directions in which one group's
distribution may move. They are its parameters, unless these are too many. Then they tilt the distribution by moments:

    π_φ(α) ∝ π(α) exp(Σ_kl φ_kl α_k α_l)
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

MOST_FEATURES = 1024


class Features:
    """This describes the `size` parameters of a distribution of profiles that enter the information matrix.

    They are called features, and are the distribution's own parameters unless those are too many. `reported` lists its
    parameters that get standard errors, and `slopes` has a row for each with its derivatives by the features.
    `precision` is that of each feature's prior.
    """

    def __init__(
        self, size: int, reported: Any = (), slopes: np.ndarray | None = None, precision: np.ndarray | None = None
    ) -> None:
        self.size, self.reported = size, np.asarray(reported, dtype=np.int64)
        self.slopes = np.eye(len(self.reported), size) if slopes is None else slopes
        self.precision = np.zeros(size) if precision is None else precision


class ClassScores(Features):
    """This holds the derivatives of each class's log probability by the parameters of the profiles' distribution.

    `values` is dense or sparse, with a row for each class and a column for each parameter. Each column may be off by a
    constant. The further arguments are those of `Features`.
    """

    def __init__(self, values: Any, *meaning: Any, **named: Any) -> None:
        super().__init__(values.shape[1], *meaning, **named)
        self.values = values


class DrawnScores(Features, ABC):
    """This interface gives the derivatives of drawn profiles' log probabilities by the distribution's parameters.

    To save memory they come as two factors: a profile's derivatives are `left[rows] * right[columns] - centre`.
    """

    rows: np.ndarray
    columns: np.ndarray
    centre: Any = 0.0

    @abstractmethod
    def factors(
        self, profiles: np.ndarray, traits: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the two factors `left` and `right` whose products are the derivatives of m profiles' log probabilities.

        Each factor has a row for each of the (m, K) profiles, which come with (m,) traits and (m, D) covariates.
        """

    @abstractmethod
    def curvature(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Give minus the Hessian of some profiles' log probabilities, summed with these `weights`.

        `left` and `right` are what `factors` gave for those profiles.
        """


def _moment_pairs(k: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(k)
    return (first, second) if len(first) <= MOST_FEATURES else (np.arange(k), np.arange(k))


def moments(profiles: np.ndarray) -> np.ndarray:
    """Give each profile's attributes, and their products in pairs too if the pairs are few enough."""
    first, second = _moment_pairs(profiles.shape[1])
    return profiles[:, first] & profiles[:, second]


class MomentScores(DrawnScores):
    """This class differentiates a profile's log probability by one parameter per attribute and per pair of attributes.

    These stand in for the class probabilities where those are too many for an information matrix. `population` is an
    (n, K) sample of the distribution.
    """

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
