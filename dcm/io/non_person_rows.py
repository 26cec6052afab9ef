"""Keep rows that are no persons out of the responses: empty rows, further headers, averages and possible points.

A row that does not look like a person is never dropped on a guess. It is refused, and `skip_rows` then decides.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from dcm.data.cell_values import Cells, Code, code_of, distinct, loose, several, text, texts
from dcm.data.qmatrix import QMatrix
from dcm.data.steps import MAX_SCORE, SCORE_OF, top_scores
from dcm.errors import InputError
from dcm.io.answers.item_rules import USUAL_CODE, WORDS_FOR_NO_ANSWER
from dcm.io.formats.table_layout import without_rows
from dcm.io.table import Table

ALL_ARE_PERSONS = "none"  # As the value of `skip_rows`, this turns the checks off.

# These labels count in any row.
_SUMMARY_LABEL = re.compile(
    r"\W*(((overall|grand|class|group|course|item|question|column)\W*)?(averages?|avg|median|(sub)?totals?)"
    r"|(class|group|item)\W*(mean|sum)|points\W*possible|answer\W*key|mittelwert|durchschnitt|moyenne|promedio)\W*",
    re.IGNORECASE,
)
# These count only near the top and the bottom, since some are also names. Max or Min alone does not count at all.
_SUMMARY_WORD = re.compile(
    r"\b(averages?|avg|median|(sub)?totals?|possible|points|correct|percent(age)?|maxim(um|al\w*)|minimum|out of"
    r"|st(d|andard)\W*dev\w*|(max|full|mean)\W*(marks?|scores?)|mittelwert|\w*durchschnitt|gesamt\w*|punkte|punktzahl"
    r"|moyenne|promedio|gemiddelde)\b|平均|合[计計]|总计|满分|^\W*(key|sum|summe|means?|count|m[eé]dia|p\W*values?)\W*$",
    re.IGNORECASE,
)
_WORDING = re.compile(r".*\w\s+\S.*\?.*|\{.*\}", re.DOTALL)  # A further header holds questions, or JSON.
_LABEL_WORDS = 4  # Longer text is a remark and no label.
_LABEL_COLUMNS = 3  # A row's label is looked for in this many of the first columns that have no other use.
_EDGE_ROWS = 6  # Rows without a telling label are looked for only this near the top and the bottom.
_FEWEST_INNER_ROWS, _MOST_INNER_ROWS = 5, 300  # This many rows between the edges show what persons look like.
_MOSTLY = 0.8  # A row is unlike the others if this share of its values occurs nowhere else.
_RARELY = 0.02  # If more than this share of the inner rows is so, as with free answers, it says nothing.


def without_skipped(table: Table, given: Any) -> tuple[Table, tuple[str, ...]]:
    """Leave out the rows that `skip_rows` names by number or by label, and return a note that says so."""
    if given is None or not checks_rows(given):
        return table, ()
    skipped, numbers = np.zeros(table.n_rows, dtype=bool), table.row_numbers()
    for entry in map(text, several(given)):
        if re.fullmatch(r"-\d+", entry):
            found = np.arange(table.n_rows) == table.n_rows + int(entry)
        elif entry.isdecimal():
            found = numbers == int(entry)
        else:
            labels = _first_columns(table, range(len(table.names)))
            found = np.any([[loose(label) == loose(entry) for label in texts(own)] for own in labels], axis=0)
        if not found.any():
            raise InputError(
                f"skip_rows: {table.source} has no row {entry!r}. Give a row's label, a number from {numbers[0]} to "
                f"{numbers[-1]}, or -1 for the last row."
            )
        skipped |= found
    rows = np.flatnonzero(skipped)
    note = f"{table.source}: `skip_rows` left out {_row_list(table, rows.tolist())}."
    return table.only_rows(np.flatnonzero(~skipped)), (note,) if len(rows) else ()


def checks_rows(skip_rows: Any) -> bool:
    """Tell whether to look for rows that are no persons, such as averages. `skip_rows="none"` turns that off."""
    return [text(entry).casefold() for entry in several(skip_rows)] != [ALL_ARE_PERSONS]


def without_empty_rows(table: Table, q: QMatrix | None) -> tuple[Table, tuple[str, ...]]:
    """Leave out the rows of empty cells that cannot be persons, and return notes on those that might be.

    In a table of nothing but Q's items, an empty row is a person with no answers, except at the end of the file.
    `q` is None where the table is known to have further columns.
    """
    if table.empty_rows is None:
        return table, ()
    empty = table.empty_rows
    if q is None or len(table.names) > q.n_items:
        return without_rows(table, empty), ()
    if table.has_header and len(table.names) < q.n_items and not set(table.names) <= set(q.items):
        return without_rows(table, empty), ()
    at_end = empty == np.arange(table.n_rows - len(empty), table.n_rows)
    notes = []
    for rows, outcome in ((empty[~at_end], "kept as persons with no answers"), (empty[at_end], "left out")):
        if len(rows):
            notes.append(f"{table.source}: {len(rows)} rows of empty cells, from {table.row(rows[0])}, were {outcome}.")
    return without_rows(table, empty[at_end]), tuple(notes)


def row_labels(table: Table, ids: np.ndarray | None, unused: Sequence[int]) -> list[np.ndarray]:
    """Return the columns in which a row may say what it is: the ids, the row names and the first unused columns."""
    return [*([] if ids is None else [ids]), *_first_columns(table, () if table.is_lazy else unused)]


def _first_columns(table: Table, columns: Sequence[int]) -> list[np.ndarray]:
    """Return any row names, and the cells of the first few of these columns."""
    row_names = [] if table.row_names is None else [table.row_names]
    return row_names + [table.column(column) for column in columns[:_LABEL_COLUMNS]]


def check_person_names(table: Table, whose: np.ndarray, names: Sequence[str]) -> None:
    """Refuse the rows of a long table whose person is an average, a total or the like. `whose` indexes the `names`."""
    reasons = _summary_rows(np.array(names, dtype=object))
    _refuse(table, {row: reasons[whose[row]] for row in np.flatnonzero(np.isin(whose, list(reasons))).tolist()})


def check_rows(
    table: Table, columns: Sequence[int], cells: Cells, labels: Sequence[np.ndarray], known: Collection[Code]
) -> None:
    """Refuse rows of the responses that seem to be no persons, such as averages or a repeated header.

    `cells` are those of the items' `columns`, and `known` are the values that the key and the options explain.
    """
    if table.is_bare_array:
        return
    found = dict.fromkeys(_unlike_rows(cells, known), "its cells are unlike those of the other rows")
    found |= dict.fromkeys(_wording_rows(cells, known), "it holds wording and no answers")
    if cells.dtype == object and table.has_header:
        header = [table.names[column] for column in columns]
        if not any(_is_familiar(code_of(name), known) for name in header):
            indices, values = distinct(cells[:, :1])
            repeats = np.flatnonzero(np.array([isinstance(own, str) and own == header[0] for own in values])[indices])
            found |= {row: "it repeats the header" for row in repeats.tolist() if texts(cells[row]) == header}
    for own in labels:
        # A column of categories, such as low, average and high, does not name its rows.
        if (rows := _summary_rows(own)) and 2 * len(set(texts(own))) > len(own):
            found |= rows
    _refuse(table, found)


def check_full_marks(table: Table, answers: np.ndarray, labels: Sequence[np.ndarray]) -> None:
    """Refuse a first or last row with full marks whose label is unlike all ids: it holds the key or possible points."""
    if not labels or table.n_rows <= _FEWEST_INNER_ROWS + 1:
        return
    for row in (0, table.n_rows - 1):
        scores = SCORE_OF[answers[row]]
        if scores.min() > 0 and (scores == top_scores(answers)).all():
            for own in labels:
                if re.search(r"\d", label := text(own[row])):
                    continue
                others = texts(np.delete(own, row))
                are_ids = len(set(others) - {""}) == len(others)
                if are_ids and (not label or all(re.search(r"\d", other) for other in others)):
                    _refuse(table, {row: f"it has full marks, and its label {label!r} is unlike the others"})


def _summary_rows(labels: np.ndarray) -> dict[int, str]:
    """Find the rows whose label is a word such as average, each with the reason to give the user."""
    if labels.dtype.kind not in "OU":
        return {}
    rows = {row for row, label in enumerate(labels) if isinstance(label, str) and _SUMMARY_LABEL.fullmatch(label)}
    edges = {row: text(labels[row]) for row in (*range(len(labels))[:_EDGE_ROWS], *range(len(labels))[-_EDGE_ROWS:])}
    rows |= {row for row, label in edges.items() if len(label.split()) <= _LABEL_WORDS and _SUMMARY_WORD.search(label)}
    extremes = {row: loose(label) for row, label in edges.items() if loose(label) in ("min", "max")}
    if len(set(extremes.values())) == 2:
        rows |= extremes.keys()
    return {row: f"it is labelled {text(labels[row])!r}" for row in rows}


def _is_familiar(code: Code, known: Collection[Code]) -> bool:
    """Tell whether a value could be a person's answer: a score, one character, or a known or usual code."""
    word = text(code)
    is_code = USUAL_CODE.fullmatch(word) or WORDS_FOR_NO_ANSWER.fullmatch(word)
    return len(word) <= 1 or code in known or code in range(MAX_SCORE + 1) or bool(is_code)


def _wording_rows(cells: Cells, known: Collection[Code]) -> Iterator[int]:
    """Yield the first rows if they mostly hold the wording of questions. This needs no other rows to compare with."""
    for row in range(len(cells) if cells.dtype == object else 0)[:_EDGE_ROWS]:
        words = [cell for cell in cells[row] if isinstance(cell, str) and _WORDING.fullmatch(cell)]
        if 2 * sum(code_of(word) not in known for word in words) <= cells.shape[1]:
            return
        yield row


def _unlike_rows(cells: Cells, known: Collection[Code]) -> Iterator[int]:
    """Yield the rows at the top and the bottom whose values mostly occur in no other row, unless that is common."""
    if len(cells) < _FEWEST_INNER_ROWS + 1:
        return

    def unfamiliar(row: int) -> list[tuple[int, Code]] | None:
        """List a row's values that look like no answers, with their columns, or give None unless most are so."""
        filled = [(column, code) for column, code in enumerate(map(code_of, cells[row])) if code == code]
        odd = [pair for pair in filled if not _is_familiar(pair[1], known)]
        return odd if len(odd) > 1 and len(odd) >= _MOSTLY * len(filled) else None

    if not unfamiliar(0) and not unfamiliar(len(cells) - 1):
        return
    n_edge = min(_EDGE_ROWS, (len(cells) - _FEWEST_INNER_ROWS + 1) // 2)
    edges = [range(n_edge), range(len(cells) - 1, len(cells) - 1 - n_edge, -1)]
    inner = range(n_edge, len(cells) - n_edge)[:_MOST_INNER_ROWS]
    odd_values = {row: unfamiliar(row) for row in (*edges[0], *edges[1], *inner)}
    counts = Counter(pair for row in odd_values for pair in enumerate(map(code_of, cells[row])))

    def is_unlike(row: int) -> bool:
        odd = odd_values[row]
        return odd is not None and sum(counts[pair] == 1 for pair in odd) >= _MOSTLY * len(odd)

    if sum(map(is_unlike, inner)) <= _RARELY * len(inner):
        yield from (row for edge in edges for row in takewhile(is_unlike, edge))


def _row_list(table: Table, rows: Sequence[int], most: int = 8) -> str:
    return ", ".join(map(table.row, rows[:most])) + (f" and {len(rows) - most} more" if len(rows) > most else "")


def _refuse(table: Table, reasons: dict[int, str]) -> None:
    if not reasons:
        return
    first, *others = rows = sorted(reasons)
    also = f" Nor does {_row_list(table, others)}." if others else ""
    numbers = ",".join(map(str, table.row_numbers()[rows][:50]))
    raise InputError(
        f"{table.source}, {table.row(first)}: this row does not look like a person, since {reasons[first]}.{also} "
        f"Leave out such rows with `skip_rows`, as in --skip-rows {numbers}. If all rows are persons, give "
        f"--skip-rows {ALL_ARE_PERSONS}."
    )
