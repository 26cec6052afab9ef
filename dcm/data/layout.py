"""Find the table in the rows of a text file or a sheet: below any title, with or without a header."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from dcm.data.cells import is_absent, number, text
from dcm.data.table import Table, from_array, with_row_names
from dcm.errors import InputError

HEAD_ROWS = 60  # the header is looked for among these

Row = tuple[int, Sequence[Any]]  # its line number and its cells


def from_rows(rows: Iterator[Row], label: str, expected: Collection[str]) -> Table:
    """`expected` holds names that the header probably has."""
    head = list(islice(rows, HEAD_ROWS))
    typed = [[text(cell) for cell in cells] for _, cells in head]
    if not any(map(any, typed)):
        raise InputError(f"{label} is empty.")
    at = _header_position(typed, expected)
    start = 0 if at is None else at + 1
    filled = [cells for cells in typed[start:] if any(cells)]
    if not filled:
        raise InputError(f"{label} has a header and no rows below it.")
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    header = None
    if at is None:
        while len(typed[start]) != width and not _has_answers(typed[start]):
            start += 1
    else:
        header = _fit_header(typed[at], width, ends_empty=not any(cells[-1] for cells in filled))
        width = len(header)

    lines: list[int] = []
    body = _even_rows(chain(head[start:], rows), width, lines, label)
    cells = np.fromiter(chain.from_iterable(body), dtype=object).reshape(-1, width)
    if header is not None:
        used = [column for column, name in enumerate(header) if name or (cells[:, column] != "").any()]
        if len(used) < width:
            cells, header = cells[:, used], [header[column] for column in used]
    empty = np.flatnonzero(cells[:, 0] == "")
    empty = empty[(cells[empty] == "").all(axis=1)]
    table = from_array(cells, label, header)
    table.lines, table.empty_rows = np.array(lines), empty
    return table


def without_rows(table: Table, rows: np.ndarray) -> Table:
    """Leave out empty rows, once the caller knows which of them cannot be persons."""
    if len(rows) and table.lines is not None:
        take, kept = table.take, np.delete(np.arange(table.n_rows), rows)
        table.take = lambda columns: take(columns)[kept]
        table.n_rows, table.lines = len(kept), table.lines[kept]
    return with_row_names(table) if table.lines is not None else table


def _header_position(rows: list[list[str]], expected: Collection[str]) -> int | None:
    """The row above the first answers that has the most expected names, and then the most names of any kind."""
    widest = max(sum(map(bool, cells)) for cells in rows)
    best, position = (0, 0), None
    for index, cells in enumerate(rows):
        names = _names(cells, expected)
        score = (sum(name in expected for name in names), len(names))
        if 2 * len(names) >= widest and score > best:
            best, position = score, index
        elif _has_answers(cells) and sum(map(bool, cells)) >= min(3, widest):  # shorter may be "Version, 1"
            break
    return position


def _names(cells: list[str], expected: Collection[str]) -> set[str]:
    """The distinct names in a row, were it the header. A row of answers has none."""
    present = [cell for cell in cells if not is_absent(cell)]
    numbers = [value for cell in present if (value := number(cell)) is not None]
    steps = [after - before for before, after in pairwise(numbers)]
    # Items may be named by numbers. Unlike answers and codes for no answer, those do not repeat.
    counts_up = len(numbers) > 1 and numbers[-1] > 1 and set(steps) == {1}
    if counts_up or len(set(numbers)) == len(numbers) >= 5 or (len(expected) > 2 and set(present) >= set(expected)):
        return set(present)
    return set() if _has_answers(cells) else {cell for cell in present if number(cell) is None}


def _has_answers(cells: list[str]) -> bool:
    return any(number(cell) in (0, 1) for cell in cells)


def _fit_header(header: list[str], width: int, ends_empty: bool) -> list[str]:
    while len(header) > width and not header[-1]:
        header = header[:-1]
    # R's write.table gives the column of row names no cell in the header.
    return ["", *header] if len(header) == width - 1 and not ends_empty else header


def _even_rows(rows: Iterable[Row], width: int, lines: list[int], label: str) -> Iterator[Sequence[Any]]:
    for line, cells in rows:
        if len(cells) != width:
            if not any(map(text, cells)) or (len(cells) == 1 and cells[0].startswith("#")):
                continue
            if len(cells) < width or any(map(text, cells[width:])):
                raise InputError(
                    f"{label}, line {line}: the table has {width} columns, but this row has {len(cells)}. "
                    "Every row needs a cell for each column, with NA for a missing answer."
                )
            cells = cells[:width]
        lines.append(line)
        yield cells
