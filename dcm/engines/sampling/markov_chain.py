"""The one loop that runs every sampler, and the recorders that keep what it passes through.

A sampler subclasses `MarkovChain` and writes `iterate`. Whoever runs it chooses what to keep:

    chain.run(burn_in)
    mean, trace = Mean(lambda: chain.theta), Snapshots(lambda: chain.theta, range(0, n, thin))
    chain.run(n, mean, trace)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from dcm.engines.runner import Tick, no_tick

_ITERATIONS_BETWEEN_TICKS = 8


class Recorder(Protocol):
    """Anything that looks at a chain after each iteration of a run."""

    def record(self, iteration: int) -> None:
        """Take note of the chain's state after this iteration, counted from 0 within the run."""


class MarkovChain(ABC):
    """A state that moves at random, one iteration at a time. `iterations` counts those made so far."""

    def __init__(self, tick: Tick = no_tick) -> None:
        self.tick, self.iterations = tick, 0

    @abstractmethod
    def iterate(self) -> None:
        """Move the state by one iteration. Callers use `run` or `steps`, which count the iterations."""

    def advance(self, n: int) -> Iterator[None]:
        """Make n iterations, and yield after each.

        A chain may replace this to make them all at once. It must then show each iteration's parameters in turn as it
        yields, but the rest of its state need be right only at the last one.
        """
        for _ in range(n):
            self.iterate()
            yield

    def steps(self, n: int, pauses: Sequence[int] | None = None) -> Iterator[int]:
        """Make n iterations, and yield the number of each, from 0, when it is done.

        By default the caller may read any part of the chain at each of them, or leave. A caller who reads only the
        parameters lets the chain go faster by listing `pauses`, the ascending iterations at which it does more.
        """
        done = 0
        for last in range(n) if pauses is None else (*pauses, n - 1):
            for _ in self.advance(last + 1 - done):
                self.iterations += 1
                if self.iterations % _ITERATIONS_BETWEEN_TICKS == 0:
                    self.tick(f"iteration {self.iterations}")
                yield done
                done += 1

    def run(self, n: int, *recorders: Recorder, pauses: Sequence[int] | None = None) -> None:
        """Make n iterations, and show each of them to the recorders. For `pauses`, see `steps`."""
        for iteration in self.steps(n, pauses if recorders else ()):
            for recorder in recorders:
                recorder.record(iteration)


class Mean:
    """A recorder that averages the array which `read` returns over all iterations of a run."""

    def __init__(self, read: Callable[[], np.ndarray]) -> None:
        self._read, self._sum, self._count = read, np.zeros(read().shape), 0

    def record(self, iteration: int) -> None:
        self._sum += self._read()
        self._count += 1

    @property
    def value(self) -> np.ndarray:
        """The mean of the iterations so far."""
        return self._sum / self._count


class Snapshots:
    """A recorder that copies the array which `read` returns at the listed iterations, into the rows of `values`."""

    def __init__(self, read: Callable[[], np.ndarray], iterations: Sequence[int], dtype: type = float) -> None:
        self._read, self._row_of = read, {iteration: row for row, iteration in enumerate(iterations)}
        self.values: np.ndarray = np.empty((len(iterations), *read().shape), dtype)

    def record(self, iteration: int) -> None:
        if iteration in self._row_of:
            self.values[self._row_of[iteration]] = self._read()


def evenly_spaced(n: int, count: int) -> list[int]:
    """Choose `count` of the iterations 0 to n − 1 at even distances, ending with the last one.

    >>> evenly_spaced(10, 4)
    [2, 4, 7, 9]
    """
    return [(n * number - 1) // count for number in range(1, count + 1)]
