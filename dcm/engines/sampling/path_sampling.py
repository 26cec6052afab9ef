"""Estimate the marginal log-likelihood where the classes are too many to sum, by path sampling (Gelman and Meng, 1998).

    log p(answers) = ∫₀¹ E_β[log p(answers | profiles)] dβ,    where E_β is under p(profiles) p(answers | profiles)^β

A chain of profiles makes one sweep at each β of a grid. It goes up from 0 to 1 and comes down again, so that its lag
behind the changing β cancels.
"""

import numpy as np

from dcm.engines.counted_persons import weights_of
from dcm.engines.posterior.mastery import lists_classes
from dcm.engines.problem import Problem
from dcm.engines.sampling.sampler import Sampler
from dcm.model.parameters import Parameters

_BATCHES = 40
_LONGEST_BATCH, _SHORTEST_BATCH = 25, 4  # the sweeps of a batch lie between these
_WORK = 2e10  # persons × (entries of Q + parameters) × sweeps: some seconds
_SETTLING = 20


def loglik_at(problem: Problem, parameters: Parameters, pi: np.ndarray | None) -> tuple[float, float]:
    """Return the log-likelihood at these parameters, and its Monte Carlo standard error.

    Where the class probabilities `pi` are given and the classes can be listed, the value is exact and the error is 0.
    """
    if pi is None or not lists_classes(problem):
        return marginal_loglik(problem, parameters)
    if problem.model.covariates is not None:
        pi = problem.likelihood.priors(problem.model, parameters)
    return float(problem.likelihood.person_logliks(parameters.eta, pi) @ weights_of(problem.responses)), 0.0


def marginal_loglik(problem: Problem, parameters: Parameters) -> tuple[float, float]:
    """Estimate the log-likelihood by path sampling, and return it with its Monte Carlo standard error."""
    model = problem.model
    sampler = Sampler(model, problem.responses, parameters, problem.rng(5), problem.threads)
    per_sweep = problem.responses.n_persons * (int(model.q.entries.sum()) + model.structure.size)
    steps = _BATCHES * int(np.clip(_WORK / per_sweep / (2 * _BATCHES), _SHORTEST_BATCH, _LONGEST_BATCH))
    grid = np.linspace(0, 1, 2 * steps + 1) ** 1.5  # finer near 0, where the integrand is steepest
    powers, widths = grid[1::2], np.diff(grid[::2])
    sampler.sweep(parameters, _SETTLING, power=0.0)
    up = np.array([sampler.tempered_loglik(parameters, power) for power in powers])
    sampler.sweep(parameters, _SETTLING)
    down = np.array([sampler.tempered_loglik(parameters, power) for power in powers[::-1]])[::-1]
    # The two passes differ by noise and by a smooth lag, which successive differences remove.
    gaps = ((up - down) * widths).reshape(_BATCHES, -1).sum(axis=1)
    return float((up + down) @ widths / 2), float(np.sqrt(np.mean(np.diff(gaps) ** 2) / 2 * _BATCHES) / 2)
