"""Telling what has become of the jobs that were submitted to SLURM, from `squeue` alone.

That needs no accounting, and no memory of finished jobs: for a job that SLURM has forgotten, its outputs tell.
"""

import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

_FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", "ERROR", "SPECIAL_EXIT"}
_TAKEN_AWAY = {"PREEMPTED", "NODE_FAIL"}
# Why a pending job waits, where that is a limit on the single job, which no waiting mends.
_NEVER = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w*|MaxMemPerLimit|DependencyNeverSatisfied"
)
# SLURM may yet requeue a job that it has stopped, or list one that it has just been given.
_LOOKS = 3
SECONDS_BETWEEN_LOOKS = (2, 30)


class Fate(Enum):
    ACTIVE = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    TAKEN_AWAY = auto()  # through no fault of its own
    IMPOSSIBLE = auto()


class Listed(NamedTuple):
    state: str
    reason: str = ""


class SlurmWatch:
    """`name` is the SLURM job name that all jobs of one run share."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._looks: Counter[str] = Counter()
        self._latest_news = time.monotonic()

    def queue(self, clusters: Iterable[str] = ()) -> dict[str, Listed] | None:
        """By job id. None where SLURM does not answer, which says nothing about the jobs."""
        command = [
            "squeue",
            "--format=%i|%T|%r",
            "--states=all",
            "--noheader",
            "--all",
            "--array",
            "--name",
            self._name,
        ]
        try:
            listing = subprocess.run(command + _on(clusters), capture_output=True, text=True, timeout=60, check=True)
        except (OSError, subprocess.SubprocessError):
            return None
        rows = [[cell.strip() for cell in line.split("|")] for line in listing.stdout.splitlines() if "|" in line]
        return {row[0]: Listed(*row[1:3]) for row in rows}

    def fate(self, job_id: str, listed: Listed | None, has_outputs: bool) -> tuple[Fate, str]:
        """With the reason, in words for the user."""
        fate, reason = _apparent_fate(listed, has_outputs)
        self._looks[job_id] = self._looks[job_id] + 1 if fate in (Fate.TAKEN_AWAY, Fate.IMPOSSIBLE) else 0
        if fate is not Fate.ACTIVE:
            self._latest_news = time.monotonic()
        return Fate.ACTIVE if 0 < self._looks[job_id] < _LOOKS else fate, f"SLURM job {job_id} {reason}"

    def pause(self) -> float:
        """Seconds until the next look: the longer nothing has happened, the more."""
        shortest, longest = SECONDS_BETWEEN_LOOKS
        return min(max((time.monotonic() - self._latest_news) / 10, shortest), longest)

    def cancel(self, job_id: str, clusters: Iterable[str] = ()) -> None:
        with suppress(OSError, subprocess.SubprocessError):  # a job that lives on stores the same numbers
            subprocess.run(["scancel", *_on(clusters), job_id], capture_output=True, timeout=60, check=False)


def _apparent_fate(listed: Listed | None, has_outputs: bool) -> tuple[Fate, str]:
    if listed is None:
        return Fate.SUCCEEDED if has_outputs else Fate.TAKEN_AWAY, "has vanished from the queue."
    if listed.state == "PENDING" and _NEVER.fullmatch(listed.reason):
        advice = "Lower job_cores, max_minutes or max_mb, or name another partition or account."
        return Fate.IMPOSSIBLE, f"can never start: {listed.reason}. {advice}"
    fates = (
        {"COMPLETED": Fate.SUCCEEDED}
        | dict.fromkeys(_FAILED, Fate.FAILED)
        | dict.fromkeys(_TAKEN_AWAY, Fate.TAKEN_AWAY)
    )
    return fates.get(listed.state, Fate.ACTIVE), f"ended as {listed.state}."


def _on(clusters: Iterable[str]) -> list[str]:
    return [f"--clusters={','.join(sorted(clusters))}"] if clusters else []
