"""Draw the coefficients p of each attribute's regression given the profiles, by Metropolis-adjusted Langevin steps.

    proposal = p + h H⁻¹ ∇ log posterior(p) + √(2h) H^(−1/2) z,    z ~ Normal(0, I)

H approximates the curvature from the predictors' cross products, which do not depend on p, and the step size h is drawn
at random. The caller runs `score` at p, then `propose`, then `score` at the proposal, and then `settle`.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, kernel, step, unrolled_kernel
from dcm.kernels.mstep.logistic import Regressions
from dcm.kernels.numeric.cholesky import factorise, solve_lower, solve_upper
from dcm.kernels.numeric.keyed_random import mix, normal, uniform
from dcm.kernels.numeric.simd import fma, load16, select, splat, store, total
from dcm.kernels.numeric.vector_math import log32
from dcm.kernels.predictors import FIRST_ATTRIBUTE
from dcm.kernels.sampler.flips import TILE, Persons
from dcm.kernels.sampler.logistic_sampler import load_tile, n_predictors, unmet_stride
from dcm.kernels.sampler.pooling import Pooling, draw_prior

KEEP_PRIOR = -1.0  # As a floor, this says that an iteration does not draw the coefficients' prior.


class RegressionState(NamedTuple):
    """The arrays with which a chain draws the regressions of G groups, with P coefficients and W predictors each."""

    model: Regressions
    links: np.ndarray  # as `logistic_sampler.sweep` takes them
    pairs: np.ndarray  # the pairs of predictors whose products are summed
    scores: np.ndarray  # (pieces of the sample, G, ...) what `score` gave
    pooling: Pooling
    priors: np.ndarray  # (G, 2, P) the present means and precisions of the coefficients' priors
    # These keep what the acceptance step needs of a proposal.
    products: np.ndarray  # (G, W, W) of the predictors
    factors: np.ndarray  # (G, P, W) the Cholesky factors
    steps: np.ndarray  # (G, P) the whitened steps
    terms: np.ndarray  # (G, 2, K) each regression's step size and log density
    # These are drawn in advance, for each of the next few iterations.
    variates: np.ndarray  # (iterations, G, pools, 2) as `draw_prior` takes them
    floors: np.ndarray  # (iterations,) as `draw_prior` takes them, or KEEP_PRIOR


@inlined_step
def _dot(left: np.ndarray, x: np.ndarray, row: int) -> float:
    """Return the inner product of `left` with one row of the predictors `x`, over a block of 256 persons."""
    even = odd = splat(0, np.float32, 16)
    for n in range(0, TILE, 32):
        even = fma(load16(left, n), load16(x, row * TILE + n), even)
        odd = fma(load16(left, n + 16), load16(x, row * TILE + n + 16), odd)
    return total(even + odd)


@unrolled_kernel
def score(
    persons: Persons,
    model: Regressions,
    p: np.ndarray,
    first_tile: int,
    last_tile: int,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum the gradients and log-likelihoods of the attributes' regressions over some tiles (blocks of 256 persons).

    Each group's row of `out` receives the P entries of the gradient, the K log-likelihoods, and the summed product of
    each two predictors that `pairs` lists. `pairs` is sorted by its first column.
    """
    n_attributes, size, stride = len(model.needs), p.shape[1], unmet_stride(model)
    x, scaled = empty(n_predictors(persons, model) * TILE, np.float32), empty(TILE, np.float32)
    odds, unmet = empty(n_attributes * TILE, np.float32), empty(n_attributes * TILE, np.float32)
    for g in range(len(out)):
        for i in range(out.shape[1]):
            out[g, i] = 0
    for tile in range(first_tile, last_tile):
        sums = out[persons.groups[tile]]
        load_tile(persons, model, p[persons.groups[tile]], tile, x, odds, unmet, stride)
        for k in range(n_attributes):
            loglik = splat(0, np.float32, 16)
            for n in range(0, TILE, 16):
                weight = select(load16(unmet, k * stride + n) == 0.0, load16(persons.weights, tile * TILE + n), 0.0)
                against = load16(odds, k * TILE + n)
                loglik -= weight * log32(against + 1.0)
                store(
                    scaled, n, weight * load16(x, (FIRST_ATTRIBUTE + k) * TILE + n) * (against * 2.0 / (against + 1.0))
                )
            sums[size + k] += total(loglik)
            for i in range(np.uint64(model.offsets[k]), np.uint64(model.offsets[k + 1])):
                sums[i] += _dot(scaled, x, model.predictors[i])
        for i in range(len(pairs)):
            if i == 0 or pairs[i, 0] != pairs[i - 1, 0]:
                for n in range(0, TILE, 16):
                    store(scaled, n, load16(persons.weights, tile * TILE + n) * load16(x, pairs[i, 0] * TILE + n))
            sums[np.uint64(size + n_attributes + i)] += _dot(scaled, x, pairs[i, 1])


@step
def _whitened_gradient(
    factor: np.ndarray, p: np.ndarray, scores: np.ndarray, prior: np.ndarray, first: int, out: np.ndarray
) -> float:
    """Write into `out` L⁻¹ times the gradient of one regression's log posterior, and return its log prior.

    L is `factor`, the Cholesky factor of the approximate curvature. The regression's coefficients begin at p[first],
    and `scores` holds the log-likelihood's gradient.
    """
    log_prior = 0.0
    for i in range(first, first + len(out)):
        out[i - first] = scores[i] - prior[1, i] * (p[i] - prior[0, i])
        log_prior -= prior[1, i] * (p[i] - prior[0, i]) ** 2 / 2
    solve_lower(factor, out)
    return log_prior


@step
def _propose(
    model: Regressions,
    p: np.ndarray,
    scores: np.ndarray,
    pairs: np.ndarray,
    prior: np.ndarray,
    move: Any,
    out: np.ndarray,
    key: int,
) -> None:
    """Write into `out` a Langevin proposal for the coefficients `p` of one group's attribute regressions.

    `move` keeps what the acceptance step will need.
    """
    products, factors, steps, terms = move
    n_attributes, state = len(model.needs), mix(key, 0)
    for i in range(len(pairs)):
        products[pairs[i, 0], pairs[i, 1]] = products[pairs[i, 1], pairs[i, 0]] = scores[len(p) + n_attributes + i]
    for k in range(n_attributes):
        first, last = model.offsets[k], model.offsets[k + 1]
        n, own = last - first, FIRST_ATTRIBUTE + k
        factor, predictors, move_k = factors[first:last], model.predictors[first:last], steps[first:last]
        # The mean of P (1 - P) is about the residual variance of a linear regression. It is worked out for a
        # factor with the prior added, and then scales that factor.
        for i in range(n):
            for m in range(i + 1):
                factor[i, m] = products[predictors[i], predictors[m]]
            factor[i, i] += 6 * prior[1, first + i]
            move_k[i] = products[own, predictors[i]]
        factorise(factor, n)
        solve_lower(factor, move_k)
        residual = products[own, own] + 0.5
        for i in range(n):
            residual -= move_k[i] ** 2
        scale = np.sqrt(max(residual, 0.5) / (products[0, 0] + 2))
        for i in range(n):
            for m in range(i + 1):
                factor[i, m] *= scale
        share, state = uniform(state)
        size = (0.1 + 1.1 * share) / n ** (1 / 3)  # varied, so that a poor scale cannot stall the chain
        log_density = scores[len(p) + k] + _whitened_gradient(factor, p, scores, prior, first, move_k)
        for i in range(n):
            noise, state = normal(state)
            move_k[i] = out[first + i] = size * move_k[i] + np.sqrt(2 * size) * noise
            log_density -= noise**2 / 2
        terms[0, k], terms[1, k] = size, log_density
        solve_upper(factor, out[first:last])
        for i in range(first, last):
            out[i] += p[i]


@step
def _settle(
    model: Regressions, p: np.ndarray, scores: np.ndarray, prior: np.ndarray, move: Any, out: np.ndarray, key: int
) -> None:
    """Accept or refuse the proposed coefficients in `out` for each attribute's regression, by a Metropolis test.

    `scores` holds the gradients and log-likelihoods at the proposal. A refused regression gets back its values in `p`.
    """
    products, factors, steps, terms = move
    state = mix(key, 0)
    for k in range(len(model.needs)):
        first, last, size = model.offsets[k], model.offsets[k + 1], terms[0, k]
        gradient = products[0, : last - first]
        log_density = scores[len(p) + k] + _whitened_gradient(factors[first:last], out, scores, prior, first, gradient)
        for i in range(last - first):
            log_density -= (steps[first + i] + size * gradient[i]) ** 2 / (4 * size)
        chance, state = uniform(state)
        if not np.log(chance) < log_density - terms[1, k]:
            for i in range(first, last):
                out[i] = p[i]


@inlined_step
def _move_of(state: RegressionState, g: int) -> Any:
    return state.products[g], state.factors[g], state.steps[g], state.terms[g]


@step
def _sum_scores(state: RegressionState, g: int) -> None:
    """Add group g's scores of all further pieces of the sample to those of the first piece."""
    for shard in range(1, len(state.scores)):
        for i in range(state.scores.shape[2]):
            state.scores[0, g, i] += state.scores[shard, g, i]


@kernel
def propose(state: RegressionState, iteration: int, p: np.ndarray, out: np.ndarray, key: int) -> int:
    """Write into `out` a Langevin proposal for each group's regression coefficients `p`. Return the next random key.

    The coefficients' prior is drawn anew first, if this `iteration` calls for that.
    """
    for g in range(len(p)):
        if state.floors[iteration] != KEEP_PRIOR:
            draw_prior(state.pooling, p[g], state.variates[iteration, g], state.floors[iteration], state.priors[g])
        _sum_scores(state, g)
        _propose(
            state.model, p[g], state.scores[0, g], state.pairs, state.priors[g], _move_of(state, g), out[g], key + g
        )
    return key + len(p)


@kernel
def settle(state: RegressionState, p: np.ndarray, out: np.ndarray, key: int) -> int:
    """Accept or refuse each group's proposed coefficients in `out`, by a Metropolis test. Return the next random key.

    `state` holds the gradients and log-likelihoods at the proposals. A refused regression gets back its values in `p`.
    """
    for g in range(len(p)):
        _sum_scores(state, g)
        _settle(state.model, p[g], state.scores[0, g], state.priors[g], _move_of(state, g), out[g], key + g)
    return key + len(p)
