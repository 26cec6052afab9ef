"""Q validation by the proportion of variance accounted for, PVAF (de la Torre & Chiu 2016).

A q-vector splits the classes into latent groups. Its discrimination ς² is the variance of the success probability
between those groups, and its PVAF is ς² over that of a reference vector. The suggestion is the vector with the fewest
attributes that passes a threshold.

With few attributes, every vector is tried and the reference is the one with all of them. With many, the classes are too
thin for that: vectors are grown and pruned one attribute at a time, and the reference is the largest so reached.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from dcm.data import all_profiles, profile_labels
from dcm.inference.fitted import Fitted

MOST_ATTRIBUTES_FOR_ALL_VECTORS = 5
_SPARE_ATTRIBUTES = 1  # by which a search goes past the item's own number


def candidates(fitted: Fitted) -> pd.DataFrame:
    """A row per item and vector tried, by item and then by rising PVAF. PVAF is NaN where the item does not vary."""
    q = fitted.q
    if q.n_attributes <= MOST_ATTRIBUTES_FOR_ALL_VECTORS and fitted.is_exact:
        vectors = all_profiles(q.n_attributes)[1:]
        variances = _all_vectors(fitted).ravel()
        items, vectors = np.repeat(np.arange(q.n_items), len(vectors)), np.tile(vectors, (q.n_items, 1))
    else:
        tried = [_search(fitted, j) for j in range(q.n_items)]
        items = np.repeat(np.arange(q.n_items), [len(own) for own in tried])
        variances = np.array([variance for own in tried for variance in own.values()])
        vectors = np.zeros((len(items), q.n_attributes), dtype=np.uint8)
        for row, attributes in enumerate(attributes for own in tried for attributes in own):
            vectors[row, list(attributes)] = 1
    reference = np.zeros(q.n_items)
    np.maximum.at(reference, items, variances)
    pvaf = variances / np.where(reference > 1e-12, reference, np.nan)[items]
    table = {
        "item": np.array(q.items, dtype=object)[items],
        "q": np.array(profile_labels(vectors), dtype=object),
        "n_attributes": vectors.sum(axis=1, dtype=np.int64),
        "pvaf": pvaf,
        "current": (vectors == q.entries[items]).all(axis=1),
    }
    order = np.lexsort((pvaf, items))
    return pd.DataFrame({name: column[order] for name, column in table.items()})


def _between(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The variance between the groups on the first axis."""
    squares = np.divide(sums**2, sizes, out=np.zeros(sums.shape), where=sizes > 1e-14).sum(axis=0)
    total = np.maximum(sizes.sum(axis=0), 1e-300)
    return squares / total - (sums.sum(axis=0) / total) ** 2


def _all_vectors(fitted: Fitted) -> np.ndarray:
    """ς² by item and vector. Classes count by their size in the population, also where some skipped the item."""
    profiles, members, right, total = fitted.profile_counts
    sizes = members[:, None] * (total > 0)
    sums = np.divide(right * sizes, total, out=np.zeros(total.shape), where=total > 0)
    k = profiles.shape[1]
    classes, every = profiles @ (1 << np.arange(k)), np.arange(1 << k)
    inside = (classes & every[1:, None] == every[:, None, None]).astype(float)  # (group, vector, class)
    return _between(inside @ sums, inside @ sizes).T


def _search(fitted: Fitted, item: int) -> dict[tuple[int, ...], float]:
    """ς² of the item's own vector, of the best ones found on the way up, and of those on the way down again."""
    profiles, right, total = fitted.item_counts(item)
    k, own = profiles.shape[1], tuple(fitted.q.required[item].tolist())
    rows = np.arange(len(profiles) + 1)

    def groups(attributes: tuple[int, ...]) -> np.ndarray:
        return (profiles[:, attributes] @ 2.0 ** np.arange(len(attributes))).astype(np.int64)

    def variance(attributes: tuple[int, ...]) -> float:
        at = groups(attributes)
        return float(_between(np.bincount(at, right), np.bincount(at, total)))

    def best_addition(attributes: tuple[int, ...]) -> tuple[int, ...]:
        at, shape, halves = groups(attributes), (1 << len(attributes), len(profiles)), []
        for counts in (right, total):
            masters = sparse.csc_array((counts, at, rows), shape) @ profiles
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


def suggestions(tried: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """A row per item: its vector and the suggested one, each with its PVAF."""
    items, vectors, pvaf = pd.factorize(tried["item"])[0], tried["q"].to_numpy(object), tried["pvaf"].to_numpy()
    current = np.flatnonzero(tried["current"])
    order = np.lexsort((-pvaf, tried["n_attributes"], ~(pvaf > threshold), items))
    best = order[np.searchsorted(items[order], np.arange(len(current)))]
    best = np.where(np.isnan(pvaf[current]), current, best)
    return pd.DataFrame(
        {
            "item": tried["item"].array[current],
            "q": vectors[current],
            "pvaf": pvaf[current],
            "suggested": vectors[best],
            "suggested_pvaf": pvaf[best],
            "changed": best != current,
            "note": np.where(np.isnan(pvaf[current]), "no attribute bears on the answers", ""),
        }
    )
