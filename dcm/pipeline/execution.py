"""Running a job: its data sets in this process, its fits in batches that keep every Dask worker busy."""

from __future__ import annotations

import errno
import itertools
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dcm.pipeline import forecast
from dcm.pipeline.batches import FLUSH_SECONDS, Batch, PartWriter, Tally, fit_batch, generate_batch
from dcm.pipeline.packing import Job, cells_by_condition
from dcm.study import records
from dcm.study.plan import Cell, Plan
from dcm.study.store import Shelf, Store

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("dcm.pipeline")

_PROGRESS_SECONDS = 10
_WORKER_DIED = "The worker process died during this fit, each time that it was tried. It may lack memory."


class Progress(Tally):
    """A tally that reports itself now and then."""

    def __init__(self, job: Job, unit: str) -> None:
        super().__init__()
        self._job, self._unit = job, unit
        self._start = self._shown = time.monotonic()
        self.share = 0.0  # of the forecast work; the slowest fits come first, so their count would mislead

    def add(self, other: Tally) -> None:
        super().add(other)
        elapsed = time.monotonic() - self._start
        if time.monotonic() - self._shown > max(_PROGRESS_SECONDS, min(elapsed / 10, 60)):
            self.show()

    def show(self) -> None:
        self._shown = time.monotonic()
        failed = f", {self.failed:,} failed" if self.failed else ""
        done = f"{self.count:,} of {self._job.count:,} {self._unit}{failed}"
        elapsed = self._shown - self._start
        left = (
            f"; roughly {forecast.duration(elapsed / self.share - elapsed)} left" if 0.02 < self.share < 0.999 else ""
        )
        log.info("%s: %s after %s%s", self._job.name, done, forecast.duration(elapsed), left)


def generate(plan: Plan, job: Job) -> Tally:
    store, progress = Store(plan.folder), Progress(job, "data sets")
    conditions = {condition.key: condition for condition in plan.conditions}
    for block in job.blocks:
        condition = conditions[block.condition]
        missing = store.data(condition).missing(block.last, block.first)
        progress.add(generate_batch(plan.folder, condition, missing, plan.study.time_limit))
    progress.show()
    return progress


@dataclass(eq=False)
class _Queue:
    """The replications that some cells all lack."""

    cells: list[Cell]
    data: Shelf
    waiting: list[int]
    forecast: float
    most: float = math.inf
    measured: Tally = field(default_factory=Tally)

    @property
    def seconds(self) -> float:
        """The time of one replication: as forecast, and then as measured."""
        count = self.measured.count / len(self.cells)
        return max(self.measured.seconds / count, 1e-4) if count else self.forecast

    def take(self, plan: Plan, workers: int, last: bool) -> Batch:
        # A batch that Dask runs again after a crash is short, and so is the wait for the study's last batch.
        size = min(FLUSH_SECONDS * 0.75 / self.seconds, self.most)
        if last or not self.measured.count:
            size = min(size, math.ceil(len(self.waiting) / workers))
        taken, self.waiting = self.waiting[: max(int(size), 1)], self.waiting[max(int(size), 1) :]
        data = self.data.parts(taken)
        return Batch(folder=plan.folder, cells=self.cells, data=data, time_limit=plan.study.time_limit)


def estimate(plan: Plan, job: Job, client: Client | None) -> Tally:
    """Compute the job's missing fits, slowest first. Without a client they run in this process."""
    queues = sorted(_queues(plan, job), key=lambda queue: queue.seconds)
    progress = Progress(job, "fits")
    if client is None:
        for queue in reversed(queues):
            while queue.waiting:
                progress.add(fit_batch(queue.take(plan, 1, last=False)))
    else:
        _distribute(plan, queues, client, progress)
    progress.show()
    return progress


def _queues(plan: Plan, job: Job) -> Iterator[_Queue]:
    store, cells = Store(plan.folder), cells_by_condition(plan)
    replications: dict[str, set[int]] = {}
    for block in job.blocks:
        replications.setdefault(block.condition, set()).update(range(block.first, block.last + 1))
    for key, wanted in replications.items():
        data = store.data(cells[key][0].condition)
        shelves = [store.fits(cell) for cell in cells[key]]
        lacking: dict[tuple[str, int], list[int]] = {}
        for index, (cell, shelf) in enumerate(zip(cells[key], shelves, strict=True)):
            for number in sorted(wanted.intersection(shelf.missing(cell.replications))):
                lacking.setdefault((cell.family, number), []).append(index)
        groups: dict[tuple[int, ...], list[int]] = {}
        for (_, number), indices in lacking.items():
            groups.setdefault(tuple(indices), []).append(number)
        for group, numbers in groups.items():
            if sum(map(len, data.parts(numbers).values())) < len(numbers):
                raise OSError(f"Data sets in {data.folder} have gone missing. Run the study again to replace them.")
            seconds = max(forecast.fit_seconds(cells[key][i], shelves[i]) for i in group)
            yield _Queue([cells[key][i] for i in group], data, sorted(numbers), seconds)


def _distribute(plan: Plan, queues: list[_Queue], client: Client, progress: Progress) -> None:
    from distributed import KilledWorker, as_completed

    running: dict[Any, tuple[_Queue, Batch]] = {}
    finished = as_completed(loop=client.loop)
    order = itertools.count()
    errors: list[BaseException] = []
    total = sum(queue.seconds * len(queue.waiting) for queue in queues)

    def top_up() -> None:
        workers = max(sum(client.nthreads().values()), 1)
        while queues and len(running) < 2 * workers:
            queue = queues[-1]
            if not queue.waiting:
                queues.pop()
                continue
            batch = queue.take(plan, workers, last=len(queues) == 1)
            future = client.submit(_fit_on_worker, batch.model_dump_json(), pure=False, priority=-next(order))
            running[future] = queue, batch
            finished.add(future)

    try:
        top_up()
        for future in finished:
            queue, batch = running.pop(future)
            try:
                tally = future.result()
            except KilledWorker:
                queues.extend(_after_crash(queue, batch, progress))
            except Exception as error:
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    raise
                errors.append(error)
                queue.waiting = []
            else:
                queue.measured.add(tally)
                progress.share += queue.forecast * tally.count / len(queue.cells) / total
                progress.add(tally)
            top_up()
    finally:
        client.cancel(list(running))
    if errors:
        raise errors[0]


def _after_crash(queue: _Queue, batch: Batch, progress: Progress) -> Iterator[_Queue]:
    """A batch has killed its worker every time. Try its fits one by one, to find the one to blame."""
    numbers = [number for held in batch.data.values() for number in held]
    shelves = [Store(batch.folder).fits(cell) for cell in batch.cells]
    if len(numbers) > 1:
        left = [number for number in numbers if any(number not in shelf.done for shelf in shelves)]
        yield _Queue(queue.cells, queue.data, left, queue.forecast, most=1)
    else:
        first, writer = batch.cells[0], PartWriter(shelves, records.FIT_SCHEMA)
        seed = first.fitter.seed(first.condition.seed(numbers[0]))
        writer.add(numbers[0], seed, [records.failure_record(_WORKER_DIED)] * len(shelves), 0)
        writer.flush()
        progress.add(writer.tally)


def _fit_on_worker(batch: str) -> Tally:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return fit_batch(Batch.model_validate_json(batch))
