"""This module computes stored data sets and fits again with today's code and files, and says whether they agree."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from dcm.study.measures.catalogue import is_built_in
from dcm.study.run.replication import FitRequest, draw_data, fit_data
from dcm.study.spec.plan import Cell, Condition, Plan
from dcm.study.store import records
from dcm.study.store.data_rows import data_digest, data_from_record, data_record
from dcm.study.store.named_arrays import NAMED_ARRAYS, unpacked_arrays
from dcm.study.store.provenance import provenance
from dcm.study.store.records import FAILED, Row
from dcm.study.store.store import ESTIMATES, Store
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.isolation import CallFailed, Children, describe_error

Values = dict[str, Any]  # Each comparable value of some rows stands under a name such as "eta" or "estimates: speed".

# These columns say how or when a row was made, or repeat other columns.
_NOT_COMPARED = {*records.COMMON_SCHEMA.names, "seconds", "solution", "digest", "data_digest"} - {"status"}
_NAMES_A_TIME = re.compile(r"(^|_)(seconds|time|runtime|elapsed|duration)$")
_MADE_BY = "made by"  # Under this name, `Values` hold the processor and the software, which are not compared.
_TOLERANCE, _TOLERANCE_ELSEWHERE = 1e-10, 1e-6  # Another processor or library may change a number's last digits.
_PACKED_TOLERANCE = 2 / 65535  # Mastery probabilities are stored with two bytes.


class Repeater:
    """This computes a study's stored data sets and fits again, to compare them with the stored ones. It writes nothing.

    Use it in a `with` block, which ends its processes. Users' functions are run as their files are today, even if those
    were edited after the plan was made.
    """

    def __init__(self, plan: Plan) -> None:
        self._store, self._time_limit = Store(plan.folder), plan.study.time_limit
        self.children = Children()
        self._as_today = cache(lambda old: UserFunction.find(f"{old.path}:{old.name}", Path(), old.files))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.children.stop()

    def data_set(self, condition: Condition, number: int) -> str | None:
        """Draw a stored data set again. Return None if it is the same, and else a sentence on what differs."""
        return _verdict(lambda: (self.stored_data(condition, number), self.new_data(condition, number)))

    def fit(self, cell: Cell, number: int) -> str | None:
        """Repeat a stored fit and its follow-up analyses. Return a sentence on what differs, or else None."""
        return _verdict(lambda: (self.stored_fit(cell, number), self.new_fit(cell, number)))

    def stored_data(self, condition: Condition, number: int) -> Values:
        """Return the contents of replication `number`'s stored data set by name, for comparison with a new draw."""
        return _data_values(self._data_row(condition, number))

    def new_data(self, condition: Condition, number: int) -> Values:
        """Draw replication `number`'s data set again, and return its contents by name. A failure raises."""
        if condition.generator:
            condition = condition.model_copy(update={"generator": self._as_today(condition.generator)})
        return _data_values(self._call(condition.generator, draw_data, condition, number))

    def stored_fit(self, cell: Cell, number: int) -> Values:
        """Return by name the stored results of replication `number`'s fit and of its follow-up analyses."""
        folders = self._store.fits(cell).folders
        return _fit_values({name: next(folders[name].rows([number])) for name in self._stored_names(cell, number)})

    def new_fit(self, cell: Cell, number: int) -> Values:
        """Fit replication `number`'s stored data set again, and return the results by name. A failure raises."""
        fitter, data_row = cell.fitter, self._data_row(cell.condition, number)
        if fitter.function:
            fitter = fitter.model_copy(update={"function": self._as_today(fitter.function)})
        request = FitRequest(fitter, self._stored_names(cell, number))
        fitted = next(self._store.fits(cell).estimates.rows([number], ["data_digest"]))["data_digest"]
        if fitted and fitted != data_digest(data_row | {"digest": None}):
            raise CallFailed("The stored data set is not the one that was fitted.")
        return _fit_values(self._call(fitter.function, fit_data, [request], data_row, cell.seed(number))[0])

    def _stored_names(self, cell: Cell, number: int) -> list[str]:
        fits = self._store.fits(cell)
        generation = max(fits.estimates.generations(number)[-1], 0)
        names = [name for name, folder in fits.folders.items() if folder.generations(number)[-1] >= generation]
        if ESTIMATES not in names:
            raise CallFailed("The fit is not stored.")
        return names

    def _data_row(self, condition: Condition, number: int) -> Row:
        row = next(self._store.data(condition).rows([number]), None)
        if row is None or row["status"] == FAILED:
            raise CallFailed("The data set is not stored.")
        return row

    def _call(self, function: UserFunction | None, call: Callable[..., Any], *arguments: Any) -> Any:
        if function:
            return self.children[function.path].call(self._time_limit, call, *arguments)
        with threadpool_limits(1):
            return call(*arguments)


def differing(stored: Values, new: Values) -> list[str]:
    """Return the names under which a stored result and its recomputation differ by more than rounding.

    Values that an earlier dcm did not record are not compared.
    """
    of_users = [name for name in new if ": " in name and not is_built_in(name.partition(": ")[2])]
    names = dict.fromkeys([*stored, *of_users])
    tolerance = _TOLERANCE if stored.get(_MADE_BY) == new.get(_MADE_BY) else _TOLERANCE_ELSEWHERE
    return [name for name in names if name != _MADE_BY and not _agree(stored.get(name), new.get(name), name, tolerance)]


def _verdict(both: Callable[[], tuple[Values, Values]]) -> str | None:
    try:
        stored, new = both()
    except Exception as error:
        return f"It could not be repeated. {describe_error(error)}"
    if not (names := differing(stored, new)):
        return None
    old, now = (np.asarray(values.get(names[0], "")) for values in (stored, new))
    is_measurable = old.shape == now.shape and old.dtype.kind == now.dtype.kind == "f"
    size = f" by up to {np.fmax.reduce(np.abs(old - now), axis=None):.2g}" if is_measurable else ""
    others = f", and so do {', '.join(names[1:6])}" if names[1:] else ""
    return f"{names[0]} differs from the stored value{size}{others}."


def _agree(old: Any, new: Any, name: str, tolerance: float) -> bool:
    if old is None or new is None or isinstance(old, bytes):
        return isinstance(old, bytes) and old == new
    old, new = np.asarray(old), np.asarray(new)
    if old.shape != new.shape or old.dtype.kind != "f" or new.dtype.kind != "f":
        return np.array_equal(old, new)
    absolute = _PACKED_TOLERANCE if name == "mastery" else tolerance / 1000
    return np.allclose(old, new, rtol=tolerance, atol=absolute, equal_nan=True)


def _data_values(row: Row) -> Values:
    """Return the contents of a data set's row by name, in today's columns even if an earlier dcm stored it."""
    stored = next(records.rows(records.to_table([row], records.DATA_SCHEMA)))
    return dict(_values(data_record(data_from_record(stored)), records.DATA_SCHEMA, "")) | _made_by(row)


def _fit_values(rows: dict[str, Row]) -> Values:
    values = dict(_values(rows[ESTIMATES], records.FIT_SCHEMA, "")) | _made_by(rows[ESTIMATES])
    for name in [name for name in rows if name != ESTIMATES]:
        values.update(_values(rows[name], records.OUTPUT_SCHEMA, f"output {name}'s "))
    return values


def _made_by(row: Row) -> Values:
    return {_MADE_BY: [(provenance() | row)[name] for name in ("cpu", "software")]}


def _values(row: Row, schema: pa.Schema, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the values of a result's row by name, as they would be after storing and reading it. Times are left out."""
    for name, value in next(records.rows(records.to_table([row], schema))).items():
        if value is None or name in _NOT_COMPARED:
            continue
        if name == "statistics":
            yield from ((f"{prefix}{name}: {key}", x) for key, x in value if not _NAMES_A_TIME.search(key))
        elif schema.field(name).type == NAMED_ARRAYS:
            yield from ((f"{prefix}{name}: {key}", x) for key, x in unpacked_arrays(value).items())
        else:
            yield prefix + name, records.unpacked_probabilities(value) if name == "mastery" else value
