"""This module computes transitions between occasions and effects of covariates, in the population of a model.

    gain   = P(α_after = 1 | α_before = 0)        loss = P(α_after = 0 | α_before = 1)
    effect = the slope b in the logistic regression  logit P(α_k = 1 | x) ≈ a + bᵀx  that fits the population best

So they mean the same under every attribute distribution. Unlike the coefficients of a chain of regressions, they do not
depend on the order of Q's columns.
"""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import scipy

from dcm.engines.solution import Solution
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.statistics import (
    SIMULATED_PERSONS,
    Statistic,
    conditional_means,
    covariate_support,
    simulated_per_draw,
)
from dcm.inference.errors.uncertainty import Uncertainty
from dcm.model.covariates import covariance_of, undetermined
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.population import spaced

_MOST_DRAWS = 200
_NEWTON_STEPS = 50


class GroupValues(ABC):
    """This is the base of statistics that describe one group's population, such as the effects of covariates.

    A subclass computes the flat array `values` from the means of some 0/1 indicators of a profile.
    """

    values: np.ndarray

    @abstractmethod
    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        """Compute a group's statistic from the means of its m `indicators`, with a row for each covariate pattern."""

    @staticmethod
    @abstractmethod
    def indicators(model: Model, profiles: np.ndarray) -> np.ndarray:
        """Return the (n, m) 0/1 functions of (n, K) profiles from whose population means the statistic follows."""

    @abstractmethod
    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Return the statistic's influence function, with a row for each person of these profiles and covariates."""


class Transitions(GroupValues):
    """This holds the shares of non-masters who gain each attribute between occasions, and of masters who lose it.

    The gains come first, ordered by occasion and then by attribute, and the losses follow in the same order.
    """

    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        self._model = model
        moved, self._at_risk = np.split(covariate_support(model, group).shares @ means, 2)
        self._at_risk = np.maximum(self._at_risk, 1e-12)
        self.values = moved / self._at_risk

    @staticmethod
    def indicators(model: Model, profiles: np.ndarray) -> np.ndarray:
        past = model.q.coding.past
        before, after = profiles[:, past[past >= 0]], profiles[:, past >= 0]
        return np.hstack([before < after, before > after, before == 0, before == 1])

    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        moved, at_risk = np.hsplit(self.indicators(self._model, profiles), 2)
        return np.asarray((moved - at_risk * self.values) / self._at_risk)


class Effects(GroupValues):
    """This holds the slopes of each attribute's log odds of mastery on each covariate, in the covariate's own units."""

    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        assert model.covariates is not None
        points, shares = covariate_support(model, group)
        self._scale, x = model.covariates.scale, _with_constant(points)
        self._coefficients, means = np.zeros((means.shape[1], x.shape[1])), means.clip(1e-9, 1 - 1e-9)
        for _ in range(_NEWTON_STEPS):
            p = scipy.special.expit(x @ self._coefficients.T)
            curvature = (x.T * (shares * (p * (1 - p)).T)[:, None]) @ x + 1e-10 * np.eye(x.shape[1])
            self._inverse = np.linalg.inv(curvature)
            step = np.einsum("kij,jk->ki", self._inverse, x.T * shares @ (means - p))
            self._coefficients += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
            if np.abs(step).max() < 1e-6:
                break
        unknown = undetermined(covariance_of(points, shares))
        self.values = np.where(unknown, np.nan, self._coefficients[:, 1:] / self._scale).ravel()

    @staticmethod
    def indicators(model: Model, profiles: np.ndarray) -> np.ndarray:
        return profiles

    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        x = _with_constant(covariates)
        residuals = profiles - scipy.special.expit(x @ self._coefficients.T)
        moves = np.einsum("kij,nj->nki", self._inverse[:, 1:], x) * residuals[:, :, None] / self._scale
        return np.asarray(moves.reshape(len(x), -1))


def _with_constant(covariates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(covariates)), covariates])


class PopulationStatistic(Statistic):
    """This statistic holds every group's transitions between occasions or effects of covariates, as `kind` says.

    Under a posterior, the estimate describes the mixture of the populations of its draws.
    """

    describes_population = True

    def __init__(self, kind: type[GroupValues], model: Model, solution: Solution) -> None:
        self._kind, self._indicators = kind, partial(kind.indicators, model)
        self._points = spaced(solution.points(model), _MOST_DRAWS)
        self._groups, each = [], SIMULATED_PERSONS // len(self._points)
        for g in range(model.n_groups):
            means = [conditional_means(model, g, p, self._indicators, each, i) for i, p in enumerate(self._points)]
            self._groups.append(kind(model, g, np.mean(means, axis=0)))
        super().__init__(model, solution, np.array([group.values for group in self._groups]))

    def at(self, model: Model, parameters: Parameters, simulated: int = SIMULATED_PERSONS) -> np.ndarray:
        means = (conditional_means(model, g, parameters, self._indicators, simulated) for g in range(model.n_groups))
        return np.concatenate([self._kind(model, g, own).values for g, own in enumerate(means)])

    def linearised(self, covariance: Covariance) -> Uncertainty:
        roots = [covariance.root_of(g, group.influence) for g, group in enumerate(self._groups)]
        return Uncertainty.from_root(self.estimate, np.concatenate(roots))

    def posterior(self) -> Uncertainty | None:
        if self.solution.draws is None:
            return None
        draws = [self.at(self.model, point, simulated_per_draw(self.model)) for point in self._points]
        return Uncertainty.from_draws(np.array(draws), self.estimate)
