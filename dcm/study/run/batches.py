"""This module is what one worker does: it computes a batch of one condition's replications, and stores the rows."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from dcm.locking import locked
from dcm.startup import resume_collections
from dcm.study.run import replication
from dcm.study.run.replication import FitRequest
from dcm.study.run.reusable_fits import ReusableFits
from dcm.study.run.user_calls import own_calls
from dcm.study.spec.fitters import check_revisions
from dcm.study.spec.plan import Cell, Condition
from dcm.study.store import merging, records
from dcm.study.store.data_rows import data_digest
from dcm.study.store.part_folder import PartFolder
from dcm.study.store.parts import GROUP_BYTES
from dcm.study.store.records import FAILED, Row
from dcm.study.store.status import RunFiles
from dcm.study.store.store import Store
from dcm.study.user_code.isolation import CallFailed, describe_error

# A job that is killed loses the fit in hand and at most this much finished work on each worker.
FLUSH_SECONDS = 2.0
# Small data sets are drawn and fitted sooner where each kind of code runs for a while, and so stays in the cache.
_DRAWING_SECONDS = 0.01


@dataclass
class BatchTally:
    """This counts the replications that were gone through, their fits, the failed fits, and the time that all took."""

    replications: int = 0
    fits: int = 0
    failed: int = 0
    seconds: float = 0.0

    def add(self, other: "BatchTally") -> None:
        """Add another tally's counts to this one."""
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


class Need(BaseModel):
    """This says which results one estimator lacks in one condition (`cell`).

    `missing` holds "estimates" for the fit itself, and the names of follow-up analyses such as "se".
    """

    cell: Cell
    missing: tuple[str, ...] = ()
    is_forced: bool = False  # If so, the fit is computed even where one of the same data set is stored.


class Batch(BaseModel):
    """A batch is one task for a worker: some replications of one condition that all lack the same results.

    The worker also draws those of their data sets that are not stored.
    """

    run: str
    folder: Path
    condition: Condition
    needs: list[Need]
    replications: list[int]
    generation: int  # The new rows get this number, and replace stored rows that have a lower one.
    data_generation: int  # A stored data set of a lower generation is drawn again.
    time_limit: float
    deadline: float  # No replication is begun after so many seconds.
    # At the end, the new or all result files of these estimators are merged.
    merge: Literal["new", "all"] | None = None


class PartWriter:
    """This collects the rows that a worker computes, and writes them to files once they are large or have waited."""

    def __init__(self, batch: Batch) -> None:
        self._generation, self.store = batch.generation, Store(batch.folder)
        self.data = self.store.data(batch.condition)
        self._fits = {need.cell.key: self.store.fits(need.cell).folders for need in batch.needs}
        self._waiting: dict[tuple[PartFolder, int], list[Row]] = {}
        self._bytes, self._since = 0, time.monotonic()
        self.tally = BatchTally()

    def add_data(self, row: Row) -> None:
        """Hold the row of a newly drawn data set until the next write to the disk."""
        self._add(self.data, self._generation, row)

    def add_fit(self, cell: Cell, number: int, rows: dict[str, Row], least_generation: int = 0) -> None:
        """Hold the rows of replication `number`'s fit and follow-up analyses, given by name, until the next write."""
        generation, identity = (
            max(self._generation, least_generation),
            {"replication": number, "seed": cell.seed(number)},
        )
        for name, row in rows.items():
            self._add(self._fits[cell.key][name], generation, row | identity)
        self.tally.fits += 1
        self.tally.failed += any(row["status"] == FAILED for row in rows.values())

    def flush_before(self, seconds: float) -> None:
        """Write the collected rows now if they are large, or would wait too long if a step of `seconds` came first."""
        if self._bytes > 4 * GROUP_BYTES or time.monotonic() - self._since + seconds > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write all waiting rows. Data sets go first, so that no fit is ever stored without its data."""
        for folder, generation in sorted(self._waiting, key=lambda place: place[0] is not self.data):
            folder.write(self._waiting[folder, generation], generation)
        self._waiting, self._bytes, self._since = {}, 0, time.monotonic()

    def _add(self, folder: PartFolder, generation: int, row: Row) -> None:
        self._waiting.setdefault((folder, generation), []).append(row)
        self._bytes += records.size_of(row)


def by_family(needs: list[Need]) -> dict[str, list[Need]]:
    """Group the missing fits by their estimator's label in the study file.

    Fits under one label differ only in their stopping rule, so a single run of the estimator gives them all.
    """
    families: dict[str, list[Need]] = {}
    for need in needs:
        families.setdefault(need.cell.family, []).append(need)
    return families


def run_batch(batch: Batch) -> BatchTally:
    """Compute and store a batch of replications, as far as its deadline allows.

    Afterward, the store's small files are merged in any folders for which the batch asks that.
    """
    if batch.replications:
        _warm_up(batch)
        resume_collections()
    with threadpool_limits(1):
        start, writer = time.perf_counter(), PartWriter(batch)
        if batch.replications:
            _run_replications(batch, writer, start + batch.deadline)
        if batch.merge:
            for folder in Store(batch.folder).folders(batch.condition, [need.cell for need in batch.needs]):
                (merging.merge if batch.merge == "all" else merging.merge_new_parts)(folder)
    writer.tally.seconds = time.perf_counter() - start
    return writer.tally


def store_failure(batch: Batch) -> BatchTally:
    """Store a failure for a batch of one replication that has killed its worker each time it was tried."""
    message = "The worker process died during this fit, each time that it was tried. It may lack memory."
    writer, (number,) = PartWriter(batch), batch.replications
    if not batch.needs:
        writer.add_data(records.failure_record(message) | {"replication": number, "seed": batch.condition.seed(number)})
    for need in batch.needs:
        writer.add_fit(need.cell, number, dict.fromkeys(need.missing, records.failure_record(message)))
    writer.flush()
    return writer.tally


def _run_replications(batch: Batch, writer: PartWriter, deadline: float) -> None:
    """Fit every needed estimator to one data set after another, until `time.perf_counter` passes the deadline."""
    families = by_family(batch.needs)
    latest_seconds = dict.fromkeys(families, FLUSH_SECONDS if len(batch.replications) == 1 else 0.0)
    stored = {
        need.cell.key: ReusableFits(writer.store, need.cell, need.missing, batch.replications, not need.is_forced)
        for need in batch.needs
    }
    for data_row in _data_rows(batch, writer):
        number, digest = data_row["replication"], None if data_row["status"] == FAILED else data_digest(data_row)
        for family, needs in families.items():
            writer.flush_before(latest_seconds[family])
            began = time.perf_counter()
            starts = [stored[need.cell.key].start(number, digest) for need in needs]
            requests = [start.request for start in starts if start.request.wanted]
            computed = iter(_fit(batch, requests, data_row, needs[0].cell.seed(number)) if requests else ())
            for need, start in zip(needs, starts, strict=True):
                rows = start.copies | (next(computed) if start.request.wanted else {})
                rows = {name: row | {"data_digest": digest} for name, row in rows.items()}
                writer.add_fit(need.cell, number, rows, start.least_generation)
            latest_seconds[family] = time.perf_counter() - began
        writer.tally.replications += 1
        if time.perf_counter() > deadline:
            break
        writer.flush_before(0)
    writer.flush()


def _data_rows(batch: Batch, writer: PartWriter) -> Iterator[Row]:
    """Yield the data set of each replication, from the store or else newly drawn."""
    is_stored = writer.data.generations(max(batch.replications)) >= batch.data_generation
    stored = writer.data.rows([number for number in batch.replications if is_stored[number - 1]])
    drawn = (_draw(batch, number) for number in batch.replications if not is_stored[number - 1])
    drawn_in_turns = drawn if batch.condition.generator else _ahead(drawn, _DRAWING_SECONDS)
    for number in batch.replications:
        if is_stored[number - 1]:
            yield next(stored)
        else:
            writer.add_data(row := next(drawn_in_turns))
            yield row


def _draw(batch: Batch, number: int) -> Row:
    """Draw one data set, and return its row to store. On any error, that records the failure."""
    condition = batch.condition
    draw = own_calls(batch.run, batch.time_limit).draw if condition.generator else replication.draw_data
    try:
        row = draw(condition, number) | {"status": "done"}
    except Exception as error:
        row = records.failure_record(describe_error(error))
    return row | {"replication": number, "seed": condition.seed(number)}


def _ahead(rows: Iterator[Row], seconds: float) -> Iterator[Row]:
    """Yield the same rows, but compute them ahead for about `seconds` at a time before handing any of them on."""
    ready, end = [], time.perf_counter() + seconds
    for row in rows:
        ready.append(row)
        if time.perf_counter() > end:
            yield from ready
            ready, end = [], time.perf_counter() + seconds
    yield from ready


def _fit(batch: Batch, requests: list[FitRequest], data_row: Row, seed: int) -> list[dict[str, Row]]:
    """Fit one data set, and return for each request its rows to store. On any error, they record the failure."""
    fit = own_calls(batch.run, batch.time_limit).fit if requests[0].fitter.function else replication.fit_data
    try:
        if data_row["status"] == FAILED:
            raise CallFailed(f"No data set: {data_row['message']}")
        return fit(requests, data_row, seed)
    except Exception as error:
        return [dict.fromkeys(request.wanted, records.failure_record(describe_error(error))) for request in requests]


def _warm_up(batch: Batch) -> None:
    """Compile or load the numerical code that a batch's estimators need, before any fit is timed.

    Where several workers must compile, one begins with EM's code and the others with the rest, to share the work.
    """
    for needs in by_family(batch.needs).values():
        check_revisions(needs[0].cell.fitter)
    fitters = [need.cell.fitter for need in batch.needs]
    with locked(RunFiles(batch.folder).folder / "compiling.lock", patience=0) as is_first:
        for fitter in sorted(fitters, key=lambda fitter: replication.is_em(fitter, batch.condition) != is_first):
            replication.warm_up(fitter, batch.condition)
