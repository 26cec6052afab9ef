"""The Snakemake executor `dcm-slurm`, which submits jobs as the `slurm` executor does, and watches them more closely.

The `slurm` executor waits for ever for a job that was preempted, that has vanished or that can never start, and it
counts a full queue as a failure of the job. This one deals with each of these. It has the same settings, under the
prefix `--dcm-slurm-`.

Snakemake imports every installed plugin in every workflow, so this package imports nothing from `dcm`.
"""

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as slurm
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from snakemake_executor_plugin_dcm_slurm.job_states import Fate, JobStates, Listed, cancel, read_queue

common_settings = slurm.common_settings

_FREE_RESUBMISSIONS = 20  # of one job, after it was preempted or lost
_LONGEST_PAUSE_SECONDS = 60
_CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")
# With these words sbatch refuses a job that it will take later, because a queue is full or SLURM is busy.
_TRY_LATER = re.compile(r"\w*(Max|Grp)Submit\w*|temporarily un\w+|Socket timed out|Unable to contact slurm controller")
_ERROR_PREFIX = "Error: "  # `dcm status` and the report quote the last line of a job's log that begins so.


@dataclass
class ExecutorSettings(slurm.ExecutorSettings):
    """The settings of the `slurm` executor. Those for watching jobs have other defaults here."""

    init_seconds_before_status_checks: int = field(
        default=1, metadata={"help": "The least number of seconds between two calls of squeue."}
    )
    status_command: str = field(default="squeue", metadata={"help": "This has no effect: squeue is always used."})


class Executor(slurm.Executor):
    """Submits jobs to SLURM, and submits them again where they were lost or refused through no fault of their own."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        # These come first, because the base class starts the thread that calls `check_active_jobs`.
        self._states = JobStates()
        self._resubmissions: Counter[int] = Counter()
        self._refused: deque[Any] = deque()
        self._impossible: dict[int, str] = {}
        self._announced: set[str] = set()
        self._latest_news = time.monotonic()
        super().__init__(workflow, logger)

    def run_job(self, job: Any) -> None:
        """Submit a job, unless an earlier attempt has shown that it can never start."""
        if job.jobid in self._impossible:
            self.report_job_error(SubmittedJobInfo(job), msg=self._impossible[job.jobid])
            return
        for log in job.log:  # The reason for an earlier failure would otherwise be quoted for this attempt.
            Path(log).unlink(missing_ok=True)
        super().run_job(job)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: str | None = None, **details: Any) -> None:
        """Report a failure, with its reason in the job's log. A job that met a full queue is kept for later instead."""
        reason = " ".join(str(msg).partition("sbatch call:")[0].split())
        was_refused = job_info.external_jobid is None
        if was_refused and (refusal := _TRY_LATER.search(reason)):
            advice = "The run waits, and submits them later. A lower `jobs` in the profile avoids this."
            self._announce(refusal[0], f"SLURM takes no more jobs for now: {refusal[0]}. {advice}")
            self._refused.append(job_info.job)
            return
        if was_refused and "job submit limit" in reason:
            reason += " If the limit is on the number of jobs, lower `jobs` in the profile."
        for log in job_info.job.log:
            _note_failure(Path(log), reason)
        super().report_job_error(job_info, msg=msg, **details)

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        """Report the jobs that have ended, and yield the others. One call of squeue serves for all of them."""
        queue = None
        if active_jobs:
            async with self.status_rate_limiter:
                queue = await asyncio.to_thread(read_queue, _clusters(active_jobs))
            if queue is None:
                self._announce("no answer", "squeue does not answer. The run keeps asking; Ctrl-C stops it.")
        for submitted in active_jobs:
            if queue is None or self._follow(submitted, queue.get(str(submitted.external_jobid))):
                yield submitted
        self._submit_refused_jobs()
        self.next_seconds_between_status_checks = self._pause()

    def _follow(self, submitted: SubmittedJobInfo, listed: Listed | None) -> bool:
        """Act on a job's entry in the queue, and say whether the job is still active."""
        job, job_id = submitted.job, str(submitted.external_jobid)
        has_outputs = bool(job.output) and all(Path(path).exists() for path in job.output)
        fate, reason = self._states.fate(job_id, listed, has_outputs)
        if fate is Fate.HELD_UP and listed:
            self._announce(listed.reason, reason)
        if fate in (Fate.ACTIVE, Fate.HELD_UP):
            return True
        self._latest_news = time.monotonic()
        slurm_log = (submitted.aux or {}).get("slurm_logfile")
        if fate is Fate.SUCCEEDED:
            if slurm_log and not self.workflow.executor_settings.keep_successful_logs:
                Path(slurm_log).unlink(missing_ok=True)
            self.report_job_success(submitted)
            return False
        if fate is not Fate.FAILED:
            cancel(job_id, _clusters([submitted]))
        if fate is Fate.IMPOSSIBLE:
            self._impossible[job.jobid] = reason
        if fate is Fate.TAKEN_AWAY and self._resubmissions[job.jobid] < _FREE_RESUBMISSIONS:
            # Snakemake hears nothing of this, so the job neither uses up a retry nor asks for more.
            self._resubmissions[job.jobid] += 1
            self.run_job(job)
        else:
            self.report_job_error(submitted, msg=reason, aux_logs=[str(slurm_log)] if slurm_log else [])
        return False

    def _submit_refused_jobs(self) -> None:
        """Submit the jobs that met a full queue, until SLURM refuses one again."""
        while waiting := len(self._refused):
            self.run_job(self._refused.popleft())
            if len(self._refused) >= waiting:
                return

    def _pause(self) -> float:
        """Return the seconds until the next look: what the user's flags ask for, and more while nothing happens."""
        return max(
            self.workflow.remote_execution_settings.seconds_between_status_checks,
            self.workflow.executor_settings.init_seconds_before_status_checks,
            min((time.monotonic() - self._latest_news) / 10, _LONGEST_PAUSE_SECONDS),
        )

    def _announce(self, topic: str, message: str) -> None:
        """Warn once for each topic, however many jobs it concerns."""
        if topic not in self._announced:
            self._announced.add(topic)
            self.logger.warning(message)


def _clusters(jobs: list[SubmittedJobInfo]) -> set[str]:
    """Return the names of the clusters that these jobs were sent to, where a site has several."""
    return {str(name) for each in jobs for key in _CLUSTER_RESOURCES if (name := each.job.resources.get(key))}


def _note_failure(log: Path, reason: str) -> None:
    """Put what SLURM says into a job's log, unless the job has itself said why it failed."""
    if not (log.exists() and re.search(f"^{_ERROR_PREFIX}", log.read_text("utf-8", "replace"), re.MULTILINE)):
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(f"\n{_ERROR_PREFIX}{reason}\n")
