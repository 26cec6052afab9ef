"""The marginal log-likelihood where classes are too many to sum, by path sampling (Gelman and Meng, 1998).

With the likelihood raised to a power β, the marginal log-likelihood is the integral over β from 0 to 1 of the mean
log-likelihood of the sampled profiles. The chain goes up and comes down again, so that its lag cancels.
"""

import numpy as np

from dcm.engines.counted_persons import weights_of
from dcm.engines.posterior.mastery import lists_classes
from dcm.engines.problem import Problem
from dcm.engines.sampling.sampler import Sampler
from dcm.model.parameters import Parameters

_BATCHES = 40
_LONGEST_BATCH, _SHORTEST_BATCH = 25, 4  # sweeps
_WORK = 2e10  # persons × (entries of Q + parameters) × sweeps: some seconds
_SETTLING = 20


def loglik_at(problem: Problem, parameters: Parameters, pi: np.ndarray | None) -> tuple[float, float]:
    """With its Monte Carlo standard error, which is 0 where the classes are listed in `pi`."""
    if pi is None or not lists_classes(problem):
        return marginal_loglik(problem, parameters)
    if problem.model.covariates is not None:
        pi = problem.likelihood.priors(problem.model, parameters)
    return float(problem.likelihood.person_logliks(parameters.eta, pi) @ weights_of(problem.responses)), 0.0


def marginal_loglik(problem: Problem, parameters: Parameters) -> tuple[float, float]:
    """The estimate and its Monte Carlo standard error."""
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
