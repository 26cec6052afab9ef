"""Draw the items' free success probabilities, given the persons' profiles.

A cell is a set of an item's latent groups that share one probability. With the pseudo-counts a and b of its prior,

    η_cell ~ Beta(1 + a + right answers, 1 + b + wrong answers)

Under monotonicity the draw is restricted to lie above the cell's lower neighbours and below its upper ones.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import kernel
from dcm.kernels.mstep.closed_form import Pools
from dcm.kernels.numeric.keyed_random import mix, truncated_beta


class Order(NamedTuple):
    """The monotonicity constraints on the items' success probabilities, as lists of lower and upper neighbours.

    A cell is a set of an item's latent groups that share one probability. The cells of all items are numbered in one
    sequence, and each must lie above its lower neighbours and below its upper ones.
    """

    cell_of: np.ndarray  # the cell of each entry of eta
    first: np.ndarray  # cell i's lower neighbours begin at first[2 i], and its upper ones at first[2 i + 1]
    neighbours: np.ndarray
    is_beta: np.ndarray  # whether each cell is drawn here. The others only get their counts
    both_ways: bool = False  # go through the moves and back again, which makes each item's step reversible


@kernel
def draw_items(
    pools: Pools, order: Order, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, work: np.ndarray, key: int
) -> None:
    """Draw in turn each success probability that has a Beta posterior, and write all probabilities into `out`.

    The draws start from `eta`, and keep to the constraints in `order`. `counts` holds a row of counted answers for each
    piece of the sample, and is cleared. The three rows of `work` are left with the right answers, the wrong answers and
    the value of each distinct probability.
    """
    state, (successes, failures, values) = mix(key, 0), (work[0], work[1], work[2])
    for i in range(len(order.is_beta)):
        successes[i] = failures[i] = 0
    for j in range(len(pools.sizes)):
        first, last = pools.offsets[j], pools.offsets[j + 1]
        for g in range(first, last):
            i = order.cell_of[g]
            values[i] = eta[g]
            successes[i] += pools.prior[0, g]
            failures[i] += pools.prior[1, g]
            for shard in range(len(counts)):
                failures[i] += counts[shard, 2 * first + g]
                successes[i] += counts[shard, first + last + g]
                counts[shard, 2 * first + g] = counts[shard, first + last + g] = 0
    for turn in range(len(order.is_beta) * (1 + order.both_ways)):
        i = min(turn, 2 * len(order.is_beta) - 1 - turn)
        if not order.is_beta[i]:
            continue
        low, high = pools.bound, 1 - pools.bound
        for e in range(order.first[2 * i], order.first[2 * i + 1]):
            low = max(low, values[order.neighbours[e]])
        for e in range(order.first[2 * i + 1], order.first[2 * i + 2]):
            high = min(high, values[order.neighbours[e]])
        values[i], state = truncated_beta(successes[i], failures[i], low, high, state)
    for g in range(len(order.cell_of)):
        out[g] = values[order.cell_of[g]]
