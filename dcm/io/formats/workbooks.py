"""Read the sheets of an Excel or OpenDocument workbook.

The library calamine reads merged cells and uncomputed formulas as empty, which would pass for missing answers. Such
cells are therefore found here and replaced by `Unstored`, and using one is refused.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from dcm.data.cell_values import Unstored, text
from dcm.io.formats.parts import Part
from dcm.io.formats.table_layout import Clues, from_rows
from dcm.io.table import Table

_MERGED = "this cell is merged with others, so it has no value of its own. Unmerge them, and fill in each."
_FORMULA = Unstored(
    "this cell has a formula whose value was never computed. Open the workbook in Excel or LibreOffice, "
    "recalculate and save it.",
    "NA",
)

Cell = tuple[int, int]  # A cell is its row and column, counted from 0.


class _Sheet(NamedTuple):
    rows: list[list[Any]]  # They start at the top of the sheet, so that messages give the numbers that the user sees.
    has_unstored: bool

    def table(self, label: str, clues: Clues) -> Table:
        table = from_rows(enumerate(self.rows, 1), label, clues)
        table.has_unstored = self.has_unstored
        return table


class _Gaps(NamedTuple):
    """This lists the cells of a sheet that store no value of their own: uncomputed formulas, and merged cells."""

    formulas: list[Cell]
    merged: list[tuple[Cell, Cell]]  # Each range is its first and its last cell.


def read_workbook(path: Path) -> dict[str, Part]:
    from python_calamine import CalamineWorkbook

    suffix = path.suffix.lower()
    sheets: dict[str, Part] = {}
    with CalamineWorkbook.from_path(path) as book:
        found = dict(_xlsx_gaps(path) if suffix in (".xlsx", ".xlsm") else _ods_gaps(path) if suffix == ".ods" else ())
        for name in book.sheet_names:
            sheet, gaps = (
                book.get_sheet_by_name(name, load_merged_cells=suffix != ".ods"),
                found.get(name, _Gaps([], [])),
            )
            if sheet.start and sheet.height:
                merged = gaps.merged if suffix == ".ods" else sheet.merged_cell_ranges
                rows = _values(sheet)
                marks = dict.fromkeys(gaps.formulas, _FORMULA) | dict(_merged_marks(rows, merged))
                sheets[name] = _Sheet(_without_margin(_marked(rows, marks), sheet.start[1]), bool(marks)).table
    return sheets


def _values(sheet: Any) -> list[list[Any]]:
    """Return a sheet's rows. An error such as #REF! becomes its text, as it would in a CSV file."""
    from python_calamine import CellError

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [
        [cell.value if type(cell) is CellError else cell for cell in row] if CellError in map(type, row) else row
        for row in rows
    ]


def _merged_marks(rows: list[list[Any]], merged: list[tuple[Cell, Cell]]) -> Iterator[tuple[Cell, Unstored]]:
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]) and (shown := text(rows[top][left])):
            # A header's name may span two rows, but a title that spans columns names none of them.
            for row, column in product(range(top, bottom + 1), range(left, min(right + 1, len(rows[top])))):
                if (row, column) != (top, left):
                    yield (row, column), Unstored(_MERGED, shown if column == left else "")


def _marked(rows: list[list[Any]], marks: dict[Cell, Unstored]) -> list[list[Any]]:
    if marks:
        height, width = (max(size, *(cell[axis] + 1 for cell in marks)) for axis, size in enumerate(_shape(rows)))
        rows = [row + [""] * (width - len(row)) for row in rows + [[]] * (height - len(rows))]
        for (row, column), mark in marks.items():
            rows[row][column] = mark
    return rows


def _shape(rows: list[list[Any]]) -> tuple[int, int]:
    return len(rows), len(rows[0])


def _without_margin(rows: list[list[Any]], margin: int) -> list[list[Any]]:
    margin = next((column for column in range(margin) if any(row[column] != "" for row in rows)), margin)
    return [row[margin:] for row in rows] if margin else rows


def _xlsx_gaps(path: Path) -> Iterator[tuple[str, _Gaps]]:
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.attrib["Target"].removeprefix("/").removeprefix("xl/") for link in links}
        stale = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in book.iterfind("{*}calcPr"))
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            content = archive.read("xl/" + targets[_attribute(sheet, "id")])
            if b"/f>" in content or b":f>" in content:
                yield sheet.attrib["name"], _Gaps(_uncomputed(ElementTree.fromstring(content), stale), [])


def _uncomputed(sheet: ElementTree.Element, stale: bool) -> list[Cell]:
    values: dict[Cell, str | None] = {}
    row = -1
    for line in sheet.iterfind("{*}sheetData/{*}row"):
        row, column = int(line.get("r", row + 2)) - 1, -1
        for cell in line:
            letters = cell.get("r", "").rstrip("0123456789")
            column = sum((ord(c) - 64) * 26**i for i, c in enumerate(letters[::-1])) - 1 if letters else column + 1
            if cell.find("{*}f") is not None:
                value = cell.findtext("{*}v")
                values[row, column] = value if value or cell.get("t") == "str" else None
    # Some libraries store 0 for every formula, and ask the spreadsheet to compute them on opening.
    placeholders = stale and set(values.values()) <= {"0", None}
    return [cell for cell, value in values.items() if value is None or placeholders]


def _ods_gaps(path: Path) -> Iterator[tuple[str, _Gaps]]:
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned=" not in content and b":formula=" not in content:
        return
    for sheet in ElementTree.fromstring(content).iterfind(".//{*}table"):
        gaps, row = _Gaps([], []), 0
        for line in sheet.iterfind(".//{*}table-row"):
            column = 0
            for cell in line:
                height, width = (int(_attribute(cell, f"number-{axis}-spanned") or 1) for axis in ("rows", "columns"))
                if height * width > 1:
                    gaps.merged.append(((row, column), (row + height - 1, column + width - 1)))
                if _attribute(cell, "formula") and not _attribute(cell, "value-type") and not len(cell):
                    gaps.formulas.append((row, column))
                column += int(_attribute(cell, "number-columns-repeated") or 1)
            row += int(_attribute(line, "number-rows-repeated") or 1)
        yield _attribute(sheet, "name"), gaps


def _attribute(element: ElementTree.Element, name: str) -> str:
    """Return the value of an XML attribute, whatever its namespace, or an empty string."""
    return next((value for key, value in element.attrib.items() if key.endswith("}" + name)), "")
