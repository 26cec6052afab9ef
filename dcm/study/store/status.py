"""This module tells how far a study is: what is done, what failed and why, and what is still to do."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dcm.study.spec.plan import Cell, Plan
from dcm.study.store.store import Fits, Store

ERROR_PREFIX = "Error: "


@dataclass(frozen=True)
class RunFiles:
    """This names the files in which a run keeps track of its jobs, within the folder of a study's results."""

    results: Path

    @property
    def folder(self) -> Path:
        """This folder holds the run's list of jobs, its plan, and the files that mark jobs as finished."""
        return self.results / "jobs"

    @property
    def listing(self) -> Path:
        """This file lists the jobs of the latest run."""
        return self.folder / "jobs.json"

    def receipt(self, job: str) -> Path:
        """Return the file that a job writes when it has finished."""
        return self.folder / f"{job}.done"

    def progress(self, job: str) -> Path:
        """Return the file in which a running job counts its fits."""
        return self.folder / f"{job}.progress"

    def log(self, job: str) -> Path:
        """Return the file that takes all that a job prints."""
        return self.results / "logs" / f"{job}.log"

    def reason(self, job: str) -> str | None:
        """Return the latest error in the job's log, if there is one."""
        lines = self.log(job).read_text("utf-8", "replace").splitlines() if self.log(job).exists() else []
        return next((x.removeprefix(ERROR_PREFIX) for x in reversed(lines) if x.startswith(ERROR_PREFIX)), None)


@dataclass(frozen=True)
class CellStatus:
    """This counts the finished, failed and pending fits of one estimator in one condition.

    `failed` counts by their message the fits whose latest attempt failed, also where an earlier result stands. Fits are
    `pending` if they have not been tried, or if their stored row is lost or belongs to other data.
    """

    cell: Cell
    done: int
    failed: Counter[str]
    pending: int
    fits: Fits

    def code_versions(self) -> Counter[str]:
        """Count the stored fits by the version of the code that computed them."""
        versions = self.fits.estimates.read(self.cell.replications, ["version"])["version"]
        return Counter({row["values"]: row["counts"] for row in versions.value_counts().to_pylist()})


def study_status(plan: Plan) -> list[CellStatus]:
    """Count the finished, failed and pending fits of each estimator in each condition of a study."""
    store = Store(plan.folder)
    statuses = []
    for cell in plan.cells:
        fits, messages = store.fits(cell), dict[int, str]()
        for folder in reversed(fits.folders.values()):  # A fit's own failure says more than its outputs' do.
            messages |= folder.failure_messages(cell.replications)
        for number in (np.flatnonzero(fits.estimates.failed_refits(cell.replications)) + 1).tolist():
            messages[number] = f"The new fit failed, so the earlier one stands. {messages[number]}"
        pending = int(fits.untried(cell.replications).sum())
        done = cell.replications - pending - len(messages)
        statuses.append(CellStatus(cell, done, Counter(messages.values()), pending, fits))
    return statuses


def job_failures(plan: Plan) -> list[str]:
    """Say why each job of the latest run did not finish. During that run, its running jobs are listed too."""
    files = RunFiles(plan.folder)
    reasons = []
    for job in json.loads(files.listing.read_bytes()) if files.listing.exists() else ():
        if not files.receipt(job).exists():
            reason = "it never started. It was cancelled or refused, or the run was stopped."
            if files.log(job).exists():
                reason = "it stopped without a message. It was killed or cancelled, or ran out of time, memory or disk."
            reasons.append(f"Job {job}: {files.reason(job) or reason}")
    return reasons
