"""This module sets the size of cluster jobs, and the time and memory that each attempt at one asks for."""

import math

from pydantic import BaseModel, PositiveFloat, PositiveInt

from dcm.study.run.forecast import PROCESS_MB

_START_MINUTES = 5
_FORECAST_MARGIN = 3


class Limits(BaseModel):
    """These are a cluster's limits on one job. Users set them among Snakemake's `default-resources`."""

    job_cores: PositiveInt = 2
    job_minutes: PositiveFloat = 30
    max_minutes: PositiveInt = 1440
    max_mb: PositiveInt = 64000

    @property
    def job_seconds(self) -> float:
        """This is how much work one job gets, in seconds on one core."""
        return min(self.job_minutes, self.max_minutes / _FORECAST_MARGIN) * 60 * self.job_cores

    def minutes(self, seconds: float, attempt: int) -> int:
        """Return the time to ask for, where a job is forecast to take so many seconds. Each retry doubles it."""
        first = _START_MINUTES + _FORECAST_MARGIN * seconds / 60
        return min(math.ceil(first * 2 ** (attempt - 1)), self.max_minutes)

    def megabytes(self, of_workers: int, attempt: int) -> int:
        """Return the memory to ask for: the workers', Snakemake's and the job's own. Each retry doubles it."""
        return min((2 * PROCESS_MB + of_workers) * 2 ** (attempt - 1), self.max_mb)
