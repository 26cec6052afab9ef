"""The size of cluster jobs, and the time and memory that each attempt asks for."""

import math

from pydantic import BaseModel, PositiveFloat, PositiveInt

from dcm.pipeline.forecast import PROCESS_MB
from dcm.pipeline.packing import Job

_START_MINUTES = 5
_FORECAST_MARGIN = 3


class Limits(BaseModel):
    """Set under `default-resources` in profiles/slurm/config.yaml."""

    job_cores: PositiveInt = 2
    job_minutes: PositiveFloat = 30
    max_minutes: PositiveInt = 1440
    max_mb: PositiveInt = 64000

    @property
    def job_seconds(self) -> float:
        """The work in one job, on one core."""
        return min(self.job_minutes, self.max_minutes / _FORECAST_MARGIN) * 60 * self.job_cores

    def minutes(self, job: Job, cores: int, attempt: int) -> int:
        first = _START_MINUTES + _FORECAST_MARGIN * job.seconds / 60 / min(cores, job.count)
        return min(math.ceil(first * 2 ** (attempt - 1)), self.max_minutes)

    def megabytes(self, job: Job, cores: int, attempt: int) -> int:
        return min((2 * PROCESS_MB + cores * job.worker_mb) * 2 ** (attempt - 1), self.max_mb)
