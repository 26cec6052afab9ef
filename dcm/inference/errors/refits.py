"""This module refits a model to reweighted or resampled persons, starting from the full sample's estimates.

Replicate weights give one refit each. The bootstrap draws persons with replacement within their groups, and they keep
their weights. In a sample of clusters, it draws the clusters within their strata.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from dcm.cluster import Map
from dcm.data import Responses
from dcm.engines.counted_persons import members_by_group, reweighted, subset
from dcm.engines.problem import Problem
from dcm.engines.solution import Solution
from dcm.engines.survey_design import Replicates, design_of
from dcm.errors import InputError
from dcm.model.covariates import Covariates
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.population import Population

MAX_REPLICATIONS = 100_000
_REPLICATES_PER_TASK, _SAMPLES_PER_TASK = 5, 10


class Refitter(Protocol):
    """This is what an estimator must offer so that its model can be refitted to resampled or reweighted persons."""

    def refit(self, problem: Problem, solution: Solution) -> Solution: ...

    def population(self, model: Model, solution: Solution) -> Population: ...


class Refit(NamedTuple):
    """This holds the estimates from one fit to a bootstrap sample, or under one set of replicate weights."""

    covariates: Covariates | None  # This says how they are distributed under the refit's weights.
    parameters: Parameters
    rates: np.ndarray  # (groups, attributes)
    converged: bool

    @classmethod
    def of(cls, estimator: Refitter, model: Model, solution: Solution) -> "Refit":
        """Keep the part of a solution from which statistics are computed."""
        rates = estimator.population(model, solution).rates()
        return cls(model.covariates, solution.parameters, rates, solution.converged)

    def model(self, full: Model) -> Model:
        """Return the full sample's model, with this refit's distribution of the covariates."""
        return replace(full, covariates=self.covariates)


def _refit(estimator: Refitter, problem: Problem, solution: Solution, responses: Responses) -> Refit:
    model = problem.model.over(responses)
    again = estimator.refit(replace(problem, model=model, responses=responses, threads=1), solution)
    return Refit.of(estimator, model, again.upright(model))


def _refit_replicates(estimator: Refitter, problem: Problem, solution: Solution, factors: np.ndarray) -> list[Refit]:
    return [_refit(estimator, problem, solution, reweighted(problem.responses, own)) for own in factors.T]


def replicate_refits(
    estimator: Refitter, problem: Problem, solution: Solution, design: Replicates, spread: Map
) -> list[Refit]:
    """Refit under each set of replicate weights. `spread` runs the tasks, here or on a cluster."""
    bare = replace(problem, responses=replace(problem.responses, replicates=None))
    tasks = np.array_split(design.factors, -(-design.n_rows // _REPLICATES_PER_TASK), axis=1)
    return [refit for task in spread(partial(_refit_replicates, estimator, bare, solution), tasks) for refit in task]


def _refit_samples(estimator: Refitter, problem: Problem, solution: Solution, seed: int, numbers: range) -> list[Refit]:
    refits, responses, design = [], problem.responses, design_of(problem.responses)
    for number in numbers:
        rng = np.random.default_rng([seed, number])
        if design is None:
            persons = np.concatenate([rng.choice(own, len(own)) for own in members_by_group(responses)])
            sample = subset(responses, persons)
        else:
            sample = reweighted(responses, design.resampled(rng))
        refits.append(_refit(estimator, problem, solution, sample))
    return refits


def check_bootstrap(replications: int, seed: int) -> None:
    """Refuse a number of replications or a seed that the bootstrap cannot take."""
    if not 2 <= replications <= MAX_REPLICATIONS:
        raise InputError(f"replications must be from 2 to {MAX_REPLICATIONS:,}, not {replications!r}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")


def bootstrap_refits(
    estimator: Refitter, problem: Problem, solution: Solution, replications: int, seed: int, spread: Map
) -> list[Refit]:
    """Refit to bootstrap samples. Each has its own seed, so the result does not depend on where the tasks run."""
    numbers = range(replications)
    tasks = [numbers[start : start + _SAMPLES_PER_TASK] for start in numbers[::_SAMPLES_PER_TASK]]
    refit_task = partial(_refit_samples, estimator, problem, solution, seed)
    return [refit for task in spread(refit_task, tasks) for refit in task]
