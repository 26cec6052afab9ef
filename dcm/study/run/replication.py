"""This module does the work of one replication: it draws the data set, fits it, and returns the rows to be stored.

Runs, spot checks and `dcm replay` all come through here. For a user's function, all of it runs in a child process.
"""

import dataclasses
import json
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.errors import InputError
from dcm.estimators.base import Size
from dcm.estimators.em_base import EmEstimator
from dcm.simulation import SimulatedData, generate, simulate
from dcm.study.measures import learning
from dcm.study.measures.outputs import output_named
from dcm.study.spec.plan import Condition, Fitter
from dcm.study.store import provenance, records
from dcm.study.store.data_rows import data_from_record, data_record
from dcm.study.store.data_set import DataSet, from_generator
from dcm.study.store.recording import fit_record, output_record
from dcm.study.store.records import Row
from dcm.study.store.store import ESTIMATES
from dcm.study.user_code.arguments import estimator_arguments
from dcm.study.user_code.functions import UserFunction, loaded
from dcm.study.user_code.isolation import collected_warnings, describe_error
from dcm.study.user_code.processes import cpu_seconds


class FitRequest(NamedTuple):
    """This asks for some results of fitting one estimator to one data set.

    `wanted` holds "estimates" for the fit itself, and the names of follow-up analyses such as "se".
    """

    fitter: Fitter
    wanted: Sequence[str]
    stored: Row | None = None  # If the fit is stored, outputs start from this row and run no estimator.

    @property
    def needs_fit(self) -> bool:
        """This is false if all the requested results can be computed from the data set alone, without fitting it."""
        return any(name == ESTIMATES or output_named(name).needs_fit for name in self.wanted)


def draw_data(condition: Condition, replication: int) -> Row:
    """Draw the data set of one replication of a condition, and return it as a row to store."""
    clock = _forecast_clock(condition.generator)
    seed, start = condition.seed(replication), clock()
    data: SimulatedData
    with collected_warnings() as warnings:
        if condition.generator:
            data = from_generator(_call_user_function(condition.generator, seed, (), condition.settings)[0])
        else:
            assert condition.scenario is not None
            data = generate(condition.scenario, seed, common=condition.shares_seeds)
    return data_record(data) | {"warnings": warnings, "cost": clock() - start} | _software(condition.generator)


def fit_data(requests: Sequence[FitRequest], data_row: Row, seed: int) -> list[dict[str, Row]]:
    """Fit one data set, and return for each request the rows to store, by the name of the result.

    Several requests must differ only in their stopping rule, so that one run of the estimator may serve them all.
    """
    function = requests[0].fitter.function
    clock = _forecast_clock(function)
    start, data = clock(), data_for(requests[0].fitter, data_row)
    with collected_warnings() as warnings:
        results = [_stored_fit(request, data, seed) for request in requests]
        to_run = [index for index, request in enumerate(requests) if request.needs_fit and results[index] is None]
        if to_run:
            # A user's function gets a data set of its own, since it may change the arrays that it is scored against.
            given = data_for(requests[0].fitter, data_row) if function else data
            fitted, seconds = run_fitters([requests[index].fitter for index in to_run], given, seed)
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
                row = _timed(clock, _estimates_record, fitter, result, data)
                if learnt:
                    row["statistics"] = [*(row.get("statistics") or ()), *learnt["statistics"]]
                row |= {"warnings": warnings + row["warnings"], "cost": shared + clock() - began} | _software(function)
                rows[name] = row | {"seconds": seconds} if function or learnt else row
            else:
                try:
                    rows[name] = _timed(clock, output_record, name, result, data)
                except Exception as error:  # The estimates are stored all the same.
                    rows[name] = records.failure_record(describe_error(error))
        by_request.append(rows)
    return by_request


def as_recorded(fitter: Fitter, result: Any, data: DataSet) -> tuple[Any, Row]:
    """Prepare an estimator's result for storing. Return it, and the further columns to store if Q was learnt."""
    result, learnt = learning.matched(result, data)
    if result is not None and not fitter.function:
        from dcm.study.store.rebuilding import summarise_trace

        summarise_trace(result)
    return result, learnt


def data_for(fitter: Fitter, data_row: Row) -> DataSet:
    """Rebuild a stored data set for an estimator. With the option `true_q`, the Q to fit is the true one."""
    data = data_from_record(data_row)
    return dataclasses.replace(data, fitted_q=data.q) if fitter.true_q else data


def run_fitters(fitters: Sequence[Fitter], data: DataSet, seed: int) -> tuple[list[Any], float | None]:
    """Run these estimators on one data set, and return their results and the CPU seconds that each took on average.

    The seconds are None where the results record their own time.
    """
    first = fitters[0]
    if first.function:
        result, seconds = _call_estimator(first.function, first.options, data, seed)
        return [result], seconds
    if not data.has_answers_and_q:
        raise InputError("dcm's own estimators need answers and Q, but the generator did not return both.")
    from dcm.api.fitting import fit, fit_rules

    own: list[Any] = [_keywords(fitter, data, seed) | {"threads": 1, "progress": False} for fitter in fitters]
    if first.learn:
        start = cpu_seconds()
        return [learning.learn(first.learn, data, options) for options in own], (cpu_seconds() - start) / len(own)
    size = Size.of(data.q, data.responses)
    rules: list[Any] = [_rule(json.dumps(fitter.options), size) for fitter in fitters] if len(own) > 1 else [None]
    if None in rules:
        return [fit(data.responses, data.fitted_q, **options) for options in own], None
    criteria, tolerances = (list(dict.fromkeys(values)) for values in zip(*rules, strict=True))
    fits = fit_rules(data.responses, data.fitted_q, criteria=criteria, tolerances=tolerances, **own[0])
    return [fits[rule] for rule in rules], None


def is_em(fitter: Fitter, condition: Condition) -> bool:
    """Say whether an estimator uses EM in this condition, which decides what compiled code it needs."""
    return not fitter.function and _rule(json.dumps(fitter.options), condition.size) is not None


def warm_up(fitter: Fitter, condition: Condition) -> None:
    """Compile or load the numerical code of an estimator and its follow-up analyses, before any is timed."""
    if fitter.function:
        return
    _warm_up_fit(json.dumps(fitter.options), condition.size)
    if fitter.learn:
        from dcm.api.warm_up import warm_up_discovery

        warm_up_discovery()
    for name in fitter.outputs:
        _warm_up_output(name, fitter.options.get("method", "auto"))


def _estimates_record(fitter: Fitter, result: Any, data: DataSet) -> Row:
    row = fit_record(result, data, bool(fitter.function or fitter.learn))
    if fitter.function:
        return row
    from dcm.study.store.rebuilding import solution_column

    return row | {"solution": solution_column(result, row, fitter.keeps_draws)}


def _stored_fit(request: FitRequest, data: DataSet, seed: int) -> Any:
    """Rebuild a `Fit` from the stored row in the request, or return None if there is no row or it holds too little."""
    if request.stored is None:
        return None
    from dcm.study.store.rebuilding import rebuilt

    return rebuilt(request.stored, data, _keywords(request.fitter, data, seed))


def _keywords(fitter: Fitter, data: DataSet, seed: int) -> dict[str, Any]:
    return {"model": data.model} | fitter.options | {"seed": seed}


@lru_cache(maxsize=1024)
def _rule(options: str, size: Size) -> tuple[str, float] | None:
    """Return EM's criterion and tolerance under these options, or None if they choose another kind of estimator."""
    chosen = checked(json.loads(options)).resolved(size)
    return chosen.rule if isinstance(chosen, EmEstimator) else None


@cache
def _warm_up_fit(options: str, size: Size) -> None:
    from dcm.api.warm_up import warm_up

    import_module("dcm.study.store.rebuilding")  # Otherwise the first fit's time would include the loading of `fit`.
    warm_up(checked(json.loads(options)), size)


@cache
def _warm_up_output(name: str, method: str) -> None:
    with suppress(Exception), collected_warnings():  # A fault that matters will show in the study's own fits.
        output_named(name).compute(*_small_fit(method))


@cache
def _small_fit(method: str) -> tuple[Any, SimulatedData]:
    from dcm.api.fitting import fit

    data = simulate("random", 300, k=2, n_items=8, groups=2, quality=0.7)
    return fit(data.responses, data.q, method=method, threads=1, progress=False), data


def _forecast_clock(function: UserFunction | None) -> Callable[[], float]:
    """Return the clock that times work for forecasts: CPU time for dcm's code, and wall time for a user's function.

    A user's function may wait for other programs, which CPU time would miss.
    """
    return time.perf_counter if function else time.thread_time


def _timed(clock: Callable[[], float], record: Callable[..., Row], *arguments: Any) -> Row:
    start = clock()
    with collected_warnings() as warnings:
        row = record(*arguments)
    return row | {"warnings": warnings, "cost": clock() - start}


def _software(function: UserFunction | None) -> Row:
    return {"software": provenance.software_with(function.libraries)} if function else {}


def _call_estimator(function: UserFunction, options: dict[str, Any], data: DataSet, seed: int) -> tuple[Any, float]:
    parts = {"responses": data.responses, "q": data.fitted_q, "extra": data.extra, "truth": data.for_user()}
    by_position, by_name = estimator_arguments(function, options)
    keywords = options | {name: parts[name] for name in by_name}
    return _call_user_function(function, seed, [parts[name] for name in by_position], keywords)


def _call_user_function(
    function: UserFunction, seed: int, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, float]:
    """Call a user's function with seeded random numbers. Return its result, and CPU seconds with subprocesses."""
    call = loaded(function)
    provenance.reported_software.clear()
    # Code that draws from the global generators then repeats too. 31 bits suit every library, and R's set.seed.
    seed %= 2**31
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if function.accepts("seed"):
        keywords = {**keywords, "seed": seed}
    start = cpu_seconds()
    return call(*arguments, **keywords), cpu_seconds() - start
