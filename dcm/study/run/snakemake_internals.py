"""All that touches parts of Snakemake, and of its SLURM plugin, that are no public interface.

A Snakefile is not told which executor will run it, nor what is forced, and the plugin waits for ever for some jobs.
The version bounds in pyproject.toml are there for this file.
"""

import asyncio
import inspect
import logging
import os
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from types import FrameType
from typing import Any

from dcm.study.run.slurm import SECONDS_BETWEEN_LOOKS, Fate, SlurmWatch

_CLUSTER_RETRIES = 2
_CLUSTER_LATENCY_SECONDS = 60
_USUAL_JOBS_A_SECOND = 100
_FREE_RETRIES = 20  # of one job, after it was preempted or lost
_NO_CALL = Namespace(executor="local", forceall=False, forcerun=(), force=False, targets=(), retries=0, latency_wait=0)


def finds_profile(name: str) -> bool:
    from snakemake.cli import get_profile_dir

    return get_profile_dir(name) is not None


class Invocation:
    """How Snakemake was called, with all profiles applied. Make it while the Snakefile is read."""

    def __init__(self, workflow: Any) -> None:
        from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

        self._workflow, frame = workflow, _frame("args_to_api")
        self._arguments = frame.f_locals["args"] if frame else Namespace(**vars(_NO_CALL))
        self.is_main: bool = workflow.is_main_process
        self.config_files = [os.path.relpath(path) for path in workflow.config_settings.configfiles]
        self.assignments = list(workflow.config_settings.config_args or ())
        self.is_cluster = ExecutorPluginRegistry().get_plugin(self._arguments.executor).common_settings.non_local_exec
        self.forces_all: bool = self._arguments.forceall
        named = [*(self._arguments.forcerun or ()), *(self._arguments.targets if self._arguments.force else ())]
        self.forced = set(map(str, named))  # rules and files

    def default_resources(self, names: Iterable[str]) -> dict[str, Any]:
        resources = self._workflow.resource_settings.default_resources or {}
        return {name: resources[name].raw for name in names if name in resources}

    def settle_cores(self, available: int) -> int:
        """Use all cores unless told otherwise. On a cluster those of the login node limit no job, even in a dry run."""
        settings = self._workflow.resource_settings
        if getattr(self._arguments, "dryrun", False) and (frame := _frame("main")):  # which pretends to one core
            given = frame.f_locals["parser"].parse_known_args(frame.f_locals["argv"])[0]
            settings.cores = given.cores or (None if self.is_cluster else given.jobs)
        if not self.is_cluster:
            settings.cores = settings.cores or available
        self._workflow.global_resources["_cores"] = settings.cores
        return settings.cores or available

    def prepare_cluster(self, on_failure: Callable[[str, str], None]) -> None:
        """Whatever the profile, try jobs again and watch them ourselves. `on_failure` gets a job's log and a reason."""
        self._arguments.retries = self._arguments.retries or _CLUSTER_RETRIES
        self._arguments.latency_wait = max(self._arguments.latency_wait, _CLUSTER_LATENCY_SECONDS)
        if self._arguments.executor == "slurm":
            _watch_slurm_jobs(on_failure)

    def prepare_local_run(self) -> None:
        """Its few jobs never reach the usual limit on their rate, whose timer would hold up the exit for a second."""
        limit = getattr(self._arguments, "max_jobs_per_timespan", None)
        if limit and limit.max_jobs >= _USUAL_JOBS_A_SECOND * limit.timespan:
            self._arguments.max_jobs_per_timespan = None

    def quieten(self) -> None:
        """Leave Snakemake's account of its jobs to its log file, unless the user has asked for it."""
        asks = ("verbose", "printshellcmds", "dryrun", "touch", "debug_dag", "show_failed_logs")
        if not any(getattr(self._arguments, name, True) for name in asks):
            for handler in logging.getLogger("snakemake.logging").handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.addFilter(_is_news)


def _frame(function: str) -> FrameType | None:
    """Of a function of Snakemake's command line. There is none where Snakemake is driven through its API."""
    frame = inspect.currentframe()
    while frame and (frame.f_code.co_name != function or "parser" not in frame.f_locals):
        frame = frame.f_back
    return frame


def _is_news(record: logging.LogRecord) -> bool:
    text = record.getMessage()
    if record.levelno < logging.ERROR:
        return text.startswith(("Nothing to be done", "Will exit", "Terminating"))
    # The run's last lines name each job that failed, with its reason.
    routine = ("Error in rule", "Exiting because", "At least one job did not", "CalledProcessError")
    return not any(words in text for words in routine)


def _watch_slurm_jobs(on_failure: Callable[[str, str], None]) -> None:
    from snakemake_executor_plugin_slurm import Executor

    watches: dict[str, SlurmWatch] = {}
    free_retries: Counter[Any] = Counter()

    async def check_active_jobs(executor: Any, active: list[Any]) -> AsyncIterator[Any]:
        if not active:  # the first look may come before the executor is fully made
            executor.next_seconds_between_status_checks = SECONDS_BETWEEN_LOOKS[0]
            return
        watch = watches.setdefault(executor.run_uuid, SlurmWatch(executor.run_uuid))
        clusters = getattr(executor, "_submitted_job_clusters", ())
        queue = await asyncio.to_thread(watch.queue, clusters)
        for submitted in active:
            job, job_id = submitted.job, submitted.external_jobid
            has_outputs = bool(job.output) and all(Path(path).exists() for path in job.output)
            fate, reason = (Fate.ACTIVE, "") if queue is None else watch.fate(job_id, queue.get(job_id), has_outputs)
            if fate is Fate.ACTIVE:
                yield submitted
            elif fate is Fate.SUCCEEDED:
                if not executor.workflow.executor_settings.keep_successful_logs:
                    submitted.aux["slurm_logfile"].unlink(missing_ok=True)
                executor.report_job_success(submitted)
            else:
                if fate is not Fate.FAILED:
                    watch.cancel(job_id, clusters)
                if fate is Fate.IMPOSSIBLE:
                    job.attempt = job.restart_times + 1
                elif fate is Fate.TAKEN_AWAY and free_retries[job] < _FREE_RETRIES:
                    free_retries[job] += 1
                    job.attempt -= 1  # so it neither uses up a retry nor asks for more
                executor.report_job_error(submitted, msg=reason, aux_logs=[str(submitted.aux["slurm_logfile"])])
        executor.next_seconds_between_status_checks = watch.pause()

    def print_job_error(executor: Any, submitted: Any, msg: str | None = None, **details: Any) -> None:
        submitted.job.log_error(msg, **details)
        for log in submitted.job.log:
            on_failure(log, " ".join(str(msg).partition("sbatch call:")[0].split()))

    Executor.check_active_jobs, Executor.print_job_error = check_active_jobs, print_job_error
