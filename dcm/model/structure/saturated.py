"""This module holds the saturated distribution, with a free probability π_c for each class that the hierarchy permits.

With n_c persons in class c, the M-step sets π_c = n_c / Σ n, and a sampler draws π ~ Dirichlet(n + 1).
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dcm import kernels
from dcm.data import QMatrix, all_profiles, permitted, profile_labels
from dcm.errors import InputError
from dcm.limits import MAX_EXACT_ATTRIBUTES
from dcm.model.structure.base import Structure, Sweeper, Tiles
from dcm.model.structure.structure_scores import MOST_FEATURES, ClassScores, DrawnScores, MomentScores, moments

MAX_CLASS_PARAMETERS = 1 << 22  # This counts the classes of all groups together.


class Saturated(Structure):
    """In this distribution of profiles every permitted class has its own probability, and these sum to 1."""

    name = "saturated"
    limits = (0.0, 1.0)
    most_listed = MAX_EXACT_ATTRIBUTES

    def __init__(
        self, q: QMatrix, prerequisites: np.ndarray, n_persons: float, covariates: tuple[str, ...] = ()
    ) -> None:
        super().__init__(q, prerequisites, n_persons)
        self.size = self.n_shares = 1 << self.k
        self.n_free, self.cost, self.sweep_cost = int(self.permitted.sum()) - 1, self.size, 4 * self.k

    @classmethod
    def check_size(cls, k: int, n_groups: int) -> None:
        if k > MAX_EXACT_ATTRIBUTES or n_groups << k > MAX_CLASS_PARAMETERS:
            raise InputError(
                f"K = {k} is too large for saturated attributes, which keep a probability for each of 2^K classes: the "
                f"limits are K = {MAX_EXACT_ATTRIBUTES}, and {MAX_CLASS_PARAMETERS:,} classes over all groups. "
                "Use attributes pairwise or higher_order."
            )

    @cached_property
    def permitted(self) -> np.ndarray:
        """This mask marks the classes that have all prerequisites of each of their attributes."""
        if not self.prerequisites.any():
            return np.ones(self.size, dtype=bool)
        return permitted(all_profiles(self.k), self.prerequisites)

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        if rng is None:
            return self.permitted / (self.n_free + 1)
        shares = self.permitted * rng.standard_exponential(self.size)
        return shares / shares.sum()

    def labels(self) -> list[str]:
        return profile_labels(all_profiles(self.k))

    def notes(self, sampled: bool) -> list[str]:
        return ["The class probabilities have a Dirichlet(1) prior."] if sampled else []

    def class_probabilities(self, p: np.ndarray) -> np.ndarray:
        return p

    def draw_profiles(self, p: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        classes = rng.choice(self.size, n, p=p / p.sum()).astype("<u4")
        return np.unpackbits(classes.view(np.uint8).reshape(n, 4), axis=1, count=self.k, bitorder="little")

    def opposite(self, p: np.ndarray, attribute: int) -> np.ndarray:
        return p[..., np.arange(self.size) ^ (1 << attribute)]

    def contains(self, other: Structure) -> bool:
        return not other.covariates and bool((other.prerequisites >= self.prerequisites).all())

    def has_gaps(self, p: np.ndarray) -> bool:
        return bool(p[self.permitted].min() * self.size < 1e-4)

    def maximise(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        shares = np.empty(self.size)
        kernels.mstep.closed_form.normalise(counts, shares, self.size)
        return shares

    def sweeper(self, tiles: Tiles) -> Sweeper:
        return ClassSweeper(self, tiles)

    def jacobian(self, p: np.ndarray) -> np.ndarray:
        derivatives = np.zeros((self.size, self.n_free))
        derivatives[np.flatnonzero(self.permitted)[:-1], np.arange(self.n_free)] = 1
        derivatives[-1] = -1
        return derivatives

    def class_scores(self, p: np.ndarray, classes: np.ndarray, shares: np.ndarray, n: int, hold: bool) -> ClassScores:
        free = np.flatnonzero(shares * n > (0.01 if hold else -1))
        free = free[free != shares.argmax()]
        # Too many classes for the sample are stood in for by the moments of single attributes and of pairs.
        if len(free) > min(MOST_FEATURES, max(n / 4, 64)):
            return ClassScores(moments(all_profiles(self.k)[classes]).astype(float))
        if len(shares) <= 64:
            values = np.diag(1 / shares)[:, free]
        else:
            values = scipy.sparse.csr_array((1 / shares[free], (free, np.arange(len(free)))), (len(shares), len(free)))
        reported = np.append(free, shares.argmax())
        return ClassScores(values, classes[reported], np.eye(len(free) + 1, len(free)) - shares[reported, None])

    def drawn_scores(self, p: np.ndarray, population: np.ndarray) -> DrawnScores:
        return MomentScores(population)


class ClassSweeper(Sweeper):
    """This part of a sampler redraws the persons' profiles, and then a free probability for each class.

    `masses` holds the classes' sizes, for each thread's share of the persons and each group.
    """

    def __init__(self, structure: Saturated, tiles: Tiles) -> None:
        self.kernel, self.tiles = kernels.sampler.class_sampler.sweep, tiles
        self._permitted = np.zeros(max(structure.size, 16), dtype=np.uint8)
        self._permitted[: structure.size] = structure.permitted
        self.masses = np.zeros((len(tiles.shards) - 1, tiles.n_groups, len(self._permitted)))
        self._pi = np.zeros(self.masses.shape[1:], dtype=np.float32)
        self._counting = [(self._pi, masses) for masses in self.masses]
        self._moving = [(self._pi, masses[:0]) for masses in self.masses]
        self._structure, self._is_plain = structure, False

    def count_plainly(self) -> None:
        self._counting, self._is_plain = self._moving, True

    def summarise(self, attributes: np.ndarray, shard: int) -> None:
        if self._is_plain:
            first, last = self.tiles.shards[shard : shard + 2]
            kernels.sampler.class_sampler.count_classes(
                self.tiles.persons, self._structure.k, first, last, self.masses[shard]
            )

    def _take_shapes(self) -> np.ndarray:
        """Give each group's Dirichlet posterior parameters for the class probabilities, and reset the class counts."""
        shapes = (self.masses.sum(axis=0) + self._permitted)[:, : self._structure.size]
        self.masses[:] = 0
        return shapes

    def maximise(self, attributes: np.ndarray, out: np.ndarray) -> None:
        """Write into `out` the class probabilities that fit the present profiles, with one person added to each class.

        That is the posterior mode on the scale of the logits. Without the addition, an empty class would stay empty.
        """
        shapes = self._take_shapes()
        np.divide(shapes, shapes.sum(axis=1, keepdims=True), out=out)

    def arguments(self, attributes: np.ndarray, counting: bool) -> list[tuple[Any, ...]]:
        self._pi[:, : attributes.shape[1]] = attributes
        return self._counting if counting else self._moving

    def compiled_arguments(self, n: int) -> tuple[Any, Any, Any] | None:
        return None if self._is_plain else (self._class_state(0, 0), None, None)

    def _class_state(self, first_move: int, n_moves: int) -> Any:
        return kernels.sampler.iterations.ClassState(self._pi, self.masses, self._permitted, first_move, n_moves)

    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        if self._is_plain:
            gammas = self.tiles.rng.standard_gamma(self._take_shapes())
            np.divide(gammas, gammas.sum(axis=1, keepdims=True), out=out)
        else:
            kernels.sampler.class_sampler.draw_classes(self.masses, self._permitted, out, next(self.tiles.keys))
