"""Calling a user's generator or estimator on behalf of one run, each file's functions in a process of their own."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dcm.study.run.replication import FitRequest, draw_data, fit_data
from dcm.study.spec.plan import Condition
from dcm.study.store.records import Row
from dcm.study.user_code.isolation import CallFailed, Children
from dcm.study.user_code.watching import watched

# A first call that is quicker than this has loaded nothing, and in a slower one loading hardly counts.
_WORTH_A_WARM_UP = (0.005, 120)


class OwnCalls:
    def __init__(self, time_limit: float) -> None:
        self.children = Children()
        self._time_limit = time_limit
        self._warm: set[tuple[int | None, str]] = set()  # processes, with the estimators that they have run

    def draw(self, condition: Condition, replication: int) -> Row:
        return self._call(condition.generator, condition.settings, condition.ledger, draw_data, condition, replication)

    def fit(self, requests: Sequence[FitRequest], data_row: Row, seed: int) -> list[dict[str, Row]]:
        """An estimator's first call in a process is its warm-up, and the times are those of the same call again."""
        fitter = requests[0].fitter
        assert fitter.function and fitter.ledger
        arguments = (fitter.function, fitter.options, fitter.ledger, fit_data, requests, data_row, seed)
        (rows,) = self._call(*arguments)
        process = (self.children[fitter.function.path].pid, fitter.ledger.key)
        if process not in self._warm:
            self._warm.add(process)
            seconds = sum(row.get("seconds", row.get("cost", 0)) for row in rows.values())
            with suppress(CallFailed):
                if _WORTH_A_WARM_UP[0] < seconds < _WORTH_A_WARM_UP[1]:
                    for name, again in self._call(*arguments)[0].items():
                        rows[name] |= {time: again[time] for time in ("seconds", "cost") if time in again}
        return [rows]

    def _call(self, function: Any, *arguments: Any) -> Any:
        return self.children[function.path].call(self._time_limit, watched, function, *arguments)


_by_run_and_thread: dict[tuple[str, int], OwnCalls] = {}


def own_calls(run: str, time_limit: float) -> OwnCalls:
    """No process serves two runs, since it would keep modules that were edited in between."""
    return _by_run_and_thread.setdefault((run, threading.get_ident()), OwnCalls(time_limit))


def end_own_calls(run: str) -> None:
    for key in [key for key in _by_run_and_thread if key[0] == run]:
        _by_run_and_thread.pop(key).children.stop()
