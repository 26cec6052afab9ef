"""Estimate by sequential Gibbs sampling (Wang, Shi, Zhang and Xu, 2021), which draws each attribute in turn.

    P(α_k = 1 | all else) = p(α with k) L(α with k) / (p(α with k) L(α with k) + p(α without k) L(α without k))

An iteration thus costs K steps for each person, and not 2^K. The items' priors are flat unless the user gives others.
`dcm.engines.sampling.weighted_chain` explains how weights are treated.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from dcm.engines.counted_persons import is_weighted
from dcm.engines.posterior.mastery import MOST_ATTRIBUTES_FOR_EXACT_DRAWS
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.engines.sampling.weighted_chain import CorrectedChain, in_copies
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.estimators.drawn_rates import with_exact_rates
from dcm.estimators.mh import Mh
from dcm.estimators.option_types import BurnIn, Kept
from dcm.estimators.size import Size

_POINTS, _POINT_CELLS, _FEWEST_POINTS = 512, 1e6, 16  # whole draws that are kept, over all chains
_CHEAP_ATTRIBUTES, _CHEAP_ANSWERS = 5, 20_000  # up to which the correction takes seconds, and passes often


class Gibbs(Mh):
    """Gibbs chains of a fixed length. They keep whole draws, over which mastery is averaged."""

    name = "gibbs"
    own_prior = ()

    burn_in: BurnIn = 1000
    kept: Kept = 2000
    exact_weights: bool | None = Field(
        None, description="Correct the draws under weights, which is slow. By default only for small data."
    )

    def resolved(self, size: Size) -> Estimator:
        if self.exact_weights and size.k > MOST_ATTRIBUTES_FOR_EXACT_DRAWS:
            raise InputError(
                f"exact_weights sums over all 2^K classes many times in each iteration: the limit is K = "
                f"{MOST_ATTRIBUTES_FOR_EXACT_DRAWS}, not {size.k}. Leave it out."
            )
        if self.exact_weights and size.n_covariates:
            raise InputError("exact_weights needs class probabilities that a group shares, so not with covariates.")
        is_cheap = not size.n_covariates and size.k <= _CHEAP_ATTRIBUTES and size.n * size.n_items <= _CHEAP_ANSWERS
        return (
            super().resolved(size).changed(exact_weights=is_cheap if self.exact_weights is None else self.exact_weights)
        )

    def chain(self, problem: Problem, number: int, tick: Tick) -> ProfileChain:
        weighted = is_weighted(problem.responses)
        if weighted and self.exact_weights and not problem.model.items.is_ordinary.all():
            raise InputError("exact_weights takes only right and wrong answers. For options, set it to false.")
        if weighted:
            problem = replace(problem, responses=in_copies(problem.responses))
        chain = (CorrectedChain if weighted and self.exact_weights else ProfileChain)(problem, number, tick)
        chain.sampler.use_gibbs()
        if weighted:
            chain.sampler.structure.count_plainly()
        return chain

    def n_whole_draws(self, n_parameters: int) -> int:
        wanted = int(np.clip(_POINT_CELLS / n_parameters, _FEWEST_POINTS, _POINTS))
        return min(-(-wanted // self.chains), self.kept)

    def run(self, problem: Problem, runner: Runner) -> Solution:
        solution = super().run(problem, runner)
        if is_weighted(problem.responses) and not self.exact_weights:
            solution.notes.append("Under these weights the draws follow the weighted posterior only approximately.")
        return with_exact_rates(problem.model, solution)

    def warm_up(self, problem: Problem) -> None:
        super().warm_up(problem)
        weights = np.resize([0.5, 1.5], problem.responses.n_persons)
        self.brief().run(replace(problem, responses=replace(problem.responses, weights=weights)), Runner())
