"""Do the items' part of a sweep over the profiles, in which each attribute of each person may flip.

For a flip from profile α to α′, only the items that need the attribute enter the posterior ratio:

    r = p(α′) / p(α) × Π_j p(answer to j | α′) / p(answer to j | α)

The flip is accepted with probability min(1, r, 0.4 (1 + r)), or under Gibbs sampling with r / (1 + r). The distribution
of profiles supplies the first factor (see `class_sampler` and `logistic_sampler`), and this module the second.

Persons lie in tiles of 256, and are worked on 16 or 32 at a time. For an item that needs K_j attributes, a person has
the code (answer << K_j) + latent group, which indexes the item's table of log-probabilities. Flipping an attribute
toggles one bit in the codes of the items that need it. A sparse log has no codes. A tile instead lists the answers to
the items of each distinct row of Q, and these rows take the items' place in `Needs`.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, kernel, unrolled_kernel, zeros
from dcm.kernels.numeric.keyed_random import uniforms
from dcm.kernels.numeric.lookups import gather, lookup, lookup_or_zero
from dcm.kernels.numeric.simd import (
    convert,
    count_bits,
    load8,
    load16,
    load32,
    prefetch,
    select,
    splat,
    store,
    to_bits,
    total,
)
from dcm.kernels.numeric.vector_math import exp32

TILE = 256
_TILE = np.uint32(TILE)
_WORDS = TILE // 32  # so many uint32 hold a bit for each person of a tile
_MOST_BIT_GROUPS = 128  # with more latent groups, counting person by person is quicker
_MOST_LOOKUP_GROUPS = 32  # with more latent groups, gathering is quicker
_MISSING = 2
_MOST_CACHED_CODES = 1 << 22  # with more codes, a sweep would wait for the main memory
_LANES = np.arange(16, dtype=np.uint32)
_TIE = 0.4  # the acceptance probability is min(1, r, _TIE (1 + r)), so that equally likely states do not alternate


class Persons(NamedTuple):
    """The persons' answers and present profiles, stored in tiles, which are blocks of 256 persons.

    The arrays are flat, and ordered by tile, then item or attribute, then person. Each group is padded to whole tiles
    with persons who have no answers and no weight.
    """

    codes: np.ndarray  # uint16: the answer and latent group, as an index into the item's table of log-probabilities
    profiles: np.ndarray  # uint8
    answers: np.ndarray  # uint32 bits, flat by item, tile, then wrong and right
    listed: np.ndarray  # uint32: each logged answer's place in the tables at latent group 0 × TILE + its person's lane
    lists: np.ndarray  # where the logged answers of each tile and row begin. It is empty without a log
    weights: np.ndarray  # float32
    traits: np.ndarray  # float32
    covariates: np.ndarray  # float32
    groups: np.ndarray  # the group of each tile's persons
    weighted: bool
    gibbs: bool  # draw each attribute from its conditional, which flips less often than the rule of _TIE


class Needs(NamedTuple):
    """The Q-matrix, arranged so that the sampler finds the items of each attribute and the attributes of each item."""

    offsets: np.ndarray  # (J + 1,) where each item begins in eta. Its table begins at three times that
    first: np.ndarray  # (K + 1,) where each attribute's entries begin
    entries: np.ndarray  # (E, 2) an item that needs the attribute, and the attribute's bit in its groups
    attributes: np.ndarray  # (J, most) the attribute of each of an item's bits, then -1


@kernel
def write_codes(persons: Persons, needs: Needs, answers: np.ndarray, members: np.ndarray) -> None:
    """Store `answers` (N, J) in `persons` in the two forms that the sampler reads: as bits, and as codes.

    A code packs a person's answer and present latent group into one index of the item's table of log-probabilities.
    `members` gives the person at each place in the arrays, or −1 for padding.
    """
    n_items, n_attributes = answers.shape[1], len(needs.first) - 1
    for place in range(len(members)):
        tile, lane = divmod(place, TILE)
        for j in range(n_items):
            answer = answers[members[place], j] if members[place] >= 0 else _MISSING
            persons.codes[np.uint64((tile * n_items + j) * TILE + lane)] = answer * (
                needs.offsets[j + 1] - needs.offsets[j]
            )
    for tile in range(len(persons.groups)):
        for j in range(n_items):
            at, size = (j * len(persons.groups) + tile) * 2 * _WORDS, needs.offsets[j + 1] - needs.offsets[j]
            for i in range(_WORDS):
                codes = load32(persons.codes, (tile * n_items + j) * TILE + 32 * i)
                persons.answers[at + i], persons.answers[at + _WORDS + i] = to_bits(codes == 0), to_bits(codes == size)
        for k in range(n_attributes):
            _toggle(persons, needs, tile, k, persons.profiles[(tile * n_attributes + k) * TILE :])


@kernel
def write_tables(offsets: np.ndarray, eta: np.ndarray, tables: np.ndarray) -> None:
    """Fill each item's table with the log-probabilities of a wrong answer, and then of a right one, by latent group.

    The last third of a table stays 0, and serves the missing answers.
    """
    for j in range(len(offsets) - 1):
        first, size = offsets[j], offsets[j + 1] - offsets[j]
        for h in range(size):
            tables[3 * first + h] = np.log(np.float32(1 - eta[first + h]))
            tables[3 * first + size + h] = np.log(np.float32(eta[first + h]))


@inlined_step
def _list_of(persons: Persons, needs: Needs, tile: int, row: int, groups: np.ndarray) -> Any:
    """Return where in `persons.listed` a tile (a block of 256 persons) has its answers to items with one row of Q.

    If there are any such answers, `groups` receives each person's latent group under that row.
    """
    at = tile * len(needs.attributes) + row
    first, last, bit = np.uint64(persons.lists[at]), np.uint64(persons.lists[at + 1]), 0
    while last > first and bit < needs.attributes.shape[1] and needs.attributes[row, bit] >= 0:
        own = (tile * (len(needs.first) - 1) + needs.attributes[row, bit]) * TILE
        for n in range(0, TILE, 32):
            added = convert(load32(persons.profiles, own + n), np.uint16) << bit
            store(groups, n, added | load32(groups, n) if bit else added)
        bit += 1
    return range(first, last)


@inlined_step
def likelihood_ratios(
    persons: Persons, needs: Needs, tables: np.ndarray, tile: int, k: int, ratios: np.ndarray, groups: np.ndarray
) -> None:
    """Write into `ratios` the factor by which flipping attribute k would change each person's likelihood.

    This covers one tile, which is a block of 256 persons. `tables` holds the answers' log-probabilities, and `groups`
    is work space.
    """
    for n in range(0, TILE, 16):
        store(ratios, n, splat(0, np.float32, 16))
    for e in range(needs.first[k], needs.first[k + 1]):
        j, bit = needs.entries[e, 0], needs.entries[e, 1]
        if len(persons.lists):
            for i in _list_of(persons, needs, tile, j, groups):
                place, lane = persons.listed[i] // _TILE, persons.listed[i] % _TILE
                ratios[lane] += tables[place + (groups[lane] ^ np.uint32(bit))] - tables[place + groups[lane]]
            continue
        at, table = (tile * (len(needs.offsets) - 1) + j) * TILE, 3 * needs.offsets[j]
        size = needs.offsets[j + 1] - needs.offsets[j]
        if size <= _MOST_LOOKUP_GROUPS:
            for first in range(0, 2 * size, 16):  # a register's worth of codes
                lanes, flipped = load16(_LANES, 0), load16(tables, table + (first ^ bit & -16))
                changes = select(lanes < 2 * size, lookup(flipped, lanes ^ bit) - load16(tables, table + first), 0.0)
                for n in range(0, TILE, 32):
                    store(ratios, n, load32(ratios, n) + lookup_or_zero(changes, load32(persons.codes, at + n) ^ first))
        else:
            for n in range(0, TILE, 16):
                code = convert(load16(persons.codes, at + n), np.uint32)
                store(ratios, n, load16(ratios, n) + (gather(tables, table, code ^ bit) - gather(tables, table, code)))
    for n in range(0, TILE, 16):
        store(ratios, n, exp32(load16(ratios, n)))


@inlined_step
def _toggle(persons: Persons, needs: Needs, tile: int, k: int, flips: np.ndarray) -> None:
    """Update the stored latent groups, on every item that needs attribute k, of the persons marked in `flips`.

    These persons' mastery of k has changed. `flips` covers one tile, which is a block of 256 persons.
    """
    for e in range(needs.first[k], 0 if len(persons.lists) else needs.first[k + 1]):
        at, bit = (tile * (len(needs.offsets) - 1) + needs.entries[e, 0]) * TILE, needs.entries[e, 1]
        for n in range(0, TILE, 32):
            code = load32(persons.codes, at + n)
            store(persons.codes, at + n, code ^ convert(load32(flips, n), np.uint16) * bit)


@inlined_step
def _fetch_part_of_tile(persons: Persons, needs: Needs, tile: int, k: int, mastery: np.ndarray) -> None:
    """Have the CPU fetch the k-th of K parts of a tile's arrays, while it is still working on the tile before."""
    n_items, n_attributes = len(needs.offsets) - 1, len(needs.first) - 1
    part = tile * n_attributes + k
    for i in range(part * n_items * TILE // n_attributes, (part + 1) * n_items * TILE // n_attributes, 32):
        prefetch(persons.codes, i)
    for i in range(part * TILE, (part + 1) * TILE, 16):
        prefetch(persons.profiles, i)
        prefetch(mastery, i * (len(mastery) > 0))


@inlined_step
def flip(
    persons: Persons,
    needs: Needs,
    tile: int,
    k: int,
    ratios: np.ndarray,
    key: Any,
    flips: np.ndarray,
    mastery: np.ndarray,
) -> None:
    """Accept or refuse a flip of attribute k for each person of a tile (a block of 256), given the posterior ratios.

    Accepted flips are made, and marked in `flips`. `mastery` is laid out like the profiles. Unless it is empty, it
    gains the probability of mastery given all else.
    """
    at = (tile * (len(needs.first) - 1) + k) * TILE
    for n in range(0, TILE, 16):
        ratio, chance, mastered = load16(ratios, n), uniforms(key, k * TILE + n), load16(persons.profiles, at + n)
        if persons.gibbs:
            accepted = convert(chance * ratio + chance < ratio, np.uint8)
        else:
            accepted = convert((chance < ratio) & (chance < (ratio + 1.0) * _TIE), np.uint8)
        store(flips, n, accepted)
        store(persons.profiles, at + n, mastered ^ accepted)
        if len(mastery):
            stay = splat(1, np.float32, 16) / (select(ratio > 0.0, ratio, 0.0) + 1.0)
            store(mastery, at + n, load16(mastery, at + n) + select(mastered != 0, stay, stay * -1.0 + 1.0))
    _toggle(persons, needs, tile, k, flips)
    if len(persons.codes) > _MOST_CACHED_CODES:
        _fetch_part_of_tile(persons, needs, tile + 1, k, mastery)


@kernel
def count_masters(persons: Persons, out: np.ndarray) -> None:
    """Add to `out` (G, K) the weights of the persons in each group who now have each attribute."""
    for tile in range(len(persons.groups)):
        for k in range(out.shape[1]):
            at, summed = (tile * out.shape[1] + k) * TILE, splat(0, np.float32, 16)
            for n in range(0, TILE, 16):
                summed += select(load16(persons.profiles, at + n) != 0, load16(persons.weights, tile * TILE + n), 0.0)
            out[persons.groups[tile], k] += total(summed)


@kernel
def count_listed(persons: Persons, needs: Needs, first_tile: int, last_tile: int, counts: np.ndarray) -> None:
    """Add the weighted answers of a sparse log to `counts`, by item, answer and latent group.

    Only the tiles (blocks of 256 persons) from `first_tile` to `last_tile` − 1 are counted.
    """
    groups = empty(TILE, np.uint16)
    for tile in range(first_tile, last_tile):
        weights = persons.weights[tile * TILE :]
        for row in range(len(needs.attributes)):
            for i in _list_of(persons, needs, tile, row, groups):
                place, lane = persons.listed[i] // _TILE, persons.listed[i] % _TILE
                counts[place + groups[lane]] += weights[lane]


@unrolled_kernel
def count_answers(persons: Persons, needs: Needs, first_tile: int, last_tile: int, counts: np.ndarray) -> None:
    """Add the weighted answers in a range of tiles (blocks of 256 persons) to `counts`.

    `counts` is ordered by item, answer and latent group. Without weights, a latent group's members are an AND of the
    attributes' bits, so a whole tile is counted in one step.
    """
    offsets, n_items, n_attributes = needs.offsets, len(needs.offsets) - 1, len(needs.first) - 1
    planes = empty((last_tile - first_tile) * n_attributes * _WORDS, np.uint32)
    for i in range(len(planes)):
        planes[i] = to_bits(load32(persons.profiles, first_tile * n_attributes * TILE + 32 * i) != 0)
    members, sums = empty(_MOST_BIT_GROUPS * _WORDS, np.uint32), zeros(2 * _MOST_BIT_GROUPS * _WORDS, np.uint32)
    for j in range(n_items):
        table, size = 3 * offsets[j], offsets[j + 1] - offsets[j]
        if persons.weighted or size > _MOST_BIT_GROUPS:
            for tile in range(first_tile, last_tile):
                codes, weights = persons.codes[(tile * n_items + j) * TILE :], persons.weights[tile * TILE :]
                for n in range(TILE):
                    counts[np.uint64(table + codes[n])] += weights[n]
            continue
        for tile in range(first_tile, last_tile):
            store(members, 0, splat(0xFFFFFFFF, np.uint32, 8))
            filled, bit = _WORDS, 0
            while filled < size * _WORDS:
                plane = load8(planes, ((tile - first_tile) * n_attributes + needs.attributes[j, bit]) * _WORDS)
                for h in range(0, filled, _WORDS):
                    masters = load8(members, h) & plane
                    store(members, filled + h, masters)
                    store(members, h, load8(members, h) ^ masters)
                filled, bit = 2 * filled, bit + 1
            at = (j * len(persons.groups) + tile) * 2 * _WORDS
            wrong, right = load8(persons.answers, at), load8(persons.answers, at + _WORDS)
            for h in range(0, filled, _WORDS):
                store(sums, h, load8(sums, h) + count_bits(load8(members, h) & wrong))
                store(sums, filled + h, load8(sums, filled + h) + count_bits(load8(members, h) & right))
        for code in range(2 * size):
            counts[table + code] += total(load8(sums, code * _WORDS))
            store(sums, code * _WORDS, splat(0, np.uint32, 8))
