"""This module says what a distribution of profiles, called a structure, must offer to the engines and to inference.

To add a structure, subclass `Structure` or `Regression`, and list it in `STRUCTURES` of `dcm/model/model.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.kernels.keys import Keys
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.made_up_points import Support
from dcm.model.structure.structure_scores import ClassScores, DrawnScores


class Tiles(NamedTuple):
    """A sampler hands this record to the distribution of profiles: its persons, random numbers and threads.

    The persons are stored in blocks of equal size, which are called tiles.
    """

    persons: Any  # This is the kernels' record `Persons`, which holds the present profiles.
    shards: list[int]  # These are the bounds of the shards, counted in tiles. A shard is one thread's piece of work.
    n_groups: int
    rng: np.random.Generator
    keys: Keys  # These seed the random numbers of the kernels.
    each_shard: Callable[[Callable[[int], None]], None]  # It calls a function for every shard, on several threads.


class Sweeper(ABC):
    """This part of a sampler redraws the persons' profiles, and then the parameters of their distribution.

    In all methods, `attributes` holds the present values of those parameters, with a row for each group.
    """

    kernel: Any  # This compiled function redraws the profiles in a range of tiles.

    @abstractmethod
    def arguments(self, attributes: np.ndarray, counting: bool) -> list[tuple[Any, ...]]:
        """Give for each thread's share of the persons the further arguments of the kernel that redraws their profiles.

        `counting` says that the parameters are drawn next, so that the kernel must also count the profiles.
        """

    def summarise(self, attributes: np.ndarray, shard: int) -> None:  # noqa: B027
        """Sum up what the parameters' next draw needs from one thread's persons, whose profiles were just redrawn."""

    @abstractmethod
    def draw(self, attributes: np.ndarray, out: np.ndarray) -> None:
        """Draw new parameters of the profiles' distribution into `out`, given the persons' present profiles."""

    def compiled_arguments(self, n: int) -> tuple[Any, Any, Any] | None:
        """Give this distribution's state for n draws in one compiled call, or None if its draws need Python.

        The three parts are the arguments `classes`, `centres` and `regressions` of the kernel `draw_path`.
        """
        return None

    def count_plainly(self) -> None:  # noqa: B027
        """From now on count the persons in each class exactly, and not by random weights that save a later draw.

        `maximise` needs such counts, and so does an exact draw under weights.
        """

    @abstractmethod
    def maximise(self, attributes: np.ndarray, out: np.ndarray) -> None:
        """Write into `out` the parameters that best fit the present profiles under the prior, or a step toward them."""

    def memory(self) -> list[np.ndarray]:
        """Give the arrays of sampler state, other than the parameters, that a chain needs in order to resume."""
        return []


class Structure(ABC):
    """This is the base of the families of distributions over profiles. In its methods, `p` is a group's parameters.

    `prerequisites` is true at [a, b] where attribute a is a prerequisite of b. `n_persons` is the size of a typical
    group, which sets the scale of a prior. `covariates` names the D predictors of the attributes.
    """

    name: ClassVar[str]
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # Every parameter lies between these.
    most_listed: ClassVar[int] = MAX_ENUMERATED_ATTRIBUTES  # Up to this K, going through all classes costs little.
    takes_covariates: ClassVar[bool] = False
    size: int  # This is the length of `p`.
    n_free: int  # This is the number of free parameters.
    n_shares = 0  # This is `size` if the M-step only scales the classes' counts to sum 1, as compiled EM can do.
    cost: float  # This is the rough cost of an M-step, in the units of `Likelihood.cost`.
    call_cost: ClassVar[float] = 0  # This part of `cost` does not recur for each value of the covariates.
    sweep_cost: float  # This is the rough cost of a person in a sweep, where each 1 in Q costs 1.

    def __init__(
        self, q: QMatrix, prerequisites: np.ndarray, n_persons: float, covariates: tuple[str, ...] = ()
    ) -> None:
        self.covariates = covariates
        self.q, self.prerequisites, self.n_persons, self.k = q, prerequisites, n_persons, q.n_attributes
        self.order = np.arange(self.k)  # The samplers go through the attributes in this order.

    @classmethod  # noqa: B027
    def check_size(cls, k: int, n_groups: int) -> None:
        """Raise an InputError if this family of profile distributions cannot hold k attributes in so many groups."""

    @abstractmethod
    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Give starting parameters for one group's distribution of profiles: neutral without `rng`, random with it."""

    @abstractmethod
    def labels(self) -> list[str]:
        """Give a name for each parameter, for tables of estimates and of diagnostics."""

    def signature(self) -> tuple[str, ...]:
        """Give a value that is equal for two distributions of profiles only if their parameters mean the same."""
        return self.name, str(self.size), *self.q.attributes, str(np.argwhere(self.prerequisites).tolist())

    @abstractmethod
    def notes(self, sampled: bool) -> list[str]:
        """Give sentences for the user on this distribution's prior: a sampler's if `sampled`, and else EM's."""

    @abstractmethod
    def class_probabilities(self, p: np.ndarray) -> np.ndarray:
        """Give the probability of each of the 2^K classes, under the distribution's parameters `p`."""

    def log_probabilities(self, p: np.ndarray, profiles: np.ndarray, traits: np.ndarray) -> np.ndarray:
        """Give the log probability of each of (n, K) profiles, given any higher-order `traits` of their n persons."""
        return np.log(self.class_probabilities(p)[profiles @ (1 << np.arange(self.k))])

    def among(self, support: Support) -> Structure:
        """Give this family of profile distributions for a population whose covariates follow `support`."""
        return self

    def given(self, p: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Give the (U, 2^K) class probabilities of persons with these (U, D) covariates."""
        return np.tile(self.class_probabilities(p), (len(covariates), 1))

    def maximise_given(self, p: np.ndarray, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Do the M-step from the (U, 2^K) expected class sizes of persons with these (U, D) covariates."""
        return self.maximise(p, counts.sum(axis=0))

    def draw_given(self, p: np.ndarray, covariates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a profile for each of the persons with these (U, D) covariates."""
        return self.draw_profiles(p, len(covariates), rng)

    @abstractmethod
    def draw_profiles(self, p: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw n profiles, as uint8 of shape (n, K)."""

    @abstractmethod
    def opposite(self, p: np.ndarray, attribute: int) -> np.ndarray:
        """Give the parameters, on the last axis, of the distribution with an attribute's 0 and 1 exchanged."""

    def trait_slopes(self) -> np.ndarray:
        """Give the places of the slopes on a continuous trait, which give the same model if all signs change."""
        return np.zeros(0, int)

    @abstractmethod
    def contains(self, other: Structure) -> bool:
        """Tell whether the `other` family of profile distributions is nested in this one, if only as a limit."""

    def unpooled(self) -> Structure:
        """Give this family of profile distributions without any prior that shrinks its parameters together."""
        return self

    def has_gaps(self, p: np.ndarray) -> bool:
        """Tell whether some permitted classes are nearly empty under the parameters `p`.

        A sampler that changes one attribute at a time may then fail to reach all the other classes.
        """
        return False

    @abstractmethod
    def maximise(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Do the M-step from the (2^K,) expected class sizes. The result fits them, with the prior, no worse than p."""

    def log_prior(self, p: np.ndarray) -> float:
        """Give the log density of the prior that EM uses, up to a constant."""
        return 0.0

    @abstractmethod
    def sweeper(self, tiles: Tiles) -> Sweeper:
        """Make the part of a new Markov chain that redraws the persons' profiles and this distribution's parameters."""

    @abstractmethod
    def jacobian(self, p: np.ndarray) -> np.ndarray:
        """Give the (2^K, n_free) derivatives of the class probabilities by the free parameters."""

    @abstractmethod
    def class_scores(self, p: np.ndarray, classes: np.ndarray, shares: np.ndarray, n: int, hold: bool) -> ClassScores:
        """Give the derivatives of the log probabilities of the permitted `classes`, for the information matrix.

        The classes have these `shares` of n persons. Under `hold`, those that are empty count as fixed at 0.
        """

    @abstractmethod
    def drawn_scores(self, p: np.ndarray, population: np.ndarray) -> DrawnScores:
        """Give an object that differentiates the log probability of any drawn profile, for the information matrix.

        It serves where the classes are too many to list. `population` is an (n, K) sample of the distribution.
        """
