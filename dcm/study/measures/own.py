"""Users' own measures, computed from stored estimates in a child process that may hang or crash."""

from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace

import numpy as np

from dcm.errors import InputError
from dcm.simulation import SimulatedData
from dcm.simulation.labelled import shaped
from dcm.study.measures.catalogue import own_name
from dcm.study.measures.cell import CellMeasures
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store import records
from dcm.study.store.records import FAILED, Row
from dcm.study.store.store import Store
from dcm.study.user_code.functions import UserFunction, loaded
from dcm.study.user_code.isolation import CallFailed, Children, collected_warnings
from dcm.study.user_code.watching import watched


def add_own_measures(measures: CellMeasures, plan: Plan, children: Children) -> None:
    taken = set(measures.per_fit)  # such as the statistics that a user's estimator returned
    for fit, data in _stored(Store(plan.folder), measures.cell) if plan.measures else ():
        for label, function in plan.measures.items():
            try:
                call = partial(watched, function, {}, plan.measure_ledgers[label], _measure, label, function)
                values, warnings = children[function.path].call(plan.study.time_limit, call, fit, data)
            except CallFailed as error:
                measures.problems["measure", f"{label}: {error}"] += 1
            else:
                measures.problems.update(("warning", f"{label}: {text}") for text in warnings)
                for name, value in values.items():
                    measures.record(f"own_{name}" if name in taken else own_name(name), fit["replication"], value)


def _stored(store: Store, cell: Cell) -> Iterator[tuple[Row, Row]]:
    data = store.data(cell.condition)
    for table in store.fits(cell).tables(cell.replications):
        fits = {row["replication"]: row for row in records.rows(table) if row["status"] != FAILED}
        yield from ((fits[row["replication"]], row) for row in data.rows(fits) if row["status"] != FAILED)


def stored_fit(row: Row, data: SimulatedData) -> SimpleNamespace:
    """A fit's row with its arrays in shape, as a user's measure gets it. What was not recorded is None."""
    fit = SimpleNamespace(**row, converged=row["status"] == "converged")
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
    fit.statistics = {name: np.array(values) for name, values in row["statistics"] or ()}
    return fit


def _measure(label: str, function: UserFunction, fit: Row, data_row: Row) -> tuple[dict[str, float], list[str]]:
    data = records.data_from_record(data_row)
    with collected_warnings() as warnings:
        result = loaded(function)(stored_fit(fit, data), data)
    named = (
        {f"{label}_{key}": value for key, value in result.items()} if isinstance(result, Mapping) else {label: result}
    )
    values = {name: float(shaped(value, (), f"The value of {name}")) for name, value in named.items()}
    if np.isinf(list(values.values())).any():
        raise InputError("The value is infinite.")
    return values, warnings
