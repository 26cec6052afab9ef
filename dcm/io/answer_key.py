"""Read the right option of each item."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import Code, code_of, is_absent, loose, several, text, texts
from dcm.errors import InputError
from dcm.io.answer_codes import Right
from dcm.io.formats.opening import read_file
from dcm.io.formats.table_layout import without_rows
from dcm.io.item_matching import find_items
from dcm.io.table import Table, from_memory, is_path, only_count
from dcm.messages import listing

_KEY_HEADINGS = ("key", "answer", "correct", "right", "option", "solution", "answer key", "correct answer")


class Key(NamedTuple):
    source: str
    items: list[str] | None  # None where the options come in Q's order
    right: list[Right]

    @property
    def options(self) -> set[Code]:
        return {code for right in self.right for code in right}

    def of_items(self, *namings: Sequence[str]) -> tuple[list[Right], tuple[str, ...]]:
        """The right options of each item, and notes. Each of `namings` is a way to name all items."""
        n_items = len(namings[0])
        if self.items is not None:
            choices = (find_items(names, self.items, self.source) for names in namings)
            found = min(choices, key=lambda choice: choice.count(None))
            if found.count(None) < n_items:
                return [frozenset() if row is None else self.right[row] for row in found], ()
            if not only_count(np.array(self.items)):
                raise InputError(f"{self.source} names {listing(self.items)}, but the items are {listing(namings[0])}.")
        if len(self.right) != n_items:
            raise InputError(f"{self.source} has {len(self.right)} options and no names, but Q has {n_items} items.")
        return self.right, ("The key was matched to Q's rows by position.",)


def read_key(given: Any, items: Sequence[str], encoding: str | None) -> Key:
    """From a dict, a Series, a list or string in Q's order, or a table with a row or a column per item.

    `items` is empty where they are not known yet.
    """
    if isinstance(given, Mapping) or getattr(given, "ndim", None) == 1 or isinstance(given, list | tuple):
        labels = [text(label) for label in given.keys()] if hasattr(given, "keys") else None  # noqa: SIM118
        return _checked("key", labels, list(given.values() if isinstance(given, Mapping) else given))
    if not is_path(given):
        return _from_table(from_memory(given, "key"), items)
    if isinstance(given, str) and given.isalnum() and len(items) in (0, len(given)) and not Path(given).exists():
        return _checked("key", None, given)
    options = set(ascii_lowercase) - set(map(code_of, items))
    table = read_file(given, _KEY_HEADINGS, encoding, options=options)
    return _from_table(table if table.empty_rows is None else without_rows(table, table.empty_rows), items)


def _from_table(table: Table, items: Sequence[str]) -> Key:
    width = len(table.names)
    headed = [column for column, name in enumerate(table.names) if loose(name) in _KEY_HEADINGS]
    if table.n_rows == 1 and not headed:
        return _checked(table.source, list(table.names) if table.has_header else None, table.cells(range(width))[0])
    if len(headed) != 1 and width > 2:
        raise InputError(
            f"{table.source}: a key has a row per item with the columns item and key, or one row below the items' "
            f"names. This has {table.n_rows} rows, and the columns {listing(table.names)}."
        )
    column = headed[0] if len(headed) == 1 else width - 1
    names = [texts(table.column(other)) for other in range(width) if other != column]
    if table.row_names is not None:
        names.append(texts(table.row_names))
    labels = max(names, key=lambda labels: len(set(labels).intersection(items)), default=None)
    options = list(table.cells([column])[:, 0])
    if table.has_header and width == 2 and not headed and labels is not None and table.names[0] in items:
        labels, options = [table.names[0], *labels], [table.names[1], *options]  # the first row was no header
    if labels is None and table.n_rows > 5 and set(map(text, options)) == set(items):
        raise InputError(f"{table.source} lists the items, but has no column of right options.")
    table.check_decoded([*(labels or ()), *map(text, options)])
    return _checked(table.source, labels, options)


def _checked(source: str, items: list[str] | None, options: Any) -> Key:
    right = [
        frozenset(code_of(part) for one in several(given) for part in text(one).split("|") if not is_absent(part))
        for given in options
    ]
    if not any(right):
        raise InputError(f"{source} holds no right option.")
    if items is None:
        return Key(source, None, right)
    by_item: dict[str, Right] = {}
    for item, codes in zip(items, right, strict=True):
        if by_item.setdefault(item, codes) != codes:
            raise InputError(f"{source}: the item {item!r} has two keys. If both are right, write them as in A|C.")
    return Key(source, list(by_item), list(by_item.values()))
