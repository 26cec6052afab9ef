"""Answers as rows of the E-step's tables: a matrix by kernels/encode, and a sparse log as kernels/runs takes it."""

from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.data.log import Log, counting_up
from dcm.engines.sample import weights_of
from dcm.engines.split import Split

_LONGEST_RUN = 24  # answers, so that their product cannot underflow
_MOST_GIVEN = 1 / 16  # above this share, the matrix's tables of whole patterns are the quicker
_NO_RUNS = np.empty((0, 2), dtype=np.uint32), np.empty(0, dtype=np.uint32)


class Encoded(NamedTuple):
    tables: tuple[Any, ...]  # the fields of kernels.layout.Encoding after its layout
    first_side: int  # stages
    rows: np.ndarray  # by pattern of answers. Each group is padded with weightless patterns to a multiple of 8
    weights: np.ndarray
    pattern_of: np.ndarray  # (N,)
    bounds: np.ndarray  # of the groups among the patterns


def encoded(q: QMatrix, split: Split, responses: Responses, members: np.ndarray, ends: np.ndarray) -> Encoded:
    """`members` lists the persons by group, up to `ends`."""
    log, weights = responses.log, weights_of(responses)
    if log and len(log.values) > _MOST_GIVEN * log.size:
        log = None
    order, first_node, first_item, scopes, tree, nodes_of = (
        _flat_trees(split)
        if log
        else kernels.encode.grow_trees(
            np.asarray(responses.answers), split.item_scopes, split.item_sides, split.item_widths
        )
    )
    blocks, columns, groups, stages, first_side = kernels.encode.index_tables(
        (order, first_node, first_item, scopes),
        split.item_sides,
        split.item_widths,
        split.side_masks,
        q.offsets,
        split.item_places,
    )
    if log:
        pattern_of, bounds = _padded(members, ends)
        rows, *runs = _runs(log, split, order, blocks, pattern_of, bounds[-1])
        patterns = rows, np.bincount(pattern_of, weights, bounds[-1]), pattern_of, bounds
    else:
        patterns, runs = kernels.encode.collapse(nodes_of, blocks, weights, members, ends), list(_NO_RUNS)
    tables = blocks, columns, groups, stages, first_node, tree, split.class_places, *runs
    return Encoded(tables, first_side, *patterns)


def _flat_trees(split: Split) -> tuple[Any, ...]:
    """As `grow_trees`, with a block for each scope, in which every answer is a child of the root."""
    kinds = split.item_sides << 40 | split.item_scopes
    order = np.lexsort((kinds, -split.item_widths, split.item_sides))
    firsts = np.flatnonzero(np.diff(kinds[order], prepend=-1))
    tree = np.tile(np.array([[0, 0], [0, 1]], dtype=np.uint16), (len(order), 1))
    return (
        order,
        2 * np.arange(len(order) + 1),
        np.append(firsts, len(order)),
        split.item_scopes[order[firsts]],
        tree,
        None,
    )


def _padded(members: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every person is a pattern: which, and the groups' bounds."""
    sizes = np.diff(ends, prepend=0)
    bounds, pattern_of = np.append(0, (sizes + -sizes % 8).cumsum()), np.empty(len(members), dtype=np.int64)
    pattern_of[members] = counting_up(bounds[:-1], sizes)
    return pattern_of, bounds


def _runs(
    log: Log, split: Split, order: np.ndarray, blocks: np.ndarray, pattern_of: np.ndarray, n_patterns: int
) -> tuple[np.ndarray, ...]:
    """The patterns' rows, and `runs` and `listed` of the Encoding."""
    placed, n_blocks = np.argsort(order), len(blocks) - 1
    block = np.searchsorted(blocks[:, 2], placed, side="right") - 1  # of each item
    start, width, first_item = blocks[block, :3].T
    places = (start + width * (1 + 2 * (placed - first_item)))[log.items] + width[log.items] * log.values
    keys = np.sort((pattern_of[log.persons] * n_blocks + block[log.items]) << 32 | places)
    owners = keys >> 32
    within = np.arange(len(keys)) - np.maximum.accumulate(np.arange(len(keys)) * (np.diff(owners, prepend=-1) > 0))
    firsts = np.flatnonzero(within % _LONGEST_RUN == 0)
    sides = np.searchsorted(split.item_sides[order[blocks[:-1, 2]]], range(3))
    rows = np.searchsorted(owners[firsts], np.arange(n_patterns)[:, None] * n_blocks + sides)
    runs = np.column_stack([np.append(owners[firsts] % n_blocks, 0), np.append(firsts, len(keys))])
    return rows.astype(np.uint32), runs.astype(np.uint32), keys.astype(np.uint32)
