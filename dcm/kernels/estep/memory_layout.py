"""Say where each of the E-step's work arrays lies. All are parts of one aligned array of doubles, called `memory`."""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import step
from dcm.kernels.numeric.simd import load8, splat, store


class Layout(NamedTuple):
    """The sizes of the E-step's work arrays and their starts within one array of memory, counted in doubles.

    The likelihood tables start at 0, and the fields from `sums` on are the starts of the arrays that follow. u and v
    are a person's likelihoods on two sets of items. A and B are the attributes that only one of these sets needs, and S
    those that both do.
    """

    first_side: int  # the number of stages on the first side
    n_summed: int  # the number of combinations of the attributes that are summed out (see cohorts), or 1
    n_separator: int  # the number of combinations of the attributes in S, and below likewise for A and B
    n_a: int
    n_b: int  # 1 without a split
    batch: int  # the number of persons who are worked on together
    pi_row: int  # this stride and the next are padded, so that rows do not share cache sets
    person_row: int
    sums: int  # the summed posteriors, shaped like the tables
    item: int  # work space for two table rows
    pi: int
    classes: int  # the sums from which the class sizes follow, shaped like pi
    u: int
    v: int
    pi_v: int
    pi_u: int
    marginal: int  # each person's marginal likelihood
    log_scale: int  # the log of the factor that rescaling has taken out of it
    size: int


class Encoding(NamedTuple):
    """All that the E-step knows of Q and of the answers: how its likelihood tables are built and where they lie.

    The fields without a comment are those of `encode.Index` and `encode.Trees`.
    """

    layout: Layout
    blocks: np.ndarray
    columns: np.ndarray
    groups: np.ndarray
    stages: np.ndarray
    first_node: np.ndarray
    tree: np.ndarray
    places: np.ndarray  # (C,) each class's place in the padded π
    runs: np.ndarray  # (R + 1, 2) the scope and first answer of each run of a log (see log_passes), if any
    listed: np.ndarray  # each answer's table row, plus its scope within a tile


@step
def zero(memory: np.ndarray, start: int, stop: int) -> None:
    """Set memory[start:stop] to 0, in whole vectors of 8."""
    for i in range(start, stop, 8):
        store(memory, i, splat(0, np.float64, 8))


@step
def add(memory: np.ndarray, at: int, vector: Any) -> None:
    """Add a vector to the 8 doubles that begin at memory[at]."""
    store(memory, at, load8(memory, at) + vector)
