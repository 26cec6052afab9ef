"""Decide which column of the responses belongs to each item of Q."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import loose, natural_order, several, text, texts
from dcm.data.qmatrix import QMatrix
from dcm.errors import InputError
from dcm.io import mismatch_messages
from dcm.io.table import Table, only_count
from dcm.messages import listing, suggestion


class Match(NamedTuple):
    columns: Sequence[int]  # of the table
    items: Sequence[int]  # for each of them, its item's index in Q
    names: tuple[str, ...] | None  # what all of Q's items are called from now on; None without a header
    notes: tuple[str, ...] = ()


def spelling(name: str) -> str:
    """What R, SPSS and Excel leave of a name: they change case and marks, put an X before digits, and drop zeros."""
    return re.sub(r"^x?0*(?=\d+$)|^x(?=\d)", "", loose(re.sub(r"^(\d+)\.0$", r"\1", name)))


def find_names(names: Sequence[str], among: Sequence[str], source: str) -> list[int | None]:
    """Each name's position. Failing an exact match, its spelling may differ."""
    exact = _positions(among)
    spare: dict[str, list[int]] = {}
    if not all(name in exact for name in names):
        taken = set(names)
        spare = _positions([None if name in taken else spelling(name) for name in among])
    positions = []
    for name in names:
        found = exact.get(name) or spare.pop(spelling(name), None)
        if found and len(found) > 1:
            places = " and ".join(str(column + 1) for column in found)
            raise InputError(f"{source}: columns {places} are all named {name!r}. Keep one of them.")
        positions.append(found[0] if found else None)
    return positions


def find_column(table: Table, name: str, option: str) -> int:
    [column] = find_names([text(name)], table.names, table.source)
    if column is None:
        table.check_decoded(table.names)
        raise InputError(f"{option}: {table.source} has no column {name!r}. {suggestion(name, table.names)}")
    return column


def find_items(items: Sequence[str], among: Sequence[str], source: str) -> list[int | None]:
    """Like `find_names`. Items that are numbers are also found in names of one pattern, such as item_731_score."""
    found = find_names(items, among, source)
    if found.count(None) < len(found) or not all(map(str.isdecimal, items)):
        return found
    patterns: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for position, name in enumerate(among):
        for digits in re.finditer(r"\d+", name):
            patterns[loose(name[: digits.start()]), loose(name[digits.end() :])][int(digits[0])] = position
    choices = [[numbers.get(int(item)) for item in items] for numbers in patterns.values()]
    if len(whole := [choice for choice in choices if None not in choice]) > 1:
        firsts = listing(among[choice[0] or 0] for choice in whole)
        raise InputError(f"{source}: Q's item {items[0]} may be any of {firsts}. Choose the columns with `items`.")
    return min(choices, key=lambda choice: choice.count(None), default=found)


def choose(wanted: Any, among: Sequence[str], source: str, option: str = "items") -> list[int]:
    """The positions that an option names: by names, ranges such as first:last, and patterns with *."""
    entries, chosen = [text(entry) for entry in several(wanted)], []
    for entry, found in zip(entries, find_names(entries, among, source), strict=True):
        if found is not None:
            chosen.append(found)
        elif entry.count(":") == 1:
            first, last = (choose(end, among, source, option)[0] for end in entry.split(":"))
            if first > last:
                raise InputError(f"{option}: in {source}, {among[last]!r} comes before {among[first]!r}.")
            chosen += range(first, last + 1)
        elif like := [i for i, name in enumerate(among) if fnmatchcase(name.casefold(), entry.casefold())]:
            chosen += like
        else:
            raise InputError(f"{option}: {source} has no {entry!r}. {suggestion(entry, among)}")
    if not chosen:
        raise InputError(f"{option}: give at least one.")
    return list(dict.fromkeys(chosen))


def match_columns(
    table: Table, q: QMatrix, claimed: Collection[int] = (), items: Any = None, short_form: bool = False
) -> Match:
    """`claimed` columns are no items. Under `items` or `short_form`, some of Q's items may have no column."""
    if table.names == q.items and q.names_items and items is None:
        return Match(range(q.n_items), range(q.n_items), q.items)
    free = range(len(table.names)) if items is None else choose(items, table.names, table.source)
    if claimed:
        free = [column for column in free if column not in claimed]
    if not table.has_header or not (q.names_items or short_form):
        return _by_position(table, q, free)
    found = find_items(q.items, [table.names[column] for column in free], table.source)
    pairs = {free[position]: item for item, position in enumerate(found) if position is not None}
    counts = not q.names_items or only_count(np.array(q.items))
    if len(pairs) < q.n_items:
        exact = any(table.names[column] == q.items[item] for column, item in pairs.items())
        unrelated = counts and not exact and len(free) >= q.n_items
        if unrelated or (not pairs and (counts or items is not None)):
            if items is None and 2 * len(pairs) > q.n_items:
                _check_ascending(table, q, pairs, free)
            return _by_position(table, q, free)
        others = [column for column in free if column not in pairs]
        if not pairs or (others if items is not None else not short_form):
            raise mismatch_messages.by_name(table, q, pairs, others)
    return _by_name(table, q, pairs, rename=counts and not short_form and len(pairs) == q.n_items)


def _by_name(table: Table, q: QMatrix, pairs: dict[int, int], rename: bool) -> Match:
    headers = tuple(table.names[column] for column in pairs)
    respelt = {header: q.items[item] for header, item in zip(headers, pairs.values(), strict=True)}
    respelt = {header: item for header, item in respelt.items() if header != item}
    notes: tuple[str, ...] = ()
    if respelt:
        numbers = all(map(str.isdecimal, respelt.values()))
        how = "by their numbers" if numbers else "apart from case or punctuation"
        notes = (f"The columns {listing(respelt)} were matched to Q's items {how}.",)
    return Match(list(pairs), list(pairs.values()), headers if rename else q.items, notes)


def _check_ascending(table: Table, q: QMatrix, pairs: dict[int, int], free: Sequence[int]) -> None:
    """Columns that are numbered otherwise than Q's rows go by position only if their numbers are in order."""
    pattern = re.sub(r"\d+", "#", table.names[next(iter(pairs))])
    names = [table.names[column] for column in free if re.sub(r"\d+", "#", table.names[column]) == pattern]
    if names != sorted(names, key=natural_order):
        raise mismatch_messages.by_name(table, q, pairs, [column for column in free if column not in pairs])


def _by_position(table: Table, q: QMatrix, free: Sequence[int]) -> Match:
    """The columns in order, apart from those that cannot be items if there are too many."""
    columns = free if len(free) == q.n_items else [column for column in free if not _is_id_or_padding(table, column)]
    if len(columns) != q.n_items:
        raise mismatch_messages.by_position(table, q, free)
    note, names = "The columns were matched to Q's rows by position", None
    if table.has_header:
        names = tuple(table.names[column] for column in columns)
        _check_item_names(table, names)
        note += f", from {names[0]!r} to {names[-1]!r}"
    return Match(columns, range(q.n_items), names, (f"{note}.",))


def _check_item_names(table: Table, names: tuple[str, ...]) -> None:
    table.check_decoded(names)
    if "" in names or len(set(names)) < len(names):
        name = next(name for name in names if not name or names.count(name) > 1)
        cause = f"more than one column is named {name!r}" if name else "a column of answers has no name"
        raise InputError(f"{table.source}: {cause}.")


def _is_id_or_padding(table: Table, column: int) -> bool:
    if table.lines is None and not table.has_header:
        return False  # in a bare array, no name could tell the user what was left out
    values = set(texts(table.column(column)))
    is_id = len(values) == table.n_rows > 5  # more values than answers and codes for no answer would have
    return is_id or (values == {""} and not table.has_header)


def _positions(names: Sequence[str | None]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for column, name in enumerate(names):
        if name is not None:
            positions[name].append(column)
    return positions
