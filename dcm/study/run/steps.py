"""The steps of a run, and `dcm.run_study`, which takes them without Snakemake."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from dcm.cluster import connect
from dcm.study.run import forecast
from dcm.study.run.batch_queue import Work
from dcm.study.run.dispatch import Dispatcher, count_workers, forked_cluster, work_here
from dcm.study.run.job_list import Agenda, forget_summaries, frozen_plan, frozen_receipt, read_jobs, summary_receipt
from dcm.study.run.missing_work import cells_by_key
from dcm.study.run.packing import Job
from dcm.study.run.progress_bar import REFRESH_SECONDS, ProgressBar, Standing
from dcm.study.run.study_lock import exclusive
from dcm.study.spec.plan import Plan
from dcm.study.spec.planner import plan_study
from dcm.study.store import merging
from dcm.study.store.status import RunFiles
from dcm.study.store.store import Store
from dcm.writing import write_text

if TYPE_CHECKING:
    from distributed import Client


def run_study(
    path: str | Path, *, results: str | Path = "results", workers: int | None = None, client: Client | str | None = None
) -> Path:
    """Run or resume a study without Snakemake, and give the folder of its results.

    Fits run in this process, on `workers` new local processes, or on `client`: a `distributed.Client` or a scheduler
    file, whose workers must see the results folder under the same path.
    """
    plan = plan_study(path, results)
    with exclusive(plan.folder), threadpool_limits(1):
        plan = compute(plan, workers, client).plan
        summarise(plan)
        report(plan)
    return plan.folder


def compute(plan: Plan, workers: int | None = None, client: Client | str | None = None) -> Agenda:
    """Compute the data sets and fits that the store lacks. The agenda's plan has the replications reached."""
    agenda = Agenda(plan)
    agenda.begin()
    with ExitStack() as stack:
        is_needed = agenda.pending or plan.study.precision
        cluster = stack.enter_context(connect(workers, client)) if is_needed else None
        stack.enter_context(ProgressBar(agenda, writes_lines=False))
        while True:
            for name, job in list(agenda.pending.items()):
                if not agenda.files.receipt(name).exists():
                    estimate(agenda.plan, job, cluster)
            if plan.study.precision:
                decide(agenda.plan, agenda.decision)
            if not agenda.advance():
                return agenda
            agenda.freeze()


def do_step(results: Path, step: str, workers: int, scheduler_file: str) -> None:
    """Do one Snakemake job of a frozen agenda."""
    plan = frozen_plan(results)
    if step.startswith("estimate"):
        job = read_jobs(results)[step]
        with connect(client=scheduler_file or None) as client:
            estimate(plan, job, client, max(min(workers, job.fits), 1))
    elif step.startswith("decide"):
        decide(plan, step)
    elif step == "aggregate":
        summarise(plan)
        write_text(frozen_receipt(results), "")
    elif step == "report":
        report(plan)
    else:
        summarise(plan, is_final=False)
        report(plan)


def estimate(plan: Plan, job: Job, client: Client | None, own_workers: int = 0) -> None:
    """Without a client the fits run in this process, or on `own_workers` once the work is worth their start."""
    files, workers = RunFiles(plan.folder), count_workers(client) if client else max(own_workers, 1)
    work, written = Work(plan, job, workers), 0.0

    def standing() -> Standing:
        return Standing(work.tally.fits, work.tally.failed, work.tally.seconds, work.seconds_left, workers)

    def after_batch() -> None:
        nonlocal written
        if time.monotonic() - written > REFRESH_SECONDS:
            written = time.monotonic()
            standing().write(files.progress(job.name))

    if client is None:
        work_here(work, after_batch, forecast.CLUSTER_SECONDS if own_workers else math.inf)
    if not work.is_done:
        with nullcontext(client) if client else forked_cluster(workers) as cluster:
            Dispatcher(work, cluster).run(after_batch)
    standing().write(files.receipt(job.name))
    files.progress(job.name).unlink(missing_ok=True)


def decide(plan: Plan, name: str) -> None:
    from dcm.study.measures import precision

    precision.decide(plan)
    write_text(RunFiles(plan.folder).receipt(name), "")


def summarise(plan: Plan, is_final: bool = True) -> None:
    """Write the result files. Once all jobs have ended, this also finishes any merge that a kill interrupted."""
    from dcm.study.measures.aggregate import aggregate

    forget_summaries(plan)
    for cells in cells_by_key(plan).values() if is_final else ():
        for shelf in Store(plan.folder).shelves(cells[0].condition, cells):
            merging.merge(shelf)
            merging.remove_leftovers(shelf)
    aggregate(plan)
    write_text(plan.folder / "plan.json", plan.model_dump_json())
    if is_final:
        write_text(summary_receipt(plan), "")


def report(plan: Plan) -> None:
    from dcm.report.study import write_report

    write_report(plan.folder)
