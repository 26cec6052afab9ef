"""Compute the exact likelihood of a sample, its expected counts, and each person's posterior.

m_n = Σ_c π_c Π_j p(answer of n to j | c),    log-likelihood = Σ_n w_n log m_n
posterior_nc = π_c Π_j p(answer of n to j | c) / m_n,    mastery_nk = Σ of posterior_nc over the classes that have k
"""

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

_POSTERIOR_CELLS = 1 << 21  # persons × classes in one block of posteriors
_LOGLIKS, _MASTERY, _POSTERIORS = range(3)

Point = tuple[np.ndarray, np.ndarray]  # eta, and pi by group


class Expectation(NamedTuple):
    """The result of one E-step."""

    loglik: float
    right: np.ndarray  # expected right answers, like eta
    total: np.ndarray  # expected answers, like eta
    classes: np.ndarray  # (G, C) expected class sizes


class Likelihood:
    """A sample's likelihood as a function of `eta` and `pi`.

    It holds work space, so only one caller may use it at a time. `pi` has the shape (G, C), or (C,) without groups.
    With (N, D) `covariates`, persons form a group only if they share these too, and `priors` gives the `pi` for those
    groups.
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
        """This is the work space for E-steps, which need only expected counts and no person's own posterior.

        Where it pays, rarely used attributes are therefore summed out once for all who answered their items alike.
        """
        cohorts = cheapest_cohorts(self.q, self._responses, self._whole.pattern_of, self._whole.bounds)
        return Workspace(self.q, self._responses, cohorts, self._ends) if cohorts else self._whole

    @cached_property
    def shards(self) -> list[int]:
        """These bounds cut the answer patterns into the pieces (shards) that the E-step hands to its threads.

        With covariates there is only one, since each shard would need its own class sizes for every row of covariates.
        """
        n_rows = len(self.counting.rows)
        return [0, n_rows] if self.covariates else self.counting.shards(n_rows)

    @cached_property
    def is_one_call(self) -> bool:
        """Whether an E-step is short enough to be a single call of the kernel."""
        return len(self.shards) == 2 and self.shards[1] <= self.counting.step

    def priors(self, model: Model, point: Parameters) -> np.ndarray:
        """Return the class probabilities at a point, with a row for each of this likelihood's groups."""
        if not self.covariates:
            return model.class_probabilities(point)
        return np.concatenate(list(map(model.structure.given, point.attributes, self.covariates)))

    def count(self, eta: np.ndarray, pi: np.ndarray, counts: np.ndarray) -> float:
        """Make an E-step, and return the log-likelihood. `counts` is filled as by the kernel `expect`."""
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
        """Make an E-step, and return its results as new arrays."""
        counts, size = np.empty(self.n_counts), len(eta)
        loglik = self.count(np.array(eta, dtype=float), np.array(pi, dtype=float).ravel(), counts)
        return Expectation(
            loglik, counts[:size], counts[size : 2 * size], counts[2 * size :].reshape(self.n_groups, -1)
        )

    def _describe(self, rows: np.ndarray, points: Sequence[Point], group: int, which: int) -> np.ndarray:
        """Return the log-likelihoods, mastery or class posteriors of some answer patterns of one group.

        `which` is _LOGLIKS, _MASTERY or _POSTERIORS. The result is averaged over the `points` of parameters.
        """
        shapes = (), (self.q.n_attributes,), (self.n_classes * (which == _POSTERIORS),)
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
        """Return every person's log-likelihood, mastery or class posteriors, as `which` says, in sample order."""
        rows, groups = self._whole.rows, enumerate(pairwise(self._whole.bounds))
        parts = [self._describe(rows[start:stop], points, group, which) for group, (start, stop) in groups]
        return np.concatenate(parts).take(self._whole.pattern_of, axis=0)

    def person_logliks(self, eta: np.ndarray, pi: np.ndarray) -> np.ndarray:
        """Return each person's log-likelihood, without the person's weight."""
        return self._by_person([(eta, pi)], _LOGLIKS)

    def mastery(self, eta: np.ndarray, pi: np.ndarray) -> np.ndarray:
        """Return each person's posterior probability of mastering each attribute, with shape (N, K)."""
        return self.mean_mastery([(eta, pi)])

    def mean_mastery(self, points: Sequence[Point]) -> np.ndarray:
        """Return the (N, K) probabilities of mastery, averaged over several points (eta, pi)."""
        return self._by_person(points, _MASTERY)

    def posteriors(self, points: Sequence[Point]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the persons in blocks, as their indices and their (n, C) posteriors averaged over the points.

        All persons of a block belong to one group.
        """
        size = max(8, _POSTERIOR_CELLS // max(self.n_classes, 256))
        for group, members in enumerate(np.split(self._members, self._ends[:-1])):
            for start in range(0, len(members), size):
                persons = members[start : start + size]
                rows = self._whole.rows[self._whole.pattern_of[np.resize(persons, -(-len(persons) // 8) * 8)]]
                yield persons, self._describe(rows, points, group, _POSTERIORS)[: len(persons)]
