"""This module has the steps of a run (estimate, decide, aggregate and report), and a loop that takes them in turn."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from dcm.cluster import connect
from dcm.study.run import forecast
from dcm.study.run.batch_queue import Work
from dcm.study.run.dispatch import Dispatcher, count_workers, work_here
from dcm.study.run.job_list import JobList, forget_summaries, frozen_plan, frozen_receipt, read_jobs, summary_receipt
from dcm.study.run.missing_work import cells_by_key
from dcm.study.run.packing import Job
from dcm.study.run.progress_bar import REFRESH_SECONDS, JobProgress, ProgressBar
from dcm.study.spec.plan import Plan
from dcm.study.store import merging
from dcm.study.store.status import RunFiles
from dcm.study.store.store import Store
from dcm.writing import write_text

if TYPE_CHECKING:
    from distributed import Client


def compute(plan: Plan, workers: int | None = None, client: Client | str | None = None) -> JobList:
    """Compute a study's data sets and fits that are not yet stored, and return the list of its jobs.

    The plan in that list has the numbers of replications that were finally reached.
    """
    job_list = JobList(plan)
    job_list.begin()
    with ExitStack() as stack:
        is_needed = job_list.pending or plan.study.precision
        cluster = stack.enter_context(connect(workers, client)) if is_needed else None
        stack.enter_context(ProgressBar(job_list, writes_lines=False))
        take_rounds(job_list, cluster)
    return job_list


def take_rounds(job_list: JobList, client: Client | None, cores: int = 0) -> None:
    """Run a study's pending jobs one after another, adding more for as long as its target precision needs them.

    They run on the Dask cluster `client` if there is one, and otherwise on up to `cores` local processes.
    """
    for jobs, decision in job_list.rounds():
        for name in jobs:
            if name in job_list.pending and not job_list.files.receipt(name).exists():
                # `dcm status` takes a job without a log for one that never started.
                write_text(job_list.files.log(name), "This job ran without Snakemake, and printed to the console.\n")
                estimate(job_list.plan, job_list.pending[name], client, cores)
        if decision:
            decide(job_list.plan, decision)


def take_step(results: Path, step: str, cores: int = 1, scheduler_file: str = "") -> None:
    """Run the job named `step` from the plan that was saved in `results` when the run began. Every rule calls this."""
    plan = frozen_plan(results)
    with threadpool_limits(1):
        if step.startswith("estimate"):
            with connect(client=scheduler_file or None) as client:
                estimate(plan, read_jobs(results)[step], client, cores)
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


def estimate(plan: Plan, job: Job, client: Client | None, cores: int = 0) -> None:
    """Compute and store a job's data sets and fits, and write the file that marks the job as finished.

    They are computed on the client's cluster if there is one. Otherwise they are computed in this process. With `cores`
    above 0, a local cluster of that size takes over once the work that is left is worth its start.
    """
    files = RunFiles(plan.folder)
    workers = count_workers(client) if client else max(min(cores, job.fits), 1)
    work, written = Work(plan, job, workers), 0.0

    def progress() -> JobProgress:
        return JobProgress(work.tally.fits, work.tally.failed, work.tally.seconds, work.seconds_left, workers)

    def after_batch() -> None:
        nonlocal written
        if time.monotonic() - written > REFRESH_SECONDS:
            written = time.monotonic()
            progress().write(files.progress(job.name))

    if client is None:
        work_here(work, after_batch, forecast.CLUSTER_SECONDS if cores else math.inf)
    if not work.is_done:
        with connect(None if client else workers, client) as cluster:
            if cluster is None:
                work_here(work, after_batch)
            else:
                Dispatcher(work, cluster).run(after_batch)
    progress().write(files.receipt(job.name))
    files.progress(job.name).unlink(missing_ok=True)


def decide(plan: Plan, name: str) -> None:
    """Record how many replications each condition needs for the target precision, and mark job `name` as done."""
    from dcm.study.measures import precision

    precision.decide(plan)
    write_text(RunFiles(plan.folder).receipt(name), "")


def summarise(plan: Plan, is_final: bool = True) -> None:
    """Write a study's summary files from its stored fits.

    `is_final` says that all jobs have ended. The stored files are then merged first, and the summaries marked as done.
    """
    from dcm.study.measures.aggregate import aggregate

    forget_summaries(plan)
    for cells in cells_by_key(plan).values() if is_final else ():
        for folder in Store(plan.folder).folders(cells[0].condition, cells):
            merging.merge(folder)
            merging.remove_leftovers(folder)
    aggregate(plan)
    write_text(plan.folder / "plan.json", plan.model_dump_json())
    if is_final:
        write_text(summary_receipt(plan), "")


def report(plan: Plan) -> None:
    """Write the report, with its tables and figures, from the result files."""
    from dcm.report.study import write_report

    write_report(plan.folder)
