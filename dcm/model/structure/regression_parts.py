"""A chain of regressions in the samplers, and its scores for drawn profiles."""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from dcm import kernels
from dcm.model.structure.base import Sweeper, Tiles
from dcm.model.structure.structure_scores import MOST_FEATURES, DrawnScores

if TYPE_CHECKING:
    from dcm.model.structure.regression import Regression

_LOOSE_DRAWS = 100  # of the burn-in, in which intercepts are hardly pooled


class RegressionSweeper(Sweeper):
    def __init__(self, family: Regression, tiles: Tiles) -> None:
        self.kernel, self.family, self.tiles = kernels.sampler.logistic_sampler.sweep, family, tiles
        self._draws = np.zeros((), int)
        self._priors: list[np.ndarray] = []
        (k, width), size = family.uses.shape, family.size
        indices = np.full((k, width), -1)
        indices[family.rows, family.predictors] = np.arange(size)
        self._links = np.ascontiguousarray(indices[:, family.attribute_columns].T)
        involved = family.uses + np.eye(k, width, family.attribute_columns.start)
        self._pairs = np.ascontiguousarray(np.argwhere(np.tril(involved.T @ involved)))
        self._scores = list(np.empty((len(tiles.shards) - 1, tiles.n_groups, size + k + len(self._pairs))))
        shapes = (width, width), (size, width), (size,), (2, k)
        self._moves = [tuple(np.empty(shape) for shape in shapes) for _ in range(tiles.n_groups)]

    def memory(self) -> list[np.ndarray]:
        return [self._draws]

    def arguments(self, attributes: np.ndarray, counting: bool) -> list[tuple[Any, ...]]:
        return [(attributes, self.family.regressions, self._links)] * len(self._scores)

    def _score(self, attributes: np.ndarray, pairs: np.ndarray, shard: int) -> None:
        first, last = self.tiles.shards[shard : shard + 2]
        regressions, out = self.family.regressions, self._scores[shard]
        kernels.sampler.logistic_draws.score(self.tiles.persons, regressions, attributes, first, last, pairs, out)

    def _summed(self) -> np.ndarray:
        return reduce(np.add, self._scores)

    def summarise(self, attributes: np.ndarray, shard: int) -> None:
        self._score(attributes, self._pairs, shard)

    def maximise(self, attributes: np.ndarray, out: np.ndarray) -> None:
        for p, scores, new in zip(attributes, self._summed(), out, strict=True):
            kernels.mstep.logistic_ascent.ascend(
                self.family.regressions, p, scores, self._pairs, self.family.prior(p), new
            )

    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        count, draws, regressions = int(self._draws), kernels.sampler.logistic_draws, self.family.regressions
        if count % self.family.prior_interval == 0 or not self._priors:
            floor = float(count < _LOOSE_DRAWS)
            self._priors = [self.family.pooling.draw(p, self.tiles.rng, floor) for p in attributes]
        self._draws[()] = count + 1
        groups, keys = list(zip(attributes, self._priors, self._moves, out, strict=True)), self.tiles.keys
        for (p, prior, move, new), scores in zip(groups, self._summed(), strict=True):
            draws.propose(regressions, p, scores, self._pairs, prior, move, new, next(keys))
        self.tiles.each_shard(partial(self._score, out, self._pairs[:0]))
        for (p, prior, move, new), scores in zip(groups, self._summed(), strict=True):
            draws.settle(regressions, p, scores, prior, move, new, next(keys))


class RegressionScores(DrawnScores):
    """A residual times a predictor. Too many slopes are held fixed.

    The covariates' own distribution is estimated too, so their deviations from its means are further scores.
    """

    def __init__(self, family: Regression, p: np.ndarray) -> None:
        self._family, self._p = family, p
        free = np.flatnonzero(~family.is_slope | family.is_own | (family.size <= MOST_FEATURES))
        covariates = np.arange(family.attribute_columns.stop, family.uses.shape[1])
        super().__init__(
            len(free) + len(covariates), free, precision=np.pad(family.prior(p)[1][free], (0, len(covariates)))
        )
        self.rows = np.append(family.rows[free], np.full(len(covariates), family.k))  # a last row of ones
        self.columns = np.append(family.predictors[free], covariates)
        self.centre = np.append(np.zeros(len(free)), family.support.shares @ family.support.points).astype(np.float32)

    def factors(
        self, profiles: np.ndarray, traits: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ordered = profiles.take(self._family.order, axis=1)
        predictors, probabilities = self._family.regress(self._p, ordered, traits, covariates)
        residuals = np.ones((len(ordered), self._family.k + 1), dtype=np.float32)
        residuals[:, :-1] = ordered - probabilities
        return residuals, predictors.astype(np.float32)

    def curvature(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        result, variances = np.zeros((self.size, self.size)), np.abs(left) * (1 - np.abs(left)) * weights[:, None]
        variances[:, -1] = weights
        for row in range(left.shape[1]):
            at = np.flatnonzero(self.rows == row)
            own = right[:, self.columns[at]] - self.centre[at]
            result[at[:, None], at] = (own.T * variances[:, row]) @ own
        return result
