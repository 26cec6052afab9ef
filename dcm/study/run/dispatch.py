"""This module runs a job's batches of replications in this process, or on Dask workers, any of which may die."""

from __future__ import annotations

import errno
import itertools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from dcm.study.run.batch_queue import Work, WorkQueue
from dcm.study.run.batches import Batch, BatchTally, run_batch
from dcm.study.run.user_calls import end_own_calls

if TYPE_CHECKING:
    from distributed import Client, Future

_PATIENCE_SECONDS = 60
_SECONDS_BETWEEN_COUNTS = 5  # A user's cluster may grow, but each count of its workers is a call to its scheduler.


def count_workers(client: Client) -> int:
    """Return how many batches the cluster can run at once. One that has no worker yet counts as having one."""
    return max(sum(client.nthreads().values()), 1)


def work_here(work: Work, after_batch: Callable[[], None], most_seconds: float = math.inf) -> None:
    """Run batches in this process, for as long as the work that is left seems to take at most `most_seconds`."""
    try:
        while work.seconds_left <= most_seconds and (taken := work.take(workers=1, is_idle=True)):
            work.finish(*taken, run_batch(taken[1]))
            after_batch()
    finally:
        end_own_calls(work.run)


class Dispatcher:
    """This sends a job's batches of replications to a Dask cluster, and keeps two under way for each worker.

    If a worker dies, the stored results show how much of its batch was finished.
    """

    def __init__(self, work: Work, client: Client) -> None:
        self._work, self._client = work, client
        self._running: dict[Future, tuple[WorkQueue | None, Batch]] = {}
        self._finished: SimpleQueue[Future] = SimpleQueue()
        self._order = itertools.count()
        self._errors: list[Exception] = []
        self._workers, self._recount_at = 1, -math.inf

    def run(self, after_batch: Callable[[], None]) -> None:
        """Compute all the job's replications on the Dask cluster, and call `after_batch` whenever a batch ends.

        If a batch raises an error, the unaffected work is finished before the error is raised here.
        """
        try:
            self._submit()
            while self._running:
                self._collect(self._next_finished())
                self._submit()
                after_batch()
        finally:
            self._client.cancel(list(self._running))
            self._client.run(end_own_calls, self._work.run, on_error="ignore")
        if self._errors:
            raise self._errors[0]

    def _submit(self) -> None:
        if time.monotonic() > self._recount_at:
            self._workers, self._recount_at = count_workers(self._client), time.monotonic() + _SECONDS_BETWEEN_COUNTS
        workers = self._workers
        while len(self._running) < 2 * workers and (taken := self._work.take(workers, is_idle=not self._running)):
            priority = -next(self._order)
            future = self._client.submit(_run_on_worker, taken[1].model_dump_json(), pure=False, priority=priority)
            self._running[future] = taken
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

        taken = self._running.pop(future)
        try:
            tally = future.result(timeout=_PATIENCE_SECONDS)
        except (KilledWorker, TimeoutError):
            future.cancel()
            self._work.recover(*taken)
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._errors.append(error)
            self._work.abandon(*taken)
        else:
            self._work.finish(*taken, tally)


def _run_on_worker(batch: str) -> BatchTally:
    return run_batch(Batch.model_validate_json(batch))
