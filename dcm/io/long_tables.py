"""Read a table with a row per answer: whose each row is, of which item, and which of several answers counts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import MISSING, several, text
from dcm.data.qmatrix import QMatrix
from dcm.data.steps import SCORE_OF
from dcm.errors import InputError
from dcm.io.name_lookup import choose, find_items, spelling
from dcm.io.persons.person_columns import PersonColumn
from dcm.io.table import Table
from dcm.messages import listing, suggestion

_RULES = ("first", "last", "best")


class Long(NamedTuple):
    """These are the names of the person, item and score columns in a table with a row for each answer."""

    person: str
    item: str
    score: str

    @staticmethod
    def of(given: Any) -> Long:
        names = [text(name) for name in (given.split(",") if isinstance(given, str) else several(given))]
        if isinstance(given, dict):
            names = [text(given[role]) for role in Long._fields if role in given]
        if len(names) != 3 or len(set(names)) != 3 or isinstance(given, set):
            raise InputError(f"long: expected the names of the person, item and score columns, not {given!r}.")
        return Long(*names)


def column_of(table: Table, column: int) -> PersonColumn:
    return PersonColumn("long", table.cells([column])[:, 0], table, column)


def items_of(table: Table, column: int, q: QMatrix, chosen: Any) -> np.ndarray:
    """Return the index in Q of each row's item, in a table with a row per answer.

    It is -1 for an item that `chosen`, the user's option `items`, leaves out.
    """
    indices, labels = column_of(table, column).labelled("item")
    item_of = _item_of_labels(labels, q, table.source)
    if chosen is not None:
        item_of[~np.isin(item_of, choose(chosen, q.items, "Q"))] = -1
    if (item_of < 0).all() or (chosen is None and (item_of < 0).any()):
        unknown = np.flatnonzero(item_of < 0)
        place, label = table.place(int(np.argmax(indices == unknown[0])), column), labels[unknown[0]]
        if not q.names_items:
            raise InputError(f"{place}: Q does not name its items, so nothing says which row is {label!r}. Name them.")
        raise InputError(
            f"{place}: Q has no item {label!r}. {suggestion(label, q.items)} It lacks {len(unknown)} of the "
            f"{len(labels)} items here. Add them to Q, or leave out their answers with --items '*'."
        )
    return item_of[indices]


def _item_of_labels(labels: list[str], q: QMatrix, source: str) -> np.ndarray:
    exact = {item: index for index, item in enumerate(q.items)}
    if all(label in exact for label in labels):
        return np.array([exact[label] for label in labels])
    # Spellings of one item may be mixed in a log, so each is looked up apart from the others.
    spellings = list(dict.fromkeys(spelling(label) for label in labels if label not in exact))
    items = q.items
    if not q.names_items:  # Only a full set of numbers shows whether they count from 0 or from 1.
        first = int("0" not in spellings)
        items = tuple(str(first + row) for row in range(q.n_items) if len(spellings) >= q.n_items)
    found = find_items([spelling(item) for item in items], spellings, source)
    item_of = {spellings[position]: index for index, position in enumerate(found) if position is not None}
    return np.array([exact.get(label, item_of.get(spelling(label), -1)) for label in labels])


def counted_rows(table: Table, cells: np.ndarray, answers: np.ndarray, rule: str | None) -> np.ndarray:
    """Return the rows to keep of a table with a row per answer, so that each person has one answer to an item.

    `cells` numbers each row's pair of person and item. `rule` keeps the "first", "last" or "best" of repeated answers,
    and without one they are refused.
    """
    if rule is not None and rule not in _RULES:
        raise InputError(f"repeated: expected first, last or best, not {rule!r}.")
    rows = np.arange(len(cells)) if rule is None else np.flatnonzero(answers != MISSING)
    if rule == "last":
        rows = rows[::-1]
    elif rule == "best":
        rows = rows[np.argsort(-SCORE_OF[answers[rows]], kind="stable")]
    counted = rows[np.unique(cells[rows], return_index=True)[1]]
    if rule is None and len(counted) < len(rows):
        row = int(np.setdiff1d(rows, counted)[0])
        raise InputError(
            f"{table.source}, {table.row(row)}: this person's answer to this item is also in "
            f"{table.row(int(np.argmax(cells == cells[row])))}. In all, {len(rows) - len(counted)} rows repeat a pair. "
            f"Say which counts with `repeated`: {listing(_RULES)}."
        )
    return counted
