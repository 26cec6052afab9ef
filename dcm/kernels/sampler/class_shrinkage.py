"""Draw class probabilities whose Dirichlet prior is centred on a model with one trait, by a weight that is learnt.

    π ~ Dirichlet(w m),    π | counts ~ Dirichlet(w m + n)
    p(counts | m, w) ∝ Γ(w) / Γ(w + N) × Π_c Γ(w m_c + n_c) / Γ(w m_c)

The centre m comes from an intercept for each attribute and one slope on the trait. These values and w move by
Metropolis steps under the second line, in which π is integrated out. Then π is drawn from its Dirichlet posterior.
"""

import math
from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, kernel, step
from dcm.kernels.mstep.logistic import Regressions, join, link
from dcm.kernels.numeric.keyed_random import gamma, mix, normal, uniform

_LEAST_SHARE = 1e-30  # no class is rarer, since the sweep divides by a share in single precision


class Centres(NamedTuple):
    """The mean and the concentration of each group's Dirichlet prior on its class probabilities.

    The mean comes from a model in which all attributes depend on one trait, whose parameters are kept here.
    """

    model: Regressions  # in which each attribute depends on the trait alone
    classes: np.ndarray  # (C,) each class's number with its bits in the order of the regressions
    traits: np.ndarray  # the nodes over which the trait is integrated, with the weights below
    weights: np.ndarray
    values: np.ndarray  # (G, K + 2) intercepts, the log slope, the log weight
    prior: np.ndarray  # (2, K + 2) their means and variances
    shares: np.ndarray  # (G, C) the class probabilities of `values`, or 0 at first


@step
def _centre(centres: Centres, values: np.ndarray, out: np.ndarray, work: np.ndarray, p: np.ndarray) -> None:
    """Write into `out` the class probabilities of a model in which all attributes depend on one normal trait.

    `values` holds an intercept for each attribute, and then the log of their common slope.
    """
    k = len(values) - 2
    slope = np.exp(values[k])
    for row in range(k):  # scaled, so that the slope hardly moves the mastery rates
        p[2 * row], p[2 * row + 1] = values[row] * np.sqrt(1 + 0.35 * slope**2), slope
    for c in range(len(out)):
        out[c] = 0.0
    link(centres.model, p, work)
    for t in range(len(centres.traits)):
        join(centres.model, p, centres.traits[t], centres.weights[t], work[4], work)
        for c in range(len(out)):
            out[c] += work[4, centres.classes[c]]


@step
def _evidence(shares: np.ndarray, weight: float, members: np.ndarray, size: float) -> float:
    """Return the Dirichlet-multinomial log-likelihood of the class sizes `members`, up to a constant.

    The Dirichlet prior has the mean `shares` and the concentration `weight`. The class sizes sum to `size`.
    """
    evidence = math.lgamma(weight) - math.lgamma(weight + size)
    for c in range(len(shares)):
        if members[c] > 0:
            evidence += math.lgamma(weight * shares[c] + members[c]) - math.lgamma(weight * shares[c])
    return evidence


@kernel
def draw_classes(centres: Centres, counts: np.ndarray, first: int, n_moves: int, out: np.ndarray, key: int) -> None:
    """Update each group's Dirichlet prior by Metropolis steps, and draw its class probabilities into `out` (G, C).

    Each of the `n_moves` steps moves one of the prior's parameters, in turn from number `first` on. `counts` (pieces of
    the sample, G, C) holds the class sizes, and is cleared.
    """
    random, n_classes, k = mix(key, 0), out.shape[1], centres.values.shape[1] - 2
    work, p = empty((5, n_classes), np.float64), empty(2 * k, np.float64)
    members, trial = empty(n_classes, np.float64), empty(n_classes, np.float64)
    for g in range(len(out)):
        values, shares, size, now = centres.values[g], centres.shares[g], 0.0, -np.inf
        for c in range(n_classes):
            members[c] = 0.0
            for shard in range(len(counts)):
                members[c], counts[shard, g, c] = members[c] + counts[shard, g, c], 0.0
            size += members[c]
        if shares[0] > 0:
            now = _evidence(shares, np.exp(values[k + 1]), members, size)
        for move in range(first, first + n_moves):
            i = move % (k + 2)
            z, random = normal(random)
            chance, random = uniform(random)
            before, mean, variance = values[i], centres.prior[0, i], centres.prior[1, i]
            values[i] += z * (1.5 if i > k else min(5 * np.sqrt(1 / size + np.exp(-values[k + 1])), 1.5))
            _centre(centres, values, trial, work, p)
            then = _evidence(trial, np.exp(values[k + 1]), members, size)
            if np.log(chance) < then - now - ((values[i] - mean) ** 2 - (before - mean) ** 2) / variance / 2:
                now = then
                for c in range(n_classes):
                    shares[c] = trial[c]
            else:
                values[i] = before
        summed, weight = 0.0, np.exp(values[k + 1])
        for c in range(n_classes):
            out[g, c] = 0.0
            if shares[c] > 0:
                variate, random = gamma(weight * shares[c] + members[c], random)
                out[g, c] = max(variate, _LEAST_SHARE * (size + weight))
                summed += out[g, c]
        for c in range(n_classes):
            out[g, c] /= summed
