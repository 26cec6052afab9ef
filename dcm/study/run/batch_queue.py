"""This module cuts a job's work into batches of a second or two, and decides their order.

A queue is the replications of one condition that lack the same results. Every queue first gets one short batch, and
then a tenth of its replications, so that the forecast of the time left soon rests on a fair sample. Then the queues are
worked off, the slowest first, and each condition's result files are merged when it is finished.
"""

import uuid
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dcm.study.run import batches, forecast
from dcm.study.run.batches import Batch, BatchTally, Need
from dcm.study.run.missing_work import MissingWork, cells_by_key
from dcm.study.run.packing import Job
from dcm.study.spec.plan import Plan
from dcm.study.store.store import Store

_FIRST_BATCH_SECONDS = 0.3
_LAST_BATCH_SECONDS = 0.1
_BATCHES_PER_MERGE = 40
_SLOW_SECONDS = 1.0


@dataclass(eq=False)
class WorkQueue:
    """This holds the replications of one condition that all lack the same results, until they have been computed.

    `waiting` has the numbers of those that have not started, and `running` counts those under way. `forecast` is the
    expected time of one, in seconds. `after` is the queue that draws their data sets, and that has to finish first. A
    queue `is_suspect` if a worker died while it held one of these replications.
    """

    missing: MissingWork
    needs: list[Need]
    waiting: np.ndarray
    forecast: float
    after: "WorkQueue | None" = None
    is_suspect: bool = False
    running: int = 0
    measured: BatchTally = field(default_factory=BatchTally)

    @property
    def left(self) -> int:
        """This is the number of the queue's replications that are waiting or running."""
        return len(self.waiting) + self.running

    @property
    def short_of_a_tenth(self) -> int:
        """This is how many more replications must start before a tenth of all those in the queue have started."""
        return max((self.measured.replications + self.left) // 10 - self.measured.replications - self.running, 0)

    def seconds(self, correction: float) -> float:
        """Return the measured time of one replication, or before any has run, the forecast times `correction`."""
        count = self.measured.replications
        return max(self.measured.seconds / count if count else self.forecast * correction, 1e-4)


class Work:
    """This tracks the replications that one job still has to compute, and hands them out in short batches.

    The caller gets a batch from `take`, and reports its end with `finish`, `recover` or `abandon`.
    """

    def __init__(self, plan: Plan, job: Job, workers: int) -> None:
        self.run, self.tally = uuid.uuid4().hex, BatchTally()
        self._plan, self._job, self._cells = plan, job, cells_by_key(plan)
        self._forecast_done = self._measured_done = 0.0
        wanted: dict[str, list[np.ndarray]] = {}
        for span in job.spans:
            if span.condition in self._cells:
                wanted.setdefault(span.condition, []).append(np.arange(span.first, span.last + 1))
        queues = [queue for key, numbers in wanted.items() for queue in self._queues_of(key, np.concatenate(numbers))]
        # One replication of all estimators must not keep a worker busy long after the others have finished.
        long = max(sum(queue.forecast * queue.left for queue in queues) / workers / 30, _SLOW_SECONDS)
        queues = [x for queue in queues for x in (_split(queue) if workers > 1 and queue.forecast > long else [queue])]
        self._queues = deque(sorted(queues, key=lambda queue: (bool(queue.needs), -queue.forecast)))
        self._untried = deque(self._queues)
        self._open = Counter(queue.missing.condition.key for queue in queues)
        self._unmerged: Counter[str] = Counter()
        self._merges: deque[Batch] = deque()
        self.fits = sum(queue.left * len(queue.needs) for queue in queues)

    @property
    def seconds_left(self) -> float:
        """This is the expected time of all the job's unfinished replications, on one core."""
        return sum(queue.left * queue.seconds(self._correction) for queue in self._queues)

    @property
    def is_done(self) -> bool:
        """This is true once the job has no replication left to compute and no result files left to merge."""
        return not (self._queues or self._merges)

    @property
    def _correction(self) -> float:
        """This is the ratio of measured to forecast time so far. A second is added to both, to steady it early on."""
        return (self._measured_done + 1) / (self._forecast_done + 1)

    def take(self, workers: int, is_idle: bool) -> tuple[WorkQueue | None, Batch] | None:
        """Return a queue of waiting replications and the next batch to compute from it, or None if none can start.

        A batch that only merges result files has None for its queue.

        `is_idle` says that no batch is running. Only then is a replication tried again that may have killed a worker.
        """
        if suspects := [queue for queue in self._queues if queue.is_suspect]:
            # Dask blames every task that a dead worker held, so a suspect runs alone.
            return (suspects[0], self._batch(suspects[0], 1, 0)) if is_idle else None
        if self._merges:
            return None, self._merges.popleft()
        seconds = _FIRST_BATCH_SECONDS
        queue = next(filter(_can_start, self._untried), None)
        if queue:
            self._untried.remove(queue)
        else:
            ready, seconds = list(filter(_can_start, self._queues)), forecast.BATCH_SECONDS
            queue = min(ready, key=lambda each: not each.short_of_a_tenth, default=None)
        if queue is None:
            return None
        size = (self._shortened(seconds, workers) if workers > 1 else seconds) / queue.seconds(self._correction)
        if queue.measured.replications and queue.short_of_a_tenth:
            size = min(size, queue.short_of_a_tenth)
        return queue, self._batch(queue, max(int(size), 1), 2 * seconds)

    def finish(self, queue: WorkQueue | None, batch: Batch, tally: BatchTally) -> None:
        """Count a batch that has ended, and put back the replications that it did not reach before its deadline."""
        self.tally.add(tally)
        if queue is None:
            return
        if not queue.measured.replications:  # Each queue counts once, so that no long one drowns the others.
            self._forecast_done += queue.forecast * tally.replications
            self._measured_done += tally.seconds
        queue.measured.add(tally)
        queue.waiting = np.concatenate([np.array(batch.replications[tally.replications :], int), queue.waiting])
        self._release(queue, batch)

    def recover(self, queue: WorkQueue | None, batch: Batch) -> None:
        """Put back the unfinished fits of a batch whose worker died, to be tried one by one.

        A fit that kills its worker even when it runs alone is stored as a failure.
        """
        if queue is None:
            return
        keys = {need.cell.key for need in queue.needs}
        lacking = self._queues_of(batch.condition.key, np.array(batch.replications))
        suspects = [x for each in lacking for x in _split(each) if not x.needs or x.needs[0].cell.key in keys]
        suspects = [x for x in suspects if x.needs or not queue.needs or not queue.is_suspect]
        lost = sum(x.left * len(x.needs) for x in suspects)
        self.tally.fits += len(batch.replications) * len(queue.needs) - lost
        if queue.is_suspect and suspects:
            self.tally.add(batches.store_failure(batch))
        else:
            for suspect in reversed(suspects):
                suspect.is_suspect = True
                self._queues.appendleft(suspect)
                self._open[batch.condition.key] += 1
        self._release(queue, batch)

    def abandon(self, queue: WorkQueue | None, batch: Batch) -> None:
        """Drop the replications that still wait in a queue, after a batch from that queue has raised an error."""
        if queue is not None:
            queue.waiting = queue.waiting[:0]
            self._release(queue, batch)

    def _shortened(self, seconds: float, workers: int) -> float:
        """Shorten a batch toward the end of the job, so that no worker still holds two while another has none."""
        share = 0.0
        for queue in self._queues:
            share += len(queue.waiting) * queue.seconds(self._correction) / (3 * workers)
            if share >= seconds:
                return seconds
        return max(share, _LAST_BATCH_SECONDS)

    def _release(self, queue: WorkQueue, batch: Batch) -> None:
        """Note that a batch has ended. If its condition is finished or has many result files, schedule their merge."""
        key = batch.condition.key
        queue.running -= len(batch.replications)
        self._unmerged[key] += 1
        if not queue.left:
            self._queues.remove(queue)
            self._open[key] -= 1
        if not self._open[key] or self._unmerged[key] >= _BATCHES_PER_MERGE:
            needs = [Need(cell=cell) for cell in queue.missing.cells.values()]
            changes: dict[str, Any] = {"needs": needs, "replications": [], "merge": "new" if self._open[key] else "all"}
            self._merges.append(batch.model_copy(update=changes))
            del self._unmerged[key]

    def _batch(self, queue: WorkQueue, size: int, deadline: float) -> Batch:
        taken, queue.waiting = np.sort(queue.waiting[:size]), queue.waiting[size:]
        queue.running += len(taken)
        return Batch(
            run=self.run,
            folder=self._plan.folder,
            condition=queue.missing.condition,
            needs=queue.needs,
            replications=taken.tolist(),
            generation=self._job.generation,
            data_generation=self._job.demand.data_generation,
            time_limit=self._plan.study.time_limit,
            deadline=deadline,
        )

    def _queues_of(self, key: str, numbers: np.ndarray) -> Iterator[WorkQueue]:
        missing = MissingWork(Store(self._plan.folder), self._cells[key], self._job.demand)
        numbers = np.unique(numbers[numbers <= len(missing.is_open)])
        for own, needs in missing.groups(numbers[missing.is_open[numbers - 1]]):
            yield WorkQueue(missing, needs, own, float(missing.seconds[own - 1].mean()))


def _can_start(queue: WorkQueue) -> bool:
    return len(queue.waiting) > 0 and not (queue.after and queue.after.left)


def _split(queue: WorkQueue) -> list[WorkQueue]:
    """Split a queue of replications into one that draws the data sets and, waiting for it, one for each estimator.

    Variants of an estimator that differ only in their stopping rule stay in one queue.
    """
    missing, families = queue.missing, batches.by_family(queue.needs)
    undrawn = queue.waiting[missing.data[queue.waiting - 1]]
    data = WorkQueue(missing, [], undrawn, missing.data_seconds) if len(undrawn) else None
    fits = [WorkQueue(missing, needs, queue.waiting, missing.seconds_of(needs), data) for needs in families.values()]
    return [data, *fits] if data else fits
