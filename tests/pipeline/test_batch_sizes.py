import heapq

import pytest

from dcm.study.run.batch_queue import Work
from dcm.study.run.batches import BatchTally
from dcm.study.run.job_list import JobList


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_workers_run_out_of_work_together(project, workers):
    """Each replication is taken to last a millisecond, and each worker holds two batches, as under Dask."""
    design = {"q": "k3", "n": list(range(500, 511))}
    planned = JobList(project.write(design=design, replications=1500).plan())
    work = Work(planned.plan, *planned.pending.values(), workers=workers)
    free_at, running, now, count = [0.0] * workers, [], 0.0, 0
    while not work.is_done:
        while len(running) < 2 * workers and (taken := work.take(workers, is_idle=not running)):
            held = [sum(worker == other for _, _, other, _ in running) for worker in range(workers)]
            worker, count = held.index(min(held)), count + 1
            free_at[worker] = max(free_at[worker], now) + len(taken[1].replications) / 1000
            heapq.heappush(running, (free_at[worker], count, worker, taken))
        now, _, _, (queue, batch) = heapq.heappop(running)
        size = len(batch.replications)
        work.finish(queue, batch, BatchTally(size, size, 0, size / 1000))
    assert work.tally.fits == 16_500 and max(free_at) < 16.5 / workers + 0.15 and count < 60 + 15 * workers
