"""Clocks for our side, in this process and in fresh ones."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
ROOT = Path(__file__).parent.parent


class NotAvailable(Exception):
    """A section needs something that this machine lacks."""


def best_time(
    work: Callable[..., T],
    prepare: Callable[[], Any] | None = None,
    clock: Callable[[], float] = time.process_time,
    least: int = 2,
) -> tuple[float, T]:
    """The best of several runs, as for the peers. `prepare` makes the argument of each, outside the timing.

    By default there are at least two, so that one of them is warm.
    """
    seconds: list[float] = []
    began = clock()
    while len(seconds) < least or (len(seconds) < 50 and clock() - began < 0.5):
        arguments = () if prepare is None else (prepare(),)
        start = clock()
        result = work(*arguments)
        seconds.append(clock() - start)
    return min(seconds), result


def in_fresh_process(function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    """Call a module-level function in a new interpreter. Arguments and result travel as JSON."""
    code = (
        f"import json; from {function.__module__} import {function.__name__} as f; print(json.dumps(f(*{arguments!r})))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, text=True)
    return json.loads(output.splitlines()[-1])


def command_output(command: list[str], folder: str | Path, **environment: str) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def command_seconds(command: list[str], folder: str | Path, **environment: str) -> tuple[float, float]:
    """A command's CPU time, with that of the processes that it waited for, and its elapsed time."""
    before = os.times()
    command_output(command, folder, **environment)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), after.elapsed - before.elapsed


def peak_megabytes() -> float:
    """Of this process, on Linux. Unlike getrusage's figure, it does not start from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@cache
def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    return (name[1] if name else platform.machine()) + (" with AVX-512" if "avx512f" in text else "")
