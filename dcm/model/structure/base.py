"""What a structure offers to the engines and to inference."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.covariates import Support
from dcm.model.structure.structure_scores import ClassScores, DrawnScores


class Tiles(NamedTuple):
    """A chain's persons, as a structure's part of a sweep meets them."""

    persons: Any  # kernels.sampler.flips.Persons
    shards: list[int]  # bounds, in tiles
    n_groups: int
    rng: np.random.Generator
    keys: Iterator[int]  # of the kernels' random numbers
    each_shard: Callable[[Callable[[int], None]], None]  # shares a call for every shard among the threads


class Sweeper(ABC):
    """A structure's part of one chain. `attributes` is (G, size)."""

    kernel: Any  # moves the profiles of a range of tiles

    @abstractmethod
    def arguments(self, attributes: np.ndarray, counting: bool) -> list[tuple[Any, ...]]:
        """For each shard, what the kernel takes beyond the common arguments."""

    def summarise(self, attributes: np.ndarray, shard: int) -> None:  # noqa: B027
        """What `draw` needs of a shard that has just moved. Doing it within the sweep spares the threads a wait."""

    @abstractmethod
    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        """Draw new parameters given the profiles."""

    def count_plainly(self) -> None:  # noqa: B027
        """From now on take no shortcut in counting, as `maximise` needs, and as an exact draw under weights does."""

    @abstractmethod
    def maximise(self, attributes: np.ndarray, out: np.ndarray) -> None:
        """In place of `draw`: the parameters that fit the profiles best under the prior, or a step toward them."""

    def memory(self) -> list[np.ndarray]:
        """What it carries from one draw to the next."""
        return []


class Structure(ABC):
    """A family of distributions over profiles. `p` is one group's vector of `size` parameters."""

    name: ClassVar[str]
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # of a parameter
    most_listed: ClassVar[int] = MAX_ENUMERATED_ATTRIBUTES  # up to which K listing the classes costs little
    takes_covariates: ClassVar[bool] = False
    size: int
    n_free: int
    n_shares = 0  # `size` where the M-step is to scale the class sizes to sum 1, which the compiled loop can do
    cost: float  # of an M-step, roughly, in the units of Likelihood.cost
    call_cost: ClassVar[float] = 0  # the part of `cost` that does not recur for each value of the covariates
    sweep_cost: float  # of a person, in entries of Q

    def __init__(
        self, q: QMatrix, prerequisites: np.ndarray, n_persons: float, covariates: tuple[str, ...] = ()
    ) -> None:
        """`n_persons`, those of a group, sets the scale of a prior."""
        self.covariates = covariates
        self.q, self.prerequisites, self.n_persons, self.k = q, prerequisites, n_persons, q.n_attributes
        self.order = np.arange(self.k)  # of the attributes in the samplers

    @classmethod  # noqa: B027
    def check_size(cls, k: int, n_groups: int) -> None:
        """Refuse a size that it cannot hold."""

    @abstractmethod
    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Neutral parameters, or random ones."""

    @abstractmethod
    def labels(self) -> list[str]:
        """A name for each parameter."""

    def signature(self) -> tuple[str, ...]:
        """Equal for structures whose parameters mean the same."""
        return self.name, str(self.size), *self.q.attributes, str(np.argwhere(self.prerequisites).tolist())

    @abstractmethod
    def notes(self, sampled: bool) -> list[str]:
        """Sentences on its prior, under a sampler or else under EM."""

    @abstractmethod
    def class_probabilities(self, p: np.ndarray) -> np.ndarray:
        """(C,)"""

    def log_probabilities(self, p: np.ndarray, profiles: np.ndarray, traits: np.ndarray) -> np.ndarray:
        """(n,) of (n, K) profiles, given their traits where it has one."""
        return np.log(self.class_probabilities(p)[profiles @ (1 << np.arange(self.k))])

    def among(self, support: Support) -> Structure:
        """For a population whose covariates have this distribution."""
        return self

    def given(self, p: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """(U, C) class probabilities of persons with these (U, D) covariates."""
        return np.tile(self.class_probabilities(p), (len(covariates), 1))

    def maximise_given(self, p: np.ndarray, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """`maximise` for such persons' (U, C) counts."""
        return self.maximise(p, counts.sum(axis=0))

    def draw_given(self, p: np.ndarray, covariates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`draw_profiles` for such persons."""
        return self.draw_profiles(p, len(covariates), rng)

    @abstractmethod
    def draw_profiles(self, p: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, K) uint8."""

    @abstractmethod
    def opposite(self, p: np.ndarray, attribute: int) -> np.ndarray:
        """The parameters, on the last axis, of the distribution in which an attribute's 0 and 1 have changed places."""

    @abstractmethod
    def contains(self, other: Structure) -> bool:
        """Whether every distribution of another family is one of this, or a limit of them."""

    def unpooled(self) -> Structure:
        """The same family without a prior that pulls its parameters together. It is `self` where there is none."""
        return self

    def has_gaps(self, p: np.ndarray) -> bool:
        """Whether some permitted classes are empty, so that single flips may not reach all others."""
        return False

    @abstractmethod
    def maximise(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Parameters under which the (C,) expected class sizes, with the prior, are at least as likely."""

    def log_prior(self, p: np.ndarray) -> float:
        return 0.0

    @abstractmethod
    def sweeper(self, tiles: Tiles) -> Sweeper: ...

    @abstractmethod
    def jacobian(self, p: np.ndarray) -> np.ndarray:
        """(C, n_free) derivatives of the class probabilities."""

    @abstractmethod
    def class_scores(self, p: np.ndarray, classes: np.ndarray, shares: np.ndarray, n: int, hold: bool) -> ClassScores:
        """Over the permitted classes, which have these shares of n persons. With `hold`, empty ones stay empty."""

    @abstractmethod
    def drawn_scores(self, p: np.ndarray, population: np.ndarray) -> DrawnScores:
        """For drawn profiles. `population` (n, K) is a sample of the distribution."""
