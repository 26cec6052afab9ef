"""What the Snakefile needs to know of a study: its targets, its jobs, and what each reads, writes and asks for."""

import atexit
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcm.arguments import fault_of
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.messages import duration
from dcm.study.results import FILES
from dcm.study.run import forecast, nursery
from dcm.study.run.job_limits import Limits
from dcm.study.run.job_list import Agenda, Force, read_jobs
from dcm.study.run.packing import Job
from dcm.study.run.progress_bar import ProgressBar
from dcm.study.run.snakemake_internals import Invocation
from dcm.study.run.study_lock import exclusive
from dcm.study.run.templates import STUDY_VARIABLE
from dcm.study.spec.planner import plan_study
from dcm.study.spec.study_source import read_changes
from dcm.study.store.status import ERROR_PREFIX, job_failures, study_status

RESULTS = "results/{study}"
SUMMARIES = [f"{RESULTS}/{name}" for name in (*FILES, "plan.json")]

_LOGIN_NODE_SECONDS = 20
_MOST_REASONS = 3


def study_workflow(workflow: Any) -> "FrozenWorkflow":
    call = Invocation(workflow)
    with _one_message():
        return StudyWorkflow(call) if call.is_main else FrozenWorkflow(call)


class FrozenWorkflow:
    """What a cluster job knows when it reads the Snakefile again. It needs neither the study file nor other jobs."""

    name_pattern = "[^/]+"
    results = "results/unknown"
    is_light = False  # whether the summaries may be made on a login node
    targets: Sequence[str] = ()
    sources: Sequence[str] = ()
    summarised: Sequence[str] = ()
    exports: Sequence[str] = ()
    summary_seconds = 0.0
    summary_mb = 0

    def __init__(self, call: Invocation) -> None:
        self.changes = read_changes(call.assignments)
        self.scheduler_file = str(self.changes.pop("scheduler_file", ""))
        try:
            self.limits = Limits.model_validate(call.default_resources(Limits.model_fields))
        except ValidationError as error:
            raise InputError(f"The default resource {fault_of(error).sentence()}") from error
        self.cores = self.limits.job_cores

    def job(self, wildcards: Any) -> Job:
        return read_jobs(Path(RESULTS.format(**wildcards)))[f"estimate-{wildcards.job}"]

    def threads(self, wildcards: Any) -> int:
        return 1 if self.scheduler_file else self.cores

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        job = self.job(wildcards)
        return self.limits.minutes(job.seconds / max(min(threads, job.fits), 1), attempt)

    def megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        return self.limits.megabytes(threads * self.job(wildcards).worker_mb, attempt)

    def summary_minutes(self, wildcards: Any, attempt: int) -> int:
        return self.limits.minutes(self.summary_seconds, attempt)

    def summary_megabytes(self, wildcards: Any, attempt: int) -> int:
        return self.limits.megabytes(self.summary_mb, attempt)

    def before_decision(self, wildcards: Any) -> list[str]:
        return []

    def all_fits(self, checkpoints: Any) -> list[str]:
        return []

    def begin(self) -> None:
        pass

    def end(self, succeeded: bool) -> None:
        pass


class StudyWorkflow(FrozenWorkflow):
    """What the process that the user started knows."""

    def __init__(self, call: Invocation) -> None:
        super().__init__(call)
        self._began, self._is_cluster = time.monotonic(), call.is_cluster
        study_file = _study_file(call.config_files)
        plan = plan_study(study_file, changes=self.changes)
        if self.scheduler_file and not Path(self.scheduler_file).is_file():
            raise InputError(f"{self.scheduler_file}: no such scheduler file.")
        cores = call.settle_cores(available_cores())
        if call.is_cluster:
            call.prepare_cluster(_note_failure)
        else:
            call.prepare_local_run()
            self.cores = cores
        call.quieten()
        is_shared_out = call.is_cluster and not self.scheduler_file
        self.agenda = Agenda(plan, self.limits.job_seconds if is_shared_out else float("inf"), _force(call))
        self._stages: dict[str, list[str]] = {}  # the receipts that each decision waits for
        self._running: ExitStack | None = None

        self.results, self.name_pattern = RESULTS.format(study=plan.study.name), re.escape(plan.study.name)
        self.summary_seconds = forecast.summary_seconds(plan)
        self.summary_mb = max(map(forecast.worker_mb, plan.conditions)) + len(plan.cells) // 20
        self.is_light = self.summary_seconds < _LOGIN_NODE_SECONDS and not plan.measures
        functions = {x for cell in plan.cells for x in (cell.condition.generator, cell.fitter.function) if x}
        # A queued job would wait for an input that was renamed meanwhile, and it has no use for the study file.
        self.sources = sorted({os.path.relpath(path) for x in functions for path in (x.path, *x.modules, *x.files)})
        self.sources += [] if call.is_cluster else [os.path.relpath(study_file)]
        self.summarised = [f"{RESULTS}/jobs/{self.agenda.summary_receipt.name}"]
        # Which tables and figures there are is known only where the summaries will stay as they are.
        listing = plan.folder / ".exports.json"
        are_known = self.agenda.summary_receipt.exists() and not self.agenda.pending and listing.exists()
        self.exports = [f"{RESULTS}/{name}" for name in json.loads(listing.read_bytes())] if are_known else []
        patterns = [*SUMMARIES, *self.summarised, f"{RESULTS}/report.html", *self.exports]
        self.targets = [pattern.format(study=plan.study.name) for pattern in patterns] + self._receipts(
            self.agenda.jobs
        )

    def job(self, wildcards: Any) -> Job:
        if (name := f"estimate-{wildcards.job}") not in self.agenda.jobs:
            raise InputError(f"The study has no job {name}. --summary lists its jobs.")
        return self.agenda.jobs[name]

    def before_decision(self, wildcards: Any) -> list[str]:
        return self._stages[f"decide-{wildcards.job}"]

    def all_fits(self, checkpoints: Any) -> list[str]:
        """The receipts of all jobs. Under `until`, Snakemake asks again after each decision, which may add some."""
        agenda = self.agenda
        while agenda.plan.study.precision:
            self._stages[agenda.decision] = self._receipts(agenda.jobs)
            checkpoints.decide.get(study=agenda.plan.study.name, job=agenda.decision.removeprefix("decide-"))
            if not agenda.advance():
                return self._receipts([*agenda.jobs, agenda.decision])
            if self._running:
                agenda.freeze()
        return self._receipts(agenda.jobs)

    def begin(self) -> None:
        if not self._is_cluster:
            nursery.offer()
        self._running = ExitStack()
        atexit.register(self._running.close)  # Snakemake calls no handler after an error of its own
        with _one_message():
            self._running.enter_context(exclusive(self.agenda.plan.folder))
            self.agenda.begin()
        self._bar = ProgressBar(self.agenda, writes_lines=True)
        self._showing = self._running.enter_context(ExitStack())
        self._showing.enter_context(self._bar)

    def end(self, succeeded: bool) -> None:
        assert self._running
        with self._running:
            self._showing.close()
            lines = [] if succeeded else self._after_failure()
            print(*self._outcome(), *lines, sep="\n", file=sys.stderr)
            if (succeeded or self._has_reported) and Path(self.results, "report.html").exists():
                print(f"The report is {self.results}/report.html", file=sys.stderr)

    def _after_failure(self) -> list[str]:
        """Report what there is, since Snakemake skips the last rules after any failure."""
        files, self._has_reported = self.agenda.files, False
        steps = (self.agenda.decision, "aggregate", "report", "partial")
        reasons = job_failures(self.agenda.plan) or [f"Job {x}: {files.reason(x)}" for x in steps if files.reason(x)]
        lines = [*reasons[:_MOST_REASONS], f"The logs are in {self.results}/logs and .snakemake/log."]
        if self._is_cluster and not self.is_light:
            return [*lines, "For a report of what is stored, put the target `partial` after the same command."]
        files.log("partial").parent.mkdir(exist_ok=True)
        with files.log("partial").open("w") as log:
            command = [*nursery.STEP_COMMAND, self.results, "partial"]
            self._has_reported = not subprocess.run(command, stdout=log, stderr=log, check=False).returncode
        return lines

    def _outcome(self) -> Iterator[str]:
        meter, statuses = self._bar.meter, study_status(self.agenda.plan)
        yield f"{meter.done:,} of {meter.total:,} fits after {duration(time.monotonic() - self._began)}."
        failed, pending = sum(x.failed.total() for x in statuses), sum(x.pending for x in statuses)
        if meter.failed > failed:
            yield f"{meter.failed - failed:,} forced fits failed, so their earlier results stand."
        if failed or pending:
            yield (
                f"Incomplete: {failed:,} fits failed and {pending:,} are still to do. "
                "`dcm status` gives the reasons, and the same command tries just these again."
            )

    def _receipts(self, names: Iterable[str]) -> list[str]:
        return [f"{self.results}/jobs/{name}.done" for name in names]


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        sys.exit(2)


def _study_file(config_files: list[str]) -> str:
    files = config_files + ([os.environ[STUDY_VARIABLE]] if STUDY_VARIABLE in os.environ else [])
    if len(files) > 1:
        raise InputError(f"Give one study file, not {' and '.join(files)}.")
    return files[0] if files else "config.yaml"


def _force(call: Invocation) -> Force:
    jobs = {Path(name).stem for name in call.forced if Path(name).name.startswith("estimate-")}
    return Force(fits=call.forces_all or "estimate" in call.forced, data=call.forces_all, jobs=jobs)


def _note_failure(log: str, reason: str) -> None:
    """Put what the cluster says into the job's log, unless the job has said why it failed."""
    path = Path(log)
    if not (path.exists() and re.search(f"^{ERROR_PREFIX}", path.read_text("utf-8", "replace"), re.MULTILINE)):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n{ERROR_PREFIX}{reason}\n")
