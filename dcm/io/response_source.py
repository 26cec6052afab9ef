"""This module starts the reading: it checks the keywords against each other, and opens the responses as a table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dcm.data.cell_values import several, text
from dcm.data.qmatrix import QMatrix
from dcm.errors import InputError
from dcm.io import non_person_rows
from dcm.io.answers.key_reader import AnswerKeys
from dcm.io.answers.stated_codes import read_stated_codes
from dcm.io.formats.opening import read_file
from dcm.io.formats.table_layout import Clues
from dcm.io.long_tables import Long
from dcm.io.name_lookup import find_names
from dcm.io.persons import survey_columns
from dcm.io.persons.person_options import names_a_column
from dcm.io.reading_keywords import READING_KEYWORDS
from dcm.io.table import Table, from_memory, is_path
from dcm.messages import listing, suggestion


def checked_options(options: Mapping[str, Any], allows_occasions: bool) -> dict[str, Any]:
    """Drop the reading options that are None, and refuse unknown ones and those that contradict each other.

    Without `allows_occasions`, the options `time` and `occasions` are refused too.
    """
    if unknown := [name for name in options if name not in READING_KEYWORDS]:
        raise InputError(f"There is no option {unknown[0]!r}. {suggestion(unknown[0], list(READING_KEYWORDS))}")
    given = {name: value for name, value in options.items() if value is not None}
    if "repeated" in given and "long" not in given:
        raise InputError("repeated: this is for a table with a row per answer, so give `long` too.")
    if "occasions" in given and "time" not in given and given.keys() & {"long", "answer_string"}:
        raise InputError("occasions: in this table they are the values of a column, so name that as `time` too.")
    if "answer_string" in given and "long" in given:
        raise InputError("answer_string: a table with a row per answer has no such column. Leave out one option.")
    if "letter_order" in given and "key" not in given:
        raise InputError("letter_order: this says how answers are compared with a key, so give `key` too.")
    if "time" in given and not allows_occasions:
        raise InputError("time: this model has one occasion. Leave out `time`, and `id` too if it repeats.")
    if "occasions" in given and not allows_occasions:
        raise InputError("occasions: this model has one occasion. Choose one occasion's columns with `items`.")
    if isinstance(pair := given.get("replicate_weights"), tuple) and isinstance(pair[-1], float):
        given |= {"replicate_weights": pair[0] if len(pair) == 2 else pair[:-1], "fay": pair[-1]}
    survey_columns.check_options(given)
    return given


def open_responses(
    source: Any, options: Mapping[str, Any], keys: AnswerKeys | None, q: QMatrix | None
) -> tuple[Table, tuple[str, ...]]:
    """Open the responses as a table without its empty and skipped rows, and return notes on those.

    `q` has a row for each item. It is None where the items are not known yet.
    """
    expected: Sequence[str] = q.items if q is not None and q.names_items else ()
    if "long" in options:
        expected = Long.of(options["long"])
    elif "answer_string" in options:
        expected = [text(options["answer_string"])]
    notes: tuple[str, ...] = ()
    if is_path(source):
        if "items" in options and "long" not in options:
            expected = (*expected, *map(text, several(options["items"])))
        codes = [own.code for own in read_stated_codes(options)]
        # Strings of answers look like names, so only the user's calling their column V2 shows that there is no header.
        needs_name = bool(re.fullmatch(r"V\d+", text(options.get("answer_string"))))
        clues = Clues((), keys.options if keys else (), codes, needs_name)
        table = read_file(source, expected, options.get("encoding"), clues=clues)
        has_further_columns = "long" in options or "answer_string" in options or names_a_column(options)
        if q is not None or has_further_columns or table.has_header:
            table, notes = non_person_rows.without_empty_rows(table, None if has_further_columns else q)
    else:
        table = from_memory(source, "responses", expected)
    if table.n_rows:
        table, skipped = non_person_rows.without_skipped(table, options.get("skip_rows"))
        notes += skipped
    if not table.n_rows:
        raise InputError(f"{table.source} has no rows, so there are no persons.")
    return table, notes


def with_version_column(options: dict[str, Any], keys: AnswerKeys | None, table: Table) -> dict[str, Any]:
    """Add the option `version`, which names the column of test versions, if the key needs it and the user gave none.

    The column must have the same name in the responses as in the key's table, or else an InputError is raised.
    """
    if keys is None or not keys.has_versions or "version" in options:
        return options
    if keys.version_column is None or find_names([keys.version_column], table.names, table.source) == [None]:
        raise InputError(
            f"key: there is one for each of the versions {listing(keys.by_version)}. Name the column of {table.source} "
            "that says which each person took as `version`."
        )
    return options | {"version": keys.version_column}
