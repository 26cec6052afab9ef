"""Sum exactly over all classes where the attribute distribution is a chain of logistic regressions.

    π(α | x) = ∫ Π_k P(α_k | t, α_1, ..., α_(k−1), x) φ(t) dt
    logit P(α_k = 1 | ...) = b_k + a_k t + Σ_(l<k) c_kl (α_l − 1/2) + d_k · x

t is a normal trait, integrated over given nodes, and x holds the covariates. Each regression uses only some of these
predictors (see `predictors`). Attributes are numbered so that prerequisites come first, and a person who lacks one of
k's prerequisites never has k. A row of `covariates` stands for all persons who have its values.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, step, unrolled_kernel, zeros
from dcm.kernels.numeric.cholesky import factorise, solve_lower, solve_upper
from dcm.kernels.predictors import CONSTANT, FIRST_ATTRIBUTE, TRAIT


class Regressions(NamedTuple):
    """The predictors of the logistic regression that gives each attribute's mastery, and the prerequisites."""

    offsets: np.ndarray  # (K + 1,) where each attribute's coefficients begin
    predictors: np.ndarray  # the predictor of each coefficient, ascending within an attribute
    needs: np.ndarray  # (K, K) true at [k, l] where l is a prerequisite of k


@step
def _predict(model: Regressions, p: np.ndarray, k: int, trait: float, logits: np.ndarray, odds: np.ndarray) -> int:
    """Compute the logit and odds of mastering attribute k, for every profile of the attributes before it.

    `p` holds the regressions' coefficients. The result has a bit set for each prerequisite of k.
    """
    logits[0], needed, i = 0.0, 0, model.offsets[k]
    for m in range(model.offsets[k], model.offsets[k + 1]):
        predictor = model.predictors[m]
        logits[0] += p[m] * (1.0 if predictor == CONSTANT else trait if predictor == TRAIT else -0.5)
        i += predictor < FIRST_ATTRIBUTE
    odds[0] = np.exp(min(logits[0], 300.0))
    for earlier in range(k):
        slope = 0.0
        if i < model.offsets[k + 1] and model.predictors[i] == FIRST_ATTRIBUTE + earlier:
            slope, i = p[i], i + 1
        factor, half = np.exp(min(slope, 20.0)), 1 << earlier
        for c in range(half):
            logits[np.uint64(half + c)], odds[np.uint64(half + c)] = logits[c] + slope, odds[c] * factor
        needed |= model.needs[k, earlier] << earlier
    return needed


@step
def join(model: Regressions, p: np.ndarray, trait: float, weight: float, joint: np.ndarray, work: np.ndarray) -> None:
    """Write into `joint` the probability of every class at one value of the trait, times `weight`."""
    joint[0] = weight
    for k in range(len(model.needs)):
        needed = _predict(model, p, k, trait, work[0], work[1])
        for c in range(1 << k):
            odds = work[1, c] if c & needed == needed else 0.0
            joint[c] /= 1 + odds
            joint[np.uint64(c + (1 << k))] = joint[c] * odds


@step
def _shift(model: Regressions, p: np.ndarray, covariates: np.ndarray, out: np.ndarray) -> None:
    """Copy the regression coefficients `p` into `out`, with these covariates' effects added to the intercepts.

    The covariates' own coefficients become 0.
    """
    for k in range(len(model.needs)):
        first, last = model.offsets[k], model.offsets[k + 1] - len(covariates)
        for i in range(first, last):
            out[i] = p[i]
        for d in range(len(covariates)):
            out[first] += p[last + d] * covariates[d]
            out[last + d] = 0


@unrolled_kernel
def class_probabilities(
    model: Regressions, p: np.ndarray, traits: np.ndarray, weights: np.ndarray, covariates: np.ndarray, pi: np.ndarray
) -> None:
    """Add to `pi` (U, C) the class probabilities at each row of `covariates` (U, D), given the coefficients `p`.

    The higher-order trait is integrated out over the quadrature nodes `traits`, with these `weights`.
    """
    size = 1 << len(model.needs)
    joint, work, own = empty(size, np.float64), empty((2, size), np.float64), empty(len(p), np.float64)
    for u in range(len(covariates)):
        _shift(model, p, covariates[u], own)
        for t in range(len(traits)):
            join(model, own, traits[t], weights[t], joint, work)
            for c in range(size):
                pi[u, c] += joint[c]


@unrolled_kernel
def improve(
    model: Regressions,
    p: np.ndarray,
    traits: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    ratios: np.ndarray,
    prior: np.ndarray,
    out: np.ndarray,
) -> None:
    """Make an M-step for the attributes' regressions: write into `out` coefficients that are no worse than `p`.

    The step maximises the quadratic lower bound of Jaakkola and Jordan (2000). `ratios` (U, C) holds the expected class
    sizes divided by the class probabilities. `prior` (2, P) holds the means and precisions of the normal priors.
    """
    n_attributes, size, n_covariates = len(model.needs), ratios.shape[1], covariates.shape[1]
    joint, work, own = empty(size, np.float64), empty((2, size), np.float64), empty(len(p), np.float64)
    x = empty(n_attributes + 2 + n_covariates, np.float64)
    gradient, curvature = zeros(len(p), np.float64), zeros((len(p), len(x)), np.float64)
    for node in range(len(covariates) * len(traits)):
        u, t = divmod(node, len(traits))
        if t == 0:
            _shift(model, p, covariates[u], own)
        join(model, own, traits[t], weights[t], joint, work)
        for c in range(size):
            joint[c] *= ratios[u, c]
        for k in range(n_attributes - 1, -1, -1):
            needed = _predict(model, own, k, traits[t], work[0], work[1])
            first, n = model.offsets[k], model.offsets[k + 1] - model.offsets[k]
            # Where no earlier attribute is a predictor, one row of predictors serves all profiles.
            alike = model.predictors[first + n - n_covariates - 1] < FIRST_ATTRIBUTE
            masters, persons = 0.0, 0.0
            for c in range((1 << k) - 1, -1, -1):
                joint[c] += joint[c + (1 << k)]
                if c & needed == needed:
                    masters, persons = masters + joint[c + (1 << k)], persons + joint[c]
                if persons == 0 or (alike and c > 0):
                    continue
                logit, probability = work[0, c], work[1, c] / (1 + work[1, c])
                bound = persons * ((probability - 0.5) / logit if abs(logit) > 1e-4 else 0.25)
                for i in range(n):
                    predictor = model.predictors[first + i]
                    x[i] = (
                        1.0
                        if predictor == CONSTANT
                        else traits[t]
                        if predictor == TRAIT
                        else covariates[u, i - n + n_covariates]
                        if i >= n - n_covariates
                        else (c >> (predictor - FIRST_ATTRIBUTE) & 1) - 0.5
                    )
                    gradient[first + i] += (masters - persons * probability) * x[i]
                    for m in range(i + 1):
                        curvature[first + i, m] += bound * x[i] * x[m]
                masters, persons = 0.0, 0.0
    for k in range(n_attributes):
        first, last = model.offsets[k], model.offsets[k + 1]
        for i in range(first, last):
            gradient[i] -= prior[1, i] * (p[i] - prior[0, i])
            curvature[i, i - first] += prior[1, i]
        factorise(curvature[first:last], last - first)
        solve_lower(curvature[first:last], gradient[first:last])
        solve_upper(curvature[first:last], gradient[first:last])
    for i in range(len(p)):
        out[i] = gradient[i] + p[i]
