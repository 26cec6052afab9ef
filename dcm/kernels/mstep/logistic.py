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
def _needed(model: Regressions, k: int) -> int:
    """Return a number that has a bit set for each prerequisite of attribute k."""
    needed = 0
    for earlier in range(k):
        needed |= model.needs[k, earlier] << earlier
    return needed


@step
def link(model: Regressions, p: np.ndarray, work: np.ndarray) -> None:
    """Write into rows 2 and 3 of `work` what the earlier attributes add to a logit, and its exponential.

    `p` holds the regressions' coefficients. Column 2^k + c is for attribute k, given the profile c of those before it.
    """
    for k in range(len(model.needs)):
        first, i = 1 << k, model.offsets[k]
        while i < model.offsets[k + 1] and model.predictors[i] < FIRST_ATTRIBUTE:
            i += 1
        work[2, first], work[3, first] = 0.0, 1.0
        for earlier in range(k):
            slope = 0.0
            if i < model.offsets[k + 1] and model.predictors[i] == FIRST_ATTRIBUTE + earlier:
                slope, i = p[i], i + 1
            factor, half = np.exp(min(slope, 20.0)), 1 << earlier
            for c in range(first, first + half):
                work[2, half + c], work[3, half + c] = work[2, c] + slope, work[3, c] * factor


@step
def join(model: Regressions, p: np.ndarray, trait: float, weight: float, joint: np.ndarray, work: np.ndarray) -> None:
    """Write into `joint` the probability of every class at one value of the trait, times `weight`.

    `work` must have been filled by `link`. Its first two rows get the logits and the odds of mastery.
    """
    joint[0] = weight
    for k in range(len(model.needs)):
        logit, needed = 0.0, _needed(model, k)
        for m in range(model.offsets[k], model.offsets[k + 1]):
            predictor = model.predictors[m]
            logit += p[m] * (1.0 if predictor == CONSTANT else trait if predictor == TRAIT else -0.5)
        factor = np.exp(min(logit, 300.0))
        for c in range(1 << k):
            row = np.uint64(c + (1 << k))
            work[0, row], work[1, row] = logit + work[2, row], factor * work[3, row]
            odds = work[1, row] if c & needed == needed else 0.0
            joint[c] /= 1 + odds
            joint[row] = joint[c] * odds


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
    joint, work, own = empty(size, np.float64), empty((4, size), np.float64), empty(len(p), np.float64)
    link(model, p, work)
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
    joint, work, own = empty(size, np.float64), empty((4, size), np.float64), empty(len(p), np.float64)
    link(model, p, work)
    # Only the trait and the covariates change from node to node. So the residuals and the bounds on the curvature are
    # summed with these, in a row for each attribute k and profile c of those before it. That row is 2^k + c.
    n_terms = 2 + n_covariates
    terms, sums = empty(n_terms, np.float64), zeros((size, 1 + n_terms, n_terms), np.float64)
    for node in range(len(covariates) * len(traits)):
        u, t = divmod(node, len(traits))
        if t == 0:
            _shift(model, p, covariates[u], own)
        terms[0], terms[1] = 1.0, traits[t]
        for d in range(n_covariates):
            terms[2 + d] = covariates[u, d]
        join(model, own, traits[t], weights[t], joint, work)
        for c in range(size):
            joint[c] *= ratios[u, c]
        for k in range(n_attributes - 1, -1, -1):
            needed = _needed(model, k)
            # Where no earlier attribute is a predictor, one row of predictors serves all profiles.
            alike = model.predictors[model.offsets[k + 1] - n_covariates - 1] < FIRST_ATTRIBUTE
            masters, persons = 0.0, 0.0
            for c in range((1 << k) - 1, -1, -1):
                row = np.uint64(c + (1 << k))
                joint[c] += joint[row]
                if c & needed == needed:
                    masters, persons = masters + joint[row], persons + joint[c]
                if persons == 0 or (alike and c > 0):
                    continue
                logit, probability = work[0, row], work[1, row] / (1 + work[1, row])
                bound = persons * ((probability - 0.5) / logit if abs(logit) > 1e-4 else 0.25)
                for i in range(n_terms):
                    sums[row, n_terms, i] += (masters - persons * probability) * terms[i]
                    for m in range(i + 1):
                        sums[row, i, m] += bound * terms[i] * terms[m]
                masters, persons = 0.0, 0.0
    x, term_of = empty(n_attributes + n_terms, np.float64), empty(n_attributes + n_terms, np.int64)
    gradient, curvature = zeros(len(p), np.float64), zeros((len(p), len(x)), np.float64)
    for k in range(n_attributes):
        first, n = model.offsets[k], model.offsets[k + 1] - model.offsets[k]
        for c in range(1 << k):
            own_sums = sums[c + (1 << k)]
            for i in range(n if own_sums[0, 0] else 0):
                predictor = model.predictors[first + i]
                x[i], term_of[i] = 1.0, i - n + n_terms if i >= n - n_covariates else int(predictor == TRAIT)
                if i < n - n_covariates and predictor >= FIRST_ATTRIBUTE:
                    x[i] = (c >> (predictor - FIRST_ATTRIBUTE) & 1) - 0.5
                gradient[first + i] += own_sums[n_terms, term_of[i]] * x[i]
                for m in range(i + 1):
                    later, earlier = max(term_of[i], term_of[m]), min(term_of[i], term_of[m])
                    curvature[first + i, m] += own_sums[later, earlier] * x[i] * x[m]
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
