"""What a cell means: a name, a number, an answer or nothing."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

MISSING = 2
INVALID = 3

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"], math.nan)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_BLOCK_CELLS = 1 << 16  # temporaries of this size stay in the cache

Code = float | str  # a cell's number, or else its text in lower case


@dataclass(frozen=True)
class Unstored:
    """A workbook's cell that shows a value and holds none."""

    cause: str
    shown: str  # what stands in for it while the header is looked for

    def __str__(self) -> str:
        return self.shown


def text(cell: Any) -> str:
    """The cell as a person would type it. Spreadsheets store 7 as 7.0, and systems differ on how to store é."""
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return ""
        if cell.is_integer():
            return str(int(cell))
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()


def number(cell: Any) -> float | None:
    """The cell's value, NaN where it says that there is none, and None for any other text."""
    word = unicodedata.normalize("NFKC", text(cell)).casefold().replace("\N{MINUS SIGN}", "-")
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else _WORDS.get(word)


def loose(name: str) -> str:
    """What is left of a name apart from case, width and the marks between its words."""
    return re.sub(r"[\s._-]+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip()


def natural_order(name: str) -> list[Any]:
    """A sort key that puts A2 before A10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def is_absent(cell: Any) -> bool:
    value = number(cell)
    return value is not None and math.isnan(value)


def distinct(cells: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Each cell's index into a list of the distinct values. The last value is None, for every kind of null."""
    import pandas as pd

    try:
        indices, values = pd.factorize(cells.ravel())
    except TypeError:  # cells that hold lists or arrays
        plain = (cell if isinstance(cell, Hashable) else str([text(part) for part in cell]) for cell in cells.ravel())
        indices, values = pd.factorize(np.fromiter(plain, object))
    return indices.reshape(cells.shape), [*values, None]


def texts(cells: np.ndarray) -> list[str]:
    indices, values = distinct(cells)
    return np.array([text(value) for value in values], dtype=object)[indices].tolist()


def without_point(labels: list[str]) -> list[str]:
    """7 for 7.0, which is how pandas writes ids and codes beside a missing one. Not where 7.1 occurs too."""
    dotted = [label for label in labels if "." in label]
    if not dotted or not all(re.fullmatch(r"\d+\.0+", label) for label in dotted):
        return labels
    return [label.partition(".")[0] for label in labels]


def several(given: Any) -> list[Any]:
    """An option's values, whether it was given one or a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def code_of(cell: Any) -> Code:
    value = number(cell)
    return text(cell).casefold() if value is None else value


def encode(cells: np.ndarray, meanings: Mapping[Code, int] | None = None) -> np.ndarray:
    """A new C-ordered uint8 array of 0, 1, MISSING and INVALID for a 2-D array of any type.

    `meanings` gives the answers for which further codes stand.
    """
    answers = np.empty(cells.shape, dtype=np.uint8)
    encode_block = _encode_numbers if cells.dtype.kind in "biuf" else _encode_objects
    step = max(1, _BLOCK_CELLS // max(1, cells.shape[1]))
    for start in range(0, len(cells), step):
        answers[start : start + step] = encode_block(cells[start : start + step], meanings or {})
    return answers


def _encode_numbers(cells: np.ndarray, meanings: Mapping[Code, int]) -> np.ndarray:
    # Seen as unsigned, a negative integer is large, so one pass shows that all are 0 or 1.
    if cells.dtype.kind != "f" and cells.view(cells.dtype.str.replace("i", "u")).max(initial=0) <= 1:
        return cells
    right = cells == 1
    absent = cells != cells
    other = cells != 0
    other ^= right
    scores = {code: meaning for code, meaning in meanings.items() if meaning > INVALID}
    for code, meaning in meanings.items():
        if isinstance(code, str) or code in (0, 1) or code in scores:
            continue
        if meaning == MISSING:
            absent |= cells == code
        else:
            other &= cells != code
    # `other` marks the absent cells too, which get INVALID - 1 = MISSING.
    answers = other.view(np.uint8) * np.uint8(INVALID) - absent.view(np.uint8) + right.view(np.uint8)
    for code, meaning in scores.items():
        answers[cells == code] = meaning
    return answers


def _encode_objects(cells: np.ndarray, meanings: Mapping[Code, int]) -> np.ndarray:
    indices, values = distinct(cells)
    return np.array([answer_of(code_of(value), meanings) for value in values], dtype=np.uint8)[indices]


def answer_of(code: Code, meanings: Mapping[Code, int]) -> int:
    if code in (0, 1):
        return int(code)
    return MISSING if code != code else meanings.get(code, INVALID)
