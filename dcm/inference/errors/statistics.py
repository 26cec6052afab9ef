"""This module defines the statistics of a fitted model that have standard errors.

A `Statistic` says how it is computed from a set of parameters, and how it moves with them. That is all which any source
of errors needs, so a new statistic gets errors from draws, information, replicates and the bootstrap at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dcm.data import all_profiles
from dcm.engines.solution import Solution
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.refits import Refit
from dcm.inference.errors.uncertainty import Uncertainty
from dcm.model.covariates import Support
from dcm.model.model import Model
from dcm.model.parameters import Parameters

SIMULATED_PERSONS = 400_000  # So many give one precise value, where the classes are too many to list.
_MOST_LISTED_ATTRIBUTES = 10


class TraceSummary(NamedTuple):
    """This small summary of a sampler's draws is enough to give the items' errors and intervals."""

    limits: np.ndarray  # Its three rows hold the success probabilities' SDs and their two 95% limits.
    roots: np.ndarray  # In each item's rows, this holds a root of the covariance of the item's probabilities.


class Statistic(ABC):
    """This is the base of all that can get standard errors: a flat array of values that follow from the parameters."""

    is_by_group = True  # The values are those of the first group, then of the second, and so on.
    describes_population = False  # The values are shares or slopes that all of a group's persons bear on.

    def __init__(self, model: Model, solution: Solution, estimate: np.ndarray) -> None:
        self.model, self.solution, self.estimate = model, solution, estimate.ravel()

    @abstractmethod
    def at(self, model: Model, parameters: Parameters, simulated: int = SIMULATED_PERSONS) -> np.ndarray:
        """Compute the values at these parameters, from about `simulated` persons if they cannot be exact."""

    @abstractmethod
    def linearised(self, covariance: Covariance) -> Uncertainty:
        """Carry the parameters' covariance over to the values, by the delta method."""

    @abstractmethod
    def posterior(self) -> Uncertainty | None:
        """Return the spread of the values in the solution's draws, or None if the sampler did not keep enough."""

    def of_refit(self, refit: Refit) -> np.ndarray:
        """Compute the values in a fit to resampled or reweighted persons."""
        return self.at(refit.model(self.model), refit.parameters)

    def determined(self, covariance: Callable[[], Covariance]) -> np.ndarray:
        """Say which values the data determine. The others stay put in every refit, which would look like certainty."""
        return ~np.isnan(self.linearised(covariance()).se)


def _kept_trace(solution: Solution, columns: slice) -> np.ndarray:
    """Return some columns of a sampler's trace after its burn-in, with the chains one after another."""
    assert solution.trace is not None
    return np.concatenate(solution.trace[:, solution.burn_in :, columns])


class CellProbabilities(Statistic):
    """This statistic holds the distinct success probabilities of all items, one item after another."""

    is_by_group = False

    def __init__(self, model: Model, solution: Solution) -> None:
        super().__init__(model, solution, self.at(model, solution.parameters))

    def at(self, model: Model, parameters: Parameters, simulated: int = SIMULATED_PERSONS) -> np.ndarray:
        return np.asarray(parameters.eta[model.items.counted])

    def linearised(self, covariance: Covariance) -> Uncertainty:
        return Uncertainty.from_root(self.estimate, np.where(covariance.estimable[:, None], covariance.root, np.nan))

    def posterior(self) -> Uncertainty:
        items, draws = self.model.items, _kept_trace(self.solution, slice(len(self.estimate)))
        is_fixed = items.constraints.fixed[items.item_of[items.counted]]
        found = Uncertainty.from_draws(np.where(is_fixed, self.estimate, draws), self.estimate)
        return found.with_errors(np.where(is_fixed, 0, found.se))


class MasteryRates(Statistic):
    """This statistic holds each group's share of masters of each attribute, given as a (groups, attributes) array."""

    describes_population = True

    def at(self, model: Model, parameters: Parameters, simulated: int = SIMULATED_PERSONS) -> np.ndarray:
        return np.concatenate(
            [
                covariate_support(model, g).shares @ conditional_means(model, g, parameters, np.asarray, simulated)
                for g in range(model.n_groups)
            ]
        )

    def of_refit(self, refit: Refit) -> np.ndarray:
        return refit.rates.ravel()

    def linearised(self, covariance: Covariance) -> Uncertainty:
        return Uncertainty.from_root(self.estimate, np.concatenate(covariance.rate_root))

    def posterior(self) -> Uncertainty | None:
        rates = self.solution.rates
        return None if rates is None else Uncertainty.from_draws(rates.reshape(len(rates), -1), self.estimate)


class AttributeParameters(Statistic):
    """This statistic holds each group's class probabilities, or the regression coefficients that stand for them."""

    def __init__(self, model: Model, solution: Solution) -> None:
        super().__init__(model, solution, solution.parameters.attributes)

    def at(self, model: Model, parameters: Parameters, simulated: int = SIMULATED_PERSONS) -> np.ndarray:
        return parameters.attributes.ravel()

    def linearised(self, covariance: Covariance) -> Uncertainty:
        return Uncertainty.from_errors(self.estimate, covariance.attribute_se.ravel())

    def posterior(self) -> Uncertainty | None:
        draws = _kept_trace(self.solution, slice(int(self.model.items.counted.sum()), None))
        if not draws.size and self.solution.draws is not None:
            draws = self.solution.draws[:, len(self.solution.parameters.eta) :]
        return Uncertainty.from_draws(draws, self.estimate) if draws.size else None

    def determined(self, covariance: Callable[[], Covariance]) -> np.ndarray:
        """Mark all parameters of the attribute distribution as determined, so that all keep their errors from refits.

        Refits also move the parameters that an information matrix has to hold fixed.
        """
        return np.ones(len(self.estimate), dtype=bool)


def covariate_support(model: Model, group: int) -> Support:
    """Return the points that stand for a group's covariates. A model without covariates has one empty point."""
    return Support(np.zeros((1, 0)), np.ones(1)) if model.covariates is None else model.covariates.supports[group]


def conditional_means(
    model: Model,
    group: int,
    parameters: Parameters,
    indicators: Callable[[np.ndarray], np.ndarray],
    simulated: int,
    seed: int = 0,
) -> np.ndarray:
    """Return the (points, m) means of some 0/1 `indicators` of a profile, at each point of a group's covariates.

    They are exact where the classes are few. Otherwise they come from simulated persons, and equal seeds keep the
    noise small in the differences between two sets of parameters.
    """
    structure, own, points = model.structure, parameters.attributes[group], covariate_support(model, group).points
    if structure.k <= _MOST_LISTED_ATTRIBUTES or structure.n_shares:
        return np.asarray(structure.given(own, points) @ indicators(all_profiles(structure.k)))
    each = -(-simulated // len(points))
    profiles = structure.draw_given(own, points.repeat(each, axis=0), np.random.default_rng((seed, 10)))
    return np.asarray(indicators(profiles).reshape(len(points), each, -1).sum(axis=1, dtype=np.int32) / each)


def simulated_per_draw(model: Model) -> int:
    """Return how many simulated persons keep the noise of a draw's values small beside the posterior's spread."""
    return int(np.clip(2 * model.structure.n_persons, 4000, 20_000))
