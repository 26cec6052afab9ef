"""Make the E-step's forward and backward passes in one, where all of a person's likelihoods fit in registers.

That holds for a test of few attributes whose items form a single stage. The arithmetic is that of `side_passes`, in the
same order, so it does not show in any result whether a CPU had the registers for this.
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding
from dcm.kernels.estep.tiles import MOST_VECTORS, add_to_row, in_long_tiles, load_like, plus_vectors, times_row
from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.simd import WIDE_REGISTERS, splat, total

WIDEST_SIDE = 16  # up to so many vectors, the items of an undivided test form a single stage


@inlined_step
def fits_in_registers(plan: Encoding) -> bool:
    """Tell whether this CPU can hold all of a person's likelihoods at once, as `pass_once` needs."""
    is_one_stage = len(plan.stages) == 1 and len(plan.runs) == 0
    return is_one_stage and plan.stages[0, 2] <= (WIDEST_SIDE if WIDE_REGISTERS else MOST_VECTORS)


@inlined_step
def _pass_once(plan: Encoding, memory: np.ndarray, rows: np.ndarray, weights: Any, width: int, ones: Any) -> None:
    """Do the work of `pass_once`. The tile `ones`, a long SIMD vector, has an element for each class."""
    at, blocks, n_blocks = plan.layout, plan.blocks, np.uint64(plan.stages[0, 1])
    for n in range(np.uint64(len(rows))):
        product = ones
        for b in range(n_blocks):
            product = times_row(memory, rows[n, b], blocks[b, 4], product)
        marginal = total(plus_vectors(splat(0, np.float64, 8), product * load_like(memory, at.pi, ones)))
        memory[np.uint64(at.marginal) + n] = marginal
        product *= weights[n] / marginal
        add_to_row(memory, at.classes, -1, product)
        product *= load_like(memory, at.pi, ones)
        for b in range(n_blocks):
            add_to_row(memory, at.sums + rows[n, b], blocks[b, 4], product)


@step
def pass_once(plan: Encoding, memory: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """Store a batch of persons' marginal likelihoods in `memory`, and add their weighted posteriors to its sums.

    Nothing guards against underflow, after which the sums are worthless.
    """
    if WIDE_REGISTERS and plan.stages[0, 2] == WIDEST_SIDE:
        _pass_once(plan, memory, rows, weights, WIDEST_SIDE, splat(1, np.float64, 128))
    else:
        in_long_tiles(_pass_once, plan, memory, rows, weights, plan.stages[0, 2])
