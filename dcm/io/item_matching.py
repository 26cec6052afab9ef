"""Decide which column of the responses belongs to each item of Q.

Columns go by position only where their names say nothing else. If the names or their numbers suggest another pairing,
that pairing is used or the table is refused.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import natural_order, several, texts
from dcm.data.qmatrix import QMatrix
from dcm.errors import InputError
from dcm.io import mismatch_messages
from dcm.io.name_lookup import choose, find_items, pair_by_stems, stems
from dcm.io.table import Table, only_count
from dcm.messages import listing

FEWEST_IDS = 6  # A column with this many values, all different, holds ids and not answers.


class Match(NamedTuple):
    """This says which columns of a table hold the answers to which of Q's items.

    Attributes
    ----------
    items
        For each of the `columns`, the index of its item in Q.
    names
        What all of Q's items are called from now on, or None if the table has no header.
    unused
        The columns that are neither items nor claimed by an option.
    """

    columns: Sequence[int]
    items: Sequence[int]
    names: tuple[str, ...] | None
    notes: tuple[str, ...] = ()
    unused: Sequence[int] = ()


def match_columns(
    table: Table, q: QMatrix, claimed: Collection[int], items: Any, short_form: bool, keyed: bool = False
) -> Match:
    """Pair the table's columns with Q's items, leaving out the `claimed` ones that hold ids, weights and the like.

    Some of Q's items may have no column if the user's option `items` chooses the columns, or under `short_form`.
    `keyed` says that the answers are options to be scored by a key, so that a column of letters may be an item.
    """
    if table.names == q.items and q.names_items and items is None and not claimed:
        return Match(range(q.n_items), range(q.n_items), q.items)
    match = _match(table, q, claimed, items, short_form)
    match = match._replace(unused=sorted(set(range(len(table.names))).difference(claimed, match.columns)))
    if short_form and (absent := sorted(set(range(q.n_items)).difference(match.items))):
        if items is None:
            pairs = dict(zip(match.columns, match.items, strict=True))
            mismatch_messages.check_no_misspelling(table, q, pairs, match.unused, keyed)
        note = f"These items have no column, and count as not given: {listing(q.items[j] for j in absent)}."
        match = match._replace(notes=(*match.notes, note))
    return match


def _match(table: Table, q: QMatrix, claimed: Collection[int], items: Any, short_form: bool) -> Match:
    """Pair a table's columns with Q's items by name, else by the numbers or endings in names, else by position.

    The arguments are those of `match_columns`.
    """
    free = range(len(table.names)) if items is None else choose(items, table.names, table.source)
    if claimed:
        free = [column for column in free if column not in claimed]
    if not table.has_header or not (q.names_items or short_form):
        return _by_position(table, q, _answer_columns(table, q, free))
    names = [table.names[column] for column in free]
    is_listed = items is not None and len(several(items)) == len(free)
    if items is not None and len(set(names)) == 1 < len(names):  # A name that all share says nothing of their items.
        return _by_position(table, q, _answer_columns(table, q, free))
    found = find_items(q.items, names, table.source)
    pairs = {free[position]: item for item, position in enumerate(found) if position is not None}
    q_only_counts = not q.names_items or only_count(np.array(q.items))
    if len(pairs) < q.n_items:
        some_exact = any(table.names[column] == q.items[item] for column, item in pairs.items())
        others = [column for column in free if column not in pairs]
        may_differ = items is not None and others and not some_exact and q.names_items
        if may_differ and (stem_items := pair_by_stems(names, q.items)):
            return _by_stems(table, q, free, stem_items, is_listed)
        unrelated = q_only_counts and not some_exact and len(free) >= q.n_items
        if unrelated or (not pairs and (q_only_counts or items is not None)):
            if items is None and 2 * len(pairs) > q.n_items:
                _check_ascending(table, q, pairs, free)
            return _by_stems_or_position(table, q, _answer_columns(table, q, free), is_listed)
        if not pairs or (others if items is not None else not short_form):
            raise mismatch_messages.by_name(table, q, pairs, others)
    return _by_name(table, q, pairs, rename=q_only_counts and not short_form and len(pairs) == q.n_items)


def _by_name(table: Table, q: QMatrix, pairs: dict[int, int], rename: bool) -> Match:
    """Record which columns belong to which of Q's items, with a note on any names that are spelt differently.

    `pairs` maps each column to its item. Under `rename`, the items take the columns' names.
    """
    headers = tuple(table.names[column] for column in pairs)
    respelt = {header: q.items[item] for header, item in zip(headers, pairs.values(), strict=True)}
    respelt = {header: item for header, item in respelt.items() if header != item}
    notes: tuple[str, ...] = ()
    if respelt:
        numbers = all(map(str.isdecimal, respelt.values()))
        how = "by their numbers" if numbers else "apart from case or punctuation"
        notes = (f"The columns {listing(respelt)} were matched to Q's items {how}.",)
    return Match(list(pairs), list(pairs.values()), headers if rename else q.items, notes)


def _by_stems_or_position(table: Table, q: QMatrix, columns: Sequence[int], is_listed: bool) -> Match:
    """Pair columns with Q's items where no names agree: by the names' numbers or endings, or else by position.

    `is_listed` says that the user named the columns one by one, so that their order is trusted.
    """
    names = [table.names[column] for column in columns]
    if items := pair_by_stems(names, q.items):
        return _by_stems(table, q, columns, items, is_listed)
    if not is_listed:
        _check_stems_agree(table, q, names)
    return _by_position(table, q, columns)


def _by_stems(table: Table, q: QMatrix, columns: Sequence[int], items: list[int], is_listed: bool) -> Match:
    """Match columns such as Points3 to items such as Q3. `is_listed` says that the user named them one by one."""
    names = [table.names[column] for column in columns]
    if items == list(range(q.n_items)):
        return _by_position(table, q, columns)
    if is_listed and len(columns) == q.n_items:
        if list(columns) != sorted(columns) and names != sorted(names, key=natural_order):
            return _by_position(table, q, columns)  # The user has put them into an order of their own, which is Q's.
        at = next(position for position, item in enumerate(items) if item != position)
        raise InputError(
            f"items: by its place in the list, {names[at]!r} is Q's item {q.items[at]!r}, but by its name it is "
            f"{q.items[items[at]]!r}. To go by name, give a pattern or a range. To go by place, rename Q's items."
        )
    order = np.argsort(items).tolist()
    note = f"The columns were matched to Q's items by their names' numbers or endings: {names[order[0]]!r} is "
    note += f"{q.items[items[order[0]]]!r}, {names[order[1]]!r} is {q.items[items[order[1]]]!r}, and so on."
    return Match([columns[position] for position in order], sorted(items), q.items, (note,))


def _check_stems_agree(table: Table, q: QMatrix, names: Sequence[str]) -> None:
    """Refuse to pair columns with Q's items by position if their names' numbers or endings suggest another order."""
    for own in stems(names):
        for other in stems(q.items):
            shared = set(own) & set(other)
            misplaced = [at for at, stem in enumerate(own) if stem in shared and stem != other[at]]
            numbers = all(map(str.isdecimal, own + other))
            is_shifted = numbers and len({int(a) - int(b) for a, b in zip(own, other, strict=True)}) == 1
            if 2 * len(shared) > len(names) and misplaced and not is_shifted:
                at = misplaced[0]
                raise InputError(
                    f"{table.source}: by its place, the column {names[at]!r} is Q's item {q.items[at]!r}, but by its "
                    f"name it is {q.items[other.index(own[at])]!r}. Name them alike in both, or list the columns one "
                    "by one in Q's order with `items`."
                )


def _check_ascending(table: Table, q: QMatrix, pairs: dict[int, int], free: Sequence[int]) -> None:
    """Refuse to match numbered columns with Q's items by position, unless the columns' numbers rise."""
    pattern = re.sub(r"\d+", "#", table.names[next(iter(pairs))])
    names = [table.names[column] for column in free if re.sub(r"\d+", "#", table.names[column]) == pattern]
    if names != sorted(names, key=natural_order):
        raise mismatch_messages.by_name(table, q, pairs, [column for column in free if column not in pairs])


def _answer_columns(table: Table, q: QMatrix, free: Sequence[int]) -> Sequence[int]:
    """Return one column for each of Q's items. If there are too many, those that cannot be items are left out."""
    if len(free) == q.n_items:
        return free
    table.preload(free)
    columns = [column for column in free if not _is_id_or_padding(table, column)]
    if len(columns) != q.n_items:
        raise mismatch_messages.by_position(table, q, free)
    return columns


def _by_position(table: Table, q: QMatrix, columns: Sequence[int]) -> Match:
    note, names = "The columns were matched to Q's rows by position", None
    if table.has_header:
        names = tuple(table.names[column] for column in columns)
        if q.names_items and len(set(names) - {""}) < len(names):
            names, note = q.items, f"{note}, from column {columns[0] + 1} to column {columns[-1] + 1}"
        else:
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
    if table.is_bare_array:
        return False  # No name could tell the user what was left out.
    values = set(texts(table.column(column)))
    return len(values) == table.n_rows >= FEWEST_IDS or (values == {""} and not table.has_header)
