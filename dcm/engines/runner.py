"""Where an estimator's tasks run, and whom it tells how they are going. None of this changes a result."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple

from dcm.cluster import Map
from dcm.engines.problem import Problem

Tick = Callable[[str], None]


def no_tick(status: str) -> None:
    pass


def in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [function(item) for item in items]


class Runner(NamedTuple):
    spread: Map = in_turn
    at_once: int = 1  # how many tasks are worth starting together
    tick: Tick = no_tick

    def on_threads(self, problem: Problem, n_tasks: int) -> tuple["Runner", Problem]:
        """Unless there is a cluster, tasks run side by side and share the problem's threads."""
        threads = min(problem.threads, n_tasks)
        if self.at_once > 1 or threads == 1:
            return self, problem
        side_by_side = _SideBySide(threads, self.tick)
        return Runner(side_by_side.map, 1, side_by_side.tick), replace(problem, threads=problem.threads // threads)


class _SideBySide:
    """A task ends at its next tick once another has failed, or on Ctrl-C."""

    def __init__(self, threads: int, tick: Tick) -> None:
        self._threads, self._tick, self._has_failed, self._ticking = threads, tick, False, Lock()

    def tick(self, status: str) -> None:
        if self._has_failed:
            raise CancelledError
        with self._ticking:
            self._tick(status)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        with ThreadPoolExecutor(self._threads, thread_name_prefix="dcm") as pool:
            futures = [pool.submit(function, item) for item in items]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self._has_failed = True
                raise
        return [future.result() for future in futures]
