"""eMHRM (Liu, 2022): burn in, average, and then take Robbins-Monro steps with the gain b / (t + 1)^w."""

from typing import Annotated

import numpy as np
from pydantic import Field

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.convergence import drift
from dcm.engines.sampling.markov_chain import PAPERS_PRIOR, Chain, estimates
from dcm.engines.solution import Solution
from dcm.estimators.base import BurnIn, Estimator, Iterations, Kept, Size, Tolerance

Draws = Annotated[int | None, Field(ge=1, le=1000, description="M, the draws that an iteration averages.")]
Gain = Annotated[float, Field(gt=0, allow_inf_nan=False, description="b in the gain b / (t + 1)^w.")]
GainPower = Annotated[float, Field(gt=0.5, le=1, description="w in the gain.")]
RestartGain = Annotated[bool, Field(description="Count t from the last stage, not from the averaging stage.")]

_SUCCESSIVE = 3
_MOST_EXTENSIONS = 4
_DRIFT = 1.0


class Emhrm(Estimator):
    name = "emhrm"
    takes_covariates = True
    own_prior = PAPERS_PRIOR

    draws: Draws = None
    burn_in: BurnIn = 200
    kept: Kept = 200
    max_iterations: Iterations = 900
    tolerance: Tolerance = 1e-4
    gain: Gain = 1.0
    gain_power: GainPower = 1.0
    restart_gain: RestartGain = False
    extend: bool = Field(False, description="Repeat the averaging stage, twice as long, while it drifts.")

    def resolved(self, size: Size) -> Estimator:
        chosen = super().resolved(size)
        return chosen.changed(draws=self.draws or (2 if size.k <= 7 and chosen.attributes == "saturated" else 1))

    def run(self, problem: Problem, runner: Runner) -> Solution:
        model = problem.model
        chain, n_cells = Chain(problem, 0, self.draws or 1, runner.tick), model.items.counted.sum()
        stages = [chain.run(self.burn_in, averaging=False)[1]]
        for extension in range(1 + _MOST_EXTENSIONS * self.extend):
            estimate, trace = chain.run(self.kept << extension)
            stages.append(trace)
            if settled := all(drift(part) < _DRIFT for part in np.hsplit(trace, [n_cells]) if part.size):
                break
        burn_in, chain.theta[:], calm = chain.iterations - len(trace), estimate, 0
        first_step = 0 if self.restart_gain else len(trace)
        for t in range(self.max_iterations):
            chain.iterate(min(self.gain / (first_step + t + 1) ** self.gain_power, 1.0))
            change = (chain.theta - estimate) / (t + 1)
            estimate += change
            calm = calm + 1 if np.abs(change[: len(model.items.counted)]).max() < self.tolerance else 0
            if calm == _SUCCESSIVE:
                break
        notes = []
        if not settled:
            notes.append(
                "The run had not settled: the estimates drifted while they were averaged. Raise burn_in and kept."
            )
        if calm < _SUCCESSIVE:
            notes.append(f"The Robbins-Monro stage did not converge in {self.max_iterations} iterations.")
        solution = Solution(estimates(model, estimate), not notes, chain.iterations, notes=notes)
        solution.trace, solution.burn_in = np.concatenate(stages)[None], burn_in
        return solution

    def seconds(self, size: Size) -> float:
        return (self.draws or 1) * (self.burn_in + self.kept + 50) * size.sweep_seconds
