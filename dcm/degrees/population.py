"""This module derives profiles, transitions and covariates' effects from continuous skills, with their errors."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from dcm.data import all_profiles
from dcm.degrees.choice import Degrees
from dcm.degrees.skill_model import SkillModel
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.errors.population_statistics import GroupValues
from dcm.inference.errors.sources import ErrorSource, with_design_dof
from dcm.inference.errors.statistics import Statistic, covariate_support, simulated_per_draw
from dcm.inference.errors.uncertainty import Uncertainty
from dcm.model.model import Model
from dcm.model.population import Population, Profiles

_MOST_LISTED = 10  # The shares of all profiles are listed for up to this many attributes.
_POINTS = 32
_AT_ONCE = 64  # The influences on this many values are held as a dense array.


@lru_cache(maxsize=1)
def _traits(seed: int, n: int, n_factors: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw n persons' standard normal factors and residuals. All draws of a model's parameters can reuse them."""
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, n_factors)), rng.standard_normal((n, k))


def _simulated_skills(
    skills: SkillModel, model: Model, group: int, draw: int, points: np.ndarray, seed: int, each: int = 1
) -> np.ndarray:
    """Draw the skills of made-up members of a group, of whom `each` have each row of standardised covariates."""
    own, n = skills.coefficients[draw], len(points) * each
    means = np.tile(own[:, 0] + (skills.offsets[draw, group] if model.groups else 0), (len(points), 1))
    if model.covariates is not None:
        terms = skills.terms_of(points * model.covariates.scale + model.covariates.centre, np.full(len(points), group))
        means += terms @ own[:, 1 : 1 + terms.shape[1]].T
    loadings = own[:, 1 + skills.n_covariates : -1]
    factors, residuals = _traits(seed, -(-n // 2), loadings.shape[1], len(own))
    deviations = factors @ loadings.T + residuals * own[:, -1]
    # Each person has a mirror image, which halves the noise.
    return np.asarray(means.repeat(each, axis=0) + np.hstack([deviations, -deviations]).reshape(-1, len(own))[:n])


def simulated_members(
    skills: SkillModel, model: Model, group: int, n: int, seed: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield some of the model's draws, each with the skills of its share of n made-up members of a group."""
    (points, shares), draws = covariate_support(model, group), skills.spaced_draws(_POINTS)
    each = n // len(draws)
    points = points[np.searchsorted(shares.cumsum(), (np.arange(each) + 0.5) / each).clip(max=len(points) - 1)]
    for draw in draws:
        yield draw, _simulated_skills(skills, model, group, draw, points, seed + draw)


class SkillPopulation(Population):
    """This population finds each group's distribution of mastery profiles by simulating skills, with a fixed seed."""

    def __init__(self, model: Model, degrees: Degrees, seed: int) -> None:
        super().__init__(model, [], model.q.n_attributes <= _MOST_LISTED, seed, rate_draws=degrees.rates)
        self._skills = degrees.model

    def _sample(self, group: int) -> np.ndarray:
        members = simulated_members(self._skills, self.model, group, self.n, self.seed)
        return np.concatenate([own > self._skills.thresholds[draw] for draw, own in members]).view(np.uint8)

    @cached_property
    def pi(self) -> np.ndarray | None:
        if not self.listed:
            return None
        k = self.model.q.n_attributes
        classes = (self._sample(group) @ (1 << np.arange(k)) for group in range(self.model.n_groups))
        return np.array([np.bincount(own, minlength=1 << k) / len(own) for own in classes])

    @cached_property
    def groups(self) -> list[Profiles]:
        if self.pi is not None:
            return [Profiles(all_profiles(self.model.q.n_attributes), shares) for shares in self.pi]
        return [
            Profiles(rows, np.full(len(rows), 1 / len(rows))) for rows in map(self._sample, range(self.model.n_groups))
        ]


def group_values(kind: type[GroupValues], model: Model, skills: SkillModel) -> tuple[list[GroupValues], np.ndarray]:
    """Compute each group's transitions or effects of covariates, as `kind` says, from simulated skills.

    The first result has each group's estimate over all posterior draws. The second has the (D, G × values) draws.
    """
    pooled, draws = [], []
    for group in range(model.n_groups):
        points = covariate_support(model, group).points
        each = 2 * -(-simulated_per_draw(model) // (2 * len(points)))
        means = partial(_means_by_point, kind, model, skills, group, points, each)
        # Different seeds average the simulation's noise out of the estimate, and one seed keeps it out of the spread.
        pooled.append(kind(model, group, np.mean([means(draw, draw) for draw in range(skills.n_draws)], axis=0)))
        draws.append([kind(model, group, means(draw, 0)).values for draw in range(skills.n_draws)])
    return pooled, np.hstack(draws)


def _means_by_point(
    kind: type[GroupValues],
    model: Model,
    skills: SkillModel,
    group: int,
    points: np.ndarray,
    each: int,
    draw: int,
    seed: int,
) -> np.ndarray:
    profiles = _simulated_skills(skills, model, group, draw, points, seed, each) > skills.thresholds[draw]
    return np.asarray(kind.indicators(model, profiles).reshape(len(points), each, -1).mean(axis=1))


class DrawsOfSkills(ErrorSource):
    """This source takes standard errors from the spread of posterior draws, and allows for a survey's design.

    `influences` gives a sparse (N, values) array: about how far each person moves each value, weight included. The
    design effect is the variance of their sum under the design, over that for persons who were sampled one by one.

    If the influences are known `in_full`, and not only up to a factor, they also tell which share of a posterior
    variance comes from the choice of persons. The design effect then applies to that share alone, since the rest is
    doubt about the items, which clusters hardly change.
    """

    def __init__(self, design: SamplingDesign | None, influences: Callable[[], Any], in_full: bool = False) -> None:
        self.design, self._influences, self._in_full = design, influences, in_full

    @property
    def kind(self) -> str:
        return "posterior" if self.design is None else self.design.kind

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        return self.of(statistic)

    def of(self, statistic: Statistic, combinations: Any = None) -> Uncertainty:
        found = statistic.posterior()
        assert found is not None
        return self.stretched(with_design_dof(found, statistic, self.design), combinations)

    def stretched(self, found: Uncertainty, combinations: Any = None) -> Uncertainty:
        found = found if combinations is None else found.transformed(combinations)
        if self.design is None:
            return found
        influences = (self._influences() if combinations is None else self._influences() @ combinations.T).tocsc()
        parts = (influences[:, first : first + _AT_ONCE].toarray() for first in range(0, len(found.se), _AT_ONCE))
        under_design = np.concatenate([[], *map(self.design.variances, parts)])
        one_by_one = np.maximum(influences.power(2).sum(axis=0), 1e-300)
        of_persons = np.minimum(one_by_one, found.se**2) if self._in_full else found.se**2
        return found.with_errors(np.sqrt(found.se**2 + of_persons * (under_design / one_by_one - 1)))
