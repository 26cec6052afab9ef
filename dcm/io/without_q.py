"""Read answers that come without a Q, and a Q that is known only in part."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dcm.data import MAX_ATTRIBUTES_PER_ITEM, MISSING, QMatrix, Responses
from dcm.data.cell_values import INVALID, Code, code_of, distinct, encode, is_absent, loose, several, text, texts
from dcm.errors import InputError
from dcm.io.answer_key import read_key
from dcm.io.formats.opening import holds_ones, read_file
from dcm.io.formats.table_layout import without_rows
from dcm.io.item_matching import choose, find_column, find_items
from dcm.io.long_tables import Long, column_of
from dcm.io.persons.person_options import names_a_column, person_columns
from dcm.io.q_reader import read_q
from dcm.io.response_reader import read_data
from dcm.io.skill_lists import HEADINGS, ITEM_HEADINGS, from_lists, from_mapping, names_skills
from dcm.io.table import Table, from_memory, is_path
from dcm.messages import listing, numbered, suggestion

_FEWEST_IDS = 6  # more values than answers and codes for no answer would have
_LETTERS = "abcde"  # options, which are refused without a key rather than left out


class PartialQ(NamedTuple):
    entries: np.ndarray  # (J, K) by the responses' items: 0, 1, or NaN where nothing is stated
    attributes: tuple[str, ...]


def read_answers(source: Any, reading: dict[str, Any]) -> tuple[Responses, QMatrix]:
    """The responses, and a Q of one attribute that names their items: every column that has no other use."""
    options = {name: given for name, given in reading.items() if given is not None}
    if "time" in options or options.get("partial_credit"):
        raise InputError(
            "Q is learnt from answers that are right or wrong, at one occasion. Give one occasion's rows, scored as 0 "
            "and 1. Under partial credit, validate_q() can then find each step's own attributes."
        )
    names, count = (source.items, source.shape[1]) if isinstance(source, Responses) else _items(source, options)
    return read_data(source, QMatrix.of(np.ones((count, 1)), names, source="responses"), **options)


def _items(source: Any, options: dict[str, Any]) -> tuple[Sequence[str] | None, int]:
    long, encoding = Long.of(options["long"]) if "long" in options else None, options.get("encoding")
    answers = read_key(options["key"], (), encoding).options if "key" in options else ()
    if is_path(source):
        table = read_file(source, long or (), encoding, options=answers)
    else:
        table = from_memory(source, "responses", long or ())
    if table.empty_rows is not None and (long or table.has_header):
        table = without_rows(table, table.empty_rows)
    if not table.n_rows:
        raise InputError(f"{table.source} has no rows, so there are no persons.")
    if long:
        labels = column_of(table, find_column(table, long.item, "long")).labelled("item")[1]
        return labels, len(labels)
    named = {option: given for option, given in options.items() if option == "id" or names_a_column({option: given})}
    claimed = {person.column for person in person_columns(named, table)}
    columns = choose(options["items"], table.names, table.source) if "items" in options else range(len(table.names))
    columns = [column for column in columns if column not in claimed and not _is_no_item(table, column)]
    if "items" not in options and table.has_header:
        known = {*_LETTERS, *map(code_of, (*answers, *several(options.get("missing")), *several(options.get("wrong"))))}
        columns = [column for column in columns if not _is_of_words(table, column, known)] or columns
    if not columns:
        raise InputError(f"{table.source} has no column of answers.")
    return [table.names[column] for column in columns] if table.has_header else None, len(columns)


def _is_no_item(table: Table, column: int) -> bool:
    """An id, or an empty column without a name. In a bare array every column is an item."""
    if table.lines is None and not table.has_header:
        return False
    cells = table.column(column)
    first = set(texts(cells[:_FEWEST_IDS]))
    if first == {""} and not (table.has_header and table.names[column]):
        return set(texts(cells)) == {""}
    return len(first) == _FEWEST_IDS and len(set(texts(cells))) == table.n_rows


def _is_of_words(table: Table, column: int, known: set[Code]) -> bool:
    """Such as remarks or a class's name: it holds no number, and nothing that may be an answer."""
    codes = {code_of(cell) for cell in distinct(table.column(column))[1] if not is_absent(cell)}
    return bool(codes) and all(isinstance(code, str) and code not in known for code in codes)


def read_partial_q(source: Any, items: Sequence[str], option: str, encoding: str | None) -> PartialQ:
    """A Q in any form of `read_q`, which may lack items. In a matrix, an empty cell states nothing."""
    whole = source if isinstance(source, QMatrix) else None if is_path(source) else from_mapping(source)
    if whole is None and is_path(source) and not str(source).count("."):
        whole = read_q(source, encoding=encoding)
    if whole is None:
        if is_path(source):
            table = read_file(source, HEADINGS, encoding, fits=lambda own: holds_ones(own) or names_skills(own))
        else:
            table = from_memory(source, option)
        if table.empty_rows is not None and table.has_header:
            table = without_rows(table, table.empty_rows)
        cells = table.cells(range(len(table.names)))
        codes = encode(cells)
        if (whole := from_lists(table, cells, codes)) is None:
            return _placed(*_matrix(table, cells, codes), items, option)
    return _placed(whole.entries, whole.items if whole.names_items else None, whole.attributes, items, option)


def _matrix(table: Table, cells: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, list[str] | None, Sequence[str]]:
    """The items are named by a column headed so, or else by the first if most of it is neither 0 nor 1."""
    if not cells.size:
        raise InputError(f"{table.source} has no entries.")
    naming = [k for k, name in enumerate(table.names) if loose(name) in ITEM_HEADINGS][:1]
    naming = naming or [0] * bool(2 * (codes[:, 0] == INVALID).sum() >= len(codes))
    columns = [k for k in range(len(table.names)) if k not in naming]
    if (wrong := np.argwhere(codes[:, columns] == INVALID)).size:
        row, column = wrong[0, 0], columns[wrong[0, 1]]
        found = text(cells[row, column])
        raise InputError(f"{table.place(row, column)}: found {found!r}, but an entry is 0, 1, or empty if unknown.")
    names = cells[:, naming[0]] if naming else table.row_names
    attributes = [table.names[k] for k in columns] if table.has_header else numbered("A", len(columns))
    if not attributes or "" in attributes or len(set(attributes)) < len(attributes):
        raise InputError(f"{table.source}: each attribute needs a column with a name of its own.")
    table.check_decoded(attributes)
    entries = np.where(codes[:, columns] == MISSING, np.nan, codes[:, columns])
    return entries, None if names is None else texts(names), attributes


def _placed(
    entries: np.ndarray, names: Sequence[str] | None, attributes: Sequence[str], items: Sequence[str], option: str
) -> PartialQ:
    if names is None and len(entries) != len(items):
        raise InputError(
            f"{option}: there are {len(entries)} rows for {len(items)} items. Name the items, or give each a row, "
            "which is empty where it is unknown."
        )
    rows: Any = range(len(items)) if names is None else find_items(names, items, "The responses")
    if names is not None and None in rows:
        absent = [name for name, row in zip(names, rows, strict=True) if row is None]
        raise InputError(f"{option}: the responses have no item {listing(absent)}. {suggestion(absent[0], items)}")
    if len(set(rows)) < len(rows):
        raise InputError(f"{option}: item {items[max(rows, key=rows.count)]!r} has more than one row.")
    placed = np.full((len(items), len(attributes)), np.nan)
    placed[list(rows)] = entries
    if (empty := (placed == 0).all(axis=1)).any():
        raise InputError(f"{option}: the row of item {items[empty.argmax()]!r} is all 0. Leave an unknown row empty.")
    if (unused := (placed == 0).all(axis=0)).any():
        raise InputError(f"{option}: the column of attribute {attributes[unused.argmax()]!r} is all 0. Remove it.")
    if (widths := (placed == 1).sum(axis=1)).max() > MAX_ATTRIBUTES_PER_ITEM:
        raise InputError(f"{option}: item {items[widths.argmax()]!r} has over {MAX_ATTRIBUTES_PER_ITEM} attributes.")
    return PartialQ(placed, tuple(attributes))
