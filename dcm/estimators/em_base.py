"""Define what the estimators share that run exact EM: its options, its limits, and one path for several rules."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from dcm.engines.exact.em_run import EmRun, EmTasks
from dcm.engines.exact.stopping_rules import Criterion, Rule
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, no_tick
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.estimators.option_types import Iterations, Tolerance
from dcm.estimators.size import Size, refuse_many_classes


class EmEstimator(Estimator):
    """An estimator that runs exact EM. One path of EM can serve several stopping rules, which studies compare."""

    maximises = takes_covariates = True

    criterion: Criterion = "comp"
    tolerance: Tolerance = 1e-8
    max_iterations: Iterations = 50_000
    accelerate: bool = Field(True, description="Extrapolate with SQUAREM.")

    @property
    def rule(self) -> Rule:
        """The stopping rule that the options describe."""
        return Rule(self.criterion, self.tolerance)

    def tasks(self, problem: Problem) -> EmTasks:
        """Return the runs of EM on this problem, under these options."""
        return EmTasks(problem, self.max_iterations, self.accelerate)

    @abstractmethod
    def run_rules(self, problem: Problem, rules: Sequence[Rule], runner: Runner) -> dict[Rule, Solution]:
        """Estimate the parameters under each of several stopping rules, sharing as much work as possible."""

    def run(self, problem: Problem, runner: Runner) -> Solution:
        return self.run_rules(problem, [self.rule], runner)[self.rule]

    def resolved(self, size: Size) -> Estimator:
        refuse_many_classes(self.name, size)
        return super().resolved(size)

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        return self.tasks(problem).from_point([self.rule], no_tick, solution.parameters)[self.rule]

    def notes(self, solution: Solution) -> list[str]:
        stopped = f"EM did not converge in {solution.iterations} iterations. Raise max_iterations."
        return solution.notes if solution.converged else [stopped, *solution.notes]

    def stopping(self) -> str:
        return f"rule {self.criterion}, tolerance {self.tolerance:g}"

    def seconds(self, size: Size) -> float:
        """Forecast the CPU time of EM from one start."""
        return 500 * (7.5e-10 * size.cells + size.n * (5e-8 if size.n_covariates else 3e-10) * size.classes)

    def warm_up(self, problem: Problem) -> None:
        super().warm_up(problem)
        # Large data take the same steps one by one, from Python.
        run = EmRun(problem.model, problem.likelihood, problem.start(0), self.accelerate)
        run.iterate_in_python(np.zeros((1, 4)), 1)
