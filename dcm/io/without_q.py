"""Read answers that come without a Q, and a Q that is known only in part."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dcm.data import MAX_ATTRIBUTES_PER_ITEM, MISSING, QMatrix, Responses
from dcm.data.cell_values import INVALID, Code, code_of, distinct, encode, is_absent, loose, text, texts
from dcm.errors import InputError
from dcm.io.answers.item_rules import POINTS_OUT_OF
from dcm.io.answers.key_reader import read_keys
from dcm.io.answers.stated_codes import read_stated_codes
from dcm.io.formats.opening import holds_ones, read_file
from dcm.io.formats.table_layout import without_rows
from dcm.io.item_matching import FEWEST_IDS
from dcm.io.long_tables import Long, column_of
from dcm.io.name_lookup import choose, find_column, find_items
from dcm.io.packed_columns import string_length
from dcm.io.persons.person_options import names_a_column, person_columns
from dcm.io.q_reader import read_q
from dcm.io.response_reader import read_data
from dcm.io.response_source import open_responses, with_version_column
from dcm.io.skill_lists import HEADINGS, ITEM_HEADINGS, from_lists, from_mapping, names_skills
from dcm.io.table import Table, from_memory, is_path
from dcm.messages import listing, numbered, suggestion

_LETTERS = "abcde"  # A column of these holds options, so without a key it is refused and not left out.


class PartialQ(NamedTuple):
    """This is a Q-matrix that is known in part. Its entries are 0, 1, or NaN where nothing is stated."""

    entries: np.ndarray  # There is a row for each item of the responses, and a column for each attribute.
    attributes: tuple[str, ...]


def read_answers(source: Any, reading: dict[str, Any]) -> tuple[Responses, QMatrix]:
    """Read responses that come without a Q, and return them with a stand-in Q of one attribute that names the items.

    Every column that has no other use counts as an item.
    """
    options = {name: given for name, given in reading.items() if given is not None}
    has_higher_scores = any(own.answer > INVALID for own in read_stated_codes(options))
    if options.keys() & {"time", "occasions"} or options.get("partial_credit") or has_higher_scores:
        raise InputError(
            "Q is learnt from answers that are right or wrong, at one occasion. Give one occasion's rows, scored as 0 "
            "and 1. Under partial credit, validate_q() can then find each step's own attributes."
        )
    if options.get("options") or options.get("levels"):
        raise InputError("Q is learnt as 0 and 1, from right and wrong answers. Give `options` or `levels` to the fit.")
    names, count = (source.items, source.shape[1]) if isinstance(source, Responses) else _items(source, options)
    return read_data(source, QMatrix.of(np.ones((count, 1)), names, source="responses"), **options)


def _items(source: Any, options: dict[str, Any]) -> tuple[Sequence[str] | None, int]:
    """Return the names of the items, or None if they have none, and their number."""
    keys = read_keys(options, ())
    table = open_responses(source, options, keys, None)[0]
    if "long" in options:
        labels = column_of(table, find_column(table, Long.of(options["long"]).item, "long")).labelled("item")[1]
        return labels, len(labels)
    if "answer_string" in options:
        return numbered("I", count := string_length(table, options["answer_string"])), count
    options = with_version_column(options, keys, table)
    named = {option: given for option, given in options.items() if option == "id" or names_a_column({option: given})}
    claimed = {person.column for person in person_columns(named, table)}
    columns = choose(options["items"], table.names, table.source) if "items" in options else range(len(table.names))
    table.preload(columns)
    columns = [column for column in columns if column not in claimed and not _is_no_item(table, column)]
    if "items" not in options and table.has_header:
        known = {*_LETTERS, *(keys.options if keys else ()), *(own.code for own in read_stated_codes(options))}
        columns = [column for column in columns if not _is_of_words(table, column, known)] or columns
    if not columns:
        raise InputError(f"{table.source} has no column of answers.")
    return [table.names[column] for column in columns] if table.has_header else None, len(columns)


def _is_no_item(table: Table, column: int) -> bool:
    """Tell whether a column holds ids, or is empty and has no name. In a bare array every column is an item."""
    if table.is_bare_array:
        return False
    cells = table.column(column)
    first = set(texts(cells[:FEWEST_IDS]))
    if first == {""} and not (table.has_header and table.names[column]):
        return set(texts(cells)) == {""}
    return len(first) == FEWEST_IDS and len(set(texts(cells))) == table.n_rows


def _is_of_words(table: Table, column: int, known: set[Code]) -> bool:
    """Tell whether a column holds no number and nothing that may be an answer, as one of remarks or names does."""
    codes = {code_of(cell) for cell in distinct(table.column(column))[1] if not is_absent(cell)}
    return bool(codes) and all(
        isinstance(code, str) and code not in known and not POINTS_OUT_OF.fullmatch(code) for code in codes
    )


def read_partial_q(source: Any, items: Sequence[str], option: str, encoding: str | None) -> PartialQ:
    """Read a Q in any form of `read_q`, which may lack items. In a matrix, an empty cell states nothing."""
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
    """Read the entries, items and attributes of a partly known Q from a table. An unknown entry is NaN.

    The items are named by a column with a heading such as item, or else by the first if most of it is neither 0 nor 1.
    """
    if not cells.size:
        raise InputError(f"{table.source} has no entries.")
    naming = [k for k, name in enumerate(table.names) if loose(name) in ITEM_HEADINGS][:1]
    if not naming and 2 * (codes[:, 0] == INVALID).sum() >= len(codes):
        naming = [0]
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
    """Put each row of a partial Q at the place of its item among the responses, and check the result."""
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
