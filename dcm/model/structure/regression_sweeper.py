"""This module is the part of a sampler that draws the coefficients of the attributes' logistic regressions.

Given the profiles, each attribute's coefficients have the posterior of a logistic regression. A Langevin step along
their score proposes new values, which are then accepted or refused by the rule of Metropolis and Hastings.
That needs two passes over the persons, of which the first is part of the sweep.
"""

from functools import partial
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
        self._draws, self._has_priors = np.zeros((), int), False
        (k, width), size, n_groups = family.uses.shape, family.size, tiles.n_groups
        indices = np.full((k, width), -1)
        indices[family.rows, family.predictors] = np.arange(size)
        links = np.ascontiguousarray(indices[:, family.attribute_columns].T)
        # The proposal's scale needs the sums of products of any two predictors that meet in a row.
        involved = family.uses + np.eye(k, width, family.attribute_columns.start)
        pairs = np.ascontiguousarray(np.argwhere(np.tril(involved.T @ involved)))
        scores = np.empty((len(tiles.shards) - 1, n_groups, size + k + len(pairs)))
        work = (np.empty((n_groups, *shape)) for shape in ((2, size), (width, width), (size, width), (size,), (2, k)))
        self._state = kernels.sampler.logistic_draws.RegressionState(
            family.regressions, links, pairs, scores, family.pooling.compiled, *work, None, None
        )

    def memory(self) -> list[np.ndarray]:
        return [self._draws]

    def arguments(self, attributes: np.ndarray, counting: bool) -> list[tuple[Any, ...]]:
        return [(attributes, self._state.model, self._state.links)] * len(self._state.scores)

    def _score(self, attributes: np.ndarray, pairs: np.ndarray, shard: int) -> None:
        """Sum the regressions' log-likelihoods and gradients over one thread's share of the persons, and keep them.

        The products of these `pairs` of predictors are summed too. `attributes` holds the coefficients.
        """
        first, last = self.tiles.shards[shard : shard + 2]
        regressions, out = self._state.model, self._state.scores[shard]
        kernels.sampler.logistic_draws.score(self.tiles.persons, regressions, attributes, first, last, pairs, out)

    def summarise(self, attributes: np.ndarray, shard: int) -> None:
        self._score(attributes, self._state.pairs, shard)

    def maximise(self, attributes: np.ndarray, out: np.ndarray) -> None:
        state = self._state
        for p, scores, new in zip(attributes, state.scores.sum(axis=0), out, strict=True):
            kernels.mstep.logistic_ascent.ascend(state.model, p, scores, state.pairs, self.family.prior(p), new)

    def _state_for(self, n: int) -> Any:
        """Give the kernels' state for the next n draws, with the random variates that their priors need."""
        pooling, first = self.family.pooling, int(self._draws)
        variates = np.empty((n, self.tiles.n_groups, len(pooling.pools), 2))
        floors = np.full(n, kernels.sampler.logistic_draws.KEEP_PRIOR)
        for i in range(n):
            if (first + i) % self.family.prior_interval == 0 or not self._has_priors:
                variates[i].flat = [pooling.variates(self.tiles.rng) for _ in range(self.tiles.n_groups)]
                floors[i], self._has_priors = first + i < _LOOSE_DRAWS, True
        self._draws += n
        return self._state._replace(variates=variates, floors=floors)

    def compiled_arguments(self, n: int) -> tuple[Any, Any, Any]:
        return None, None, self._state_for(n)

    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        draws, state, keys = kernels.sampler.logistic_draws, self._state_for(1), self.tiles.keys
        keys.upcoming = draws.propose(state, 0, attributes, out, keys.upcoming)
        self.tiles.each_shard(partial(self._score, out, state.pairs[:0]))
        keys.upcoming = draws.settle(state, attributes, out, keys.upcoming)
