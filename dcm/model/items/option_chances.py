"""This module gives each option's chance in each latent group, from the chances p of a 1 in the item's binary columns.

    P(option c) = (1 - p_1) ... (1 - p_{c-1}) p_c,    where the last option, which has no column, takes p = 1.

So its derivative is P / p_c by the chance of its own column, and -P / (1 - p_b) by that of each earlier column b.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data import QMatrix

_CLEAR_RISE = 0.1  # Mastery must raise an option's share of the wrong answers by more than this to cast doubt on a key.


class LikelyKey(NamedTuple):
    """This names an item that may be keyed wrongly, with its key and the wrong option that behaves like a right one."""

    item: str
    key: str
    option: str


def _by_item(q: QMatrix, eta: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the number of each multiple-choice item, where its probabilities are in `eta`, and its options' chances.

    The places have a row for each binary column that codes the item, and the chances a row for each option. Both have a
    column for each latent group.
    """
    chains = q.once.coding.chains
    for item, (labels, first, length) in enumerate(zip(q.coding.options, chains.starts, chains.lengths, strict=True)):
        if labels:
            places = np.arange(q.offsets[first], q.offsets[first + length]).reshape(length, -1)
            p, ones = eta[places], np.ones((1, places.shape[1]))
            yield item, places, (np.vstack([ones, 1 - p]).cumprod(axis=0) * np.vstack([p, ones]))[: len(labels)]


def option_chances(q: QMatrix, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the chance of each option in each latent group, as a flat array by item, then option, then group.

    A second array gives for each entry the index in eta of that group's chance of the right answer.
    """
    found = [(chances.ravel(), np.tile(places[0], len(chances))) for _, places, chances in _by_item(q, eta)]
    return np.concatenate([own[0] for own in found]), np.concatenate([own[1] for own in found])


def option_slopes(q: QMatrix, eta: np.ndarray) -> scipy.sparse.csr_array:
    """Give the derivatives of each option's chance in each latent group (rows) by the probabilities `eta` (columns)."""
    rows, columns, values, start = [], [], [], 0
    for _, places, chances in _by_item(q, eta):
        for option, own in enumerate(chances):
            for column, place in enumerate(places[: option + 1]):
                rows.append(start + np.arange(len(own)))
                columns.append(place)
                values.append(own / (eta[place] if column == option else eta[place] - 1))
            start += len(own)
    where = np.concatenate(rows), np.concatenate(columns)
    return scipy.sparse.csr_array((np.concatenate(values), where), (start, len(eta)))


def likely_keys(q: QMatrix, eta: np.ndarray) -> list[LikelyKey]:
    """Find the items with a wrong option that gains more from mastery than the key does.

    A monotone fit hides how a wrong key falls with mastery, so the option is judged by its share of the wrong answers.
    That share must rise clearly, and be over a half among those who have all of the item's attributes.
    """
    found = []
    for item, _, chances in _by_item(q, eta) if q.coding.options else ():
        if len(chances) < 3:
            continue
        best, labels = 1 + int(chances[1:, -1].argmax()), q.coding.options[item]
        rise, share = chances[:, -1] - chances[:, 0], chances[best] / (1 - chances[0])
        if rise[best] > rise[0] and share[-1] > max(share[0] + _CLEAR_RISE, 0.5):
            found.append(LikelyKey(q.coding.items[item], labels[0], labels[best]))
    return found
