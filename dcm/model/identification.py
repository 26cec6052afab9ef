"""This module checks necessary conditions for Q to identify a model (Gu and Xu, 2021, Statistica Sinica 31, 449-472).

Every attribute needs three items, a column of Q unlike all others, and an item of its own in a matching of attributes
to items. It must also change some answer by itself. Passing these checks does not prove that a model is identified.
"""

import numpy as np
import scipy

from dcm.messages import listing
from dcm.model.model import Model

_LEAST_ITEMS = 3


def identification_notes(model: Model, answered: np.ndarray) -> list[str]:
    """Give a sentence for each way in which Q may fail to identify the model, which names the attributes at fault.

    `answered` marks the items that anyone answered, with an item that recurs over occasions counted once. The other
    items are ignored.
    """
    q = model.q.once  # Repeated columns have the same parameters, and so identify nothing more.
    answered = answered & ~q.coding.chains.is_distractor
    prerequisites = model.prerequisites[: q.n_attributes, : q.n_attributes]
    entries, names = q.entries[answered].astype(bool), np.array(q.attributes, dtype=object)
    if not len(entries):
        return []
    _, kind, alike = np.unique(entries.T, axis=0, return_inverse=True, return_counts=True)
    related = prerequisites.any(axis=0) | prerequisites.any(axis=1)
    alone = _matters_alone(model, answered)
    found = {
        f"fewer than {_LEAST_ITEMS} items measure each": entries.sum(axis=0) < _LEAST_ITEMS,
        "they are measured by exactly the same items": (alike[kind] > 1) & ~related,
        "together they have fewer items than attributes": _unmatched(entries),
        "no item measures each alone, so some profiles give the same answers": ~alone & ~related,
    }
    return [
        f"Q may not identify {listing(names[at_fault])}: {why}." for why, at_fault in found.items() if at_fault.any()
    ]


def _matters_alone(model: Model, answered: np.ndarray) -> np.ndarray:
    """Mark the attributes that change some item both for a person who has no others and for one who has all others."""
    q = model.q.once
    with_none, with_all = np.zeros((2, q.n_attributes), dtype=bool)
    for j in np.flatnonzero(answered):
        pools, bits = model.items.pool_of[q.offsets[j] : q.offsets[j + 1]], 1 << np.arange(len(q.required[j]))
        with_none[q.required[j]] |= pools[bits] != pools[0]
        with_all[q.required[j]] |= pools[-1 - bits] != pools[-1]
    return with_none & with_all


def _unmatched(entries: np.ndarray) -> np.ndarray:
    """Mark the attributes of any set that Q measures with fewer items than the set has attributes."""
    # The matching gives each item's attribute, or -1.
    owner = scipy.sparse.csgraph.maximum_bipartite_matching(scipy.sparse.csr_array(entries), perm_type="column")
    short = ~np.isin(np.arange(entries.shape[1]), owner)
    while not short[rivals := owner[entries[:, short].any(axis=1)]].all():
        short[rivals] = True
    return short
