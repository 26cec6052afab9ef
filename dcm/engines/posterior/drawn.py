"""The posterior as averages over sampled profiles, where the classes are too many to sum over.

With u(α) the score that a known profile α would give, a person's score is the mean of u over their draws. The observed
information follows from Louis's (1982) identity:

    −Hessian = Σ w (E(−∂u/∂θ | x) − E(u uᵀ | x) + E(u | x) E(u | x)ᵀ).

The two factors E(u | x) come from different halves of a person's draws, so that their noise does not add up.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dcm import kernels
from dcm.data import MISSING, Responses
from dcm.data.sparse_log import of_items
from dcm.engines.counted_persons import members_by_group
from dcm.engines.posterior.interface import (
    Posterior,
    ProfileFunction,
    ScoreBlock,
    ScoreTotals,
    TooManyClasses,
    in_parts,
)
from dcm.engines.posterior.mastery import ProfileDraws, draws
from dcm.engines.posterior.parameter_places import ParameterPlaces
from dcm.engines.problem import Problem
from dcm.model.parameters import Parameters
from dcm.model.population import SIMULATED_PERSONS, Population, Profiles

_DRAWS = 100  # of each person, for the probability of a profile
_OWN_DRAWS, _SIMULATED_DRAWS = 128, 64  # for the scores of a real and of a simulated person; they fill words of 64 bits
_SCORED_CELLS = 1 << 17  # draws × attributes, of which so many stay in the CPU's cache
_FEW_DRAWS = 10  # of each person, for counts and sums
_BLOCK = 2048  # persons
_LOUIS_DRAWS = 400_000  # over all persons
_LOUIS_CELLS = 1 << 21  # draws × parameters in one block
_CELL_COST, _ATTRIBUTE_COST = 20_000, 700_000  # of one person's scores, in multiplications


class _DrawBlock(NamedTuple):
    """D draws for each of n persons of one group, with each person's draws one after another."""

    persons: np.ndarray  # (n,)
    group: int
    profiles: np.ndarray  # (n D, K)
    traits: np.ndarray  # (n D,)


class Drawn(Posterior):
    """A posterior that runs a Markov chain over each person's profile."""

    population_is_simulated = True

    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        super().__init__(problem, parameters, points)
        count = max(SIMULATED_PERSONS // self.model.n_groups, _BLOCK)
        self._population = Population(self.model, self.points, False, problem.seed, count)

    def population(self, group: int) -> Profiles:
        return self._population.groups[group]

    def _draw(self, responses: Responses, n: int, seed: int = 0) -> ProfileDraws:
        return draws(replace(self.problem, responses=responses, seed=self.problem.seed + seed), self.points, n)

    def _draws(self, responses: Responses, count: int, seed: int = 0) -> Iterator[tuple[np.ndarray, int, ProfileDraws]]:
        """Draw `count` profiles from each person's posterior, for one block of persons at a time.

        Each block is yielded as its persons' rows in `responses`, their common group, and their draws.
        """
        for group, members in enumerate(members_by_group(responses)):
            for start in range(0, len(members), _BLOCK):
                persons = members[start : start + _BLOCK]
                yield persons, group, self._draw(replace(responses.take(persons), weights=None), count, seed)

    def _few_at_a_time(self, responses: Responses, count: int, size: int) -> Iterator[_DrawBlock]:
        """Draw `count` profiles from each person's posterior, and yield them in blocks of at most `size` persons."""
        for persons, group, (profiles, traits) in self._draws(responses, count):
            for start in range(0, len(persons), size):
                part = slice(start, start + size)
                by_person = profiles[:, part].transpose(1, 0, 2).reshape(-1, self.q.n_attributes)
                yield _DrawBlock(persons[part], group, by_person, traits[:, part].T.ravel())

    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        profiles = np.empty((count, self.n_persons, self.q.n_attributes), dtype=np.uint8)
        for persons, _, (drawn, _) in self._draws(self.responses, 3 * count, seed):
            profiles[:, persons] = drawn[::3]
        return profiles

    def features(self, hold_empty: bool) -> list[Any]:
        groups = enumerate(self.parameters.attributes)
        return [self.model.structure_of(group).drawn_scores(p, self.population(group).rows) for group, p in groups]

    def score_blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        return self._score_blocks(responses, features, _OWN_DRAWS if responses is self.responses else _SIMULATED_DRAWS)

    def score_totals(self, group: int, features: list[Any]) -> ScoreTotals:
        responses, weights = self.responses.take(self.members[group]), self.weights[self.members[group]]
        (right, total), of_features = np.zeros((2, len(self.cells.eta))), np.zeros(features[group].size)
        for block in self._score_blocks(responses, features, _OWN_DRAWS):
            answers, own = responses.answers[block.persons].T[self.cells.item], weights[block.persons]
            right += (block.in_cell * (answers == 1)) @ own
            total += (block.in_cell * (answers != MISSING)) @ own
            of_features += block.features @ own
        return ScoreTotals(right, total, of_features)

    def _score_blocks(self, responses: Responses, features: list[Any], count: int) -> Iterator[ScoreBlock]:
        covariates, size = self.model.covariates_of(responses), max(_SCORED_CELLS // count // self.q.n_attributes, 16)
        for persons, group, (profiles, traits) in self._draws(responses, count):
            own, sums = features[group], np.empty((len(persons), features[group].size))
            for start in range(0, len(persons), size):
                part = slice(start, start + size)
                drawn, given = profiles[:, part].reshape(-1, self.q.n_attributes), covariates[persons[part]]
                factors = own.factors(drawn, traits[:, part].ravel(), np.tile(given, (count, 1)))
                left, right = (factor.reshape(count, len(given), -1) for factor in factors)
                sums[part] = (left.transpose(1, 2, 0) @ right.transpose(1, 0, 2))[:, own.rows, own.columns]
            yield ScoreBlock(persons, group, self._shares_of_cells(profiles), (sums / count - own.centre).T)

    def _shares_of_cells(self, profiles: np.ndarray) -> np.ndarray:
        """Return the (cells, n) share of each person's (D, n, K) drawn profiles that falls into each cell.

        A cell is a set of an item's latent groups that share one success probability.
        """
        q, (count, n, k) = self.q, profiles.shape
        octets = np.zeros((count // 8, n, k), dtype=np.uint8)
        for bit in range(8):
            octets += profiles[bit::8] * np.uint8(1 << bit)
        words = np.ascontiguousarray(octets.reshape(-1, 8, n, k).transpose(2, 0, 3, 1)).view(np.uint64)[..., 0]
        required, ends = np.concatenate(q.required), np.cumsum([0, *map(len, q.required)])
        counts = np.zeros((n, len(self.cells.eta)))
        kernels.numeric.information_sums.count_cells(words, required, ends, q.offsets, self.cells.of_group, counts)
        return np.divide(counts.T, count, order="C")

    @property
    def score_cost(self) -> int:
        return max(len(self.cells.eta) * _CELL_COST, self.q.n_attributes * _ATTRIBUTE_COST)

    def logliks_at(self, points: Sequence[Parameters]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of persons with their approximate log-likelihoods at the points, up to a constant.

        Each is the person's gradient at the estimates, times the point's distance from those.
        """
        features, eta = self.features(hold_empty=True), self.cells.eta
        cell_moves = np.array([point.eta[self.model.items.counted] for point in points]) - eta
        attribute_moves = np.array([point.attributes for point in points]) - self.parameters.attributes
        for persons, group, in_cell, of_features in self.score_blocks(self.responses, features):
            answers = self.responses.answers[persons].T[self.cells.item]
            of_cells = in_cell * np.take_along_axis(self._score_by_answer, answers, axis=1)
            own = features[group]
            feature_moves = attribute_moves[:, group, own.reported] @ own.slopes
            yield persons, (cell_moves @ of_cells + feature_moves @ of_features).T.astype(np.float32)

    @cached_property
    def _score_by_answer(self) -> np.ndarray:
        """This holds the derivatives of an answer's log-probability by its success probability.

        It has a row for each distinct success probability, and columns for a wrong, a right and a missing answer.
        """
        eta = self.cells.eta
        return np.column_stack([-1 / (1 - eta), 1 / eta, np.zeros(len(eta))]).astype(np.float32)

    @property
    def _louis_draws(self) -> int:
        """How many draws each person gets for the observed information. The number is even."""
        return 2 * int(np.clip(_LOUIS_DRAWS / self.n_persons, _DRAWS, 4 * _DRAWS) // 2)

    def observed_information_cost(self, features: list[Any]) -> float:
        """Return roughly how many multiplications the observed information takes.

        Each counts a third, since they are in single precision and half of them are spared.
        """
        return float(self.n_persons * self._louis_draws * (self.cells.n_parameters + features[0].size) ** 2 / 3)

    def observed_information(self, features: list[Any], places: ParameterPlaces, outer: np.ndarray) -> np.ndarray:
        n_cells, information = len(self.cells.eta), np.zeros_like(outer)

        def by_parameters(matrix: np.ndarray) -> np.ndarray:
            return np.vstack([self.cells.to_parameters(matrix[:n_cells]), matrix[n_cells:]]).T

        size = max(1, _LOUIS_CELLS // (self._louis_draws * (n_cells + features[0].size)))
        for group, blocks in groupby(self._few_at_a_time(self.responses, self._louis_draws, size), attrgetter("group")):
            places.add(information, group, by_parameters(by_parameters(self._louis(features[group], blocks))))
        return information

    def _louis(self, own: Any, blocks: Iterator[_DrawBlock]) -> np.ndarray:
        """Return one group's observed information from its persons' drawn profiles, by Louis's identity.

        It covers the items' distinct success probabilities, and then the parameters of the group's `own` distribution.
        """
        count, n_cells, by_answer = self._louis_draws, len(self.cells.eta), self._score_by_answer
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
            products[np.diag_indices(n_cells)] = 0  # A cell's curvature equals its squared score.
            products[n_cells:, n_cells:] -= own.curvature(left, right, weights)
            early, late = scores.reshape(len(persons), 2, count // 2, -1).mean(axis=2, dtype=float).transpose(1, 0, 2)
            means = early.T @ late * count
            result += (means + means.T) / 2 - products
        return result

    def rate_slopes(self, group: int, features: Any, of: ProfileFunction | None = None) -> np.ndarray:
        """Estimate the derivatives of a group's mastery rates, or of other means, by its distribution's features.

        The population is sampled as persons who answered nothing, since their draws have traits as well as profiles.
        """
        members = self.members[group] if len(self.members[group]) else np.arange(self.n_persons)
        shares = self.weights[members].cumsum()
        like = self.responses.take(members[shares.searchsorted((np.arange(_BLOCK) + 0.5) / _BLOCK * shares[-1])])
        like = like if like.groups is None else replace(like, groups=np.full(_BLOCK, group))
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
        return self.drawn_profiles(_FEW_DRAWS)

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

    def probability_of(self, profiles: np.ndarray) -> np.ndarray:
        result = np.empty(self.n_persons)
        for persons, _, (drawn, _) in self._draws(self.responses, _DRAWS):
            result[persons] = (drawn == profiles[persons]).all(axis=2).mean(axis=0)
        return result

    def mean_of_sums(self, terms: np.ndarray, combine: Callable[..., np.ndarray]) -> np.ndarray:
        by_answer = np.pad(terms, ((0, 0), (0, 1), (0, 0))).reshape(len(terms), -1)  # A missing answer adds nothing.
        result = np.zeros(self.n_persons)
        for part in in_parts(self.n_persons, self.q.n_items):
            starts = self.responses.answers[part].astype(np.int64) * len(self.eta)
            for groups in map(self.q.groups_of, self._some_draws[:, part]):
                result[part] += combine(*by_answer.take(starts + groups, axis=1).sum(axis=2)) / _FEW_DRAWS
        return result

    def classes(self) -> NoReturn:
        raise TooManyClasses(f"There are too many classes to list at K = {self.q.n_attributes}.")

    def class_posteriors(self, responses: Responses | None = None, flat: bool = False) -> NoReturn:
        self.classes()

    def profile_counts(self) -> NoReturn:
        self.classes()
