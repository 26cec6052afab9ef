"""Why the columns of the responses do not fit the items of Q, and the way on."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, encode, loose, texts
from dcm.data.qmatrix import QMatrix
from dcm.errors import InputError
from dcm.io.table import Table
from dcm.messages import listing

_TRANSPOSED_Q = "Q seems to be transposed: it needs a row per item and a column per attribute."
_TRANSPOSED = "The responses seem to be transposed: they need a row per person and a column per item."
_SAMPLE = 2000  # rows that are enough to tell a table's form


def by_name(table: Table, q: QMatrix, pairs: Mapping[int, int], others: Sequence[int]) -> InputError:
    """`pairs` gives the item of each column that has one."""
    if len(set(q.attributes) & set(table.names)) > max(len(pairs), q.n_attributes // 2):
        if q.n_attributes > q.n_items:
            return InputError(f"{table.source}: the columns are named like Q's attributes. {_TRANSPOSED_Q}")
        return InputError(f"{table.source}: the columns are named like Q's attributes. It needs one for each item.")
    names, absent = [table.names[column] for column in others], _absent(q, pairs)
    table.check_decoded(names)
    if pairs:
        advice = "Items are matched by name. Rename the columns, or fit only some of Q's items with `items`."
    else:
        example = f" If they are in that order, this is --items '{names[0]}:{names[-1]}'." if names else ""
        advice = _other_form(table, q) or (
            "Items are matched by name. Rename the columns, or list them in Q's order with `items`, which then matches "
            "them by position." + example * (len(names) == q.n_items)
        )
    return InputError(
        f"{table.source} has no column for {len(absent)} of Q's {q.n_items} items: {listing(absent)}. "
        + (f"Its columns that Q does not name are {listing(names)}. " if names else "")
        + advice
    )


def by_position(table: Table, q: QMatrix, columns: Sequence[int]) -> InputError:
    lacking = "The columns have no names"
    if table.has_header:
        lacking = "Q has other names for its items" if q.names_items else "Q does not name its items"
    if len(columns) == q.n_attributes > q.n_items:
        advice = _TRANSPOSED_Q
    elif form := _other_form(table, q):
        advice = form
    elif len(columns) < q.n_items:
        advice = (
            f"So it has only {len(columns)} of Q's {q.n_items} items. {lacking}, so nothing says which. "
            "Add the other columns, or remove their rows from Q."
        )
    elif table.n_rows == q.n_items:
        advice = _TRANSPOSED
    else:
        advice = f"{lacking}, so they are matched by position. Choose the columns with `items`, or name them in both."
    return InputError(f"{table.source} has {len(columns)} columns of answers, but Q has {q.n_items} items. {advice}")


def check_no_misspelling(
    table: Table, q: QMatrix, pairs: Mapping[int, int], unused: Sequence[int], keyed: bool
) -> None:
    """Refuse to take an item as not given, while a column of answers with a name like its own goes unused."""
    absent = {loose(item): item for item in _absent(q, pairs)}
    numbered = {_digits(name): name for name in absent if _digits(name)}
    for column in unused:
        name, answers = loose(table.names[column]), encode(table.take([column]))
        if (answers == MISSING).all() or (not keyed and (answers == INVALID).sum() > (answers < MISSING).sum()):
            continue
        like = numbered.get(_digits(name)) or next(iter(get_close_matches(name, absent, n=1) if name else absent), None)
        if like is not None:
            raise InputError(
                f"{table.source}: the column {table.names[column]!r} is no item, and the item {absent[like]!r} has no "
                "column. If they are the same, rename it. If not, remove it, or choose the columns with `items`."
            )


def _digits(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", name)))


def _absent(q: QMatrix, pairs: Mapping[int, int]) -> list[str]:
    present = set(pairs.values())
    return [item for index, item in enumerate(q.items) if index not in present]


def _other_form(table: Table, q: QMatrix) -> str | None:
    """Whether the items are in the rows, or all in one cell."""
    items = set(q.items)
    if table.row_names is not None and 2 * len(items.intersection(texts(table.row_names))) > q.n_items:
        return _TRANSPOSED
    sample = table.only_rows(np.arange(min(table.n_rows, _SAMPLE)))
    columns = [texts(sample.column(column)) for column in range(min(len(table.names), 40))]
    if any(all(re.fullmatch(rf"[0-9A-Ea-e.*-]{{{q.n_items}}}", cell) for cell in cells) for cells in columns):
        return "One column seems to hold all of a person's answers. Split it into a column per item."
    varied = [cells for cells in columns if len(set(cells) - {"0", "1", ""}) > 1]
    named = [cells for cells in varied if 2 * sum(cell in items for cell in cells) > len(cells)]
    if any(len(set(cells)) == len(cells) <= q.n_items for cells in named):
        return _TRANSPOSED
    if len(table.names) >= 3 and (named or (len(table.names) < min(q.n_items, 6) and len(varied) > 1)):
        example = ",".join(table.names) if len(table.names) == 3 else "PERSON,ITEM,SCORE"
        return (
            "It seems to have a row per answer. Name its columns of persons, items and scores, in that order, with "
            f"`long`, as in --long {example}."
        )
    return None
