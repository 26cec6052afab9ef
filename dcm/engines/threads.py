"""Share work among threads in such a way that their number changes no result.

Work is cut into shards by the size of the problem alone. Each shard has its own outputs, which the caller adds up in a
fixed order, so it does not matter which thread takes which shard.
"""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from threading import Event

import numpy as np

_MAX_SHARDS = 16
_MAX_THREADS = 256  # a thread is started only when all others are busy


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stopwatch(threads: int | None) -> Callable[[], float]:
    """Return the clock for timing a fit: CPU time on one thread, which a busy machine hardly changes, or wall time."""
    return time.thread_time if threads == 1 else time.perf_counter


def shard_bounds(size: int, least: float, multiple: int = 1) -> list[int]:
    """Cut range(size) into a power of two of shards, each about `least` long or more, and return their bounds.

    Every shard starts at a multiple of `multiple`.
    """
    n_shards = 1
    while n_shards < _MAX_SHARDS and size >= 2 * n_shards * max(least, multiple):
        n_shards *= 2
    return [size * shard // n_shards // multiple * multiple for shard in range(n_shards)] + [size]


def aligned_zeros(size: int, dtype: type = np.float64) -> np.ndarray:
    """Return an array of zeros that starts on a cache line, so that no vector in it straddles two lines."""
    buffer: np.ndarray = np.zeros(size + 64, dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + size]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return the pool of this process. A forked child needs its own, since it inherits no threads."""
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="dcm")


def run_shards(
    work: Callable[[int, int], Iterable[object] | None], n_shards: int, threads: int, abandoned: Event | None = None
) -> None:
    """Call work(shard, thread) for every shard, on up to `threads` threads, of which the caller's is number 0.

    After an error or Ctrl-C, the event `abandoned` is set and no further shard is begun. Long work should be a
    generator, which is then left at its next `yield`. The first error is raised once all threads have stopped.
    """
    if n_shards == 1:
        for _ in work(0, 0) or ():
            pass
        return
    waiting, stop = iter(range(n_shards)), abandoned or Event()
    errors: list[BaseException] = []

    def take_shards(thread: int) -> None:
        try:
            for shard in waiting:
                for _ in work(shard, thread) or (None,):
                    if stop.is_set():
                        return
        except BaseException as error:
            errors.append(error)
            stop.set()

    helpers = [_pool(os.getpid()).submit(take_shards, thread) for thread in range(1, min(threads, n_shards))]
    try:
        take_shards(0)
        for helper in helpers:
            if not helper.cancel():  # one that has not started has nothing left to do
                helper.result()
    except BaseException:
        stop.set()
        wait(helpers)  # they hold work space that the next call will use
        raise
    if errors:
        raise errors[0]
