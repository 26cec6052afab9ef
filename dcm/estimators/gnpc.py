"""Classify by the general nonparametric method (Chiu, Sun and Bian, 2018).

    profile of person n = argmin_α Σ_j (y_nj − ideal_j(α))²

The ideal answer is 0 with none of an item's attributes and 1 with all. Between them it is a weighted mean of the
conjunctive and the disjunctive one, and least squares makes that the share of right answers in the latent group.
Classifying and updating these shares take turns, and neither raises the sum of squared distances.
"""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from dcm.engines.counted_persons import weights_of
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.estimators.npc import Nonparametric, answer_counts, nearest, shares_right
from dcm.estimators.option_types import Iterations, Tolerance
from dcm.estimators.size import Size
from dcm.model.options import plain
from dcm.model.parameters import Parameters


class Gnpc(Nonparametric):
    """General nonparametric classification, which stops once the share who change profile is below `tolerance`."""

    name = "gnpc"

    first_rule: Annotated[Literal["dina", "dino"], BeforeValidator(plain)] = Field(
        "dina", description="The ideal answers of the first classification: dina or dino."
    )
    tolerance: Tolerance = 1e-3  # the share of persons who change their profile
    max_iterations: Iterations = 1000

    def resolved(self, size: Size) -> Estimator:
        """Return the estimator with its automatic choices made, and with G-DINA as the item model.

        The method assumes no item model, so every latent group has its own share of right answers.
        """
        return super().resolved(size).changed(model="gdina")

    def _first_shares(self, problem: Problem) -> np.ndarray:
        """Return the ideal answers of the first classification, laid out like eta."""
        model = problem.model
        eta = model.items.bounded(model.items.height > 0 if self.first_rule == "dino" else model.items.height == 1)
        first = Parameters(model.items.constraints.impose(eta), problem.start(0).attributes)
        return (first if self.start is None else model.overlay(first, self.start, "start")).eta

    def run(self, problem: Problem, runner: Runner) -> Solution:
        items, weights = problem.model.items, weights_of(problem.responses)
        is_end, shares = items.height % 1 == 0, self._first_shares(problem)

        def classify() -> tuple[np.ndarray, np.ndarray]:
            ideal = np.where(is_end, items.height, np.where(items.on_bound(shares), shares.round(), shares))
            costs = np.array([ideal**2, (1 - ideal) ** 2])
            return nearest(problem, costs, runner.tick), costs

        (profiles, costs), iterations, converged = classify(), 0, False
        while not converged and iterations < self.max_iterations:
            counts, before = answer_counts(problem, profiles), profiles
            counts[0, is_end] = (counts[1] * items.height)[is_end]  # so that no end bears on the cells between
            shares = shares_right(problem.model, counts, shares)
            (profiles, costs), iterations = classify(), iterations + 1
            converged = bool(weights @ (profiles != before).any(axis=1) < self.tolerance * weights.sum())
        notes = [] if converged else [f"Profiles still changed after {iterations} iterations. Raise max_iterations."]
        solution = self.solution(problem, profiles, costs, shares)
        return replace(solution, converged=converged, iterations=iterations, notes=notes)

    def stopping(self) -> str:
        return f"tolerance {self.tolerance:g} in the share of persons who move"

    def seconds(self, size: Size) -> float:
        return 10 * super().seconds(size)
