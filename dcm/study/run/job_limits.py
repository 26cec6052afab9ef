"""The size of cluster jobs, and the time and memory that each attempt asks for."""

import math

from pydantic import BaseModel, PositiveFloat, PositiveInt

from dcm.study.run.forecast import PROCESS_MB

_START_MINUTES = 5
_FORECAST_MARGIN = 3


class Limits(BaseModel):
    """They may be set among Snakemake's `default-resources`, in any profile or on the command line."""

    job_cores: PositiveInt = 2
    job_minutes: PositiveFloat = 30
    max_minutes: PositiveInt = 1440
    max_mb: PositiveInt = 64000

    @property
    def job_seconds(self) -> float:
        """The work in one job, on one core."""
        return min(self.job_minutes, self.max_minutes / _FORECAST_MARGIN) * 60 * self.job_cores

    def minutes(self, seconds: float, attempt: int) -> int:
        """For a job that is forecast to take so many seconds."""
        first = _START_MINUTES + _FORECAST_MARGIN * seconds / 60
        return min(math.ceil(first * 2 ** (attempt - 1)), self.max_minutes)

    def megabytes(self, of_workers: int, attempt: int) -> int:
        return min((2 * PROCESS_MB + of_workers) * 2 ** (attempt - 1), self.max_mb)
