"""Define the result that every estimator returns, before it is given labels and tables."""

from dataclasses import dataclass, field, replace
from math import nan
from typing import NamedTuple

import numpy as np

from dcm.model.model import Model
from dcm.model.orientation import turn_over, upside_down
from dcm.model.parameters import Parameters

SAME_OPTIMUM = 0.05  # two starts whose log-likelihoods differ by less have found the same optimum
_MOST_TRACED_ATTRIBUTE_PARAMETERS = 1024


class Start(NamedTuple):
    """The record of where one start of EM ended."""

    loglik: float
    iterations: int
    status: str  # "converged", "not_converged", or "dropped" if it was given up early
    extreme: int  # the number of items' effects that exceed 1 in size


@dataclass(eq=False)
class Solution:
    """The estimates that an estimator's `run` returns, with an account of how the run went.

    Only the first three parameters are needed. `dcm.fit` builds all tables from a solution, and keeps it as
    `fit.solution`.

    Parameters
    ----------
    parameters : Parameters
        The estimates: the items' success probabilities `eta`, and a row of `attributes` parameters for each group.
        `problem.start(0)` gives a value of the right shape.
    converged : bool
        Whether the run met its stopping rule.
    iterations : int
        The number of iterations of the run that gave the estimates.
    seconds : float
        The time that the estimation took.
    loglik, objective : float
        The log-likelihood at the estimates, and the value that was maximised, which includes any log prior.
        They are NaN where the estimator does not compute them.
    starts : list of Start
        A record of each start that was tried.
    notes : list of str
        Sentences for the user, which appear in the fit's summary.
    trace : array of shape (chains, iterations, traced parameters), optional
        A sampler's path, for diagnostics: the items' distinct probabilities, and the attribute parameters if few.
    burn_in : int
        The number of the trace's first iterations that were not used for the estimates.
    draws : array of shape (D, flat parameters), optional
        Draws of the posterior, chain by chain. If they are given, mastery and the population are averaged over them.
    rates : array of shape (draws, G, K), optional
        Draws of each group's mastery rates.
    scoring : array, optional
        Anything else that the estimator needs to score persons. It is saved with the model.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=200, seed=1)
    >>> solution = dcm.fit(data.responses, data.q, method="em").solution
    >>> solution.converged, solution.parameters.attributes.shape
    (True, (1, 8))
    >>> dcm.Solution(solution.parameters, converged=False, iterations=0).draws is None
    True
    """

    parameters: Parameters
    converged: bool
    iterations: int
    seconds: float = 0.0
    loglik: float = nan
    objective: float = nan
    starts: list[Start] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    trace: np.ndarray | None = None
    burn_in: int = 0
    draws: np.ndarray | None = None
    rates: np.ndarray | None = None
    scoring: np.ndarray | None = None

    def points(self, model: Model) -> list[Parameters]:
        """Return the parameters over which results are averaged: every draw, or else the estimates alone."""
        return [self.parameters] if self.draws is None else [model.unflatten(row) for row in self.draws.astype(float)]

    def upright(self, model: Model) -> "Solution":
        """Return the same solution with 0 and 1 exchanged for each attribute whose mastery lowers success.

        The likelihood cannot tell the two labellings apart, so a fit without monotonicity may end in either.
        """
        solution = self
        for k in upside_down(model, self.parameters):
            places = traced(model)
            turned = replace(solution, parameters=model.unflatten(turn_over(model, solution.parameters.flat(), k)))
            if solution.trace is not None:
                whole = np.zeros((*solution.trace.shape[:2], len(self.parameters.flat())), np.float32)
                whole[..., places] = solution.trace
                whole[..., : len(model.items.cell_of)] = solution.trace[..., model.items.cell_of]
                turned.trace = turn_over(model, whole, k)[..., places]
            if solution.draws is not None:
                turned.draws = turn_over(model, solution.draws, k)
            if solution.rates is not None:
                turned.rates = np.where(np.arange(model.structure.k) == k, 1 - solution.rates, solution.rates)
            solution = turned
        return solution


def traced(model: Model) -> np.ndarray:
    """Return the places in a flat vector of parameters that a trace holds.

    These are the items' distinct success probabilities, and then the attribute parameters unless there are very many.
    """
    size = model.n_groups * model.structure.size
    attributes = np.arange(size if size <= _MOST_TRACED_ATTRIBUTE_PARAMETERS else 0)
    return np.concatenate([np.flatnonzero(model.items.counted), len(model.items.counted) + attributes])
