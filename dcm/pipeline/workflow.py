"""What the Snakefile needs to know of a study: its targets, its jobs and their resources."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from pydantic import ValidationError

from dcm.errors import InputError
from dcm.pipeline.limits import Limits
from dcm.pipeline.lock import exclusive
from dcm.pipeline.packing import Job
from dcm.pipeline.run import Run, compile_steps, load_job
from dcm.pipeline.templates import STUDY_VARIABLE
from dcm.study.planner import plan_study
from dcm.study.status import ERROR_PREFIX, study_status
from dcm.writing import write_text

RUN_PATTERN = "results/{study}/runs/{run}"
STEP_COMMAND = [sys.executable, "-P", "-m", "dcm.pipeline.job"]


class StudyWorkflow:
    """A cluster job reads the Snakefile again. There `run` is None, and jobs are read from their frozen files."""

    def __init__(self, workflow: Any) -> None:
        changes = dict(workflow.config_settings.config)
        self.scheduler_file = str(changes.pop("scheduler_file", ""))
        self.run: Run | None = None
        with _one_message():
            limits = _read_limits(workflow)
            self.limits = limits or Limits()
            self.cores = limits.job_cores if limits else workflow.resource_settings.cores or 1
            if workflow.is_main_process:
                plan = plan_study(_study_file(workflow), changes=changes)
                if self.scheduler_file and not Path(self.scheduler_file).is_file():
                    raise InputError(f"{self.scheduler_file}: no such scheduler file.")
                shared_out = limits and not self.scheduler_file
                self.run = Run(plan, self.limits.job_seconds) if shared_out else Run(plan, generators=self.cores)
        self._compile_steps = list(compile_steps(self.run.plan)) if self.run else []
        self.results = f"results/{self.run.plan.study.name if self.run else 'unknown'}"
        self.run_folder = f"{self.results}/runs/{self.run.folder.name if self.run else 'unknown'}"

    @property
    def receipts(self) -> list[str]:
        return [f"{self.run_folder}/{name}.done" for name in (self.run.jobs if self.run else ())]

    @property
    def summarised(self) -> list[str]:
        """An output that no earlier run has made, wherever the summaries are out of date."""
        return [f"{self.run_folder}/aggregate.done"] if self.run and self.run.is_stale else []

    def job(self, wildcards: Any) -> Job:
        return self.run.jobs[wildcards.job] if self.run else load_job(Path(self.folder(wildcards)), wildcards.job)

    def folder(self, wildcards: Any) -> str:
        return RUN_PATTERN.format(**wildcards)

    def before(self, wildcards: Any) -> list[str]:
        return [f"{self.folder(wildcards)}/{name}.done" for name in (*self._compile_steps, *self.job(wildcards).after)]

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        return self.limits.minutes(self.job(wildcards), threads, attempt)

    def megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        return self.limits.megabytes(self.job(wildcards), threads, attempt)

    def begin(self) -> None:
        if self.run:
            with _one_message():
                self._lock = exclusive(self.run.plan.folder)
                self.run.freeze()

    def succeed(self) -> None:
        if self.run:
            timing = {"seconds": time.time() - psutil.Process().create_time(), "cores": self.cores}
            write_text(self.run.folder / "timing.json", json.dumps(timing))
            self._close(self.run)

    def fail(self) -> None:
        """Report what there is, since Snakemake skips the last rules after any failure."""
        if self.run:
            for step in ("aggregate", "report"):
                if subprocess.run([*STEP_COMMAND, self.run_folder, step], check=False).returncode:
                    Path(self.results, "report.html").unlink(missing_ok=True)
                    return
            self._close(self.run)

    def _close(self, run: Run) -> None:
        statuses = study_status(run.plan)
        failed, pending = sum(x.failed.total() for x in statuses), sum(x.pending for x in statuses)
        if failed or pending:
            print(
                f"Incomplete: {failed:,} fits failed and {pending:,} are still to do. "
                "`dcm status` gives the reasons, and the same command tries just these again.",
                file=sys.stderr,
            )
        print(f"The report is {self.results}/report.html", file=sys.stderr)


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        sys.exit(2)


def _study_file(workflow: Any) -> str:
    files = [os.path.relpath(path) for path in workflow.config_settings.configfiles]
    files += [os.environ[STUDY_VARIABLE]] if STUDY_VARIABLE in os.environ else []
    if len(files) > 1:
        raise InputError(f"Give one study file, not {' and '.join(files)}.")
    return files[0] if files else "config.yaml"


def _read_limits(workflow: Any) -> Limits | None:
    """The profile's limits, or None where it sets none and one job takes all the cores."""
    resources = workflow.resource_settings.default_resources or {}
    given = {name: resources[name].raw for name in Limits.model_fields if name in resources}
    try:
        return Limits.model_validate(given) if given else None
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"The profile's {detail['loc'][0]}: {detail['msg']}.") from error
