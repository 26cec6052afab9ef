"""Say where an estimator's independent tasks run, and who hears of their progress. Neither changes a result."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import replace
from threading import Event, Lock
from typing import Any, NamedTuple

from dcm.cluster import Map
from dcm.engines.problem import Problem
from dcm.engines.threads import run_shards

Tick = Callable[[str], None]  # it is called now and then with a few words on the progress


def no_tick(status: str) -> None:
    """Ignore a report of progress."""


def in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Call the function on one item after another, in this thread, and return the results."""
    return [function(item) for item in items]


class Runner(NamedTuple):
    """The means with which an estimator runs its tasks, such as EM's starts or a sampler's chains.

    Attributes
    ----------
    spread : callable
        `spread(function, items)` returns the function's result for each item, in order. It may use a Dask cluster.
    at_once : int
        The number of tasks that are worth starting together.
    tick : callable
        A task calls `tick(status)` now and then, to report its progress and to let itself be interrupted.
    """

    spread: Map = in_turn
    at_once: int = 1
    tick: Tick = no_tick

    def on_threads(self, problem: Problem, n_tasks: int) -> tuple["Runner", Problem]:
        """Return a runner that runs tasks side by side, and the problem with each task's share of the threads.

        With a cluster or with one thread, nothing changes. Once a task has failed, or after Ctrl-C, the other tasks
        end at their next tick.
        """
        threads = min(problem.threads, n_tasks)
        if self.at_once > 1 or threads == 1:
            return self, problem
        abandoned, ticking = Event(), Lock()

        def tick(status: str) -> None:
            if abandoned.is_set():
                raise CancelledError
            with ticking:
                self.tick(status)

        def spread(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
            results = list(items)

            def replace_by_result(index: int, thread: int) -> None:
                results[index] = function(results[index])

            run_shards(replace_by_result, len(results), threads, abandoned)
            return results

        return Runner(spread, 1, tick), replace(problem, threads=problem.threads // threads)
