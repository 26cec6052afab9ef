"""Turn answers into rows of shared likelihood tables, so that the E-step multiplies a few rows for each person.

The items are put into blocks, and a person's likelihood in class c is a product over the blocks:

    L_n(c) = Π_b table_b[row of person n's answers in block b, c]

The answer patterns seen in a block form a prefix tree, in which a missing answer takes no step. Each node has a table
row, which is its parent's row times one item's probabilities. A table has columns only for its block's scope, which is
the set of attributes that the block's items need, apart from the three that lie in the lanes of a vector. A side is one
of the two sets into which the E-step divides the items. Blocks that are multiplied in one pass form a stage.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.estep.single_pass import WIDEST_SIDE
from dcm.kernels.jit.decorators import empty, kernel, step, zeros
from dcm.kernels.numeric.simd import load8, store

_MAX_BLOCK_ITEMS = 24  # so that a row's product cannot underflow
_MAX_TABLE_VECTORS = 768  # so that the tables stay in the CPU's cache
_ABSORBED = 2  # the side of the items whose attributes are summed out, which has one block and no stage
MOST_NODES = 3 * _MAX_TABLE_VECTORS + 64  # the tree of one block has at most so many nodes


class Trees(NamedTuple):
    """The items divided into blocks, with a prefix tree of the answer patterns that occur in each block."""

    order: np.ndarray  # (J,) the items, block by block
    first_node: np.ndarray  # (J + 1,) where the nodes of each item begin, in that order
    first_item: np.ndarray  # (blocks + 1,) where each block begins in `order`
    scopes: np.ndarray  # (blocks,) the attributes that each block's items need, as bits
    tree: np.ndarray  # uint16 (nodes, 2) each node's parent and answer
    nodes_of: np.ndarray  # uint16 (blocks, N) each person's node


class Index(NamedTuple):
    """Where each block of items lies in the E-step's likelihood tables, and which probabilities fill its columns.

    It also lists the stages, which are sets of blocks whose rows are multiplied in one pass.
    """

    blocks: np.ndarray  # (blocks + 1, 5) start, width, first item, first entry of `groups`, scope within its side
    columns: np.ndarray  # uint32: each block's place for every vector of its side
    groups: np.ndarray  # uint32: the position in eta of every table column of every item
    stages: np.ndarray  # (stages, 3) first block, last block, vectors: blocks that are multiplied at one width


class Patterns(NamedTuple):
    """The distinct answer patterns of each group, padded with weightless patterns to a multiple of 8."""

    rows: np.ndarray  # uint32 (patterns, blocks) where each pattern's rows begin in the tables
    weights: np.ndarray
    pattern_of: np.ndarray  # (N,) each person's pattern
    bounds: np.ndarray  # (G + 1,) where each group's patterns begin


@step
def _bits(mask: int) -> int:
    """Count the set bits of a mask."""
    n = 0
    while mask:
        mask &= mask - 1
        n += 1
    return n


@step
def _extract(value: int, mask: int) -> int:
    """Return those bits of `value` that `mask` selects, packed together at the low end."""
    packed, place = 0, 1
    while mask:
        if value & mask & -mask:
            packed |= place
        mask &= mask - 1
        place <<= 1
    return packed


@step
def _cut_into_strips(answers: np.ndarray, strips: np.ndarray) -> None:
    """Copy the (N, J) answers into (J / 8, N, 8) strips, so that a pass over one item's answers reads little memory."""
    n_persons, n_items = answers.shape
    for start in range(0, n_persons, 256):
        stop = min(start + 256, n_persons)
        for s in range(len(strips)):
            for n in range(start, stop):
                first = n * n_items + 8 * s
                if first + 8 <= n_persons * n_items:  # what a short last strip takes from the next row is never used
                    store(strips, 8 * (s * n_persons + n), load8(answers, first))
                else:
                    for j in range(8 * s, min(8 * s + 8, n_items)):
                        strips[s, n, j - 8 * s] = answers[n, j]


@kernel
def grow_trees(answers: np.ndarray, scopes: np.ndarray, sides: np.ndarray, widths: np.ndarray, out: Trees) -> int:
    """Divide the items into blocks, and build in `out` a prefix tree of each block's answer patterns.

    Items join a block until its likelihood table would cost more than it saves, and the number of blocks is returned.
    `answers` is (N, J). For each item, `scopes` gives its attributes as bits, `sides` the set of items that it may
    share a block with, and `widths` how many SIMD vectors its likelihoods span. Wide items come first, so that few
    blocks are wide.
    """
    n_persons, n_items = answers.shape
    order, first_node, first_item, block_scopes, tree, nodes_of = out
    child, strips = empty(4 * MOST_NODES, np.uint16), empty(((n_items + 7) // 8, n_persons, 8), np.uint8)
    _cut_into_strips(answers, strips)
    used = zeros(n_items, np.bool_)
    n_blocks, n_nodes, size, scope, side, budget = 0, 0, 0, 0, -1, 0
    for placed in range(n_items):
        best, best_cost = 0, 1 << 60
        for j in range(n_items):
            cost = (sides[j] << 40) - (widths[j] << 12) + 32 * _bits(scopes[j] & ~scope) - _bits(scopes[j])
            if not used[j] and cost < best_cost:
                best, best_cost = j, cost
        grown = 2 * size + 1
        is_full = placed - first_item[max(n_blocks - 1, 0)] == _MAX_BLOCK_ITEMS
        is_full |= grown > 15 and grown << _bits(scope | scopes[best]) > budget
        if sides[best] != side or (is_full and side != _ABSORBED):
            first_item[n_blocks] = placed
            budget = min(_MAX_TABLE_VECTORS, n_persons * (widths[best] + 1) // 6)
            for n in range(n_persons):
                nodes_of[n_blocks, n] = 0
            n_blocks, size, scope, side = n_blocks + 1, 1, 0, sides[best]
        used[best], order[placed], first_node[placed] = True, best, n_nodes
        scope |= scopes[best]
        block_scopes[n_blocks - 1] = scope
        for node in range(size):
            child[4 * node] = child[4 * node + 1] = 0xFFFF
            child[4 * node + 2] = node
        at, strip, place = nodes_of[n_blocks - 1], strips[best // 8], best % 8
        for n in range(n_persons):
            slot = np.uint64(4 * at[n] + strip[n, place])
            if child[slot] == 0xFFFF:
                child[slot], tree[n_nodes, 0], tree[n_nodes, 1] = size, at[n], strip[n, place]
                size, n_nodes = size + 1, n_nodes + 1
            at[n] = child[slot]
    first_node[n_items], first_item[n_blocks] = n_nodes, n_items
    return n_blocks


@kernel
def index_tables(
    trees: Trees,
    sides: np.ndarray,
    widths: np.ndarray,
    side_masks: np.ndarray,
    offsets: np.ndarray,
    places: np.ndarray,
    out: Index,
) -> tuple[int, int]:
    """Work out where each block of items lies in the likelihood tables, and write that into the zeroed `out`.

    The items fall into sides that the E-step multiplies apart, a few blocks in each pass. The results are the number of
    all passes, and that of the first side's. `side_masks` (3,) gives each side's attributes as bits, without the three
    within a SIMD vector. `places` (J, bits) gives each attribute's value in the number of an item's latent group.
    """
    order, first_node, first_item, scopes = trees.order, trees.first_node, trees.first_item, trees.scopes
    (blocks, columns, groups, stages), n_blocks = out, len(scopes)
    first_side, n_staged = 0, 0
    for b in range(n_blocks):
        low, high = first_item[b], first_item[b + 1]
        width = 8 << _bits(scopes[b])
        blocks[b, 1], blocks[b + 1, 2] = width, high
        blocks[b + 1, 0] = blocks[b, 0] + width * (1 + first_node[high] - first_node[low])
        blocks[b + 1, 3] = blocks[b, 3] + width * (high - low)
        first_side += sides[order[low]] == 0
        n_staged += sides[order[low]] != _ABSORBED
        side_mask = side_masks[sides[order[low]]]
        within = blocks[b, 4] = _extract(scopes[b], side_mask)
        for i in range(1 << _bits(side_mask)):
            columns[b, i] = 8 * _extract(i, within)
        for placed in range(low, high):
            j = order[placed]
            start = blocks[b, 3] + blocks[b, 1] * (placed - low)
            groups[start] = offsets[j]
            filled = 1
            for bit in range(places.shape[1]):
                if (scopes[b] << 3 | 7) >> bit & 1:
                    for i in range(filled):
                        groups[start + filled + i] = groups[start + i] + places[j, bit]
                    filled *= 2
    n_stages, first_stages = 0, 0
    for b in range(n_staged):
        side_start, side_end = (0, first_side) if b < first_side else (first_side, n_staged)
        width = 1 << _bits(side_masks[0 if b < first_side else 1]) if b == side_start else widths[order[first_item[b]]]
        wider = stages[n_stages - 1, 2]
        may_narrow = first_side < n_staged or wider > WIDEST_SIDE or n_stages > 1
        if b == side_start or (may_narrow and (side_end - b) * (wider - width) > wider + 8):
            stages[n_stages, 0], stages[n_stages, 2] = b, width
            n_stages += 1
            first_stages += b < first_side
        stages[n_stages - 1, 1] = b + 1
    return n_stages, first_stages


@kernel
def collapse(
    nodes_of: np.ndarray, blocks: np.ndarray, weights: np.ndarray, members: np.ndarray, ends: np.ndarray, out: Patterns
) -> None:
    """Merge the persons of a group who gave the same answers into one pattern, with the sum of their weights.

    `members` lists the persons group by group, and group g ends at ends[g]. `out` has room for a pattern for each
    person and for the padding. Its weights and bounds start as zeros.
    """
    (n_blocks, n_persons), (rows, pattern_weights, pattern_of, bounds) = nodes_of.shape, out
    shift = 63
    while 1 << (64 - shift) < 2 * n_persons:
        shift -= 1
    seen = zeros(1 << (64 - shift), np.uint32)  # a hash table of the patterns, which are counted from 1 here
    n_patterns, position = 0, 0
    for g in range(len(ends)):
        while position < ends[g]:
            n, key = np.uint64(members[position]), np.uint64(0)
            position += 1
            for b in range(n_blocks):
                rows[n_patterns, b] = blocks[b, 0] + blocks[b, 1] * nodes_of[b, n]
                key = (key + nodes_of[b, n] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(key >> np.uint64(shift))
            while seen[slot] > bounds[g]:
                b = 0
                while b < n_blocks and rows[seen[slot] - 1, b] == rows[n_patterns, b]:
                    b += 1
                if b == n_blocks:
                    break
                slot = (slot + 1) & (len(seen) - 1)
            if seen[slot] <= bounds[g]:
                n_patterns += 1
                seen[slot] = n_patterns
            pattern_of[n] = seen[slot] - 1
            pattern_weights[seen[slot] - 1] += weights[n]
        while n_patterns % 8:
            for b in range(n_blocks):
                rows[n_patterns, b] = blocks[b, 0]
            n_patterns += 1
        bounds[g + 1] = n_patterns
