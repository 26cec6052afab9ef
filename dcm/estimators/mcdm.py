"""Estimate by mCDM (Liu, Chen, Wang and Jiang, 2023), which restarts EM until a fit is acceptable.

A fit is acceptable if it has converged and every effect δ of every item has |δ| ≤ 1. A restart must also have a higher
objective than the first fit. If no restart is acceptable, the first fit stands.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import Field

from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.estimators.em_base import EmEstimator
from dcm.estimators.size import Size
from dcm.model.options import Bound


class Mcdm(EmEstimator):
    """EM with up to `restarts` restarts, and by default with a saturated attribute distribution."""

    name = "mcdm"

    bound: Bound = 1e-10
    restarts: int = Field(30, ge=0, le=100_000, description="The most restarts.")

    def structure_for(self, size: Size) -> str:
        return "saturated"

    def run_rules(self, problem: Problem, rules: Sequence[Rule], runner: Runner) -> dict[Rule, Solution]:
        """Run starts until every rule has an acceptable fit. One start's path serves all the rules that still wait.

        Restarts are judged in the order of their numbers, so running several at once changes only the time.
        """
        kept: dict[Rule, Solution] = {}
        tasks, waiting, number = self.tasks(problem), list(rules), 0
        while waiting and number <= self.restarts:
            numbers = range(number, min(number + runner.at_once, self.restarts + 1) if number else 1)
            for solutions in runner.spread(partial(tasks.from_start, tuple(waiting), runner.tick), numbers):
                for rule in list(waiting):
                    new = solutions[rule]
                    record = tasks.record(new)
                    old = kept.setdefault(rule, replace(new, seconds=0.0, starts=[]))
                    old.seconds += new.seconds
                    old.starts.append(record)
                    if new.converged and not record.extreme and (number == 0 or new.objective > old.objective):
                        kept[rule] = replace(new, seconds=old.seconds, starts=old.starts)
                        waiting.remove(rule)
            number = numbers.stop
        for rule in waiting:
            kept[rule].notes.append(f"None of {self.restarts} restarts was acceptable, so the first fit stands.")
        return kept

    def seconds(self, size: Size) -> float:
        return 10 * super().seconds(size)
