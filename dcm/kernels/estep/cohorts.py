"""The E-step's pass over all classes, once for each cohort in place of once for each person.

The items that need any of a few attributes form the last block. A cohort is the persons who gave the same answers to
these. π absorbs the cohort's row of that block, and the attributes are summed out, which leaves a smaller problem.

The whole π lies behind the reduced one, with the values of the summed attributes next to each other. So do the classes.
Where no attribute is summed out, a group is one cohort and there is nothing to do.
"""

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding, add
from dcm.kernels.jit.decorators import step
from dcm.kernels.numeric.simd import fma, load8, splat, store


@step
def end_of_cohort(plan: Encoding, rows: np.ndarray, start: int, stop: int) -> int:
    end, last = start + 8 if plan.layout.n_summed > 1 else stop, rows.shape[1] - 1
    while end < stop and rows[end, last] == rows[start, last]:
        end += 8
    return end


@step
def absorb(plan: Encoding, memory: np.ndarray, person: np.ndarray) -> None:
    """Fill the reduced π for the cohort of the person who has these table rows."""
    at, columns, row = plan.layout, plan.columns[-1], np.int64(person[-1])
    n_rows = at.n_separator * at.n_a * (at.n_summed > 1)
    whole, apart = at.pi + n_rows * at.pi_row, plan.blocks[-2, 1] // at.n_summed
    for r in range(n_rows):
        for b in range(at.n_b):
            column, summed = row + columns[np.uint64(r * at.n_b + b)], splat(0, np.float64, 8)
            for _ in range(at.n_summed):
                summed = fma(load8(memory, whole), load8(memory, column), summed)
                whole, column = whole + 8, column + apart
            store(memory, at.pi + r * at.pi_row + 8 * b, summed)


@step
def release(plan: Encoding, memory: np.ndarray, person: np.ndarray) -> None:
    """Move the cohort's reduced classes to the whole ones, and to its row of the sums."""
    at, columns, row = plan.layout, plan.columns[-1], np.int64(person[-1])
    n_rows = at.n_separator * at.n_a * (at.n_summed > 1)
    whole, apart = n_rows * at.pi_row, plan.blocks[-2, 1] // at.n_summed
    for r in range(n_rows):
        for b in range(at.n_b):
            column, place = row + columns[np.uint64(r * at.n_b + b)], at.classes + r * at.pi_row + 8 * b
            reduced = load8(memory, place)
            store(memory, place, splat(0, np.float64, 8))
            for _ in range(at.n_summed):
                share = reduced * load8(memory, column)
                add(memory, at.classes + whole, share)
                add(memory, at.sums + column, share * load8(memory, at.pi + whole))
                whole, column = whole + 8, column + apart
