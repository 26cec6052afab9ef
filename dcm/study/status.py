"""How far a study is: what is done, what failed and why, and what is still to do."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from dcm.study.plan import Cell, Plan
from dcm.study.store import Store

ERROR_PREFIX = "Error: "


@dataclass(frozen=True)
class CellStatus:
    """`failed` counts fits by their message. `pending` ones have not been tried, or their part is lost."""

    cell: Cell
    done: int
    failed: Counter[str]
    pending: int


def study_status(plan: Plan) -> list[CellStatus]:
    store = Store(plan.folder)
    statuses = []
    for cell in plan.cells:
        shelf = store.fits(cell)
        missing = shelf.missing(cell.replications)
        failed = Counter(row["message"] for row in shelf.rows(missing, ["message"]))
        statuses.append(CellStatus(cell, cell.replications - len(missing), failed, len(missing) - failed.total()))
    return statuses


def code_versions(plan: Plan) -> Counter[str]:
    """How many of the stored fits each version of the code computed."""
    store = Store(plan.folder)
    return Counter(
        version
        for cell in plan.cells
        for table in store.fits(cell).tables(cell.replications, ["version"])
        for version in table["version"].to_pylist()
    )


def job_failures(plan: Plan) -> list[str]:
    """Why each job of the latest run did not finish. While that run goes on, this lists its running jobs too."""
    latest = max((path.parent for path in plan.folder.glob("runs/*/plan.json")), default=None)
    reasons = []
    for order in sorted(latest.glob("*-*.json")) if latest else []:
        if not order.with_suffix(".done").exists():
            reasons.append(f"Job {order.stem}: {_reason(order.with_suffix('.log'))}")
    return reasons


def _reason(log: Path) -> str:
    if not log.exists():
        return "it never started. It was cancelled or refused, or a job before it failed."
    errors = [line for line in log.read_text("utf-8", "replace").splitlines() if line.startswith(ERROR_PREFIX)]
    unknown = "it stopped without a message. It was killed or cancelled, or ran out of time, memory or disk space."
    return errors[-1].removeprefix(ERROR_PREFIX) if errors else unknown
