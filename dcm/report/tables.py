"""One table, written as HTML, CSV or LaTeX. In each, text that came from a user stays text.

pandas' Styler is no substitute: it takes 20 times as long, and leaves <, >, | and [ as they are in LaTeX.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from dcm.report.latex import latex_table, latex_text

_BLANK = "–"


@dataclass(frozen=True)
class ReportTable:
    """A table of a report, which holds a frame whose index is ignored.

    A column may be named by a tuple. Its last part is then the column's own heading, and the others stand above that,
    shared with the neighbours that have them too.

    Attributes
    ----------
    digits : int or dict, optional
        The decimals of floats, for all columns or by column. A column may have a number for each row. By default
        they are chosen from the size of the values.
    errors, bold, marks : dict, optional
        For some of the columns, each row's standard error, whether it is bold, and a short warning beside it.
    credit : str
        The source of the figures. Only LaTeX prints it, since that file is read apart from the page.
    """

    frame: pd.DataFrame
    caption: str = ""
    digits: int | Mapping[Any, Any] | None = None
    errors: Mapping[Any, Any] | None = None
    bold: Mapping[Any, Any] | None = None
    marks: Mapping[Any, Any] | None = None
    credit: str = ""

    def html(self) -> str:
        """Give the table as an HTML element."""
        columns = []
        for name in self.frame:
            opening = "<td>" if self._is_numeric(name) else '<td class="text">'
            cells = self._cells(name, escape, "<b>{}</b>", ' <span class="error">({})</span>', "<mark>{1}</mark> {0}")
            columns.append([f"{opening}{cell}</td>" for cell in cells])
        spans = [
            "".join(f'<th colspan="{n}" class="{"span" if text else ""}">{escape(text)}</th>' for text, n in row)
            for row in self._spans()
        ]
        names = "".join(
            f'<th class="{"" if self._is_numeric(name) else "text"}">{escape(_parts(name)[-1])}</th>'
            for name in self.frame
        )
        head = "".join(f"<tr>{row}</tr>" for row in (*spans, names))
        body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    def csv(self) -> str:
        """Give the table as CSV. Values are not rounded, and errors and marks have columns of their own."""
        columns: list[tuple[str, Any]] = []
        for name, column in self.frame.items():
            label = " ".join(filter(None, _parts(name))).strip()
            columns.append((label, column.array))
            for suffix, extra in (("mcse", self.errors), ("note", self.marks)):
                if extra and name in extra:
                    columns.append((f"{label} {suffix}", np.asarray(extra[name])))
        return _csv(columns)

    def latex(self, label: str = "") -> str:
        """Give the table as a LaTeX file, with this label to refer to it by."""
        columns = [
            self._cells(name, latex_text, r"\textbf{{{}}}", " ({})", r"{{\tiny {1}}} {0}") for name in self.frame
        ]
        layout = "".join("r" if self._is_numeric(name) else "l" for name in self.frame)
        names, caption = [_parts(name)[-1] for name in self.frame], f"{self.caption} {self.credit}".strip()
        return latex_table(self._spans(), names, columns, layout, caption, label)

    @cached_property
    def _columns(self) -> dict[Any, pd.Series]:
        return dict(self.frame.items())

    def _is_numeric(self, name: Any) -> bool:
        return self._columns[name].dtype.kind in "iuf"

    def _spans(self) -> list[list[tuple[str, int]]]:
        """Give the rows of headings above the columns' own, each as texts with the numbers of columns they span."""
        above = [_parts(name)[:-1] for name in self.frame]
        depth = max(map(len, above), default=0)
        above = [("",) * (depth - len(parts)) + parts for parts in above]
        rows = [
            [(parts[-1], len(list(run))) for parts, run in groupby(parts[: level + 1] for parts in above)]
            for level in range(depth)
        ]
        return [row for row in rows if any(text for text, _ in row)]

    def _cells(self, name: Any, quote: Callable[[str], str], bold: str, error: str, mark: str) -> list[str]:
        """Write a column's cells. `quote` escapes text, and the last three arguments are templates of the format."""
        column = self._columns[name]
        if column.dtype.kind != "f":
            return [quote(_BLANK if pd.isna(value) else str(value)) for value in column.tolist()]
        digits = self.digits.get(name) if isinstance(self.digits, Mapping) else self.digits
        values = column.to_numpy(float, na_value=np.nan)
        by_row = np.broadcast_to(decimals(values) if digits is None else digits, len(values)).tolist()
        cells = [quote(number(value, own)) for value, own in zip(values.tolist(), by_row, strict=True)]
        for row in np.flatnonzero((self.bold or {}).get(name, ())).tolist():
            cells[row] = bold.format(cells[row])
        for row, value in enumerate((self.errors or {}).get(name, ())):
            if math.isfinite(value):
                cells[row] += error.format(number(value, by_row[row]))
        for row, text in enumerate((self.marks or {}).get(name, ())):
            if text:
                cells[row] = mark.format(cells[row], quote(text))
        return cells


def frame_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Make a frame of columns whose names may be tuples of different lengths, as a ReportTable takes them."""
    frame = pd.DataFrame(dict(enumerate(columns.values())))
    return frame.set_axis(pd.Index(list(columns), tupleize_cols=False), axis=1)


def decimals(values: np.ndarray, significant: int = 3) -> int:
    """Give the decimals that show a column's typical value to a few significant digits."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if (sizes == sizes.round()).all():
        return 0
    return int(np.clip(significant - 1 - np.floor(np.log10(np.median(sizes))), 1, 7))


def number(value: float, digits: int) -> str:
    """Write a number with a true minus sign, or a dash for NaN."""
    return _BLANK if math.isnan(value) else f"{value:z.{digits}f}".replace("-", "−")


def to_csv(frame: pd.DataFrame) -> str:
    """Give a frame as CSV without its index. A spreadsheet finds no formula in it."""
    return _csv([(str(name), column.array) for name, column in frame.items()])


def _csv(columns: list[tuple[str, Any]]) -> str:
    cells = [
        own if own.dtype.kind in "biufmM" else np.array([*map(_spreadsheet_text, own.tolist())], dtype=object)
        for _, own in columns
    ]
    header = [_spreadsheet_text(name) for name, _ in columns]
    return pd.DataFrame(dict(enumerate(cells)), copy=False).to_csv(index=False, header=header, lineterminator="\n")


def _spreadsheet_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and re.match(r"(?![-+]?[\d.]+(e[-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])", value)
    return "'" + value if is_formula else value


def _parts(name: Any) -> tuple[str, ...]:
    return tuple(map(str, name)) if isinstance(name, tuple) else (str(name),)
