"""The E-step's work arrays are parts of one aligned `memory`. This says where each lies."""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import step
from dcm.kernels.numeric.simd import load8, splat, store


class Layout(NamedTuple):
    """Sizes and offsets, in doubles unless named otherwise. The tables start at 0."""

    first_side: int  # stages
    n_summed: int  # values of the attributes that are summed out; 1 without any (see absorption)
    n_separator: int  # values of S
    n_a: int
    n_b: int  # 1 without a split
    batch: int  # persons
    pi_row: int  # strides, padded so that they do not share cache sets
    person_row: int
    sums: int  # shaped like the tables
    item: int  # two table rows
    pi: int
    classes: int  # shaped like pi
    u: int
    v: int
    pi_v: int
    pi_u: int
    marginal: int  # a value a person
    log_scale: int
    size: int


class Encoding(NamedTuple):
    """Q's and the data's structure, from encode."""

    layout: Layout
    blocks: np.ndarray
    columns: np.ndarray
    groups: np.ndarray
    stages: np.ndarray
    first_node: np.ndarray
    tree: np.ndarray
    places: np.ndarray  # (C,) each class's place in the padded π
    runs: np.ndarray  # of a log, and else empty: (R + 1, 2) each run's block and first answer (see runs)
    listed: np.ndarray  # each answer's table row


@step
def zero(memory: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop, 8):
        store(memory, i, splat(0, np.float64, 8))


@step
def add(memory: np.ndarray, at: int, vector: Any) -> None:
    store(memory, at, load8(memory, at) + vector)
