"""This module lets a sampler shrink free class probabilities toward a model with one trait, as far as the data allow.

    π ~ Dirichlet(w · centre),    where the centre is higher-order: logit P(α_k | θ) = b_k + a θ

The intercepts b, the slope a and the weight w are learnt for each group. The b, log a and log w have normal priors.
"""

from typing import Any

import numpy as np

from dcm import kernels
from dcm.model.structure.base import Sweeper, Tiles
from dcm.model.structure.regression import HigherOrder
from dcm.model.structure.saturated import ClassSweeper, Saturated

# These are the means and the variances of the normal priors.
_INTERCEPT, _LOG_SLOPE, _LOG_WEIGHT = (0.0, 3.0), (0.0, 1.0), (5.0, 4.0)
_NODES = 9  # The trait is integrated out over so many points.
_CLASSES_MOVED = 128  # An iteration moves up to three of the centre's values, but fewer beyond so many classes.


class Shrunk(Saturated):
    """In this distribution each class has a free probability, which a sampler shrinks toward a higher-order model.

    The amount of shrinkage is learnt from the data. The default estimator uses it.
    """

    def notes(self, sampled: bool) -> list[str]:
        return ["The class probabilities are shrunk toward one trait, by a learnt amount."]

    def sweeper(self, tiles: Tiles) -> Sweeper:
        return _ShrunkSweeper(self, tiles)


class _ShrunkSweeper(ClassSweeper):
    def __init__(self, structure: Shrunk, tiles: Tiles) -> None:
        super().__init__(structure, tiles)
        self.count_plainly()
        self._moves = 0
        self._n_moves = int(np.clip(_CLASSES_MOVED // (structure.size * tiles.n_groups), 1, 3))
        centre = HigherOrder(structure.q, structure.prerequisites, structure.n_persons)
        traits, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        prior = np.array([_INTERCEPT] * structure.k + [_LOG_SLOPE, _LOG_WEIGHT]).T.copy()
        # A chain starts with a weight of one person for each class, which holds the classes loosely.
        values = np.tile([*prior[0, :-1], np.log(structure.size)], (tiles.n_groups, 1))
        shares = np.zeros((tiles.n_groups, structure.size))
        self._centres = kernels.sampler.class_shrinkage.Centres(
            centre.regressions, centre.row_classes, traits, weights / weights.sum(), values, prior, shares
        )

    def memory(self) -> list[np.ndarray]:
        return [self._centres.values, self._centres.shares]

    def compiled_arguments(self, n: int) -> tuple[Any, Any, Any]:
        first_move, self._moves = self._moves, self._moves + n * self._n_moves
        return self._class_state(first_move, self._n_moves), self._centres, None

    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        kernels.sampler.class_shrinkage.draw_classes(
            self._centres, self.masses, self._moves, self._n_moves, out, next(self.tiles.keys)
        )
        self._moves += self._n_moves
