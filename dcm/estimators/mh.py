"""MH (Liu, 2022): a plain Markov chain. The estimates are the means of the kept draws of all chains."""

from functools import partial
from typing import ClassVar

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.convergence import SETTLED_R_HAT, r_hat
from dcm.engines.sampling.markov_chain import PAPERS_PRIOR, TRACE_CELLS, Chain, estimates
from dcm.engines.solution import Solution
from dcm.estimators.base import BurnIn, Chains, Estimator, Kept, Size
from dcm.model.items.priors import PriorRule


class Mh(Estimator):
    name = "mh"
    takes_covariates = True
    own_prior: ClassVar[tuple[PriorRule, ...]] = PAPERS_PRIOR

    burn_in: BurnIn = 2000
    kept: Kept = 3000
    chains: Chains = 2

    def chain(self, problem: Problem, number: int, tick: Tick) -> Chain:
        return Chain(problem, number, 1, tick)

    def n_points(self, n_parameters: int) -> int:
        """How many whole draws a chain keeps, over which mastery is then averaged."""
        return 0

    def _walk(self, problem: Problem, tick: Tick, number: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        chain = self.chain(problem, number, tick)
        for _ in range(self.burn_in):
            chain.iterate()
        thin = -(-self.kept * len(chain.traced) // TRACE_CELLS)
        return *chain.run(self.kept, thin, n_points=self.n_points(len(chain.theta))), chain.points

    def run(self, problem: Problem, runner: Runner) -> Solution:
        model, walk = problem.model, partial(self._walk, problem, runner.tick)
        means, traces, points = zip(*runner.spread(walk, range(self.chains)), strict=True)
        trace, notes = np.array(traces), []
        factors = r_hat(trace)
        if not factors.max() < SETTLED_R_HAT:
            worst, items = factors.argmax(), model.items.item_of[model.items.counted]
            place = f"item {model.q.items[items[worst]]}" if worst < len(items) else "the attribute distribution"
            fault = "The chains disagree" if self.chains > 1 else "The chain has not settled"
            notes.append(f"{fault}: R-hat is {factors.max():.2f} for {place}. Raise burn_in and kept.")
        parameters = estimates(model, np.mean(means, axis=0))
        draws = np.concatenate(points) if points[0] else None
        return Solution(parameters, not notes, self.burn_in + self.kept, notes=notes, trace=trace, draws=draws)

    def has_posterior(self, weighted: bool) -> bool:
        """Under weights, the draws' spread is too small."""
        return not weighted

    def seconds(self, size: Size) -> float:
        return self.chains * (self.burn_in + self.kept) * size.sweep_seconds
