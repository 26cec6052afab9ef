"""Open a file of any supported format as a Table."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dcm.data.cells import encode
from dcm.data.delimited import read_rows
from dcm.data.layout import from_rows
from dcm.data.table import Table, from_memory
from dcm.data.wording import listing, suggestion
from dcm.errors import InputError

# A file's parts by name: frames, arrays, or a sheet's list of rows.
Parts = dict[str, Any]


def split_path(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the sheet or R object that "book.xlsx#Sheet" names."""
    path = Path(source).expanduser()
    file, _, part = str(path).rpartition("#")
    return (Path(file), part) if Path(file).suffix.lower() in _FORMATS and not path.exists() else (path, None)


def read_file(source: str | os.PathLike[str], expected: Collection[str] = (), encoding: str | None = None) -> Table:
    """`expected` holds column names that help to find the header, and the right sheet or object."""
    path, wanted = split_path(source)
    read_parts = _FORMATS.get(path.suffix.lower())
    try:
        if read_parts is None:
            return from_rows(read_rows(path, encoding), str(path), expected)
        with path.open("rb"):  # so that an absent file gets the same message in every format
            parts = _parse(read_parts, path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not parts:
        raise InputError(f"{path} holds no table.")
    if wanted is not None and wanted not in parts:
        raise InputError(f"{path} has no sheet or object {wanted!r}. {suggestion(wanted, list(parts))}")
    if wanted is not None or len(parts) == 1:
        return _table(parts, wanted or next(iter(parts)), path, expected)

    fitting = []
    for name in parts:
        with suppress(InputError):
            table = _table(parts, name, path, expected)
            if not set(expected).isdisjoint(table.names) if expected else _looks_binary(table):
                fitting.append(table)
    if len(fitting) != 1:
        raise InputError(
            f"{path} holds several tables: {listing(parts)}. Name one, as in '{path}#{next(iter(parts))}'."
        )
    return fitting[0]


def _parse(read_parts: Callable[[Path], Parts], path: Path) -> Parts:
    try:
        return read_parts(path)
    except ImportError as error:
        raise InputError(
            f"{path}: this format needs the package {error.name}. Install dcm with its `files` extra, or save as CSV."
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path} cannot be read as a {path.suffix} file: {error}") from None


def _table(parts: Parts, name: str, path: Path, expected: Collection[str]) -> Table:
    label = f"{path}#{name}" if len(parts) > 1 else str(path)
    if isinstance(parts[name], list):
        return from_rows(enumerate(parts[name], 1), label, expected)
    return from_memory(parts[name], label)


def _looks_binary(table: Table) -> bool:
    return bool((encode(table.take(range(len(table.names)))) == 1).any())


def _workbook(path: Path) -> Parts:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        # Empty rows at the top stay, so that messages give the row numbers that the user sees.
        return {
            sheet.name: [[]] * sheet.start[0] + sheet.to_python() for sheet in sheets if sheet.start and sheet.height
        }


def _r_objects(path: Path) -> Parts:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of R classes that it reads as their plain contents
        return dict(_r_tables("", rdata.read_rds(path) if path.suffix.lower() == ".rds" else rdata.read_rda(path)))


def _r_tables(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _r_tables(f"{name}${key}" if name else str(key), member)
    elif getattr(value, "ndim", None) == 2:
        yield name, value.to_pandas().rename_axis(index=None, columns=None) if hasattr(value, "dims") else value


def _spss(path: Path) -> Parts:
    import pyreadstat

    return {"": pyreadstat.read_sav(str(path))[0]}


def _with_pandas(reader: str, **options: Any) -> Callable[[Path], Parts]:
    def read(path: Path) -> Parts:
        import pandas as pd

        return {"": getattr(pd, reader)(path, **options)}

    return read


_FORMATS: dict[str, Callable[[Path], Parts]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".rdata", ".rda", ".rds"], _r_objects),
    **dict.fromkeys([".sav", ".zsav"], _spss),
    ".dta": _with_pandas("read_stata", convert_categoricals=False),
    ".parquet": _with_pandas("read_parquet"),
    ".feather": _with_pandas("read_feather"),
}
