"""Turn a table into answers, whether it has a row per person or a row per answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import MISSING, several, text
from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses
from dcm.data.sparse_log import Log, all_missing, held, tally
from dcm.data.steps import as_steps, top_scores
from dcm.errors import InputError
from dcm.io.answer_codes import Scoring, unchosen_keys
from dcm.io.answer_key import Key, read_key
from dcm.io.formats.opening import read_file
from dcm.io.formats.table_layout import without_rows
from dcm.io.item_matching import Match, choose, find_column, match_columns
from dcm.io.long_tables import Long, column_of, counted_rows, items_of
from dcm.io.mismatch_messages import check_no_misspelling
from dcm.io.persons import survey_columns
from dcm.io.persons.occasion_columns import read_occasions, side_by_side
from dcm.io.persons.person_columns import ID_IF_ANY, PersonColumn, as_labels
from dcm.io.persons.person_options import PERSON_OPTIONS, names_a_column, person_columns, with_persons
from dcm.io.reading_keywords import READING_KEYWORDS
from dcm.io.table import Table, from_array, from_memory, is_path
from dcm.messages import listing, suggestion


class Reading(NamedTuple):
    """The answers have a column for each step at each occasion. Their `items` name the table's own items."""

    responses: Responses
    present: Sequence[int]  # the items that were read
    n_steps: np.ndarray
    occasions: tuple[str, ...] = ()


@dataclass
class Reader:
    whole_q: QMatrix
    q: QMatrix  # with a row for each item
    short_form: bool
    options: dict[str, Any]
    scoring: Scoring
    key: Key | None
    long: Long | None

    @staticmethod
    def of(q: QMatrix, short_form: bool, options: dict[str, Any], may_grow: bool = False) -> Reader:
        """Under `may_grow`, the responses may have steps and occasions that Q lacks."""
        if unknown := [name for name in options if name not in READING_KEYWORDS]:
            raise InputError(f"There is no option {unknown[0]!r}. {suggestion(unknown[0], list(READING_KEYWORDS))}")
        options = {name: given for name, given in options.items() if given is not None}
        if "repeated" in options and "long" not in options:
            raise InputError("repeated: this is for a table with a row per answer, so give `long` too.")
        if "occasions" in options and "time" not in options:
            raise InputError("occasions: this orders the values of a column, so name that as `time` too.")
        if "time" in options and not (may_grow or q.occasions):
            raise InputError("time: this model has one occasion. Leave out `time`, and `id` too if it repeats.")
        if isinstance(pair := options.get("replicate_weights"), tuple) and isinstance(pair[-1], float):
            options |= {"replicate_weights": pair[0] if len(pair) == 2 else pair[:-1], "fay": pair[-1]}
        survey_columns.check_options(options)
        key = read_key(options["key"], q.by_item.items, options.get("encoding")) if "key" in options else None
        n_steps = None if may_grow and options.get("partial_credit") and not q.steps else q.n_steps
        scoring = Scoring.of(options.get("missing", ()), options.get("wrong", ()), key is not None, n_steps)
        long = Long.of(options["long"]) if "long" in options else None
        return Reader(q, q.by_item, short_form, options, scoring, key, long)

    def read(self, source: Any) -> Reading:
        if isinstance(source, Responses):
            return Reading(*self._again(source), self.q.n_steps)
        if self.whole_q.occasions and "time" not in self.options:
            raise InputError(f"There are the occasions {listing(self.whole_q.occasions)}: give their column as `time`.")
        table, notes = self._open(source)
        if table.n_rows == 0:
            raise InputError(f"{table.source} has no rows, so there are no persons.")
        index = source.index if hasattr(source, "reindex") and source.ndim == 2 else None
        responses, present, occasions = self._long(table, self.long, index) if self.long else self._wide(table, index)
        cells = responses.answers
        if not self.short_form and not tally(cells, None):
            raise InputError(f"{table.source}: every answer is missing.")
        if is_path(source) and responses.ids is not None and len(set(responses.ids.tolist())) < len(responses):
            responses = replace(responses, ids=None)  # row names that repeat tell nobody apart
        if (n_steps := self.scoring.n_steps) is None:
            n_steps = top_scores(cells).reshape(-1, self.q.n_items).max(axis=0).clip(1).astype(np.int64)
        answers = held(as_steps(cells, np.tile(n_steps, len(occasions) or 1)))
        return Reading(replace(responses, answers=answers, notes=notes + responses.notes), present, n_steps, occasions)

    def expanded(self, responses: Responses) -> Responses:
        """Answers that already have a column for each step and occasion."""
        q = self.whole_q
        if responses.items not in (None, q.items) or responses.shape[1] != q.n_items or "items" in self.options:
            raise InputError("These responses were read for other items, steps or occasions. Give their table.")
        return replace(self, q=q)._again(responses)[0]

    def _open(self, source: Any) -> tuple[Table, tuple[str, ...]]:
        expected = self.long or (self.q.items if self.q.names_items else ())
        if not is_path(source):
            flat = isinstance(source, list | tuple | np.ndarray) and all(map(_is_single, source[:1]))
            return from_memory([source] if self.short_form and flat else source, "responses", expected), ()
        if not self.long and "items" in self.options:
            expected = (*expected, *map(text, several(self.options["items"])))
        options = self.key.options if self.key else ()
        table = read_file(source, expected, self.options.get("encoding"), options=options)
        return _settle_empty_rows(table, self.q, always=self.long is not None or names_a_column(self.options))

    def _wide(self, table: Table, index: Any) -> tuple[Responses, Sequence[int], tuple[str, ...]]:
        persons = person_columns(self.options, table, index)
        match, unused = self._match(table, {person.column for person in persons if person.column is not None})
        key, notes = self.key.of_items(self.q.items, self._headers(table, match)) if self.key else (None, ())
        cells, columns = table.cells(match.columns), match.columns
        answers = self.scoring.score(cells, np.asarray(match.items), key, lambda i, j: table.place(i, columns[j]))
        answers = self._spread(answers, match)
        if key:
            notes += unchosen_keys(answers, key, match.names or self.q.items)
        ids = None if table.row_names is None else as_labels(table.row_names)
        skipped = table.positions is not None and table.positions[-1] >= table.n_rows
        rows = table.positions + 1 if skipped and table.positions is not None else None
        responses = Responses(
            answers, ids, unused_columns=unused, items=match.names, notes=match.notes + notes, rows=rows
        )
        if "time" not in self.options:
            return with_persons(responses, persons, self.options), match.items, ()
        if persons[0].option != "id":
            raise InputError("time: give `id` too, which tells whose each row is.")
        time, (whose, labels) = persons[-1], persons[0].labelled("id")
        persons, when, occasions = self._per_person(persons, whose)
        joined = all_missing(len(labels), len(occasions) * self.q.n_items)
        side_by_side(time, answers, whose * len(occasions) + when, joined.reshape(-1, self.q.n_items))
        return (
            with_persons(replace(responses, answers=joined, rows=None), persons, self.options),
            match.items,
            occasions,
        )

    def _per_person(
        self, columns: list[PersonColumn], whose: np.ndarray
    ) -> tuple[list[PersonColumn], np.ndarray, tuple[str, ...]]:
        """Where persons have several rows: what is known of each, every row's occasion, and any occasions' names."""
        first_rows = np.unique(whose, return_index=True)[1]
        persons = [column.per_person(whose, first_rows) for column in columns if column.option != "time"]
        if "time" not in self.options:
            return persons, np.zeros_like(whose), ()
        return persons, *read_occasions(columns[-1], whose, self.whole_q.occasions or self.options.get("occasions"))

    def _headers(self, table: Table, match: Match) -> list[str]:
        """What the responses call each of Q's items."""
        headers = dict(zip(match.items, match.columns, strict=True))
        return [table.names[headers[j]] if j in headers else item for j, item in enumerate(self.q.items)]

    def _match(self, table: Table, claimed: set[int]) -> tuple[Match, tuple[str, ...]]:
        """The match, and the names of the columns that have no use."""
        match = match_columns(table, self.q, claimed, self.options.get("items"), self.short_form)
        if len(match.columns) == len(table.names) == self.q.n_items:
            return match, ()
        unused = sorted(set(range(len(table.names))).difference(claimed, match.columns))
        if self.short_form and (absent := sorted(set(range(self.q.n_items)).difference(match.items))):
            if "items" not in self.options:
                pairs = dict(zip(match.columns, match.items, strict=True))
                check_no_misspelling(table, self.q, pairs, unused, keyed=self.key is not None)
            note = f"These items have no column, and count as not given: {listing(self.q.items[j] for j in absent)}."
            match = match._replace(notes=(*match.notes, note))
        return match, tuple(table.names[column] or f"column {column + 1}" for column in unused)

    def _spread(self, answers: np.ndarray, match: Match) -> np.ndarray:
        if len(match.items) == self.q.n_items:
            return answers
        spread = np.full((len(answers), self.q.n_items), MISSING, dtype=np.uint8)
        spread[:, match.items] = answers
        return spread

    def _long(self, table: Table, long: Long, index: Any) -> tuple[Responses, Sequence[int], tuple[str, ...]]:
        person, item, score = (find_column(table, name, "long") for name in long)
        named = self.options.get("id", ID_IF_ANY) is not ID_IF_ANY
        columns = person_columns(self.options | ({} if named else {"id": table.names[person]}), table, index)
        whose, ids = column_of(table, person).labelled("person")
        persons, when, occasions = self._per_person(columns, whose)
        whose = whose * (len(occasions) or 1) + when  # from here on, a person at an occasion

        chosen = self.options.get("items")
        items = items_of(table, item, self.q, chosen)
        key, notes = self.key.of_items(self.q.items) if self.key else (None, ())
        if len(kept := np.flatnonzero(items >= 0)) < len(items):
            notes += (f"{len(items) - len(kept)} rows were left out, since `items` does not choose theirs.",)
            table, whose, items = table.only_rows(kept), whose[kept], items[kept]
        given = self.scoring.score(table.cells([score]), items[:, None], key, lambda i, _: table.place(i, score))[:, 0]
        rule, cells = self.options.get("repeated"), whose * self.q.n_items + items
        counted = counted_rows(table, cells, given, rule)
        if rule and (spare := np.count_nonzero(given != MISSING) - len(counted)):
            notes += (f"{spare} repeated answers were left out; each person's {rule} answer to an item counts.",)
        n_columns = (len(occasions) or 1) * self.q.n_items
        rows, places = np.divmod(cells[counted], n_columns)
        answers = Log.of(rows, places, given[counted], (len(ids), n_columns))
        if key:
            notes += unchosen_keys(answers, key, self.q.items)
        if not self.q.names_items:
            notes += ("Q does not name its items, so the items' numbers were taken as positions in Q.",)

        used = {person, item, score, *(column.column for column in columns)}
        unused = tuple(name or f"column {i + 1}" for i, name in enumerate(table.names) if i not in used)
        responses = Responses(answers, unused_columns=unused, items=self.q.items, notes=notes)
        present = range(self.q.n_items) if chosen is None else choose(chosen, self.q.items, "Q")
        return with_persons(responses, persons, self.options), present, occasions

    def _again(self, responses: Responses) -> tuple[Responses, Sequence[int]]:
        """Answers that were read or simulated for another Q-matrix go by their items' names, as a table's do."""
        if spent := [name for name in ("key", "long", "time") if name in self.options]:
            raise InputError(f"{spent[0]}: these responses are already read and scored.")
        same = responses.items in (None, self.q.items) and responses.shape[1] == self.q.n_items
        if same and self.options.keys().isdisjoint({"items", *PERSON_OPTIONS}):
            return responses, range(self.q.n_items)
        table = from_array(np.asarray(responses.answers), "responses", responses.items)
        table.row_names, present = responses.ids, range(self.q.n_items)
        if not same or "items" in self.options:
            match, unused = self._match(table, set())
            responses = replace(
                responses,
                answers=self._spread(np.take(responses.answers, match.columns, axis=1), match),
                items=match.names,
                unused_columns=responses.unused_columns + unused,
                notes=responses.notes + match.notes,
            )
            return with_persons(responses, person_columns(self.options, table), self.options), match.items
        return with_persons(responses, person_columns(self.options, table), self.options), present


def _is_single(cell: Any) -> bool:
    return cell is None or (np.isscalar(cell) and not isinstance(cell, np.void))


def _settle_empty_rows(table: Table, q: QMatrix, always: bool) -> tuple[Table, tuple[str, ...]]:
    """A row of empty cells is no person where persons have an id or other data, or where it lies at the end."""
    if table.empty_rows is None:
        return table, ()
    empty = table.empty_rows
    others = table.has_header and len(table.names) < q.n_items and not set(table.names) <= set(q.items)
    if always or others or len(table.names) > q.n_items:
        return without_rows(table, empty), ()
    at_end = empty == np.arange(table.n_rows - len(empty), table.n_rows)
    notes = []
    for rows, outcome in ((empty[~at_end], "kept as persons with no answers"), (empty[at_end], "left out")):
        if len(rows):
            notes.append(f"{table.source}: {len(rows)} rows of empty cells, from {table.row(rows[0])}, were {outcome}.")
    return without_rows(table, empty[at_end]), tuple(notes)
