"""Bundle a model with its sample, as the estimators take them."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dcm.data import Responses
from dcm.engines.counted_persons import subset
from dcm.engines.exact.likelihood import Likelihood
from dcm.model.given_values import Values
from dcm.model.model import Model
from dcm.model.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Problem:
    """A model and the sample to which it is fitted. A problem can be sent to a Dask worker, where it has one thread.

    Attributes
    ----------
    model : Model
        The items, the attribute distribution and their constraints.
    responses : Responses
        The persons who bear on the estimates.
    seed : int
        The seed of all starts and draws.
    threads : int
        The number of threads that the fit may use.
    first : Values or Parameters, optional
        The values that start 0 takes in place of random ones.
    """

    model: Model
    responses: Responses
    seed: int = 0
    threads: int = 1
    first: Values | Parameters | None = None
    _likelihoods: dict[int, Likelihood] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.model, self.responses, self.seed, 1, self.first)

    @property
    def likelihood(self) -> Likelihood:
        """The exact likelihood of the sample. Each thread gets its own, since a likelihood holds work space."""
        thread = threading.get_ident()
        if thread not in self._likelihoods:
            covariates = self.model.covariates_of(self.responses)
            self._likelihoods[thread] = Likelihood(self.model.q, self.responses, self.threads, covariates)
        return self._likelihoods[thread]

    def of_rows(self, rows: np.ndarray) -> "Problem":
        """Return the same problem for some of the persons, given as distinct and ascending rows."""
        is_whole = len(rows) == self.responses.n_persons
        return self if is_whole else replace(self, responses=subset(self.responses, rows))

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a random generator that depends only on the seed and on the integers that name its purpose."""
        return np.random.default_rng((self.seed, *purpose))

    def start(self, number: int) -> Parameters:
        """Return the starting parameters of this number, which depend only on the number and the seed.

        The items are random and monotone. Start 0 has a neutral attribute distribution, and takes any values that the
        user gave. Later starts have items that vary more, and a random attribute distribution.
        """
        model, rng = self.model, self.rng(0, number)
        eta = model.items.start(rng, 0.4 if number else 0.25)
        start = Parameters(eta, np.array([model.structure.start(rng if number else None)] * model.n_groups))
        if number or self.first is None:
            return start
        return self.first if isinstance(self.first, Parameters) else model.overlay(start, self.first, "start")
