"""The exact likelihood of a data set: E-steps and persons' posteriors."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.engines.encoding import encoded
from dcm.engines.sample import cohorts, persons_by_group
from dcm.engines.split import split_attributes
from dcm.engines.threads import aligned_zeros, run_shards, shard_bounds
from dcm.model.model import Model
from dcm.model.parameters import Parameters

_SHARD_VECTORS = 400_000  # about a millisecond
_FEWEST_ROWS = 480  # of a shard, which fills its own tables
_STEP_VECTORS = 4e7  # about 0.1 s, after which Ctrl-C gets a turn
_POSTERIOR_CELLS = 1 << 21

Point = tuple[np.ndarray, np.ndarray]  # eta, and pi by group


class Expectation(NamedTuple):
    loglik: float
    right: np.ndarray  # expected right answers, like eta
    total: np.ndarray  # expected answers, like eta
    classes: np.ndarray  # (G, C) expected class sizes


class Likelihood:
    """Encoded responses and work space. One caller at a time; `pi` is (G, C), or (C,) without groups.

    With (N, D) `covariates`, persons form a group only if they share these too. `priors` gives the `pi` for that.
    """

    def __init__(
        self, q: QMatrix, responses: Responses, threads: int = 1, covariates: np.ndarray | None = None
    ) -> None:
        self.q, self.threads = q, threads
        self._split = split = split_attributes(q)
        self._members, self._ends = persons_by_group(responses)
        self.covariates: list[np.ndarray] = []  # for each of the model's groups, their distinct values
        if covariates is not None and covariates.size:
            self._members, self._ends, self.covariates = cohorts(responses, covariates)
        tables, first_side, self.rows, self.weights, self._pattern_of, self.bounds = encoded(
            q, split, responses, self._members, self._ends
        )
        layout = self._lay_out(int(tables[0][-1, 0]), first_side)
        self.plan = plan = kernels.layout.Encoding(layout, *tables)
        self.memory = aligned_zeros(layout.size)
        self._memories = {0: self.memory}
        self.n_groups, self.n_classes = len(self._ends), 1 << q.n_attributes
        self.n_counts = 2 * int(q.offsets[-1]) + self.n_groups * self.n_classes
        of_items = (
            (len(plan.runs) * int(split.side_widths.max()) + 4 * len(plan.listed)) / len(self.rows)
            if len(plan.runs)
            else sum((high - low + 1) * width for low, high, width in plan.stages.tolist())
        )
        row_cost = self.n_classes / 16 + of_items
        self.cost = len(self.rows) * row_cost + layout.sums / 4
        self._least_shard = max(_SHARD_VECTORS, 3 * layout.sums * bool(len(plan.runs))) / row_cost
        # Each shard would have its own class sizes for every value of the covariates.
        self.shards = [0, len(self.rows)] if self.covariates else self._cut(self.rows)
        self._step = 16 * max(int(_STEP_VECTORS / row_cost) // 16, 2)
        self.is_one_call = len(self.shards) == 2 and len(self.rows) <= self._step

    def priors(self, model: Model, point: Parameters) -> np.ndarray:
        if not self.covariates:
            return model.class_probabilities(point)
        return np.concatenate(list(map(model.structure.given, point.attributes, self.covariates)))

    def _cut(self, rows: np.ndarray, n_points: int = 1) -> list[int]:
        return shard_bounds(len(rows), max(self._least_shard / n_points, _FEWEST_ROWS), 16)

    def _steps(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return pairwise([*range(start, stop, self._step), stop])

    def _lay_out(self, tables: int, first_side: int) -> Any:
        split = self._split
        side = 8 * split.n_separator * max(split.n_a, split.n_b)
        person_row = side + (32 if side > 64 else 0)
        batch = 64 if side <= 16 else 32 if side <= 512 else 16 if split.n_b > 1 else 8
        pi, persons = split.n_separator * split.n_a * split.pi_row, batch * person_row
        offsets = accumulate((tables, tables, 2 * side, pi, pi, persons, persons, persons, persons, batch, batch))
        sizes = first_side, split.n_separator, split.n_a, split.n_b, batch, split.pi_row, person_row
        return kernels.layout.Layout(*sizes, *offsets)

    def _memory_of(self, thread: int) -> np.ndarray:
        if thread not in self._memories:
            self._memories[thread] = aligned_zeros(len(self.memory))
        return self._memories[thread]

    def count(self, eta: np.ndarray, pi: np.ndarray, counts: np.ndarray) -> float:
        """The E-step on flat arrays, as `estep.expect` fills them."""
        expect, patterns = kernels.estep.expect, (self.rows, self.weights)
        if self.is_one_call:
            return expect(self.plan, self.memory, *patterns, self.bounds, eta, pi, counts)
        n_shards = len(self.shards) - 1
        logliks, parts = np.zeros(n_shards), np.empty((n_shards, len(counts)))

        def work(shard: int, thread: int) -> Iterator[None]:
            for i, (start, stop) in enumerate(self._steps(*self.shards[shard : shard + 2])):
                bounds = np.minimum(np.maximum(self.bounds, start), stop)
                part = np.empty(len(counts)) if i else parts[shard]
                logliks[shard] += expect(self.plan, self._memory_of(thread), *patterns, bounds, eta, pi, part)
                if i:
                    parts[shard] += part
                yield

        run_shards(work, n_shards, self.threads)
        parts.sum(axis=0, out=counts)
        return float(logliks.sum())

    def expect(self, eta: np.ndarray, pi: np.ndarray) -> Expectation:
        counts, size = np.empty(self.n_counts), len(eta)
        loglik = self.count(np.array(eta, dtype=float), np.array(pi, dtype=float).ravel(), counts)
        return Expectation(
            loglik, counts[:size], counts[size : 2 * size], counts[2 * size :].reshape(self.n_groups, -1)
        )

    def _describe(self, rows: np.ndarray, points: Sequence[Point], group: int, which: int) -> np.ndarray:
        """The mean over the points of the rows' log-likelihoods (0), mastery (1) or posteriors (2)."""
        shapes = (), (self.q.n_attributes,), (self.n_classes * (which == 2),)
        results, cuts = [np.empty((len(rows), *shape)) for shape in shapes], self._cut(rows, len(points))
        summed = np.zeros_like(results[which]) if len(points) > 1 else None
        own = [(np.array(eta, dtype=float), pi.reshape(-1, self.n_classes)[group].astype(float)) for eta, pi in points]

        def work(shard: int, thread: int) -> Iterator[None]:
            memory, sides = self._memory_of(thread), self._split.sides
            for start, stop in self._steps(*cuts[shard : shard + 2]):
                outputs = [result[start:stop] for result in results]
                for point in own:
                    yield kernels.estep.describe(self.plan, memory, rows[start:stop], sides, *point, *outputs)
                    if summed is not None:
                        summed[start:stop] += outputs[which]

        run_shards(work, len(cuts) - 1, self.threads)
        return results[which] if summed is None else summed / len(points)

    def _by_person(self, points: Sequence[Point], which: int) -> np.ndarray:
        groups = enumerate(pairwise(self.bounds))
        parts = [self._describe(self.rows[start:stop], points, group, which) for group, (start, stop) in groups]
        return np.concatenate(parts).take(self._pattern_of, axis=0)

    def person_logliks(self, eta: np.ndarray, pi: np.ndarray) -> np.ndarray:
        """(N,) unweighted."""
        return self._by_person([(eta, pi)], 0)

    def mastery(self, eta: np.ndarray, pi: np.ndarray) -> np.ndarray:
        """(N, K) posterior probabilities of mastery."""
        return self.mean_mastery([(eta, pi)])

    def mean_mastery(self, points: Sequence[Point]) -> np.ndarray:
        return self._by_person(points, 1)

    def posteriors(self, points: Sequence[Point]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of person indices and their mean (n, C) posteriors. A block lies within one group."""
        size = max(8, _POSTERIOR_CELLS // max(self.n_classes, 256))
        for group, members in enumerate(np.split(self._members, self._ends[:-1])):
            for start in range(0, len(members), size):
                persons = members[start : start + size]
                rows = self.rows[self._pattern_of[np.resize(persons, -(-len(persons) // 8) * 8)]]
                yield persons, self._describe(rows, points, group, 2)[: len(persons)]
