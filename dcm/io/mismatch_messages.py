"""Explain why the columns of the responses do not fit the items of Q, and name the option that would read them."""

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
_SAMPLE = 2000  # This many rows are enough to tell a table's form.
_SAMPLE_COLUMNS = 40


def by_name(table: Table, q: QMatrix, pairs: Mapping[int, int], others: Sequence[int]) -> InputError:
    """Explain why some items have no column of their name. `pairs` gives the item of each column that has one."""
    if len(set(q.attributes) & set(table.names)) > max(len(pairs), q.n_attributes // 2):
        if q.n_attributes > q.n_items:
            return InputError(f"{table.source}: the columns are named like Q's attributes. {_TRANSPOSED_Q}")
        return InputError(f"{table.source}: the columns are named like Q's attributes. It needs one for each item.")
    names, absent = [table.names[column] for column in others], _absent(q, pairs)
    table.check_decoded(names)
    if pairs:
        advice = "Items are matched by name. Rename the columns, or fit only some of Q's items with `items`."
    else:
        example = (
            f" If they are in that order, this is --items '{names[0]}:{names[-1]}'." if len(names) == q.n_items else ""
        )
        advice = _other_form(table, q) or (
            "Items are matched by name. Rename the columns, or list them in Q's order with `items`, which then matches "
            "them by position." + example
        )
    return InputError(
        f"{table.source} has no column for {len(absent)} of Q's {q.n_items} items: {listing(absent)}. "
        + (f"Its columns that Q does not name are {listing(names)}. " if names else "")
        + advice
    )


def by_position(table: Table, q: QMatrix, columns: Sequence[int]) -> InputError:
    """Explain why the columns cannot be matched by position, since their number is not that of the items."""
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
    if table.has_header and columns:
        advice += f" The columns are {listing(table.names[column] for column in columns)}."
    return InputError(f"{table.source} has {len(columns)} columns of answers, but Q has {q.n_items} items. {advice}")


def check_no_misspelling(
    table: Table, q: QMatrix, pairs: Mapping[int, int], unused: Sequence[int], keyed: bool
) -> None:
    """Refuse to take an item as not given, while a column of answers with a name like its own goes unused.

    A column counts as one of answers if it holds mostly 0 and 1, or anything at all if the answers are `keyed`.
    """
    absent = {loose(item): item for item in _absent(q, pairs)}
    numbered = {_digits(name): name for name in absent if _digits(name)}
    alike = {}
    for column in unused:
        name = loose(table.names[column])
        if like := numbered.get(_digits(name)) or next(
            iter(get_close_matches(name, absent, 1) if name else absent), ""
        ):
            alike[column] = like
    table.preload(list(alike))
    for column, like in alike.items():
        answers = encode(table.take([column]))
        if (answers != MISSING).any() and (keyed or (answers == INVALID).sum() <= (answers < MISSING).sum()):
            raise InputError(
                f"{table.source}: the column {table.names[column]!r} is no item, and the item {absent[like]!r} has no "
                "column. If they are the same, rename it. If not, remove it, or choose the columns with `items`."
            )


def _digits(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", name)))


def _absent(q: QMatrix, pairs: Mapping[int, int]) -> list[str]:
    present = set(pairs.values())
    return [item for index, item in enumerate(q.items) if index not in present]


def _occasion_labels(table: Table, q: QMatrix) -> list[str]:
    """List the prefixes, or else the suffixes, that occur with every item's name among the columns."""
    names, first = set(table.names), q.items[0]
    prefixes = [name.removesuffix(first) for name in table.names if name.endswith(first)]
    suffixes = [name.removeprefix(first) for name in table.names if name.startswith(first)]
    labels = [prefix for prefix in prefixes if all(prefix + item in names for item in q.items)]
    labels = labels or [suffix for suffix in suffixes if all(item + suffix in names for item in q.items)]
    return [label.strip(" ._-:") for label in labels]


def _other_form(table: Table, q: QMatrix) -> str | None:
    """Return advice if the table seems to have another layout: transposed, long, packed, or with several occasions."""
    if len(labels := _occasion_labels(table, q)) > 1:
        return (
            f"Each item has a column for each of {listing(labels)}. If these are occasions, list them from first to "
            f"last, as in --occasions {','.join(labels)}. To read only one set, choose its columns with `items`."
        )
    items = set(q.items)
    if table.row_names is not None and 2 * len(items.intersection(texts(table.row_names))) > q.n_items:
        return _TRANSPOSED
    sample = table.only_rows(np.arange(min(table.n_rows, _SAMPLE)))
    first_columns = range(min(len(table.names), _SAMPLE_COLUMNS))
    table.preload(first_columns)
    columns = [texts(sample.column(column)) for column in first_columns]
    for name, cells in zip(table.names, columns, strict=False):
        if 2 * sum(bool(re.fullmatch(rf"[0-9A-Ha-h .*-]{{{q.n_items}}}", cell)) for cell in cells) > len(cells):
            return f"One column seems to hold all of a person's answers. Split it with --answer-string {name!r}."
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
