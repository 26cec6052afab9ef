"""Transitions and the effects of covariates. Both are properties of the population that a model implies.

So they mean the same under every structure, and do not depend on the order of Q's columns, as the coefficients of a
chain of regressions do. Their errors come from a posterior's draws, from refits, or by the delta method.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import scipy

from dcm.data import all_profiles
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.replicate_refits import Refits
from dcm.model.covariates import Support, covariance_of, undetermined
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.population import spaced

_MOST_LISTED = 10  # attributes
_DRAWS = 200
_SIMULATED = 400_000  # persons, over all draws


class Derived(ABC):
    """Of one group. `values` is flat."""

    values: np.ndarray

    @abstractmethod
    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        """`means` (U, statistics) are at each point of the covariates' distribution."""

    @staticmethod
    @abstractmethod
    def statistics(model: Model, profiles: np.ndarray) -> np.ndarray:
        """What it needs of (n, K) profiles."""

    @abstractmethod
    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """(n, values): how the values move as a person like these joins the population."""


class Transitions(Derived):
    """The gains, by occasion and then attribute, and then the losses."""

    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        self._model = model
        moved, self._at_risk = np.split(_support(model, group).shares @ means, 2)
        self._at_risk = np.maximum(self._at_risk, 1e-12)
        self.values = moved / self._at_risk

    @staticmethod
    def statistics(model: Model, profiles: np.ndarray) -> np.ndarray:
        each = model.q.once.n_attributes
        before, after = profiles[:, :-each], profiles[:, each:]
        return np.hstack([before < after, before > after, before == 0, before == 1])

    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        moved, at_risk = np.hsplit(self.statistics(self._model, profiles), 2)
        return (moved - at_risk * self.values) / self._at_risk


class Effects(Derived):
    """By attribute and then covariate: the slopes of the logistic regression of mastery on the covariates."""

    def __init__(self, model: Model, group: int, means: np.ndarray) -> None:
        assert model.covariates is not None
        points, shares = _support(model, group)
        self._scale, x = model.covariates.scale, _with_constant(points)
        self._coefficients, means = np.zeros((means.shape[1], x.shape[1])), means.clip(1e-9, 1 - 1e-9)
        for _ in range(50):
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
    def statistics(model: Model, profiles: np.ndarray) -> np.ndarray:
        return profiles

    def influence(self, profiles: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        x = _with_constant(covariates)
        residuals = profiles - scipy.special.expit(x @ self._coefficients.T)
        return (np.einsum("kij,nj->nki", self._inverse[:, 1:], x) * residuals[:, :, None] / self._scale).reshape(
            len(x), -1
        )


def _with_constant(covariates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(covariates)), covariates])


def _support(model: Model, group: int) -> Support:
    return Support(np.zeros((1, 0)), np.ones(1)) if model.covariates is None else model.covariates.supports[group]


def _means(kind: type[Derived], model: Model, group: int, point: Parameters, n: int, seed: int) -> np.ndarray:
    """Over all classes, or over about n simulated persons. Equal seeds keep the noise of differences small."""
    structure, p, points = model.structure, point.attributes[group], _support(model, group).points
    if structure.k <= _MOST_LISTED or structure.n_shares:
        return structure.given(p, points) @ kind.statistics(model, all_profiles(structure.k))
    each = -(-n // len(points))
    profiles = structure.draw_given(p, points.repeat(each, axis=0), np.random.default_rng((seed, 10)))
    return kind.statistics(model, profiles).reshape(len(points), each, -1).sum(axis=1, dtype=np.int32) / each


def estimates(kind: type[Derived], model: Model, points: Sequence[Parameters]) -> list[Derived]:
    """For each group, of the mixture over the points."""
    points, found = spaced(points, _DRAWS), []
    for g in range(model.n_groups):
        means = [_means(kind, model, g, point, _SIMULATED // len(points), seed) for seed, point in enumerate(points)]
        found.append(kind(model, g, np.mean(means, axis=0)))
    return found


def _values(kind: type[Derived], model: Model, point: Parameters, n: int) -> np.ndarray:
    return np.array([kind(model, g, _means(kind, model, g, point, n, 0)).values for g in range(model.n_groups)])


def errors_by_draws(kind: type[Derived], model: Model, points: Sequence[Parameters]) -> np.ndarray:
    """(G, values), as are the other errors."""
    n = int(np.clip(2 * model.structure.n_persons, 4000, 20_000))
    return np.std([_values(kind, model, point, n) for point in spaced(points, _DRAWS)], axis=0, ddof=1)


def errors_by_refits(kind: type[Derived], refits: Refits) -> np.ndarray:
    values = [_values(kind, own.model(refits.model), own.parameters, _SIMULATED) for own in refits.fits]
    errors = np.linalg.norm(refits.root(values, _values(kind, refits.model, refits.parameters, _SIMULATED)), axis=2)
    return np.where(refits.design.group_dof[:, None] > 0, errors, np.nan)


def errors_by_slopes(found: list[Derived], covariance: Covariance) -> np.ndarray:
    assert covariance.root_of is not None
    return np.array([np.linalg.norm(covariance.root_of(g, own.influence), axis=1) for g, own in enumerate(found)])
