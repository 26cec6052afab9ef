"""`Table` is the one form into which files, frames and arrays are turned. It can name any cell for a message."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcm.data.cell_values import Cells, CodedCells, Unstored, text, texts
from dcm.errors import InputError
from dcm.messages import numbered

_ROW_NAME_HEADER = re.compile(r"|Unnamed: 0")  # R and pandas head a column of row names in these ways.
_MOST_PLAIN_CELLS = 1 << 20  # A larger matrix of answers is not built from 8 bytes for each cell.


@dataclass
class Table:
    """This holds named columns of raw cells from a file, frame or array, and knows where each row came from.

    Attributes
    ----------
    source
        The name by which messages call the table.
    names
        The columns' names, which are V1, V2, ... where there is no header.
    take
        A function that returns the 2-D cells of some columns.
    row_names
        The rows' own names. They are None if there are none, or if they only count the rows.
    lines
        Each row's line number, for a text file or a sheet.
    empty_rows
        The rows of a text file or sheet whose cells are all empty, until the caller has dealt with them.
    positions
        Each row's index in the source, once rows have been left out.
    has_unstored
        Whether any cell may be `Unstored`.
    value_labels
        A function that returns the labels which SPSS or Stata give a column's codes, by the column's name.
    is_lazy
        Whether columns are read from the file only when they are taken, so that taking an unused one has a cost.
    preload
        A function that reads several columns in one pass over the file, before they are taken one by one.
    take_one
        Where each column is stored apart, a function that returns the (N, 1) cells of one in the form that they have.
    """

    source: str
    n_rows: int
    names: tuple[str, ...]
    take: Callable[[Sequence[int]], np.ndarray]
    has_header: bool = True
    row_names: np.ndarray | None = None
    lines: np.ndarray | None = None
    empty_rows: np.ndarray | None = None
    positions: np.ndarray | None = None
    has_unstored: bool = False
    value_labels: Callable[[str], Mapping[Any, Any]] = lambda _: {}
    is_lazy: bool = False
    preload: Callable[[Sequence[int]], None] = lambda _: None
    take_one: Callable[[int], Cells] | None = None

    @property
    def is_bare_array(self) -> bool:
        """Tell whether the table came from an array in memory, which holds nothing but answers."""
        return self.lines is None and not self.has_header

    def column(self, index: int) -> np.ndarray:
        return self.take([index])[:, 0]

    def cells(self, columns: Sequence[int]) -> np.ndarray:
        """Return the cells of columns that are used, and refuse any whose value the file does not store."""
        cells = self.take(columns)
        for index, cell in enumerate(cells.flat if self.has_unstored else ()):
            if isinstance(cell, Unstored):
                row, column = divmod(index, len(columns))
                raise InputError(f"{self.place(row, columns[column])}: {cell.cause}")
        return cells

    def answer_cells(self, columns: Sequence[int]) -> Cells:
        """Return the cells of the items' columns. A large table gives them in a form that takes about a byte each."""
        if self.take_one is not None and self.n_rows * len(columns) > _MOST_PLAIN_CELLS:
            return CodedCells.of(map(self.take_one, columns), (self.n_rows, len(columns)))
        return self.cells(columns)

    def only_rows(self, kept: np.ndarray) -> Table:
        take_one = self.take_one
        return replace(
            self,
            n_rows=len(kept),
            take=lambda columns: self.take(columns)[kept],
            take_one=None if take_one is None else lambda column: take_one(column)[kept],
            row_names=None if self.row_names is None else self.row_names[kept],
            lines=None if self.lines is None else self.lines[kept],
            empty_rows=None,
            positions=kept if self.positions is None else self.positions[kept],
        )

    def only_columns(self, kept: Sequence[int]) -> Table:
        take_one = self.take_one
        return replace(
            self,
            names=tuple(self.names[column] for column in kept),
            take=lambda columns: self.take([kept[column] for column in columns]),
            take_one=None if take_one is None else lambda column: take_one(kept[column]),
            preload=lambda columns: self.preload([kept[column] for column in columns]),
        )

    def row_numbers(self) -> np.ndarray:
        """Return the number by which the user knows each row: its line in a file, or else its place from 1."""
        if self.lines is not None:
            return self.lines
        return (np.arange(self.n_rows) if self.positions is None else self.positions) + 1

    def row(self, row: int) -> str:
        """Name a row for a message."""
        return f"{'row' if self.lines is None else 'line'} {self.row_numbers()[row]}"

    def place(self, row: int, column: int) -> str:
        """Name a cell for a message."""
        name = repr(self.names[column]) if self.has_header and self.names[column] else column + 1
        return f"{self.source}, {self.row(row)}, column {name}"

    def check_decoded(self, labels: Iterable[str]) -> None:
        """Refuse labels with bytes of another encoding. Such bytes do no harm in cells that are never used."""
        if garbled := next((label for label in labels if "\ufffd" in label), None):
            raise InputError(
                f"{self.source}: {garbled!r} has characters that are not in the expected encoding (UTF-8 by default). "
                "Save the file as CSV UTF-8, or give the `encoding` option, such as cp1252 (Western Windows) or gbk."
            )


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def from_memory(source: Any, label: str, expected: Collection[str] = ()) -> Table:
    """Make a table of an array, nested lists, a dict of columns, or a pandas, polars, Arrow or xarray frame.

    A Series, or a dict of single values, is one row. Columns 0, 1, 2, ... have no names, unless those are `expected`.
    """
    if isinstance(source, list | tuple):
        source = _from_rows(source)
    if isinstance(source, np.ndarray) and source.dtype.names is None:
        return from_array(source, label)
    import pandas as pd

    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if isinstance(source, pd.Series):
        source = source.to_frame().T
    elif isinstance(source, dict) and source and not any(map(pd.api.types.is_list_like, source.values())):
        source = [source]
    if not isinstance(source, pd.DataFrame | dict | list | np.ndarray):
        raise InputError(f"{label}: expected a path, a data frame or a 2-D array, not {type(source).__name__}.")
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(_columns_of(source))
    except ValueError as error:
        raise InputError(f"{label}: these columns do not form a table ({error}).") from None
    return from_frame(frame, label, expected)


def _columns_of(source: Any) -> Any:
    """Turn a structured array into a dict of its columns, because pandas would drop its mask."""
    return {name: unmasked(source[name]) for name in source.dtype.names} if isinstance(source, np.ndarray) else source


def _from_rows(rows: Sequence[Any]) -> Any:
    """Turn a list of rows into an array, or into a list of dicts if the rows label their cells."""
    if rows and all(hasattr(row, "keys") for row in rows):
        return [dict(row) for row in rows]
    cells = np.array([unmasked(row) if np.ma.isMaskedArray(row) else row for row in rows], dtype=object)
    if type(np.ma.masked) in set(map(type, cells.flat)):  # Iterating over a masked array leaves this in a list.
        cells[np.frompyfunc(lambda cell: cell is np.ma.masked, 1, 1)(cells).astype(bool)] = None
    return cells


def from_array(cells: np.ndarray, label: str, header: Sequence[str] | None = None) -> Table:
    if cells.ndim != 2:
        raise InputError(f"{label}: expected a 2-D table with rows of equal length, but the shape is {cells.shape}.")
    if type(cells) is not np.ndarray:
        cells = unmasked(cells)

    def take(columns: Sequence[int]) -> np.ndarray:
        return cells if columns == range(cells.shape[1]) else cells[:, columns]

    names = numbered("V", cells.shape[1]) if header is None else tuple(header)
    return Table(label, len(cells), names, take, has_header=header is not None)


def from_columns(columns: Sequence[CodedCells], label: str, header: Sequence[str] | None) -> Table:
    """Make a table of (N, 1) columns."""

    def take(chosen: Sequence[int]) -> np.ndarray:
        cells = np.empty((len(chosen), len(columns[0])), dtype=object)
        for place, column in enumerate(chosen):
            cells[place] = columns[column][:, 0]
        return cells.T

    names = numbered("V", len(columns)) if header is None else tuple(header)
    return Table(label, len(columns[0]), names, take, has_header=header is not None, take_one=columns.__getitem__)


def unmasked(values: Any) -> np.ndarray:
    """Return a plain array, with None in place of every masked value."""
    return np.where(values.mask, np.array(None), values.data) if np.ma.is_masked(values) else np.asarray(values)


def from_frame(frame: Any, label: str, expected: Collection[str], read: Callable[[int], Any] | None = None) -> Table:
    """Make a table of a pandas frame. A named index becomes the first column.

    With `read`, the frame supplies only the labels of its rows and columns, and `read(k)` gives column k as a Series.
    """
    import pandas as pd

    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{label}: the columns have {frame.columns.nlevels} levels of names. Keep only one.")
    row_names, n_own = frame.index.to_numpy(), frame.shape[1]
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
        has_header, labels = True, frame.columns.tolist()
    else:
        labels = frame.columns.tolist()
        has_header = labels != list(range(len(labels))) or set(map(str, labels)) == set(expected)

    def take(columns: Sequence[int]) -> np.ndarray:
        if read is not None and len(columns):
            first = len(labels) - n_own
            parts = [frame.iloc[:, k].reset_index(drop=True) if k < first else read(k - first) for k in columns]
            return pd.concat(parts, axis=1, ignore_index=True).to_numpy()
        return (frame if columns == range(len(labels)) else frame.take(list(columns), axis=1)).to_numpy()

    names = tuple(map(text, labels)) if has_header else numbered("V", len(labels))
    # An index of 1, 2, 3, ... is kept, or a join with our tables would be off by one.
    kept_names = None if only_count(row_names, "0") else row_names
    return with_row_names(Table(label, len(frame), names, take, has_header, kept_names, take_one=lambda k: take([k])))


def with_row_names(table: Table) -> Table:
    """Take a first column that has no name, and differs in every row, as the rows' names."""
    if not table.names or not _ROW_NAME_HEADER.fullmatch(table.names[0]):
        return table
    first = np.array(texts(table.cells([0])[:, 0]), dtype=object)
    if len(set(first)) == table.n_rows:
        return replace(table.only_columns(range(1, len(table.names))), row_names=None if only_count(first) else first)
    return table


def only_count(names: np.ndarray, starts: Collection[str] = ("0", "1")) -> bool:
    """Tell whether the names are 0, 1, 2, ... as in pandas, or 1, 2, 3, ... as in R."""
    if not len(names) or str(names[0]) not in tuple(starts):
        return not len(names)
    counts = np.arange(len(names)) + int(names[0])
    return bool((names == counts if names.dtype.kind in "iu" else names.astype(str) == counts.astype(str)).all())
