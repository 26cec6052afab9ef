"""Checked answers, with each person's id, weight and group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcm.data.cells import INVALID, MISSING, encode, missing_codes, text
from dcm.data.files import read_file
from dcm.data.layout import without_rows
from dcm.data.matching import columns_by_name, columns_by_position, matches_by_name
from dcm.data.persons import PersonColumn, as_labels, read_groups, read_ids, read_weights
from dcm.data.q_reader import read_q
from dcm.data.qmatrix import QMatrix
from dcm.data.table import Table, from_array, from_memory, is_path
from dcm.data.wording import listing, numbered
from dcm.errors import InputError


@dataclass(frozen=True, eq=False)
class Responses:
    """What `read_responses` gives. The constructor itself checks nothing."""

    answers: np.ndarray  # uint8 (N, J), C order, in Q's item order: 0, 1 or MISSING
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None  # float64 (N,), mean 1
    groups: np.ndarray | None = None  # int64 (N,), indices into group_names
    group_names: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    items: tuple[str, ...] | None = None  # the names of the answers' columns, where the source had any
    notes: tuple[str, ...] = ()  # what the reader decided that the user should know

    @property
    def n_persons(self) -> int:
        return len(self.answers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.answers.shape

    def __len__(self) -> int:
        return len(self.answers)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The answers as floats, with NaN where one is missing."""
        return np.array([0, 1, np.nan]).take(self.answers).astype(dtype, copy=False)

    def to_frame(self) -> Any:
        """A pandas DataFrame of the answers, indexed by id, with columns `group` and `weight` where there are any."""
        import pandas as pd

        index = None if self.ids is None else pd.Index(self.ids, name="id")
        frame = pd.DataFrame(np.asarray(self), index, list(self.items or numbered("I", self.shape[1])))
        frame = frame.astype("Int8" if (self.answers == MISSING).any() else int)
        if self.groups is not None:
            frame.insert(frame.shape[1], "group", np.take(self.group_names, self.groups), allow_duplicates=True)
        if self.weights is not None:
            frame.insert(frame.shape[1], "weight", self.weights, allow_duplicates=True)
        return frame


def read_data(responses: Any, q: Any, *, encoding: str | None = None, **options: Any) -> tuple[Responses, QMatrix]:
    """Read both. A Q without item names takes those of the responses' columns."""
    q = read_q(q, encoding=encoding)
    checked = read_responses(responses, q, encoding=encoding, **options)
    if checked.items is not None and (checked.items != q.items or not q.names_items):
        q = QMatrix.of(q.entries, checked.items, q.attributes)
    return checked, q


def read_responses(
    source: Any,
    q: QMatrix,
    *,
    id: Any = None,
    weights: Any = None,
    group: Any = None,
    missing: Any = (),
    encoding: str | None = None,
) -> Responses:
    """Read answers from a path, a pandas or polars frame, or an array, and put them in Q's item order."""
    options = {"id": id, "weights": weights, "group": group}
    options = {option: _aligned(given, source) for option, given in options.items() if given is not None}
    if isinstance(source, Responses):
        return _already_read(source, q, options)
    notes: tuple[str, ...] = ()
    if is_path(source):
        table, notes = _settle_empty_rows(read_file(source, q.items if q.names_items else (), encoding), q)
    else:
        table = from_memory(source, "responses")
    if table.n_rows == 0:
        raise InputError(f"{table.source} has no rows, so there are no persons.")

    persons = [PersonColumn.of(option, given, table) for option, given in options.items()]
    claimed = {person.column for person in persons if person.column is not None}
    by_name = matches_by_name(table, q)
    columns = columns_by_name(table, q) if by_name else columns_by_position(table, q, claimed)
    unused = _other_names(table, claimed.union(columns)) if len(columns) < len(table.names) else ()
    items = None
    if table.has_header:
        headers = tuple(table.names[column] for column in columns)
        items = q.items if by_name else _item_names(table, headers)
        if respelt := [header for header, item in zip(headers, items, strict=True) if header != item]:
            notes += (f"The columns {listing(respelt)} were matched to Q's items apart from case or punctuation.",)
    ids = None if table.row_names is None or "id" in options else as_labels(table.row_names)
    responses = Responses(_answers(table, columns, missing), ids, unused_columns=unused, items=items, notes=notes)
    return _with_persons(responses, persons)


def _answers(table: Table, columns: Sequence[int], missing: Any) -> np.ndarray:
    cells = table.take(columns)
    answers = encode(cells, missing_codes(missing))
    if answers.max() == INVALID:
        invalid = answers == INVALID
        row, j = divmod(int(invalid.argmax()), len(columns))
        found, others = text(cells[row, j]), np.count_nonzero(invalid) - 1
        raise InputError(
            f"{table.place(row, columns[j])}: found {found[:60]!r}, but an answer is 0, 1 or missing"
            + (f" ({others} more cells are none of these)" if others else "")
            + f". If {found[:60]!r} means no answer, add it to the `missing` option."
        )
    if answers.min() == MISSING:
        raise InputError(f"{table.source}: every answer is missing.")
    return answers


def _item_names(table: Table, headers: tuple[str, ...]) -> tuple[str, ...]:
    table.check_decoded(headers)
    if "" in headers or len(set(headers)) < len(headers):
        name = next(header for header in headers if not header or headers.count(header) > 1)
        cause = f"more than one column is named {name!r}" if name else "a column of answers has no name"
        raise InputError(f"{table.source}: {cause}.")
    return headers


def _settle_empty_rows(table: Table, q: QMatrix) -> tuple[Table, tuple[str, ...]]:
    """A row of empty cells is no person where persons have an id or other data, or where it lies at the end."""
    if table.empty_rows is None:
        return table, ()
    empty = table.empty_rows
    if len(table.names) > q.n_items:
        return without_rows(table, empty), ()
    at_end = empty == np.arange(table.n_rows - len(empty), table.n_rows)
    notes = []
    for rows, outcome in ((empty[~at_end], "kept as persons with no answers"), (empty[at_end], "left out")):
        if len(rows):
            notes.append(f"{table.source}: {len(rows)} rows of empty cells, from {table.row(rows[0])}, were {outcome}.")
    return without_rows(table, empty[at_end]), tuple(notes)


def _already_read(responses: Responses, q: QMatrix, options: dict[str, Any]) -> Responses:
    if responses.items not in (None, q.items):
        responses = _in_item_order(responses, q)
    if responses.answers.shape[1] != q.n_items:
        raise InputError(f"responses: there are {responses.answers.shape[1]} items, but Q has {q.n_items}.")
    if not options:
        return responses
    table = from_array(responses.answers, "responses")
    return _with_persons(responses, [PersonColumn.of(option, given, table) for option, given in options.items()])


def _in_item_order(responses: Responses, q: QMatrix) -> Responses:
    """Answers that were read or simulated for another Q-matrix go by their items' names, as a table's do."""
    table = from_array(responses.answers, "responses", responses.items)
    if not matches_by_name(table, q):
        return responses
    columns = columns_by_name(table, q)
    unused = responses.unused_columns + _other_names(table, set(columns))
    return replace(responses, answers=responses.answers.take(columns, axis=1), items=q.items, unused_columns=unused)


def _other_names(table: Table, used: set[int]) -> tuple[str, ...]:
    return tuple(name or f"column {i + 1}" for i, name in enumerate(table.names) if i not in used)


def _aligned(given: Any, source: Any) -> Any:
    """A pandas Series with the frame's labels in another order goes by its labels, as it would in pandas."""
    if hasattr(given, "reindex") and hasattr(source, "reindex") and not given.index.equals(source.index):
        same_labels = given.index.is_unique and len(given) == len(source) and source.index.isin(given.index).all()
        return given.reindex(source.index) if same_labels else given
    return given


def _with_persons(responses: Responses, persons: list[PersonColumn]) -> Responses:
    for given in persons:
        if given.option == "id":
            responses = replace(responses, ids=read_ids(given))
        elif given.option == "weights":
            responses = replace(responses, weights=read_weights(given))
        else:
            groups, names = read_groups(given)
            responses = replace(responses, groups=groups, group_names=names)
    if responses.groups is not None and responses.weights is not None:
        totals = np.bincount(responses.groups, responses.weights)
        if not totals.all():
            raise InputError(f"weights: every person of group {responses.group_names[totals.argmin()]!r} has weight 0.")
    return responses
