"""`dcm.fit`: check the input, build the model, and hand it to an estimator."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from dcm.api.fit_keywords import checked
from dcm.api.fit_result import Fit
from dcm.api.models_by_item import pop_named_models, with_named_models
from dcm.api.saving import model_file
from dcm.api.status_line import status_line
from dcm.cluster import mapper
from dcm.data import Responses
from dcm.engines.counted_persons import counted
from dcm.engines.exact.stopping_rules import CRITERIA
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.engines.survey_design import design_of
from dcm.engines.threads import available_cores, stopwatch
from dcm.errors import InputError
from dcm.estimators.base import Climber, Estimator, Size
from dcm.io.reading_keywords import pop_reading
from dcm.io.response_reader import read_data
from dcm.model.covariates import Covariates

_AT_ONCE = 8  # tasks, on a cluster of unknown size


def fit(
    responses: Any,
    q: Any,
    *,
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Fit:
    """Fit a diagnostic classification model.

    `responses` and `q` are paths, data frames or arrays. The keywords say how to read them (id, weights, group,
    missing, ...), which model to fit (model, attributes, monotone, hierarchy, prior, fixed, ...), and how (method,
    seed, and the method's own options).

    These four change the time alone. A large fit uses `threads` cores, by default all. Starts, chains and the refits
    under replicate weights run on `workers` new Dask processes, or on a Dask `client` or scheduler file.
    `progress` shows or hides the status line.
    """
    clock = stopwatch(threads if workers is None and client is None else None)
    began, posed = clock(), Posed(responses, q, keywords, threads)
    with _running(workers, client, progress) as runner:
        solution = posed.options.run(posed.problem, runner)
        solution.seconds = clock() - began
        fitted = posed.fit(solution, posed.options)
        if workers is not None or client is not None:  # otherwise they wait until an error is asked for
            fitted.refits = fitted.refit_replicates(runner.spread)
    return fitted


def fit_rules(
    responses: Any,
    q: Any,
    *,
    criteria: Sequence[str] = tuple(CRITERIA),
    tolerances: Sequence[float] = (1e-4, 1e-6, 1e-8),
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> dict[tuple[str, float], Fit]:
    """The fit that `dcm.fit` would give under each (criterion, tolerance), from shared EM trajectories.

    The method is em or mcdm. A fit's `seconds` is the time that EM took to reach it.
    """
    rules = {}
    for key in product(criteria, tolerances):
        alone: Any = checked({"method": "em", "criterion": key[0], "tolerance": key[1]})
        rules[key] = alone.rule
    if not rules:
        raise InputError("Give at least one criterion and one tolerance.")
    posed = Posed(responses, q, {"method": "em"} | keywords, threads)
    if not isinstance(options := posed.options, Climber):
        raise InputError(f"Stopping rules can be compared for method em or mcdm, not {options.method}.")
    with _running(workers, client, progress) as runner:
        solutions = options.run_rules(posed.problem, list(dict.fromkeys(rules.values())), runner)
    return {key: posed.fit(solutions[rule], options.changed(**rule._asdict())) for key, rule in rules.items()}


def load(path: str | Path) -> Fit:
    """Read what `fit.save` wrote, in this or any earlier release."""
    return Fit(*model_file.read(Path(path)))


class Posed:
    """A call's checked options, and its problem. The options are checked before any file of data is read."""

    def __init__(self, responses: Any, q: Any, keywords: dict[str, Any], threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        reading, named = pop_reading(keywords), pop_named_models(keywords)
        given = checked(keywords)
        self.automatic = tuple(name for name in ("method", "attributes") if getattr(given, name) == "auto")
        self.everyone: Responses
        self.everyone, q = read_data(responses, q, **reading)
        sample = counted(self.everyone)
        self.options = with_named_models(given, named, q).resolved(Size.of(q, sample))
        design_of(sample)  # which refuses one that gives no errors
        model = self.options.model_for(q, sample.n_persons, sample.group_names, Covariates.of(sample))
        model = replace(model, group_codes=sample.group_codes) if sample.group_codes else model
        self.problem = Problem(model, sample, self.options.seed, threads or available_cores(), self.options.start)

    def fit(self, solution: Solution, options: Estimator) -> Fit:
        problem, model = self.problem, self.problem.model
        known = {"problem": problem}
        return Fit(model, solution.upright(model), options, self.automatic, self.everyone, known, problem.threads)


@contextmanager
def _running(workers: int | None, client: Any, progress: bool | None) -> Iterator[Runner]:
    with mapper(workers, client) as spread, status_line(progress) as tick:
        yield Runner(spread, workers or (1 if client is None else _AT_ONCE), tick)
