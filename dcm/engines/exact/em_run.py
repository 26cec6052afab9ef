"""Run exact EM (Dempster, Laird and Rubin, 1977), plain or accelerated.

    E-step:  expected counts = Σ_n w_n p(class | answers of person n, θ)
    M-step:  θ ← the parameters under which these counts, with the prior, are most likely

The acceleration and the stopping rules are in `dcm.kernels.mstep.em_trajectory`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dcm import kernels
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick, no_tick
from dcm.engines.solution import Solution, Start
from dcm.engines.threads import stopwatch
from dcm.model.model import Model
from dcm.model.parameters import Parameters

_COST_BETWEEN_TICKS = 5e7  # about 0.1 s, so that Ctrl-C and progress get a turn


def _cost_of_covariates(model: Model, data: Likelihood) -> float:
    """Estimate the extra cost of an EM iteration where each row of covariates has its own class probabilities."""
    return (data.n_groups - model.n_groups) * (model.structure.cost - model.structure.call_cost + 300)


class EmRun:
    """One run of EM from one start, which can pause at a stopping rule and then go on to a stricter one."""

    def __init__(self, model: Model, likelihood: Likelihood, start: Parameters, accelerate: bool) -> None:
        self.model, self.likelihood, self.seconds = model, likelihood, 0.0
        first = start.flat()
        theta = np.empty((4, len(first)))
        theta[:] = first
        state = np.array([0, 0, -np.inf, -np.inf, 4] + [np.inf] * 4)
        counts, work = np.empty(likelihood.n_counts), model.items.work_space()
        self.path = kernels.mstep.em_trajectory.Trajectory(
            theta, state, counts, *work, model.structure.n_shares, accelerate
        )

    @property
    def iterations(self) -> int:
        """The number of E-steps after the first, including those of extrapolations that were rejected."""
        return int(self.path.state[kernels.mstep.em_trajectory.E_STEPS]) - 1

    def _iterate(self, limits: np.ndarray, n_steps: int) -> bool:
        """Make up to `n_steps` iterations, and return whether a stopping rule in `limits` was met."""
        model, data, path = self.model, self.likelihood, self.path
        if path.n_classes and model.items.has_closed_form and data.is_one_call:
            space = data.counting
            patterns = space.plan, space.memory(), space.rows, space.weights, space.bounds
            return kernels.mstep.em_trajectory.iterate(path, model.items.pools, *patterns, limits, n_steps)
        return self.iterate_in_python(limits, n_steps)

    def iterate_in_python(self, limits: np.ndarray, n_steps: int) -> bool:
        """Iterate step by step from Python, which serves any model, and data large enough to share among threads."""
        model, data, path = self.model, self.likelihood, self.path
        point, mapped = (
            model.unflatten(path.theta[kernels.mstep.em_trajectory.POINT]),
            model.unflatten(path.theta[kernels.mstep.em_trajectory.MAPPED]),
        )
        classes = path.counts[2 * len(point.eta) :].reshape(data.n_groups, -1)
        parts = np.split(classes, np.cumsum([len(own) for own in data.covariates[:-1]], dtype=int))
        for _ in range(n_steps):
            loglik = data.count(point.eta, data.priors(model, point).ravel(), path.counts)
            log_prior = model.items.maximise(path.counts, point.eta, mapped.eta, (path.reals, path.integers))
            for g, p in enumerate(point.attributes):
                if data.covariates:
                    mapped.attributes[g] = model.structure.maximise_given(p, data.covariates[g], parts[g])
                else:
                    mapped.attributes[g] = model.structure.maximise(p, classes[g])
                log_prior += model.structure.log_prior(p)
            if kernels.mstep.em_trajectory.advance(path, model.q.offsets, loglik, loglik + log_prior, limits):
                return True
        return False

    def until(self, rules: Sequence[Rule], max_iterations: int, tick: Tick = no_tick) -> dict[Rule, Solution]:
        """Go on until every rule has been met or `max_iterations` is reached. Return the solution under each rule."""
        waiting = {rule: rule.limits(kernels.mstep.em_trajectory.CHANGE_NAMES) for rule in rules}
        solutions, state = {}, self.path.state
        clock = stopwatch(self.likelihood.threads)
        between_ticks = 1 + int(
            _COST_BETWEEN_TICKS / (self.likelihood.cost + _cost_of_covariates(self.model, self.likelihood) + 5000)
        )
        while waiting and self.iterations < max_iterations:
            began = clock()
            met = self._iterate(np.array(list(waiting.values())), min(between_ticks, max_iterations - self.iterations))
            self.seconds += clock() - began
            if not met:
                tick(f"EM iteration {self.iterations}, log-likelihood {state[kernels.mstep.em_trajectory.LOGLIK]:.2f}")
                continue
            changes = state[kernels.mstep.em_trajectory.CHANGES :].tolist()
            for rule, limits in list(waiting.items()):
                if all(map(float.__lt__, changes, limits)):
                    solutions[rule] = self.solution(converged=True)
                    del waiting[rule]
        return solutions | {rule: self.solution(converged=False) for rule in waiting}

    def solution(self, converged: bool) -> Solution:
        """Return the parameters that EM last accepted, with their log-likelihood and the iterations and time spent."""
        at, state = kernels.mstep.em_trajectory, self.path.state.tolist()
        parameters = self.model.unflatten(self.path.theta[at.CURRENT].copy())
        return Solution(parameters, converged, self.iterations, self.seconds, state[at.LOGLIK], state[at.OBJECTIVE])


@dataclass(frozen=True)
class EmTasks:
    """The runs of EM on one problem. Each depends on its arguments alone, so it can run in any thread or process."""

    problem: Problem
    max_iterations: int
    accelerate: bool

    @property
    def cost(self) -> float:
        """The rough cost of one EM iteration, counted in passes over a vector of 8 numbers."""
        model, data = self.problem.model, self.problem.likelihood
        of_structure = model.n_groups * model.structure.cost + _cost_of_covariates(model, data)
        return data.cost + 10 * len(model.items.counted) + of_structure

    def from_point(self, rules: Sequence[Rule], tick: Tick, start: Parameters) -> dict[Rule, Solution]:
        """Run EM from the given parameters, and return its solution under each stopping rule."""
        run = EmRun(self.problem.model, self.problem.likelihood, start, self.accelerate)
        return run.until(rules, self.max_iterations, tick)

    def from_start(self, rules: Sequence[Rule], tick: Tick, number: int) -> dict[Rule, Solution]:
        """Run EM from the problem's starting values of this number. Return the solution under each stopping rule."""
        return self.from_point(rules, tick, self.problem.start(number))

    def best_of(self, rules: Sequence[Rule], starts: int, runner: Runner) -> dict[Rule, Solution]:
        """Run EM from so many starts, and return the best solution under each stopping rule."""
        runs, best = runner.spread(partial(self.from_start, rules, runner.tick), range(starts)), {}
        for rule in rules:
            solutions = [run[rule] for run in runs]
            best[rule] = replace(
                max(solutions, key=lambda solution: solution.objective),
                seconds=sum(solution.seconds for solution in solutions),
                starts=[self.record(solution) for solution in solutions],
            )
        return best

    def record(self, solution: Solution, status: str = "") -> Start:
        """Summarise where EM ended from one set of starting values, for the table that compares the starts.

        The status says whether it converged, unless another status is given.
        """
        status = status or ("converged" if solution.converged else "not_converged")
        extreme = self.problem.model.items.count_extreme(solution.parameters.eta)
        return Start(solution.loglik, solution.iterations, status, extreme)
