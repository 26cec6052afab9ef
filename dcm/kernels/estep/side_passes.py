"""Make the E-step's two passes over a side, which is one of the two sets into which it divides the items.

forward:    likelihood_n = Π_b table_b[row of n]
backward:   sums_b[row of n] += posterior_n, summed over the attributes that block b does not need

The items of a side form blocks b, and table_b has a row of likelihoods for each answer pattern in block b.
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.log_passes import add_to_runs, multiply_runs
from dcm.kernels.estep.memory_layout import Encoding
from dcm.kernels.estep.tiles import (
    add_to_row,
    count_vectors,
    in_long_tiles,
    in_tiles,
    load_like,
    plus_vectors,
    times_row,
)
from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.simd import splat, store, total

NOWHERE = (np.int64(0), np.int64(0))  # plain zeros would be literal types, and compile each callee again


@inlined_step
def _multiply_stage(plan: Encoding, memory: np.ndarray, rows: np.ndarray, stage: Any, width: int, ones: Any) -> None:
    """Multiply each person's likelihoods so far by those of the person's answers to a stage, a few blocks of items.

    `stage` gives the range of these blocks, and where the factors and the product lie in `memory`. A place that is a
    pair holds a start and the stride from one person to the next. `ones` is a tile of the length to work in.
    """
    low, high, (earlier, apart), mask, out, (other, other_apart) = stage
    at, blocks, columns = plan.layout, plan.blocks, plan.columns
    for n in range(np.uint64(len(rows))):
        marginal = splat(0, np.float64, 8)
        for i in range(width - count_vectors(ones), -1, -count_vectors(ones)):
            product = times_row(memory, earlier + 8 * (i & mask), mask, ones) if earlier else ones
            for b in range(np.uint64(low), np.uint64(high)):
                row = rows[n, b] + columns[b, np.uint64(i)] if i else rows[n, b]
                product = times_row(memory, row, blocks[b, 4], product)
            if other:
                marginal = plus_vectors(marginal, product * load_like(memory, other + 8 * i, ones))
            store(memory, out + 8 * i, product)
        if other:
            memory[np.uint64(at.marginal) + n] = total(marginal)
        earlier, out, other = earlier + apart, out + at.person_row, other + other_apart


@step
def multiply_rows(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int, other: Any, rescale: bool
) -> None:
    """Write each person's likelihoods on a set of items into memory at `out`, as a product of table rows.

    `rows` gives each person's row for each block of items, and `stages` lists the blocks to use. Unless `other` is
    NOWHERE, the inner product with the vector at `other` is stored as the person's marginal likelihood. With `rescale`,
    a product is scaled up whenever it gets small, and the log of the factor is kept.
    """
    if rescale or len(plan.runs):
        in_tiles(multiply_runs, plan, memory, rows, (stages, out, other, rescale), stages[0, 2])
        return
    earlier, mask = (0, 0), 0  # the narrowest stage has no earlier product
    for s in range(len(stages) - 1, -1, -1):
        stage = stages[s, 0], stages[s, 1], earlier, mask, out, (other if s == 0 else NOWHERE)
        in_long_tiles(_multiply_stage, plan, memory, rows, stage, stages[s, 2])
        earlier, mask = (out, plan.layout.person_row), stages[s, 2] - 1


@inlined_step
def _add_stage(plan: Encoding, memory: np.ndarray, rows: np.ndarray, stage: Any, width: int, like: Any) -> None:
    """Add each person's posteriors to the sums for their answer patterns in a stage, a few blocks of items.

    The first stage needs the most attributes, and forms the posteriors. Each later one first sums them over the
    attributes that its items do not need. They are stored if a later pass needs them. `like` is a tile to work in.
    """
    low, high, wider, own, (other, apart), is_kept = stage
    at, blocks, columns = plan.layout, plan.blocks, plan.columns
    for n in range(np.uint64(len(rows))):
        for i in range(0, width, count_vectors(like)):
            posterior = load_like(memory, own + 8 * i, like)
            if not wider:
                if at.n_b == 1:
                    posterior *= memory[np.uint64(at.marginal) + n]
                    add_to_row(memory, at.classes + 8 * i, -1, posterior)
                posterior *= load_like(memory, other + 8 * i, like)
            further = i + width
            while further < wider:
                posterior, further = posterior + load_like(memory, own + 8 * further, like), further + width
            if is_kept:
                store(memory, own + 8 * i, posterior)
            for b in range(np.uint64(low), np.uint64(high)):
                row = rows[n, b] + columns[b, np.uint64(i)] if i else rows[n, b]
                add_to_row(memory, at.sums + row, blocks[b, 4], posterior)
        own, other = own + at.person_row, other + apart


@step
def add_posteriors(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, side: int, other: Any
) -> None:
    """Add each person's posteriors to the sums that are kept for the person's answer pattern in each block of items.

    The posteriors are the product of the vectors in `memory` at `side` and at `other`. Where the E-step has not divided
    the items into two sets, this also weights the person's likelihoods and adds them to the sums for the class sizes.
    """
    wider, is_log = 0, len(plan.runs) > 0
    for s in range(1 if is_log else len(stages)):  # a log needs only the posteriors that the first stage forms
        stage = stages[s, 0], stages[s, 0 if is_log else 1], wider, side, other, is_log or s + 1 < len(stages)
        in_long_tiles(_add_stage, plan, memory, rows, stage, stages[s, 2])
        wider = stages[s, 2]
    if is_log:
        in_tiles(add_to_runs, plan, memory, rows, (stages, side), wider)
