"""What Q cannot identify, by the necessary conditions of Gu and Xu (2021, Statistica Sinica 31, 449-472).

Passing these checks does not prove that a model is identified.
"""

import numpy as np
import scipy

from dcm.messages import listing
from dcm.model.model import Model

_LEAST_ITEMS = 3


def _unmatched(entries: np.ndarray) -> np.ndarray:
    """The attributes of a set that has fewer items than members, so that not each can have an item of its own."""
    # Each item's attribute, or -1.
    owner = scipy.sparse.csgraph.maximum_bipartite_matching(scipy.sparse.csr_array(entries), perm_type="column")
    short = ~np.isin(np.arange(entries.shape[1]), owner)
    while not short[rivals := owner[entries[:, short].any(axis=1)]].all():
        short[rivals] = True
    return short


def identification_notes(model: Model, answered: np.ndarray) -> list[str]:
    """Sentences that name the attributes at fault. `answered` (J,) marks the items that have any answers."""
    q, items = model.q.once, model.items  # items are alike at all occasions
    prerequisites = model.prerequisites[: q.n_attributes, : q.n_attributes]
    entries, names = q.entries[answered].astype(bool), np.array(q.attributes, dtype=object)
    if not len(entries):
        return []
    _, kind, alike = np.unique(entries.T, axis=0, return_inverse=True, return_counts=True)
    # An attribute must change some item for a person who has nothing else, and for one who has everything else.
    lowest, highest = np.zeros((2, q.n_attributes), dtype=bool)
    for j in np.flatnonzero(answered):
        pools, bits = items.pool_of[q.offsets[j] : q.offsets[j + 1]], 1 << np.arange(len(q.required[j]))
        lowest[q.required[j]] |= pools[bits] != pools[0]
        highest[q.required[j]] |= pools[-1 - bits] != pools[-1]
    related = prerequisites.any(axis=0) | prerequisites.any(axis=1)
    found = {
        f"fewer than {_LEAST_ITEMS} items measure each": entries.sum(axis=0) < _LEAST_ITEMS,
        "they are measured by exactly the same items": (alike[kind] > 1) & ~related,
        "together they have fewer items than attributes": _unmatched(entries),
        "no item measures each alone, so some profiles give the same answers": ~(lowest & highest) & ~related,
    }
    return [
        f"Q may not identify {listing(names[at_fault])}: {why}." for why, at_fault in found.items() if at_fault.any()
    ]
