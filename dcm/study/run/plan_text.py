"""This module writes the texts that `dcm plan` and `dcm status` print."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dcm.engines.threads import available_cores
from dcm.messages import duration
from dcm.study.run import forecast
from dcm.study.run.job_limits import Limits
from dcm.study.run.job_list import Force, JobList
from dcm.study.run.study_lock import is_running
from dcm.study.spec.factors import describe
from dcm.study.spec.keys_and_seeds import code_version
from dcm.study.spec.plan import Condition, Plan
from dcm.study.store.status import CellStatus, job_failures, study_status
from dcm.study.store.store import Store

_MOST_ROWS = 60
_MOST_REASONS = 10


def plan_text(plan: Plan, force: Force | None = None) -> str:
    """Describe a study's conditions and estimators, and forecast the work that is left."""
    jobs = list(JobList(plan, Limits().job_seconds, force).pending.values())
    fits, left = sum(cell.replications for cell in plan.cells), sum(job.fits for job in jobs)
    conditions = [
        [number, *condition.factors.values(), condition.k, condition.n_items]
        for number, condition in enumerate(plan.conditions, 1)
    ]
    lines = [
        f"Study {plan.study.name}: {len(plan.conditions):,} conditions, {len(plan.estimators):,} estimators, "
        f"{fits:,} fits. {left:,} are still to do.",
        "",
        _table(["condition", *plan.factors, "attributes", "items"], conditions),
        "",
        f"Estimators: {', '.join(plan.estimators)}",
    ]
    if rule := plan.study.precision:
        lines.append(f"These are the replications decided so far. A condition may need up to {rule.max:,}.")
    if jobs:
        seconds, cores = sum(job.seconds for job in jobs), available_cores()
        besides = forecast.besides_fits(plan, seconds)
        is_piloted = any(Store(plan.folder).fits(cell).estimates.holdings.parts for cell in plan.cells)
        basis = "from stored fits where there are any" if is_piloted else "a rough guess until a pilot has run"
        lines += [
            f"Time: about {duration(seconds + besides)} on one core, or {duration(seconds / cores + besides)} "
            f"on the {cores} here ({basis}).",
            f"Memory: up to {max(job.worker_mb for job in jobs):,} MB a core.",
            f"Jobs on a cluster, at the default limits: {len(jobs):,}.",
        ]
    return "\n".join(lines)


def status_text(plan: Plan) -> str:
    """Count the fits that are done, failed and pending, and give the reasons for the last two."""
    statuses = study_status(plan)
    by_estimator: dict[str, list[CellStatus]] = {}
    for status in statuses:
        by_estimator.setdefault(status.cell.estimator, []).append(status)
    running = is_running(plan.folder)
    done, failed, pending = _totals(statuses)
    heading = f"Study {plan.study.name}: {done:,} fits done, {failed:,} failed, {pending:,} pending."
    lines = [
        f"{heading} A run is in progress." if running else heading,
        "",
        _table(["estimator", "done", "failed", "pending"], [[name, *_totals(x)] for name, x in by_estimator.items()]),
    ]
    if failed:
        lines += ["", "Failures:", *_failures(plan, statuses)]
    if pending and not running:
        reasons = job_failures(plan)[:_MOST_REASONS] or ["They have not been run yet, or their stored parts are gone."]
        lines += ["", "Pending fits:", *(f"  {reason}" for reason in reasons)]
    versions = sum((status.code_versions() for status in statuses), Counter[str]())
    if versions.keys() - {code_version()}:
        counts = ", ".join(f"{count:,} by {version}" for version, count in versions.most_common())
        lines += ["", f"This is dcm {code_version()}, but fits were computed by other code: {counts}."]
        lines += ["To compute them again, add --forcerun estimate to `dcm run`."]
    return "\n".join(lines)


def _totals(statuses: Sequence[CellStatus]) -> tuple[int, int, int]:
    return sum(x.done for x in statuses), sum(x.failed.total() for x in statuses), sum(x.pending for x in statuses)


def _failures(plan: Plan, statuses: Sequence[CellStatus]) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    example: dict[tuple[str, str], Condition] = {}
    for status in statuses:
        for message, count in status.failed.items():
            counts[status.cell.estimator, message] += count
            example.setdefault((status.cell.estimator, message), status.cell.condition)
    lines = []
    for (estimator, message), count in counts.most_common(_MOST_REASONS):
        condition = example[estimator, message]
        replay = f"--condition {plan.conditions.index(condition) + 1} --estimator {shlex.quote(estimator)}"
        lines += [f"  {count:,} × {estimator}: {message}"]
        lines += [f"      first with {describe(condition.factors)}; see it with dcm replay STUDY.yaml {replay}"]
    if len(counts) > _MOST_REASONS:
        lines.append(f"  {len(counts) - _MOST_REASONS:,} more messages are in fits.parquet.")
    return lines


def _table(columns: list[str], rows: list[list[Any]]) -> str:
    return pd.DataFrame(rows, columns=columns).to_string(index=False, max_rows=_MOST_ROWS, max_colwidth=40)
