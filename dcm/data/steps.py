"""Partial credit as the sequential model of Ma and de la Torre (2016).

A score of s passes steps 1 to s and fails the next. Later steps are not tried, so each step is an item that is right,
wrong or missing. While a table is read, its cells hold 0, 1, MISSING, INVALID, and then the scores from 2 up.
"""

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, Code, loose, number, text, texts
from dcm.data.qmatrix import QMatrix
from dcm.data.sparse_log import Answers, Log, counting_up
from dcm.errors import InputError
from dcm.io.table import Table

MAX_SCORE = 20
HIGHER_SCORES: dict[Code, int] = {float(s): INVALID - 1 + s for s in range(2, MAX_SCORE + 1)}  # and their cells
SCORE_OF = np.array([0, 1, -1, -1, *range(2, MAX_SCORE + 1)], dtype=np.int8)  # by cell; -1 for none

_HEADINGS = ("step", "cat", "category")


def top_scores(cells: Answers) -> np.ndarray:
    """(items,) from the (N, items) cells of scores."""
    if not isinstance(cells, Log):
        return SCORE_OF[cells].max(axis=0)
    tops = np.full(cells.shape[1], -1, dtype=np.int8)
    np.maximum.at(tops, cells.items, SCORE_OF[cells.values])
    return tops


def _passed(scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.where(scores < steps - 1, MISSING, scores >= steps).astype(np.uint8, order="C")


def as_steps(cells: Answers, n_steps: np.ndarray) -> Answers:
    """(N, steps) answers from the (N, items) cells of scores."""
    if n_steps.max() == 1:
        return cells
    if not isinstance(cells, Log):
        return _passed(SCORE_OF[cells].repeat(n_steps, axis=1), numbered_steps(n_steps))
    counts, firsts = n_steps[cells.items], n_steps.cumsum() - n_steps
    passed = _passed(SCORE_OF[cells.values].repeat(counts), numbered_steps(counts))
    return Log.of(
        cells.persons.repeat(counts), counting_up(firsts[cells.items], counts), passed, (len(cells), n_steps.sum())
    )


def as_scores(answers: np.ndarray, q: QMatrix) -> np.ndarray:
    """(N, items at each occasion) floats, with NaN where an item was not answered."""
    firsts = np.flatnonzero(q.step_of == 1)
    return np.where(answers[:, firsts] == MISSING, np.nan, np.add.reduceat(answers == 1, firsts, axis=1, dtype=float))


def as_reached(answers: Answers, q: QMatrix) -> Answers:
    """Whether each step was passed, where a step counts as missing only if its item is."""
    if not isinstance(answers, Log):
        return np.where((answers == MISSING) & (answers[:, q.first_step] != MISSING), np.uint8(0), answers)
    lengths = np.bincount(q.first_step)[q.first_step] - q.step_of + 1  # to the item's last step
    counts = np.where(answers.values == 0, lengths[answers.items], 1)
    return Log.of(
        answers.persons.repeat(counts), counting_up(answers.items, counts), answers.values.repeat(counts), answers.shape
    )


def stop_at_failure(answers: np.ndarray, q: QMatrix) -> None:
    """Of simulated answers to every step, take away those that would not have been tried."""
    for row in np.flatnonzero(q.step_of > 1):
        answers[answers[:, row - 1] != 1, row] = MISSING


def numbered_steps(n_steps: np.ndarray) -> np.ndarray:
    return counting_up(np.ones_like(n_steps), n_steps)


def with_steps(q: QMatrix, n_steps: np.ndarray) -> QMatrix:
    """Every step has its item's row."""
    items = np.repeat(q.items, n_steps).tolist()
    return QMatrix.of(q.entries.repeat(n_steps, axis=0), items, q.attributes, steps=numbered_steps(n_steps).tolist())


def unbroken_tops(cells: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's highest score below which every score from 1 occurs. Anything above a gap may be a code."""
    seen = np.zeros((n_items, len(SCORE_OF) + 1), dtype=bool)
    seen[items, cells] = True
    return np.maximum(np.delete(seen, [0, MISSING, INVALID], axis=1).argmin(axis=1), 1)


def step_column(table: Table, codes: np.ndarray) -> int | None:
    """Q's column of steps. One of 0 and 1 is an attribute, and one without a 1 describes the items."""
    named = (k for k, name in enumerate(table.names) if loose(name) in _HEADINGS)
    stepped = (k for k in named if (codes[:, k] == 1).all() or 2 in map(number, texts(table.column(k))))
    return next((k for k in stepped if (codes[:, k] == 1).any()), None)


def read_steps(table: Table, column: int, items: list[str] | None) -> tuple[np.ndarray, list[int]]:
    """The order of Q's rows that puts each item's steps together, and their steps in that order."""
    if items is None:
        raise InputError(f"{table.source} has a column of steps, so it needs a column that names each row's item.")
    rows_of: dict[str, dict[int, int]] = {}
    for row, (item, cell) in enumerate(zip(items, table.column(column), strict=True)):
        if (step := number(cell)) not in range(1, MAX_SCORE + 1):
            cause = f"found {text(cell)!r}, but a step is a whole number from 1 to {MAX_SCORE}."
            raise InputError(f"{table.place(row, column)}: {cause}")
        if (first := rows_of.setdefault(item, {}).setdefault(int(step or 0), row)) != row:
            raise InputError(f"{table.place(row, column)}: this step of {item!r} is also in {table.row(first)}.")
    for item, rows in rows_of.items():
        if max(rows) > len(rows):
            absent = min(set(range(1, max(rows))) - rows.keys())
            raise InputError(f"{table.source}: item {item!r} has a row for step {max(rows)}, but none for {absent}.")
    order, steps = zip(*((rows[step], step) for rows in rows_of.values() for step in sorted(rows)), strict=True)
    return np.array(order), list(steps)
