"""Estimate by eMHRM (Liu, 2022), which burns in a Markov chain, averages it, and then takes Robbins-Monro steps.

    θ_(t+1) = θ_t + γ_t (mean of M draws at θ_t − θ_t),    γ_t = min(1, b / (t + 1)^w)

The estimate is the running mean of these steps. It has converged when no success probability has changed by as much as
the tolerance, three times in a row.
"""

from itertools import count
from typing import Annotated

import numpy as np
from pydantic import Field

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.profile_chain import ProfileChain, average_after_burn_in
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.estimators.mh import LIU_PRIOR
from dcm.estimators.option_types import BurnIn, Iterations, Kept, Tolerance
from dcm.estimators.size import Size

Draws = Annotated[int | None, Field(ge=1, le=1000, description="M, the draws that an iteration averages.")]
Gain = Annotated[float, Field(gt=0, allow_inf_nan=False, description="b in the gain b / (t + 1)^w.")]
GainPower = Annotated[float, Field(gt=0.5, le=1, description="w in the gain.")]
RestartGain = Annotated[bool, Field(description="Count t from the last stage, not from the averaging stage.")]

_SMALL_CHANGES_IN_A_ROW = 3


class Emhrm(Estimator):
    """The three stages of eMHRM. They have `burn_in`, `kept` and at most `max_iterations` iterations."""

    name = "emhrm"
    takes_covariates = True
    own_prior = LIU_PRIOR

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
        chain = ProfileChain(problem, 0, runner.tick, draws=self.draws or 1)
        average = average_after_burn_in(chain, self.burn_in, self.kept, extend=self.extend)
        estimate, has_converged = self._robbins_monro(chain, average.mean, len(average.trace) - average.burn_in)
        notes = []
        if not average.has_settled:
            notes.append(
                "The run had not settled: the estimates drifted while they were averaged. Raise burn_in and kept."
            )
        if not has_converged:
            notes.append(f"The Robbins-Monro stage did not converge in {self.max_iterations} iterations.")
        return average.solution(chain, estimate, notes)

    def _robbins_monro(self, chain: ProfileChain, start: np.ndarray, n_averaged: int) -> tuple[np.ndarray, bool]:
        """Run the last stage from a mean of `n_averaged` iterations. Return its own mean, and whether it converged."""
        chain.theta[:], estimate = start, start.copy()
        first = 1 if self.restart_gain else n_averaged + 1
        chain.gains = (min(self.gain / t**self.gain_power, 1.0) for t in count(first))
        n_eta, small_changes = len(chain.model.items.counted), 0
        for t in chain.steps(self.max_iterations):
            change = (chain.theta - estimate) / (t + 1)
            estimate += change
            small_changes = small_changes + 1 if np.abs(change[:n_eta]).max() < self.tolerance else 0
            if small_changes == _SMALL_CHANGES_IN_A_ROW:
                return estimate, True
        return estimate, False

    def seconds(self, size: Size) -> float:
        return (self.draws or 1) * (self.burn_in + self.kept + 50) * size.sweep_seconds
