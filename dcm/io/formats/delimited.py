"""Split a text file into rows of cells, at commas, semicolons, tabs, bars or spaces."""

from __future__ import annotations

import bz2
import codecs
import csv
import gzip
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import webencodings

from dcm.data.cell_values import CodedCells, loose, number
from dcm.errors import InputError
from dcm.io.formats.table_layout import HEAD_ROWS, Clues, Row, from_rows
from dcm.io.table import Table
from dcm.messages import numbered

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
# Spaces also occur within names and beside other separators, so they win only by a wide margin.
_SEPARATOR_WEIGHTS = {",": 2, ";": 2, "\t": 2, "|": 2, " ": 1}
_MARK = re.compile(r"[,;\t|]")
_FEWEST_FOR_ARROW = 1 << 21  # With fewer characters, Arrow saves too little to pay for its import.
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of a file, which may be compressed.

    A byte-order mark decides the encoding. Without one it is `encoding`, or UTF-8. Undecodable bytes become U+FFFD.
    """
    name = encoding or "utf-8"
    try:
        codec = webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise InputError(f"encoding: {name!r} is not known. Examples are utf-8, cp1252 and gbk.") from None
    try:
        content = _DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read as a {path.suffix} file ({error}).") from None
    return webencodings.decode(content, codec)[0]


def read_delimited(path: Path, encoding: str | None, clues: Clues) -> Table:
    """Read the table in a text file. The column names among the `clues` help to find the separator."""
    content = read_text(path, encoding)
    if "\0" in content:
        raise InputError(
            f"{path} has NUL bytes, so it is not a text table. If it is UTF-16 without a byte-order mark, give the "
            "`encoding` option (utf-16-le or utf-16-be). Other formats are known by their extensions, and an archive "
            "must be unpacked. If dcm does not read this format, save the table as CSV."
        )
    head = [line for line in islice(_lines(content), HEAD_ROWS) if 1 < len(line) < csv.field_size_limit()]
    names = set(map(loose, clues.names))
    separator = max(_SEPARATOR_WEIGHTS, key=lambda mark: _merit(head, mark, names))
    return from_rows(_rows(content, separator, path), str(path), clues, partial(_plain_columns, content, separator))


def _rows(content: str, separator: str, path: Path) -> Iterator[Row]:
    """Yield each row with its line number."""
    # The reader is strict, because an unclosed quote would otherwise swallow the persons below it.
    reader = _reader(_lines(content), separator, strict=True)
    line = 1
    try:
        for cells in reader:
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unclosed or out of place ({error}).") from None


def _plain_columns(content: str, separator: str, first_line: int, width: int) -> list[CodedCells] | None:
    """Split a long text from a line on into columns, several times as quickly as `_rows`, and with the same cells.

    The result is None unless every line has `width` cells, and no quoted cell holds a separator or a line break.
    """
    if len(content) < _FEWEST_FOR_ARROW or separator == " " or width == 1:
        return None
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    start, names = next(islice(_LINE.finditer(content), first_line - 1, None)).start(), numbered("V", width)
    n_lines = content.rstrip("\r\n").count("\n", start) + 1
    try:
        columns = arrow_csv.read_csv(
            pa.py_buffer(content.encode())[len(content[:start].encode()) :],
            arrow_csv.ReadOptions(use_threads=False, block_size=1 << 22, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, quote_char=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))),
        ).columns
        if len(columns[0]) != n_lines:  # Arrow has passed over empty lines, so the rows' line numbers are not known.
            return None
        return [_unquoted(columns.pop(0).combine_chunks(), separator) for _ in names]
    except (ValueError, csv.Error):
        return None
    finally:
        pa.default_memory_pool().release_unused()


def _unquoted(column: Any, separator: str) -> CodedCells:
    """Read each distinct text in an Arrow column as a cell. A quotation mark that is out of place raises an error."""
    typed = column.dictionary.to_pylist()
    values = np.array([own[0] if own else "" for own in _reader(typed, separator, strict=True)], dtype=object)
    if len(values) != len(typed):
        raise csv.Error("a quotation goes on in another cell")
    return CodedCells(column.indices.to_numpy().astype(np.min_scalar_type(len(values)))[:, None], values)


def _lines(content: str) -> Iterator[str]:
    return (match[1].strip(" ") + "\n" for match in _LINE.finditer(content))


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _merit(lines: list[str], separator: str, names: set[str]) -> tuple[bool, bool, int]:
    """Rate how well a separator splits a text file's first `lines`, as a tuple that is larger for a better one.

    It says whether the expected column `names` appear, whether all lines get equally many cells, and how many cells
    hold no other separator.
    """
    rows = [cells for line in lines for cells in _reader([line], separator) if len(cells) > 1]
    even = Counter(map(len, rows)).most_common(1)
    whole = sum(not _MARK.search(cell) or number(cell) is not None for cells in rows for cell in cells)
    headed = separator != " " and any(len(names.intersection(map(loose, cells))) > 1 for cells in rows[:5])
    return headed, bool(whole) and even[0][1] == len(lines), _SEPARATOR_WEIGHTS[separator] * whole
