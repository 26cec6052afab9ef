"""What one worker does: a batch of replications, stored as they finish."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from dcm.pipeline import replication
from dcm.study import records
from dcm.study.isolation import CallFailed, Child, describe_error
from dcm.study.plan import Cell, Condition
from dcm.study.store import FAILED, Row, Shelf, Store, read_part

# A job that is killed loses the fit in hand and at most this much finished work on each worker.
FLUSH_SECONDS = 2.0
_PART_BYTES = 8_000_000

_thread = threading.local()


@dataclass
class Tally:
    """Rows stored, how many of them are failures, and the time spent in computing them."""

    count: int = 0
    failed: int = 0
    seconds: float = 0.0

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.failed += other.failed
        self.seconds += other.seconds


class Batch(BaseModel):
    """Fits of one estimator, or of one family of stopping rules. `data` says which replications, and where they lie."""

    folder: Path
    cells: list[Cell]
    data: dict[Path, list[int]]
    time_limit: float


class PartWriter:
    """Collects a row per shelf and replication, and writes parts when they are large or have waited long."""

    def __init__(self, shelves: list[Shelf], schema: pa.Schema) -> None:
        self._shelves, self._schema = shelves, schema
        self._waiting: list[list[Row]] = []
        self._bytes, self._since = 0, time.monotonic()
        self.tally = Tally()

    def add(self, number: int, seed: int, rows: list[Row], seconds: float) -> None:
        self._waiting.append([row | {"replication": number, "seed": seed} for row in rows])
        self._bytes += sum(_size(value) for value in rows[0].values())
        self.tally.add(Tally(len(rows), sum(row.get("status") == FAILED for row in rows), seconds))
        # The next row will take about as long as this one, and these must not wait for it.
        if self._bytes > _PART_BYTES or time.monotonic() - self._since + seconds > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        self._waiting.sort(key=lambda rows: rows[0]["replication"])
        for shelf, rows in zip(self._shelves, zip(*self._waiting, strict=True), strict=False):
            shelf.write(list(rows), self._schema)
        self._waiting, self._bytes, self._since = [], 0, time.monotonic()


def generate_batch(folder: Path, condition: Condition, replications: Iterable[int], time_limit: float) -> Tally:
    writer = PartWriter([Store(folder).data(condition)], records.DATA_SCHEMA)
    for number in replications:
        start = time.perf_counter()
        try:
            row = _call(bool(condition.generator), time_limit, replication.draw_data, condition, number)
        except Exception as error:
            row = records.failure_record(describe_error(error))
        writer.add(number, condition.seed(number), [row], time.perf_counter() - start)
    writer.flush()
    return writer.tally


def fit_batch(batch: Batch) -> Tally:
    shelves = [Store(batch.folder).fits(cell) for cell in batch.cells]
    fitters = [cell.fitter for cell in batch.cells]
    writer = PartWriter(shelves, records.FIT_SCHEMA)
    replication.warm_up(fitters[0], batch.cells[0].condition)
    for path, numbers in batch.data.items():
        for data in records.rows(read_part(path, numbers)):
            start = time.perf_counter()
            try:
                if data["status"] == FAILED:
                    raise CallFailed(f"No data set: {data['message']}")
                rows = _call(bool(fitters[0].function), batch.time_limit, replication.fit_data, fitters, data)
            except Exception as error:
                rows = [records.failure_record(describe_error(error))] * len(fitters)
            writer.add(data["replication"], fitters[0].seed(data["seed"]), rows, time.perf_counter() - start)
    writer.flush()
    return writer.tally


def _call(isolated: bool, time_limit: float, function: Any, *arguments: Any) -> Any:
    if not isolated:
        return function(*arguments)
    if not hasattr(_thread, "child"):
        _thread.child = Child()
    return _thread.child.call(time_limit, function, *arguments)


def _size(value: Any) -> int:
    return len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 8)
