"""A line now and then on how far a job is."""

from __future__ import annotations

import logging
import time

from dcm.data.wording import duration
from dcm.pipeline.batches import Tally
from dcm.pipeline.packing import Job

log = logging.getLogger("dcm.pipeline")

_PROGRESS_SECONDS = 10


class Progress(Tally):
    """A tally that reports itself now and then."""

    def __init__(self, job: Job, unit: str) -> None:
        super().__init__()
        self._job, self._unit = job, unit
        self._start = self._shown = time.monotonic()
        self.share = 0.0  # of the forecast work; the slowest fits come first, so their count would mislead

    def add(self, other: Tally) -> None:
        super().add(other)
        elapsed = time.monotonic() - self._start
        if time.monotonic() - self._shown > max(_PROGRESS_SECONDS, min(elapsed / 10, 60)):
            self.show()

    def show(self) -> None:
        self._shown = time.monotonic()
        failed = f", {self.failed:,} failed" if self.failed else ""
        done = f"{self.count:,} of {self._job.count:,} {self._unit}{failed}"
        elapsed = self._shown - self._start
        left = f"; roughly {duration(elapsed / self.share - elapsed)} left" if 0.02 < self.share < 0.999 else ""
        log.info("%s: %s after %s%s", self._job.name, done, duration(elapsed), left)
