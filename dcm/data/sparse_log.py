"""Sparse logs: answers held as a list, at a cost that follows those given and not persons × items.

The functions here take `Answers` in either form, so that their callers need not know which they have.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from dcm.data.cell_values import MISSING
from dcm.errors import InputError

MAX_CELLS = 4_000_000_000  # This limits a matrix of persons × items, which takes a byte for each cell.
_FEWEST_ITEMS, _MOST_GIVEN = 64, 1 / 8  # With fewer items or more answers, a matrix is as quick as a log.
_BLOCK_CELLS, _BLOCK_ANSWERS = 1 << 19, 1 << 16


@dataclass(frozen=True, eq=False)
class Log(np.lib.mixins.NDArrayOperatorsMixin):
    """The answers that were given, sorted by person and then by item.

    When it is indexed, used in arithmetic or given to `np.asarray`, it acts as the matrix of persons × items.
    """

    starts: np.ndarray  # Person n's answers stand at starts[n]:starts[n + 1] of the next two arrays. It is int64.
    items: np.ndarray  # This is the item of each answer, as int32.
    values: np.ndarray  # This is the value of each answer, as uint8. It is never MISSING.
    shape: tuple[int, int]

    @staticmethod
    def of(persons: np.ndarray, items: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Log:
        """Make a log of answers in any order, with at most one for a person and item. Missing ones are dropped."""
        given = np.flatnonzero(values != MISSING)
        order = given[np.argsort(persons[given] * np.int64(shape[1]) + items[given], kind="stable")]
        starts = np.searchsorted(persons[order], np.arange(shape[0] + 1))
        return Log(starts, items[order].astype(np.int32), values[order].astype(np.uint8), shape)

    @property
    def persons(self) -> np.ndarray:
        """The person who gave each answer."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @property
    def size(self) -> int:
        """The number of cells that the matrix would have."""
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def of_persons(self, rows: np.ndarray | slice) -> Log:
        """Give the log of the persons that `rows` picks."""
        firsts = self.starts[:-1][rows]
        counts = self.starts[1:][rows] - firsts
        at = counting_up(firsts, counts)
        return Log(np.append(0, counts.cumsum()), self.items[at], self.values[at], (len(counts), self.shape[1]))

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns, *axes = key if isinstance(key, tuple) else (key, slice(None))
        log = self
        if isinstance(columns, int | np.integer):  # Taking one item first spares the matrix of all items.
            one = of_items(self, np.arange(self.shape[1]) == range(self.shape[1])[columns], closed_up=True)
            assert isinstance(one, Log)
            log, columns = one, 0
        return np.asarray(log.of_persons(rows))[:, columns, *axes]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        matrix = all_missing(*self.shape)
        matrix[self.persons, self.items] = self.values
        return matrix.astype(dtype or np.uint8, copy=False)

    def __array_ufunc__(self, ufunc: Any, method: Any, /, *inputs: Any, **keywords: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)


Answers = np.ndarray | Log


def counting_up(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join the ranges that begin at `firsts` and have the lengths `counts`, so [5, 0] and [2, 1] give [5, 6, 0]."""
    return np.arange(counts.sum()) + np.repeat(firsts - counts.cumsum() + counts, counts)


def all_missing(n_persons: int, n_items: int) -> np.ndarray:
    """Make a matrix in which every answer is missing, or raise an InputError if it would be too large."""
    if n_persons * n_items > MAX_CELLS:
        raise InputError(
            f"This step needs a table of {n_persons:,} persons × {n_items:,} items, past the limit of {MAX_CELLS:,} "
            "cells. Leave out rare items, or take a sample of the persons."
        )
    return np.full((n_persons, n_items), MISSING, dtype=np.uint8)


def _is_sparse(n_given: int, shape: tuple[int, ...]) -> bool:
    return shape[1] >= _FEWEST_ITEMS and n_given < _MOST_GIVEN * shape[0] * shape[1]


def held(answers: Answers) -> Answers:
    """Give the answers as a log if they come as one and are sparse, and otherwise as a matrix of persons × items."""
    is_sparse_log = isinstance(answers, Log) and _is_sparse(len(answers.values), answers.shape)
    return answers if is_sparse_log else np.asarray(answers)


def if_sparse(answers: Answers) -> Log | None:
    """Give the answers as a log if they are sparse, and else None. The form in which they come has no say in this."""
    if isinstance(answers, Log):
        return answers if _is_sparse(len(answers.values), answers.shape) else None
    if answers.shape[1] < _FEWEST_ITEMS or not _is_sparse(int(tally(answers, None)), answers.shape):
        return None
    persons, items = np.nonzero(answers != MISSING)
    return Log.of(persons, items, answers[persons, items], (len(answers), answers.shape[1]))


def of_persons(answers: Answers, rows: np.ndarray) -> Answers:
    """Give the answers of the persons at these indices, in the same form."""
    return answers.of_persons(rows) if isinstance(answers, Log) else answers[rows]


def of_items(answers: Answers, kept: np.ndarray, closed_up: bool) -> Answers:
    """Keep only the items that the mask `kept` marks. The others are dropped if `closed_up`, and else made missing."""
    if not isinstance(answers, Log):
        return answers.compress(kept, axis=1) if closed_up else np.where(kept, answers, np.uint8(MISSING))
    places = kept.cumsum() - 1 if closed_up else np.arange(len(kept))
    values = np.where(kept[answers.items], answers.values, MISSING)
    return Log.of(answers.persons, places[answers.items], values, (len(answers), int(places[-1]) + 1))


def tally(answers: Answers, axis: int | None, right: bool = False) -> np.ndarray:
    """Count the answers, or only the `right` ones, for each item (axis 0), each person (axis 1) or in all (None)."""
    if not isinstance(answers, Log):
        counts = [np.count_nonzero(part == 1 if right else part != MISSING, axis) for part in _parts(answers)]
        return np.concatenate(counts) if axis == 1 else np.sum(counts, axis=0)
    owners = answers.persons if axis == 1 else answers.items
    owners = owners[answers.values == 1] if right else owners
    return np.array(len(owners)) if axis is None else np.bincount(owners, minlength=answers.shape[1 - axis])


def is_complete(answers: Answers) -> bool:
    """Say whether everyone answered every item."""
    return bool(tally(answers, None) == answers.shape[0] * answers.shape[1])


def have_answered(answers: Answers) -> np.ndarray:
    """Mark the persons who gave any answer."""
    if isinstance(answers, Log):
        return np.diff(answers.starts) > 0
    # Each row is compared as one string of bytes, so the comparison ends at its first answer.
    blank = np.void(bytes([MISSING]) * answers.shape[1])
    return np.ascontiguousarray(answers, np.uint8).view(blank.dtype)[:, 0] != blank


def _parts(answers: np.ndarray) -> Iterator[np.ndarray]:
    """Cut a matrix into blocks of persons, so that temporary arrays stay small."""
    size = max(_BLOCK_CELLS // answers.shape[1], 1)
    return (answers[start : start + size] for start in range(0, max(len(answers), 1), size))


def indicators(answers: Answers) -> Iterator[tuple[Any, Any]]:
    """Yield two float32 matrices for each block of persons, with a 1 for each answer and a 1 for each right answer.

    They have a column for each item. For a log they are SciPy's sparse arrays.
    """
    if not isinstance(answers, Log):
        yield from (((part != MISSING).astype(np.float32), (part == 1).astype(np.float32)) for part in _parts(answers))
        return
    size = max(_BLOCK_ANSWERS * len(answers) // max(len(answers.values), 1), 1)
    for part in (answers.of_persons(slice(start, start + size)) for start in range(0, len(answers), size)):
        given, right = (
            scipy.sparse.csr_array((values.astype(np.float32), part.items, part.starts), part.shape)
            for values in (part.values != MISSING, part.values == 1)
        )
        yield given, right


def products_where(given: Any, of_persons: np.ndarray, of_items: np.ndarray) -> Any:
    """Give `of_persons @ of_items.T` where `given`, a matrix from `indicators`, has an answer, and 0 elsewhere."""
    if isinstance(given, np.ndarray):
        return (of_persons @ of_items.T) * given
    products = np.einsum("ak,ak->a", of_persons.repeat(np.diff(given.indptr), axis=0), of_items[given.indices])
    return scipy.sparse.csr_array((products, given.indices, given.indptr), given.shape)
