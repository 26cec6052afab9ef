"""Multiply likelihoods and sum posteriors for a sparse log of answers, at a cost that follows the answers given.

A block holds all items that need the same attributes, and has a table row for each answer to each of them. A person's
answers in one block form a run, whose likelihood is the product of their rows. A person's entry in `rows` holds the
first run of each side (one of the E-step's two sets of items), and then the end of the last.
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding, add, zero
from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.simd import load8, splat, store


@inlined_step
def _answers(plan: Encoding, run: int) -> Any:
    """Return the range in `plan.listed` of a run: one person's answers to items that need the same attributes."""
    return range(np.uint64(plan.runs[run, 1]), np.uint64(plan.runs[run + 1, 1]))


@inlined_step
def runs_of(rows: np.ndarray, n: int, stages: np.ndarray) -> Any:
    """Return the first of person n's runs of answers and the end of the last, among the items of these `stages`.

    A run holds one person's answers, in a sparse log, to items that need the same attributes.
    """
    side = np.int64(stages[0, 0] > 0)
    return np.int64(rows[n, side]), np.int64(rows[n, side + 1])


@inlined_step
def multiply_run(plan: Encoding, memory: np.ndarray, run: int) -> Any:
    """Multiply the likelihoods of a run, which is one person's answers to items that need the same attributes.

    The results are the number of that block of items, and the place of the product in `memory`.
    """
    block = np.int64(plan.runs[run, 0])
    for i in range(0, plan.blocks[block, 1], 8):
        product = splat(1, np.float64, 8)
        for answer in _answers(plan, run):
            product *= load8(memory, plan.listed[answer] + i)
        store(memory, plan.layout.item + i, product)
    return block, plan.layout.item


@step
def add_to_runs(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, side: int, other: Any
) -> None:
    """Add each person's posteriors to the expected counts of the answers that the person gave in a sparse log.

    The posteriors are the product of the vectors in `memory` at `side` and at `other`.
    """
    at, width = plan.layout, stages[0, 2]
    for n in range(len(rows)):
        own = side + n * at.person_row
        for i in range(0, 8 * width, 8):
            posterior = load8(memory, own + i)
            if at.n_b == 1:
                posterior *= memory[at.marginal + n]
                add(memory, at.classes + i, posterior)
            store(memory, own + i, posterior * load8(memory, other[0] + n * other[1] + i))
        first, last = runs_of(rows, n, stages)
        filled = width
        for run in range(first, last):
            block = plan.runs[run, 0]
            while filled // 2 > plan.blocks[block, 4]:  # the highest attribute is done with, so it is summed out
                filled //= 2
                for i in range(own, own + 8 * filled, 8):
                    add(memory, i, load8(memory, i + 8 * filled))
            zero(memory, at.item, at.item + plan.blocks[block, 1])
            for i in range(filled):
                add(memory, at.item + plan.columns[block, np.uint64(i)], load8(memory, own + 8 * i))
            for i in range(0, plan.blocks[block, 1], 8):
                summed = load8(memory, at.item + i)
                for answer in _answers(plan, run):
                    add(memory, at.sums + i + plan.listed[answer], summed)
