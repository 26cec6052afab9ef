"""Work with the pooled prior of the regressions' coefficients (see `dcm.model.structure.shrinkage`).

The coefficients p_i of one pool lie around a common level, with a common variance called the spread:

    p_i ~ Normal(level × shape_i, spread)

EM profiles the level and the spread out, and the samplers draw them. A coefficient in no pool has a vague normal prior.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import kernel, step


class Pooling(NamedTuple):
    """The division of regression coefficients into pools, and the constants of each pool's prior.

    A pool's coefficients share a normal prior, whose mean (the level) and variance (the spread) are learnt.
    """

    pool_of: np.ndarray  # each coefficient's pool, or -1
    shape: np.ndarray  # each coefficient's mean at a level of 1
    weights: np.ndarray  # each pool's sum of squared shapes
    noises: np.ndarray  # for each pool, about the sampling variance of one of its coefficients
    starts_loose: np.ndarray  # whether each pool's spread is held above a floor early in a chain
    level_variance: float
    least_spread: float
    vague: float  # the variance of a coefficient that is in no pool


@kernel
def bound_prior(pooling: Pooling, p: np.ndarray, out: np.ndarray) -> float:
    """Return the log prior of the coefficients p, with the mean and variance that each set shares profiled out.

    `out` (2, P) receives the means and precisions of a normal density that lies below this prior and touches it at p.
    The variance maximises a Laplace approximation to the marginal likelihood, since it is always 0 at the joint mode.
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


@step
def draw_prior(pooling: Pooling, p: np.ndarray, variates: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Draw the mean (level) and variance (spread) of each pool, a set of coefficients that share a normal prior.

    `out` (2, P) receives each coefficient's prior mean and precision. `variates` holds a chi-squared and a standard
    normal variate for each pool. The spread's prior is scaled inverse chi-squared, with 1 degree of freedom and the
    scale `least_spread`. Given the spread, the level's prior is normal around 0 with the variance spread ×
    level_variance / least_spread, which is nearly flat. A chain leaves a small spread very slowly, so the spread of a
    pool that starts loose is held above `floor`.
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
