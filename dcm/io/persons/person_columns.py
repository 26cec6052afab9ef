"""Check a column of what is known of each person, such as the id, weight and group."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcm.data.cell_values import distinct, is_absent, label_key, number, text, texts, without_point
from dcm.errors import InputError
from dcm.io.table import Table

ID_IF_ANY = object()  # As `id`, this means the column named id, if there is one that tells the persons apart.

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_NO_GROUP = ("", "NA", ".", "N/A", "#N/A", "<NA>", "NaN", "nan")  # "None" or "null" may well name a group.

Fields = dict[str, Any]  # These are values for fields of `Responses`, by name.


@dataclass
class PersonColumn:
    """This holds one column that describes the persons, such as their ids or weights, with a value for each row."""

    option: str
    values: np.ndarray
    table: Table
    column: int | None = None  # This is None where the values came as an array.
    name: str = ""

    @property
    def value_labels(self) -> Mapping[Any, Any]:
        return {} if self.column is None else self.table.value_labels(self.table.names[self.column])

    def labelled(self, kind: str) -> tuple[np.ndarray, list[str]]:
        """Return each row's index into the column's distinct labels, and those labels in order of first appearance.

        A row without a label is an error, whose message says that the row has no `kind`, such as "group".
        """
        indices, values = distinct(self.values)
        absent = np.array([is_absent(value) for value in values])[indices]
        if absent.any():
            row = int(absent.argmax())
            found = text(values[indices[row]])
            raise self.error(row, f"the row has no {kind}{f', only {found!r}' if found else ''}.")
        labels = without_point([text(value) for value in values[:-1]])
        position: dict[str, int] = {}
        merged = np.array([position.setdefault(label, len(position)) for label in labels])
        self.table.check_decoded(position)
        return merged[indices], list(position)

    def check_spellings(self, kinds: str, names: Iterable[str], labels: list[str], indices: np.ndarray) -> None:
        """Refuse names that differ only in case or punctuation. `indices` are the rows' places among the `labels`."""
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(label_key(name), name)) != name:
                cause = f"the {kinds} {other!r} and {name!r} look like one. Spell them alike, or more differently."
                raise self.error(int(np.argmax(indices == labels.index(name))), cause)

    def units(self, kind: str, kinds: str) -> tuple[np.ndarray, list[str]]:
        """Return each row's index into the column's distinct labels, and those labels, such as the names of schools.

        Labels that differ only in case or punctuation are refused, since a misspelling would make a unit of its own.
        """
        indices, labels = self.labelled(kind)
        self.check_spellings(kinds, labels, labels, indices)
        return indices, labels

    def error(self, row: int, cause: str) -> InputError:
        place = f"{self.option}, {self._row(row)}" if self.column is None else self.table.place(row, self.column)
        return InputError(f"{place}: {cause}")

    def _row(self, row: int) -> str:
        return f"row {row + 1}" if self.table.lines is not None else self.table.row(row)

    def per_person(self, persons: np.ndarray, first_rows: np.ndarray) -> PersonColumn:
        """Keep one value per person, and refuse one that varies between their rows. `persons` says whose each is."""
        indices, values = distinct(self.values)
        same = np.unique(without_point([text(value) for value in values]), return_inverse=True)[1][indices]
        if (differs := same != same[first_rows][persons]).any():
            row = int(differs.argmax())
            first = first_rows[persons[row]]
            cause = f"found {text(self.values[row])!r}, but {text(self.values[first])!r} in {self.table.row(first)}"
            raise self.error(row, f"{cause} for the same person. `{self.option}` must be alike in all of their rows.")
        return replace(self, values=self.values[first_rows], table=self.table.only_rows(first_rows))


def as_labels(values: np.ndarray) -> np.ndarray:
    """Turn ids into integers where that loses nothing, so that 7 is the same in every format. 007 stays text."""
    if values.dtype.kind in "iu":
        return values.copy()
    labels = without_point(texts(values))
    return np.array(labels, dtype=np.int64 if all(map(_PLAIN_INTEGER.fullmatch, labels)) else object)


def has_repeats(ids: np.ndarray) -> bool:
    """Tell whether any id occurs twice."""
    if ids.dtype == object:
        return len(set(ids)) < len(ids)
    in_order = np.sort(ids)
    return bool((in_order[1:] == in_order[:-1]).any())


def read_ids(given: PersonColumn) -> Fields:
    ids = as_labels(given.values)
    if ids.dtype == object:
        given.table.check_decoded(ids)
        if (ids == "").any():
            raise given.error(int(np.argmax(ids == "")), "the id is empty.")
    if has_repeats(ids):
        first_rows: dict[Any, int] = {}
        for row, person in enumerate(ids.tolist()):
            if (first := first_rows.setdefault(person, row)) != row:
                cause = f"the id {person!r} is also in {given.table.row(first)}. Each person needs one row and one id."
                raise given.error(row, cause)
    return {"ids": ids}


def read_weights(given: PersonColumn) -> Fields:
    """Check the persons' sampling weights, and scale them to mean 1. A weight of 0 is allowed."""
    weights = checked_weights(given)
    weights /= weights.max()  # Otherwise the sum of huge weights would overflow.
    return {"weights": weights / weights.mean()}


def checked_weights(given: PersonColumn) -> np.ndarray:
    weights = given.values.astype(np.float64) if given.values.dtype.kind in "biuf" else _parse_weights(given)
    unusable = ~np.isfinite(weights) | (weights < 0)
    if unusable.any():
        row = int(unusable.argmax())
        raise given.error(row, f"found {_shown(given.values[row])}, but a weight is a finite number of 0 or more.")
    if not weights.any():
        raise given.error(0, "this weight and all others are 0.")
    return weights


def _parse_weights(given: PersonColumn) -> np.ndarray:
    cells = texts(given.values)
    # Where all have such a comma, both readings give the same weights after scaling.
    if not all("," in cell for cell in cells):
        check_marks(given, cells, has_decimal_commas(cells))
    return np.array([number(cell) for cell in cells], dtype=np.float64)


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Tell whether any number has a comma that can only mark decimals, as in 0,5."""
    return any(
        "," in cell and number(cell) is not None and not _THOUSANDS_OR_DECIMALS.fullmatch(cell) for cell in cells
    )


def check_marks(given: PersonColumn, cells: list[str], decimal_commas: bool) -> None:
    """Refuse a number in which a comma or point may mark either thousands or decimals.

    That is 1.234 where other numbers show `decimal_commas`, and otherwise 1,234.
    """
    mark, name = (".", "point") if decimal_commas else (",", "comma")
    for row, cell in enumerate(cells):
        if mark in cell and _THOUSANDS_OR_DECIMALS.fullmatch(cell):
            raise given.error(row, f"the {name} in {cell!r} may mark thousands or decimals. Write numbers as 1234.5.")


def read_groups(given: PersonColumn) -> Fields:
    """Return the sorted names of the groups, and each person's index into them."""
    if given.values.dtype.kind in "biu":
        values, groups = np.unique(given.values, return_inverse=True)
        names = [str(value) for value in values]
    else:
        groups, names = _text_groups(given)
    fields = {"groups": groups.astype(np.int64), "group_names": tuple(names)}
    by_code = {text(code): text(label) for code, label in given.value_labels.items()}
    shown = [by_code.get(name) or name for name in names]
    if shown != names and len(set(shown)) == len(names):
        fields |= {"group_names": tuple(shown), "group_codes": tuple(names)}
    return fields


def _text_groups(given: PersonColumn) -> tuple[np.ndarray, list[str]]:
    indices, cells = distinct(given.values)
    labels = without_point([text(cell) for cell in cells])
    ungrouped = np.isin(labels, _NO_GROUP)[indices]
    if ungrouped.any():
        row = int(ungrouped.argmax())
        label = labels[indices[row]]
        named = f" {label!r} is read as no value; if it is a group's name, spell it out." if label else ""
        raise given.error(row, f"the person has no group. Give one, or remove the row.{named}")
    given.table.check_decoded(labels)
    names = sorted(set(labels[:-1]), key=lambda name: (int(name) if name.isdecimal() else np.inf, name))
    given.check_spellings("groups", names, labels, indices)
    position = {name: index for index, name in enumerate(names)}
    return np.array([position[label] for label in labels[:-1]], dtype=np.int64)[indices], names


def _shown(cell: Any) -> str:
    return "no value" if is_absent(cell) else repr(text(cell))
