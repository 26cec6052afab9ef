"""This module computes users' own measures from the stored fits, in a child process that may hang or crash."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np

from dcm.errors import InputError
from dcm.simulation.labelled import shaped
from dcm.study.measures.catalogue import own_name
from dcm.study.measures.cell import CellMeasures
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store import records
from dcm.study.store.data_rows import data_from_record
from dcm.study.store.data_set import DataSet
from dcm.study.store.named_arrays import unpacked_arrays
from dcm.study.store.records import FAILED, Row
from dcm.study.store.store import Store
from dcm.study.user_code.functions import UserFunction, loaded
from dcm.study.user_code.isolation import CallFailed, Children, collected_warnings
from dcm.study.user_code.versions import call_unedited


def add_user_measures(measures: CellMeasures, plan: Plan, children: Children) -> None:
    """Call the user's own measures on each successful fit of one estimator in one condition, and record the values."""
    taken = set(measures.per_fit)  # Among these are the statistics that a user's estimator has returned.
    for fit, data in _stored(Store(plan.folder), measures.cell, measures.cell.replications) if plan.measures else ():
        for label in plan.measures:
            try:
                values, warnings = _call(plan, label, fit, data, children)
            except CallFailed as error:
                measures.problems["measure", f"{label}: {error}"] += 1
            else:
                measures.problems.update(("warning", f"{label}: {text}") for text in warnings)
                for name, value in values.items():
                    measures.record(f"own_{name}" if name in taken else own_name(name), fit["replication"], value)


def measure_of_stored_fit(plan: Plan, label: str, cell: Cell, number: int, children: Children) -> dict[str, float]:
    """Return the values that a user's own measure gives for one stored fit. There are none if the call fails."""
    with suppress(CallFailed):
        for fit, data in _stored(Store(plan.folder), cell, [number]):
            return {name: x for name, x in _call(plan, label, fit, data, children)[0].items() if not np.isnan(x)}
    return {}


def _call(plan: Plan, label: str, fit: Row, data: Row, children: Children) -> tuple[dict[str, float], list[str]]:
    function = plan.measures[label]
    call = partial(call_unedited, function, {}, plan.measure_versions[label], _measure, label, function)
    values, warnings = children[function.path].call(plan.study.time_limit, call, fit, data)
    return values, warnings


def _stored(store: Store, cell: Cell, replications: int | Iterable[int]) -> Iterator[tuple[Row, Row]]:
    """Yield the row of each successful fit together with the row of its data set."""
    data = store.data(cell.condition)
    for table in store.fits(cell).tables(replications):
        fits = {row["replication"]: row for row in records.rows(table) if row["status"] != FAILED}
        yield from ((fits[row["replication"]], row) for row in data.rows(fits) if row["status"] != FAILED)


def stored_fit(row: Row, data: DataSet) -> SimpleNamespace:
    """Return a fit's row as a user's measure gets it, with its arrays in shape. What was not recorded is None."""
    fit = SimpleNamespace(**row, converged=row["status"] == "converged")
    fit.statistics = {name: np.array(values) for name, values in row["statistics"] or ()}
    for name in ("estimates", "errors", "intervals"):
        setattr(fit, name, unpacked_arrays(row[name]))
    if data.has_graded_profiles:
        fit.mastery = fit.estimates.get("profiles")
    if not data.has_answers_and_q:
        return fit
    n, k = data.responses.n_persons, data.q.n_attributes
    for name in ("pi", "mastery_rates", "correlations"):
        if row[name] is not None:
            setattr(fit, name, row[name].reshape(len(data.responses.group_names) or 1, -1))
    if row["classified"] is not None:
        fit.classified = np.unpackbits(np.frombuffer(row["classified"], dtype=np.uint8), count=n * k).reshape(n, k)
    if row["mastery"] is not None:
        fit.mastery = records.unpacked_probabilities(row["mastery"]).reshape(n, k)
    for name in ("q", "suggested_q"):
        if row[name] is not None:
            setattr(fit, name, records.matrix(row[name], data.q.n_items))
    return fit


def _measure(label: str, function: UserFunction, fit: Row, data_row: Row) -> tuple[dict[str, float], list[str]]:
    data = data_from_record(data_row)
    with collected_warnings() as warnings:
        result = loaded(function)(stored_fit(fit, data), data.for_user())
    named = (
        {f"{label}_{key}": value for key, value in result.items()} if isinstance(result, Mapping) else {label: result}
    )
    values = {name: float(shaped(value, (), f"The value of {name}")) for name, value in named.items()}
    if np.isinf(list(values.values())).any():
        raise InputError("The value is infinite.")
    return values, warnings
