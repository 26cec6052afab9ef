"""Estimate by stochastic EM (Celeux and Diebolt, 1985), which takes drawn profiles as if they were known.

    α ~ p(α | answers, θ)  by one Gibbs sweep,    θ ← argmax p(θ) p(answers, α | θ)

The estimates are the mean of θ over the iterations after the burn-in.
"""

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.profile_chain import ProfileChain, average_after_burn_in
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.estimators.option_types import BurnIn, Kept
from dcm.estimators.size import Size
from dcm.model.items.priors import PriorRule
from dcm.model.parameters import Parameters


class _MaximisingChain(ProfileChain):
    """A chain that draws the profiles, but maximises the parameters in place of drawing them."""

    replaces_draw = True

    def __init__(self, problem: Problem, tick: Tick) -> None:
        super().__init__(problem, 0, tick)
        self.sampler.use_gibbs()
        self.sampler.structure.count_plainly()
        self._work = self.model.items.work_space()

    def draw(self, at: Parameters, out: Parameters) -> None:
        self.sampler.sweep(at, counting=True, summarising=True)
        wrong, right = self.sampler.take_counts()
        self.model.items.maximise(np.concatenate([right, right + wrong]), at.eta, out.eta, self._work)
        self.sampler.structure.maximise(at.attributes, out.attributes)


class Stem(Estimator):
    """Stochastic EM. While the averaged iterations still drift, they become burn-in and twice as many follow."""

    name = "stem"
    takes_covariates = True
    # Without a prior, a probability that one draw puts at 0 or 1 bars the very profiles that could bring it back.
    own_prior = (PriorRule(1.5, 1.5),)

    burn_in: BurnIn = 200
    kept: Kept = 400

    def run(self, problem: Problem, runner: Runner) -> Solution:
        chain = _MaximisingChain(problem, runner.tick)
        thin = chain.thinning(self.burn_in + self.kept)
        average = average_after_burn_in(chain, self.burn_in, self.kept, extend=True, thin=thin)
        drifted = "The estimates still drifted while they were averaged. Raise burn_in and kept."
        return average.solution(chain, average.mean, [] if average.has_settled else [drifted])

    def seconds(self, size: Size) -> float:
        return (self.burn_in + self.kept) * (size.sweep_seconds + 3e-5)
