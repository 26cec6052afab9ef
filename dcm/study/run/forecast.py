"""How long work will take and how much memory it needs. Rough by formula, and measured once a pilot has run."""

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.study.spec.plan import Cell, Condition, Plan
from dcm.study.store.part_folder import Shelf

PROCESS_MB = 500
START_SECONDS = 2.0  # of a run, until it has its libraries and kernels
CLUSTER_SECONDS = 2.0  # until Dask's workers have them too
BATCH_SECONDS = 1.5  # of the work that a worker is given at once

_STORING_SECONDS = 2e-4  # a row
_PART_SECONDS = 6e-3  # to write a file, and to read it for a merge
_CHILD_SECONDS = 5e-4  # a call of a user's function, there and back
_OWN_FUNCTION_SECONDS = 1.0
_SAMPLED_ROWS = 200


def data_seconds(condition: Condition, shelf: Shelf) -> float:
    answers = condition.n * (condition.n_items + condition.k)
    guess = _OWN_FUNCTION_SECONDS / 10 if condition.generator else 5e-4 + 2e-8 * answers + 5e-8 * condition.size.classes
    times = _stored_times(shelf)  # the first of a process includes what it loads
    return (np.median(times) if len(times) else guess) + _STORING_SECONDS + 1.5e-8 * answers


def fit_seconds(cell: Cell, shelf: Shelf, rules: int) -> float:
    """The mean time of this cell's latest stored fits, or a guess. So many stopping rules share one run."""
    overhead = _STORING_SECONDS + _CHILD_SECONDS * bool(cell.fitter.function)
    if len(times := _stored_times(shelf)):
        return overhead + times.mean()
    if len(times := _stored_times(shelf, "seconds")):  # all that a store of format 1 knows
        return overhead + times.mean() / rules
    return overhead + _guessed_seconds(cell) / rules


def output_seconds(shelf: Shelf, fit: float) -> float:
    times = _stored_times(shelf)
    return _STORING_SECONDS + (times.mean() if len(times) else fit)


def with_parts(seconds: float, shelves: int) -> float:
    """A replication's time, with its share of the part that each shelf gets from each batch."""
    return seconds + shelves * _PART_SECONDS * min(seconds / BATCH_SECONDS, 1)


def shelf_seconds(shelves: int) -> float:
    """Once for a job: looking at what they hold, a first short batch, and a merge."""
    return 3 * shelves * _PART_SECONDS


def summary_seconds(plan: Plan) -> float:
    """Of the summaries and the report together, on one core."""
    fits = sum(cell.replications for cell in plan.cells)
    return 3 + 0.04 * len(plan.cells) + fits * (1e-4 + 2 * _CHILD_SECONDS * len(plan.measures))


def besides_fits(plan: Plan, seconds: float) -> float:
    """What a local run adds to so many seconds of fitting."""
    return START_SECONDS + CLUSTER_SECONDS * (seconds > CLUSTER_SECONDS) + summary_seconds(plan)


def worker_mb(condition: Condition) -> int:
    """A process with its libraries, working copies of one data set, and arrays over the classes."""
    return PROCESS_MB + (40 * condition.n * (condition.n_items + condition.k) + 4000 * condition.size.classes) // 10**6


def _stored_times(shelf: Shelf, column: str = "cost") -> np.ndarray:
    done = np.flatnonzero(shelf.holdings.generation >= 0)[-_SAMPLED_ROWS:]
    return shelf.read(done, [column])[column].drop_null().to_numpy() if len(done) else np.zeros(0)


def _guessed_seconds(cell: Cell) -> float:
    if cell.fitter.function:
        return _OWN_FUNCTION_SECONDS
    size = cell.condition.size
    return 1e-3 + checked(cell.fitter.options).resolved(size).seconds(size)
