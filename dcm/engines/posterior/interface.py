"""A model at its estimates beside its data: the posterior quantities from which all inference is computed.

`Enumerated` (enumerated.py) sums over every class. Where they are too many, `Drawn` (drawn.py) takes its place.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcm.data import MISSING, Responses
from dcm.data.sparse_log import tally
from dcm.data.steps import as_reached, stop_at_failure
from dcm.engines.counted_persons import is_weighted, members_by_group, weights_of
from dcm.engines.missingness import Missingness, missingness
from dcm.engines.problem import Problem
from dcm.engines.survey_design import SamplingDesign, design_of
from dcm.model.items.cells import Cells
from dcm.model.parameters import Parameters
from dcm.model.population import Profiles

_SIMULATED_AT_ONCE = 1 << 19  # answers
_KEPT = 0.7  # of the answers to items that everyone had

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (n, m) from profiles and their covariates


class ScoreBlock(NamedTuple):
    """Posterior means for some persons of one group."""

    persons: np.ndarray  # (n,)
    group: int
    in_cell: np.ndarray  # (cells, n)
    features: np.ndarray  # (features, n), which are the scores of the attribute distribution


class Posterior(ABC):
    """Persons' posteriors are means over `points`, by default the estimates alone. Scores need the latter."""

    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        self.problem, self.parameters, self.points = problem, parameters, points or [parameters]
        self.model, self.q, self.responses, self.eta = problem.model, problem.model.q, problem.responses, parameters.eta
        self.n_persons, self.members = self.responses.n_persons, members_by_group(self.responses)
        self.weights, self.is_weighted = weights_of(self.responses), is_weighted(self.responses)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.model.items, self.eta)

    @abstractmethod
    def population(self, group: int) -> Profiles:
        """All profiles, or a sample of them."""

    @cached_property
    def missingness(self) -> Missingness:
        return missingness(self.q, self.responses)

    @cached_property
    def design(self) -> SamplingDesign | None:
        return design_of(self.responses)

    def success_of(self, profiles: np.ndarray) -> np.ndarray:
        """(n, J) for (n, K) profiles."""
        return self.eta[self.q.groups_of(profiles)]

    def simulate(self, copies: int, seed: int = 0, anew: bool = False) -> Responses:
        """Seeded answers from the model, for copies of the persons with their weights, groups and missing answers.

        With weights, or where it depends on success which answers are missing, a copy's profile comes from the
        person's posterior, so that the same kinds of persons have the same weights and items. The answers that may have
        decided on those items are mostly kept too. `anew` takes everything from the model alone.
        """
        rng, observed = np.random.default_rng(seed), self.responses
        copied = observed.take(np.tile(np.arange(self.n_persons), copies))
        answers = np.asarray(as_reached(copied.answers, self.q) if self.q.steps else copied.answers)
        if not anew and (self.is_weighted or self.missingness.follows_success):
            profiles = self.drawn_profiles(copies, seed).reshape(len(answers), -1)
        else:
            profiles = np.empty((len(answers), self.q.n_attributes), dtype=np.uint8)
            for group, members in enumerate(self.members):
                rows = (members + self.n_persons * np.arange(copies)[:, None]).ravel()
                if self.model.covariates is not None:
                    covariates = np.tile(self.model.covariates.values(observed)[members], (copies, 1))
                    profiles[rows] = self.model.structure.draw_given(self.parameters.attributes[group], covariates, rng)
                    continue
                possible, shares = self.population(group)
                profiles[rows] = possible[rng.choice(len(shares), len(rows), p=shares / shares.sum())]
        routing = (tally(observed.answers, 0) == self.n_persons) & (not anew and self.missingness.follows_success)
        size = max(_SIMULATED_AT_ONCE // self.q.n_items, 1)
        for start in range(0, len(answers), size):
            part = slice(start, start + size)
            p = self.success_of(profiles[part])
            if routing.any():
                p = np.where(routing & (rng.random(p.shape) < _KEPT), answers[part], p)
            answers[part] = np.maximum(rng.random(p.shape) < p, answers[part] & MISSING)
        stop_at_failure(answers, self.q)
        return replace(copied, answers=answers)

    @abstractmethod
    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        """(count, N, K) draws from each person's posterior."""

    @abstractmethod
    def blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        """Posterior means for these responses, the fit's own or simulated ones."""

    @abstractmethod
    def features(self, hold_empty: bool) -> list[Any]:
        """Per group, the `Features` of its attribute distribution."""

    @abstractmethod
    def rate_slopes(self, group: int, features: Any, of: Statistic | None = None) -> np.ndarray:
        """(K, features): how a group's mastery rates move with its attribute distribution. Or the means `of` this."""

    @abstractmethod
    def profile_agreement(self, classified: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's posterior probability of the given profile, and that two draws are the same."""

    @abstractmethod
    def item_counts(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Profiles (R, K) of floats, with their expected right answers and answers to one item."""
