"""This module shows one progress bar for a whole run. Jobs, wherever they run, leave their progress in files."""

import json
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dcm.messages import duration
from dcm.study.run import forecast
from dcm.study.run.job_list import JobList
from dcm.writing import write_text

REFRESH_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 15


@dataclass
class JobProgress:
    """This says how far one job has come. `seconds` and `seconds_left` are the work done and to do, on one core."""

    fits: int
    failed: int
    seconds: float
    seconds_left: float
    workers: int

    def write(self, path: Path) -> None:
        """Save the progress where the run's main process reads it."""
        write_text(path, json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the saved progress, or None if the file is not there yet, or was only touched."""
        with suppress(OSError, ValueError):
            return cls(**json.loads(path.read_bytes()))
        return None


class Meter:
    """This sums the jobs' progress, and forecasts the time left from the rate at which work has lately been done."""

    def __init__(self, job_list: JobList) -> None:
        self._job_list = job_list
        self._finished: dict[str, JobProgress] = {}
        self._history: deque[tuple[float, float]] = deque()  # Each pair is a time, and the work done by then.
        self._summary_seconds = forecast.summary_seconds(job_list.plan)
        self.done = self.failed = self.total = 0
        self.share = self.seconds_left = self._began = 0.0

    def update(self) -> None:
        """Read the jobs' progress files again, and update the counts of fits and the forecast of the time left."""
        jobs, files = dict(self._job_list.pending), self._job_list.files
        by_job = {}
        for name in jobs:
            if name not in self._finished and (receipt := JobProgress.read(files.receipt(name))):
                self._finished[name] = receipt
            if progress := self._finished.get(name) or JobProgress.read(files.progress(name)):
                by_job[name] = progress
        self.total = sum(job.fits for job in jobs.values())
        # A job that is tried again counts only its own fits, so a finished one counts as planned.
        self.done = sum(jobs[name].fits if name in self._finished else x.fits for name, x in by_job.items())
        self.failed = sum(x.failed for x in by_job.values())
        spent, left = (sum(getattr(x, name) for x in by_job.values()) for name in ("seconds", "seconds_left"))
        if not (spent and self.done):
            return
        correction = (spent + left) / max(sum(jobs[name].seconds for name in by_job), 1e-9)
        left += correction * sum(job.seconds for name, job in jobs.items() if name not in by_job)
        workers = sum(x.workers for name, x in by_job.items() if name not in self._finished)
        self.share = spent / (spent + left)
        self.seconds_left = left / (self._rate(spent) or workers or 1) + self._summary_seconds

    def text(self) -> str:
        """Return the text beside the progress bar, which gives the fits done and failed and the time left."""
        text = f"{self.done:,} of {self.total:,} fits" + (f", {self.failed:,} failed" if self.failed else "")
        if self.done >= self.total:
            return f"{text}; summarising"
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
        return text + left + (" unless more are needed" if left and self._job_list.plan.study.precision else "")

    def _rate(self, spent: float) -> float | None:
        """Return the work done per second over the later half of the run so far, or None if it is too early."""
        now, history = time.monotonic(), self._history
        if history and spent < history[-1][1]:  # A job has begun again.
            history.clear()
        if not history:
            self._began = now
        if not history or spent > history[-1][1]:
            history.append((now, spent))
        while len(history) > 30 and history[1][0] < (self._began + now) / 2:
            history.popleft()
        (start, before), (end, after) = history[0], history[-1]
        return (after - before) / (end - start) if len(history) > 5 else None


class ProgressBar:
    """This shows a study's progress as a bar on a terminal or in a notebook.

    Elsewhere, if `writes_lines` is true, it prints a line after each tenth of a long run.
    """

    def __init__(self, job_list: JobList, writes_lines: bool) -> None:
        self.meter, self._writes_lines = Meter(job_list), writes_lines
        console = Console(stderr=True)
        is_live = console.is_terminal or console.is_jupyter
        columns = (BarColumn(bar_width=25), TextColumn("{task.description}"))
        self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False) if is_live else None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if self._bar:
            self._task = self._bar.add_task("", total=1)
            self._bar.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self.meter.update()
        if self._bar:
            self._bar.stop()

    def _show(self) -> None:
        shown, due = (0, 0), time.monotonic() + _SECONDS_BETWEEN_LINES
        while not self._ended.wait(REFRESH_SECONDS):
            self.meter.update()
            stage = self.meter.total, int(10 * self.meter.share)  # Under `until` the total grows.
            if self._bar:
                self._bar.update(self._task, completed=self.meter.share, description=self.meter.text(), refresh=True)
            elif self._writes_lines and self.meter.share and time.monotonic() > due and stage > shown:
                shown, due = stage, time.monotonic() + _SECONDS_BETWEEN_LINES
                print(self.meter.text(), file=sys.stderr, flush=True)
