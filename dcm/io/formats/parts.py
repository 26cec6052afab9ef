"""This module defines what the reader of a file format returns, and the pieces from which such readers are built."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dcm.data.cell_values import DeclaredMissing, code_of
from dcm.io.formats.table_layout import Clues
from dcm.io.table import Table, from_memory

# A part is one sheet or object of a file. It becomes a table once it is called with the name that messages should use
# and with clues to its header. A file that holds a single table returns it under the empty name.
Part = Callable[[str, Clues], Table]
ValueLabels = Callable[[str], Mapping[Any, Any]]  # This gives the labels of a column's codes, by the column's name.


def frame_part(frame: Any, value_labels: Mapping[str, Mapping[Any, Any]] | None = None) -> Part:
    """Wrap a data frame or matrix as a function that makes a `Table` of it, as a file format's reader must return."""

    def table(label: str, clues: Clues) -> Table:
        made = from_memory(frame, label, clues.names)
        made.value_labels = lambda name: (value_labels or {}).get(name, {})
        return made

    return table


def lazy_part(
    names: Sequence[str],
    n_rows: int | None,
    read_columns: Callable[[list[str]], list[np.ndarray]],
    value_labels: ValueLabels,
) -> Part:
    """Return a function that makes a `Table` whose columns are read from the file only when first used.

    `n_rows` is None where the file's header does not state it.
    """
    loaded: dict[int, np.ndarray] = {}

    def preload(columns: Sequence[int]) -> None:
        if absent := sorted(set(columns) - loaded.keys()):
            loaded.update(zip(absent, read_columns([names[column] for column in absent]), strict=True))

    def table(label: str, clues: Clues) -> Table:
        def take(columns: Sequence[int]) -> np.ndarray:
            preload(columns)
            return np.column_stack([loaded[column] for column in columns]) if columns else np.empty((made.n_rows, 0))

        height = len(take([0])) if n_rows is None else n_rows
        made = Table(label, height, tuple(names), take, value_labels=value_labels, is_lazy=True, preload=preload)
        return made

    return table


def with_declared(values: np.ndarray, is_declared: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return a column with `DeclaredMissing` in the cells that `is_declared` marks. `codes` has the code of each."""
    if not is_declared.any():
        return values
    different, which = np.unique(codes, return_inverse=True)
    cells = values.astype(object)
    cells[is_declared] = np.array([DeclaredMissing(code_of(code)) for code in different], dtype=object)[which]
    return cells


def with_declared_ranges(values: np.ndarray, ranges: Sequence[tuple[Any, Any]]) -> np.ndarray:
    """Mark the cells that lie in SPSS's ranges of missing values. A single code is a range from itself to itself."""
    is_declared = np.zeros(len(values), dtype=bool)
    for low, high in ranges:
        is_declared |= values == low if low == high else (low <= values) & (values <= high)
    return with_declared(values, is_declared, values[is_declared])
