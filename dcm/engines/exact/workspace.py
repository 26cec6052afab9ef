"""Prepare a sample for the E-step's kernels: encode it, lay out their memory, and divide their work among threads."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.engines.exact.attribute_split import Split, split_attributes
from dcm.engines.exact.cohort_depth import Cohorts
from dcm.engines.exact.encoding import encoded
from dcm.engines.threads import aligned_zeros, shard_bounds

_SHARD_VECTORS = 600_000  # a shard makes at least so many passes over a vector, which take about half a millisecond
_FEWEST_ROWS = 480  # a shard has at least so many patterns
_STEP_VECTORS = 4e7  # about 0.1 s, after which Ctrl-C gets a turn


class Workspace:
    """A sample's answer patterns as the E-step reads them, with the memory that each thread works in.

    `cohorts.members` lists the persons group by group, and `ends` says where each group ends in that list. Costs are
    counted in passes over one vector of 8 doubles.
    """

    def __init__(self, q: QMatrix, responses: Responses, cohorts: Cohorts, ends: np.ndarray) -> None:
        self.split = split = split_attributes(q, cohorts.summed_bits)
        tables, first_side, self.rows, self.weights, self.pattern_of, bounds = encoded(
            q, split, responses, cohorts.members, cohorts.ends
        )
        if cohorts.summed_bits:
            bounds = bounds[np.append(0, cohorts.ends.searchsorted(ends, "right"))]
        self.bounds = bounds  # each group's patterns begin at one of these
        layout = _laid_out(split, tables[0], first_side)
        self.plan = plan = kernels.estep.memory_layout.Encoding(layout, *tables)
        self._memories: dict[int, np.ndarray] = {}
        n_classes = 1 << q.n_attributes
        if len(plan.runs):
            n_jumps = max(
                len(plan.runs), int(np.count_nonzero(np.diff(plan.listed % kernels.estep.tiles.MOST_VECTORS)))
            )
            of_items = (n_jumps * int(split.side_widths.max()) + 4 * len(plan.listed)) / len(self.rows)
        else:  # a block reaches as far as its highest attribute, and the posteriors take one more pass
            reaches = [1 << scope.bit_length() for scope in plan.blocks[: plan.stages[-1, 1], 4].tolist()]
            of_items = 1.25 * sum(reaches) + max(reaches)
        of_cohorts = len(cohorts.ends) * n_classes / 8 / len(self.rows) if cohorts.summed_bits else 0
        row_cost = n_classes / split.n_summed / 16 + of_items + of_cohorts
        self.cost = len(self.rows) * row_cost + layout.sums / 4
        # A shard fills its own tables and π.
        self._least_shard = max(_SHARD_VECTORS, 3 * layout.sums + 12 * n_classes, 40 * len(plan.groups)) / row_cost
        self.step = 16 * max(int(_STEP_VECTORS / row_cost) // 16, 2)

    def memory(self, thread: int = 0) -> np.ndarray:
        """Return the work array of this thread, which is made on first use."""
        if thread not in self._memories:
            self._memories[thread] = aligned_zeros(self.plan.layout.size)
        return self._memories[thread]

    def shards(self, n_rows: int, n_points: int = 1) -> list[int]:
        """Return the bounds that cut `n_rows` answer patterns into pieces, each worth handing to a thread.

        The pieces may be shorter if each pattern is evaluated at several (`n_points`) sets of parameters.
        """
        return shard_bounds(n_rows, max(self._least_shard / n_points, _FEWEST_ROWS), 16)

    def steps(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cut a range of answer patterns into pieces that are short enough for Ctrl-C to get a turn between them."""
        return pairwise([*range(start, stop, self.step), stop])


def _laid_out(split: Split, blocks: np.ndarray, first_side: int) -> Any:
    """Place the E-step's work arrays one after another in a single array, and return their sizes and starts."""
    side = 8 * split.n_separator * max(split.n_a, split.n_b)
    person_row = side + (32 if side > 64 else 0)
    batch = 64 if side <= 16 else 32 if side <= 512 else 16 if split.n_b > 1 else 8
    tables, item = int(blocks[-1, 0]), 2 * max(side, int(blocks[-2, 1]))
    pi, persons = split.pi_size, batch * person_row
    offsets = accumulate((tables, tables, item, pi, pi, persons, persons, persons, persons, batch, batch))
    sizes = first_side, split.n_summed, split.n_separator, split.n_a, split.n_b, batch, split.pi_row, person_row
    return kernels.estep.memory_layout.Layout(*sizes, *offsets)
