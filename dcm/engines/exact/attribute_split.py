"""Choose how the E-step arranges the attributes of a Q-matrix (see `dcm.kernels.estep.expectation`).

It looks for two sets of attributes, A and B, such that no item needs one of each. A person's products of table rows
then cost 2^(K − |B|) + 2^(K − |A|) in place of 2^K, so the sets are chosen to minimise

    2^−|A| + 2^−|B|
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dcm.data import QMatrix

_LANE_BITS = 3
_PADDING = 32  # so many doubles after each long row of π keep the rows out of each other's cache sets


@dataclass(frozen=True)
class Split:
    """An order of the attributes and a division of the items into two sides, which make the E-step cheap.

    No item needs both an attribute of the set A and one of the set B, so each item goes on A's side or on B's. A
    class's place in memory has a bit for each attribute. From the lowest bit up come three attributes whose 8
    combinations fill a SIMD vector, then B, A, the remaining set S, and last the attributes that are summed out
    beforehand.
    """

    n_summed: int  # this and the next three count the combinations of a set of attributes
    n_separator: int
    n_a: int
    n_b: int
    pi_row: int  # the padded length of a row of the matrix π
    pi_size: int
    by_use: list[int]  # the attributes, the least used last
    item_scopes: np.ndarray  # (J,) each item's attributes as bits, without the three within a vector
    item_sides: np.ndarray  # (J,) 0 on A's side, 1 on B's, and 2 where the item needs a summed attribute
    item_widths: np.ndarray  # (J,) the number of vectors of the item's side, up to its highest attribute
    item_places: np.ndarray  # (J, bits) each bit's value in the item's latent group
    side_masks: np.ndarray
    side_widths: np.ndarray  # (3,) the number of vectors of each side
    class_places: np.ndarray  # (C,) each class's place in the padded π
    sides: tuple[np.ndarray, ...]  # each side's attributes, and then each class's place on each side


def _doubled(values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """Return the sum of every subset of `values`, or another combination of its members if `combine` is given.

    Entry i of the result belongs to the subset that has values[b] wherever bit b of i is set.
    """
    table = np.zeros(1 << len(values), dtype=np.int64)
    for bit, value in enumerate(values):
        combine(table[: 1 << bit], value, out=table[1 << bit : 2 << bit])
    return table


def _separated(entries: np.ndarray) -> tuple[int, int]:
    """Find two sets of attributes such that no item of the Q-matrix `entries` needs one from each.

    The pair that saves the E-step the most work is returned as two bit masks, or (0, 0) if no pair would pay.
    """
    k = entries.shape[1]
    if k < _LANE_BITS + 4:
        return 0, 0
    neighbours = (entries.T @ entries > 0) @ (1 << np.arange(k))
    b_sets = ~_doubled(neighbours, np.bitwise_or) & ((1 << k) - 1)
    a_sizes = np.bitwise_count(np.arange(1 << k)).astype(np.int8)
    b_sizes = np.minimum(np.bitwise_count(b_sets).astype(np.int8), k - _LANE_BITS - a_sizes)
    usable = np.flatnonzero((a_sizes >= 2) & (b_sizes >= 2))
    if not len(usable):
        return 0, 0
    a = int(usable[np.argmin(0.5 ** a_sizes[usable] + 0.5 ** b_sizes[usable])])
    b = int(b_sets[a])
    while b.bit_count() > b_sizes[a]:
        b &= b - 1
    return a, b


def _by_use(entries: np.ndarray) -> list[int]:
    """Order the attributes of a Q-matrix so that those which the fewest items need come last.

    This saves work, since an item's cost in the E-step doubles with each place that its last attribute moves back.
    """
    order: list[int] = []
    while len(order) < entries.shape[1]:
        uses = entries.sum(axis=0)
        uses[order] = len(entries) + 1
        order.insert(0, len(uses) - 1 - int(uses[::-1].argmin()))
        entries = entries[entries[:, order[0]] == 0]
    return order


@lru_cache(maxsize=16)
def split_attributes(q: QMatrix, summed_bits: int) -> Split:
    """Choose the order of Q's attributes and the division of its items that make the E-step cheapest.

    `summed_bits` says how many of the least used attributes are summed out of the class probabilities beforehand.
    """
    n_bits = max(q.n_attributes, _LANE_BITS)
    entries = np.zeros((q.n_items, n_bits), dtype=np.int64)
    entries[:, : q.n_attributes] = q.entries
    used, n_kept = _by_use(entries), n_bits - summed_bits
    kept, summed = sorted(used[:n_kept]), used[n_kept:]
    absorbed = entries[:, summed].any(axis=1)
    a_set, b_set = _separated(entries[~absorbed][:, kept])
    a, b, shared = (
        [k for k in used[:n_kept] if chosen >> kept.index(k) & 1] for chosen in (a_set, b_set, ~(a_set | b_set))
    )
    lanes, separator = shared[:_LANE_BITS], shared[_LANE_BITS:]
    if not b:
        a, separator = separator, []
    order, side_u, side_v = lanes + b + a + separator + summed, lanes + a + separator, lanes + b + separator
    pi_row = (8 << len(b)) + (_PADDING if len(b) > 2 else 0)
    reduced_size = pi_row << len(a + separator)

    def places(attributes: list[int], values: np.ndarray) -> np.ndarray:
        by_attribute = np.zeros(n_bits, dtype=np.int64)
        by_attribute[attributes] = values[: len(attributes)]
        return _doubled(by_attribute[: q.n_attributes]).astype(np.uint32)

    powers = 1 << np.arange(n_bits)
    item_scopes = entries[:, order] @ powers >> _LANE_BITS
    b_mask, a_mask = (1 << len(b)) - 1, ((1 << len(a)) - 1) << len(b)
    everything = (1 << (n_kept - _LANE_BITS)) - 1
    on_b = (item_scopes & b_mask > 0) | ((item_scopes & a_mask == 0) & (len(b) < len(a)) & (len(b) > 0))
    reach = [(entries[:, side] * powers[: len(side)]).max(axis=1) for side in (side_u, side_v)]
    return Split(
        n_summed=1 << summed_bits,
        n_separator=1 << len(separator),
        n_a=1 << len(a),
        n_b=1 << len(b),
        pi_row=pi_row,
        pi_size=reduced_size + (1 << n_bits if summed else 0),
        by_use=used,
        item_scopes=item_scopes,
        item_sides=np.where(absorbed, 2, on_b),
        item_widths=np.maximum(np.where(on_b, reach[1], reach[0]) >> (_LANE_BITS - 1), 1),
        item_places=np.ascontiguousarray((entries << entries.cumsum(axis=1) >> 1)[:, order]),
        side_masks=np.array([everything & ~b_mask, everything & ~a_mask, everything]),
        side_widths=np.array([1 << len(side_u), 1 << len(side_v), bool(summed) << n_kept]) >> _LANE_BITS,
        class_places=(
            places(lanes + summed + b + a + separator, powers) + reduced_size
            if summed
            else places(order, np.concatenate([powers[: _LANE_BITS + len(b)], pi_row * powers]))
        ),
        sides=(np.array(side_u), np.array(side_v), places(side_u, powers), places(side_v, powers)),
    )
