"""Find the table in the rows of a text file or a sheet: below any title, with or without a header."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import Code, CodedCells, Unstored, code_of, is_absent, loose, number, text
from dcm.errors import InputError
from dcm.io.table import Table, from_array, from_columns, with_row_names

HEAD_ROWS = 60  # The header is looked for among this many rows.
_ENOUGH_ROWS = 5  # This many rows show that a column holds only numbers.
_TOO_FEW = "Every row needs a cell for each column, with NA for a missing answer."
_TOO_MANY = "A cell that holds the separator, such as a name or a list of skills, needs quotation marks."

Row = tuple[int, Sequence[Any]]  # A row is its line number and its cells.
# This reads so many columns from a line to the end of the file at once. It gives None unless each line is such a row.
ColumnReader = Callable[[int, int], Sequence[CodedCells] | None]


class Clues(NamedTuple):
    """This is what the caller knows of a table, which helps to tell its header from a title or a row of answers."""

    names: Collection[str] = ()  # The header probably has these names.
    options: Collection[Code] = ()  # These are answers, besides 0 and 1.
    codes: Collection[Code] = ()  # These may stand in place of an answer, so they name no column.
    needs_name: bool = False  # No row is the header unless it has one of the `names`.


def from_rows(rows: Iterator[Row], label: str, clues: Clues, read_columns: ColumnReader = lambda *_: None) -> Table:
    """Make a table of the rows below the header, or of all rows below any title if there is no header."""
    head = list(islice(rows, HEAD_ROWS))
    typed = [[text(cell) for cell in cells] for _, cells in head]
    if not any(map(any, typed)):
        raise InputError(f"{label} is empty.")
    options = {0, 1} | (set(clues.options) - set(map(code_of, clues.names)))
    clues = clues._replace(names=set(map(loose, clues.names)), options=options)
    at = _header_position(typed, clues)
    start = 0 if at is None else at + 1
    filled = [cells for cells in typed[start:] if any(cells)]
    if not filled:
        raise InputError(f"{label} has a header and no rows below it.")
    widths = Counter(map(len, reversed(filled)))
    width = widths.most_common(1)[0][0]
    header = None
    if at is None:
        while len(typed[start]) != width and not _has_answers(typed[start], clues):
            start += 1
    else:
        if unstored := next((cell for cell in head[at][1] if isinstance(cell, Unstored) and text(cell) == "NA"), None):
            raise InputError(f"{label}, line {head[at][0]}: {unstored.cause}")
        if len(typed[at]) in widths and typed[at][-1]:
            width = len(typed[at])
        header = _fit_header(typed[at], width, ends_empty=not any(cells[-1] for cells in filled))
        width = len(header)

    if columns := read_columns(head[start][0], width):
        table = from_columns(columns, label, header)
        table.lines = head[start][0] + np.arange(table.n_rows)
    else:
        lines: list[int] = []
        body = _even_rows(chain(head[start:], rows), width, lines, label)
        table = from_array(np.fromiter(chain.from_iterable(body), dtype=object).reshape(-1, width), label, header)
        table.lines = np.array(lines)
    return _without_empty_columns(table)


def _without_empty_columns(table: Table) -> Table:
    """Drop the columns that are empty, as is their cell in the header, and mark the rows that are empty."""
    used = [column for column, name in enumerate(table.names) if name or (table.column(column) != "").any()]
    if len(used) < len(table.names):
        table = table.only_columns(used)
    empty = np.arange(table.n_rows)
    for column in range(len(used)):
        if len(empty):
            empty = empty[table.column(column)[empty] == ""]
    return replace(table, empty_rows=empty)


def without_rows(table: Table, rows: np.ndarray) -> Table:
    """Return the table without the given empty `rows`, and take any unnamed first column as its row names."""
    return with_row_names(table.only_rows(np.delete(np.arange(table.n_rows), rows)) if len(rows) else table)


def _header_position(rows: list[list[str]], clues: Clues) -> int | None:
    """Find the header among the rows above the first answers: it has the most expected names, then the most names."""
    widest = max(sum(map(bool, cells)) for cells in rows)
    best, position = (0, 0), None
    for index, cells in enumerate(rows):
        names = _names(cells, clues)
        if not names and position is None and _heads_numbers(cells, rows[index + 1 :], clues):
            names = set(cells) - {""}
        score = (sum(loose(name) in clues.names for name in names), len(names))
        if 2 * len(names) >= widest and score > best and (score[0] or not clues.needs_name):
            best, position = score, index
        elif _has_answers(cells, clues) and sum(map(bool, cells)) >= min(3, widest):  # "Version, 1" is a title.
            break
    return position


def _heads_numbers(cells: list[str], below: list[list[str]], clues: Clues) -> bool:
    """Tell whether a row has different words above columns that hold only numbers.

    Such a row is a header even if it also has cells like answers, such as the points that each item is worth.
    """
    below = [row for row in below if len(row) == len(cells) and any(row)]
    words = {
        cell
        for column, cell in enumerate(cells)
        if number(cell) is None
        and code_of(cell) not in {*clues.options, *clues.codes}
        and all(number(row[column]) is not None for row in below)
        and sum(not is_absent(row[column]) for row in below) >= _ENOUGH_ROWS
    }
    # A first person may have a stray word or two, so fewer than three words count only beside an expected name.
    return len(words) > 2 or (len(words) > 0 and _are_names(cells, clues))


def _are_names(cells: list[str], clues: Clues) -> bool:
    return any(number(cell) is None and loose(cell) in clues.names for cell in cells)


def _names(cells: list[str], clues: Clues) -> set[str]:
    """Return the distinct names that a row would give if it were the header. A row of answers gives none."""
    present = [cell for cell in cells if not is_absent(cell)]
    if len(clues.names) > 2 and set(map(loose, present)).issuperset(clues.names):
        return set(present)
    numbers = [value for cell in present if (value := number(cell)) is not None]
    steps = [after - before for before, after in pairwise(numbers)]
    # Items may be named by numbers. Unlike answers and codes for no answer, those do not repeat.
    counts_up = len(numbers) > 1 and set(steps) == {1}
    expected = len(numbers) > 1 and all(loose(text(value)) in clues.names for value in numbers)
    distinct = len(set(numbers)) == len(numbers) and (counts_up or expected or len(numbers) >= 5)
    if distinct and not all(value in clues.options for value in numbers):
        return set(present)
    return set() if _has_answers(cells, clues) else {cell for cell in present if number(cell) is None}


def _has_answers(cells: list[str], clues: Clues) -> bool:
    return any(code_of(cell) in clues.options for cell in cells)


def _fit_header(header: list[str], width: int, ends_empty: bool) -> list[str]:
    while len(header) > width and not header[-1]:
        header = header[:-1]
    # R's write.table gives the column of row names no cell in the header.
    return ["", *header] if len(header) == width - 1 and not ends_empty else header


def _even_rows(rows: Iterable[Row], width: int, lines: list[int], label: str) -> Iterator[Sequence[Any]]:
    """Yield the rows, each with `width` cells, and append their numbers to `lines`. Comments are passed over."""
    for line, cells in rows:
        if len(cells) != width:
            if not any(map(text, cells)) or (len(cells) == 1 and cells[0].startswith("#")):
                continue
            if len(cells) < width or any(map(text, cells[width:])):
                raise InputError(
                    f"{label}, line {line}: the table has {width} columns, but this row has {len(cells)}. "
                    + (_TOO_FEW if len(cells) < width else _TOO_MANY)
                )
            cells = cells[:width]
        lines.append(line)
        yield cells
