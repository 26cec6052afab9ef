"""Saturated classes whose sampler shrinks them toward one trait, by as much as the data allow."""

import numpy as np

from dcm import kernels
from dcm.model.structure.base import Sweeper, Tiles
from dcm.model.structure.regression import HigherOrder
from dcm.model.structure.saturated import ClassSweeper, Saturated

_INTERCEPT, _LOG_SLOPE, _LOG_WEIGHT = (0.0, 3.0), (0.0, 1.0), (5.0, 4.0)  # means and variances of normal priors
_NODES = 9
_CLASSES_MOVED = 128  # an iteration moves as many of the centres' values as this many classes afford


class Shrunk(Saturated):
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
        values = np.tile([*prior[0, :-1], np.log(structure.size)], (tiles.n_groups, 1))  # loosely held at first
        shares = np.zeros((tiles.n_groups, structure.size))
        self._centres = kernels.sampler.class_shrinkage.Centres(
            centre.regressions, centre.row_classes, traits, weights / weights.sum(), values, prior, shares
        )

    def memory(self) -> list[np.ndarray]:
        return [self._centres.values, self._centres.shares]

    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        kernels.sampler.class_shrinkage.draw_classes(
            self._centres, self.masses, self._moves, self._n_moves, out, next(self.tiles.keys)
        )
        self._moves += self._n_moves
