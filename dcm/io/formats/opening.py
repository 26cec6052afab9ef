"""Open a file of any supported format as a `Table`, and choose among its sheets or objects."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dcm.data.cell_values import encode, loose
from dcm.errors import InputError
from dcm.io.formats.arrow_files import read_feather, read_parquet
from dcm.io.formats.delimited import read_delimited
from dcm.io.formats.parts import Part
from dcm.io.formats.r_files import read_r
from dcm.io.formats.statistical_packages import read_sas, read_sas_transport, read_spss, read_stata
from dcm.io.formats.table_layout import Clues
from dcm.io.formats.workbooks import read_workbook
from dcm.io.table import Table
from dcm.messages import listing, suggestion

# A file with any other extension is read as delimited text.
FORMATS: dict[str, Callable[[Path], dict[str, Part]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".rdata", ".rda", ".rds"], read_r),
    **dict.fromkeys([".sav", ".zsav"], read_spss),
    ".sas7bdat": read_sas,
    ".xpt": read_sas_transport,
    ".dta": read_stata,
    ".parquet": read_parquet,
    ".feather": read_feather,
}


def split_path(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split a name such as "book.xlsx#Sheet" into the file and the sheet or R object."""
    path = Path(source).expanduser()
    file, _, part = str(path).rpartition("#")
    return (Path(file), part) if Path(file).suffix.lower() in FORMATS and not path.exists() else (path, None)


def read_file(
    source: str | os.PathLike[str],
    expected: Collection[str] = (),
    encoding: str | None = None,
    *,
    clues: Clues | None = None,
    fits: Callable[[Table], bool] | None = None,
) -> Table:
    """Open a file as a table. The `expected` column names, and any further `clues`, help to find its header.

    Of several sheets or objects, the only one that `fits` is taken. By default a table fits if it has an expected name
    or, where none is expected, if it holds a 1.
    """
    path, wanted = split_path(source)
    read_parts, clues = FORMATS.get(path.suffix.lower()), (clues or Clues())._replace(names=expected)
    try:
        path.open("rb").close()  # An absent file gets the same message in every format.
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if read_parts is None:
        return read_delimited(path, encoding, clues)
    with _explained_failures(path):
        parts = read_parts(path)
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


def _table(parts: dict[str, Part], name: str, path: Path, clues: Clues) -> Table:
    with _explained_failures(path):
        table = parts[name](f"{path}#{name}" if len(parts) > 1 else str(path), clues)
    # Some formats read their columns only now, and may find the file damaged then.
    table.take, table.preload = _explained_failures(path)(table.take), _explained_failures(path)(table.preload)
    table.take_one = table.take_one and _explained_failures(path)(table.take_one)
    return table


@contextmanager
def _explained_failures(path: Path) -> Iterator[None]:
    """Turn a failure of the library that reads a format into a message about the file."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"{path}: this format needs the package {error.name}. Install dcm with its `files` extra, or save as CSV."
        ) from None
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(
            f"{path} cannot be read as a {path.suffix} file ({str(error).strip() or type(error).__name__}). It is "
            "damaged, of another format, or holds more than plain tables. Save the table alone, or as CSV."
        ) from None
