"""Read the right options of each item, for one version of a test or for several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import Code, code_of, is_absent, loose, several, text, texts, without_point
from dcm.errors import InputError
from dcm.io.answers.item_rules import Right
from dcm.io.formats.opening import read_file
from dcm.io.formats.table_layout import Clues, without_rows
from dcm.io.name_lookup import find_items, pair_by_stems
from dcm.io.table import Table, from_memory, is_path, only_count
from dcm.messages import listing

VERSION_HEADINGS = ("version", "test version", "form", "test form", "key version", "variant", "booklet")
_KEY_HEADINGS = ("key", "answer", "correct", "right", "option", "solution", "answer key", "correct answer")


class Key(NamedTuple):
    """This is the answer key of one version of a test. `items` is None if it follows the order of Q's items."""

    source: str
    items: list[str] | None
    right: list[Right]

    def of_items(self, namings: Sequence[Sequence[str]]) -> tuple[list[Right], tuple[str, ...]]:
        """Match the key to Q's items, and return each item's right options with notes on how they were matched.

        `namings` holds alternative lists of the items' names, such as Q's own and the table's headers.
        """
        n_items = len(namings[0])
        if self.items is not None:
            choices = (find_items(names, self.items, self.source) for names in namings)
            found = min(choices, key=lambda choice: choice.count(None))
            if found.count(None) < n_items:
                return [frozenset() if row is None else self.right[row] for row in found], ()
            if not only_count(np.array(self.items)):
                raise InputError(f"{self.source} names {listing(self.items)}, but the items are {listing(namings[0])}.")
            for names in namings:
                if rows := pair_by_stems(names, self.items):
                    return [self.right[row] for row in rows], ("The key was matched to the items by their numbers.",)
        if len(self.right) != n_items:
            raise InputError(f"{self.source} has {len(self.right)} options and no names, but Q has {n_items} items.")
        return self.right, ("The key was matched to Q's rows by position.",)


class AnswerKeys(NamedTuple):
    """This holds the answer key of each version of a test. Without versions, the one key has the empty name."""

    by_version: dict[str, Key]
    version_column: str | None = None  # This is the name of the column in which the key's table lists the versions.

    @property
    def has_versions(self) -> bool:
        return "" not in self.by_version

    @property
    def options(self) -> set[Code]:
        """This is the set of all options that are right for some item in some version of the test."""
        return {code for key in self.by_version.values() for right in key.right for code in right}


def read_keys(options: Mapping[str, Any], items: Sequence[str]) -> AnswerKeys | None:
    """Read the answer keys that the user gave as the option `key`, or return None if there are none.

    `items` holds the items' names, and is empty where they are not known yet.
    """
    given, version, encoding = options.get("key"), options.get("version"), options.get("encoding")
    if given is None:
        if version is not None:
            raise InputError("version: this chooses among several keys, so give `key` too.")
        return None
    if _is_dict_of_keys(given, version):
        return AnswerKeys({text(name): _one_key(_opened(own, items, encoding), items) for name, own in given.items()})
    opened = _opened(given, items, encoding)
    if isinstance(opened, Table) and (keys := _versions_in_table(opened, items, version)):
        return keys
    if version is not None:
        raise InputError(
            "version: `key` must hold a key for each version. Give a dict from versions to keys, or a table with a "
            "column of versions and a column for each item."
        )
    return AnswerKeys({"": _one_key(opened, items)})


def _is_dict_of_keys(given: Any, version: Any) -> bool:
    """Tell whether the user's `key` is a dict with a key per test version, rather than an option per item."""
    if not isinstance(given, Mapping) or not given:
        return False
    return all(hasattr(own, "keys") or (version is not None and len(text(own)) > 1) for own in given.values())


def _opened(given: Any, items: Sequence[str], encoding: str | None) -> Key | Table:
    """Turn the user's answer key into a `Key` if it is a dict, Series, list or string, and otherwise into a table."""
    if isinstance(given, Mapping) or getattr(given, "ndim", None) == 1 or isinstance(given, list | tuple):
        labels = [text(label) for label in given.keys()] if hasattr(given, "keys") else None  # noqa: SIM118
        return _checked("key", labels, list(given.values() if isinstance(given, Mapping) else given))
    if not is_path(given):
        return from_memory(given, "key")
    if isinstance(given, str) and given.isalnum() and not Path(given).exists():
        return _checked("key", None, given)
    clues = Clues(options=set(ascii_lowercase) - set(map(code_of, items)))
    table = read_file(given, _KEY_HEADINGS, encoding, clues=clues)
    return table if table.empty_rows is None else without_rows(table, table.empty_rows)


def _key_columns(table: Table) -> list[int]:
    return [column for column, name in enumerate(table.names) if loose(name) in _KEY_HEADINGS]


def _versions_in_table(table: Table, items: Sequence[str], version: Any) -> AnswerKeys | None:
    """Read a table that holds the keys of several versions. The result is None if it holds only one."""
    headings = [loose(version)] if isinstance(version, str) else []
    named = (
        k for heading in (*headings, *VERSION_HEADINGS) for k, name in enumerate(table.names) if loose(name) == heading
    )
    column = next(named, None)
    if column is None and table.row_names is None and not _key_columns(table):
        first = texts(table.column(0))
        if version is not None and set(first[1:]) <= set(items):
            return _column_per_version(table, first)
        if version is not None or (len(table.names) > 2 and table.n_rows > 1 and set(table.names[1:]) == set(items)):
            column = 0
    if column is not None:
        labels = table.column(column)
    elif version is None or table.row_names is None or _key_columns(table):
        return None
    elif set(texts(table.row_names)) <= set(items):
        return _column_per_version(table, None)
    else:
        labels = table.row_names
    versions = np.array(without_point(texts(labels)))
    if "" in versions:
        raise InputError(f"{table.source}, {table.row(int(np.argmax(versions == '')))}: the row has no version.")
    rest = table.only_columns([k for k in range(len(table.names)) if k != column])
    keys = {name: _one_key(rest.only_rows(np.flatnonzero(versions == name)), items) for name in versions.tolist()}
    if version is None and _have_no_item_in_common(list(keys.values())):  # The column only describes the items.
        return None
    return AnswerKeys(keys, None if column is None else table.names[column])


def _have_no_item_in_common(keys: Sequence[Key]) -> bool:
    named = [item for key in keys for item in key.items or ()]
    return len(set(named)) == len(named) > 0


def _column_per_version(table: Table, items: list[str] | None) -> AnswerKeys:
    """Read the answer keys from a table with a row per item and a column per version of the test.

    `items` is the table's first column, or None where its row names are the items.
    """
    cells, versions = table.cells(range(len(table.names))), list(table.names)
    if not table.has_header and items is not None:  # Versions named A and B made the header look like a row of options.
        cells, versions, items = cells[1:], texts(cells[0]), items[1:]
    if items is not None:
        cells, versions = cells[:, 1:], versions[1:]
    elif table.row_names is not None:
        items = texts(table.row_names)
    return AnswerKeys({name: _checked(table.source, items, own) for name, own in zip(versions, cells.T, strict=True)})


def _one_key(table: Key | Table, items: Sequence[str]) -> Key:
    """Read one answer key from a table with a row or a column per item. A ready `Key` is returned as it is."""
    if isinstance(table, Key):
        return table
    width, headed = len(table.names), _key_columns(table)
    if table.n_rows == 1 and not headed:
        return _checked(table.source, list(table.names) if table.has_header else None, table.cells(range(width))[0])
    if table.n_rows == width == 1 and len(items) != 1:
        return _checked(table.source, None, text(table.column(0)[0]))
    if len(headed) != 1 and width > 2:
        raise InputError(
            f"{table.source}: a key has a row per item with the columns item and key, or one row below the items' "
            f"names. This has {table.n_rows} rows, and the columns {listing(table.names)}. If it holds a key for each "
            "version of the test, name the responses' column of versions as `version`."
        )
    column = headed[0] if len(headed) == 1 else width - 1
    names = [texts(table.column(other)) for other in range(width) if other != column]
    if table.row_names is not None:
        names.append(texts(table.row_names))
    labels = max(names, key=lambda labels: len(set(labels).intersection(items)), default=None)
    options = list(table.cells([column])[:, 0])
    if table.has_header and width == 2 and not headed and labels is not None and table.names[0] in items:
        labels, options = [table.names[0], *labels], [table.names[1], *options]  # The first row was no header.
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
            raise InputError(
                f"{source}: the item {item!r} has two keys. If both are right, write them as in A|C. If they belong to "
                "versions of the test, give `version`."
            )
    return Key(source, list(by_item), list(by_item.values()))
