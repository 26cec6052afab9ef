"""One progress bar for a whole run. Jobs, wherever they run, leave their standing in files that the bar reads."""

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
    """Of one job. `seconds` and `seconds_left` are work on one core."""

    fits: int
    failed: int
    seconds: float
    seconds_left: float
    workers: int

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError):  # not there yet, or only touched
            return cls(**json.loads(path.read_bytes()))
        return None


class Meter:
    """Sums the jobs' standings, and foretells the time left from the rate at which their work has lately been done."""

    def __init__(self, job_list: JobList) -> None:
        self._job_list = job_list
        self._finished: dict[str, JobProgress] = {}
        self._history: deque[tuple[float, float]] = deque()  # times, and the work done by then
        self._summary_seconds = forecast.summary_seconds(job_list.plan)
        self.done = self.failed = self.total = 0
        self.share = self.seconds_left = self._began = 0.0

    def update(self) -> None:
        jobs, files = dict(self._job_list.pending), self._job_list.files
        standings = {}
        for name in jobs:
            if name not in self._finished and (receipt := JobProgress.read(files.receipt(name))):
                self._finished[name] = receipt
            if standing := self._finished.get(name) or JobProgress.read(files.progress(name)):
                standings[name] = standing
        self.total = sum(job.fits for job in jobs.values())
        # A job that is tried again counts only its own fits, so a finished one counts as planned.
        self.done = sum(jobs[name].fits if name in self._finished else x.fits for name, x in standings.items())
        self.failed = sum(x.failed for x in standings.values())
        spent, left = (sum(getattr(x, name) for x in standings.values()) for name in ("seconds", "seconds_left"))
        if not (spent and self.done):
            return
        correction = (spent + left) / max(sum(jobs[name].seconds for name in standings), 1e-9)
        left += correction * sum(job.seconds for name, job in jobs.items() if name not in standings)
        workers = sum(x.workers for name, x in standings.items() if name not in self._finished)
        self.share = spent / (spent + left)
        self.seconds_left = left / (self._rate(spent) or workers or 1) + self._summary_seconds

    def text(self) -> str:
        text = f"{self.done:,} of {self.total:,} fits" + (f", {self.failed:,} failed" if self.failed else "")
        if self.done >= self.total:
            return f"{text}; summarising"
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
        return text + left + (" unless more are needed" if left and self._job_list.plan.study.precision else "")

    def _rate(self, spent: float) -> float | None:
        """Work per second, over the later half of the run so far."""
        now, history = time.monotonic(), self._history
        if history and spent < history[-1][1]:  # a job has begun again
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
    """On a terminal or in a notebook a bar. Elsewhere, if `writes_lines`, a line at each tenth of a long run."""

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
            stage = self.meter.total, int(10 * self.meter.share)  # under `until` the total grows
            if self._bar:
                self._bar.update(self._task, completed=self.meter.share, description=self.meter.text(), refresh=True)
            elif self._writes_lines and self.meter.share and time.monotonic() > due and stage > shown:
                shown, due = stage, time.monotonic() + _SECONDS_BETWEEN_LINES
                print(self.meter.text(), file=sys.stderr, flush=True)
