"""A prior that pools coefficients: each is normal around level × shape, and the level and spread are learnt."""

from functools import cached_property
from typing import Any

import numpy as np

from dcm import kernels

_LEVEL_VARIANCE = 9.0
_LEAST_SPREAD = 0.01  # a variance
_VAGUE = 25.0  # the prior variance of a coefficient that is not pooled


class Pooled:
    """`shape` is positive for the coefficients that it covers, and 0 for the others.

    `noise` is about the sampling variance of one. Too high a guess only pools less. Unless `levelled`, the level is 0.
    """

    def __init__(self, shape: np.ndarray, noise: float, levelled: bool = True, starts_loose: bool = False) -> None:
        self.members, self.starts_loose = np.flatnonzero(shape), starts_loose
        self.shape, self.noise = shape[self.members] * levelled, noise
        self.weight = float(self.shape @ self.shape) if levelled else 1e30

    def draw_normal(self, p: np.ndarray, rng: np.random.Generator, floor: float) -> tuple[np.ndarray, float]:
        """For the samplers: the means and precision, from a Gibbs draw of the spread and the level.

        The spread is scaled inverse chi-squared, with 1 degree of freedom and scale _LEAST_SPREAD. Given it, the
        level is normal around 0 with variance spread × _LEVEL_VARIANCE / _LEAST_SPREAD, which is nearly flat.
        A chain leaves a small spread very slowly, so where it `starts_loose`, the spread is held above a `floor`.
        """
        values, weight = p[self.members], self.weight + _LEAST_SPREAD / _LEVEL_VARIANCE
        level = float(values @ self.shape) / weight
        spread = (_LEAST_SPREAD + float(values @ values) - level**2 * weight) / rng.chisquare(1 + len(values))
        spread = max(spread, floor * self.starts_loose)
        return (level + rng.standard_normal() * (spread / weight) ** 0.5) * self.shape, 1 / spread


class CoefficientPrior:
    """Of all `size` coefficients. A normal prior is (2, size): means and precisions."""

    def __init__(self, size: int, pools: list[Pooled]) -> None:
        self.size, self.pools = size, pools

    @cached_property
    def _pooling(self) -> Any:
        pool_of, shape = np.full(self.size, -1), np.zeros(self.size)
        for index, pool in enumerate(self.pools):
            pool_of[pool.members], shape[pool.members] = index, pool.shape
        weights, noises = np.array([pool.weight for pool in self.pools]), np.array([pool.noise for pool in self.pools])
        return kernels.pooling.Pooling(pool_of, shape, weights, noises, _LEVEL_VARIANCE, _LEAST_SPREAD, _VAGUE)

    def bound(self, p: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density at p, and a normal prior that lies below it and touches it there."""
        normal = np.empty((2, self.size))
        return kernels.pooling.bound_prior(self._pooling, p, normal), normal

    def draw(self, p: np.ndarray, rng: np.random.Generator, floor: float) -> np.ndarray:
        """A normal prior, with the pools' levels and spreads drawn."""
        normal = np.zeros((2, self.size))
        normal[1] = 1 / _VAGUE
        for pool in self.pools:
            normal[0, pool.members], normal[1, pool.members] = pool.draw_normal(p, rng, floor)
        return normal
