"""The one loop that runs every sampler, and the recorders that keep what it passes through.

A sampler subclasses `MarkovChain` and writes `iterate`. Whoever runs it chooses what to keep:

    chain.run(burn_in)
    mean, trace = Mean(lambda: chain.path), Snapshots(lambda: chain.path, range(0, n, thin))
    chain.run(n, mean, trace)

A chain may make several iterations in one call, which is called a stretch. So what a recorder reads has a row for each
iteration of the latest stretch.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from dcm.engines.runner import Tick, no_tick

_ITERATIONS_BETWEEN_TICKS = 8


class Recorder(Protocol):
    """Anything that looks at a chain after each stretch of a run."""

    def record(self, stretch: range) -> None:
        """Take note of these iterations, which the chain has just made. They count from 0 within the run."""


class MarkovChain(ABC):
    """A state that moves at random, one iteration at a time. `iterations` counts those made so far."""

    def __init__(self, tick: Tick = no_tick) -> None:
        self.tick, self.iterations = tick, 0

    @abstractmethod
    def iterate(self) -> None:
        """Move the state by one iteration. Callers use `run` or `steps`, which count the iterations."""

    def advance(self, most: int) -> int:
        """Make a stretch of up to so many iterations, and return its length. By default that is 1."""
        self.iterate()
        return 1

    def _stretches(self, n: int, longest: int) -> Iterator[range]:
        """Make n iterations, and yield the numbers of those in each stretch when it is done."""
        done = 0
        while done < n:
            length = self.advance(min(n - done, longest))
            self.iterations += length
            if self.iterations % _ITERATIONS_BETWEEN_TICKS < length:
                self.tick(f"iteration {self.iterations}")
            yield range(done, done + length)
            done += length

    def steps(self, n: int) -> Iterator[int]:
        """Make n iterations one by one, and yield the number of each, from 0, when it is done."""
        return (stretch[0] for stretch in self._stretches(n, 1))

    def run(self, n: int, *recorders: Recorder) -> None:
        """Make n iterations as fast as the chain can, and show them to the recorders."""
        for stretch in self._stretches(n, n):
            for recorder in recorders:
                recorder.record(stretch)


class Mean:
    """A recorder that averages the rows which `read` returns over all iterations of a run."""

    def __init__(self, read: Callable[[], np.ndarray]) -> None:
        self._read, self._sum, self._count = read, np.zeros(read().shape[1:]), 0

    def record(self, stretch: range) -> None:
        rows = self._read()
        if len(rows) == 1:
            self._sum += rows[0]
        else:  # This adds row after row, so that the rounding does not depend on the stretches.
            self._sum = np.vstack([self._sum, rows]).sum(axis=0)
        self._count += len(rows)

    @property
    def value(self) -> np.ndarray:
        """The mean of the iterations so far."""
        return self._sum / self._count


class Snapshots:
    """A recorder that copies into `values` the rows which `read` returns for the listed, ascending iterations."""

    def __init__(self, read: Callable[[], np.ndarray], iterations: Sequence[int], dtype: type = float) -> None:
        self._read, self._iterations, self._n_taken = read, iterations, 0
        self.values: np.ndarray = np.empty((len(iterations), *read().shape[1:]), dtype)

    def record(self, stretch: range) -> None:
        first, self._n_taken = self._n_taken, bisect_left(self._iterations, stretch.stop, self._n_taken)
        if self._n_taken > first:
            rows = [iteration - stretch.start for iteration in self._iterations[first : self._n_taken]]
            self.values[first : self._n_taken] = self._read().take(rows, axis=0)


def evenly_spaced(n: int, count: int) -> list[int]:
    """Choose `count` of the iterations 0 to n − 1 at even distances, ending with the last one.

    >>> evenly_spaced(10, 4)
    [2, 4, 7, 9]
    """
    return [(n * number - 1) // count for number in range(1, count + 1)]
