"""Draw the entries of Q by Gibbs steps, given the persons' profiles.

    p(row of item j | answers, profiles) ∝ prior(distance of the row from its centre) × evidence(row)

The evidence comes from `row_evidence`, and needs the wrong and right answers of each latent group under the row. The
persons lie in blocks of 256, called tiles. A latent group's members are an AND of its attributes' bits, and one vector
holds a tile's wrong and right answers, so trying a row costs one step for each latent group and 256 persons.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.discovery.row_evidence import N_KINDS, RIGHT, WRONG, Item, draw_item, weigh
from dcm.kernels.jit.decorators import empty, inlined_step, kernel, step
from dcm.kernels.numeric.keyed_random import mix, uniform
from dcm.kernels.numeric.lookups import gather
from dcm.kernels.numeric.simd import (
    convert,
    count_bits,
    fma,
    load8,
    load16,
    load32,
    select,
    splat,
    store,
    to_bits,
    total,
)
from dcm.kernels.sampler.flips import TILE, Needs, Persons


class Rows(NamedTuple):
    """The sampler's present Q-matrix with its prior, and each item's success probabilities and kind, such as DINA."""

    entries: np.ndarray  # uint8 (J, K)
    centre: np.ndarray  # uint8 (J, K). A row's prior depends on how many of its entries differ from these
    log_prior: np.ndarray  # (K + 1,) the log prior of a row at each such distance
    shares: np.ndarray  # the prior probability of each kind of item
    visits: np.ndarray  # (J, K) the chance that an entry is drawn anew; 0 for one that is held
    most: int  # no row grows past this many attributes
    kinds: np.ndarray  # (J,) each item's present kind
    eta: np.ndarray  # (J, most latent groups)
    sums: np.ndarray  # (2, J, K) each entry's visits, and the sum of its conditional probabilities at those


class Bits(NamedTuple):
    """The persons' profiles packed as one bit for each person and attribute, for counting answers quickly.

    Every 256 persons take 8 words of 32 bits. These are stored twice in a row, so that one AND with a vector of 16
    words selects both their wrong and their right answers.
    """

    profiles: np.ndarray  # uint32, flat by attribute first
    weights: np.ndarray  # float32: the persons of a word share one


@kernel
def write_bits(persons: Persons, bits: Bits) -> None:
    """Pack the persons' present profiles into `bits`, with one bit for each person and attribute."""
    n_tiles = len(persons.groups)
    n_attributes = len(persons.profiles) // (n_tiles * TILE)
    for tile in range(n_tiles):
        for k in range(n_attributes):
            at = (k * n_tiles + tile) * 16
            for i in range(8):
                word = to_bits(load32(persons.profiles, (tile * n_attributes + k) * TILE + 32 * i) != 0)
                bits.profiles[at + i] = bits.profiles[at + 8 + i] = word


@step
def _count(answers: np.ndarray, bits: Bits, row: np.ndarray, work: Any) -> int:
    """Count an item's weighted wrong and right answers in each latent group that this row of Q would give it.

    The counts go into the `Item` at the end of `work`, and the number of latent groups is returned.
    """
    planes, members, sums, item = work
    cells, length, width = item.cells, len(bits.weights), 0
    for k in range(len(row)):
        if row[k]:
            planes[width], width = k * length, width + 1
    half = 8 << width
    for h in range(0, 2 * half, 16):
        store(sums, h, splat(0, np.float32, 16))
    for at in range(0, length, 16):
        store(members, 0, load16(answers, at))
        for bit in range(width - 1):
            plane = load16(bits.profiles, planes[bit] + at)
            for h in range(0, 16 << bit, 16):
                masters = load16(members, h) & plane
                store(members, (16 << bit) + h, masters)
                store(members, h, load16(members, h) ^ masters)
        plane, weights = load16(bits.profiles, planes[width - 1] + at), load16(bits.weights, at)
        for h in range(0, half, 16):
            masters = load16(members, h) & plane
            others = load16(members, h) ^ masters
            store(sums, h, fma(convert(count_bits(others), np.float32), weights, load16(sums, h)))
            store(sums, half + h, fma(convert(count_bits(masters), np.float32), weights, load16(sums, half + h)))
    for group in range(1 << width):
        cells[WRONG, group], cells[RIGHT, group] = total(load8(sums, 16 * group)), total(load8(sums, 16 * group + 8))
    return 1 << width


@step
def _log_posterior(answers: np.ndarray, bits: Bits, rows: Rows, j: int, work: Any) -> float:
    """Return the log posterior of item j's present row of Q given the profiles, up to a constant."""
    distance = 0
    for k in range(rows.entries.shape[1]):
        distance += rows.entries[j, k] != rows.centre[j, k]
    size = _count(answers, bits, rows.entries[j], work)
    return weigh(work[3], size, rows.shares) + rows.log_prior[distance]


@inlined_step
def _width(row: np.ndarray) -> int:
    """Count the attributes that a row of Q needs."""
    width = 0
    for entry in row:
        width += entry != 0
    return width


@inlined_step
def _pick(row: np.ndarray, value: int, count: int, random: Any) -> Any:
    """Choose at random one of the `count` entries of a row that have this value, and return the stream's state too."""
    share, random = uniform(random)
    left, k = int(share * count), -1
    while left >= 0:
        k += 1
        left -= row[k] == value
    return k, random


@step
def _draw_row(answers: np.ndarray, bits: Bits, rows: Rows, j: int, work: Any, random: Any) -> None:
    """Draw the entries of item j's row of Q in turn. Then propose to exchange one of its attributes for another."""
    row, now = rows.entries[j], _log_posterior(answers, bits, rows, j, work)
    width = _width(row)
    for k in range(len(row)):
        chance, random = uniform(random)
        if chance >= rows.visits[j, k]:
            continue
        had, flipping = np.int64(row[k]), 0.0
        if width > 1 if had else width < rows.most:
            row[k] = 1 - had
            other = _log_posterior(answers, bits, rows, j, work)
            flipping = 1 / (1 + np.exp(now - other))
            chance, random = uniform(random)
            if chance < flipping:
                now, width = other, width + 1 - 2 * had
            else:
                row[k] = had
        rows.sums[0, j, k] += 1
        rows.sums[1, j, k] += 1 - flipping if had else flipping
    if width < len(row):
        leaving, random = _pick(row, 1, width, random)
        coming, random = _pick(row, 0, len(row) - width, random)
        if rows.visits[j, leaving] > 0 and rows.visits[j, coming] > 0:
            row[leaving], row[coming] = 0, 1
            chance, random = uniform(random)
            if not np.log(chance) < _log_posterior(answers, bits, rows, j, work) - now:
                row[leaving], row[coming] = 1, 0


@kernel
def recode(persons: Persons, j: int, n_items: int, before: np.ndarray, row: np.ndarray) -> None:
    """Update the persons' codes for item j, whose row of Q has changed from `before` to `row`.

    A code packs a person's answer and latent group into one index of the item's table of log-probabilities.
    """
    old, new = _width(before), _width(row)
    for tile in range(len(persons.groups)):
        at, bit = (tile * n_items + j) * TILE, 1
        for n in range(at, at + TILE, 32):
            store(persons.codes, n, load32(persons.codes, n) >> old << new)
        for k in range(len(row)):
            for n in range(0, TILE * np.int64(row[k]), 32):
                code, mastered = (
                    load32(persons.codes, at + n),
                    load32(persons.profiles, (tile * len(row) + k) * TILE + n),
                )
                store(persons.codes, at + n, select(mastered != 0, code | bit, code))
            bit <<= row[k] != 0


@kernel
def draw_rows(persons: Persons, bits: Bits, rows: Rows, first: int, last: int, key: int) -> None:
    """Draw the row of Q and then the success probabilities of each item from `first` to `last` − 1.

    Where a row changes, the latent groups that `persons` stores for its item are updated.
    """
    (n_items, n_attributes), most = rows.entries.shape, rows.eta.shape[1]
    factor, leads = empty((12, 12), np.float64), empty((3, 12), np.float64)
    item = Item(empty((4, most), np.float64), empty((N_KINDS, 6), np.float64), factor, leads)
    before = empty(n_attributes, np.uint8)
    work = empty(n_attributes, np.int64), empty(8 * most, np.uint32), empty(16 * most, np.float32), item
    for j in range(first, last):
        answers, row, is_free, has_moved = persons.answers[j * len(bits.weights) :], rows.entries[j], False, False
        for k in range(n_attributes):
            before[k], is_free = row[k], is_free or rows.visits[j, k] > 0
        if is_free:
            _draw_row(answers, bits, rows, j, work, mix(key, 2 * j))
        for k in range(n_attributes):
            has_moved |= before[k] != row[k]
        if has_moved:
            recode(persons, j, n_items, before, row)
        size = _count(answers, bits, row, work)
        rows.kinds[j] = draw_item(item, size, rows.shares, rows.eta[j], mix(key, 2 * j + 1))


@kernel
def add_by_code(persons: Persons, needs: Needs, tables: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums`, for every person and item, the item's table entry for the person's answer and latent group.

    `sums` is laid out like `persons.codes`, which holds the indices of these entries.
    """
    n_items = len(needs.offsets) - 1
    for tile in range(len(persons.groups)):
        for j in range(n_items):
            for at in range((tile * n_items + j) * TILE, (tile * n_items + j + 1) * TILE, 16):
                code = convert(load16(persons.codes, at), np.uint32)
                store(sums, at, load16(sums, at) + gather(tables, 3 * needs.offsets[j], code))
