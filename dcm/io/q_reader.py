"""Read a Q-matrix from wherever the user has it."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, encode, loose, number, text, texts, without_point
from dcm.data.coding import step_name
from dcm.data.qmatrix import QMatrix
from dcm.data.steps import MAX_SCORE
from dcm.errors import InputError
from dcm.io.formats.opening import holds_ones, read_file, split_path
from dcm.io.formats.table_layout import without_rows
from dcm.io.skill_lists import HEADINGS, ITEM_HEADINGS, from_lists, from_mapping, names_skills
from dcm.io.table import Table, from_memory, is_path
from dcm.messages import listing

_STEP_HEADINGS = ("step", "cat", "category")
_BUILT_IN_FOLDER = Path(__file__).parent / "builtin"
BUILT_IN = tuple(sorted(path.stem for path in _BUILT_IN_FOLDER.glob("*.csv")))


def read_q(source: Any, *, encoding: str | None = None) -> QMatrix:
    """Read a Q-matrix from a built-in name, a path, a pandas or polars frame, or an array.

    It is a matrix of 0 and 1, a list of skills for each item (also as a dict), or pairs of item and skill.
    """
    if isinstance(source, QMatrix):
        return source
    if type(source) is np.ndarray and source.dtype.kind in "biuf":
        return QMatrix.of(source)
    if not is_path(source):
        return from_mapping(source) or _from_table(from_memory(source, "Q"))
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return _built_in(source.lower())
    if not Path(source).suffix and not split_path(source)[0].exists():
        raise InputError(f"Q: {str(source)!r} is neither a file nor a built-in Q-matrix ({listing(BUILT_IN)}).")
    return _from_table(
        read_file(source, HEADINGS, encoding, fits=lambda table: holds_ones(table) or names_skills(table))
    )


@cache
def _built_in(name: str) -> QMatrix:
    # These files are ours and plain; the general reader would import pandas.
    header, *rows = (line.split(",") for line in (_BUILT_IN_FOLDER / f"{name}.csv").read_text("utf-8").split())
    return QMatrix.of(np.array([row[1:] for row in rows], dtype=int), [row[0] for row in rows], header[1:])


def _from_table(table: Table) -> QMatrix:
    if table.empty_rows is not None:
        table = without_rows(table, table.empty_rows)
    cells = table.cells(range(len(table.names)))
    codes = encode(cells)
    if (column := step_column(table, codes)) is None:
        return from_lists(table, cells, codes) or _from_matrix(table, cells, codes)
    return _with_a_row_per_step(table, column)


def _with_a_row_per_step(table: Table, column: int) -> QMatrix:
    """Read as any other Q, with each row under a name of its own."""
    others = [k for k in range(len(table.names)) if k != column]
    cells, names, row_names = table.cells(others), [table.names[k] for k in others], table.row_names
    headed = [k for k, name in enumerate(names) if loose(name) in ITEM_HEADINGS]
    if first := headed or [0] * bool((encode(cells[:, :1]) == INVALID).any()):
        row_names, cells = cells[:, first[0]], np.delete(cells, first[0], axis=1)
        del names[first[0]]
    items = None if row_names is None else without_point(texts(row_names))
    if items is not None and "" in items:
        raise InputError(f"{table.source}, {table.row(items.index(''))}: the item has no name. Repeat it in each row.")
    order, steps = read_steps(table, column, items)
    assert items is not None
    unique = np.array([step_name(item, text(step)) for item, step in zip(items, table.column(column), strict=True)])
    rest = replace(table, names=tuple(names), take=lambda columns: cells[:, columns], row_names=unique)
    q = from_lists(rest, cells, encode(cells)) or _from_matrix(rest, cells, encode(cells))
    return QMatrix.of(q.entries[order], [items[row] for row in order], q.attributes, table.source, steps=steps)


def _from_matrix(table: Table, cells: np.ndarray, codes: np.ndarray) -> QMatrix:
    labelled = [k for k in np.flatnonzero((codes == INVALID).any(axis=0)) if _holds_names(cells[:, k], codes[:, k])]
    if len(labelled) > 1:
        raise InputError(
            f"{table.source}: the columns {listing(table.names[k] for k in labelled)} all hold text or numbering. "
            "Q has at most one column of item names, and 0 or 1 in all others. Remove those that only describe the "
            "items. If they list skills, join them into one column named skills, as in add;carry."
        )
    names = cells[:, labelled[0]] if labelled else table.row_names
    items = None if names is None else texts(names)
    if items is not None and "" in items:
        raise InputError(f"{table.source}, {table.row(items.index(''))}: the item has no name.")

    unlabelled = (k for k in range(len(table.names)) if k not in labelled)
    columns = [k for k in unlabelled if table.has_header or (codes[:, k] != MISSING).any()]
    if labelled and not columns:
        raise InputError(f"{table.source} lists the items, but has no column of attributes or skills.")
    entries = codes[:, columns]
    if not (entries == 0).any():  # a Q that marks only the ones
        entries[(entries == MISSING) & (cells[:, columns] == "")] = 0
    if (entries > 1).any():
        row, k = np.argwhere(entries > 1)[0]
        found = repr(text(cells[row, columns[k]])) if entries[row, k] == INVALID else "no value"
        advice = "" if (entries[:, k] == 1).any() else " Write an attribute as 0 and 1, and remove any other column."
        if names_skills(table):
            advice = " As lists or pairs, Q has only the columns item and skill."
        raise InputError(f"{table.place(row, columns[k])}: found {found}, but Q holds only 0 and 1.{advice}")

    attributes = [table.names[k] for k in columns] if table.has_header else None
    if attributes and "" in attributes:
        raise InputError(f"{table.source}: column {columns[attributes.index('')] + 1} has no attribute name.")
    table.check_decoded([*(items or ()), *(attributes or ())])
    return QMatrix.of(entries, items, attributes, table.source)


def _holds_names(cells: np.ndarray, codes: np.ndarray) -> bool:
    """Tell a column of item names or numbers from an attribute's column with a mistake in it."""
    return 2 * int((codes == INVALID).sum()) >= len(cells) and 2 * len(set(texts(cells))) > len(cells)


def step_column(table: Table, codes: np.ndarray) -> int | None:
    """Q's column of steps. One of 0 and 1 is an attribute, and one without a 1 describes the items."""
    named = (k for k, name in enumerate(table.names) if loose(name) in _STEP_HEADINGS)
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
