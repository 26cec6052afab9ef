"""A model with its sample, as the estimators take them. It can travel to a Dask worker."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dcm.data import Responses
from dcm.engines.exact.likelihood import Likelihood
from dcm.model.given_values import Values
from dcm.model.model import Model
from dcm.model.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    responses: Responses
    seed: int = 0
    threads: int = 1
    first: Values | Parameters | None = None  # what start 0 takes in place of random values
    _likelihoods: dict[int, Likelihood] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.model, self.responses, self.seed, 1, self.first)

    @property
    def likelihood(self) -> Likelihood:
        """The calling thread's own, since it holds work space."""
        thread = threading.get_ident()
        if thread not in self._likelihoods:
            covariates = self.model.covariates_of(self.responses)
            self._likelihoods[thread] = Likelihood(self.model.q, self.responses, self.threads, covariates)
        return self._likelihoods[thread]

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, *purpose))

    def start(self, number: int) -> Parameters:
        """Random monotone items. Start 0 has neutral attribute parameters; later ones vary more, and these too."""
        model, rng = self.model, self.rng(0, number)
        eta = model.items.start(rng, 0.4 if number else 0.25)
        start = Parameters(eta, np.array([model.structure.start(rng if number else None)] * model.n_groups))
        if number or self.first is None:
            return start
        return self.first if isinstance(self.first, Parameters) else model.overlay(start, self.first, "start")
