"""This module draws a Q-matrix at random, and puts errors into a Q-matrix."""

import numpy as np

from dcm.data import MAX_ATTRIBUTES_PER_ITEM, QMatrix
from dcm.errors import InputError
from dcm.simulation.keywords import Keywords, apportioned, require

_LEAST_USES = 3  # With fewer items than this for an attribute, not even DINA is identified.
_MOST_TRIES = 2000


def random_q(keywords: Keywords, rng: np.random.Generator) -> QMatrix:
    """Draw a Q that begins with identity matrices, and that measures each attribute with three items or more.

    An item's number of attributes depends only on its place, so parameters line up between replications.
    """
    k, sizes = keywords.k, _sizes_after_identities(keywords)
    identities = np.tile(np.eye(k, dtype=np.uint8), (keywords.identities, 1))
    for _ in range(_MOST_TRIES):
        rows, uses = np.zeros((len(sizes), k), dtype=np.uint8), np.zeros(k)
        for row, size in zip(rows, sizes, strict=True):
            ties = rng.random(k)
            row[np.argsort(uses + ties if keywords.balanced else ties)[:size]] = 1
            uses += row
        if uses.min() + keywords.identities >= _LEAST_USES:
            return QMatrix.of(np.vstack([identities, rows]))
    raise InputError(f"balanced: false hardly ever gives each attribute {_LEAST_USES} of so few items.")


def with_errors(keywords: Keywords, q: QMatrix, rng: np.random.Generator) -> QMatrix:
    """Flip the share `q_errors` of all entries, but leave no row or column empty, and spare any identity rows."""
    if not keywords.q_errors:
        return q
    entries = q.entries.copy()
    wanted = remaining = round(keywords.q_errors * entries.size)
    eligible = {"both": entries < 2, "added": entries == 0, "dropped": entries == 1}[keywords.q_error_kind]
    eligible[_identity_rows(q, keywords.spared_identities)] = False
    cells = rng.permutation(np.argwhere(eligible)).tolist()
    for _ in range(2):  # A row's only 1 may become free to go once the row has gained another.
        kept = []
        for j, k in cells:
            if not remaining:
                break
            size = entries[j].sum()
            if min(size, entries[:, k].sum()) == 1 if entries[j, k] else size == MAX_ATTRIBUTES_PER_ITEM:
                kept.append((j, k))
            else:
                entries[j, k] ^= 1
                remaining -= 1
        cells = kept
    if remaining:
        raise InputError(
            f"q_errors: {keywords.q_errors} asks for {wanted} wrong entries, but only {wanted - remaining} can be "
            "changed without leaving an item or an attribute empty, an item too large, or a spared row changed."
        )
    return q.changed(entries=entries) if q.coding.steps else QMatrix.of(entries, q.items, q.attributes)


def _sizes_after_identities(keywords: Keywords) -> np.ndarray:
    """Give the number of attributes that each item after the identity matrices requires.

    Without a composition, the numbers are 2, 3, ..., `max_attributes`, 1, and so round again.
    """
    k, n_items, composition = keywords.k, keywords.n_items, keywords.composition
    require(k > 0 and n_items > 0, "q: random needs k and n_items")
    first, lacking = keywords.identities * k, (_LEAST_USES - keywords.identities) * k
    if not composition:
        cycle = np.roll(np.arange(1, min(keywords.max_attributes, k) + 1), -1)
        least = first + next(j for j in range(_LEAST_USES * k + 1) if np.resize(cycle, j).sum() >= lacking)
        require(n_items >= least, f"a random Q needs n_items ≥ {least} to identify {k} attributes")
        return np.resize(cycle, n_items - first)
    require(sum(composition) > 0, "composition needs a share above 0")
    require(not any(composition[k:]), f"composition has items with more than the {k} attributes")
    require(not keywords.written({"max_attributes"}), "composition takes the place of max_attributes")
    counts = apportioned(n_items, composition)
    require(counts[0] >= first, f"composition gives {counts[0]} items with one attribute, but identities needs {first}")
    sizes = np.arange(1, len(counts) + 1).repeat(counts)[first:]
    require(sizes.sum() >= lacking, f"{n_items} items of this composition cannot measure each attribute three times")
    return sizes


def _identity_rows(q: QMatrix, count: int) -> list[int]:
    """Give, for each attribute, the first `count` items that require it alone."""
    alone = [np.flatnonzero(column & (q.entries.sum(axis=1) == 1)) for column in q.entries.T == 1]
    for attribute, items in zip(q.attributes, alone, strict=True):
        if len(items) < count:
            raise InputError(f"spared_identities is {count}, but only {len(items)} items require {attribute} alone.")
    return [j for items in alone for j in items[:count]]
