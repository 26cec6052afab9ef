"""Posterior quantities as averages over draws of profiles, where the classes are too many to sum over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from dcm import kernels
from dcm.data import MISSING, Responses
from dcm.data.sparse_log import of_items
from dcm.engines.counted_persons import members_by_group
from dcm.engines.posterior.interface import Posterior, ScoreBlock, Statistic
from dcm.engines.posterior.mastery import ProfileDraws, draws
from dcm.engines.problem import Problem
from dcm.model.parameters import Parameters
from dcm.model.population import SIMULATED_PERSONS, Population, Profiles

_DRAWS = 100
_COUNTED_DRAWS = 10
_BLOCK = 2048
_LOUIS_DRAWS = 400_000  # over all persons
_LOUIS_CELLS = 1 << 21


class Drawn(Posterior):
    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        super().__init__(problem, parameters, points)
        count = max(SIMULATED_PERSONS // self.model.n_groups, _BLOCK)
        self._population = Population(self.model, self.points, False, problem.seed, count)

    def population(self, group: int) -> Profiles:
        return self._population.groups[group]

    def _draw(self, responses: Responses, n: int, seed: int = 0) -> ProfileDraws:
        return draws(replace(self.problem, responses=responses, seed=self.problem.seed + seed), self.points, n)

    def _draws(self, responses: Responses, count: int, seed: int = 0) -> Iterator[tuple[np.ndarray, int, ProfileDraws]]:
        for group, members in enumerate(members_by_group(responses)):
            for start in range(0, len(members), _BLOCK):
                persons = members[start : start + _BLOCK]
                yield persons, group, self._draw(replace(responses.take(persons), weights=None), count, seed)

    def _few_at_a_time(
        self, responses: Responses, count: int, size: int
    ) -> Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray]]:
        """Persons, their group, and their profiles (n D, K) and traits (n D,), person by person."""
        for persons, group, (profiles, traits) in self._draws(responses, count):
            for start in range(0, len(persons), size):
                part = slice(start, start + size)
                by_person = profiles[:, part].transpose(1, 0, 2).reshape(-1, self.q.n_attributes)
                yield persons[part], group, by_person, traits[:, part].T.ravel()

    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        profiles = np.empty((count, self.n_persons, self.q.n_attributes), dtype=np.uint8)
        for persons, _, (drawn, _) in self._draws(self.responses, 3 * count, seed):
            profiles[:, persons] = drawn[::3]
        return profiles

    def features(self, hold_empty: bool) -> list[Any]:
        groups = enumerate(self.parameters.attributes)
        return [self.model.structure_of(group).drawn_scores(p, self.population(group).rows) for group, p in groups]

    def blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        q = self.q
        required, ends = np.concatenate(q.required), np.cumsum([0, *map(len, q.required)])
        covariates = self.model.covariates_of(responses)
        for persons, group, profiles, traits in self._few_at_a_time(responses, _DRAWS, 256):
            own, shape = features[group], (len(persons), _DRAWS, -1)
            counts = np.zeros((len(self.cells.eta), len(persons)))
            by_attribute = np.ascontiguousarray(profiles.reshape(shape).transpose(0, 2, 1))
            kernels.numeric.information_sums.count_cells(
                by_attribute, required, ends, q.offsets, self.cells.of_group, counts
            )
            left, right = (
                factor.reshape(shape) for factor in own.factors(profiles, traits, covariates[persons].repeat(_DRAWS, 0))
            )
            sums = (left.transpose(0, 2, 1) @ right)[:, own.rows, own.columns]
            yield ScoreBlock(persons, group, counts / _DRAWS, (sums / _DRAWS - own.centre).T)

    @property
    def louis_draws(self) -> int:
        """A person's draws for `observed_information`: an even number."""
        return 2 * int(np.clip(_LOUIS_DRAWS / self.n_persons, _DRAWS, 4 * _DRAWS) // 2)

    def observed_information(self, features: list[Any]) -> Iterator[tuple[int, np.ndarray]]:
        """Louis's identity for each group, by cells and then features: E(−H) − E(S Sᵀ) + E(S) E(S)ᵀ over draws.

        The two factors E(S) come from different halves of a person's draws, so that their noise does not add up.
        """
        size = max(1, _LOUIS_CELLS // (self.louis_draws * (len(self.cells.eta) + features[0].size)))
        for group, blocks in groupby(self._few_at_a_time(self.responses, self.louis_draws, size), itemgetter(1)):
            yield group, self._louis(features[group], blocks)

    def _louis(self, own: Any, blocks: Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray]]) -> np.ndarray:
        eta, count, n_cells = self.cells.eta, self.louis_draws, len(self.cells.eta)
        by_answer = np.column_stack([-1 / (1 - eta), 1 / eta, np.zeros(n_cells)]).astype(np.float32)
        result, covariates = np.zeros((n_cells + own.size,) * 2), self.model.covariates_of(self.responses)
        for persons, _, profiles, traits in blocks:
            weights = np.repeat(self.weights[persons] / count, count).astype(np.float32)
            cell = self.cells.of_group[self.q.groups_of(profiles)]
            scores = np.zeros((len(profiles), len(result)), dtype=np.float32)
            np.put_along_axis(scores, cell, by_answer[cell, self.responses.answers[persons].repeat(count, 0)], 1)
            left, right = own.factors(profiles, traits, covariates[persons].repeat(count, 0))
            scores[:, n_cells:] = left.take(own.rows, axis=1) * right.take(own.columns, axis=1) - own.centre
            scores *= np.sqrt(weights)[:, None]
            products = (scores.T @ scores).astype(float)
            products[np.diag_indices(n_cells)] = 0  # a cell's curvature equals its squared score
            products[n_cells:, n_cells:] -= own.curvature(left, right, weights)
            early, late = scores.reshape(len(persons), 2, count // 2, -1).mean(axis=2, dtype=float).transpose(1, 0, 2)
            means = early.T @ late * count
            result += (means + means.T) / 2 - products
        return result

    def rate_slopes(self, group: int, features: Any, of: Statistic | None = None) -> np.ndarray:
        """From draws for persons who answered nothing, which have traits as well as profiles."""
        members, shares = self.members[group], self.weights[self.members[group]].cumsum()
        like = self.responses.take(members[shares.searchsorted((np.arange(_BLOCK) + 0.5) / _BLOCK * shares[-1])])
        nothing = replace(like, answers=of_items(like.answers, np.zeros(self.q.n_items, bool), False), weights=None)
        (drawn, traits), covariates = self._draw(nothing, 24), self.model.covariates_of(nothing)
        values = drawn if of is None else np.array([of(profiles, covariates) for profiles in drawn])
        slopes, means = np.zeros((values.shape[2], features.size)), values.mean(axis=(0, 1))
        for profiles, trait, own in zip(drawn, traits, values, strict=True):
            left, right = features.factors(profiles, trait, covariates)
            slopes += (own - means).T @ (left.take(features.rows, axis=1) * right.take(features.columns, axis=1))
        return slopes / traits.size

    @cached_property
    def _some_draws(self) -> np.ndarray:
        return self.drawn_profiles(_COUNTED_DRAWS)

    def item_counts(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        answers = self.responses.answers[:, item]
        persons = np.flatnonzero(answers != MISSING)
        drawn = self._some_draws[: max(2, 40_000 // max(len(persons), 1))]
        total = np.tile(self.weights[persons], len(drawn)) / len(drawn)
        return (
            drawn[:, persons].reshape(-1, self.q.n_attributes).astype(float),
            total * np.tile(answers[persons], len(drawn)),
            total,
        )

    def profile_agreement(self, classified: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        right, repeated = np.empty((2, self.n_persons))
        for persons, _, (drawn, _) in self._draws(self.responses, _DRAWS):
            right[persons] = (drawn == classified[persons]).all(axis=2).mean(axis=0)
            early, late = np.split(drawn, 2)
            repeated[persons] = (early == late).all(axis=2).mean(axis=0)
        return right, repeated
