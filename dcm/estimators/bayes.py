"""Sample the posterior of all parameters, under priors that are learnt from the test itself.

    p(θ, φ | answers) ∝ p(φ) p(θ | φ) Π_n p(answers of person n | θ)^w_n

θ holds the items' and the attribute distribution's parameters, and φ those of their priors. Items share priors for
their easiness, discrimination and shape (see `dcm.kernels.sampler.item_priors`). The distribution of profiles is shrunk
toward one trait (see `dcm.model.structure.shrunk`, or the `combined` regressions). The weights w are scaled to Kish's
effective sample size. The estimates are posterior means, and `dcm.engines.sampling.rounds` decides when to stop.
"""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from dcm.engines.counted_persons import at_effective_size
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.convergence import has_settled
from dcm.engines.sampling.profile_chain import ProfileChain, estimates
from dcm.engines.sampling.rounds import LONG_SWEEP, Schedule, draws_to_keep, sample_in_rounds
from dcm.engines.solution import Solution, traced
from dcm.estimators.base import Estimator
from dcm.estimators.drawn_rates import with_exact_rates
from dcm.estimators.option_types import BurnIn, Chains, Kept
from dcm.estimators.search import Search, em_is_affordable
from dcm.estimators.size import Size
from dcm.model.items.draws import draws_need_python
from dcm.model.model import Model
from dcm.model.options import plain
from dcm.model.orientation import trait_signs

_MOST_SATURATED = 5  # up to so many attributes, each class has a probability of its own
_MANY_LINKS = 1000  # a sparse log gets no links if the pairs of attributes exceed this and its persons
_FIRST_ROUND_WORK = 2.8e7  # a chain's first round is worth so many persons × items × iterations
_SHORTEST_ROUND, _LONGEST_FIRST_ROUND = 128, 512
_MANY_PERSONS = 100_000
_AFTER_SUBSAMPLE = 24, 96  # the burn-in and the first round on everybody, which then begin near the posterior

Cut = Annotated[float, Field(gt=0, lt=1)]


class Bayes(Estimator):
    """The posterior under learnt priors. It runs until its chains agree, unless `kept` fixes the length of the run."""

    name = "bayes"
    takes_covariates = True
    learns_priors = True

    burn_in: BurnIn | None = None
    kept: Kept | None = None
    chains: Chains | None = None
    # `run` fits the binary model in every case. `dcm.degrees.choice` then acts on these two.
    latent: Annotated[Literal["auto", "binary", "continuous"], BeforeValidator(plain)] = Field(
        "binary",
        description="binary, continuous, or auto to let the answers decide. It is auto unless you name a method.",
    )
    cuts: Cut | tuple[Cut, ...] | dict[str, Cut] | None = Field(
        None,
        description="The expected share of right answers to an attribute's items from which a person is a master.",
        examples=["a share such as 0.7, or shares by attribute such as {'A1': 0.7}"],
    )

    def structure_for(self, size: Size) -> str:
        if size.k <= _MOST_SATURATED:
            return "saturated"
        # In a log few persons show both of two attributes, so many links would cost most of the time and add nothing.
        return "higher_order" if size.n_logged and size.k**2 / 2 > max(size.n, _MANY_LINKS) else "combined"

    def resolved(self, size: Size) -> Estimator:
        return super().resolved(size).changed(chains=self.chains or (4 if size.sweep_seconds < LONG_SWEEP else 2))

    def maximiser(self, size: Size) -> Estimator | None:
        """Return the estimator whose EM search supplies this fit's log-likelihood, or None if EM would cost too much.

        Its attribute distribution is chosen as if for one group, so that fits with and without groups are nested.
        """
        if not em_is_affordable(size):
            return None
        return self.as_method(Search, burn_in=None, kept=None).resolved(size._replace(n_groups=1))

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        """Fit a resample of the persons by one short chain, which starts at the whole sample's `solution`.

        Its noise averages out over the many refits.
        """
        short = self.changed(chains=1, burn_in=_SHORTEST_ROUND, kept=_LONGEST_FIRST_ROUND)
        again = short.run(replace(problem, first=solution.parameters), Runner())
        assert again.trace is not None
        return replace(again, converged=has_settled(again.trace))

    def has_posterior(self, weighted: bool) -> bool:
        return True

    def prior_notes(self, model: Model) -> list[str]:
        learnt = "The items share priors, learnt from this test, for their easiness, discrimination and shape."
        return ([learnt] if model.items.learnt.any() else []) + super().prior_notes(model)

    def stopping(self) -> str:
        return "in each chain"

    def seconds(self, size: Size) -> float:
        burn_in, first_round = self._lengths(size)
        return (self.chains or 4) * (burn_in + (self.kept or 3 * first_round)) * _iteration_seconds(size)

    def _lengths(self, size: Size) -> tuple[int, int]:
        """Return the numbers of iterations in the burn-in and in the first round. Small data afford more of both."""
        first = int(np.clip(_FIRST_ROUND_WORK / max(size.cells, 1), _SHORTEST_ROUND, _LONGEST_FIRST_ROUND))
        return max(first // 2, _SHORTEST_ROUND) if self.burn_in is None else self.burn_in, self.kept or first

    def schedule(self, problem: Problem) -> Schedule:
        """Plan the chains for this problem."""
        size = Size.of(problem.model.q, problem.responses)
        burn_in, first_round = self._lengths(size)
        on_subsample = self.burn_in is None and size.sweep_seconds >= LONG_SWEEP and size.n >= _MANY_PERSONS
        subsample_burn_in = 2 * burn_in if on_subsample else 0
        if on_subsample:
            burn_in, first_round = _AFTER_SUBSAMPLE[0], self.kept or _AFTER_SUBSAMPLE[1]
        return Schedule(
            n_chains=self.chains or 1,
            burn_in=burn_in,
            first_round=first_round,
            has_fixed_length=self.kept is not None,
            iteration_seconds=_iteration_seconds(size),
            is_huge=size.sweep_seconds >= LONG_SWEEP,
            n_draws=draws_to_keep(len(problem.start(0).flat())),
            makes_stretches=not (size.n_logged or draws_need_python(problem.model.items)),
            subsample_burn_in=subsample_burn_in,
        )

    def run(self, problem: Problem, runner: Runner) -> Solution:
        model, schedule = problem.model, self.schedule(problem)
        problem = replace(problem, responses=at_effective_size(problem.responses))
        pooled = sample_in_rounds(problem, runner, schedule, ProfileChain, np.flatnonzero(model.items.counted))
        pooled.mirror(trait_signs(model, np.array([own.mean for own in pooled.rounds])))
        solution = Solution(
            estimates(model, pooled.mean()),
            converged=pooled.is_settled,
            iterations=pooled.iterations,
            notes=pooled.notes(schedule.has_fixed_length),
            trace=pooled.draws[:, :, traced(model)],
            draws=pooled.thinned_draws(schedule.n_draws),
            rates=np.concatenate(pooled.rates),
        )
        return with_exact_rates(model, solution)


def _iteration_seconds(size: Size) -> float:
    """Forecast the time of one iteration: a sweep over the persons, then the draws of the items and the priors."""
    return size.sweep_seconds + 1e-6 * size.n_items + 4e-6 * size.k * size.n_groups
