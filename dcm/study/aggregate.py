"""From stored rows to a study's result files, one condition at a time and one stored part in memory."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dcm.study import results
from dcm.study.identity import FORMAT_VERSION
from dcm.study.measures.cell import COLUMNS, CellMeasures
from dcm.study.measures.comparison import add_rankings, differences
from dcm.study.measures.montecarlo import Summary
from dcm.study.measures.own import OwnMeasures
from dcm.study.measures.truth import Truths
from dcm.study.plan import Cell, Plan
from dcm.study.store import Store
from dcm.writing import write_atomically

_METADATA = {"dcm_format": str(FORMAT_VERSION)}
_BUFFERED_ROWS = 30_000
_BUFFERED_PIECES = 300
_PROVENANCE = ("version", "cpu")


def aggregate(plan: Plan) -> None:
    """Writes the files of `dcm.study.results` from whatever part of the plan is stored."""
    conditions = _conditions(plan)
    cells: dict[tuple[Any, ...], list[Cell]] = defaultdict(list)
    for cell in plan.cells:
        cells[tuple(cell.condition.factors.values())].append(cell)
    with ExitStack() as stack, np.errstate(divide="ignore", invalid="ignore"):  # 0/0 is a measure without data
        aggregation = _Aggregation(plan, conditions, stack)
        for number, condition in enumerate(plan.conditions, 1):
            if own_cells := cells.get(tuple(condition.factors.values())):
                aggregation.add_condition(number, own_cells)
        aggregation.finish()
        with write_atomically(plan.folder / "conditions.parquet") as path:
            pq.write_table(conditions.replace_schema_metadata(_METADATA), path)


class _Aggregation:
    def __init__(self, plan: Plan, conditions: pa.Table, stack: ExitStack) -> None:
        self._store = Store(plan.folder)
        self._baseline = plan.study.baseline or plan.estimators[0]
        self._own = stack.enter_context(OwnMeasures(plan))
        self._provenance: dict[str, Counter[str]] = {name: Counter() for name in _PROVENANCE}
        self._files = {}
        for name in reversed(results.COLUMNS):  # the stack closes in reverse, so the summary appears last
            keys = conditions.select([*(plan.factors if name in results.WITH_FACTORS else []), "condition"])
            path = stack.enter_context(write_atomically(plan.folder / f"{name}.parquet"))
            self._files[name] = _File(path, keys, results.COLUMNS[name])
            stack.callback(self._files[name].writer.close)

    def add_condition(self, number: int, cells: Sequence[Cell]) -> None:
        truths = Truths(self._store.data(cells[0].condition))
        longest = max(cell.replications for cell in cells)
        measured = {cell.estimator: self._measure(number, CellMeasures(cell, longest), truths) for cell in cells}
        add_rankings(list(measured.values()))
        for label, measures in measured.items():
            self._files["summary"].add(number, label, _summary_columns(measures.summaries.items()))
            if label != self._baseline and self._baseline in measured:
                paired = _summary_columns(differences(measures, measured[self._baseline]))
                self._files["differences"].add(number, label, paired | {"against": self._baseline})

    def finish(self) -> None:
        for file in self._files.values():
            file.flush()
        self._files["summary"].writer.add_key_value_metadata({"dcm_provenance": json.dumps(self._provenance)})

    def _measure(self, number: int, measures: CellMeasures, truths: Truths) -> CellMeasures:
        cell, label = measures.cell, measures.cell.estimator
        parts = []
        for table in self._store.fits(cell).tables(cell.replications, [*COLUMNS, *results.COLUMNS["fits"]]):
            measures.add(table, truths)
            parts.append(table.select(list(results.COLUMNS["fits"])))
        if parts:
            fits = pa.concat_tables(parts).sort_by("replication")
            self._files["fits"].add(number, label, dict(zip(fits.column_names, fits.columns, strict=True)))
            for name, counts in self._provenance.items():
                counts.update({row["values"]: row["counts"] for row in fits[name].value_counts().to_pylist()})
        self._own.measure(measures)
        for name, columns in measures.finish():
            self._files[name].add(number, label, columns)
        for name in sorted(measures.further):
            known = np.flatnonzero(~np.isnan(measures.per_fit[name]))
            rows = {"replication": known + 1, "metric": name, "value": measures.per_fit[name][known]}
            self._files["measures"].add(number, label, rows)
        problems = [(*problem, count) for problem, count in measures.problems.items()]
        self._files["problems"].add(number, label, _columns(results.COLUMNS["problems"], problems))
        return measures


class _File:
    """A Parquet file written in pieces. A column that is text stands for all rows, and an absent one is null."""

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


def _conditions(plan: Plan) -> pa.Table:
    columns: dict[str, list[Any]] = {}
    for name in plan.factors:
        labels = [condition.factors[name] for condition in plan.conditions]
        has_text = any(isinstance(label, str) for label in labels)
        columns[name] = list(map(str, labels)) if has_text else labels
    keys = [condition.key for condition in plan.conditions]
    return pa.table(columns | {"condition": list(range(1, len(keys) + 1)), "condition_key": keys})


def _summary_columns(summaries: Iterable[tuple[str, Summary]]) -> dict[str, Any]:
    rows = [(name, each.value, each.mcse, each.replications) for name, each in summaries if each.replications]
    return _columns(results.COLUMNS["summary"], rows)


def _columns(names: Iterable[str], rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    return dict(zip(names, zip(*rows, strict=True), strict=False))
