"""This module runs a study without Snakemake: for `dcm.run_study`, and for `dcm run` where Snakemake is missing."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from dcm.cluster import connect
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.study.run import steps
from dcm.study.run.job_list import Force, JobList
from dcm.study.run.plan_text import plan_text
from dcm.study.run.study_lock import exclusive
from dcm.study.run.supervision import Supervisor, checked_plan
from dcm.study.spec.planner import plan_study
from dcm.study.spec.study_source import read_changes
from dcm.study.store.status import study_status

if TYPE_CHECKING:
    from distributed import Client


def run_study(
    path: str | Path, *, results: str | Path = "results", workers: int | None = None, client: Client | str | None = None
) -> Path:
    """Run or resume a study without Snakemake, and write its summaries and its report.

    Only the fits that are not yet stored are computed. A warning says so if any fit has failed.

    Parameters
    ----------
    path : str or Path
        The study file.
    results : str or Path
        The folder in which the study gets a folder of its name.
    workers : int, optional
        Fit on this many new local processes. By default the fits run in this process.
    client : distributed.Client or str, optional
        Fit on this Dask cluster, given as a client or a scheduler file. Its workers must see `results` under the same
        path.

    Returns
    -------
    Path
        The study's folder, which `dcm.load_results` reads.

    Examples
    --------
    >>> import pathlib, tempfile, dcm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "study.yaml")
    ...     _ = file.write_text("{name: tiny, replications: 2, design: {q: k3, n: 60}, estimators: {em: {method: em}}}")
    ...     print(len(dcm.load_results(dcm.run_study(file, results=folder)).fits))
    2
    """
    plan = checked_plan(path, plan_study(path, results), {}, Force())
    with exclusive(plan.folder), threadpool_limits(1):
        plan = steps.compute(plan, workers, client).plan
        steps.summarise(plan)
        steps.report(plan)
    if failed := sum(status.failed.total() for status in study_status(plan)):
        warnings.warn(f"{failed:,} fits failed. `dcm status` and the report give the reasons.", stacklevel=2)
    return plan.folder


def run_without_snakemake(study: Path, arguments: Sequence[str]) -> bool:
    """Do what `dcm run` asks on this machine's cores, and say whether the study is free of failed fits."""
    began, flags = time.monotonic(), _read_flags(arguments)
    changes = read_changes(flags.config)
    scheduler_file = str(changes.pop("scheduler_file", "")) or None
    plan = plan_study(study, changes=changes)
    force = Force(fits=flags.forceall or "estimate" in flags.forcerun, data=flags.forceall)
    if flags.dry_run:
        print(plan_text(plan, force))
        return True
    job_list = JobList(plan if flags.is_partial else checked_plan(study, plan, changes, force), force=force)
    with closing(Supervisor(job_list, began)) as supervisor, threadpool_limits(1):
        if not flags.is_partial:
            with connect(client=scheduler_file) as client:
                steps.take_rounds(job_list, client, flags.cores)
        steps.summarise(job_list.plan, is_final=not flags.is_partial)
        steps.report(job_list.plan)
        return supervisor.end()


def _read_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """Read those of Snakemake's flags that have a meaning without it."""
    parser = argparse.ArgumentParser("dcm run STUDY.yaml", add_help=False, allow_abbrev=False)
    cores = available_cores()
    parser.add_argument("--cores", "-c", "--jobs", "-j", nargs="?", type=_cores, default=cores, const=cores)
    parser.add_argument("--config", "-C", nargs="*", default=[])
    parser.add_argument("--dry-run", "--dryrun", "-n", action="store_true")
    parser.add_argument("--forceall", "-F", action="store_true")
    parser.add_argument("--forcerun", "-R", nargs="*", default=[], choices=["estimate", "aggregate", "report"])
    flags, others = parser.parse_known_args(arguments)
    flags.is_partial = "partial" in others
    if unknown := [word for word in others if word != "partial"]:
        raise InputError(
            f"{' '.join(unknown)} needs Snakemake, which is not installed, or does not run on this system. Without it, "
            "`dcm run` takes --cores, --config, --dry-run, --forcerun, --forceall and the target `partial`."
        )
    return flags


def _cores(text: str) -> int:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"give a number from 1 up, or `all`, not {text!r}")
    return available_cores() if text == "all" else int(text)
