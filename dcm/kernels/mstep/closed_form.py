"""Make the M-steps that have a closed form.

A pool is a set of an item's latent groups that share one free success probability. DINA has two pools, and G-DINA has
one for each latent group. With expected counts, and the pseudo-counts a and b of a Beta prior,

    η_pool = (right answers + a) / (answers + a + b),    π_c = size of class c / sum of all sizes

Where these η break an order that monotonicity demands, their isotonic regression is the constrained maximum.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import kernel
from dcm.kernels.mstep.isotonic import isotonic

_EMPTY = 1e-10  # a pool with fewer expected answers keeps its probability
_NEGLIGIBLE = 1e-100  # a class this rare becomes 0, before arithmetic on it turns subnormal and slow


class Pools(NamedTuple):
    """The pools of all items, with their monotonicity constraints and their priors.

    A pool is a set of an item's latent groups that share one success probability, so a DINA item has two.
    """

    offsets: np.ndarray  # (J + 1,) where each item begins in eta
    pool_of: np.ndarray  # the pool of each entry of eta, counted within its item
    sizes: np.ndarray  # (J,) the number of pools, or 0 for an item whose probabilities are not free
    edge_offsets: np.ndarray  # (J + 1,) where each item's edges begin
    edges: np.ndarray  # (E, 2) pairs of an item's pools that must be in order
    prior: np.ndarray  # (2, groups) pseudo-counts of right and wrong answers
    bound: float  # every probability keeps this distance from 0 and 1


@kernel
def maximise_pools(
    pools: Pools, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, reals: np.ndarray, integers: np.ndarray
) -> float:
    """Make the closed-form M-step of the items' success probabilities into `out`. Return the log prior at `eta`.

    `counts` holds the expected right answers and then the expected answers of each latent group, and gains the prior's
    pseudo-counts. `eta` holds the old probabilities, and `reals` and `integers` are work space.
    """
    log_prior, n_groups = 0.0, len(pools.pool_of)
    for g in range(n_groups):
        successes, failures = pools.prior[0, g], pools.prior[1, g]
        if successes + failures > 0:
            counts[g] += successes
            counts[n_groups + g] += successes + failures
            log_prior += successes * np.log(eta[g]) + failures * np.log(1 - eta[g])
    for j in range(len(pools.sizes)):
        n, first, last = pools.sizes[j], pools.offsets[j], pools.offsets[j + 1]
        if n == 0:
            continue
        right, total, value = reals[:n], reals[n : 2 * n], reals[2 * n : 3 * n]
        for i in range(n):
            right[i] = total[i] = 0
        for g in range(first, last):
            right[pools.pool_of[g]] += counts[g]
            total[pools.pool_of[g]] += counts[n_groups + g]
            value[pools.pool_of[g]] = eta[g]
        for i in range(n):
            if total[i] < _EMPTY:
                right[i], total[i] = right[i] + (_EMPTY - total[i]) * value[i], _EMPTY
            value[i] = right[i] / total[i]
        edges = pools.edges[pools.edge_offsets[j] : pools.edge_offsets[j + 1]]
        for e in range(len(edges)):
            if value[edges[e, 0]] > value[edges[e, 1]]:
                isotonic(right, total, edges, value, reals[3 * n :], integers)
                break
        for g in range(first, last):
            out[g] = min(max(value[pools.pool_of[g]], pools.bound), 1 - pools.bound)
    return log_prior


@kernel
def normalise(counts: np.ndarray, out: np.ndarray, n_classes: int) -> None:
    """Divide each successive set of `n_classes` counts by its sum, and write these shares into `out`."""
    for start in range(0, len(counts), n_classes):
        size = 0.0
        for c in range(start, start + n_classes):
            size += counts[np.uint64(c)]
        for c in range(start, start + n_classes):
            share = counts[np.uint64(c)] * (1 / size)
            out[np.uint64(c)] = share if share > _NEGLIGIBLE else 0.0
