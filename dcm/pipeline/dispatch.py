"""Feeding batches of fits to Dask workers, and recovering from the death of one."""

from __future__ import annotations

import errno
import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from dcm.pipeline.batches import FLUSH_SECONDS, Batch, PartWriter, Tally, fit_batch
from dcm.pipeline.progress import Progress
from dcm.study import records
from dcm.study.plan import Cell, Plan
from dcm.study.store import Shelf, Store

if TYPE_CHECKING:
    from distributed import Client, Future

_PATIENCE_SECONDS = 60
_WORKER_DIED = "The worker process died during this fit, each time that it was tried. It may lack memory."


@dataclass(eq=False)
class Queue:
    """The replications that some cells all lack."""

    cells: list[Cell]
    data: Shelf
    waiting: list[int]
    forecast: float
    suspect: bool = False
    measured: Tally = field(default_factory=Tally)

    @property
    def seconds(self) -> float:
        """The time of one replication: as forecast, and then as measured."""
        count = self.measured.count / len(self.cells)
        return max(self.measured.seconds / count, 1e-4) if count else self.forecast

    def take(self, plan: Plan, workers: int, last: bool) -> Batch:
        # A batch that Dask runs again after a crash is short, and so is the wait for the study's last batch.
        size = 1 if self.suspect else FLUSH_SECONDS * 0.75 / self.seconds
        if last or not self.measured.count:
            size = min(size, math.ceil(len(self.waiting) / workers))
        taken, self.waiting = self.waiting[: max(int(size), 1)], self.waiting[max(int(size), 1) :]
        data = self.data.parts(taken)
        return Batch(folder=plan.folder, cells=self.cells, data=data, time_limit=plan.study.time_limit)


class Dispatcher:
    """Keeps two batches per worker in flight. The store, not Dask, says what a batch that was lost had finished."""

    def __init__(self, plan: Plan, queues: list[Queue], client: Client, progress: Progress) -> None:
        self._plan, self._queues, self._client, self._progress = plan, queues, client, progress
        self._total = sum(queue.forecast * len(queue.waiting) for queue in queues)
        self._running: dict[Future, tuple[Queue, Batch]] = {}
        self._finished: SimpleQueue[Future] = SimpleQueue()
        self._order = itertools.count()
        self._errors: list[Exception] = []

    def run(self) -> None:
        try:
            self._submit()
            while self._running:
                self._collect(self._next_finished())
                self._submit()
        finally:
            self._client.cancel(list(self._running))
        if self._errors:
            raise self._errors[0]

    def _submit(self) -> None:
        workers = max(sum(self._client.nthreads().values()), 1)
        while self._queues and len(self._running) < 2 * workers:
            queue = self._queues[-1]
            if not queue.waiting:
                self._queues.pop()
            elif self._running and (queue.suspect or any(other.suspect for other, _ in self._running.values())):
                return  # Dask blames every task that a dead worker held, so a suspect runs alone
            else:
                batch = queue.take(self._plan, workers, last=len(self._queues) == 1)
                priority = -next(self._order)
                future = self._client.submit(_fit_on_worker, batch.model_dump_json(), pure=False, priority=priority)
                self._running[future] = queue, batch
                future.add_done_callback(self._finished.put)

    def _next_finished(self) -> Future:
        from distributed import LocalCluster

        deserted = False
        while True:
            with suppress(Empty):
                return self._finished.get(timeout=_PATIENCE_SECONDS)
            # A user's cluster may wait in a queue for hours. Ours has lost its workers for good.
            was_deserted, deserted = deserted, not self._client.nthreads()
            if deserted and was_deserted and isinstance(self._client.cluster, LocalCluster):
                raise OSError("Every Dask worker has died, and none came back.")

    def _collect(self, future: Future) -> None:
        from distributed import KilledWorker

        queue, batch = self._running.pop(future)
        try:
            tally = future.result(timeout=_PATIENCE_SECONDS)
        except (KilledWorker, TimeoutError):
            future.cancel()
            self._recover(queue, batch)
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._errors.append(error)
            queue.waiting = []
        else:
            queue.measured.add(tally)
            self._progress.share += queue.forecast * tally.count / len(queue.cells) / self._total
            self._progress.add(tally)

    def _recover(self, queue: Queue, batch: Batch) -> None:
        """Try a lost batch's fits one by one. One that kills its worker even then is a failure."""
        shelves = [Store(batch.folder).fits(cell) for cell in batch.cells]
        numbers = [number for held in batch.data.values() for number in held]
        left = [number for number in numbers if any(number not in shelf.done for shelf in shelves)]
        self._progress.add(Tally((len(numbers) - len(left)) * len(shelves)))
        if queue.suspect and left:
            first, writer = batch.cells[0], PartWriter(shelves, records.FIT_SCHEMA)
            seed = first.fitter.seed(first.condition.seed(left[0]))
            writer.add(left[0], seed, [records.failure_record(_WORKER_DIED)] * len(shelves), 0)
            writer.flush()
            self._progress.add(writer.tally)
        else:
            self._queues.append(Queue(queue.cells, queue.data, left, queue.forecast, suspect=True))


def _fit_on_worker(batch: str) -> Tally:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return fit_batch(Batch.model_validate_json(batch))
