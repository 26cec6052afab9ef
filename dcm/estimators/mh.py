"""Estimate by Liu's (2022) MH, a plain Markov chain over the profiles and the parameters.

    estimate = mean of θ over the kept iterations of all chains

`dcm.engines.sampling.profile_chain` describes an iteration. The run has converged if every R-hat is below 1.2.
"""

from functools import partial
from typing import ClassVar

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.convergence import SETTLED_R_HAT, r_hat
from dcm.engines.sampling.markov_chain import Mean, Snapshots, evenly_spaced
from dcm.engines.sampling.profile_chain import ProfileChain, estimates
from dcm.engines.solution import Solution, traced
from dcm.estimators.base import Estimator
from dcm.estimators.option_types import BurnIn, Chains, Kept
from dcm.estimators.size import Size
from dcm.model.items.priors import PriorRule
from dcm.model.orientation import trait_signs

LIU_PRIOR = (PriorRule(1.05, 1.05),)  # the Beta prior that Liu (2022) gives every success probability


class Mh(Estimator):
    """Several chains of a fixed length, whose profiles move by Metropolis-Hastings flips of one attribute at a time."""

    name = "mh"
    takes_covariates = True
    own_prior: ClassVar[tuple[PriorRule, ...]] = LIU_PRIOR

    burn_in: BurnIn = 2000
    kept: Kept = 3000
    chains: Chains = 2

    def chain(self, problem: Problem, number: int, tick: Tick) -> ProfileChain:
        """Create the chain of this number."""
        return ProfileChain(problem, number, tick)

    def n_whole_draws(self, n_parameters: int) -> int:
        """Return how many draws of all parameters a chain keeps. If there are any, mastery is averaged over them."""
        return 0

    def _run_chain(self, problem: Problem, tick: Tick, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run one chain, and return the mean, the trace and the whole draws of its kept iterations."""
        chain = self.chain(problem, number, tick)
        chain.run(self.burn_in)
        mean, trace = Mean(lambda: chain.path), chain.new_trace(self.kept, chain.thinning(self.kept))
        draws = Snapshots(lambda: chain.path, evenly_spaced(self.kept, self.n_whole_draws(len(chain.theta))))
        chain.run(self.kept, mean, trace, draws)
        return mean.value, trace.values, draws.values

    def run(self, problem: Problem, runner: Runner) -> Solution:
        model, run_chain = problem.model, partial(self._run_chain, problem, runner.tick)
        means, trace, points = map(np.array, zip(*runner.spread(run_chain, range(self.chains)), strict=True))
        signs = trait_signs(model, means)
        trace *= signs[:, None, traced(model)]
        factors, notes = r_hat(trace), []
        if not factors.max() < SETTLED_R_HAT:
            worst, items = factors.argmax(), model.items.item_of[model.items.counted]
            place = f"item {model.q.items[items[worst]]}" if worst < len(items) else "the attribute distribution"
            fault = "The chains disagree" if self.chains > 1 else "The chain has not settled"
            notes.append(f"{fault}: R-hat is {factors.max():.2f} for {place}. Raise burn_in and kept.")
        parameters = estimates(model, np.mean(means * signs, axis=0))
        draws = np.concatenate(points * signs[:, None]) if points.size else None
        return Solution(parameters, not notes, self.burn_in + self.kept, notes=notes, trace=trace, draws=draws)

    def has_posterior(self, weighted: bool) -> bool:
        """Say whether standard errors can come from the draws. They spread too little if the sample is `weighted`."""
        return not weighted

    def seconds(self, size: Size) -> float:
        return self.chains * (self.burn_in + self.kept) * size.sweep_seconds
