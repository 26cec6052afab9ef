"""M-steps in closed form: items whose groups fall into pools with a free probability each, and free classes."""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import kernel
from dcm.kernels.mstep.isotonic import isotonic

_EMPTY = 1e-10  # a pool with fewer expected answers keeps its probability
_NEGLIGIBLE = 1e-100  # a class this rare becomes 0, before arithmetic on it turns subnormal and slow


class Pools(NamedTuple):
    offsets: np.ndarray  # (J + 1,) of items in eta
    pool_of: np.ndarray  # like eta, counted within the item
    sizes: np.ndarray  # (J,) pools; 0 for an item whose probabilities are not free
    edge_offsets: np.ndarray  # (J + 1,)
    edges: np.ndarray  # (E, 2) pairs of an item's pools that must be in order
    prior: np.ndarray  # (2, groups) pseudo-counts of right and wrong answers
    bound: float


@kernel
def maximise_pools(
    pools: Pools, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, reals: np.ndarray, integers: np.ndarray
) -> float:
    """Write the M-step into `out`, add the prior to `counts`, and return the log prior density at `eta`."""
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
    """Scale each run of n_classes counts to sum 1."""
    for start in range(0, len(counts), n_classes):
        size = 0.0
        for c in range(start, start + n_classes):
            size += counts[np.uint64(c)]
        for c in range(start, start + n_classes):
            share = counts[np.uint64(c)] * (1 / size)
            out[np.uint64(c)] = share if share > _NEGLIGIBLE else 0.0
