"""What one worker does: a batch of one condition's replications, stored as they finish."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from dcm.locking import locked
from dcm.startup import resume_collections
from dcm.study.run import replication
from dcm.study.run.replication import FitRequest
from dcm.study.run.user_calls import own_calls
from dcm.study.spec.fitters import check_revisions
from dcm.study.spec.plan import Cell, Condition
from dcm.study.store import merging, records
from dcm.study.store.part_folder import Shelf
from dcm.study.store.parts import GROUP_BYTES
from dcm.study.store.records import FAILED, Row
from dcm.study.store.status import RunFiles
from dcm.study.store.store import ESTIMATES, Store
from dcm.study.user_code.isolation import CallFailed, describe_error

# A job that is killed loses the fit in hand and at most this much finished work on each worker.
FLUSH_SECONDS = 2.0


@dataclass
class Tally:
    """Replications gone through, their fits, how many of these failed, and the time that all took."""

    replications: int = 0
    fits: int = 0
    failed: int = 0
    seconds: float = 0.0

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


class Need(BaseModel):
    """A cell, and the names of those of its shelves that lack a row."""

    cell: Cell
    shelves: tuple[str, ...]


class Batch(BaseModel):
    """It also draws the data sets that are not stored. Replications that it has not begun at `deadline` are left."""

    run: str
    folder: Path
    condition: Condition
    needs: list[Need]
    replications: list[int]
    generation: int
    data_generation: int  # older data sets are drawn again
    time_limit: float
    deadline: float
    merge: Literal["new", "all"] | None = None  # the needs' shelves, after any replications


class PartWriter:
    """Collects rows by shelf, and writes parts when they are large or have waited long."""

    def __init__(self, batch: Batch) -> None:
        self._generation, store = batch.generation, Store(batch.folder)
        self.data = store.data(batch.condition)
        self._fits = {need.cell.key: store.fits(need.cell).shelves for need in batch.needs}
        self._waiting: dict[Shelf, list[Row]] = {self.data: []}  # no fit is stored before its data set
        self._bytes, self._since = 0, time.monotonic()
        self.tally = Tally()

    def add_data(self, row: Row) -> None:
        self._add(self.data, row)

    def add_fit(self, cell: Cell, number: int, seed: int, rows: dict[str, Row]) -> None:
        for name, row in rows.items():
            self._add(self._fits[cell.key][name], row | {"replication": number, "seed": seed})
        self.tally.fits += 1
        self.tally.failed += any(row["status"] == FAILED for row in rows.values())

    def flush_before(self, seconds: float) -> None:
        """Write now what could not wait for a step of so many seconds."""
        if self._bytes > 4 * GROUP_BYTES or time.monotonic() - self._since + seconds > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        for shelf, rows in self._waiting.items():
            if rows:
                shelf.write(rows, self._generation)
        self._waiting, self._bytes, self._since = {self.data: []}, 0, time.monotonic()

    def _add(self, shelf: Shelf, row: Row) -> None:
        self._waiting.setdefault(shelf, []).append(row)
        self._bytes += records.size_of(row)


def by_family(needs: list[Need]) -> dict[str, list[Need]]:
    families: dict[str, list[Need]] = {}
    for need in needs:
        families.setdefault(need.cell.family, []).append(need)
    return families


def run_batch(batch: Batch) -> Tally:
    if batch.replications:
        _warm_up(batch)
        resume_collections()
    with threadpool_limits(1):
        start, writer = time.perf_counter(), PartWriter(batch)
        families = by_family(batch.needs)
        latest = {family: FLUSH_SECONDS if len(batch.replications) == 1 else 0.0 for family in families}
        requests = {need.cell.key: _requests(batch, need) for need in batch.needs}
        for data_row in _data_rows(batch, writer):
            for family, needs in families.items():
                writer.flush_before(latest[family])
                began = time.perf_counter()
                _fit(batch, needs, [next(requests[need.cell.key]) for need in needs], data_row, writer)
                latest[family] = time.perf_counter() - began
            writer.tally.replications += 1
            if time.perf_counter() - start > batch.deadline:
                break
            writer.flush_before(0)
        writer.flush()
        if batch.merge:
            for shelf in Store(batch.folder).shelves(batch.condition, [need.cell for need in batch.needs]):
                (merging.merge if batch.merge == "all" else merging.merge_new_parts)(shelf)
    writer.tally.seconds = time.perf_counter() - start
    return writer.tally


def store_failure(batch: Batch) -> Tally:
    """For a batch of one replication, which kills its worker."""
    message = "The worker process died during this fit, each time that it was tried. It may lack memory."
    writer, (number,) = PartWriter(batch), batch.replications
    if not batch.needs:
        writer.add_data(records.failure_record(message) | {"replication": number, "seed": batch.condition.seed(number)})
    for need in batch.needs:
        writer.add_fit(need.cell, number, need.cell.seed(number), _failure(need, message))
    writer.flush()
    return writer.tally


def _data_rows(batch: Batch, writer: PartWriter) -> Iterator[Row]:
    condition = batch.condition
    is_stored = writer.data.generations(max(batch.replications, default=0)) >= batch.data_generation
    stored = writer.data.rows([number for number in batch.replications if is_stored[number - 1]])
    for number in batch.replications:
        if is_stored[number - 1]:
            yield next(stored)
            continue
        draw = own_calls(batch.run, batch.time_limit).draw if condition.generator else replication.draw_data
        try:
            row = draw(condition, number) | {"status": "done"}
        except Exception as error:
            row = records.failure_record(describe_error(error))
        row |= {"replication": number, "seed": condition.seed(number)}
        writer.add_data(row)
        yield row


def _requests(batch: Batch, need: Need) -> Iterator[FitRequest]:
    """One for each replication. What a user's function returned is more than its row holds, so it runs again."""
    fitter, is_stored = need.cell.fitter, np.zeros(max(batch.replications), bool)
    shelf = Store(batch.folder).fits(need.cell).estimates
    if ESTIMATES not in need.shelves and not fitter.function:
        is_stored = shelf.generations(len(is_stored)) >= 0
    stored = shelf.rows([number for number in batch.replications if is_stored[number - 1]], records.FOR_REBUILDING)
    for number in batch.replications:
        yield FitRequest(fitter, need.shelves, next(stored) if is_stored[number - 1] else None)


def _fit(batch: Batch, needs: list[Need], requests: list[FitRequest], data_row: Row, writer: PartWriter) -> None:
    number, first = data_row["replication"], needs[0].cell
    seed = first.seed(number)
    fit = own_calls(batch.run, batch.time_limit).fit if first.fitter.function else replication.fit_data
    try:
        if data_row["status"] == FAILED:
            raise CallFailed(f"No data set: {data_row['message']}")
        by_need = fit(requests, data_row, seed)
    except Exception as error:
        by_need = [_failure(need, describe_error(error)) for need in needs]
    for need, rows in zip(needs, by_need, strict=True):
        writer.add_fit(need.cell, number, seed, rows)


def _failure(need: Need, message: str) -> dict[str, Row]:
    return {name: records.failure_record(message) for name in need.shelves}


def _warm_up(batch: Batch) -> None:
    """Where workers have to compile, one begins with EM's kernels and the others with the samplers'."""
    for needs in by_family(batch.needs).values():
        check_revisions(needs[0].cell.fitter)
    fitters = [need.cell.fitter for need in batch.needs]
    with locked(RunFiles(batch.folder).folder / "compiling.lock", patience=0) as is_first:
        for fitter in sorted(fitters, key=lambda fitter: replication.is_em(fitter, batch.condition) != is_first):
            replication.warm_up(fitter, batch.condition)
