"""Make the E-step's pass over all classes once for each cohort of persons, in place of once for each person.

Let R be a few attributes that few items need. Those items form the last block of items, and a cohort is the persons
who answered them alike. With ℓ the likelihood of these answers, the attributes in R can be summed out:

    reduced π(α without R) = Σ over α_R of π(α) ℓ(α)

That leaves a smaller problem for the cohort's other answers. In memory the whole π lies behind the reduced one, with
the values of R next to each other, and the expected class sizes are laid out likewise. Where R is empty, a whole group
is one cohort and these steps do nothing.
"""

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding, add
from dcm.kernels.jit.decorators import step
from dcm.kernels.numeric.simd import fma, load8, splat, store


@step
def end_of_cohort(plan: Encoding, rows: np.ndarray, start: int, stop: int) -> int:
    """Return where the cohort of answer patterns ends that begins at `start`, at the latest at `stop`.

    A cohort's patterns have the same answers to the items of those attributes that the E-step sums out first.
    """
    end, last = start + 8 if plan.layout.n_summed > 1 else stop, rows.shape[1] - 1
    while end < stop and rows[end, last] == rows[start, last]:
        end += 8
    return end


@step
def absorb(plan: Encoding, memory: np.ndarray, person: np.ndarray) -> None:
    """Sum a few rarely used attributes out of the class probabilities π, given the answers to their items.

    Each class is weighted by the likelihood of these answers. `person` holds the likelihood tables' rows of anyone who
    gave them, and the smaller π that results serves all who did.
    """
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
    """Spread expected counts back over the attributes that were summed out for persons with some answers in common.

    The counts are added to the sums for the full classes, and to the sums for those common answers. `person` holds the
    likelihood tables' rows of any one of these persons.
    """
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
