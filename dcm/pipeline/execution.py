"""Running a job: its data sets in this process, its fits in batches that keep every Dask worker busy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcm.pipeline import forecast
from dcm.pipeline.batches import Tally, fit_batch, generate_batch
from dcm.pipeline.dispatch import Dispatcher, Queue
from dcm.pipeline.packing import Job, cells_by_condition
from dcm.pipeline.progress import Progress
from dcm.study.plan import Plan
from dcm.study.store import Store

if TYPE_CHECKING:
    from distributed import Client


def generate(plan: Plan, job: Job) -> Tally:
    store, progress = Store(plan.folder), Progress(job, "data sets")
    conditions = {condition.key: condition for condition in plan.conditions}
    for block in job.blocks:
        condition = conditions[block.condition]
        missing = store.data(condition).missing(block.last, block.first)
        progress.add(generate_batch(plan.folder, condition, missing, plan.study.time_limit))
    progress.show()
    return progress


def estimate(plan: Plan, job: Job, client: Client | None) -> Tally:
    """Compute the job's missing fits, slowest first. Without a client they run in this process."""
    queues = sorted(_queues(plan, job), key=lambda queue: queue.seconds)
    progress = Progress(job, "fits")
    if client is None:
        for queue in reversed(queues):
            while queue.waiting:
                progress.add(fit_batch(queue.take(plan, 1, last=False)))
    else:
        Dispatcher(plan, queues, client, progress).run()
    progress.show()
    return progress


def _queues(plan: Plan, job: Job) -> Iterator[Queue]:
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
            yield Queue([cells[key][i] for i in group], data, sorted(numbers), seconds)
