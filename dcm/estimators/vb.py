"""Estimate by variational Bayes (Yamaguchi and Okada, 2020), whose formulas are in `dcm.engines.exact.variational`.

The estimates are posterior means. The variational posterior is too narrow, so errors come from an information matrix.
"""

from functools import partial

import numpy as np
from pydantic import Field

from dcm.engines.exact.variational import MeanField
from dcm.engines.posterior import mastery
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.estimators.option_types import Iterations, Starts, Tolerance
from dcm.estimators.size import Size, refuse_many_classes
from dcm.model.items.families import ITEM_MODELS
from dcm.model.items.items import Items
from dcm.model.model import Model


class Vb(Estimator):
    """Mean-field variational Bayes, for models in which every parameter has a Beta or a Dirichlet posterior."""

    name = "vb"
    needs_ordinary_items = True

    monotone: bool = False
    class_prior: float = Field(1.0, ge=0.01, le=1e6, description="The Dirichlet prior's shape for each class.")
    graded_prior: bool = Field(
        False, description="Where `prior` is silent, Beta(1 + m/M, 2 - m/M) for m attributes; the widest item has M."
    )
    tolerance: Tolerance = 1e-5
    max_iterations: Iterations = 5000
    accelerate: bool = True
    starts: Starts = 1

    def structure_for(self, size: Size) -> str:
        return "saturated"

    def resolved(self, size: Size) -> Estimator:
        refuse_many_classes(self.name, size)
        names = [self.model] if isinstance(self.model, str) else self.model
        lacking = [f"model {name}" for name in dict.fromkeys(names) if ITEM_MODELS[name].pool is None]
        if self.attributes not in ("auto", self.structure_for(size)):
            lacking.append(f"attributes {self.attributes}")
        if lacking:
            raise InputError(
                f"Method vb needs a Beta or Dirichlet posterior for every parameter, and {lacking[0]} has none. "
                "Use method gibbs or the default."
            )
        return super().resolved(size)

    def _item_prior(self, items: Items) -> np.ndarray:
        """Return the two shapes of each probability's Beta prior, to which the pseudo-counts of `prior` are added."""
        shapes = np.ones((2, len(items.height)))
        if self.graded_prior:
            widths = items.q.entries.sum(axis=1)
            share = items.height * widths[items.item_of] / widths.max()
            shapes += np.array([share, 1 - share]) * items.unstated
        return shapes

    def _ascend(self, problem: Problem, tick: Tick, number: int) -> Solution:
        """Maximise the lower bound from the start of this number."""
        field = MeanField(problem, self._item_prior(problem.model.items), self.class_prior)
        return field.ascend(problem.start(number), self.tolerance, self.max_iterations, self.accelerate, tick)

    def run(self, problem: Problem, runner: Runner) -> Solution:
        solutions = runner.spread(partial(self._ascend, problem, runner.tick), range(self.starts))
        return max(solutions, key=lambda solution: solution.objective)

    def mastery(self, problem: Problem, solution: Solution) -> np.ndarray:
        return mastery.mastery(problem, [solution.parameters], exact=True)

    def notes(self, solution: Solution) -> list[str]:
        stopped = f"Variational Bayes did not converge in {solution.iterations} iterations. Raise max_iterations."
        return [] if solution.converged else [stopped]

    def prior_notes(self, model: Model) -> list[str]:
        graded = "Success probabilities without a given prior have a Beta prior that rises with the attributes held."
        notes = [graded] if self.graded_prior else []
        notes.append(f"The class probabilities have a Dirichlet({self.class_prior:g}) prior.")
        if self.class_prior * (model.structure.n_free + 1) > model.structure.n_persons:
            notes.append(
                "That prior outweighs the persons, which biases the estimates. The default method avoids this."
            )
        return notes

    def stopping(self) -> str:
        return f"tolerance {self.tolerance:g} in the lower bound"

    def seconds(self, size: Size) -> float:
        return 100 * self.starts * (1e-4 + size.n * (7.5e-10 * size.n_items + 3e-10 * size.classes))
