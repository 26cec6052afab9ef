"""Tells what has become of the jobs that were submitted to SLURM, from `squeue` alone.

This needs no accounting database. Where SLURM has already forgotten a job, its output files tell whether it succeeded.
"""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

_FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", "ERROR", "SPECIAL_EXIT"}
_TAKEN_AWAY = {"PREEMPTED", "NODE_FAIL"}
# A job that waits for one of these reasons asks for more than any single job is given. Every other reason can pass,
# as when drained nodes come back or an account is renewed.
_ASKS_TOO_MUCH = re.compile(
    r"PartitionConfig|BadConstraints|(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w*|MaxMemPerLimit"
    r"|DependencyNeverSatisfied"
)
# Every job on a busy cluster waits for these reasons, so they are not worth a message.
_ORDINARY_WAITING = {"", "None", "Priority", "Resources", "BeginTime", "Cleaning", "Prolog", "WaitingForScheduling"}
# SLURM may still requeue a job that it has stopped, or list one that it has just been given. A bad sign is therefore
# believed only after it has been seen this many times in a row.
_LOOKS = 3
_PATIENCE_SECONDS = 60


class Fate(Enum):
    """What the executor should conclude about a job."""

    ACTIVE = auto()
    HELD_UP = auto()  # It is pending for a reason that the user should hear of.
    SUCCEEDED = auto()
    FAILED = auto()
    TAKEN_AWAY = auto()  # It ended through no fault of its own.
    IMPOSSIBLE = auto()


class Listed(NamedTuple):
    """A job's state and reason code, as `squeue` prints them."""

    state: str
    reason: str = ""


class JobStates:
    """Judges jobs by their successive entries in the queue."""

    def __init__(self) -> None:
        self._bad_signs: Counter[str] = Counter()

    def fate(self, job_id: str, listed: Listed | None, has_outputs: bool) -> tuple[Fate, str]:
        """Return a job's fate and a sentence for the user. `listed` is None if the queue no longer has the job."""
        fate, words = _apparent_fate(listed, has_outputs)
        is_bad_sign = fate in (Fate.TAKEN_AWAY, Fate.IMPOSSIBLE)
        self._bad_signs[job_id] = self._bad_signs[job_id] + 1 if is_bad_sign else 0
        return Fate.ACTIVE if 0 < self._bad_signs[job_id] < _LOOKS else fate, f"SLURM job {job_id} {words}"


def read_queue(clusters: Collection[str] = ()) -> dict[str, Listed] | None:
    """Return this user's jobs by their ids, or None if SLURM does not answer, which says nothing about the jobs."""
    flags = [f"--user={os.getuid()}", "--format=%i|%T|%r", "--states=all", "--noheader", "--all", "--array"]
    try:
        listing = _call("squeue", flags, clusters)
    except (OSError, subprocess.SubprocessError):
        return None
    rows = [[cell.strip() for cell in line.split("|")] for line in listing.splitlines() if "|" in line]
    return {row[0]: Listed(*row[1:3]) for row in rows}


def cancel(job_id: str, clusters: Collection[str] = ()) -> None:
    """Cancel a job if SLURM still has it. A job that lives on does no harm, since it stores the same numbers."""
    with suppress(OSError, subprocess.SubprocessError):
        _call("scancel", [job_id], clusters)


def _call(program: str, arguments: list[str], clusters: Collection[str]) -> str:
    # Variables such as SQUEUE_PARTITION are filters for the user's own calls, and would hide our jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(f"{program.upper()}_")}
    where = [f"--clusters={','.join(sorted(clusters))}"] if clusters else []
    command = [program, *where, *arguments]
    return subprocess.check_output(
        command, env=environment, stderr=subprocess.DEVNULL, text=True, timeout=_PATIENCE_SECONDS
    )


def _apparent_fate(listed: Listed | None, has_outputs: bool) -> tuple[Fate, str]:
    if listed is None:
        return Fate.SUCCEEDED if has_outputs else Fate.TAKEN_AWAY, "has vanished from the queue."
    if listed.state == "PENDING" and _ASKS_TOO_MUCH.fullmatch(listed.reason):
        advice = "Lower job_cores, max_minutes or max_mb, or name another partition or account."
        return Fate.IMPOSSIBLE, f"can never start: {listed.reason}. {advice}"
    if listed.state == "PENDING" and listed.reason not in _ORDINARY_WAITING:
        return Fate.HELD_UP, f"is waiting: {listed.reason}. The run waits with it; Ctrl-C stops both."
    fates = {"COMPLETED": Fate.SUCCEEDED} | dict.fromkeys(_FAILED, Fate.FAILED)
    fates |= dict.fromkeys(_TAKEN_AWAY, Fate.TAKEN_AWAY)
    return fates.get(listed.state, Fate.ACTIVE), f"ended as {listed.state}."
