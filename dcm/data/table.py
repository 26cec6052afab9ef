"""One shape for all that the readers take in: named columns whose cells know where they came from."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcm.data.cells import text, texts
from dcm.data.wording import numbered
from dcm.errors import InputError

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

    def column(self, index: int) -> np.ndarray:
        return self.take([index])[:, 0]

    def row(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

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


def from_memory(source: Any, label: str) -> Table:
    """The table of an array, nested lists, a dict of columns, or a pandas, polars, Arrow or xarray frame."""
    if isinstance(source, list | tuple) and not any(isinstance(row, dict) for row in source[:1]):
        source = np.array(source, dtype=object)
    if isinstance(source, np.ndarray) and source.dtype.names is None:
        return from_array(source, label)
    import pandas as pd

    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if not isinstance(source, pd.DataFrame | dict | list | np.ndarray):
        raise InputError(f"{label}: expected a path, a data frame or a 2-D array, not {type(source).__name__}.")
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    except ValueError as error:
        raise InputError(f"{label}: these columns do not form a table ({error}).") from None
    return _from_frame(frame, label)


def from_array(cells: np.ndarray, label: str, header: Sequence[str] | None = None) -> Table:
    if cells.ndim != 2:
        raise InputError(f"{label}: expected a 2-D table with rows of equal length, but the shape is {cells.shape}.")
    if type(cells) is not np.ndarray:
        cells = np.where(cells.mask, None, cells.data) if np.ma.is_masked(cells) else np.asarray(cells)  # type: ignore[attr-defined, call-overload]

    def take(columns: Sequence[int]) -> np.ndarray:
        return cells if columns == range(cells.shape[1]) else cells[:, columns]

    names = numbered("V", cells.shape[1]) if header is None else tuple(header)
    return Table(label, len(cells), names, take, has_header=header is not None)


def _from_frame(frame: Any, label: str) -> Table:
    import pandas as pd

    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{label}: the columns have {frame.columns.nlevels} levels of names. Keep only one.")
    row_names = frame.index.to_numpy()
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
        has_header, labels = True, frame.columns.tolist()
    else:
        labels = frame.columns.tolist()
        has_header = labels != list(range(len(labels)))

    def take(columns: Sequence[int]) -> np.ndarray:
        return (frame if columns == range(len(labels)) else frame.take(list(columns), axis=1)).to_numpy()

    names = tuple(map(text, labels)) if has_header else numbered("V", len(labels))
    table = Table(label, len(frame), names, take, has_header, None if _only_count(row_names) else row_names)
    return with_row_names(table)


def with_row_names(table: Table) -> Table:
    """Take a first column that has no name, and differs in every row, as the rows' names."""
    if not table.names or not _ROW_NAME_HEADER.fullmatch(table.names[0]):
        return table
    first = np.array(texts(table.column(0)), dtype=object)
    if len(set(first)) == table.n_rows:
        take = table.take
        table.take = lambda columns: take([column + 1 for column in columns])
        table.names, table.row_names = table.names[1:], None if _only_count(first) else first
    return table


def _only_count(names: np.ndarray) -> bool:
    """Whether the names are 0, 1, 2, ... as in pandas, or 1, 2, 3, ... as in R."""
    if not len(names) or str(names[0]) not in ("0", "1"):
        return not len(names)
    counts = np.arange(len(names)) + int(names[0])
    return bool((names == (counts if names.dtype.kind in "iu" else counts.astype(str))).all())
