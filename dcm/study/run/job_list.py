"""This module makes the list of a study's jobs, which Snakemake follows, or else this process.

The list has the jobs that earlier runs finished, and new ones for results that are not stored. Making it writes
nothing, and the same stored results give the same list, so a dry run shows the real jobs. A run saves ("freezes") the
list on disk, where later edits of the study file cannot reach its jobs.
"""

import json
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dcm.study.measures.outputs import OUTPUTS
from dcm.study.run.missing_work import Demand, MissingWork, cells_by_key
from dcm.study.run.packing import Job, Span, pack
from dcm.study.spec.keys_and_seeds import code_version, digest
from dcm.study.spec.plan import Plan
from dcm.study.store.replication_counts import with_decided_counts
from dcm.study.store.status import RunFiles
from dcm.study.store.store import Store
from dcm.writing import write_text

_AWAITED = "awaited"


@dataclass(frozen=True)
class Force:
    """This says what to compute again although it is stored: all fits, all data sets too, or single jobs' fits."""

    fits: bool = False
    data: bool = False
    jobs: Collection[str] = ()


class Round(NamedTuple):
    """This names the estimation jobs that can run side by side, and the job that then decides if more follow."""

    jobs: list[str]
    decision: str | None


class JobList:
    """This lists the jobs that draw and fit the data sets in one run of a study.

    `jobs` holds all of them by name, and `pending` those that this run has to do. A new job gets at most `job_seconds`
    of forecast work. What `force` names is computed again, and the new results replace the stored ones as they arrive.
    """

    def __init__(self, plan: Plan, job_seconds: float = math.inf, force: Force | None = None) -> None:
        self.plan, self.files, self._job_seconds = plan, RunFiles(plan.folder), job_seconds
        self.summary_receipt = summary_receipt(plan)
        self.jobs: dict[str, Job] = {}
        self.pending: dict[str, Job] = {}
        self._has_begun = False
        self._finished = {path.stem for path in self.files.folder.glob("estimate-*.done")}

        force, stored = force or Force(), self._missing(Demand())
        earlier = {} if force.fits else read_jobs(plan.folder)
        self._generation = max([x.generation for x in stored.values()] + [job.generation for job in earlier.values()])
        if force.fits or force.jobs:
            self._generation += 1
        self._demand = Demand(
            fit_generation=self._generation if force.fits else 0, data_generation=self._generation if force.data else 0
        )
        for job in earlier.values():
            self._take_over(job, job.name in force.jobs, stored)
        missing = self._missing(self._demand) if force.fits else stored
        self._add_jobs(missing.values(), self._demand, [span for job in self.pending.values() for span in job.spans])

    def rounds(self) -> Iterator[Round]:
        """Yield each round of the run: the jobs that can run side by side, and the job that decides if more follow.

        There is only one round, unless the number of replications depends on the precision reached. The caller finishes
        a round, with its decision, before it asks for the next. A new iteration starts with the current round.
        """
        while True:
            decision = self.decision if self.plan.study.precision else None
            yield Round(list(self.jobs), decision)
            if not (decision and self._follow_decision()):
                return

    @property
    def decision(self) -> str:
        """This is the name of the job that decides whether the replications so far are enough."""
        counts = [cell.replications for cell in self.plan.cells]
        return f"decide-{digest([summary_state(self.plan), counts, sorted(self.jobs)])[:12]}"

    def begin(self) -> None:
        """Save the list of jobs and the plan on disk for the jobs to read, and delete the files of unlisted jobs."""
        current = {*self.jobs, self.decision}
        for path in [*self.files.folder.glob("*-*.*"), *self.files.log("").parent.glob("*-*.log")]:
            is_of_a_job = path.name.startswith(("estimate-", "decide-"))
            if is_of_a_job and (path.stem not in current or (path.stem in self.pending and path.suffix != ".log")):
                path.unlink(missing_ok=True)
        if self.pending:
            forget_summaries(self.plan)
        self._has_begun = True
        self._freeze()

    def _take_over(self, job: Job, is_forced: bool, stored: dict[str, MissingWork]) -> None:
        """Carry a job of the previous run over to this run's list, or drop it if its work has to be planned anew.

        It runs again if it `is_forced` now, or was forced before and did not finish. If all its results are `stored`,
        it is listed with nothing to compute.
        """
        is_finished = job.name in self._finished
        if is_forced:
            again = {"demand": Demand(fit_generation=self._generation), "generation": self._generation}
            self.jobs[job.name] = self.pending[job.name] = job.model_copy(update=again)
        elif job.demand.fit_generation and not is_finished:
            self.jobs[job.name] = self.pending[job.name] = job
        elif _is_complete(job, stored):
            self.jobs[job.name] = job
            if not is_finished:  # Only its receipt is missing.
                self.pending[job.name] = job.model_copy(update={"fits": 0, "seconds": 0})

    def _follow_decision(self) -> bool:
        """Add jobs for the numbers of replications that were last decided on, and say whether any number changed."""
        earlier, self.plan = self.plan, with_decided_counts(self.plan)
        if self.plan.cells == earlier.cells:
            return False
        demand = self._demand.model_copy(update={"retries_failures": False})
        self._add_jobs(self._missing(demand).values(), demand, [])
        if self._has_begun:
            self._freeze()
        return True

    def _freeze(self) -> None:
        write_text(self.files.folder / "plan.json", self.plan.model_dump_json())
        write_text(self.files.folder / _AWAITED, self.summary_receipt.name)
        write_text(self.files.listing, json.dumps({name: job.model_dump() for name, job in self.jobs.items()}))

    def _missing(self, demand: Demand) -> dict[str, MissingWork]:
        store = Store(self.plan.folder)
        return {key: MissingWork(store, cells, demand) for key, cells in cells_by_key(self.plan).items()}

    def _add_jobs(self, missing: Iterable[MissingWork], demand: Demand, covered: list[Span]) -> None:
        for job in pack(missing, self._job_seconds, demand, self._generation, covered, {*self._finished, *self.jobs}):
            self.jobs[job.name] = self.pending[job.name] = job


def read_jobs(results: Path) -> dict[str, Job]:
    """Return by name the jobs that the latest run listed in a study's folder of results when it began."""
    path = RunFiles(results).listing
    return {name: Job.model_validate(x) for name, x in json.loads(path.read_bytes()).items()} if path.exists() else {}


def frozen_plan(results: Path) -> Plan:
    """Return the study as it was when the latest run began."""
    return Plan.load(RunFiles(results).folder).model_copy(update={"folder": results.absolute()})


def frozen_receipt(results: Path) -> Path:
    """Return the path of the file that marks the summaries as done, as it was named when the run began.

    That name is stale if dcm was installed again meanwhile.
    """
    return RunFiles(results).folder / (RunFiles(results).folder / _AWAITED).read_text("utf-8")


def summary_state(plan: Plan) -> str:
    """Return a digest of everything that the summaries and the report are made from, apart from the stored rows."""
    published = plan.study.published and (plan.source / plan.study.published.file).read_bytes().hex()
    keys = [[cell.condition.key, cell.key] for cell in plan.cells]
    measures = [version.key for version in plan.measure_versions.values()]
    revisions = [output.revision for output in OUTPUTS.values()]
    return digest([plan.study.model_dump_json(), keys, measures, revisions, published, code_version()])


def summary_receipt(plan: Plan) -> Path:
    """Return the path of the empty file whose presence says that the summaries of this plan are up to date."""
    return RunFiles(plan.folder).receipt(f"aggregate-{summary_state(plan)[:12]}")


def forget_summaries(plan: Plan) -> None:
    """Mark the summaries as out of date, so that the next run makes them again."""
    for path in RunFiles(plan.folder).folder.glob("aggregate-*.done"):
        path.unlink(missing_ok=True)


def _is_complete(job: Job, stored: dict[str, MissingWork]) -> bool:
    """Say whether some of the job's replications still belong to the study, and all of those are fully stored."""
    own = [stored[span.condition].is_open[span.rows] for span in job.spans if span.condition in stored]
    return any(len(is_open) for is_open in own) and not any(is_open.any() for is_open in own)
