"""Q-matrices drawn at random, and errors put into a Q-matrix."""

import numpy as np

from dcm.data import MAX_ATTRIBUTES_PER_ITEM, QMatrix
from dcm.errors import InputError


def item_sizes(k: int, n_items: int, max_attributes: int, composition: tuple[float, ...]) -> np.ndarray:
    """Give the number of attributes that each item after the two identity matrices requires.

    `composition` holds the shares of all items that require 1, 2, ... attributes. Without it, the numbers are
    2, 3, ..., `max_attributes`, 1, and so round again.
    """
    if not composition:
        return np.resize(np.roll(np.arange(1, min(max_attributes, k) + 1), -1), max(n_items - 2 * k, 0))
    counts = np.diff(np.round(n_items * np.cumsum(composition) / sum(composition)).astype(int), prepend=0)
    if counts[0] < 2 * k:
        raise InputError(f"composition gives {counts[0]} items with one attribute, but the identity rows are {2 * k}.")
    return np.arange(1, len(counts) + 1).repeat(counts)[2 * k :]


def random_q(k: int, sizes: np.ndarray, rng: np.random.Generator) -> QMatrix:
    """Two identity matrices, then random items that require every attribute at least once more.

    An item's number of attributes depends only on its place, so parameters line up between replications.
    """
    entries = np.zeros((2 * k + len(sizes), k), dtype=np.uint8)
    entries[: 2 * k] = np.tile(np.eye(k, dtype=np.uint8), (2, 1))
    uses = np.zeros(k)
    for row, size in zip(entries[2 * k :], sizes, strict=True):
        row[np.argsort(uses + rng.random(k))[:size]] = 1  # the least used attributes, ties at random
        uses += row
    return QMatrix.of(entries)


def with_errors(q: QMatrix, rate: float, kind: str, rng: np.random.Generator) -> QMatrix:
    """Flips the share `rate` of all entries, leaving no row or column empty."""
    entries = q.entries.copy()
    wanted = remaining = round(rate * entries.size)
    eligible = {"both": entries < 2, "added": entries == 0, "dropped": entries == 1}[kind]
    cells = rng.permutation(np.argwhere(eligible)).tolist()
    for _ in range(2):  # a row's only 1 may become free to go once the row has gained another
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
            f"q_errors: {rate} asks for {wanted} wrong entries, but only {wanted - remaining} can be "
            "changed without leaving an item or an attribute empty, or an item too large."
        )
    return QMatrix.of(entries, q.items, q.attributes)
