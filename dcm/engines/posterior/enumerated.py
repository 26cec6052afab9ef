"""Posterior quantities as exact sums over every permitted class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcm.data import MISSING, Responses, all_profiles, permitted
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.posterior.interface import Posterior, ScoreBlock, Statistic
from dcm.engines.posterior.mastery import posteriors_given
from dcm.engines.problem import Problem
from dcm.model.parameters import Parameters
from dcm.model.population import Profiles, spaced

_LEAST_SHARE = 1e-12  # keeps the likelihood's slope in an empty class computable
_CACHED_PERSONS = 1024
_KEPT_CELLS = 1 << 21
_AVERAGED_CELLS = 2e8  # persons × classes × points


class ProfileCounts(NamedTuple):
    """Expected weighted counts, over all groups."""

    profiles: np.ndarray  # (R, K)
    members: np.ndarray  # (R,)
    right: np.ndarray  # (R, J)
    total: np.ndarray  # (R, J)


class Enumerated(Posterior):
    """`profiles` (C, K) and `shares` (G, C) are those of the permitted classes."""

    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        super().__init__(problem, parameters, points)
        profiles = all_profiles(self.q.n_attributes)
        self._classes = np.flatnonzero(permitted(profiles, self.model.prerequisites))
        self.profiles, self.shares = profiles[self._classes], self._shares_at(parameters)

    def _shares_at(self, point: Parameters) -> np.ndarray:
        return np.maximum(self.model.class_probabilities(point)[:, self._classes], _LEAST_SHARE)

    def population(self, group: int) -> Profiles:
        return Profiles(self.profiles, self.shares[group])

    @cached_property
    def cells_of_classes(self) -> np.ndarray:
        """(C, J), over the permitted classes, as is everything here."""
        return self.cells.of_group[self.q.groups_of(self.profiles)]

    @cached_property
    def membership(self) -> np.ndarray:
        """(cells, C): 1 where a class lies in a cell."""
        membership = np.zeros((len(self.cells.eta), len(self._classes)))
        membership[self.cells_of_classes, np.arange(len(self._classes))[:, None]] = 1
        return membership

    def jacobian(self, group: int) -> np.ndarray:
        return self.model.structure_of(group).jacobian(self.parameters.attributes[group])[self._classes]

    def posteriors(
        self, flat: bool = False, responses: Responses | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of persons, each within one group, and their (C, n) posteriors. `flat` makes all classes alike."""
        if responses is not None and responses is not self.responses:
            return self._posteriors(replace(self.problem, responses=responses, threads=1), flat)
        if not flat and self.n_persons * len(self._classes) <= _KEPT_CELLS:
            return iter(self._kept_posteriors)
        return self._posteriors(self.problem, flat)

    @cached_property
    def _kept_posteriors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(self._posteriors(self.problem, False))

    def _posteriors(self, problem: Problem, flat: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        is_plain, points = self.model.covariates is None, []
        likelihood = problem.likelihood if is_plain else Likelihood(self.q, problem.responses)
        for point in spaced(self.points, max(_AVERAGED_CELLS / max(self.n_persons, 200) / likelihood.n_classes, 4)):
            pi = np.zeros((len(self.members), likelihood.n_classes))
            pi[:, self._classes] = 1 / len(self._classes) if flat else self._shares_at(point)
            points.append((point.eta, pi))
        blocks = (
            likelihood.posteriors(points) if is_plain or flat else posteriors_given(problem, likelihood, self.points)
        )
        for persons, posterior in blocks:
            kept = posterior if len(self._classes) == likelihood.n_classes else posterior[:, self._classes]
            # Few classes give long blocks, whose scores would not stay in the CPU's cache.
            for start in range(0, len(persons), _CACHED_PERSONS):
                part = slice(start, start + _CACHED_PERSONS)
                yield persons[part], np.ascontiguousarray(kept[part].T) if kept.shape[1] <= 64 else kept[part].T

    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        """A person's draws are spread evenly over the posterior, so that their means have little noise."""
        rng, classes = self.problem.rng(8, seed), np.empty((count, self.n_persons), dtype=np.int64)
        for persons, posterior in self.posteriors():
            # Person i's cumulative probabilities run from i to i + 1.
            cumulative, rows = np.cumsum((posterior / posterior.sum(axis=0)).T), np.arange(len(persons))
            places = rows + (np.arange(count)[:, None] + rng.random(len(persons))) / count
            found = np.searchsorted(cumulative, places.T).T - rows * len(posterior)
            classes[:, persons] = found.clip(0, len(posterior) - 1)
        return self.profiles[classes]

    def features(self, hold_empty: bool) -> list[Any]:
        groups = enumerate(zip(self.parameters.attributes, self.shares, map(len, self.members), strict=True))
        return [
            self.model.structure_of(g).class_scores(p, self._classes, pi, n, hold_empty) for g, (p, pi, n) in groups
        ]

    def blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        for persons, posterior in self.posteriors(responses=responses):
            group = _group_of(responses, persons)
            own = features[group].values.T
            scores = own @ posterior - (own @ self.shares[group])[:, None]
            yield ScoreBlock(persons, group, self.membership @ posterior, scores)

    def rate_slopes(self, group: int, features: Any, of: Statistic | None = None) -> np.ndarray:
        profiles, shares = self.population(group)
        values = profiles if of is None else of(profiles, np.zeros((len(profiles), 0)))
        return ((values - shares @ values).T * shares) @ features.values

    @cached_property
    def class_counts(self) -> np.ndarray:
        """(G, C, 1 + 2J): expected members, right answers and answers."""
        counts = np.zeros((*self.shares.shape, 1 + 2 * self.q.n_items))
        for persons, posterior in self.posteriors():
            answers = self.responses.answers[persons]
            counted = np.column_stack([np.ones(len(persons), dtype=bool), answers == 1, answers != MISSING])
            counts[_group_of(self.responses, persons)] += (posterior * self.weights[persons]) @ counted.astype(float)
        return counts

    @cached_property
    def profile_counts(self) -> ProfileCounts:
        counts = self.class_counts.sum(axis=0)
        return ProfileCounts(self.profiles, counts[:, 0], *np.hsplit(counts[:, 1:], 2))

    def item_counts(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        profiles, _, right, total = self.profile_counts
        present = total[:, item] > 1e-7
        return profiles[present].astype(float), right[present, item], total[present, item]

    def profile_agreement(self, classified: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = np.zeros(1 << self.q.n_attributes, dtype=np.int64)
        places[self._classes] = np.arange(len(self._classes))
        columns = places[(classified @ 2.0 ** np.arange(self.q.n_attributes)).astype(np.int64)]
        right, repeated = np.empty((2, self.n_persons))
        for persons, posterior in self.posteriors():
            right[persons] = posterior[columns[persons], np.arange(len(persons))]
            repeated[persons] = np.einsum("cn,cn->n", posterior, posterior)
        return right, repeated


def _group_of(responses: Responses, persons: np.ndarray) -> int:
    return 0 if responses.groups is None else int(responses.groups[persons[0]])
