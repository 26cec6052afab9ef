"""The persons for whom a test is planned, before any of them has answered.

Each attribute of a person lies in one of L *bins*. A binary attribute has two, for non-masters and for masters. A
continuous skill is cut into more. Where profiles cannot be listed, the bins are taken to cut normal variables:

    z ~ N(means, correlations),    attribute k is in bin l  if  edges[l] < z_k ≤ edges[l + 1].

Mastery begins at z = 0. For binary attributes the correlations are the tetrachoric ones. With h = Φ⁻¹(rate), the
correlation sin(t) of two attributes gives them the covariance

    ∫ from 0 to t of  exp(−(h₁² + h₂² − 2 h₁ h₂ sin u) / (2 cos² u)) / 2π  du.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from dcm.model.made_up_points import covariance_of

_SAMPLED_POINTS = 20_000
_ANGLES = 200
_RAREST = 1e-4
_LEAST_EIGENVALUE = 0.02


class MadeUpPersons(NamedTuple):
    """This holds simulated persons, with their true attributes and their shares of the population."""

    bins: np.ndarray  # (n, K)
    mastery: np.ndarray  # (n, K) of 0 and 1
    shares: np.ndarray  # (n,) of the population


@dataclass(frozen=True, eq=False)
class NormalPopulation:
    """Correlated normal skills with a standard deviation of 1, which are cut into bins."""

    means: np.ndarray  # (K,)
    correlations: np.ndarray  # (K, K)
    edges: np.ndarray  # (L − 1,) between the bins
    mastery: np.ndarray  # (K, L) the probability of mastery in each bin

    @property
    def normal(self) -> "NormalPopulation":
        """The population itself, since it is normal already."""
        return self

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse of the correlations."""
        return np.linalg.inv(self.correlations)

    def draw(self, n: int, rng: np.random.Generator) -> MadeUpPersons:
        """Draw n persons at random."""
        skills = rng.multivariate_normal(self.means, self.correlations, n, method="cholesky")
        bins = np.searchsorted(self.edges, skills)
        mastery = rng.random(bins.shape) < self.mastery[np.arange(len(self.means)), bins]
        return MadeUpPersons(bins, mastery.view(np.uint8), np.full(n, 1 / n))

    def points(self, rng: np.random.Generator) -> MadeUpPersons:
        """Draw enough simulated persons to stand for the whole population."""
        return self.draw(_SAMPLED_POINTS, rng)


@dataclass(frozen=True, eq=False)
class ProfilePopulation:
    """Binary profiles with their shares. They are all that are possible if `is_complete`, and otherwise a sample."""

    profiles: np.ndarray  # (C, K)
    shares: np.ndarray  # (C,)
    is_complete: bool

    @cached_property
    def normal(self) -> NormalPopulation:
        """The normal population that has the same mastery rates, and nearly the same rates for each pair."""
        means = scipy.special.ndtri((self.shares @ self.profiles).clip(_RAREST, 1 - _RAREST))
        correlations = _tetrachoric(means, covariance_of(self.profiles, self.shares))
        return NormalPopulation(means, correlations, np.zeros(1), np.tile([0.0, 1.0], (len(means), 1)))

    def draw(self, n: int, rng: np.random.Generator) -> MadeUpPersons:
        """Draw n persons, among whom each profile has its own share as nearly as n allows."""
        # In the order of the classes, even steps could meet the same values of an attribute each time.
        order = rng.permutation(len(self.shares))
        rows = order[np.searchsorted(self.shares[order].cumsum()[:-1], (np.arange(n) + rng.random()) / n)]
        return MadeUpPersons(self.profiles[rows], self.profiles[rows], np.full(n, 1 / n))

    def points(self, rng: np.random.Generator) -> MadeUpPersons:
        """Give weighted persons who stand for the population: one for each profile, or a sample of very many."""
        if len(self.shares) > _SAMPLED_POINTS:
            return self.draw(_SAMPLED_POINTS, rng)
        return MadeUpPersons(self.profiles, self.profiles, self.shares)


def _tetrachoric(means: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Find the correlations of normal variables whose signs have this covariance, and make them positive definite."""
    first, second, step = means[:, None], means, np.pi / 2 / _ANGLES
    left, signs, angles = np.abs(covariance), np.sign(covariance), np.zeros_like(covariance)
    for angle in (np.arange(_ANGLES) + 0.5) * step:
        exponent = (first**2 + second**2 - 2 * first * second * signs * np.sin(angle)) / (2 * np.cos(angle) ** 2)
        gained = np.exp(-exponent) * step / (2 * np.pi) + 1e-300
        angles += step * np.minimum(left, gained) / gained
        left = np.maximum(left - gained, 0)
    correlations = np.sin(signs * angles)
    np.fill_diagonal(correlations, 1)
    variances, axes = np.linalg.eigh(correlations)
    mended = axes * np.maximum(variances, _LEAST_EIGENVALUE) @ axes.T
    return np.asarray(mended / np.sqrt(np.outer(mended.diagonal(), mended.diagonal())))
