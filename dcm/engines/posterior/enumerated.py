"""The posterior as exact sums over every permitted class.

With u(α) the score that a known profile α would give, a person's score is s = E(u | x) (Fisher's identity). The
observed information follows from Louis's (1982) identity:

    −Hessian = Σ w s sᵀ − Σ w E(u uᵀ + ∂u/∂θ | x).

The likelihood is linear in each item's probabilities, so within one item u uᵀ and ∂u/∂θ cancel.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dcm import kernels
from dcm.data import MISSING, Responses, all_profiles, permitted
from dcm.data.sparse_log import is_complete
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.posterior.interface import (
    ClassList,
    Posterior,
    ProfileCounts,
    ProfileFunction,
    ScoreBlock,
    ScoreTotals,
)
from dcm.engines.posterior.log_space import persons_at_risk, posteriors_in_logs
from dcm.engines.posterior.mastery import posteriors_given
from dcm.engines.posterior.parameter_places import ParameterPlaces
from dcm.engines.problem import Problem
from dcm.model.parameters import Parameters
from dcm.model.population import Profiles, spaced

_LEAST_SHARE = 1e-12  # It keeps the likelihood's slope in an empty class computable.
_PERSONS_PER_BLOCK = 1024  # The scores of more would not stay in the CPU's cache.
_MOST_KEPT_CELLS = 1 << 21  # persons × classes, up to which the posteriors are computed only once
_MOST_AVERAGED_CELLS = 2e8  # persons × classes × points


class Enumerated(Posterior):
    """A posterior that lists the permitted classes. C is their number."""

    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        super().__init__(problem, parameters, points)
        profiles = all_profiles(self.q.n_attributes)
        self._numbers = np.flatnonzero(permitted(profiles, self.model.prerequisites))  # among all 2^K classes
        self._profiles = profiles[self._numbers]

    def _shares_at(self, point: Parameters) -> np.ndarray:
        return np.maximum(self.model.class_probabilities(point)[:, self._numbers], _LEAST_SHARE)

    @cached_property
    def _shares(self) -> np.ndarray:
        return self._shares_at(self.parameters)

    @cached_property
    def _cells_of_classes(self) -> np.ndarray:
        return self.cells.of_group[self.q.groups_of(self._profiles)]

    @cached_property
    def _membership(self) -> np.ndarray:
        """This matrix is 1 where a distinct success probability (row) applies to a class (column)."""
        membership = np.zeros((len(self.cells.eta), len(self._numbers)))
        membership[self._cells_of_classes, np.arange(len(self._numbers))[:, None]] = 1
        return membership

    def population(self, group: int) -> Profiles:
        return Profiles(self._profiles, self._shares[group])

    def classes(self) -> ClassList:
        return ClassList(self._numbers, self._profiles, self._shares, self._cells_of_classes)

    def class_posteriors(
        self, responses: Responses | None = None, flat: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if responses is not None and responses is not self.responses:
            return self._posteriors(replace(self.problem, responses=responses, threads=1), flat)
        if not flat and self.n_persons * len(self._numbers) <= _MOST_KEPT_CELLS:
            return iter(self._kept_posteriors)
        return self._posteriors(self.problem, flat)

    @cached_property
    def _kept_posteriors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(self._posteriors(self.problem, False))

    def _posteriors(self, problem: Problem, flat: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        is_plain, points = self.model.covariates is None, []
        likelihood = problem.likelihood if is_plain else Likelihood(self.q, problem.responses)
        affordable = max(_MOST_AVERAGED_CELLS / max(self.n_persons, 200) / likelihood.n_classes, 4)
        for point in spaced(self.points, affordable):
            pi = np.zeros((len(self.members), likelihood.n_classes))
            pi[:, self._numbers] = 1 / len(self._numbers) if flat else self._shares_at(point)
            points.append((point.eta, pi))
        blocks = (
            likelihood.posteriors(points) if is_plain or flat else posteriors_given(problem, likelihood, self.points)
        )
        at_risk, flat_prior = persons_at_risk(problem, self.parameters), points[0][1][0] if flat else None
        for persons, posterior in blocks:
            for own, exact in posteriors_in_logs(problem, at_risk[np.isin(at_risk, persons)], self.points, flat_prior):
                posterior[np.searchsorted(persons, own)] = exact
            kept = posterior if len(self._numbers) == likelihood.n_classes else posterior[:, self._numbers]
            for start in range(0, len(persons), _PERSONS_PER_BLOCK):
                part = slice(start, start + _PERSONS_PER_BLOCK)
                yield persons[part], np.ascontiguousarray(kept[part].T) if kept.shape[1] <= 64 else kept[part].T

    @cached_property
    def _class_counts(self) -> np.ndarray:
        """For each group and class, this holds the expected members, then each item's right and given answers."""
        n_items, complete = self.q.n_items, is_complete(self.responses.answers)
        counts = np.zeros((len(self._shares), 1 + 2 * n_items, len(self._numbers)))
        for persons, posterior in self.class_posteriors():
            answers = self.responses.answers[persons]
            counted = [np.ones(len(persons), dtype=bool), answers == 1, *([] if complete else [answers != MISSING])]
            weighted = np.column_stack(counted) * self.weights[persons, None]
            counts[_group_of(self.responses, persons), : weighted.shape[1]] += weighted.T @ posterior.T
        if complete:
            counts[:, 1 + n_items :] = counts[:, :1]
        return counts.transpose(0, 2, 1)

    @cached_property
    def _profile_counts(self) -> ProfileCounts:
        counts = self._class_counts.sum(axis=0)
        return ProfileCounts(self._profiles, counts[:, 0], *np.hsplit(counts[:, 1:], 2))

    def profile_counts(self) -> ProfileCounts:
        return self._profile_counts

    def item_counts(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        profiles, _, right, total = self._profile_counts
        present = total[:, item] > 1e-7
        return profiles[present].astype(float), right[present, item], total[present, item]

    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        """Spread a person's draws evenly over the posterior, so that their means have little noise."""
        rng, classes = self.problem.rng(8, seed), np.empty((count, self.n_persons), dtype=np.int64)
        for persons, posterior in self.class_posteriors():
            # Person i's cumulative probabilities run from i to i + 1.
            cumulative, rows = np.cumsum((posterior / posterior.sum(axis=0)).T), np.arange(len(persons))
            places = rows + (np.arange(count)[:, None] + rng.random(len(persons))) / count
            found = np.searchsorted(cumulative, places.T).T - rows * len(posterior)
            classes[:, persons] = found.clip(0, len(posterior) - 1)
        return self._profiles[classes]

    def probability_of(self, profiles: np.ndarray) -> np.ndarray:
        result = np.empty(self.n_persons)
        for persons, posterior in self.class_posteriors():
            result[persons] = self.classes().probability_of(profiles[persons], posterior)
        return result

    def mean_of_sums(self, terms: np.ndarray, combine: Callable[..., np.ndarray]) -> np.ndarray:
        if_wrong, if_right = terms[:, :, self.q.groups_of(self._profiles)].swapaxes(0, 1)
        by_answer, result = np.concatenate([if_wrong, if_right], axis=2), np.empty(self.n_persons)
        for persons, posterior in self.class_posteriors():
            answers = self.responses.answers[persons].T
            sums = by_answer @ np.vstack([answers == 0, answers == 1]).astype(float)
            result[persons] = (posterior * combine(*sums)).sum(axis=0)
        return result

    def logliks_at(self, points: Sequence[Parameters]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        likelihood = self.problem.likelihood
        logliks = np.empty((self.n_persons, len(points)), dtype=np.float32)
        for column, point in enumerate(points):
            logliks[:, column] = likelihood.person_logliks(point.eta, likelihood.priors(self.model, point))
        for start in range(0, self.n_persons, _PERSONS_PER_BLOCK):
            persons = np.arange(start, min(start + _PERSONS_PER_BLOCK, self.n_persons))
            yield persons, logliks[persons]

    @property
    def score_cost(self) -> int:
        return len(self.cells.eta) * len(self._numbers)

    def features(self, hold_empty: bool) -> list[Any]:
        groups = enumerate(zip(self.parameters.attributes, self._shares, map(len, self.members), strict=True))
        return [
            self.model.structure_of(g).class_scores(p, self._numbers, pi, n, hold_empty) for g, (p, pi, n) in groups
        ]

    def score_blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        for persons, posterior in self.class_posteriors(responses):
            group = _group_of(responses, persons)
            own = features[group].values.T
            scores = own @ posterior - (own @ self._shares[group])[:, None]
            yield ScoreBlock(persons, group, self._membership @ posterior, scores)

    def score_totals(self, group: int, features: list[Any]) -> ScoreTotals:
        """Return the sums from which a group's log-likelihood gradient follows. One E-step gives them all."""
        problem, shares = self.problem, self._shares[group]
        if len(self.members) > 1:
            problem = replace(problem, responses=replace(self.responses.take(self.members[group]), groups=None))
        pi = np.zeros(problem.likelihood.n_classes)
        pi[self._numbers] = shares
        _, right, total, (members,) = problem.likelihood.expect(self.eta, pi)
        of_features = features[group].values.T @ (members[self._numbers] - members.sum() * shares)
        return ScoreTotals(self.cells.summed(right), self.cells.summed(total), of_features)

    def rate_slopes(self, group: int, features: Any, of: ProfileFunction | None = None) -> np.ndarray:
        profiles, shares = self.population(group)
        values = profiles if of is None else of(profiles, np.zeros((len(profiles), 0)))
        return ((values - shares @ values).T * shares) @ features.values

    def observed_information_cost(self, features: list[Any]) -> float:
        return self.n_persons * len(self._numbers) * self.q.n_items**2

    def observed_information(self, features: list[Any], places: ParameterPlaces, outer: np.ndarray) -> np.ndarray:
        cells, shared = self.cells, places.shared
        information, success = outer.copy(), cells.eta[self._cells_of_classes]
        for group, (counts, feature, shares) in enumerate(zip(self._class_counts, features, self._shares, strict=True)):
            values, own = feature.values, places.own(group)
            members, (right, total) = counts[:, 0], np.hsplit(counts[:, 1:], 2)
            by_class = self._membership * ((right - total * success) / (success * (1 - success))).T[cells.item]
            mean = values.T @ shares
            cross = cells.to_parameters(by_class @ values - np.outer(by_class.sum(axis=1), mean))
            information[:shared, own] -= cross
            information[own, :shared] -= cross.T
            # This is exact for exponential families. For other distributions it leaves out a term whose mean is 0.
            excess = members - members.sum() * shares
            shift = np.outer(values.T @ excess, mean)
            information[own, own] -= (values.T * excess) @ values - shift - shift.T
        information[:shared, :shared] -= cells.to_parameters(cells.to_parameters(self._products_between_items()).T)
        return information

    def _products_between_items(self) -> np.ndarray:
        """Return the part of the observed information that pairs the success probabilities of different items.

        It is Σ w E(u uᵀ | x), the weighted sum over persons of a posterior mean. Here u is the gradient that the
        log-likelihood of the answers x would have if the profile were known.
        """
        products = np.zeros((len(self.cells.eta),) * 2)
        for persons, posterior in self.class_posteriors():
            roots = np.zeros((len(persons), -(-len(posterior) // 8) * 8))
            np.sqrt(posterior.T * self.weights[persons, None], out=roots[:, : len(posterior)])
            kernels.numeric.information_sums.add_score_products(
                self.responses.answers[persons], roots, self._cells_of_classes, self.cells.eta, products
            )
        return products + products.T


def _group_of(responses: Responses, persons: np.ndarray) -> int:
    return 0 if responses.groups is None else int(responses.groups[persons[0]])
