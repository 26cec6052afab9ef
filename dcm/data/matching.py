"""Decide which column of the responses belongs to each item of Q."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from dcm.data.cells import loose, texts
from dcm.data.qmatrix import QMatrix
from dcm.data.table import Table
from dcm.data.wording import listing
from dcm.errors import InputError

_TRANSPOSED_Q = "Q seems to be transposed: it needs a row per item and a column per attribute."


def matches_by_name(table: Table, q: QMatrix) -> bool:
    """Items that Q merely numbers are matched by position, unless the header uses those numbers."""
    if not (table.has_header and q.names_items):
        return False
    return not all(map(str.isdigit, q.items)) or not set(q.items).isdisjoint(table.names)


def find_columns(table: Table, names: Sequence[str]) -> list[int | None]:
    """Each name's column. Failing an exact match, case and punctuation may differ, as R and SPSS change them."""
    exact = _positions(table.names)
    spare: dict[str, list[int]] = {}
    if not all(name in exact for name in names):
        taken = set(names)
        spare = _positions([None if name in taken else loose(name) for name in table.names])
    columns = []
    for name in names:
        found = exact.get(name) or spare.pop(loose(name), None)
        if found and len(found) > 1:
            places = " and ".join(str(column + 1) for column in found)
            raise InputError(f"{table.source}: columns {places} are all named {name!r}. Keep one of them.")
        columns.append(found[0] if found else None)
    return columns


def columns_by_name(table: Table, q: QMatrix) -> Sequence[int]:
    if table.names == q.items:
        return range(q.n_items)
    found = find_columns(table, q.items)
    columns = [column for column in found if column is not None]
    if len(columns) == q.n_items:
        return columns
    if len(set(q.attributes) & set(table.names)) > max(len(columns), q.n_attributes // 2):
        raise InputError(f"{table.source}: the columns are named like Q's attributes, not its items. {_TRANSPOSED_Q}")
    absent = [item for item, column in zip(q.items, found, strict=True) if column is None]
    others = [name for column, name in enumerate(table.names) if column not in columns]
    table.check_decoded(others)
    raise InputError(
        f"{table.source} has no column for {len(absent)} of Q's {q.n_items} items: {listing(absent)}. "
        + (f"Its columns that Q does not name are {listing(others)}. " if others else "")
        + "Items are matched to columns by name."
    )


def columns_by_position(table: Table, q: QMatrix, claimed: Collection[int]) -> Sequence[int]:
    """All columns in order, apart from the `claimed` ones and, if there are too many, those that cannot be items."""
    columns: Sequence[int] = range(len(table.names))
    if claimed:
        columns = [column for column in columns if column not in claimed]
    if len(columns) == q.n_items:
        return columns
    possible = [column for column in columns if not _is_id_or_padding(table, column)]
    if len(possible) == q.n_items:
        return possible
    if len(columns) == q.n_attributes:
        advice = _TRANSPOSED_Q
    elif table.n_rows == q.n_items:
        advice = "The responses seem to be transposed: they need a row per person and a column per item."
    else:
        lacking = "Q does not name its items" if table.has_header else "The columns have no names"
        advice = f"{lacking}, so they are matched by position. Name the items in both, or remove the other columns."
    raise InputError(f"{table.source} has {len(columns)} columns of answers, but Q has {q.n_items} items. {advice}")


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
