"""One replication: drawing its data set, and fitting it. Runs and `dcm replay` both come through here."""

import dataclasses
import json
import random
import resource
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.estimators.base import Climber, Size
from dcm.simulation import SimulatedData, as_data, generate, simulate
from dcm.study.measures import learning
from dcm.study.measures.outputs import output_named
from dcm.study.spec.plan import Condition, Fitter
from dcm.study.store import records
from dcm.study.store.recording import fit_record, output_record
from dcm.study.store.records import Row
from dcm.study.store.store import ESTIMATES
from dcm.study.user_code.functions import UserFunction, loaded
from dcm.study.user_code.isolation import collected_warnings, describe_error


class FitRequest(NamedTuple):
    """A fitter, the names of the shelves that lack its row, and its row of estimates if outputs can start from that."""

    fitter: Fitter
    shelves: Sequence[str]
    stored: Row | None = None

    @property
    def needs_fit(self) -> bool:
        return any(name == ESTIMATES or output_named(name).needs_fit for name in self.shelves)


def draw_data(condition: Condition, replication: int) -> Row:
    clock = _clock(condition.generator)
    seed, start = condition.seed(replication), clock()
    with collected_warnings() as warnings:
        if condition.generator:
            data = as_data(_call_own(condition.generator, seed, (), condition.settings)[0])
        else:
            assert condition.scenario is not None
            data = generate(condition.scenario, seed)
    return records.data_record(data) | {"warnings": warnings, "cost": clock() - start}


def fit_data(requests: Sequence[FitRequest], data_row: Row, seed: int) -> list[dict[str, Row]]:
    """For each request, its rows by shelf. Several must differ in their stopping rule alone, and may share one run."""
    clock = _clock(requests[0].fitter.function)
    start, data = clock(), data_for(requests[0].fitter, data_row)
    with collected_warnings() as warnings:
        results = [_stored_fit(request, data, seed) for request in requests]
        to_run = [index for index, request in enumerate(requests) if request.needs_fit and results[index] is None]
        if to_run:
            fitted, seconds = run_fitters([requests[index].fitter for index in to_run], data, seed)
            for index, result in zip(to_run, fitted, strict=True):
                results[index] = result
    shared = (clock() - start) / len(requests)
    warnings += [f"Generator: {text}" for text in data_row["warnings"] or ()]
    by_request = []
    for (fitter, names, _), result in zip(requests, results, strict=True):
        rows, began = {}, clock()
        result, learnt = as_recorded(fitter, result, data)
        for name in names:
            if name == ESTIMATES:
                row = _timed(clock, _estimates_record, fitter, result, data) | learnt
                row |= {"warnings": warnings + row["warnings"], "cost": shared + clock() - began}
                rows[name] = row | {"seconds": seconds} if fitter.function or learnt else row
            else:
                try:
                    rows[name] = _timed(clock, output_record, name, result, data)
                except Exception as error:  # the estimates stand
                    rows[name] = records.failure_record(describe_error(error))
        by_request.append(rows)
    return by_request


def as_recorded(fitter: Fitter, result: Any, data: SimulatedData) -> tuple[Any, Row]:
    """What an estimator returned, as its rows are made from it, and the columns that a learnt Q adds."""
    result, learnt = learning.matched(result, data)
    if result is not None and not fitter.function:
        from dcm.study.store.rebuilding import summarise_trace

        summarise_trace(result)
    return result, learnt


def _estimates_record(fitter: Fitter, result: Any, data: SimulatedData) -> Row:
    row = fit_record(result, data, bool(fitter.function or fitter.learn))
    if fitter.function:
        return row
    from dcm.study.store.rebuilding import solution_column

    return row | {"solution": solution_column(result, row, fitter.keeps_draws)}


def _stored_fit(request: FitRequest, data: SimulatedData, seed: int) -> Any:
    if request.stored is None:
        return None
    from dcm.study.store.rebuilding import rebuilt

    return rebuilt(request.stored, data, _keywords(request.fitter, data, seed))


def _keywords(fitter: Fitter, data: SimulatedData, seed: int) -> dict[str, Any]:
    return {"model": data.model} | fitter.options | {"seed": seed}


def data_for(fitter: Fitter, data_row: Row) -> SimulatedData:
    """The data set as this estimator sees it."""
    data = records.data_from_record(data_row)
    return dataclasses.replace(data, fitted_q=data.q) if fitter.true_q else data


def run_fitters(fitters: Sequence[Fitter], data: SimulatedData, seed: int) -> tuple[list[Any], float | None]:
    """Their results, and the time of a user's function (a `Fit` has its own)."""
    first = fitters[0]
    if first.function:
        result, seconds = _call_own(first.function, seed, (data.responses, data.fitted_q), first.options)
        return [result], seconds
    from dcm.api.fitting import fit, fit_rules

    own: list[Any] = [_keywords(fitter, data, seed) | {"threads": 1, "progress": False} for fitter in fitters]
    if first.learn:
        start = _cpu_seconds()
        return [learning.learn(first.learn, data, options) for options in own], (_cpu_seconds() - start) / len(own)
    size = Size.of(data.q, data.responses)
    rules: list[Any] = [_rule(json.dumps(fitter.options), size) for fitter in fitters] if len(own) > 1 else [None]
    if None in rules:
        return [fit(data.responses, data.fitted_q, **options) for options in own], None
    criteria, tolerances = (list(dict.fromkeys(values)) for values in zip(*rules, strict=True))
    fits = fit_rules(data.responses, data.fitted_q, criteria=criteria, tolerances=tolerances, **own[0])
    return [fits[rule] for rule in rules], None


@lru_cache(maxsize=1024)
def _rule(options: str, size: Size) -> tuple[str, float] | None:
    """None where the estimator cannot serve several stopping rules with one run."""
    chosen = checked(json.loads(options)).resolved(size)
    return chosen.rule if isinstance(chosen, Climber) else None


def is_em(fitter: Fitter, condition: Condition) -> bool:
    return not fitter.function and _rule(json.dumps(fitter.options), condition.size) is not None


def warm_up(fitter: Fitter, condition: Condition) -> None:
    """Compile or load the kernels of a fit and of its outputs, so that no stored time includes that."""
    if fitter.function:
        return
    _warm_up_fit(json.dumps(fitter.options), condition.size)
    if fitter.learn:
        from dcm.api.warm_up import warm_up_discovery

        warm_up_discovery()
    for name in fitter.outputs:
        _warm_up_output(name, fitter.options.get("method", "auto"))


@cache
def _warm_up_fit(options: str, size: Size) -> None:
    from dcm.api.warm_up import warm_up

    warm_up(checked(json.loads(options)), size)


@cache
def _warm_up_output(name: str, method: str) -> None:
    with suppress(Exception), collected_warnings():  # what goes wrong here shows in the study's own fits, or is moot
        output_named(name).compute(*_small_fit(method))


@cache
def _small_fit(method: str) -> tuple[Any, SimulatedData]:
    from dcm.api.fitting import fit

    data = simulate("random", 300, k=2, n_items=8, groups=2, quality=0.7)
    return fit(data.responses, data.q, method=method, threads=1, progress=False), data


def _clock(function: UserFunction | None) -> Callable[[], float]:
    """For forecasts, which a busy machine should not sway. A user's function may wait, or work in other processes."""
    return time.perf_counter if function else time.thread_time


def _timed(clock: Callable[[], float], record: Callable[..., Row], *arguments: Any) -> Row:
    start = clock()
    with collected_warnings() as warnings:
        row = record(*arguments)
    return row | {"warnings": warnings, "cost": clock() - start}


def _call_own(
    own: UserFunction, seed: int, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> tuple[Any, float]:
    function = loaded(own)
    # Code that draws from the global generators then repeats too. 31 bits suit every library, and R's set.seed.
    seed %= 2**31
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if own.parameters is None or "seed" in own.parameters:
        keywords = {**keywords, "seed": seed}
    start = _cpu_seconds()
    return function(*arguments, **keywords), _cpu_seconds() - start


def _cpu_seconds() -> float:
    """The clock of our own fits, with what this process has had others do, such as Rscript."""
    others = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + others.ru_utime + others.ru_stime
