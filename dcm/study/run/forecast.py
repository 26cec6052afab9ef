"""This module forecasts a study's time and memory: roughly by formula at first, and later from the stored times."""

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.study.spec.plan import Cell, Condition, Plan
from dcm.study.store.part_folder import PartFolder

PROCESS_MB = 500  # A process takes this much with its libraries.
START_SECONDS = 3.0  # A run takes this long to load its libraries and kernels.
CLUSTER_SECONDS = 3.0  # Dask's workers take this much longer to load theirs.
BATCH_SECONDS = 1.5  # A worker is given this much work at once.

_STORING_SECONDS = 2e-4  # Storing one row takes this long.
_PART_SECONDS = 6e-3  # Writing one file, and reading it for a merge, takes this long.
_CHILD_SECONDS = 5e-4  # A call of a user's function takes this long to reach its process and to return.
_OWN_FUNCTION_SECONDS = 1.0
_SAMPLED_ROWS = 200


def data_seconds(condition: Condition, folder: PartFolder) -> float:
    """Return the time that drawing and storing one data set takes."""
    answers = condition.n * (condition.n_items + condition.k)
    guess = _OWN_FUNCTION_SECONDS / 10 if condition.generator else 5e-4 + 2e-8 * answers + 5e-8 * condition.size.classes
    times = _stored_times(folder)  # A process's first time includes its loading, so the median is taken.
    return (np.median(times) if len(times) else guess) + _STORING_SECONDS + 1.5e-8 * answers


def fit_seconds(cell: Cell, folder: PartFolder, rules: int) -> float:
    """Forecast the seconds of one fit of an estimator in a condition, from its latest stored fits or else by a guess.

    `rules` is the number of stopping rules that share one run of the estimator, and so share its time.
    """
    overhead = _STORING_SECONDS + _CHILD_SECONDS * bool(cell.fitter.function)
    if len(times := _stored_times(folder)):
        return overhead + times.mean()
    if len(times := _stored_times(folder, "seconds")):  # A store of format 1 has no other times.
        return overhead + times.mean() / rules
    return overhead + _guessed_seconds(cell) / rules


def output_seconds(folder: PartFolder, fit: float) -> float:
    """Forecast the seconds of one follow-up analysis of a fit, such as standard errors, from its stored times.

    Until one is stored, it is taken to last as long as the fit, which takes `fit` seconds.
    """
    times = _stored_times(folder)
    return _STORING_SECONDS + (times.mean() if len(times) else fit)


def with_parts(seconds: float, folders: int) -> float:
    """Return a replication's `seconds` plus its share of the time in which a batch writes a file to each folder."""
    return seconds + folders * _PART_SECONDS * min(seconds / BATCH_SECONDS, 1)


def folder_seconds(folders: int) -> float:
    """Forecast the fixed seconds that a job spends on so many result folders: listing, first writes and merging."""
    return 3 * folders * _PART_SECONDS


def summary_seconds(plan: Plan) -> float:
    """Return the time that the summaries and the report take together, on one core."""
    fits = sum(cell.replications for cell in plan.cells)
    return 3 + 0.04 * len(plan.cells) + fits * (1e-4 + 2 * _CHILD_SECONDS * len(plan.measures))


def besides_fits(plan: Plan, seconds: float) -> float:
    """Forecast the overhead of a local run whose fits take `seconds`: its start, any workers' and the summaries."""
    return START_SECONDS + CLUSTER_SECONDS * (seconds > CLUSTER_SECONDS) + summary_seconds(plan)


def worker_mb(condition: Condition) -> int:
    """Return the megabytes of one worker: its libraries, copies of one data set, and arrays over the classes."""
    return PROCESS_MB + (40 * condition.n * (condition.n_items + condition.k) + 4000 * condition.size.classes) // 10**6


def _stored_times(folder: PartFolder, column: str = "cost") -> np.ndarray:
    done = np.flatnonzero(folder.holdings.generation >= 0)[-_SAMPLED_ROWS:]
    return folder.read(done, [column])[column].drop_null().to_numpy() if len(done) else np.zeros(0)


def _guessed_seconds(cell: Cell) -> float:
    if cell.fitter.function:
        return _OWN_FUNCTION_SECONDS
    size = cell.condition.size
    return 1e-3 + checked(cell.fitter.options).resolved(size).seconds(size)
