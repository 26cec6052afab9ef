"""One shape for all that the readers take in: named columns whose cells know where they came from."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcm.data.cell_values import Unstored, text, texts
from dcm.errors import InputError
from dcm.messages import numbered

_ROW_NAME_HEADER = re.compile(r"|Unnamed: 0")  # R's and pandas' CSV files, and pandas' reading of them


@dataclass
class Table:
    source: str  # how messages name it
    n_rows: int
    names: tuple[str, ...]  # V1, V2, ... where there is no header
    take: Callable[[Sequence[int]], np.ndarray]  # the 2-D cells of some columns
    has_header: bool = True
    row_names: np.ndarray | None = None  # None also where they only count the rows
    lines: np.ndarray | None = None  # each row's number in a text file or a sheet
    empty_rows: np.ndarray | None = None  # in those, the rows whose cells are all empty
    positions: np.ndarray | None = None  # each row's index in the source, where rows were left out
    has_unstored: bool = False  # whether any cell may be `Unstored`
    value_labels: Callable[[str], Mapping[Any, Any]] = lambda _: {}  # SPSS's and Stata's, by a column's name

    def column(self, index: int) -> np.ndarray:
        return self.take([index])[:, 0]

    def cells(self, columns: Sequence[int]) -> np.ndarray:
        """Like `take`, for the columns that we use: there, a cell whose value the file does not hold is refused."""
        cells = self.take(columns)
        for index, cell in enumerate(cells.flat if self.has_unstored else ()):
            if isinstance(cell, Unstored):
                row, column = divmod(index, len(columns))
                raise InputError(f"{self.place(row, columns[column])}: {cell.cause}")
        return cells

    def only_rows(self, kept: np.ndarray) -> Table:
        return replace(
            self,
            n_rows=len(kept),
            take=lambda columns: self.take(columns)[kept],
            row_names=None if self.row_names is None else self.row_names[kept],
            lines=None if self.lines is None else self.lines[kept],
            empty_rows=None,
            positions=kept if self.positions is None else self.positions[kept],
        )

    def row(self, row: int) -> str:
        if self.lines is not None:
            return f"line {self.lines[row]}"
        return f"row {(row if self.positions is None else self.positions[row]) + 1}"

    def place(self, row: int, column: int) -> str:
        name = repr(self.names[column]) if self.has_header and self.names[column] else column + 1
        return f"{self.source}, {self.row(row)}, column {name}"

    def check_decoded(self, labels: Iterable[str]) -> None:
        """Bytes of another encoding do harm only in the names and labels that we use, so only those are refused."""
        if garbled := next((label for label in labels if "\ufffd" in label), None):
            raise InputError(
                f"{self.source}: {garbled!r} has characters that are not in the expected encoding (UTF-8 by default). "
                "Save the file as CSV UTF-8, or give the `encoding` option, such as cp1252 (Western Windows) or gbk."
            )


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def from_memory(source: Any, label: str, expected: Collection[str] = ()) -> Table:
    """The table of an array, nested lists, a dict of columns, or a pandas, polars, Arrow or xarray frame.

    A Series, or a dict of single values, is one row. Columns 0, 1, 2, ... have no names, unless those are `expected`.
    """
    if isinstance(source, list | tuple) and not any(isinstance(row, dict) for row in source[:1]):
        source = np.array(source, dtype=object)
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
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"{label}: these columns do not form a table ({error}).") from None
    return _from_frame(frame, label, expected)


def from_array(cells: np.ndarray, label: str, header: Sequence[str] | None = None) -> Table:
    if cells.ndim != 2:
        raise InputError(f"{label}: expected a 2-D table with rows of equal length, but the shape is {cells.shape}.")
    if type(cells) is not np.ndarray:
        cells = unmasked(cells)

    def take(columns: Sequence[int]) -> np.ndarray:
        return cells if columns == range(cells.shape[1]) else cells[:, columns]

    names = numbered("V", cells.shape[1]) if header is None else tuple(header)
    return Table(label, len(cells), names, take, has_header=header is not None)


def unmasked(values: Any) -> np.ndarray:
    """A plain array, with None for what was masked."""
    return np.where(values.mask, np.array(None), values.data) if np.ma.is_masked(values) else np.asarray(values)


def _from_frame(frame: Any, label: str, expected: Collection[str]) -> Table:
    import pandas as pd

    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{label}: the columns have {frame.columns.nlevels} levels of names. Keep only one.")
    row_names = frame.index.to_numpy()
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
        has_header, labels = True, frame.columns.tolist()
    else:
        labels = frame.columns.tolist()
        has_header = labels != list(range(len(labels))) or set(map(str, labels)) == set(expected)

    def take(columns: Sequence[int]) -> np.ndarray:
        return (frame if columns == range(len(labels)) else frame.take(list(columns), axis=1)).to_numpy()

    names = tuple(map(text, labels)) if has_header else numbered("V", len(labels))
    # An index of 1, 2, 3, ... is kept, or a join with our tables would be off by one.
    table = Table(label, len(frame), names, take, has_header, None if only_count(row_names, "0") else row_names)
    return with_row_names(table)


def with_row_names(table: Table) -> Table:
    """Take a first column that has no name, and differs in every row, as the rows' names."""
    if not table.names or not _ROW_NAME_HEADER.fullmatch(table.names[0]):
        return table
    first = np.array(texts(table.cells([0])[:, 0]), dtype=object)
    if len(set(first)) == table.n_rows:
        take = table.take
        table.take = lambda columns: take([column + 1 for column in columns])
        table.names, table.row_names = table.names[1:], None if only_count(first) else first
    return table


def only_count(names: np.ndarray, starts: Collection[str] = ("0", "1")) -> bool:
    """Whether the names are 0, 1, 2, ... as in pandas, or 1, 2, 3, ... as in R."""
    if not len(names) or str(names[0]) not in tuple(starts):
        return not len(names)
    counts = np.arange(len(names)) + int(names[0])
    return bool((names == counts if names.dtype.kind in "iu" else names.astype(str) == counts.astype(str)).all())
