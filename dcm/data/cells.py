"""What a cell means: a name, a number, an answer or nothing."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from dcm.errors import InputError

MISSING = 2
INVALID = 3

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"], math.nan)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_BLOCK_CELLS = 1 << 16  # temporaries of this size stay in the cache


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
    word = unicodedata.normalize("NFKC", text(cell)).casefold()
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else _WORDS.get(word)


def loose(name: str) -> str:
    """What is left of a name apart from case, width and the marks between its words."""
    return re.sub(r"[\s._-]+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip()


def is_absent(cell: Any) -> bool:
    value = number(cell)
    return value is not None and math.isnan(value)


def distinct(cells: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Each cell's index into a list of the distinct values. The last value is None, for every kind of null."""
    import pandas as pd

    indices, values = pd.factorize(cells.ravel())
    return indices.reshape(cells.shape), [*values, None]


def texts(cells: np.ndarray) -> list[str]:
    indices, values = distinct(cells)
    return np.array([text(value) for value in values], dtype=object)[indices].tolist()


def missing_codes(missing: Any) -> frozenset[float | str]:
    """The user's further codes for no answer, as numbers where they are numbers."""
    several = isinstance(missing, Iterable) and not isinstance(missing, str)
    codes = frozenset(_code(given) for given in (missing if several else [missing]) if not is_absent(given))
    if 0 in codes or 1 in codes:
        raise InputError("missing: 0 and 1 are answers, so neither can be a code for no answer.")
    return codes


def _code(cell: Any) -> float | str:
    value = number(cell)
    return text(cell).casefold() if value is None else value


def encode(cells: np.ndarray, missing: frozenset[float | str] = frozenset()) -> np.ndarray:
    """A new C-ordered uint8 array of 0, 1, MISSING and INVALID for a 2-D array of any type."""
    answers = np.empty(cells.shape, dtype=np.uint8)
    encode_block = _encode_numbers if cells.dtype.kind in "biuf" else _encode_objects
    step = max(1, _BLOCK_CELLS // max(1, cells.shape[1]))
    for start in range(0, len(cells), step):
        answers[start : start + step] = encode_block(cells[start : start + step], missing)
    return answers


def _encode_numbers(cells: np.ndarray, missing: frozenset[float | str]) -> np.ndarray:
    # Seen as unsigned, a negative integer is large, so one pass shows that all are 0 or 1.
    if cells.dtype.kind != "f" and cells.view(cells.dtype.str.replace("i", "u")).max(initial=0) <= 1:
        return cells
    right = cells == 1
    absent = cells != cells
    for code in missing:
        if not isinstance(code, str):
            absent |= cells == code
    other = cells != 0
    other ^= right
    # `other` marks the absent cells too, which get INVALID - 1 = MISSING.
    return other.view(np.uint8) * np.uint8(INVALID) - absent.view(np.uint8) + right.view(np.uint8)


def _encode_objects(cells: np.ndarray, missing: frozenset[float | str]) -> np.ndarray:
    indices, values = distinct(cells)
    return np.array([_answer(value, missing) for value in values], dtype=np.uint8)[indices]


def _answer(cell: Any, missing: frozenset[float | str]) -> int:
    code = _code(cell)
    if code in (0, 1):
        return int(code)
    return MISSING if code != code or code in missing else INVALID
