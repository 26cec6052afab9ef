"""This module calls users' generators and estimators for one run. Each file's functions get a process of their own."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dcm.study.run.replication import FitRequest, draw_data, fit_data
from dcm.study.spec.plan import Condition
from dcm.study.store.records import Row
from dcm.study.user_code.isolation import CallFailed, Children
from dcm.study.user_code.versions import call_unedited

# A first call that takes fewer seconds than this range has loaded nothing, and in a slower one loading hardly counts.
_WORTH_A_WARM_UP = (0.005, 120)


class OwnCalls:
    """This calls users' generators and estimators in child processes, on behalf of one thread.

    A call fails if the function's files have been edited since the run began.
    """

    def __init__(self, time_limit: float) -> None:
        self.children = Children()
        self._time_limit = time_limit
        self._warm: set[tuple[int | None, str]] = set()  # Each pair is a process and an estimator that it has run.

    def draw(self, condition: Condition, replication: int) -> Row:
        """Draw one data set with the user's generator in a child process, and return it as a row to store."""
        return self._call(condition.generator, condition.settings, condition.version, draw_data, condition, replication)

    def fit(self, requests: Sequence[FitRequest], data_row: Row, seed: int) -> list[dict[str, Row]]:
        """Run a user's estimator on one data set in a child process, and return the rows to store.

        The first call in a process may be repeated, to time it without imports.
        """
        fitter = requests[0].fitter
        assert fitter.function and fitter.version
        arguments = (fitter.function, fitter.options, fitter.version, fit_data, requests, data_row, seed)
        (rows,) = self._call(*arguments)
        process = (self.children[fitter.function.path].pid, fitter.version.key)
        if process not in self._warm:
            self._warm.add(process)
            seconds = sum(row.get("seconds", row.get("cost", 0)) for row in rows.values())
            with suppress(CallFailed):
                if _WORTH_A_WARM_UP[0] < seconds < _WORTH_A_WARM_UP[1]:
                    for name, again in self._call(*arguments)[0].items():
                        rows[name] |= {time: again[time] for time in ("seconds", "cost") if time in again}
        return [rows]

    def _call(self, function: Any, *arguments: Any) -> Any:
        return self.children[function.path].call(self._time_limit, call_unedited, function, *arguments)


_by_run_and_thread: dict[tuple[str, int], OwnCalls] = {}


def own_calls(run: str, time_limit: float) -> OwnCalls:
    """Return the object through which this thread calls users' functions in child processes during this run.

    No child process serves two runs, since it would keep old copies of modules that were edited in between.
    """
    return _by_run_and_thread.setdefault((run, threading.get_ident()), OwnCalls(time_limit))


def end_own_calls(run: str) -> None:
    """End all the child processes that this process has started for a run."""
    for key in [key for key in _by_run_and_thread if key[0] == run]:
        _by_run_and_thread.pop(key).children.stop()
