"""Check each person's id, weight and group."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcm.data.cells import distinct, loose, number, text, texts
from dcm.data.matching import find_columns
from dcm.data.table import Table
from dcm.data.wording import suggestion
from dcm.errors import InputError

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NO_GROUP = ("", "NA", ".")  # fewer than for answers, since "None" or "null" may well name a group


@dataclass
class PersonColumn:
    """The values of the `id`, `weights` or `group` option."""

    option: str
    values: np.ndarray
    table: Table
    column: int | None = None  # None where they came as an array

    @staticmethod
    def of(option: str, given: Any, table: Table) -> PersonColumn:
        if isinstance(given, str):
            [column] = find_columns(table, [text(given)])
            if column is None:
                table.check_decoded(table.names)
                raise InputError(f"{option}: {table.source} has no column {given!r}. {suggestion(given, table.names)}")
            return PersonColumn(option, table.column(column), table, column)
        values = np.asarray(given)
        if values.shape != (table.n_rows,):
            raise InputError(
                f"{option}: expected a column's name, or one value for each of the {table.n_rows} persons, "
                f"but the shape is {values.shape}."
            )
        return PersonColumn(option, values, table)

    def error(self, row: int, cause: str) -> InputError:
        place = f"{self.option}, row {row + 1}" if self.column is None else self.table.place(row, self.column)
        return InputError(f"{place}: {cause}")


def as_labels(values: np.ndarray) -> np.ndarray:
    """Integers where that loses nothing, so that 7 is the same id in every format, and else text, as for 007."""
    if values.dtype.kind in "iu":
        return values.copy()
    labels = texts(values)
    return np.array(labels, dtype=np.int64 if all(map(_PLAIN_INTEGER.fullmatch, labels)) else object)


def read_ids(given: PersonColumn) -> np.ndarray:
    ids = as_labels(given.values)
    if ids.dtype == object:
        given.table.check_decoded(ids)
        if (ids == "").any():
            raise given.error(int(np.argmax(ids == "")), "the id is empty.")
    if len(set(ids.tolist())) < len(ids):
        first_rows: dict[Any, int] = {}
        for row, person in enumerate(ids.tolist()):
            if (first := first_rows.setdefault(person, row)) != row:
                cause = f"the id {person!r} is also in {given.table.row(first)}. Each person needs one row and one id."
                raise given.error(row, cause)
    return ids


def read_weights(given: PersonColumn) -> np.ndarray:
    """Scaled to mean 1. A person with weight 0 is classified, but has no part in the estimates."""
    weights = given.values.astype(np.float64) if given.values.dtype.kind in "biuf" else _parse_weights(given)
    unusable = ~np.isfinite(weights) | (weights < 0)
    if unusable.any():
        row = int(unusable.argmax())
        raise given.error(row, f"found {text(given.values[row])!r}, but a weight is a finite number of 0 or more.")
    if not weights.any():
        raise given.error(0, "this weight and all others are 0.")
    weights /= weights.max()  # or the sum of huge weights overflows
    return weights / weights.mean()


def _parse_weights(given: PersonColumn) -> np.ndarray:
    cells = texts(given.values)
    with_comma = [row for row, cell in enumerate(cells) if "," in cell]
    # Where all have such a comma, both readings give the same weights after scaling.
    if 0 < len(with_comma) < len(cells) and all(_THOUSANDS_OR_DECIMALS.fullmatch(cells[row]) for row in with_comma):
        cause = f"the comma in {cells[with_comma[0]]!r} may mark thousands or decimals. Write weights as 1234.5."
        raise given.error(with_comma[0], cause)
    return np.array([number(cell) for cell in cells], dtype=np.float64)


def read_groups(given: PersonColumn) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each person's index into the sorted names of the groups."""
    if given.values.dtype.kind in "biu":
        values, groups = np.unique(given.values, return_inverse=True)
        return groups.astype(np.int64), tuple(map(str, values))
    indices, cells = distinct(given.values)
    labels = [text(cell) for cell in cells]
    ungrouped = np.isin(labels, _NO_GROUP)[indices]
    if ungrouped.any():
        raise given.error(int(ungrouped.argmax()), "the person has no group. Give one, or remove the row.")
    given.table.check_decoded(labels)
    names = sorted(set(labels[:-1]), key=lambda name: (int(name) if name.isdecimal() else np.inf, name))
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(loose(name), name)
        if other != name and not name.endswith("-") and not other.endswith("-"):  # B and B- are two grades
            cause = f"the groups {other!r} and {name!r} look like one. Spell them alike, or more differently."
            raise given.error(int(np.argmax(indices == labels.index(name))), cause)
    position = {name: index for index, name in enumerate(names)}
    return np.array([position[label] for label in labels[:-1]], dtype=np.int64)[indices], tuple(names)
