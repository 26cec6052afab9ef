"""Sharing out the work that is left among jobs of about equal length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from dcm.pipeline import forecast
from dcm.study.plan import Cell, Condition, Plan
from dcm.study.store import Store

# Starting a job costs a second or two, so data sets are not shared out in pieces smaller than this.
_SHORTEST_JOB_SECONDS = 3


class Block(BaseModel):
    """Replications `first` to `last` of the condition with this key. A job skips those that are already stored."""

    condition: str
    first: int
    last: int


class Job(BaseModel):
    """`seconds` is the forecast on one core, and `after` names the jobs that make its data sets."""

    kind: Literal["generate", "estimate"]
    name: str
    blocks: list[Block]
    count: int
    seconds: float
    worker_mb: int
    after: list[str] = []


@dataclass(frozen=True)
class _Piece:
    block: Block
    worker_mb: int
    count: dict[str, int]
    seconds: dict[str, float]


def cells_by_condition(plan: Plan) -> dict[str, list[Cell]]:
    """Cells by their condition's key. Those that differ in their labels alone share their fits, and count once."""
    grouped: dict[str, dict[str, Cell]] = {}
    for cell in sorted(plan.cells, key=lambda cell: -cell.replications):
        grouped.setdefault(cell.condition.key, {}).setdefault(cell.key, cell)
    return {key: list(cells.values()) for key, cells in grouped.items()}


def pack(plan: Plan, store: Store, job_seconds: float = math.inf, generators: int = 1) -> list[Job]:
    """Estimation jobs of up to `job_seconds`, each after up to `generators` jobs that make the data sets it lacks."""
    pieces = [
        piece
        for cells in cells_by_condition(plan).values()
        for piece in _pieces(cells[0].condition, cells, store, job_seconds, generators)
    ]
    pieces.sort(key=lambda piece: -piece.worker_mb)
    jobs = []
    for number, group in enumerate(_fill(pieces, job_seconds), 1):
        lacking = [piece for piece in group if piece.count["generate"]]
        seconds = sum(piece.seconds["generate"] for piece in lacking)
        shares = min(generators, len(lacking), math.ceil(seconds / _SHORTEST_JOB_SECONDS))
        before = [_job("generate", f"{number}.{i + 1}", lacking[i::shares]) for i in range(shares)]
        jobs += before
        if fitted := [piece for piece in group if piece.count["estimate"]]:
            jobs.append(_job("estimate", str(number), fitted).model_copy(update={"after": [x.name for x in before]}))
    return jobs


def _pieces(condition: Condition, cells: list[Cell], store: Store, job_seconds: float, least: int) -> Iterator[_Piece]:
    """Cut a condition's replications where their forecast cost reaches a job's length."""
    size = cells[0].replications
    data, fits = np.zeros(size, int), np.zeros(size, int)
    data[np.array(store.data(condition).missing(size), int) - 1] = 1
    by_family: dict[str, np.ndarray] = {}
    for cell in cells:
        shelf = store.fits(cell)
        if missing := shelf.missing(cell.replications):
            rows = np.array(missing) - 1
            fits[rows] += 1
            # The stopping rules of a family share one trajectory, so the slowest sets the cost.
            cost = by_family.setdefault(cell.family, np.zeros(size))
            cost[rows] = np.maximum(cost[rows], forecast.fit_seconds(cell, shelf))
    counts = {"generate": data, "estimate": fits}
    seconds = {"generate": data * forecast.data_seconds(condition), "estimate": sum(by_family.values(), np.zeros(size))}
    total = seconds["generate"] + seconds["estimate"]
    if not total.any():
        return
    elapsed = np.cumsum(total) - total
    length = min(job_seconds, total.sum() / least)
    starts = np.unique(elapsed // length, return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], size], strict=True):
        yield _Piece(
            Block(condition=condition.key, first=start + 1, last=end),
            forecast.worker_mb(condition),
            {kind: int(values[start:end].sum()) for kind, values in counts.items()},
            {kind: float(values[start:end].sum()) for kind, values in seconds.items()},
        )


def _fill(pieces: list[_Piece], job_seconds: float) -> list[list[_Piece]]:
    """Put each piece into the first job with room, so that cheap conditions fill the gaps that dear ones leave."""
    groups: list[list[_Piece]] = []
    room = np.full(len(pieces), job_seconds)
    for piece in pieces:
        seconds = min(sum(piece.seconds.values()), job_seconds)
        index = int(np.argmax(room >= seconds))
        room[index] -= seconds
        if index == len(groups):
            groups.append([])
        groups[index].append(piece)
    return groups


def _job(kind: Literal["generate", "estimate"], number: str, pieces: list[_Piece]) -> Job:
    return Job(
        kind=kind,
        name=f"{kind}-{number}",
        blocks=[piece.block for piece in pieces],
        count=sum(piece.count[kind] for piece in pieces),
        seconds=sum(piece.seconds[kind] for piece in pieces),
        worker_mb=max(piece.worker_mb for piece in pieces),
    )
