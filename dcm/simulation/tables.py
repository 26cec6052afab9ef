"""This module reads true values from tables as papers print them. Each is a file, or a table in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dcm.api.published_model import read_population
from dcm.api.value_readers import find_column, labels, read_table, read_values
from dcm.data import QMatrix, all_profiles
from dcm.data.cell_values import number, text
from dcm.errors import InputError
from dcm.io.table import Table
from dcm.messages import listing, suggestion
from dcm.model.items.families import ITEM_MODELS

_LEAST_EIGENVALUE = 0.01


def read_items(source: Any, q: QMatrix, models: Sequence[str], prerequisites: np.ndarray) -> np.ndarray:
    """Read the success probabilities, and give them flat over the items and their latent groups."""
    eta = read_values(source, "item_table").eta(q, [ITEM_MODELS[name] for name in models], prerequisites, "item_table")
    if (absent := np.isnan(eta[q.offsets[:-1]])).any():
        raise InputError(f"item_table has no values for {listing(np.array(q.items)[absent])}.")
    return eta


def read_classes(source: Any, q: QMatrix, prerequisites: np.ndarray) -> np.ndarray:
    """Read the 2^K class probabilities, from a table of them or of the mastery rates of independent attributes."""
    kind, values = read_population(source, q, prerequisites, "class_table")
    if kind == "saturated":
        return values
    rates = 1 / (1 + np.exp(-values))
    return np.where(all_profiles(q.n_attributes), rates, 1 - rates).prod(axis=1)


def read_correlations(source: Any, q: QMatrix) -> np.ndarray:
    """Read the traits' correlations. Columns with attributes' names are matched by them. A triangle may be empty."""
    table, k = read_table(source, "correlation_table", q.attributes), q.n_attributes
    columns = list(range(len(table.names)))[-k:]  # A first column may name the rows.
    if table.n_rows != k or len(table.names) not in (k, k + 1):
        raise InputError(f"{table.source} needs a row and a column for each of {k} attributes.")
    matrix, names = _numbers(table, columns), [table.names[column] for column in columns]
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    if not (np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
        raise InputError(f"{table.source} must be symmetric, with 1 on its diagonal and a value for every pair.")
    if (least := np.linalg.eigvalsh(matrix)[0]) < _LEAST_EIGENVALUE:
        raise InputError(
            f"{table.source}: these correlations contradict each other, or nearly so. "
            f"The least eigenvalue is {least:.3f}, and must be {_LEAST_EIGENVALUE} or more."
        )
    order = [names.index(name) for name in q.attributes] if set(names) == set(q.attributes) else range(k)
    return matrix[np.ix_(order, order)]


def read_shifts(source: Any, q: QMatrix, limit: float) -> np.ndarray:
    """Read each item's DIF, which must lie within ±`limit`, and is 0 where the table has no row."""
    table, shifts = read_table(source, "dif_table", ("item", "dif")), np.zeros(q.n_items)
    if find_column(table, "item") is None or (column := find_column(table, "dif")) is None:
        raise InputError(f"{table.source} needs the columns item and dif.")
    items = labels(table, "item")
    for row, (item, (shift,)) in enumerate(zip(items, _numbers(table, [column]), strict=True)):
        if item not in q.items:
            raise InputError(f"{table.source}: Q has no item {item!r}. {suggestion(item, q.items)}")
        if not -limit < shift < limit or items.count(item) > 1:
            raise InputError(f"{table.place(row, column)}: {item!r} needs one shift between -{limit} and {limit}.")
        shifts[q.items.index(item)] = shift
    return shifts


def _numbers(table: Table, columns: list[int]) -> np.ndarray:
    """Read these columns as numbers, with NaN for an empty cell."""
    cells = table.cells(columns)
    for (row, index), cell in np.ndenumerate(cells):
        if number(cell) is None and text(cell):
            raise InputError(f"{table.place(row, columns[index])}: found {text(cell)!r}, which is no number.")
    return np.array([[number(cell) for cell in row] for row in cells], dtype=float)
