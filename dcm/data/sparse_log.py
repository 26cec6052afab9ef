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

MAX_CELLS = 4_000_000_000  # of a matrix of persons × items, at a byte each
_FEWEST_ITEMS, _MOST_GIVEN = 64, 1 / 8  # otherwise a matrix is as quick
_BLOCK_CELLS, _BLOCK_ANSWERS = 1 << 19, 1 << 16


@dataclass(frozen=True, eq=False)
class Log(np.lib.mixins.NDArrayOperatorsMixin):
    """In order of person, and then item. Indexed by persons, or in arithmetic, it acts as the matrix."""

    starts: np.ndarray  # int64 (N + 1,) of each person's answers
    items: np.ndarray  # int32
    values: np.ndarray  # uint8, never MISSING
    shape: tuple[int, int]

    @staticmethod
    def of(persons: np.ndarray, items: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Log:
        """From answers in any order, with at most one for a person and item."""
        given = np.flatnonzero(values != MISSING)
        order = given[np.argsort(persons[given] * np.int64(shape[1]) + items[given], kind="stable")]
        starts = np.searchsorted(persons[order], np.arange(shape[0] + 1))
        return Log(starts, items[order].astype(np.int32), values[order].astype(np.uint8), shape)

    @property
    def persons(self) -> np.ndarray:
        """Like `items`."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def of_persons(self, rows: np.ndarray | slice) -> Log:
        firsts = self.starts[:-1][rows]
        counts = self.starts[1:][rows] - firsts
        at = counting_up(firsts, counts)
        return Log(np.append(0, counts.cumsum()), self.items[at], self.values[at], (len(counts), self.shape[1]))

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns, *axes = key if isinstance(key, tuple) else (key, slice(None))
        log = self
        if isinstance(columns, int | np.integer):  # one item needs no matrix of all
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
    """So many numbers upward from each first one."""
    return np.arange(counts.sum()) + np.repeat(firsts - counts.cumsum() + counts, counts)


def all_missing(n_persons: int, n_items: int) -> np.ndarray:
    if n_persons * n_items > MAX_CELLS:
        raise InputError(
            f"This step needs a table of {n_persons:,} persons × {n_items:,} items, past the limit of {MAX_CELLS:,} "
            "cells. Leave out rare items, or take a sample of the persons."
        )
    return np.full((n_persons, n_items), MISSING, dtype=np.uint8)


def _is_sparse(n_given: int, shape: tuple[int, ...]) -> bool:
    return shape[1] >= _FEWEST_ITEMS and n_given < _MOST_GIVEN * shape[0] * shape[1]


def held(answers: Answers) -> Answers:
    """A log stays one only if it is sparse."""
    return (
        answers if isinstance(answers, Log) and _is_sparse(len(answers.values), answers.shape) else np.asarray(answers)
    )


def if_sparse(answers: Answers) -> Log | None:
    """As a log, if that is the quicker form. How the answers are held has no say, so it changes no result."""
    if isinstance(answers, Log):
        return answers if _is_sparse(len(answers.values), answers.shape) else None
    if answers.shape[1] < _FEWEST_ITEMS or not _is_sparse(int(tally(answers, None)), answers.shape):
        return None
    persons, items = np.nonzero(answers != MISSING)
    return Log.of(persons, items, answers[persons, items], (len(answers), answers.shape[1]))


def of_persons(answers: Answers, rows: np.ndarray) -> Answers:
    return answers.of_persons(rows) if isinstance(answers, Log) else answers[rows]


def of_items(answers: Answers, kept: np.ndarray, closed_up: bool) -> Answers:
    """Only the (J,) kept items have answers. The others' columns stay, unless `closed_up`."""
    if not isinstance(answers, Log):
        return answers.compress(kept, axis=1) if closed_up else np.where(kept, answers, np.uint8(MISSING))
    places = kept.cumsum() - 1 if closed_up else np.arange(len(kept))
    values = np.where(kept[answers.items], answers.values, MISSING)
    return Log.of(answers.persons, places[answers.items], values, (len(answers), int(places[-1]) + 1))


def tally(answers: Answers, axis: int | None, right: bool = False) -> np.ndarray:
    """How many answers, or how many right ones, each item has (axis 0), each person (1), or all together."""
    if not isinstance(answers, Log):
        counts = [np.count_nonzero(part == 1 if right else part != MISSING, axis) for part in _parts(answers)]
        return np.concatenate(counts) if axis == 1 else np.sum(counts, axis=0)
    owners = answers.persons if axis == 1 else answers.items
    owners = owners[answers.values == 1] if right else owners
    return np.array(len(owners)) if axis is None else np.bincount(owners, minlength=answers.shape[1 - axis])


def _parts(answers: np.ndarray) -> Iterator[np.ndarray]:
    size = max(_BLOCK_CELLS // answers.shape[1], 1)
    return (answers[start : start + size] for start in range(0, max(len(answers), 1), size))


def indicators(answers: Answers) -> Iterator[tuple[Any, Any]]:
    """For blocks of persons, (n, J) float32: who answered, and who was right. A log gives SciPy's sparse arrays."""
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
    """of_persons @ of_items.T where a block of `indicators` has an answer, and else 0."""
    if isinstance(given, np.ndarray):
        return (of_persons @ of_items.T) * given
    products = np.einsum("ak,ak->a", of_persons.repeat(np.diff(given.indptr), axis=0), of_items[given.indices])
    return scipy.sparse.csr_array((products, given.indices, given.indptr), given.shape)
