"""Maximise the likelihood by exact EM (Dempster, Laird and Rubin, 1977), which `dcm.engines.exact.em_run` describes."""

from collections.abc import Sequence

from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.estimators.em_base import EmEstimator
from dcm.estimators.option_types import Starts
from dcm.estimators.size import Size


class Em(EmEstimator):
    """EM from a fixed number of random starts, of which the one with the highest objective is kept."""

    name = "em"

    starts: Starts = 1

    def run_rules(self, problem: Problem, rules: Sequence[Rule], runner: Runner) -> dict[Rule, Solution]:
        return self.tasks(problem).best_of(rules, self.starts, runner)

    def seconds(self, size: Size) -> float:
        return self.starts * super().seconds(size)
