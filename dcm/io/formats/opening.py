"""Open a file of any supported format as a Table."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from dcm.data.cell_values import Code, encode, loose
from dcm.errors import InputError
from dcm.io.formats.delimited import read_rows
from dcm.io.formats.statistical_packages import Labelled, read_r, read_spss, read_stata
from dcm.io.formats.table_layout import Clues, from_rows
from dcm.io.formats.workbooks import Sheet, read_workbook
from dcm.io.table import Table, from_memory
from dcm.messages import listing, suggestion

# A file's parts by name: frames, arrays or sheets.
Parts = dict[str, Any]


def split_path(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the sheet or R object that "book.xlsx#Sheet" names."""
    path = Path(source).expanduser()
    file, _, part = str(path).rpartition("#")
    return (Path(file), part) if Path(file).suffix.lower() in _FORMATS and not path.exists() else (path, None)


def read_file(
    source: str | os.PathLike[str],
    expected: Collection[str] = (),
    encoding: str | None = None,
    *,
    options: Collection[Code] = (),
    fits: Callable[[Table], bool] | None = None,
) -> Table:
    """`expected` column names, and `options` that are answers, help to find the header.

    Of several sheets or objects, the one is taken that `fits`: by default, that has an expected name or holds a 1.
    """
    path, wanted = split_path(source)
    read_parts, clues = _FORMATS.get(path.suffix.lower()), Clues(expected, options)
    try:
        if read_parts is None:
            return from_rows(read_rows(path, encoding, expected), str(path), clues)
        with path.open("rb"):  # so that an absent file gets the same message in every format
            parts = _parse(read_parts, path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not parts:
        raise InputError(f"{path} holds no table.")
    if wanted is not None and wanted not in parts:
        raise InputError(f"{path} has no sheet or object {wanted!r}. {suggestion(wanted, list(parts))}")
    if wanted is not None or len(parts) == 1:
        return _table(parts, wanted or next(iter(parts)), path, clues)

    fitting = []
    for name in parts:
        with suppress(InputError):
            table = _table(parts, name, path, clues)
            if fits(table) if fits else _has_any(table, expected) if expected else holds_ones(table):
                fitting.append(table)
    if len(fitting) != 1:
        raise InputError(
            f"{path} holds several tables: {listing(parts)}. Name one, as in '{path}#{next(iter(parts))}'."
        )
    return fitting[0]


def holds_ones(table: Table) -> bool:
    return bool((encode(table.take(range(len(table.names)))) == 1).any())


def _has_any(table: Table, names: Collection[str]) -> bool:
    return not set(map(loose, names)).isdisjoint(map(loose, table.names))


def _parse(read_parts: Callable[[Path], Parts], path: Path) -> Parts:
    try:
        return read_parts(path)
    except ImportError as error:
        raise InputError(
            f"{path}: this format needs the package {error.name}. Install dcm with its `files` extra, or save as CSV."
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path} cannot be read as a {path.suffix} file ({str(error).strip() or type(error).__name__}). It is "
            "damaged, of another format, or holds more than plain tables. Save the table alone, or as CSV."
        ) from None


def _table(parts: Parts, name: str, path: Path, clues: Clues) -> Table:
    part, label = parts[name], f"{path}#{name}" if len(parts) > 1 else str(path)
    if isinstance(part, Sheet):
        table = from_rows(enumerate(part.rows, 1), label, clues)
        table.has_unstored = part.has_unstored
    elif isinstance(part, Labelled):
        table = from_memory(part.frame, label)
        table.value_labels = part.value_labels
    else:
        table = from_memory(part, label, clues.names)
    return table


def _with_pandas(reader: str) -> Callable[[Path], Parts]:
    def read(path: Path) -> Parts:
        import pandas as pd

        return {"": getattr(pd, reader)(path)}

    return read


_FORMATS: dict[str, Callable[[Path], Parts]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".rdata", ".rda", ".rds"], read_r),
    **dict.fromkeys([".sav", ".zsav"], read_spss),
    ".dta": read_stata,
    ".parquet": _with_pandas("read_parquet"),
    ".feather": _with_pandas("read_feather"),
}
