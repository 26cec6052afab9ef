"""This module shares out a study's remaining work among jobs of about equal length."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from dcm.study.run import forecast
from dcm.study.run.missing_work import Demand, MissingWork
from dcm.study.spec.keys_and_seeds import digest


class Span(BaseModel):
    """A span is the replications `first` to `last`, counted from 1, of the condition whose hash is `condition`."""

    condition: str
    first: int
    last: int

    @property
    def rows(self) -> slice:
        """This is the slice that picks this range of replications from an array with an entry for each replication."""
        return slice(self.first - 1, self.last)


class Job(BaseModel):
    """An estimation job computes the data sets and fits that are not yet stored within its ranges of replications.

    `demand` says which stored results it accepts, and its own replace any with a number below `generation`. `seconds`
    is the forecast of its time on one core, and `worker_mb` that of one worker's memory.
    """

    name: str
    spans: list[Span]
    demand: Demand
    generation: int
    fits: int
    seconds: float
    worker_mb: int


@dataclass(frozen=True)
class _Piece:
    span: Span
    missing: MissingWork
    seconds: float


def pack(
    conditions: Iterable[MissingWork],
    job_seconds: float,
    demand: Demand,
    generation: int,
    covered: Collection[Span] = (),
    taken: Collection[str] = (),
) -> list[Job]:
    """Share out the conditions' unfinished replications among new jobs of up to `job_seconds` of work each.

    Replications in `covered` already belong to other jobs and are left out. No job gets a name that is in `taken`.
    """
    pieces = [piece for missing in conditions for piece in _pieces(missing, covered, job_seconds)]
    pieces.sort(key=lambda piece: -forecast.worker_mb(piece.missing.condition))
    return [
        Job(
            name=_name(group, demand, taken),
            spans=[piece.span for piece in group],
            demand=demand,
            generation=generation,
            fits=sum(int(piece.missing.fits[piece.span.rows].sum()) for piece in group),
            seconds=sum(piece.seconds for piece in group),
            worker_mb=forecast.worker_mb(group[0].missing.condition),
        )
        for group in _fill(pieces, job_seconds)
    ]


def _pieces(missing: MissingWork, covered: Collection[Span], job_seconds: float) -> Iterator[_Piece]:
    """Cut a condition's unfinished replications into successive pieces of about `job_seconds` of work.

    Replications in the `covered` spans, which other jobs already have, are left out.
    """
    is_covered = np.zeros(len(missing.is_open), bool)
    for span in covered:
        is_covered[span.rows] |= span.condition == missing.condition.key
    rows = np.flatnonzero(missing.is_open & ~is_covered)
    if not len(rows):
        return
    seconds = missing.seconds[rows]
    jobs_before, covered_before = (np.cumsum(seconds) - seconds) // job_seconds, np.cumsum(is_covered)[rows]
    for own in np.split(rows, np.flatnonzero(np.diff(jobs_before) + np.diff(covered_before)) + 1):
        span = Span(condition=missing.condition.key, first=own[0] + 1, last=own[-1] + 1)
        yield _Piece(span, missing, float(missing.seconds[own].sum()))


def _fill(pieces: list[_Piece], job_seconds: float) -> list[list[_Piece]]:
    """Pack ranges of replications into jobs of up to `job_seconds`, by putting each into the first with room."""
    groups: list[list[_Piece]] = []
    room = np.full(len(pieces), float(job_seconds))
    for piece in pieces:
        seconds = min(piece.seconds, job_seconds)
        index = int(np.argmax(room >= seconds))
        room[index] -= seconds
        if index == len(groups):
            groups.append([])
        groups[index].append(piece)
    return groups


def _name(pieces: list[_Piece], demand: Demand, taken: Collection[str]) -> str:
    """Name a job by a digest of its work. Work that was done once and is lacking again gets a new name."""
    content = sorted([*dict(piece.span).values(), sorted(piece.missing.lacking)] for piece in pieces)
    name = digest([content, demand.model_dump()])
    while f"estimate-{name[:12]}" in taken:
        name = digest(name)
    return f"estimate-{name[:12]}"
