"""The exact likelihood of a data set: E-steps and persons' posteriors."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.engines.counted_persons import alike, persons_by_group
from dcm.engines.exact.cohort_depth import Cohorts, cheapest_cohorts
from dcm.engines.exact.workspace import Workspace
from dcm.engines.threads import run_shards
from dcm.model.model import Model
from dcm.model.parameters import Parameters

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
        self.q, self.threads, self._responses = q, threads, responses
        self._members, self._ends = persons_by_group(responses)
        self.covariates: list[np.ndarray] = []  # for each of the model's groups, their distinct values
        if covariates is not None and covariates.size:
            self._members, self._ends, self.covariates = alike(responses, covariates)
        self._whole = Workspace(q, responses, Cohorts(0, self._members, self._ends), self._ends)
        self.cost = self._whole.cost  # without what cohorts save, since it decides how long a search goes on
        self.n_groups, self.n_classes = len(self._ends), 1 << q.n_attributes
        self.n_counts = 2 * int(q.offsets[-1]) + self.n_groups * self.n_classes

    @cached_property
    def counting(self) -> Workspace:
        """Of the E-step, which needs no person's own posterior."""
        cohorts = cheapest_cohorts(self.q, self._responses, self._whole.pattern_of, self._whole.bounds)
        return Workspace(self.q, self._responses, cohorts, self._ends) if cohorts else self._whole

    @cached_property
    def shards(self) -> list[int]:
        """With covariates one, since each would have its own class sizes for every value of them."""
        n_rows = len(self.counting.rows)
        return [0, n_rows] if self.covariates else self.counting.shards(n_rows)

    @cached_property
    def is_one_call(self) -> bool:
        return len(self.shards) == 2 and self.shards[1] <= self.counting.step

    def priors(self, model: Model, point: Parameters) -> np.ndarray:
        if not self.covariates:
            return model.class_probabilities(point)
        return np.concatenate(list(map(model.structure.given, point.attributes, self.covariates)))

    def count(self, eta: np.ndarray, pi: np.ndarray, counts: np.ndarray) -> float:
        """The E-step on flat arrays, as `estep.expect` fills them."""
        expect, space = kernels.estep.expectation.expect, self.counting
        patterns = space.rows, space.weights
        if self.is_one_call:
            return expect(space.plan, space.memory(), *patterns, space.bounds, eta, pi, counts)
        n_shards = len(self.shards) - 1
        logliks, parts = np.zeros(n_shards), np.empty((n_shards, len(counts)))

        def work(shard: int, thread: int) -> Iterator[None]:
            for i, (start, stop) in enumerate(space.steps(*self.shards[shard : shard + 2])):
                bounds = np.minimum(np.maximum(space.bounds, start), stop)
                part = np.empty(len(counts)) if i else parts[shard]
                logliks[shard] += expect(space.plan, space.memory(thread), *patterns, bounds, eta, pi, part)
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
        results, cuts = [np.empty((len(rows), *shape)) for shape in shapes], self._whole.shards(len(rows), len(points))
        summed = np.zeros_like(results[which]) if len(points) > 1 else None
        own = [(np.array(eta, dtype=float), pi.reshape(-1, self.n_classes)[group].astype(float)) for eta, pi in points]

        def work(shard: int, thread: int) -> Iterator[None]:
            plan, memory, sides = self._whole.plan, self._whole.memory(thread), self._whole.split.sides
            for start, stop in self._whole.steps(*cuts[shard : shard + 2]):
                outputs = [result[start:stop] for result in results]
                for point in own:
                    yield kernels.estep.expectation.describe(plan, memory, rows[start:stop], sides, *point, *outputs)
                    if summed is not None:
                        summed[start:stop] += outputs[which]

        run_shards(work, len(cuts) - 1, self.threads)
        return results[which] if summed is None else summed / len(points)

    def _by_person(self, points: Sequence[Point], which: int) -> np.ndarray:
        rows, groups = self._whole.rows, enumerate(pairwise(self._whole.bounds))
        parts = [self._describe(rows[start:stop], points, group, which) for group, (start, stop) in groups]
        return np.concatenate(parts).take(self._whole.pattern_of, axis=0)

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
                rows = self._whole.rows[self._whole.pattern_of[np.resize(persons, -(-len(persons) // 8) * 8)]]
                yield persons, self._describe(rows, points, group, 2)[: len(persons)]
