"""How far a study is: what is done, what failed and why, and what is still to do."""

from collections import Counter
from dataclasses import dataclass

from dcm.study.identity import digest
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
    """Why each job that began in the latest run did not finish."""
    latest = max(plan.folder.glob("runs/*"), default=None)
    reasons = []
    for log in sorted(latest.glob("*.log")) if latest else []:
        if not log.with_suffix(".done").exists():
            errors = [line for line in log.read_text(encoding="utf-8").splitlines() if line.startswith(ERROR_PREFIX)]
            unknown = "it stopped without a message (killed, cancelled, or out of time, memory or disk space)"
            reasons.append(f"Job {log.stem}: {errors[-1].removeprefix(ERROR_PREFIX) if errors else unknown}")
    return reasons


def stored_state(plan: Plan, store: Store) -> str:
    """A digest of the plan and of the parts that hold its fits. Summaries are current while it stays the same."""
    parts = [[path.name for path in store.fits(cell).parts(cell.replications)] for cell in plan.cells]
    return digest([plan.model_dump_json(), parts])
