"""How far a study is: what is done, what failed and why, and what is still to do."""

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
    """Where a run keeps track of its jobs, within the folder of a study's results."""

    results: Path

    @property
    def folder(self) -> Path:
        return self.results / "jobs"

    @property
    def listing(self) -> Path:
        return self.folder / "jobs.json"

    def receipt(self, job: str) -> Path:
        return self.folder / f"{job}.done"

    def progress(self, job: str) -> Path:
        return self.folder / f"{job}.progress"

    def log(self, job: str) -> Path:
        return self.results / "logs" / f"{job}.log"

    def reason(self, job: str) -> str | None:
        """The latest error in the job's log."""
        lines = self.log(job).read_text("utf-8", "replace").splitlines() if self.log(job).exists() else []
        return next((x.removeprefix(ERROR_PREFIX) for x in reversed(lines) if x.startswith(ERROR_PREFIX)), None)


@dataclass(frozen=True)
class CellStatus:
    """`failed` counts fits by their message. `pending` ones have not been tried, or their part is lost."""

    cell: Cell
    done: int
    failed: Counter[str]
    pending: int
    fits: Fits

    def code_versions(self) -> Counter[str]:
        """How many of the stored fits each version of the code computed."""
        versions = self.fits.estimates.read(self.cell.replications, ["version"])["version"]
        return Counter({row["values"]: row["counts"] for row in versions.value_counts().to_pylist()})


def study_status(plan: Plan) -> list[CellStatus]:
    store = Store(plan.folder)
    statuses = []
    for cell in plan.cells:
        fits, messages = store.fits(cell), dict[int, str]()
        for shelf in reversed(fits.shelves.values()):  # a fit's own failure comes before its outputs'
            failures = np.flatnonzero(shelf.failures(cell.replications)) + 1
            if len(failures):
                messages |= {row["replication"]: row["message"] for row in shelf.rows(failures, ["message"])}
        pending = int(fits.untried(cell.replications).sum())
        done = cell.replications - pending - len(messages)
        statuses.append(CellStatus(cell, done, Counter(messages.values()), pending, fits))
    return statuses


def job_failures(plan: Plan) -> list[str]:
    """Why each job of the latest run did not finish. While that run goes on, this lists its running jobs too."""
    files = RunFiles(plan.folder)
    reasons = []
    for job in json.loads(files.listing.read_bytes()) if files.listing.exists() else ():
        if not files.receipt(job).exists():
            reason = "it never started. It was cancelled or refused, or the run was stopped."
            if files.log(job).exists():
                reason = "it stopped without a message. It was killed or cancelled, or ran out of time, memory or disk."
            reasons.append(f"Job {job}: {files.reason(job) or reason}")
    return reasons
