"""Multiply likelihoods and sum posteriors for a sparse log of answers, at a cost that follows the answers given.

Each item has a table row for each of its two answers. A run is some of a person's answers to items that need the same
attributes beyond those within a tile (see `tiles`), so that it takes one pass over the person's likelihoods. A person's
entry in `rows` holds the first run of each side (one of the E-step's two sets of items), and then the end of the last.

Only this forward pass can guard against underflow. So it also serves a long test, in which each block is a run.
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding
from dcm.kernels.estep.tiles import MOST_VECTORS, add_to_row, load_like, plus_vectors, times_row
from dcm.kernels.jit.decorators import inlined_step
from dcm.kernels.numeric.simd import splat, store, total

_WITHIN_TILE = MOST_VECTORS - 1


@inlined_step
def _located(answer: int, part: int) -> Any:
    """Return where the part of an answer's table row begins that serves one tile, and its scope within the tile.

    The answer is an entry of `Encoding.listed`.
    """
    n_bits = (answer & 1) + (answer >> 1 & 1)
    return (answer & ~_WITHIN_TILE) + (8 * part << n_bits), answer


@inlined_step
def _next_within(subset: int, mask: int) -> int:
    """Return the next larger subset of a mask's bits, or 0 after the last."""
    return (subset - mask) & mask


@inlined_step
def _multiply_tiles(memory: np.ndarray, start: int, mask: int, factor: Any) -> None:
    """Multiply some tiles (sets of SIMD vectors held at once) of a person's likelihoods by `factor`, in place.

    They begin at memory[start + 8 i], for every number i whose bits are a subset of those of `mask`.
    """
    rest = mask
    while True:
        store(memory, start + 8 * rest, load_like(memory, start + 8 * rest, factor) * factor)
        if not rest:
            break
        rest = (rest - 1) & mask


@inlined_step
def _widened(memory: np.ndarray, own: int, filled: int, scope: int, like: Any) -> int:
    """Extend a person's likelihoods to further attributes, on which they do not depend yet, by repeating them.

    The `filled` vectors of 8 at memory[own] are doubled until they cover all attributes in the bit mask `scope`. Their
    new number is returned. `like` is a vector of the length in which to copy.
    """
    while filled <= scope:
        for i in range(own, own + 8 * filled, 8 * MOST_VECTORS):
            store(memory, i + 8 * filled, load_like(memory, i, like))
        filled *= 2
    return filled


@inlined_step
def _rescale(memory: np.ndarray, own: int, filled: int, like: Any) -> float:
    """Scale the `filled` vectors at `own` up if they have become small, and return the log of what was taken out."""
    size = splat(0, np.float64, 8)
    for i in range(own, own + 8 * filled, 8 * MOST_VECTORS):
        size = plus_vectors(size, load_like(memory, i, like))
    is_small = total(size) < 1e-20
    for i in range(own, own + 8 * filled * is_small, 8 * MOST_VECTORS):
        store(memory, i, load_like(memory, i, like) * (1 / total(size)))
    return np.log(total(size)) if is_small else 0.0


@inlined_step
def multiply_runs(plan: Encoding, memory: np.ndarray, rows: np.ndarray, job: Any, width: int, ones: Any) -> None:
    """Write each person's likelihoods on a set of items into memory, as a product over runs of their answers.

    A run is some answers to items that need the same attributes, apart from those held in registers. `job` holds the
    arguments `stages`, `out`, `other` and `rescale` of `side_passes.multiply_rows`.
    """
    stages, own, (other, apart), rescale = job
    at, blocks, columns, runs, listed = plan.layout, plan.blocks, plan.columns, plan.runs, plan.listed
    beyond, is_log, side = (width - 1) & ~_WITHIN_TILE, len(runs) > 0, np.int64(stages[0, 0] > 0)
    for n in range(len(rows)):
        store(memory, own, ones)
        first = np.int64(rows[n, side]) if is_log else stages[0, 0]
        last, filled = np.int64(rows[n, side + 1]) if is_log else stages[-1, 1], min(width, MOST_VECTORS)
        for run in range(last - 1, first - 1, -1):
            inside = (np.int64(runs[run, 0]) if is_log else blocks[run, 4]) & beyond
            filled, part, i = _widened(memory, own, filled, inside, ones), 0, 0
            while True:  # through the combinations of the attributes that the run needs beyond a tile
                factor = ones
                if is_log:
                    for answer in range(np.uint64(runs[run, 1]), np.uint64(runs[run + 1, 1])):
                        row, scope = _located(np.int64(listed[answer]), part)
                        factor = times_row(memory, row, scope, factor)
                else:
                    factor = times_row(memory, rows[n, run] + columns[run, i], blocks[run, 4], ones)
                _multiply_tiles(memory, own + 8 * i, (filled - 1) & beyond & ~inside, factor)
                part, i = part + 1, _next_within(i, inside)
                if not i:
                    break
            if rescale:
                memory[at.log_scale + n] += _rescale(memory, own, filled, ones)
        _widened(memory, own, filled, beyond, ones)
        marginal = splat(0, np.float64, 8)
        for i in range(0, 8 * width if other else 0, 8 * MOST_VECTORS):
            marginal = plus_vectors(marginal, load_like(memory, own + i, ones) * load_like(memory, other + i, ones))
        memory[at.marginal + n] = total(marginal)
        own, other = own + at.person_row, other + apart


@inlined_step
def add_to_runs(plan: Encoding, memory: np.ndarray, rows: np.ndarray, job: Any, width: int, like: Any) -> None:
    """Add each person's posteriors to the expected counts of the answers that the person gave in a sparse log.

    `job` holds the stages of a set of items, and where the posteriors begin in `memory`.
    """
    (stages, own), at, runs, listed = job, plan.layout, plan.runs, plan.listed
    beyond, side = (width - 1) & ~_WITHIN_TILE, np.int64(stages[0, 0] > 0)
    for n in range(len(rows)):
        filled = width
        for run in range(np.int64(rows[n, side]), np.int64(rows[n, side + 1])):
            inside = np.int64(runs[run, 0]) & beyond
            while filled // 2 > inside | _WITHIN_TILE:  # the highest attribute is done with, so it is summed out
                filled //= 2
                for i in range(own, own + 8 * filled, 8 * MOST_VECTORS):
                    add_to_row(memory, i, -1, load_like(memory, i + 8 * filled, like))
            part, i, outside = 0, 0, (filled - 1) & beyond & ~inside
            while True:
                summed, rest = load_like(memory, own + 8 * i, like), outside
                while rest:
                    summed, rest = summed + load_like(memory, own + 8 * (i + rest), like), (rest - 1) & outside
                for answer in range(np.uint64(runs[run, 1]), np.uint64(runs[run + 1, 1])):
                    row, scope = _located(np.int64(listed[answer]), part)
                    add_to_row(memory, at.sums + row, scope, summed)
                part, i = part + 1, _next_within(i, inside)
                if not i:
                    break
        own += at.person_row
