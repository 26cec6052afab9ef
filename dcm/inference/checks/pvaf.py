"""This module validates Q by the proportion of variance accounted for, PVAF (de la Torre & Chiu 2016).

A q-vector splits the classes into latent groups. Its discrimination ς² is the variance of the success probability
between those groups, and its PVAF is ς² over that of a reference vector. The suggestion is the vector with the fewest
attributes that passes a threshold. With π_g the share of latent group g, and p_g its expected share of right answers,

    ς² = Σ_g π_g p_g² − (Σ_g π_g p_g)².

With few attributes, every vector is tried and the reference is the one with all of them. With many, the classes are too
thin for that: vectors are grown and pruned one attribute at a time, and the reference is the largest so reached.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from dcm.arguments import fraction
from dcm.data import QMatrix, all_profiles, profile_labels
from dcm.engines.posterior.interface import Posterior, ProfileCounts, TooManyClasses
from dcm.engines.threads import run_shards

MOST_ATTRIBUTES_FOR_ALL_VECTORS = 5
_SPARE_ATTRIBUTES = 1  # A search goes this far past the item's own number of attributes.


class Candidates(NamedTuple):
    """This holds the rows of Q that were tried in Q validation, with an entry for each item and tried row."""

    items: np.ndarray
    vectors: np.ndarray  # (entries, K)
    pvaf: np.ndarray  # This is the share of variance explained, or NaN where no row of Q explains any.
    current: np.ndarray  # This is true where the tried row is the item's present one.
    reference: np.ndarray  # This is each item's variance, of which its PVAFs are shares.


def candidates(fitted: Posterior) -> Candidates:
    """Try q-vectors for every item, and return the PVAF of each."""
    q = fitted.q
    q.coding.check_q_can_be_judged()
    items, vectors, variances = _tried_vectors(fitted)
    reference = np.zeros(q.n_items)
    np.maximum.at(reference, items, variances)
    reference = np.where(reference > 1e-12, reference, np.nan)
    return Candidates(
        items, vectors, variances / reference[items], (vectors == q.entries[items]).all(axis=1), reference
    )


def _tried_vectors(fitted: Posterior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Try rows of Q for every item, and return each try's item, row, and explained variance in success."""
    q = fitted.q
    if q.n_attributes <= MOST_ATTRIBUTES_FOR_ALL_VECTORS:
        with suppress(TooManyClasses):
            variances, vectors = _all_vectors(fitted.profile_counts()), all_profiles(q.n_attributes)[1:]
            return np.arange(q.n_items).repeat(len(vectors)), np.tile(vectors, (q.n_items, 1)), variances.ravel()
    tried = [_search(fitted, 0)] * q.n_items  # The first item also computes the counts that all of them share.

    def search(shard: int, _: int) -> None:
        tried[1 + shard] = _search(fitted, 1 + shard)

    run_shards(search, q.n_items - 1, fitted.problem.threads)
    items = np.repeat(np.arange(q.n_items), [len(own) for own in tried])
    vectors = np.zeros((len(items), q.n_attributes), dtype=np.uint8)
    for row, attributes in enumerate(attributes for own in tried for attributes in own):
        vectors[row, list(attributes)] = 1
    return items, vectors, np.array([variance for own in tried for variance in own.values()])


def _between(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the variance between the means of the groups on the first axis, given their sums and sizes."""
    squares = np.divide(sums**2, sizes, out=np.zeros(sums.shape), where=sizes > 1e-14).sum(axis=0)
    total = np.maximum(sizes.sum(axis=0), 1e-300)
    return squares / total - (sums.sum(axis=0) / total) ** 2


def _all_vectors(counts: ProfileCounts) -> np.ndarray:
    """Return the variance in success that each possible row of Q explains on each item, as (items, rows).

    A class counts by its size in the population, even if some of its members skipped the item.
    """
    profiles, members, right, total = counts
    sizes = members[:, None] * (total > 0)
    sums = np.divide(right * sizes, total, out=np.zeros(total.shape), where=total > 0)
    k = profiles.shape[1]
    classes, every = profiles @ (1 << np.arange(k)), np.arange(1 << k)
    inside = (classes & every[1:, None] == every[:, None, None]).astype(float)  # (group, vector, class)
    return _between(inside @ sums, inside @ sizes).T


def _groups(profiles: np.ndarray, attributes: Sequence[int]) -> np.ndarray:
    """Return the number of the latent group into which these attributes put each profile."""
    return (profiles[:, attributes] @ 2.0 ** np.arange(len(attributes))).astype(np.int64)


def _variance(counts: tuple[np.ndarray, np.ndarray, np.ndarray], attributes: Sequence[int]) -> float:
    """Return the variance in an item's success between the latent groups that these attributes form.

    `counts` holds profiles, with their expected numbers of right answers and of all answers to the item.
    """
    at = _groups(counts[0], attributes)
    return float(_between(np.bincount(at, counts[1]), np.bincount(at, counts[2])))


def _search(fitted: Posterior, item: int) -> dict[tuple[int, ...], float]:
    """Search for good rows of Q for one item, by adding and then dropping attributes.

    The result maps each set of attributes that was kept, and the item's own, to the variance in success that it
    explains.
    """
    profiles, right, total = by_profile = fitted.item_counts(item)
    k, own = profiles.shape[1], tuple(fitted.q.required[item].tolist())
    rows, variance = np.arange(len(profiles) + 1), partial(_variance, by_profile)

    def best_addition(attributes: tuple[int, ...]) -> tuple[int, ...]:
        at, shape, halves = _groups(profiles, attributes), (1 << len(attributes), len(profiles)), []
        for counts in (right, total):
            masters = scipy.sparse.csc_array((counts, at, rows), shape) @ profiles
            halves.append(np.vstack([masters, np.bincount(at, counts, shape[0])[:, None] - masters]))
        gains = _between(*halves)
        gains[list(attributes)] = -np.inf
        return tuple(sorted((*attributes, int(gains.argmax()))))

    tried = {own: variance(own)}
    if not len(profiles):
        return tried
    largest: tuple[int, ...] = ()
    for _ in range(min(k, len(own) + _SPARE_ATTRIBUTES)):
        largest = best_addition(largest)
        tried[largest] = variance(largest)
    if len(own) < k:
        extended = best_addition(own)
        tried[extended] = variance(extended)
    vector = max(tried, key=tried.__getitem__)
    while len(vector) > 1:
        smaller = {fewer: variance(fewer) for fewer in (vector[:i] + vector[i + 1 :] for i in range(len(vector)))}
        vector = max(smaller, key=smaller.__getitem__)
        tried[vector] = smaller[vector]
    return tried


def candidate_table(q: QMatrix, tried: Candidates) -> pd.DataFrame:
    """Return a table of the q-vectors tried for each item, ordered by item and then by explained variance (PVAF)."""
    order = np.lexsort((tried.pvaf, tried.items))
    items, vectors, pvaf, current = (column[order] for column in tried[:4])
    labels = {"item": np.array(q.items, dtype=object)[items], "q": profile_labels(vectors)}
    return pd.DataFrame(
        labels | {"n_attributes": vectors.sum(axis=1, dtype=np.int64), "pvaf": pvaf, "current": current}
    )


def suggested(tried: Candidates, threshold: float) -> np.ndarray:
    """Return the suggested Q: for each item, the q-vector with the fewest attributes whose PVAF exceeds `threshold`.

    Among equally short ones, the highest PVAF decides.
    """
    items, vectors, pvaf, current, _ = tried
    order = np.lexsort((-pvaf, vectors.sum(axis=1), ~(pvaf > fraction("threshold", threshold)), items))
    best = order[np.searchsorted(items[order], items[current])]
    return vectors[np.where(np.isnan(pvaf[current]), np.flatnonzero(current), best)]


def suggestion_table(fitted: Posterior, tried: Candidates, vectors: np.ndarray) -> pd.DataFrame:
    """Return a row per item, with the PVAF of its own vector and of the suggested one in `vectors`."""
    q, pvaf, of_suggested = fitted.q, tried.pvaf[tried.current], np.full(len(vectors), np.nan)
    known = (tried.vectors == vectors[tried.items]).all(axis=1)
    of_suggested[tried.items[known]] = tried.pvaf[known]
    for j in np.flatnonzero(np.isnan(of_suggested) & ~np.isnan(pvaf)):
        variance = _variance(fitted.item_counts(int(j)), np.flatnonzero(vectors[j]).tolist())
        of_suggested[j] = min(variance / tried.reference[j], 1)
    return pd.DataFrame(
        {
            "item": q.items,
            "q": profile_labels(q.entries),
            "pvaf": pvaf,
            "suggested": profile_labels(vectors),
            "suggested_pvaf": of_suggested,
            "changed": (vectors != q.entries).any(axis=1),
            "note": np.where(np.isnan(pvaf), "no attribute bears on the answers", ""),
        }
    )
