"""The jobs of a study: those that earlier runs finished, and new ones for what the store lacks.

Making an agenda writes nothing, and the same store gives the same one, so a dry run shows the real jobs. A run freezes
it on disk, where later edits of the study file cannot reach its jobs.
"""

import json
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from dcm.study.measures.outputs import OUTPUTS
from dcm.study.run.missing_work import Backlog, Demand, cells_by_key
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
    """What to compute again although it is stored: all fits, all data sets too, or the fits of single jobs."""

    fits: bool = False
    data: bool = False
    jobs: Collection[str] = ()


class Agenda:
    def __init__(self, plan: Plan, job_seconds: float = math.inf, force: Force | None = None) -> None:
        self.plan, self.files, self._job_seconds = plan, RunFiles(plan.folder), job_seconds
        self.summary_receipt = summary_receipt(plan)
        self._finished = {path.stem for path in self.files.folder.glob("estimate-*.done")}
        force, stored = force or Force(), self._backlogs(Demand())
        self._generation = max(backlog.generation for backlog in stored.values())
        earlier = {} if force.fits else read_jobs(plan.folder)
        self._generation = max([self._generation, *(job.generation for job in earlier.values())])
        self._generation += bool(force.fits or force.jobs)
        self._demand = Demand(
            fit_generation=self._generation * force.fits, data_generation=self._generation * force.data
        )
        self.jobs: dict[str, Job] = {}
        self.pending: dict[str, Job] = {}
        for name, job in earlier.items():
            if name in force.jobs:
                again = {"demand": Demand(fit_generation=self._generation), "generation": self._generation}
                self.jobs[name] = self.pending[name] = job.model_copy(update=again)
            elif name not in self._finished and job.demand.fit_generation:  # so that a forced run is carried through
                self.jobs[name] = self.pending[name] = job
            elif _is_complete(job, stored):
                self.jobs[name] = job
                if name not in self._finished:
                    self.pending[name] = job.model_copy(update={"fits": 0, "seconds": 0})
        backlogs = self._backlogs(self._demand) if force.fits else stored
        self._add_jobs(backlogs.values(), self._demand, [span for job in self.pending.values() for span in job.spans])

    @property
    def decision(self) -> str:
        """The name of the job that decides whether the replications so far are enough."""
        counts = [cell.replications for cell in self.plan.cells]
        return f"decide-{digest([summary_state(self.plan), counts, sorted(self.jobs)])[:12]}"

    def advance(self) -> bool:
        """Add the jobs that the latest decision asks for, and say whether it asked for any change."""
        earlier, self.plan = self.plan, with_decided_counts(self.plan)
        if self.plan.cells == earlier.cells:
            return False
        demand = self._demand.model_copy(update={"retries_failures": False})
        self._add_jobs(self._backlogs(demand).values(), demand, [])
        return True

    def freeze(self) -> None:
        write_text(self.files.folder / "plan.json", self.plan.model_dump_json())
        write_text(self.files.folder / _AWAITED, self.summary_receipt.name)
        write_text(self.files.listing, json.dumps({name: job.model_dump() for name, job in self.jobs.items()}))

    def begin(self) -> None:
        """Freeze the agenda, and clear away what is left of jobs that are not on it."""
        current = {*self.jobs, self.decision}
        for path in [*self.files.folder.glob("*-*.*"), *self.files.log("").parent.glob("*-*.log")]:
            is_of_a_job = path.name.startswith(("estimate-", "decide-"))
            if is_of_a_job and (path.stem not in current or (path.stem in self.pending and path.suffix != ".log")):
                path.unlink(missing_ok=True)
        if self.pending:
            forget_summaries(self.plan)
        self.freeze()

    def _backlogs(self, demand: Demand) -> dict[str, Backlog]:
        store = Store(self.plan.folder)
        return {key: Backlog(store, cells, demand) for key, cells in cells_by_key(self.plan).items()}

    def _add_jobs(self, backlogs: Iterable[Backlog], demand: Demand, covered: list[Span]) -> None:
        for job in pack(backlogs, self._job_seconds, demand, self._generation, covered, {*self._finished, *self.jobs}):
            self.jobs[job.name] = self.pending[job.name] = job


def read_jobs(results: Path) -> dict[str, Job]:
    path = RunFiles(results).listing
    return {name: Job.model_validate(x) for name, x in json.loads(path.read_bytes()).items()} if path.exists() else {}


def frozen_plan(results: Path) -> Plan:
    return Plan.load(RunFiles(results).folder).model_copy(update={"folder": results.absolute()})


def frozen_receipt(results: Path) -> Path:
    """The one that the run waits for. It differs from today's if dcm was installed again since the run began."""
    return RunFiles(results).folder / (RunFiles(results).folder / _AWAITED).read_text("utf-8")


def summary_state(plan: Plan) -> str:
    """A digest of all but the stored rows that the summaries and the report are made from."""
    published = plan.study.published and (plan.source / plan.study.published.file).read_bytes().hex()
    keys = [[cell.condition.key, cell.key] for cell in plan.cells]
    measures = [ledger.key for ledger in plan.measure_ledgers.values()]
    revisions = [output.revision for output in OUTPUTS.values()]
    return digest([plan.study.model_dump_json(), keys, measures, revisions, published, code_version()])


def summary_receipt(plan: Plan) -> Path:
    return RunFiles(plan.folder).receipt(f"aggregate-{summary_state(plan)[:12]}")


def forget_summaries(plan: Plan) -> None:
    for path in RunFiles(plan.folder).folder.glob("aggregate-*.done"):
        path.unlink(missing_ok=True)


def _is_complete(job: Job, stored: dict[str, Backlog]) -> bool:
    """Whether the study still has some of the job's replications, and the store all of these."""
    own = [stored[span.condition].is_open[span.rows] for span in job.spans if span.condition in stored]
    return any(len(is_open) for is_open in own) and not any(is_open.any() for is_open in own)
