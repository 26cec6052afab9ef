"""This module is the part of a sampler that draws the coefficients of the attributes' logistic regressions.

Given the profiles, each attribute's coefficients have the posterior of a logistic regression. A Langevin step along
their score proposes new values, which are then accepted or refused by the rule of Metropolis and Hastings.
That needs two passes over the persons, of which the first is part of the sweep.
"""

from functools import partial, reduce
from typing import Any

import numpy as np

from dcm import kernels
from dcm.model.structure.base import Sweeper, Tiles
from dcm.model.structure.regression_design import RegressionDesign

_LOOSE_DRAWS = 100  # During so many draws of the burn-in, the intercepts are hardly pooled.


class RegressionSweeper(Sweeper):
    """This part of a sampler redraws the persons' profiles, and then the coefficients of the attributes' regressions.

    It does so for all groups, and also draws the prior that shrinks the coefficients together.
    """

    def __init__(self, family: RegressionDesign, tiles: Tiles) -> None:
        self.kernel, self.family, self.tiles = kernels.sampler.logistic_sampler.sweep, family, tiles
        self._draws = np.zeros((), int)
        self._priors: list[np.ndarray] = []
        (k, width), size = family.uses.shape, family.size
        indices = np.full((k, width), -1)
        indices[family.rows, family.predictors] = np.arange(size)
        self._links = np.ascontiguousarray(indices[:, family.attribute_columns].T)
        # The proposal's scale needs the sums of products of any two predictors that meet in a row.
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
        """Sum the regressions' log-likelihoods and gradients over one thread's share of the persons, and keep them.

        The products of these `pairs` of predictors are summed too. `attributes` holds the coefficients.
        """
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
