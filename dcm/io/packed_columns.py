"""Unpack two layouts of a wide table: all answers in one string, and several occasions side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data.cell_values import is_absent, loose, several, text
from dcm.data.qmatrix import QMatrix
from dcm.errors import InputError
from dcm.io.item_matching import Match, match_columns
from dcm.io.name_lookup import choose, find_column, pair_by_stems, spelling
from dcm.io.table import Table, only_count
from dcm.messages import listing, numbered


def string_length(table: Table, name: str) -> int:
    """Return the commonest length of the texts in the column `name`, which each hold all of a person's answers."""
    lengths = Counter(map(len, _strings(table, find_column(table, name, "answer_string"))))
    return max(lengths, key=lambda length: lengths[length] if length else 0)


def _strings(table: Table, column: int) -> list[str]:
    """Return a column's text with any spaces at its ends, since those stand for omitted items."""
    cells = table.cells([column])[:, 0]
    return ["" if is_absent(cell) else cell if isinstance(cell, str) else text(cell) for cell in cells]


def with_string_split(table: Table, name: str, q: QMatrix) -> Table:
    """Replace the column that `answer_string` names by a column for each item, with one character in each cell."""
    column = find_column(table, name, "answer_string")
    strings = _strings(table, column)
    for row, string in enumerate(strings):
        if string and (len(string) < q.n_items or string[q.n_items :].strip()):
            raise InputError(
                f"{table.place(row, column)}: found {len(string)} answers in {string[:60]!r}, but Q has {q.n_items} "
                "items. Each needs a character. Leading zeros and spaces survive only in a column of text, and in a "
                "text file spaces need quotation marks."
            )
    order = pair_by_stems(q.items, numbered("", q.n_items))
    if order is not None and order != sorted(order):
        raise InputError(
            f"answer_string: Q lists its numbered items out of order ({listing(q.items)}), so the answers may be in "
            "either order. Sort Q's rows as the answers are."
        )
    characters = np.array(strings, dtype=f"U{q.n_items}").view("U1").reshape(-1, q.n_items).astype(object)
    kept = [other for other in range(len(table.names)) if other != column]

    def take(columns: Sequence[int]) -> np.ndarray:
        own = (table.column(kept[k]) if k < len(kept) else characters[:, k - len(kept)] for k in columns)
        return np.column_stack(list(own))

    names = (*(table.names[other] for other in kept), *q.items)
    rest = table.only_columns(kept)
    return replace(rest, names=names, take=take, has_header=True, preload=lambda columns: None, take_one=None)


def match_side_by_side(
    table: Table, q: QMatrix, claimed: Collection[int], options: Mapping[str, Any], short_form: bool
) -> dict[str, Match]:
    """Pair a table's columns with Q's items for each test occasion, where the occasions stand side by side.

    An item may be absent at some occasions, and under `short_form` at all. The `claimed` columns describe the persons.
    """
    matches = {}
    for occasion, (columns, names) in _columns_by_occasion(table, q, claimed, options["occasions"]).items():
        source = f"{table.source} at {occasion!r}"
        own = replace(table.only_columns(columns), names=tuple(names), source=source)
        chosen = options.get("items", "*" if names == [table.names[column] for column in columns] else None)
        match = match_columns(own, q, (), chosen, short_form=True, keyed="key" in options)
        if match.names is not None and (not q.names_items or only_count(np.array(q.items))):
            q = q.changed(items=match.names)  # Later occasions then go by the first one's names, and not by position.
        notes = tuple(f"At {occasion!r}: {note}" for note in match.notes)
        matches[occasion] = match._replace(columns=[columns[k] for k in match.columns], notes=notes)
    used = Counter(column for match in matches.values() for column in match.columns)
    if shared := [table.names[column] for column, count in used.items() if count > 1]:
        raise InputError(f"occasions: the columns {listing(shared)} would belong to more than one occasion.")
    absent = set(range(q.n_items)).difference(*(match.items for match in matches.values()))
    if absent and not short_form and "items" not in options:
        raise InputError(
            f"{table.source} has no column for {listing(q.items[j] for j in sorted(absent))} at any occasion."
        )
    return matches


def _columns_by_occasion(
    table: Table, q: QMatrix, claimed: Collection[int], given: Any
) -> dict[str, tuple[list[int], list[str]]]:
    """Return each occasion's columns, and the names by which they are to be matched with Q's items."""
    given = given.split(",") if isinstance(given, str) else given
    entries = given.items() if isinstance(given, Mapping) else (text(entry).split("=", 1) for entry in several(given))
    pairs = [(text(name), rest) for name, *rest in entries]
    labels = [name for name, _ in pairs]
    if len(labels) < 2 or len(set(map(loose, labels))) < len(labels):
        raise InputError(f"occasions: expected two or more different occasions, not {listing(labels)}.")
    if all(rest for _, rest in pairs):
        chosen = {name: choose(rest[0], table.names, table.source, "occasions") for name, rest in pairs}
        return {name: (own, [table.names[column] for column in own]) for name, own in chosen.items()}
    free = [column for column in range(len(table.names)) if column not in claimed]
    readings = [_split_off_labels(table, free, labels, at_start) for at_start in (True, False)]
    items = set(map(spelling, q.items))
    merits = [
        (
            all(columns for columns, _ in own.values()),
            sum(spelling(name) in items for _, names in own.values() for name in names),
        )
        for own in readings
    ]
    if not max(merits)[0] or merits[0] == merits[1]:
        raise InputError(
            f"occasions: the names of the columns of {table.source} do not show which belong to {listing(labels)}. "
            "Choose each occasion's columns, as in --occasions 'pre=t1*,post=t2*'. If persons have a row for each "
            "occasion, name that column as `time`."
        )
    return readings[merits.index(max(merits))]


def _split_off_labels(
    table: Table, columns: Sequence[int], labels: Sequence[str], at_start: bool
) -> dict[str, tuple[list[int], list[str]]]:
    """Group a table's columns by the occasion label that starts their names, or ends them if not `at_start`.

    Each label gets its columns, and their names without the label.
    """
    found: dict[str, tuple[list[int], list[str]]] = {label: ([], []) for label in labels}
    for column in columns:
        name = table.names[column]
        for label in sorted(labels, key=len, reverse=True):  # A name that ends in 11 belongs to 11, and not to 1.
            part, rest = (
                (name[: len(label)], name[len(label) :]) if at_start else (name[-len(label) :], name[: -len(label)])
            )
            if part.casefold() == label.casefold() and (rest := rest.strip(" ._-:")):
                found[label][0].append(column)
                found[label][1].append(rest)
                break
    return found
