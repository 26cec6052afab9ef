"""Read a Q-matrix from wherever the user has it, in any of its forms."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dcm.data.cell_values import (
    INVALID,
    MISSING,
    distinct,
    encode,
    loose,
    natural_order,
    number,
    text,
    texts,
    without_point,
)
from dcm.data.coding import MAX_LEVEL, Coding, option_name, step_name
from dcm.data.qmatrix import QMatrix, invalid_entry
from dcm.errors import InputError
from dcm.io.formats.opening import holds_ones, read_file, split_path
from dcm.io.formats.table_layout import without_rows
from dcm.io.q_rows import option_column, read_options, read_steps, step_column
from dcm.io.skill_lists import HEADINGS, ITEM_HEADINGS, from_lists, from_mapping, names_skills
from dcm.io.table import Table, from_memory, is_path
from dcm.messages import listing

_BUILT_IN_FOLDER = Path(__file__).parent / "builtin"
BUILT_IN = tuple(sorted(path.stem for path in _BUILT_IN_FOLDER.glob("*.csv")))


def read_q(source: Any, *, encoding: str | None = None, levels: bool = False) -> QMatrix:
    """Read and check a Q-matrix.

    Parameters
    ----------
    source : str, path, DataFrame, array or dict
        A built-in name, or a matrix with a row for each item and a column for each attribute, or a list of skills for
        each item, or pairs of an item and a skill. With a column `step`, each step of an item has its own row.
        With a column `option`, each option that shows some attributes has one.
    encoding : str, optional
        The encoding of a text file, where it cannot be detected.
    levels : bool
        Whether the matrix holds the level of each attribute that an item needs, and not just 0 and 1.

    Returns
    -------
    QMatrix

    Examples
    --------
    >>> read_q({"I1": ["add"], "I2": ["add", "carry"]}).entries.tolist()
    [[1, 0], [1, 1]]
    >>> read_q([[1, 0], [2, 1]], levels=True).attributes
    ('A1>=1', 'A1>=2', 'A2>=1')
    """
    q = _read(source, encoding, levels)
    return q.changed(levels=True) if levels and not q.coding.levels else q


def _read(source: Any, encoding: str | None, levels: bool) -> QMatrix:
    if isinstance(source, QMatrix):
        return source
    if type(source) is np.ndarray and source.dtype.kind in "biuf":
        return QMatrix.of(source, levels=levels)
    if not is_path(source):
        return (None if levels else from_mapping(source)) or _from_table(from_memory(source, "Q"), levels)
    if isinstance(source, str) and source.lower() in BUILT_IN:
        return _built_in(source.lower())
    if not Path(source).suffix and not split_path(source)[0].exists():
        raise InputError(f"Q: {str(source)!r} is neither a file nor a built-in Q-matrix ({listing(BUILT_IN)}).")
    table = read_file(source, HEADINGS, encoding, fits=lambda table: holds_ones(table) or names_skills(table))
    return _from_table(table, levels)


@cache
def _built_in(name: str) -> QMatrix:
    # These files are ours and plain, and the general reader would import pandas.
    header, *rows = (line.split(",") for line in (_BUILT_IN_FOLDER / f"{name}.csv").read_text("utf-8").split())
    return QMatrix.of(np.array([row[1:] for row in rows], dtype=int), [row[0] for row in rows], header[1:])


def _from_table(table: Table, levels: bool) -> QMatrix:
    if table.empty_rows is not None:
        table = without_rows(table, table.empty_rows)
    cells = table.cells(range(len(table.names)))
    codes = encode(cells)
    steps, options = step_column(table, codes), option_column(table, codes)
    if steps is not None and options is not None:
        raise InputError(f"{table.source} has a column of steps and one of options. Its rows can be only one of these.")
    if steps is not None:
        return _with_a_row_per_step(table, steps, levels)
    if options is not None:
        return _with_a_row_per_option(table, options, levels)
    return _with_a_row_per_item(table, cells, codes, levels)


def _with_a_row_per_step(table: Table, column: int, levels: bool) -> QMatrix:
    items, rest = _without_column(table, column, "steps")
    order, steps = read_steps(table, column, items)
    names = [step_name(item, step) for item, step in zip(items, texts(table.column(column)), strict=True)]
    rows, items = _named_rows(rest, names, levels), [items[row] for row in order]
    return QMatrix.of(rows.entries[order], items, rows.attributes, table.source, steps=steps, levels=levels)


def _with_a_row_per_option(table: Table, column: int, levels: bool) -> QMatrix:
    """Read a Q that has a row for each option of an item, with the attributes that the option shows.

    The option with the most attributes is taken to be the right one. One with none is a plain wrong answer.

    `column` holds the options' labels. Under `levels`, entries may exceed 1.
    """
    items, rest = _without_column(table, column, "options")
    rows_of = read_options(table, column, items)
    shows_any = np.count_nonzero(~np.isin(encode(rest.cells(range(len(rest.names)))), (0, MISSING)), axis=1)
    if empty := [item for item, own in rows_of.items() if not shows_any[list(own.values())].any()]:
        raise InputError(
            f"{table.source}: no row of item {listing(empty)} has an attribute. Give its right option one."
        )
    coded = [(item, label, row) for item, own in rows_of.items() for label, row in own.items() if shows_any[row]]
    items, labels, order = map(list, zip(*coded, strict=True))
    rows = _named_rows(rest.only_rows(np.array(order)), list(map(option_name, items, labels)), levels)
    demands, options = dict(zip(order, rows.entries.sum(axis=1), strict=True)), []
    for own in rows_of.values():
        most = max(demands.get(row, 0) for row in own.values())
        leading = [label for label, row in own.items() if demands.get(row) == most]
        right = leading[0] if len(leading) == 1 else ""
        options.append(() if "" in own else (right, *sorted(own.keys() - {right}, key=natural_order)))
    parts = {"levels": levels, "options": options, "row_options": labels}
    return QMatrix.of(rows.entries, items, rows.attributes, table.source, **parts)


def _named_rows(table: Table, names: list[str], levels: bool) -> Coding:
    """Read a Q from a table that has only attributes' columns, and call its rows by these `names`.

    Under `levels`, entries may exceed 1.
    """
    cells = table.cells(range(len(table.names)))
    return _with_a_row_per_item(replace(table, row_names=np.array(names)), cells, encode(cells), levels).coding


def _without_column(table: Table, column: int, holding: str) -> tuple[list[str], Table]:
    """Split a Q with several rows per item into each row's item name, and a table of the attributes' columns.

    `column` holds the rows' steps or options, as `holding` says, and is dropped.
    """
    others = [k for k in range(len(table.names)) if k != column]
    cells, names, row_names = table.cells(others), [table.names[k] for k in others], table.row_names
    headed = [k for k, name in enumerate(names) if loose(name) in ITEM_HEADINGS]
    if headed or _holds_text_or_numbering(cells[:, :1], row_names):
        first = headed[0] if headed else 0
        row_names, cells = cells[:, first], np.delete(cells, first, axis=1)
        del names[first]
    if row_names is None:
        raise InputError(f"{table.source} has a column of {holding}, so it needs a column that names each row's item.")
    items = without_point(texts(row_names))
    if "" in items:
        raise InputError(f"{table.source}, {table.row(items.index(''))}: the item has no name. Repeat it in each row.")
    return items, replace(table, names=tuple(names), take=lambda columns: cells[:, columns])


def _holds_text_or_numbering(column: np.ndarray, row_names: np.ndarray | None) -> bool:
    """Tell whether the first column of a Q table names the items, rather than being an attribute.

    It does if it holds more than 0 and 1, unless it has a 0 and the table already has row names.
    """
    codes = encode(column)
    return bool((codes == INVALID).any()) and (row_names is None or not (codes == 0).any())


def _with_a_row_per_item(table: Table, cells: np.ndarray, codes: np.ndarray, levels: bool) -> QMatrix:
    """Read Q from a table with a row per item, which is either a matrix or a list of each item's skills.

    `codes` are the table's `cells` as 0, 1, MISSING and INVALID. Under `levels`, entries may exceed 1.
    """
    if not levels:
        return from_lists(table, cells, codes) or _from_matrix(table, cells, codes, None)
    indices, values = distinct(cells)
    numbers = np.array([number(value) for value in values], dtype=float)[indices]
    is_level = np.isin(numbers, range(2, MAX_LEVEL + 1))
    # A column that numbers the items has no 0 and repeats nothing.
    numbering = [len(set(own)) == len(own) > 2 and own.min() > 0 for own in numbers.T]
    is_level &= ~np.logical_or(numbering, [loose(name) in ITEM_HEADINGS for name in table.names])
    return _from_matrix(table, cells, np.where(is_level, np.uint8(1), codes), np.where(is_level, numbers, 1))


def _from_matrix(table: Table, cells: np.ndarray, codes: np.ndarray, levels: np.ndarray | None) -> QMatrix:
    """Read Q from a table with a row for each item and a column for each attribute.

    `codes` are the `cells` as 0, 1, MISSING and INVALID. Any `levels` say which level of its attribute each 1 needs.
    """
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
    if not (entries == 0).any():  # Some users mark only the ones, and leave the other cells empty.
        entries[(entries == MISSING) & (cells[:, columns] == "")] = 0
    if (entries > 1).any():
        row, k = np.argwhere(entries > 1)[0]
        cell = cells[row, columns[k]]
        found = repr(text(cell)) if entries[row, k] == INVALID else "no value"
        advice = "" if (entries[:, k] == 1).any() else " Write an attribute as 0 and 1, and remove any other column."
        if names_skills(table):
            advice = " As lists or pairs, Q has only the columns item and skill."
        cause = invalid_entry(number(cell), levels is not None)
        raise InputError(f"{table.place(row, columns[k])}: found {found}, but {cause}{advice}")

    attributes = [table.names[k] for k in columns] if table.has_header else None
    if attributes and "" in attributes:
        raise InputError(f"{table.source}: column {columns[attributes.index('')] + 1} has no attribute name.")
    table.check_decoded([*(items or ()), *(attributes or ())])
    if levels is not None:
        entries = entries * levels[:, columns]
    return QMatrix.of(entries, items, attributes, table.source, levels=levels is not None)


def _holds_names(cells: np.ndarray, codes: np.ndarray) -> bool:
    """Tell a column of item names or numbers from an attribute's column with a mistake in it."""
    return 2 * int((codes == INVALID).sum()) >= len(cells) and 2 * len(set(texts(cells))) > len(cells)
