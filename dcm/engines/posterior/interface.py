"""`Posterior`: all that inference may ask about the persons of a fitted model.

A person with the answers x has the profile α with the probability

    P(α | x) ∝ π(α) Π_j η_j(α)^x_j (1 − η_j(α))^(1 − x_j),

where the product runs over the items answered. Errors, tests and accuracy are all sums of means under these
distributions. `Enumerated` finds them by summing over every class, and `Drawn` by sampling profiles. choice.py decides
which one a fit gets. The few questions that need a list of all classes raise `TooManyClasses` where there is none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dcm.data import MISSING, Responses
from dcm.data.sparse_log import Answers, of_persons, tally
from dcm.engines.counted_persons import is_weighted, members_by_group, weights_of
from dcm.engines.missingness import Missingness, missingness
from dcm.engines.posterior.parameter_places import ParameterPlaces
from dcm.engines.problem import Problem
from dcm.engines.survey_design import SamplingDesign, design_of
from dcm.errors import InputError
from dcm.model.items.cells import Cells
from dcm.model.parameters import Parameters
from dcm.model.population import Profiles

_BLOCK_CELLS = 1 << 20
_SIMULATED_AT_ONCE = 1 << 15  # answers, which then stay in the CPU's cache
_KEPT_ROUTING_ANSWERS = 0.7  # the share of the answers to items that everyone had, which a simulated copy keeps

# It gives (n, m) values for (n, K) profiles and their (n, D) covariates.
ProfileFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TooManyClasses(InputError):
    """The question needs a list of all classes, and they are too many."""


class ScoreBlock(NamedTuple):
    """These posterior means of some persons of one group give the gradients of their log-likelihoods."""

    persons: np.ndarray  # (n,)
    group: int
    in_cell: np.ndarray  # (cells, n): the probability that a person belongs to each of the items' cells
    features: np.ndarray  # (features, n): the scores of the attribute distribution


class ScoreTotals(NamedTuple):
    """These weighted sums over a group's persons give the gradient of its log-likelihood."""

    right: np.ndarray  # (cells,): the expected right answers in each of the items' cells
    total: np.ndarray  # (cells,): the expected answers
    features: np.ndarray  # (features,): the scores of the attribute distribution


class ProfileCounts(NamedTuple):
    """The expected weighted counts in each class, over all groups."""

    profiles: np.ndarray  # (C, K)
    members: np.ndarray  # (C,) persons
    right: np.ndarray  # (C, J) right answers
    total: np.ndarray  # (C, J) answers


class ClassList(NamedTuple):
    """The permitted classes, with each group's distribution over them."""

    numbers: np.ndarray  # (C,) in rising order. Bit k of a class's number says whether it has attribute k.
    profiles: np.ndarray  # (C, K)
    shares: np.ndarray  # (groups, C)
    cells: np.ndarray  # (C, J): the cell of each item to which a class belongs

    def probability_of(self, profiles: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        """Look up each of n persons' profile in their (C, n) posteriors. One that is not permitted gets 0."""
        numbers = profiles @ (1 << np.arange(profiles.shape[1]))
        places = np.searchsorted(self.numbers, numbers).clip(max=len(self.numbers) - 1)
        return np.where(self.numbers[places] == numbers, posteriors[places, np.arange(len(places))], 0)


def in_parts(count: int, width: int) -> Iterator[slice]:
    """Cut `count` rows of this `width` into slices that each take a few megabytes."""
    size = max(_BLOCK_CELLS // width, 1)
    return (slice(start, start + size) for start in range(0, count, size))


class Posterior(ABC):
    """The posteriors of a problem's persons at the estimates `parameters`.

    Given a sampler's draws as `points`, they are averaged over those. Scores and information need the estimates alone.
    """

    population_is_simulated: ClassVar[bool] = False

    def __init__(self, problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> None:
        self.problem, self.parameters, self.points = problem, parameters, points or [parameters]
        self.model, self.q, self.responses, self.eta = problem.model, problem.model.q, problem.responses, parameters.eta
        self.n_persons, self.members = self.responses.n_persons, members_by_group(self.responses)
        self.weights, self.is_weighted = weights_of(self.responses), is_weighted(self.responses)

    def for_persons(self, responses: Responses) -> Self:
        """Return the posteriors of other persons, such as simulated ones, at the estimates alone."""
        return type(self)(replace(self.problem, responses=responses), self.parameters)

    def of_sample(self, rows: np.ndarray) -> Self:
        """Return the posteriors of the persons in these distinct, rising rows. They keep their weights."""
        if len(rows) == self.n_persons:
            return self
        sample = type(self)(replace(self.problem, responses=self.responses.take(rows)), self.parameters, self.points)
        sample.missingness = self.missingness  # Fewer persons might not show that it depends on success.
        return sample

    # The model and the sample

    @cached_property
    def cells(self) -> Cells:
        """The items' distinct success probabilities."""
        return Cells(self.model.items, self.eta)

    @cached_property
    def missingness(self) -> Missingness:
        """How many answers are missing, and whether that depends on success."""
        return missingness(self.q, self.responses)

    @cached_property
    def design(self) -> SamplingDesign | None:
        """The survey's clusters, strata or replicate weights, if it has any."""
        return design_of(self.responses)

    def answers_of(self, group: int) -> Answers:
        """Return the answers of a group's persons. They are a copy only if there are other groups."""
        answers = self.responses.answers
        return answers if len(self.members) == 1 else of_persons(answers, self.members[group])

    def success_of(self, profiles: np.ndarray) -> np.ndarray:
        """Return the (n, J) chances of success of (n, K) profiles."""
        return self.eta[self.q.groups_of(profiles)]

    @abstractmethod
    def population(self, group: int) -> Profiles:
        """Return a group's distribution of profiles: all of them with their probabilities, or a large sample."""

    # Persons' profiles

    @abstractmethod
    def drawn_profiles(self, count: int, seed: int = 0) -> np.ndarray:
        """Draw from each person's posterior, and return (count, N, K) profiles."""

    @abstractmethod
    def probability_of(self, profiles: np.ndarray) -> np.ndarray:
        """Return each person's posterior probability of their row of the (N, K) `profiles`."""

    @abstractmethod
    def mean_of_sums(self, terms: np.ndarray, combine: Callable[..., np.ndarray]) -> np.ndarray:
        """Return each person's posterior mean of a function of some sums over their answers.

        `terms` has the shape (sums, 2, like eta). It holds what a wrong and a right answer add to each sum in each
        latent group. `combine` takes an array for each sum, and works element by element.
        """

    @abstractmethod
    def item_counts(self, item: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return some (R, K) profiles as floats, with each one's expected right and total answers to `item`."""

    @abstractmethod
    def logliks_at(self, points: Sequence[Parameters]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of persons with their (n, points) marginal log-likelihoods, up to a constant for each person."""

    # Scores and information

    @property
    @abstractmethod
    def score_cost(self) -> int:
        """This is roughly how many multiplications the gradient of one person's log-likelihood takes."""

    @abstractmethod
    def features(self, hold_empty: bool) -> list[Any]:
        """Return each group's `Features`: the directions in which its attribute distribution may move.

        With `hold_empty`, a class without members stays empty.
        """

    @abstractmethod
    def score_blocks(self, responses: Responses, features: list[Any]) -> Iterator[ScoreBlock]:
        """Yield, block by block, the posterior means from which persons' log-likelihood gradients are built.

        The persons are the fit's own or simulated ones.
        """

    @abstractmethod
    def score_totals(self, group: int, features: list[Any]) -> ScoreTotals:
        """Return the weighted sums over a group's persons from which the gradient of its log-likelihood follows.

        They cost far less than each person's own gradient.
        """

    @abstractmethod
    def rate_slopes(self, group: int, features: Any, of: ProfileFunction | None = None) -> np.ndarray:
        """Return the (K, features) derivatives of a group's mastery rates, or of the means `of` another function."""

    @abstractmethod
    def observed_information_cost(self, features: list[Any]) -> float:
        """Return roughly how many multiplications `observed_information` takes."""

    @abstractmethod
    def observed_information(self, features: list[Any], places: ParameterPlaces, outer: np.ndarray) -> np.ndarray:
        """Return minus the Hessian of the log-likelihood, without the curvature of the items' links.

        `outer` is the weighted sum of the outer products of the persons' scores.
        """

    # What needs a list of all classes

    @abstractmethod
    def classes(self) -> ClassList:
        """Return the permitted classes, or raise `TooManyClasses`."""

    @abstractmethod
    def class_posteriors(
        self, responses: Responses | None = None, flat: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of one group's persons with their (C, n) posteriors, or raise `TooManyClasses`.

        The persons are the fit's own unless `responses` are given. With `flat`, all classes are alike beforehand.
        """

    @abstractmethod
    def profile_counts(self) -> ProfileCounts:
        """Return the expected counts in each class, or raise `TooManyClasses`."""

    # Simulated answers

    def simulate(self, copies: int, seed: int = 0, anew: bool = False) -> Responses:
        """Simulate answers for copies of the persons, who keep their weights, groups and missing answers.

        A copy's profile usually comes from the model. With weights, or where success decides which answers are missing,
        it comes from the person's posterior, so that the same kinds of persons have the same weights and items. In the
        latter case, a copy also keeps most answers to the items that everyone took, since those may have decided on the
        rest. `anew` takes everything from the model alone.
        """
        rng, is_routed = np.random.default_rng(seed), not anew and self.missingness.follows_success
        if is_routed or (self.is_weighted and not anew):
            profiles = self.drawn_profiles(copies, seed)
        else:
            profiles = self._profiles_from_model(copies, rng)
        routing_items = tally(self.responses.answers, 0) == self.n_persons if is_routed else None
        return self.answers_for(profiles, rng, routing_items)

    def _profiles_from_model(self, copies: int, rng: np.random.Generator) -> np.ndarray:
        """Draw (copies, N, K) profiles, given only each person's group and covariates."""
        profiles = np.empty((copies, self.n_persons, self.q.n_attributes), dtype=np.uint8)
        covariates = self.model.covariates_of(self.responses)
        for group, members in enumerate(self.members):
            if self.model.covariates is None:
                possible, shares = self.population(group)
                drawn = possible[rng.choice(len(shares), copies * len(members), p=shares / shares.sum())]
            else:
                own = np.tile(covariates[members], (copies, 1))
                drawn = self.model.structure.draw_given(self.parameters.attributes[group], own, rng)
            profiles[:, members] = drawn.reshape(copies, len(members), self.q.n_attributes)
        return profiles

    def answers_for(
        self, profiles: np.ndarray, rng: np.random.Generator, routing_items: np.ndarray | None = None
    ) -> Responses:
        """Simulate the answers of (copies, N, K) profiles to the items that each person had.

        Most answers to the (J,) `routing_items` stay as the person gave them.
        """
        chains, copied = self.q.coding.chains, self.responses.take(np.tile(np.arange(self.n_persons), len(profiles)))
        answers, profiles = np.asarray(chains.with_unreached(copied.answers)), np.concatenate(profiles)
        size = max(_SIMULATED_AT_ONCE // self.q.n_items, 1)
        for start in range(0, len(answers), size):
            part = slice(start, start + size)
            chances = self.success_of(profiles[part])
            if routing_items is not None and routing_items.any():
                is_kept = routing_items & (rng.random(chances.shape) < _KEPT_ROUTING_ANSWERS)
                chances = np.where(is_kept, answers[part], chances)
            answers[part] = np.maximum(rng.random(chances.shape) < chances, answers[part] & MISSING)
        chains.hide_unreached(answers)
        return replace(copied, answers=answers)
