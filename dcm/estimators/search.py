"""Search for the highest maximum of the likelihood with EM, from a few starts, and from many only if these disagree.

Further starts come in rounds. Better optima lie near good ones far more often than near a random point, so most of
these starts are a blend:

    start = (1 − share) × one of the two best optima so far + share × a noisy random start

Each run is dropped as soon as it is clearly behind the best. The search ends when enough fresh starts have reached the
best optimum, when several rounds have found no better one, or when it has used up its work.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dcm.engines.exact.em_run import EmRun, EmTasks
from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.solution import SAME_OPTIMUM, Solution, Start
from dcm.engines.threads import stopwatch
from dcm.estimators.base import Estimator
from dcm.estimators.em import Em
from dcm.estimators.em_base import EmEstimator
from dcm.estimators.emhrm import Draws, Emhrm, Gain, GainPower, RestartGain
from dcm.estimators.option_types import BurnIn, Kept, Starts
from dcm.estimators.size import Size
from dcm.model.items.families import ITEM_MODELS
from dcm.model.parameters import Parameters

_ALWAYS_AFFORDABLE = 6  # up to so many attributes, EM is affordable for any sample
_AFFORDABLE_CELLS = 1 << 22  # with more attributes, it is affordable up to so many persons × classes
_AVERAGED_PERSONS = 750_000  # where eMHRM takes over, it averages about so many persons × iterations
_FIRST_STARTS = 5
_ROUND = 8  # a round has so many starts
_PATIENCE = 5  # the search ends after so many rounds without a better optimum
_ENOUGH_HITS = 8  # it also ends once so many unblended starts have reached the best optimum
_MOST_STARTS = 300
_MOST_WORK = 1.5e9  # this is counted in the units of Likelihood.cost, and takes a few seconds
_ROUGH, _CLOSE = Rule("ll", 1e-2), Rule("ll", 1e-5)
_HOPELESS = 2.0  # a run is dropped if the rough rule leaves it so far behind the best in log-likelihood
_BLENDS = (1.0, 0.7, 0.7, 0.5)  # successive starts take these shares of their random part


def em_is_affordable(size: Size) -> bool:
    """Return whether a search with exact EM would take no more than seconds at this size."""
    if size.n_covariates:  # each person then has class probabilities of their own
        return 0 < size.n * size.classes <= _AFFORDABLE_CELLS // 16
    return size.k <= _ALWAYS_AFFORDABLE or (size.k <= 12 and size.n * size.classes <= _AFFORDABLE_CELLS)


class Search(EmEstimator):
    """The search for the best optimum. It has eMHRM's options too, since it uses that where EM costs too much."""

    name = "search"

    starts: Starts | None = None
    draws: Draws = None
    burn_in: BurnIn | None = None
    kept: Kept | None = None
    gain: Gain = 1.0
    gain_power: GainPower = 1.0
    restart_gain: RestartGain = False

    def resolved(self, size: Size) -> Estimator:
        if self.starts is not None:
            return self.as_method(Em).resolved(size)
        names = [self.model] if isinstance(self.model, str) else self.model
        if em_is_affordable(size) or (size.classes and any(ITEM_MODELS[name].pool is None for name in names)):
            return super().resolved(size)
        # Small samples leave more Monte Carlo error, and their iterations are cheap.
        kept = self.kept or min(max(_AVERAGED_PERSONS // size.n, 200), 1500)
        return self.as_method(Emhrm, kept=kept, extend=True).resolved(size)

    def run_rules(self, problem: Problem, rules: Sequence[Rule], runner: Runner) -> dict[Rule, Solution]:
        clock, solutions = stopwatch(problem.threads), {}
        for rule in rules:
            began = clock()
            solutions[rule] = _search(self.tasks(problem), rule, runner)
            solutions[rule].seconds = clock() - began
        return solutions

    def seconds(self, size: Size) -> float:
        return _FIRST_STARTS * super().seconds(size)


def _blended(problem: Problem, number: int, parent: Parameters) -> Parameters:
    """Return the start of this number, blended with an optimum that was found earlier."""
    fresh, share = problem.start(number), _BLENDS[number % len(_BLENDS)]
    if share == 1:
        return fresh
    noisy = (fresh.eta + problem.rng(4, number).random(len(fresh.eta))) / 2
    return Parameters(parent.eta + share * (noisy - parent.eta), 0.7 * parent.attributes + 0.3 * fresh.attributes)


def _explore(tasks: EmTasks, to_beat: float, tick: Tick, start: Parameters) -> tuple[Solution, bool]:
    """Run EM from a start. Return where it ended, and whether it was dropped for falling far behind `to_beat`."""
    run = EmRun(tasks.problem.model, tasks.problem.likelihood, start, tasks.accelerate)
    rough = run.until([_ROUGH], tasks.max_iterations, tick)[_ROUGH]
    if rough.objective < to_beat - _HOPELESS:
        return rough, True
    return run.until([_CLOSE], tasks.max_iterations, tick)[_CLOSE], False


def _search(tasks: EmTasks, rule: Rule, runner: Runner) -> Solution:
    """Try rounds of starts under loose stopping rules, and then take the best of them on to the user's rule."""
    spread, _, tick = runner
    records: list[Start] = []
    problem, objectives, fresh = tasks.problem, [], []
    leaders: list[tuple[Solution, int]] = []  # the two best distinct optima, and their starts' numbers
    starts, stale = [problem.start(number) for number in range(_FIRST_STARTS)], 0
    while True:
        to_beat = leaders[0][0].objective if leaders else -float("inf")
        for solution, dropped in spread(partial(_explore, tasks, to_beat, tick), starts):
            number = len(records)
            records.append(tasks.record(solution, "dropped" if dropped else ""))
            objectives.append(solution.objective)
            fresh.append(number < _FIRST_STARTS or _BLENDS[number % len(_BLENDS)] == 1)
            ranked = sorted([*leaders, (solution, number)], key=lambda leader: -leader[0].objective)
            others = [leader for leader in ranked if leader[0].objective < ranked[0][0].objective - SAME_OPTIMUM]
            leaders = ranked[:1] + others[:1]
        best, winner = leaders[0]
        stale = 0 if best.objective > to_beat + SAME_OPTIMUM else stale + 1
        hits = sum(new and value > best.objective - SAME_OPTIMUM for new, value in zip(fresh, objectives, strict=True))
        work = sum(record.iterations for record in records) * tasks.cost
        if (
            hits >= min(len(records), _ENOUGH_HITS)
            or stale == _PATIENCE
            or len(records) >= _MOST_STARTS
            or work > _MOST_WORK
        ):
            break
        tick(f"{len(records)} starts, best log-likelihood {best.loglik:.2f}")
        numbers = range(len(records), len(records) + _ROUND)
        starts = [_blended(problem, n, leaders[-(i == _ROUND - 1)][0].parameters) for i, n in enumerate(numbers)]
    rest = replace(tasks, max_iterations=max(tasks.max_iterations - best.iterations, 1))
    final = rest.from_point([rule], tick, best.parameters)[rule] if best.converged else best
    if final is not best:
        final.iterations += best.iterations
    records[winner] = tasks.record(final)
    return replace(final, starts=records)
