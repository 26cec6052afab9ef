"""This module supervises a run: it locks the results' folder, shows the progress, and gives an account at the end."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dcm.messages import duration
from dcm.study.run.job_list import Force, JobList
from dcm.study.run.progress_bar import ProgressBar
from dcm.study.run.spot_checks import plan_run
from dcm.study.run.study_lock import exclusive
from dcm.study.spec.plan import Plan
from dcm.study.store.status import job_failures, study_status

_MOST_REASONS = 3


def checked_plan(study_file: str | Path, plan: Plan, changes: dict[str, Any], force: Force) -> Plan:
    """Repeat a few stored results of the user's functions, say what has to be computed again, and return the new plan.

    `plan` is what the study file with these `changes` gave before the checks.
    """
    with exclusive(plan.folder):
        plan, notes = plan_run(study_file, plan.folder.parent, changes, forced=force.fits)
    for note in notes:
        _tell(note)
    return plan


class Supervisor:
    """This watches over a run of a study from its first job to its last, and shows its progress.

    Making one locks the folder of results and saves the list of jobs there.
    """

    def __init__(self, job_list: JobList, began: float) -> None:
        self._job_list, self._began = job_list, began
        self._folder = Path(os.path.relpath(job_list.plan.folder))
        with ExitStack() as held:
            held.enter_context(exclusive(job_list.plan.folder))
            job_list.begin()
            self._showing = held.enter_context(ExitStack())
            self._meter = self._showing.enter_context(ProgressBar(job_list, writes_lines=True)).meter
            self.close = held.pop_all().close

    def end(self) -> bool:
        """After all jobs have succeeded, say how the run went. Return whether it is free of failed fits."""
        self._showing.close()
        is_sound = self._tell_counts()
        self._tell_report()
        return is_sound

    def end_after_failure(self, report_partly: Callable[[], bool] | None) -> None:
        """After a job has failed, say why. `report_partly` reports what is stored, and says whether it could."""
        self._showing.close()
        files, steps = self._job_list.files, (self._job_list.decision, "aggregate", "report", "partial")
        reasons = job_failures(self._job_list.plan)
        reasons = reasons or [f"Job {step}: {files.reason(step)}" for step in steps if files.reason(step)]
        self._tell_counts()
        _tell(*reasons[:_MOST_REASONS], f"The logs are in {self._folder}/logs and .snakemake/log.")
        if report_partly is None:
            _tell("For a report of what is stored, put the target `partial` after the same command.")
        elif report_partly():
            self._tell_report()

    def _tell_counts(self) -> bool:
        """Print how many fits were done, failed and left, and return whether none has failed."""
        meter, statuses = self._meter, study_status(self._job_list.plan)
        _tell(f"{meter.done:,} of {meter.total:,} fits after {duration(time.monotonic() - self._began)}.")
        failed, pending = sum(x.failed.total() for x in statuses), sum(x.pending for x in statuses)
        if refits := sum(int(x.fits.estimates.failed_refits(x.cell.replications).sum()) for x in statuses):
            _tell(f"{refits:,} forced fits failed, so their earlier results stand.")
        if failed or pending:
            _tell(
                f"Incomplete: {failed:,} fits failed and {pending:,} are still to do. "
                "`dcm status` gives the reasons, and the same command tries just these again."
            )
        return not failed

    def _tell_report(self) -> None:
        if (self._job_list.plan.folder / "report.html").exists():
            _tell(f"The report is {self._folder / 'report.html'}")


def _tell(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)
