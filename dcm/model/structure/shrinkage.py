"""This module holds a prior that pulls sets of regression coefficients, called pools, together. Within one pool,

    coefficient_i ~ Normal(level × shape_i, spread)

where the shapes are given, and the level and the spread are learnt. A coefficient outside all pools has a vague prior.
"""

from functools import cached_property
from typing import Any

import numpy as np

from dcm import kernels

_LEVEL_VARIANCE = 9.0
_LEAST_SPREAD = 0.01  # This is a variance.
_VAGUE = 25.0  # This is the prior variance of a coefficient that is not pooled.


class Pooled:
    """A pool is a set of regression coefficients that share a normal prior, whose level and spread are learnt.

    `shape` gives each coefficient's prior mean as a multiple of the level, and is 0 for those outside the pool. `noise`
    is a guess at the sampling variance of a coefficient, and too high a guess only pools less. Unless the pool is
    `levelled`, its level is 0. Under `starts_loose`, a sampler hardly pools it during its first draws.
    """

    def __init__(self, shape: np.ndarray, noise: float, levelled: bool = True, starts_loose: bool = False) -> None:
        self.members, self.starts_loose = np.flatnonzero(shape), starts_loose
        self.shape, self.noise = shape[self.members] * levelled, noise
        self.weight = float(self.shape @ self.shape) if levelled else 1e30


class CoefficientPrior:
    """This prior of the `size` coefficients of the attributes' regressions shrinks some sets of them together."""

    def __init__(self, size: int, pools: list[Pooled]) -> None:
        self.size, self.pools = size, pools

    @cached_property
    def compiled(self) -> Any:
        """The pools, as the kernels' record `Pooling`."""
        pool_of, shape = np.full(self.size, -1), np.zeros(self.size)
        for index, pool in enumerate(self.pools):
            pool_of[pool.members], shape[pool.members] = index, pool.shape
        weights, noises = np.array([pool.weight for pool in self.pools]), np.array([pool.noise for pool in self.pools])
        loose = np.array([pool.starts_loose for pool in self.pools], dtype=bool)
        return kernels.sampler.pooling.Pooling(
            pool_of, shape, weights, noises, loose, _LEVEL_VARIANCE, _LEAST_SPREAD, _VAGUE
        )

    def bound(self, p: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the log prior density of the coefficients `p`, and a normal prior that stands in for it in an M-step.

        The normal one is a row of means and a row of precisions. It lies below the true prior, and touches it at `p`.
        """
        normal = np.empty((2, self.size))
        return kernels.sampler.pooling.bound_prior(self.compiled, p, normal), normal

    def variates(self, rng: np.random.Generator) -> list[tuple[float, float]]:
        """Draw the chi-squared and the normal variate from which a sampler makes each pool's spread and level."""
        return [(rng.chisquare(1 + len(pool.members)), rng.standard_normal()) for pool in self.pools]
