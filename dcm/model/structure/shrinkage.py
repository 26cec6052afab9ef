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
        loose = np.array([pool.starts_loose for pool in self.pools], dtype=bool)
        return kernels.sampler.pooling.Pooling(
            pool_of, shape, weights, noises, loose, _LEVEL_VARIANCE, _LEAST_SPREAD, _VAGUE
        )

    def bound(self, p: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density at p, and a normal prior that lies below it and touches it there."""
        normal = np.empty((2, self.size))
        return kernels.sampler.pooling.bound_prior(self._pooling, p, normal), normal

    def draw(self, p: np.ndarray, rng: np.random.Generator, floor: float) -> np.ndarray:
        """A normal prior, with the pools' levels and spreads drawn."""
        variates = np.array([(rng.chisquare(1 + len(x.members)), rng.standard_normal()) for x in self.pools])
        kernels.sampler.pooling.draw_prior(
            self._pooling, p, variates.reshape(-1, 2), floor, normal := np.empty((2, self.size))
        )
        return normal
