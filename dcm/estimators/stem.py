"""Stochastic EM (Celeux and Diebolt, 1985): draw the profiles by one Gibbs sweep, and maximise as if they were known.

The estimates are the mean of the iterations after the burn-in.
"""

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.convergence import drift
from dcm.engines.sampling.markov_chain import TRACE_CELLS, Chain, estimates
from dcm.engines.solution import Solution
from dcm.estimators.base import BurnIn, Estimator, Kept, Size
from dcm.model.items.priors import PriorRule
from dcm.model.parameters import Parameters

_MOST_EXTENSIONS = 4
_DRIFT = 1.0


class _MaximisingChain(Chain):
    def __init__(self, problem: Problem, tick: Tick) -> None:
        super().__init__(problem, 0, 1, tick)
        self.sampler.use_gibbs()
        self.sampler.structure.count_plainly()
        self._work = self.model.items.work_space()

    def step(self, at: Parameters, out: Parameters, *sums: np.ndarray) -> None:
        self.sampler.sweep(at, counting=True, summarising=True)
        wrong, right = self.sampler.take_counts()
        self.model.items.maximise(np.concatenate([right, right + wrong]), at.eta, out.eta, self._work)
        self.sampler.structure.maximise(at.attributes, out.attributes)


class Stem(Estimator):
    name = "stem"
    takes_covariates = True
    # Without a prior, a probability that one draw puts at 0 or 1 bars the very profiles that could bring it back.
    own_prior = (PriorRule(1.5, 1.5),)

    burn_in: BurnIn = 200
    kept: Kept = 400

    def run(self, problem: Problem, runner: Runner) -> Solution:
        """An averaging stage that drifts becomes burn-in, and one twice as long follows it."""
        model, chain = problem.model, _MaximisingChain(problem, runner.tick)
        thin = -(-(self.burn_in + self.kept) * len(chain.traced) // TRACE_CELLS)
        stages = [chain.run(self.burn_in, thin, averaging=False)[1]]
        for extension in range(1 + _MOST_EXTENSIONS):
            mean, trace = chain.run(self.kept << extension, thin)
            stages.append(trace)
            parts = np.hsplit(trace, [model.items.counted.sum()])
            if settled := all(drift(part) < _DRIFT for part in parts if part.size):
                break
        notes = ["The estimates still drifted while they were averaged. Raise burn_in and kept."] * (not settled)
        solution = Solution(estimates(model, mean), settled, chain.iterations, notes=notes)
        solution.trace, solution.burn_in = np.concatenate(stages)[None], sum(map(len, stages[:-1]))
        return solution

    def seconds(self, size: Size) -> float:
        return (self.burn_in + self.kept) * (size.sweep_seconds + 3e-5)
