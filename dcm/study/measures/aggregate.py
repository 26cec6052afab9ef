"""This module writes a study's result files from its stored fits, of which it holds only a few in memory at once."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dcm.study import results
from dcm.study.measures.condition import ConditionMeasures
from dcm.study.measures.montecarlo import Summary
from dcm.study.measures.precision import shortfalls
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store import format2
from dcm.study.user_code.isolation import Children
from dcm.writing import write_atomically

_METADATA = {"dcm_format": str(FORMAT_VERSION)}
_BUFFERED_ROWS = 30_000
_BUFFERED_PIECES = 300
_PROVENANCE = ("version", "cpu", "software")


def aggregate(plan: Plan) -> None:
    """Write a study's result tables as Parquet files, from those of its planned fits that are stored so far."""
    format2.keep_released_functions(plan.folder, plan.source)
    conditions = _conditions(plan)
    with ExitStack() as stack, np.errstate(divide="ignore", invalid="ignore"):  # A measure without data is 0/0.
        aggregation = _Aggregation(plan, conditions, stack)
        for number, cells in enumerate(plan.cells_by_condition(), 1):
            if cells:
                aggregation.add_condition(number, cells)
        aggregation.finish()
        with write_atomically(plan.folder / "conditions.parquet") as path:
            pq.write_table(conditions.replace_schema_metadata(_METADATA), path)


class _Aggregation:
    """This class holds a study's open result files, and adds the rows of one condition after another."""

    def __init__(self, plan: Plan, conditions: pa.Table, stack: ExitStack) -> None:
        self._plan = plan
        self._baseline = plan.study.baseline or plan.estimators[0]
        self._children = stack.enter_context(Children())
        self._provenance: dict[str, Counter[str]] = {name: Counter() for name in _PROVENANCE}
        self._references = _references(plan)
        self._last_use = {x: number for number, by_factor in self._references.items() for x in by_factor.values()}
        self._kept: dict[int, ConditionMeasures] = {}
        self._files = {}
        for name in reversed(results.COLUMNS):  # The stack closes in reverse, so the summary appears last.
            keys = conditions.select([*(plan.factors if name in results.WITH_FACTORS else []), "condition"])
            path = stack.enter_context(write_atomically(plan.folder / f"{name}.parquet"))
            self._files[name] = _File(path, keys, results.COLUMNS[name])
            stack.callback(self._files[name].writer.close)

    def add_condition(self, number: int, cells: Sequence[Cell]) -> None:
        """Measure each estimator's fits in one condition of a study, and add the rows to every result file."""
        add = partial(self._add, number)
        condition = ConditionMeasures(self._plan, cells, self._children, add)
        measured = condition.by_estimator
        unmet = shortfalls(self._plan, measured)
        for label, measures in measured.items():
            add(label, "summary", _summary_columns(measures.summaries.items()))
            add(label, "summary_converged", _summary_columns(condition.of_converged(label)))
            add(label, "summary_shared", _summary_columns(condition.of_shared(label)))
            if label != self._baseline and self._baseline in measured:
                paired = _summary_columns(condition.differences(label, condition, self._baseline))
                add(label, "differences", paired | {"against": self._baseline})
            for name in sorted(measures.further):
                known = np.flatnonzero(~np.isnan(measures.per_fit[name]))
                add(
                    label,
                    "measures",
                    {"replication": known + 1, "metric": name, "value": measures.per_fit[name][known]},
                )
            problems = {**measures.problems, **measures.subsets(), **unmet.get(label, {})}
            add(label, "problems", _columns(results.COLUMNS["problems"], [(*x, n) for x, n in problems.items()]))
        self._add_contrasts(number, condition)

    def _add_contrasts(self, number: int, condition: ConditionMeasures) -> None:
        """Write the paired differences between this condition's measures and those of its reference conditions.

        A reference is an earlier condition that differs in one factor alone, and shares this one's random numbers.
        """
        for factor, against in self._references[number].items():
            other = self._kept.get(against)
            for label in condition.by_estimator:
                if other and label in other.by_estimator:
                    paired = _summary_columns(condition.differences(label, other, label))
                    place = {"factor": factor, "against": [against] * len(paired.get("metric", ()))}
                    self._add(number, label, "contrasts", paired | place)
        self._kept = {x: y for x, y in (self._kept | {number: condition}).items() if self._last_use.get(x, 0) > number}

    def finish(self) -> None:
        """Write the last rows, and put the counts of code versions, processors and software into the summary's file."""
        for file in self._files.values():
            file.flush()
        self._files["summary"].writer.add_key_value_metadata({"dcm_provenance": json.dumps(self._provenance)})

    def _add(self, number: int, label: str, table: str, columns: Mapping[str, Any]) -> None:
        self._files[table].add(number, label, columns)
        for name, counts in self._provenance.items():
            if name in columns:
                counts.update(
                    {row["values"]: row["counts"] for row in columns[name].drop_null().value_counts().to_pylist()}
                )


class _File:
    """This writes a Parquet file in pieces. A column that is one text fills all rows, and an absent one is null."""

    def __init__(self, path: Any, keys: pa.Table, columns: Mapping[str, pa.DataType]) -> None:
        self._keys = keys
        self._own = pa.schema({"estimator": pa.string(), **columns})
        self._schema = pa.schema([*keys.schema, *self._own], _METADATA)
        self._pieces: list[pa.Table] = []
        self._conditions: list[int] = []
        self._rows = 0
        labels = [field.name for field in self._schema if field.type != pa.float64()]
        self.writer = pq.ParquetWriter(path, self._schema, compression="zstd", use_dictionary=labels)

    def add(self, condition: int, estimator: str, columns: Mapping[str, Any]) -> None:
        """Queue some result rows of one estimator in one condition, and write the queue once it is long."""
        n = max((len(column) for column in columns.values() if not isinstance(column, str)), default=0)
        if not n:
            return
        given = {"estimator": estimator, **columns}
        arrays = [_array(given.get(field.name), field.type, n) for field in self._own]
        self._pieces.append(pa.Table.from_arrays(arrays, schema=self._own))
        self._conditions.append(condition - 1)
        self._rows += n
        if self._rows > _BUFFERED_ROWS or len(self._pieces) > _BUFFERED_PIECES:
            self.flush()

    def flush(self) -> None:
        """Write the waiting rows, each with its condition's columns in front."""
        if self._pieces:
            keys = self._keys.take(np.repeat(self._conditions, [len(piece) for piece in self._pieces]))
            own = pa.concat_tables(self._pieces).combine_chunks()
            self.writer.write_table(pa.Table.from_arrays([*keys.columns, *own.columns], schema=self._schema))
            self._pieces, self._conditions, self._rows = [], [], 0


def _array(values: Any, kind: pa.DataType, n: int) -> pa.Array:
    if values is None:
        return pa.nulls(n, kind)
    if isinstance(values, str):
        return pa.repeat(pa.scalar(values, kind), n)
    return values if isinstance(values, pa.ChunkedArray) else pa.array(values, kind, from_pandas=True)


def _references(plan: Plan) -> dict[int, dict[str, int]]:
    """Map each condition's number to the conditions with which its results are compared, by factor.

    For each factor whose levels share their random numbers, that is the first condition which differs in that factor
    alone.
    """
    first: dict[Any, int] = {}
    references: dict[int, dict[str, int]] = {}
    for number, condition in enumerate(plan.conditions, 1):
        references[number] = {}
        for factor in plan.study.common:
            others = (factor, *(label for name, label in condition.factors.items() if name != factor))
            if first.setdefault(others, number) != number:
                references[number][factor] = first[others]
    return references


def _conditions(plan: Plan) -> pa.Table:
    """Return a table with a row for each of a study's conditions, which gives its number and its factors' levels.

    A factor with any text among its levels becomes a column of text.
    """
    columns: dict[str, list[Any]] = {}
    for name in plan.factors:
        labels = [condition.factors[name] for condition in plan.conditions]
        has_text = any(isinstance(label, str) for label in labels)
        columns[name] = list(map(str, labels)) if has_text else labels
    keys = [condition.key for condition in plan.conditions]
    return pa.table(columns | {"condition": list(range(1, len(keys) + 1)), "condition_key": keys})


def _summary_columns(summaries: Iterable[tuple[str, Summary]]) -> dict[str, Any]:
    rows = [(name, x.value, x.mcse, x.replications, *x.median) for name, x in summaries if x.replications]
    return _columns(results.COLUMNS["summary"], rows)


def _columns(names: Iterable[str], rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    return dict(zip(names, zip(*rows, strict=True), strict=False))
