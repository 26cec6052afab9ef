"""What a cell of a user's table means: a name, a number, an answer or nothing.

These functions take cells of any type, so that a value means the same whichever format stored it.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

# An array of answers holds 0 for wrong, 1 for right, and these two values.
MISSING = 2
INVALID = 3

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"], math.nan)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_FROM_FULL_WIDTH = {ord("\N{FULLWIDTH EXCLAMATION MARK}") + offset: ord("!") + offset for offset in range(94)}
_BLOCK_CELLS = 1 << 16  # Temporary arrays of this size stay in the processor's cache.

Code = float | str  # A code is a cell's number, or else its text in lower case.


@dataclass(frozen=True)
class Unstored:
    """A workbook's cell that shows a value on screen but stores none, such as a merged cell."""

    cause: str
    shown: str  # This text stands in for the cell while the header is looked for.

    def __str__(self) -> str:
        return self.shown


@dataclass(frozen=True)
class DeclaredMissing:
    """A cell whose code the file itself declares as missing, such as 9 in SPSS or .a in Stata.

    It reads as an empty cell, but keeps its code so that the options `wrong` and `scores` can name it.
    """

    code: Code

    def __str__(self) -> str:
        return ""


@dataclass(frozen=True)
class CodedCells:
    """A large matrix of cells that holds few different values, each cell as a small index into `values`.

    It is indexed like the matrix. A part with two dimensions stays coded, and a row, column or cell gives its values.
    """

    indices: np.ndarray
    values: np.ndarray  # These are objects, which may repeat or occur in no cell.
    dtype = np.dtype(object)

    @staticmethod
    def of(columns: Iterable[Cells], shape: tuple[int, int]) -> CodedCells:
        """Join (N, 1) columns of any types. Only one of them need be in memory at a time."""
        indices, values = np.empty(shape[::-1], dtype=np.uint8), [0, 1, None]  # They are in the order of the answers.
        position: dict[tuple[type, Any], int] = {}
        for k, column in enumerate(columns):
            if column.dtype.kind in "biuf" and (answers := encode(column)).max() < INVALID:
                indices[k] = answers[:, 0]
                continue
            own_indices, own = (column.indices, column.values) if isinstance(column, CodedCells) else distinct(column)
            places = [position.setdefault((type(value), value), len(values) + len(position)) for value in own]
            indices = indices.astype(np.min_scalar_type(len(values) + len(position)), copy=False)
            indices[k] = np.array(places, dtype=indices.dtype).take(own_indices[:, 0])
        return CodedCells(indices.T, np.fromiter([*values, *(value for _, value in position)], object))

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self.indices.shape

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, key: Any) -> Any:
        part = self.indices[key]
        return CodedCells(part, self.values) if part.ndim == 2 else self.values[part]


Cells = np.ndarray | CodedCells


def text(cell: Any) -> str:
    """Return the cell as a person would type it: 7 for the float 7.0, and é as one character."""
    if type(cell) is str and cell.isascii():  # This is the usual case among millions of ids.
        return cell.strip()
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return ""
        if cell.is_integer():
            return str(int(cell))
    elif isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()


def number(cell: Any) -> float | None:
    """Return the cell's number. The result is NaN for an empty cell or a word such as NA, and None for other text."""
    word = unicodedata.normalize("NFKC", text(cell)).casefold().replace("\N{MINUS SIGN}", "-")
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else _WORDS.get(word)


def loose(name: str) -> str:
    """Reduce a name to a form that ignores case, character width and the punctuation between its words."""
    return re.sub(r"[\s._-]+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip()


def label_key(label: str) -> str:
    """Reduce a category's label as `loose` does, but keep a final minus, since B and B- are two grades."""
    return loose(label) + ("-" if label.endswith("-") else "")


def natural_order(name: str) -> list[Any]:
    """Return a sort key that puts A2 before A10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def is_absent(cell: Any) -> bool:
    """Tell whether the cell is empty, or holds a word for no value such as NA."""
    value = number(cell)
    return value is not None and math.isnan(value)


def distinct(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's index into a list of the distinct values, and that list.

    The list always ends with None, and every kind of null has the index -1.
    """
    import pandas as pd

    if isinstance(cells, CodedCells):
        indices, seen = distinct(cells.indices)
        merged, values = distinct(cells.values[seen[:-1]])
        return merged[indices], values
    if not cells.dtype.isnative:  # pandas hashes only the machine's own byte order.
        cells = cells.astype(cells.dtype.newbyteorder("="))
    try:
        indices, values = pd.factorize(cells.ravel())
    except TypeError:  # Some cells hold lists or arrays.
        plain = (cell if isinstance(cell, Hashable) else str([text(part) for part in cell]) for cell in cells.ravel())
        indices, values = pd.factorize(np.fromiter(plain, object))
    return indices.reshape(cells.shape), [*values, None]


def texts(cells: np.ndarray) -> list[str]:
    """Return the `text` of every cell."""
    indices, values = distinct(cells)
    return np.array([text(value) for value in values], dtype=object)[indices].tolist()


def without_point(labels: list[str]) -> list[str]:
    """Turn labels such as 7.0 into 7, unless one such as 7.1 occurs too.

    pandas writes whole numbers with a point when their column has a missing value.
    """
    dotted = [label for label in labels if "." in label]
    if not dotted or not all(re.fullmatch(r"\d+\.0+", label) for label in dotted):
        return labels
    return [label.partition(".")[0] for label in labels]


def several(given: Any) -> list[Any]:
    """Return an option's values as a list, whether the user gave one value or many."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def code_of(cell: Any) -> Code:
    """Return the form in which cells are compared with keys and codes, so that "9", 9 and "9,0" are equal.

    Text is compared without regard to case, full-width letters and repeated spaces.
    """
    value = number(cell)
    return " ".join(text(cell).translate(_FROM_FULL_WIDTH).casefold().split()) if value is None else value


def encode(cells: Cells) -> np.ndarray:
    """Turn a 2-D array of any type into a new C-ordered uint8 array of 0, 1, MISSING and INVALID."""
    answers = np.empty(cells.shape, dtype=np.uint8)
    encode_block: Callable[[np.ndarray], np.ndarray] = _encode_numbers
    if isinstance(cells, CodedCells):
        encode_block, cells = _encode_objects(cells.values).take, cells.indices
    elif cells.dtype.kind not in "biuf":
        encode_block = _encode_objects
    step = max(1, _BLOCK_CELLS // max(1, cells.shape[1]))
    for start in range(0, len(cells), step):
        answers[start : start + step] = encode_block(cells[start : start + step])
    return answers


def _encode_numbers(cells: np.ndarray) -> np.ndarray:
    # Seen as unsigned, a negative integer is large, so one pass shows that all are 0 or 1.
    if cells.dtype.kind != "f" and cells.view(cells.dtype.str.replace("i", "u")).max(initial=0) <= 1:
        return cells
    right, other = cells == 1, cells != 0
    other ^= right
    if not np.count_nonzero(other):
        return right.view(np.uint8)
    absent = cells != cells
    # `other` marks the absent cells too, which get INVALID - 1 = MISSING.
    return other.view(np.uint8) * np.uint8(INVALID) - absent.view(np.uint8) + right.view(np.uint8)


def _encode_objects(cells: np.ndarray) -> np.ndarray:
    indices, values = distinct(cells)
    answers = [int(code) if code in (0, 1) else MISSING if code != code else INVALID for code in map(code_of, values)]
    return np.array(answers, dtype=np.uint8)[indices]
