"""This module reads the column that tells an item's rows apart, in a Q with a row for each step or each option."""

import numpy as np

from dcm.data.cell_values import INVALID, code_of, is_absent, loose, number, text, texts, without_point
from dcm.data.steps import MAX_SCORE
from dcm.errors import InputError
from dcm.io.table import Table

_STEP_HEADINGS = ("step", "cat", "category")


def step_column(table: Table, codes: np.ndarray) -> int | None:
    """Find the column that numbers each item's partial-credit steps in a Q table, or return None.

    It is headed step, cat or category. One that holds 0 and 1 is an attribute instead, and one without a 1 only
    describes the items.
    """
    named = (k for k, name in enumerate(table.names) if loose(name) in _STEP_HEADINGS)
    stepped = (k for k in named if (codes[:, k] == 1).all() or 2 in map(number, texts(table.column(k))))
    return next((k for k in stepped if (codes[:, k] == 1).any()), None)


def read_steps(table: Table, column: int, items: list[str]) -> tuple[np.ndarray, list[int]]:
    """Give the order of Q's rows that puts each item's steps together, and the rows' steps in that order."""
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


def option_column(table: Table, codes: np.ndarray) -> int | None:
    """Find the column of a Q table that names each row's option, or return None. One of 0 and 1 is an attribute."""
    named = (k for k, name in enumerate(table.names) if loose(name) == "option")
    return next((k for k in named if (codes[:, k] == INVALID).any()), None)


def read_options(table: Table, column: int, items: list[str]) -> dict[str, dict[str, int]]:
    """Map each item of a Q table to its options, and each option to its row.

    An item that is only right or wrong has one row, whose option is empty.
    """
    labels = without_point(["" if is_absent(cell) else text(cell) for cell in table.column(column)])
    rows_of: dict[str, dict[str, int]] = {}
    for row, (item, label) in enumerate(zip(items, labels, strict=True)):
        own = rows_of.setdefault(item, {})
        if own and (not label or "" in own):
            raise InputError(f"{table.place(row, column)}: {item!r} has several rows, so each needs an option.")
        if earlier := [first for other, first in own.items() if code_of(other) == code_of(label)]:
            raise InputError(f"{table.place(row, column)}: this option of {item!r} is also in {table.row(earlier[0])}.")
        own[label] = row
    return rows_of
