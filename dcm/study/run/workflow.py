"""This module tells the Snakefile a study's targets and jobs, and what each job reads, writes and asks for.

Snakemake fills in its `workflow` object in stages. Which executor runs the jobs, and what is forced, is known only once
it calls the rules' input functions. The job list is therefore made on first use.
"""

import atexit
import json
import math
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from snakemake_interface_common.exceptions import WorkflowError

from dcm.arguments import fault_of
from dcm.errors import InputError
from dcm.study.results import FILES
from dcm.study.run import forecast
from dcm.study.run.job_limits import Limits
from dcm.study.run.job_list import Force, JobList, read_jobs, summary_receipt
from dcm.study.run.job_main import LONG_JOB_FLAG, STEP_COMMAND, try_step
from dcm.study.run.packing import Job
from dcm.study.run.snakemake_config import study_and_changes
from dcm.study.run.supervision import Supervisor, checked_plan
from dcm.study.spec.planner import plan_study
from dcm.study.spec.study_source import read_changes
from dcm.study.store.status import ERROR_PREFIX, RunFiles

RESULTS = "results/{study}"
SUMMARIES = [f"{RESULTS}/{name}" for name in (*FILES, "plan.json")]

_LOGIN_NODE_SECONDS = 20
_JOB_LAUNCH_SECONDS = 0.1  # Snakemake has launched the first job by then, so other work here does not delay it.
_REPORT_LIBRARIES = (
    "dcm.study.run.steps",
    "dcm.study.measures.aggregate",
    "dcm.report.study",
    "matplotlib.backends.backend_pdf",
    "matplotlib.backends.backend_svg",
    "scipy.special",
)


def study_workflow(workflow: Any, config: dict[str, Any], snakefile: str) -> "FrozenWorkflow":
    """Return the object that tells the Snakemake rules about the study. The arguments are the Snakefile's globals."""
    with _one_message():
        return StudyWorkflow(workflow, config, snakefile) if workflow.is_main_process else FrozenWorkflow(workflow)


class FrozenWorkflow:
    """This answers the Snakemake rules' questions inside a cluster job, which reads the Snakefile again.

    It uses the list of jobs that was saved when the run began, and needs neither the study file nor other jobs.
    """

    name_pattern = "[^/]+"
    results = "results/unknown"
    is_light = False  # If true, summaries are quick and are made in Snakemake's own process, even on a login node.
    summarised: Sequence[str] = ()
    exports: Sequence[str] = ()
    summary_seconds = 0.0
    summary_mb = 0

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._changes = read_changes(workflow.config_settings.config_args or ())
        self.scheduler_file = str(self._changes.pop("scheduler_file", ""))
        resources = workflow.resource_settings.default_resources or {}
        try:
            self.limits = Limits.model_validate({x: resources[x].raw for x in Limits.model_fields if x in resources})
        except ValidationError as error:
            raise InputError(f"The default resource {fault_of(error).sentence()}") from error

    def job(self, wildcards: Any) -> Job:
        """Return the estimation job that the wildcards name."""
        return read_jobs(Path(RESULTS.format(**wildcards)))[f"estimate-{wildcards.job}"]

    def threads(self, wildcards: Any) -> int:
        """Return the cores of an estimation job. One is enough where the user's own Dask cluster does the work."""
        return 1 if self.scheduler_file else self._job_cores()

    def flags(self, wildcards: Any) -> str:
        """Return the flag of an estimation job that is long enough to start its own workers, or else nothing."""
        is_long = not self.scheduler_file and self.job(wildcards).seconds > forecast.CLUSTER_SECONDS
        return LONG_JOB_FLAG if is_long else ""

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Return the time that this attempt at an estimation job asks for."""
        job = self.job(wildcards)
        return self.limits.minutes(job.seconds / max(min(threads, job.fits), 1), attempt)

    def megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Return the memory that this attempt at an estimation job asks for."""
        return self.limits.megabytes(threads * self.job(wildcards).worker_mb, attempt)

    def summary_minutes(self, wildcards: Any, attempt: int) -> int:
        """Return the minutes to request for a job that summarises, reports or decides on more replications."""
        return self.limits.minutes(self.summary_seconds, attempt)

    def summary_megabytes(self, wildcards: Any, attempt: int) -> int:
        """Return the megabytes to request for a job that summarises, reports or decides on more replications."""
        return self.limits.megabytes(self.summary_mb, attempt)

    def take_step(self, wildcards: Any, step: str) -> None:
        """Run the named step, which summarises, reports or decides on more replications. A failure ends the job."""
        results = RESULTS.format(**wildcards)
        if not self._try_step(results, step):
            raise WorkflowError(f"Error in rule {step}: {RunFiles(Path(results)).reason(step) or 'it was killed.'}")

    def targets(self, wildcards: Any) -> list[str]:
        """Return every file that a complete run leaves."""
        return []

    def sources(self, wildcards: Any) -> list[str]:
        """Return the user's files that the estimation jobs read."""
        return []

    def before_decision(self, wildcards: Any) -> list[str]:
        """Return the "done" files of the jobs that must end before it is decided whether more replications follow."""
        return []

    def all_fits(self, checkpoints: Any) -> list[str]:
        """Return the "done" files of all the jobs that must end before the study is summarised."""
        return []

    def begin(self) -> None:
        """Lock the study's folder, save its list of jobs and show progress. In a cluster job this does nothing."""

    def end(self, succeeded: bool) -> None:
        """Tell the user how the run went, once Snakemake has ended it. In a cluster job this does nothing."""

    def _job_cores(self) -> int:
        return self.limits.job_cores

    def _try_step(self, results: str, step: str) -> bool:
        """Run one step of the study with its output in a log file, and say whether it succeeded.

        A quick step runs in this process. A long one gets a process of its own, which Ctrl-C can stop.
        """
        path = RunFiles(Path(results)).log(step)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as log:
            if self.is_light:
                return try_step(log, results, step)
            return subprocess.run([*STEP_COMMAND, results, step], stdout=log, stderr=log, check=False).returncode == 0


class StudyWorkflow(FrozenWorkflow):
    """This answers the Snakemake rules' questions in the process that the user started, which reads the study file.

    `FrozenWorkflow` describes the methods that the rules call.
    """

    def __init__(self, workflow: Any, config: dict[str, Any], snakefile: str) -> None:
        super().__init__(workflow)
        self._began = time.monotonic()
        self._is_module = Path(snakefile).resolve() != Path(workflow.main_snakefile).resolve()
        self._study_file, changes = study_and_changes(workflow, config)
        self._changes = changes | self._changes
        self._plan = plan = plan_study(self._study_file, changes=self._changes)
        if self.scheduler_file and not Path(self.scheduler_file).is_file():
            raise InputError(f"{self.scheduler_file}: no such scheduler file.")
        self._before_decision: dict[str, list[str]] = {}
        self._supervisor: Supervisor | None = None
        self._loading = threading.Timer(_JOB_LAUNCH_SECONDS, _load_report_libraries)

        self.results, self.name_pattern = RESULTS.format(study=plan.study.name), re.escape(plan.study.name)
        self.summary_seconds = forecast.summary_seconds(plan)
        self.summary_mb = max(map(forecast.worker_mb, plan.conditions)) + len(plan.cells) // 20
        self.is_light = self.summary_seconds < _LOGIN_NODE_SECONDS and not plan.measures
        receipt, listing = summary_receipt(plan), plan.folder / ".exports.json"
        self.summarised = [f"{RESULTS}/jobs/{receipt.name}"]
        # Which tables and figures there are is known only where the summaries will stay as they are.
        if receipt.exists() and listing.exists() and not JobList(plan).pending:
            self.exports = [f"{RESULTS}/{name}" for name in json.loads(listing.read_bytes())]

    def job(self, wildcards: Any) -> Job:
        if (name := f"estimate-{wildcards.job}") not in self._job_list.jobs:
            raise InputError(f"The study has no job {name}. --summary lists its jobs.")
        return self._job_list.jobs[name]

    def targets(self, wildcards: Any) -> list[str]:
        patterns = [*SUMMARIES, *self.summarised, f"{RESULTS}/report.html", *self.exports]
        return [x.format(study=self._plan.study.name) for x in patterns] + self._receipts(self._job_list.jobs)

    def sources(self, wildcards: Any) -> list[str]:
        return self._sources

    def before_decision(self, wildcards: Any) -> list[str]:
        return self._before_decision[f"decide-{wildcards.job}"]

    def all_fits(self, checkpoints: Any) -> list[str]:
        receipts = []
        for jobs, decision in self._job_list.rounds():
            receipts = self._receipts(jobs)
            if decision:
                self._before_decision[decision] = receipts
                # Until the decision has been taken this raises, and Snakemake calls again afterwards.
                checkpoints.decide.get(study=self._plan.study.name, job=decision.removeprefix("decide-"))
                receipts = self._receipts([*jobs, decision])
        return receipts

    def begin(self) -> None:
        with _one_message():
            self._supervise(self._job_list)

    def end(self, succeeded: bool) -> None:
        assert self._supervisor
        if not succeeded:  # Snakemake has skipped the last rules, so what is stored is reported here.
            can_report = self.is_light or not self._is_cluster
            self._supervisor.end_after_failure(
                (lambda: self._try_step(self.results, "partial")) if can_report else None
            )
        elif not self._supervisor.end():
            sys.exit(1)

    def _try_step(self, results: str, step: str) -> bool:
        if self._loading.is_alive():  # Two threads that import the same packages may each see them half loaded.
            self._loading.join()
        return super()._try_step(results, step)

    @cached_property
    def _job_list(self) -> JobList:
        plan, force = self._plan, self._force()
        with _one_message(os._exit):  # This runs in an input function, where Snakemake catches SystemExit too.
            if self._runs_jobs and list(self._workflow.dag_settings.targets) != ["partial"]:
                plan = checked_plan(self._study_file, plan, self._changes, force)
            is_shared_out = self._is_cluster and not self.scheduler_file
            job_list = JobList(plan, self.limits.job_seconds if is_shared_out else math.inf, force)
            job_list.summary_receipt = summary_receipt(self._plan)  # The rules got its name before the checks.
            # Snakemake does not call the `onstart` of a module, and no job can run without the frozen list.
            if self._runs_jobs and (self._is_module or self._workflow.execution_settings.no_hooks):
                self._supervise(job_list)
        return job_list

    @cached_property
    def _sources(self) -> list[str]:
        paths = [os.path.relpath(path) for path in self._plan.user_files() if path.exists()]
        # A queued job would wait for an input that was renamed meanwhile, and it has no use for the study file.
        return paths if self._is_cluster else [*paths, os.path.relpath(self._study_file)]

    @property
    def _runs_jobs(self) -> bool:
        """This is true if Snakemake really runs the jobs, as it does not under --dry-run, --summary or --dag."""
        plugin = self._workflow.executor_plugin
        return plugin is not None and not (plugin.common_settings.dryrun_exec or plugin.common_settings.touch_exec)

    @property
    def _is_cluster(self) -> bool:
        """This is true if the jobs go to other machines. A dry run tells by `--jobs`, which only clusters need."""
        if self._runs_jobs:
            return bool(self._workflow.executor_plugin.common_settings.non_local_exec)
        return self._workflow.resource_settings.nodes is not None

    def _job_cores(self) -> int:
        return self.limits.job_cores if self._is_cluster else self._workflow.resource_settings.cores or 1

    def _force(self) -> Force:
        settings = self._workflow.dag_settings
        if settings is None:  # --lint and --list-rules build no graph of jobs.
            return Force()
        named = {
            str(name) for name in (*(settings.forcerun or ()), *(settings.targets if settings.forcetargets else ()))
        }
        jobs = {Path(name).stem for name in named if Path(name).name.startswith("estimate-")}
        names_rule = any("estimate" in name and name.isidentifier() for name in named)  # A module may rename its rules.
        return Force(fits=settings.forceall or names_rule, data=settings.forceall, jobs=jobs)

    def _supervise(self, job_list: JobList) -> None:
        if self._supervisor is None:
            self._supervisor = Supervisor(job_list, self._began)
            atexit.register(self._supervisor.close)
            if job_list.pending and self.is_light and (self._is_cluster or self._job_cores() > 1):
                self._loading.start()

    def _receipts(self, names: Iterable[str]) -> list[str]:
        return [f"{self.results}/jobs/{name}.done" for name in names]


def _load_report_libraries() -> None:
    """Import what the summaries and the report need, while this process has nothing to do but wait for the jobs."""
    with suppress(Exception):  # The step that needs a faulty library reports the fault.
        for name in _REPORT_LIBRARIES:
            import_module(name)


@contextmanager
def _one_message(leave: Callable[[int], object] = sys.exit) -> Iterator[None]:
    """End the process with one line on bad input, where Snakemake would print a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        leave(2)
