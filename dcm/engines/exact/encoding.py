"""Turn a sample's answers into rows of the E-step's tables.

A matrix of answers goes through `kernels.estep.encode`. A sparse log is arranged for `kernels.estep.log_passes`.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import Log, counting_up
from dcm.engines.counted_persons import weights_of
from dcm.engines.exact.attribute_split import Split

_LONGEST_RUN = 24  # at most so many answers are multiplied at once, so that the product cannot underflow
_MOST_GIVEN = 1 / 16  # a log with more than this share of all possible answers is quicker as a matrix
_NO_RUNS = np.empty((0, 2), dtype=np.uint32), np.empty(0, dtype=np.uint32)


class Encoded(NamedTuple):
    """A sample as the E-step reads it: its distinct answer patterns, and the index of their likelihood tables."""

    tables: tuple[Any, ...]  # the fields of kernels.estep.memory_layout.Encoding after its layout
    first_side: int  # the number of stages on the first side
    rows: np.ndarray  # this and the next three are the fields of kernels.estep.encode.Patterns
    weights: np.ndarray
    pattern_of: np.ndarray
    bounds: np.ndarray


def encoded(q: QMatrix, split: Split, responses: Responses, members: np.ndarray, ends: np.ndarray) -> Encoded:
    """Turn a sample's answers into the patterns and table indices that the E-step reads.

    `members` lists the persons so that those who share class probabilities are together, and `ends` says where each
    such set ends.
    """
    log, weights = responses.log, weights_of(responses)
    if log and len(log.values) > _MOST_GIVEN * log.size:
        log = None
    trees = _flat_trees(split) if log else _grown_trees(np.ascontiguousarray(responses.answers), split)
    index, first_side = _indexed(trees, split, q.offsets)
    if log:
        scopes, wrong_rows, widths = _rows_of_items(trees.order, index.blocks)
        pattern_of, bounds = _padded(_alike_together(log, scopes, members, ends), ends)
        places = wrong_rows[log.items] + widths[log.items] * log.values
        rows, *runs = _runs(log, split.item_sides, scopes, places, pattern_of, bounds[-1])
        weights = np.bincount(pattern_of, weights, bounds[-1])
    else:
        rows, weights, pattern_of, bounds = _collapsed(trees.nodes_of, index.blocks, weights, members, ends)
        runs = list(_NO_RUNS)
    tables = *index, trees.first_node, trees.tree, split.class_places, *runs
    return Encoded(tables, first_side, rows, weights, pattern_of, bounds)


def _grown_trees(answers: np.ndarray, split: Split) -> Any:
    """Divide the items into blocks, and build for each block a prefix tree of the answer patterns that occur.

    The arrays have room for the worst case, but memory that is never touched costs nothing.
    """
    encode, (n_persons, n_items) = kernels.estep.encode, answers.shape
    order, first_node, first_item, scopes = np.empty((4, n_items + 1), np.int64)
    tree, nodes_of = np.empty((n_items * encode.MOST_NODES, 2), np.uint16), np.empty((n_items, n_persons), np.uint16)
    room = encode.Trees(order, first_node, first_item, scopes, tree, nodes_of)
    n = encode.grow_trees(answers, split.item_scopes, split.item_sides, split.item_widths, room)
    return encode.Trees(
        order[:-1], first_node, first_item[: n + 1], scopes[:n], tree[: first_node[-1]].copy(), nodes_of[:n]
    )


def _flat_trees(split: Split) -> Any:
    """Divide the items of a sparse log of answers into blocks of items that need the same attributes.

    The result has the form of prefix trees of answers, but only one level: each item's wrong and right answer is a
    child of its block's root.
    """
    kinds = split.item_sides << 40 | split.item_scopes
    order = np.lexsort((kinds, -split.item_widths, split.item_sides))
    firsts = np.flatnonzero(np.diff(kinds[order], prepend=-1))
    tree = np.tile(np.array([[0, 0], [0, 1]], dtype=np.uint16), (len(order), 1))
    first_node, first_item = 2 * np.arange(len(order) + 1), np.append(firsts, len(order))
    return kernels.estep.encode.Trees(order, first_node, first_item, split.item_scopes[order[firsts]], tree, tree[:0])


def _indexed(trees: Any, split: Split, offsets: np.ndarray) -> tuple[Any, int]:
    """Work out where each block of items lies in the E-step's likelihood tables, and return that `encode.Index`.

    The second result counts the passes in which the E-step multiplies the blocks of the first of its two sets of items.
    """
    n_blocks, sizes = len(trees.scopes), pairwise(trees.first_item.tolist())
    n_columns = sum(
        (high - low) * 8 << scope.bit_count() for (low, high), scope in zip(sizes, trees.scopes.tolist(), strict=True)
    )
    index = kernels.estep.encode.Index(
        np.zeros((n_blocks + 1, 5), np.int64),
        np.zeros((n_blocks, max(split.side_widths.tolist())), np.uint32),
        np.zeros(n_columns, np.uint32),
        np.zeros((n_blocks, 3), np.int64),
    )
    n_stages, first_side = kernels.estep.encode.index_tables(
        trees, split.item_sides, split.item_widths, split.side_masks, offsets, split.item_places, index
    )
    return index._replace(stages=index.stages[:n_stages]), first_side


def _collapsed(
    nodes_of: np.ndarray, blocks: np.ndarray, weights: np.ndarray, members: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Merge the persons of a group who gave the same answers into one weighted pattern.

    The results are the patterns' rows in the likelihood tables, their weights, each person's pattern, and where each
    group's patterns begin.
    """
    most = len(members) + 8 * len(ends)
    rows, bounds = np.empty((most, len(nodes_of)), np.uint32), np.zeros(len(ends) + 1, np.int64)
    out = kernels.estep.encode.Patterns(rows, np.zeros(most), np.empty(len(members), np.int64), bounds)
    kernels.estep.encode.collapse(nodes_of, blocks, weights, members, ends, out)
    return rows[: bounds[-1]], out.weights[: bounds[-1]], out.pattern_of, bounds


def _padded(members: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give every person an answer pattern of their own, and pad each group's patterns to a multiple of 8.

    The results are each person's pattern number, and where each group's patterns begin.
    """
    sizes = np.diff(ends, prepend=0)
    bounds, pattern_of = np.append(0, (sizes + -sizes % 8).cumsum()), np.empty(len(members), dtype=np.int64)
    pattern_of[members] = counting_up(bounds[:-1], sizes)
    return pattern_of, bounds


def _rows_of_items(order: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Locate each item of a sparse log of answers in the E-step's likelihood tables.

    The results are the bit mask of the attributes that the item's table covers, where its two rows (for a wrong and a
    right answer) begin, and the length of a row.
    """
    placed = np.argsort(order)
    start, width, first_item, _, scope = blocks[np.searchsorted(blocks[:, 2], placed, side="right") - 1].T
    return scope, start + width * (1 + 2 * (placed - first_item)), width


def _alike_together(log: Log, scopes: np.ndarray, members: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Reorder the persons in `members` so that neighbours take the same branches through the E-step's code.

    They are sorted by their numbers of answers to items of each scope, which is a bit mask of attributes. Each stays
    within their set, and `ends` says where the sets end. The CPU then foresees most jumps, which saves up to a third of
    the time.
    """
    counts = np.bincount(log.persons, (64.0 ** (scopes % kernels.estep.tiles.MOST_VECTORS))[log.items], len(log))
    return members[np.lexsort((counts[members], np.searchsorted(ends, np.arange(len(members)), side="right")))]


def _runs(
    log: Log, sides: np.ndarray, scopes: np.ndarray, places: np.ndarray, pattern_of: np.ndarray, n_patterns: int
) -> tuple[np.ndarray, ...]:
    """Sort a sparse log's answers into runs, in which the items need the same attributes beyond those within a tile.

    `sides` and `scopes` are those of the items, and `places` are the answers' rows in the likelihood tables. The
    results are where each person's runs begin, and the fields `runs` and `listed` of `memory_layout.Encoding`.
    """
    tile = kernels.estep.tiles.MOST_VECTORS
    # Runs go by side, and within it from the widest scope down.
    kinds, examples, kind_of = np.unique((sides << 32) - scopes // tile, return_index=True, return_inverse=True)
    owners = pattern_of[log.persons] * len(kinds) + kind_of[log.items]
    keys = np.sort(owners << 32 | places + (scopes % tile)[log.items])
    owners = keys >> 32
    within = np.arange(len(keys)) - np.maximum.accumulate(np.arange(len(keys)) * (np.diff(owners, prepend=-1) > 0))
    firsts = np.flatnonzero(within % _LONGEST_RUN == 0)
    first_kinds = np.searchsorted(sides[examples], range(3))
    rows = np.searchsorted(owners[firsts], np.arange(n_patterns)[:, None] * len(kinds) + first_kinds)
    run_scopes = scopes[examples][owners[firsts] % len(kinds)]
    runs = np.column_stack([np.append(run_scopes, 0), np.append(firsts, len(keys))])
    return rows.astype(np.uint32), runs.astype(np.uint32), keys.astype(np.uint32)
