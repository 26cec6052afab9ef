"""Make the E-step's two passes over a side, which is one of the two sets into which it divides the items.

forward:    likelihood_n = Π_b table_b[row of n]
backward:   sums_b[row of n] += posterior_n, summed over the attributes that block b does not need

The items of a side form blocks b, and table_b has a row of likelihoods for each answer pattern in block b.
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.log_passes import add_to_runs, multiply_run, runs_of
from dcm.kernels.estep.memory_layout import Encoding, add
from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.simd import fma, load8, splat, store, total

_ONES = 0  # the root of the first table is a row of ones
NOWHERE = (np.int64(0), np.int64(0))  # plain zeros would be literal types, and compile each callee again
_CACHED_VECTORS = 64  # so many for each of four persons stay in the first-level cache


@inlined_step
def _multiply_stage(plan: Encoding, memory: np.ndarray, rows: np.ndarray, stage: Any, count: int, width: int) -> None:
    """Multiply each person's likelihoods so far by those of the person's answers to `count` more blocks of items.

    `stage` gives the first of these blocks, and where the factors and the product lie in `memory`. A place that is a
    pair holds a start and the stride from one person to the next.
    """
    low, (earlier, apart), mask, out, (other, other_apart) = stage
    one, two, three, four = np.uint64(low), np.uint64(low + 1), np.uint64(low + 2), np.uint64(low + 3)
    for n in range(np.uint64(len(rows))):
        first = rows[n, one]
        second = rows[n, two] if count > 1 else first
        third = rows[n, three] if count > 2 else first
        fourth = rows[n, four] if count > 3 else first
        marginal = splat(0, np.float64, 8)
        for i in range(width - 1, -1, -1):
            product = load8(memory, earlier + 8 * (i & mask)) * load8(memory, first + plan.columns[one, np.uint64(i)])
            if count > 1:
                product *= load8(memory, second + plan.columns[two, np.uint64(i)])
            if count > 2:
                product *= load8(memory, third + plan.columns[three, np.uint64(i)])
            if count > 3:
                product *= load8(memory, fourth + plan.columns[four, np.uint64(i)])
            if other:
                marginal = fma(product, load8(memory, other + 8 * i), marginal)
            store(memory, out + 8 * i, product)
        if other:
            memory[np.uint64(plan.layout.marginal) + n] = total(marginal)
        earlier, out, other = earlier + apart, out + plan.layout.person_row, other + other_apart


@step
def multiply_rows(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int, other: Any
) -> None:
    """Write each person's likelihoods on a set of items into memory at `out`, as a product of table rows.

    `rows` gives each person's row for each block of items, and `stages` lists the blocks to use. Unless `other` is
    NOWHERE, the inner product with the vector at `other` is stored as the person's marginal likelihood.
    """
    earlier, mask = (_ONES, 0), 0
    for s in range(len(stages) - 1, -1, -1):
        low, count, width = stages[s, 0], stages[s, 1] - stages[s, 0], stages[s, 2]
        stage = low, earlier, mask, out, (other if s == 0 else NOWHERE)
        # Each constant gives a loop of its own, with the rows in registers.
        if width == 1:
            _multiply_stage(plan, memory, rows, stage, count, 1)
        elif count == 1:
            _multiply_stage(plan, memory, rows, stage, 1, width)
        elif count == 2:
            _multiply_stage(plan, memory, rows, stage, 2, width)
        elif count == 3:
            _multiply_stage(plan, memory, rows, stage, 3, width)
        else:
            _multiply_stage(plan, memory, rows, stage, 4, width)
        earlier, mask = (out, plan.layout.person_row), width - 1


@step
def multiply_rows_rescaled(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int, other: Any
) -> None:
    """Write each person's likelihoods on a set of items into memory at `out`, guarding against underflow.

    A product is scaled up whenever it gets small, and the log of the factor is kept. This serves long tests and sparse
    logs of answers, in place of `multiply_rows`.
    """
    width, is_log = stages[0, 2], len(plan.runs) > 0
    for n in range(len(rows)):
        at, scale, filled = out + n * plan.layout.person_row, 1.0, 1
        store(memory, at, splat(1, np.float64, 8))
        low, high = runs_of(rows, n, stages) if is_log else (stages[0, 0], stages[-1, 1])
        for turn in range(high - 1, low - 1, -1):
            b, row = multiply_run(plan, memory, turn) if is_log else (turn, np.int64(rows[n, turn]))
            size, mask, columns = splat(0, np.float64, 8), filled - 1, plan.columns[b]
            while filled <= plan.blocks[b, 4]:
                filled *= 2
            for i in range(filled - 1, -1, -1):
                product = load8(memory, at + 8 * (i & mask)) * scale * load8(memory, row + columns[np.uint64(i)])
                store(memory, at + 8 * i, product)
                size += product
            scale = 1.0
            if total(size) < 1e-20:
                scale = 1 / total(size)
                memory[plan.layout.log_scale + n] -= np.log(scale)
        marginal = splat(0, np.float64, 8)
        for i in range(width - 1, -1, -1):
            product = load8(memory, at + 8 * (i & (filled - 1))) * scale
            store(memory, at + 8 * i, product)
            if other[0]:
                marginal = fma(product, load8(memory, other[0] + n * other[1] + 8 * i), marginal)
        memory[plan.layout.marginal + n] = total(marginal)


@inlined_step
def _load_four(memory: np.ndarray, at: int, apart: int) -> Any:
    """Load one vector for each of four persons, whose vectors lie `apart` doubles from each other."""
    return load8(memory, at), load8(memory, at + apart), load8(memory, at + 2 * apart), load8(memory, at + 3 * apart)


@inlined_step
def _plus_four(four: Any, memory: np.ndarray, at: int, apart: int) -> Any:
    more = _load_four(memory, at, apart)
    return four[0] + more[0], four[1] + more[1], four[2] + more[2], four[3] + more[3]


@inlined_step
def _times(four: Any, factors: Any) -> Any:
    return four[0] * factors[0], four[1] * factors[1], four[2] * factors[2], four[3] * factors[3]


@inlined_step
def _store_four(memory: np.ndarray, at: int, apart: int, four: Any) -> None:
    store(memory, at, four[0])
    store(memory, at + apart, four[1])
    store(memory, at + 2 * apart, four[2])
    store(memory, at + 3 * apart, four[3])


@inlined_step
def _add_to_rows(plan: Encoding, memory: np.ndarray, rows: np.ndarray, b: int, own: int, start: int, size: int) -> None:
    """Add four persons' posteriors to the sums that are kept for their answer patterns in block b of the items.

    Only the SIMD vectors start:start + size of the posteriors at `own` are added. Those that go to the same place are
    summed first, since a store costs as much as several loads.
    """
    stride, column = plan.layout.person_row, plan.layout.sums + plan.columns[b, np.uint64(start)]
    first, second, third, fourth = rows[0, b], rows[1, b], rows[2, b], rows[3, b]
    inside = 8 * (plan.blocks[b, 4] & (size - 1))
    outside, i = 8 * (size - 1) ^ inside, 0
    while True:  # both loops go through the subsets of a mask
        at, rest = own + 8 * start + i, outside
        summed = _load_four(memory, at, stride)
        while rest:
            summed, rest = _plus_four(summed, memory, at + rest, stride), (rest - 1) & outside
        add(memory, first + column, summed[0])
        add(memory, second + column, summed[1])
        add(memory, third + column, summed[2])
        add(memory, fourth + column, summed[3])
        column, i = column + 8, (i - inside) & inside
        if i == 0:
            return


@inlined_step
def _add_stage(plan: Encoding, memory: np.ndarray, rows: np.ndarray, stage: Any, width: int) -> None:
    """Add each person's posteriors to the sums for their answer patterns in a stage, a few blocks of items.

    The first stage needs the most attributes, and forms the posteriors. Each later one first sums them over the
    attributes that its items do not need.
    """
    low, high, wider, side, (other, apart) = stage
    at, stride, size = plan.layout, plan.layout.person_row, min(width, _CACHED_VECTORS)
    for n in range(0, len(rows), 4):
        own, four_rows, weights = side + n * stride, rows[n:], memory[at.marginal + n :]
        for start in range(0, width, _CACHED_VECTORS):
            for i in range(8 * start, 8 * (start + size) if width != wider else 0, 8):
                four, folded = _load_four(memory, own + i, stride), i + 8 * width
                if not wider:
                    if at.n_b == 1:
                        four = _times(four, weights)
                        add(memory, at.classes + i, (four[0] + four[1]) + (four[2] + four[3]))
                    four = _times(four, _load_four(memory, other + n * apart + i, apart))
                while folded < 8 * wider:
                    four, folded = _plus_four(four, memory, own + folded, stride), folded + 8 * width
                _store_four(memory, own + i, stride, four)
            for b in range(np.uint64(low), np.uint64(high)):
                _add_to_rows(plan, memory, four_rows, b, own, start, size)


@step
def add_posteriors(
    plan: Encoding, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, side: int, other: Any
) -> None:
    """Add each person's posteriors to the sums that are kept for the person's answer pattern in each block of items.

    The posteriors are the product of the vectors in `memory` at `side` and at `other`. Where the E-step has not divided
    the items into two sets, this also weights the person's likelihoods and adds them to the sums for the class sizes.
    """
    if len(plan.runs):
        add_to_runs(plan, memory, rows, stages, side, other)
        return
    wider = 0
    for s in range(len(stages)):
        stage, width = (stages[s, 0], stages[s, 1], wider, side, other), stages[s, 2]
        if width == 1:
            _add_stage(plan, memory, rows, stage, 1)
        else:
            _add_stage(plan, memory, rows, stage, width)
        wider = width
