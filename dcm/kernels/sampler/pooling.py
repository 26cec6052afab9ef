"""The pooled prior of regressions' coefficients (see model/structure/shrinkage), which every iteration needs."""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import kernel


class Pooling(NamedTuple):
    pool_of: np.ndarray  # of each coefficient, or -1
    shape: np.ndarray  # of each coefficient: its mean at a level of 1
    weights: np.ndarray  # of each pool: its shapes' sum of squares
    noises: np.ndarray  # of each pool: about the sampling variance of one coefficient
    starts_loose: np.ndarray  # of each pool
    level_variance: float
    least_spread: float
    vague: float  # the variance of a coefficient that is in no pool


@kernel
def bound_prior(pooling: Pooling, p: np.ndarray, out: np.ndarray) -> float:
    """The log prior at p, with each pool's level and spread profiled out.

    `out` (2, P) gets the means and precisions of a normal density that lies below it and touches it at p.
    The spread maximises a Laplace approximation to the marginal likelihood; the joint mode would always be 0.
    """
    log_prior = 0.0
    for i in range(len(p)):
        out[0, i], out[1, i] = 0.0, 1 / pooling.vague
        log_prior -= (pooling.pool_of[i] < 0) * p[i] ** 2 / pooling.vague / 2
    for pool in range(len(pooling.weights)):
        n, level, squares, weight, noise = 0, 0.0, 0.0, pooling.weights[pool], pooling.noises[pool]
        for i in range(len(p)):
            if pooling.pool_of[i] == pool:
                n, level, squares = n + 1, level + p[i] * pooling.shape[i] / weight, squares + p[i] ** 2
        squares = max(squares - level**2 * weight, 0.0)
        spread = max((squares + np.sqrt(squares**2 + 4 * n * squares * noise)) / (2 * n), pooling.least_spread)
        log_prior -= (squares / spread + n * np.log(spread + noise) + level**2 / pooling.level_variance) / 2
        pull = 1 / (weight * pooling.level_variance)
        for i in range(len(p)):
            if pooling.pool_of[i] == pool:
                mean, out[1, i] = level * pooling.shape[i], 1 / spread + pull
                out[0, i] = (mean / spread + (p[i] - mean) * pull) / out[1, i]
    return log_prior


@kernel
def draw_prior(pooling: Pooling, p: np.ndarray, variates: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Fill `out` likewise from a Gibbs draw of each pool's spread and level, given a chi-squared and a normal variate.

    The spread is scaled inverse chi-squared, with 1 degree of freedom and scale `least_spread`. Given it, the
    level is normal around 0 with variance spread × level_variance / least_spread, which is nearly flat.
    A chain leaves a small spread very slowly, so where a pool starts loose, its spread is held above a `floor`.
    """
    for i in range(len(p)):
        out[0, i], out[1, i] = 0.0, 1 / pooling.vague
    for pool in range(len(pooling.weights)):
        weight, level, squares = pooling.weights[pool] + pooling.least_spread / pooling.level_variance, 0.0, 0.0
        for i in range(len(p)):
            if pooling.pool_of[i] == pool:
                level, squares = level + p[i] * pooling.shape[i] / weight, squares + p[i] ** 2
        spread = (pooling.least_spread + squares - level**2 * weight) / variates[pool, 0]
        spread = max(spread, floor * pooling.starts_loose[pool])
        level += variates[pool, 1] * np.sqrt(spread / weight)
        for i in range(len(p)):
            if pooling.pool_of[i] == pool:
                out[0, i], out[1, i] = level * pooling.shape[i], 1 / spread
