"""Turn a table into answers, whether it has a row per person or a row per answer.

Reading has five stages:

1. Open the source as a `Table` (`response_source`, with `formats` for files).
2. Match its columns with Q's items (`item_matching`, or `long_tables`).
3. Check that its rows are persons (`non_person_rows`).
4. Score the cells (`answers`).
5. Arrange the scores by person, occasion and item, and add what is known of the persons (`persons`).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dcm.data.answer_chains import AnswerChains
from dcm.data.cell_values import MISSING, Cells, loose, text, texts
from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses
from dcm.data.sparse_log import Answers, Log, all_missing, have_answered, held
from dcm.data.steps import top_scores
from dcm.errors import InputError
from dcm.io import non_person_rows
from dcm.io.answers.choices import Choices, read_choices
from dcm.io.answers.item_rules import Right
from dcm.io.answers.key_reader import VERSION_HEADINGS, AnswerKeys, read_keys
from dcm.io.answers.table_scoring import ItemCells, Scored, TableScoring, check_key_order
from dcm.io.item_matching import Match, match_columns
from dcm.io.long_tables import Long, column_of, counted_rows, items_of
from dcm.io.name_lookup import choose, find_column, find_names
from dcm.io.packed_columns import match_side_by_side, with_string_split
from dcm.io.persons.occasion_columns import read_occasions, side_by_side
from dcm.io.persons.person_columns import ID_IF_ANY, PersonColumn, as_labels, has_repeats
from dcm.io.persons.person_options import PERSON_OPTIONS, ROW_OPTIONS, person_columns, with_persons
from dcm.io.response_source import checked_options, open_responses, with_version_column
from dcm.io.table import Table, from_array, is_path
from dcm.messages import listing, suggestion


class Reading(NamedTuple):
    """This holds the responses that were read from a table, with what they show of Q's items and occasions.

    Attributes
    ----------
    responses
        The answers, with a column for each step at each occasion. Their `items` are the table's own names.
    present
        The indices of the items of Q that were read.
    n_steps
        The highest score of each item.
    choices
        A function that returns the options which the persons chose. It returns None where there is no key.
    """

    responses: Responses
    present: Sequence[int]
    n_steps: np.ndarray
    occasions: tuple[str, ...] = ()
    choices: Callable[[], Choices | None] = lambda: None


class _ReadTable(NamedTuple):
    """This holds a table's responses as one score per item and occasion, before they are coded as binary columns."""

    responses: Responses
    present: Sequence[int]
    occasions: tuple[str, ...]
    scored: Scored
    arrange: Callable[[np.ndarray], Answers]  # This turned `scored.answers` into `responses.answers`.


@dataclass
class Reader:
    """This class reads tables of answers for one Q, under the user's checked keywords such as `id` and `key`.

    `whole_q` has a row for each step at each occasion, and `q` has one for each item. Under `short_form`, an item
    without a column counts as not given.
    """

    whole_q: QMatrix
    q: QMatrix
    short_form: bool
    options: dict[str, Any]
    scoring: TableScoring
    keys: AnswerKeys | None
    long: Long | None

    @staticmethod
    def of(q: QMatrix, short_form: bool, options: dict[str, Any], may_grow: bool = False) -> Reader:
        """Check the user's reading options, and make a reader of answers for this Q.

        Under `short_form`, an item without a column counts as not given. Under `may_grow`, the responses may have
        partial credit and occasions that Q lacks.
        """
        options = checked_options(options, allows_occasions=may_grow or bool(q.coding.occasions))
        scoring = TableScoring.of(options, q.coding.top_scores, may_grow, is_whole_sample=not short_form)
        long = Long.of(options["long"]) if "long" in options else None
        return Reader(q, q.by_item, short_form, options, scoring, read_keys(options, q.coding.items), long)

    def read(self, source: Any) -> Reading:
        """Read and score the answers in a file, a frame, an array, or `Responses` that were read for another Q."""
        if isinstance(source, Responses):
            return Reading(*self._rematched(source), self.q.coding.top_scores)
        if (known := self.whole_q.coding.occasions) and self.options.keys().isdisjoint({"time", "occasions"}):
            raise InputError(
                f"There are the occasions {listing(known)}: give their column as `time`, or list them as `occasions` "
                "if their columns stand side by side."
            )
        if self.short_form and isinstance(source, list | tuple | np.ndarray) and all(map(_is_single, source[:1])):
            source = [source]
        table, notes = open_responses(source, self.options, self.keys, self.q)
        if "answer_string" in self.options:
            table = with_string_split(table, self.options["answer_string"], self.q)
        index = source.index if hasattr(source, "reindex") and source.ndim == 2 else None
        if index is not None and table.positions is not None:
            index = index[table.positions]
        options = with_version_column(self.options, self.keys, table)
        read = self._long(table, self.long, options, index) if self.long else self._wide(table, options, index)
        responses, cells = read.responses, read.responses.answers
        if not self.short_form and not have_answered(cells).any():
            raise InputError(f"{table.source}: every answer is missing.")
        has_row_names = is_path(source) and table.row_names is not None
        if has_row_names and responses.ids is not None and has_repeats(responses.ids):
            responses = replace(responses, ids=None)  # Row names that repeat tell nobody apart.
        if (n_steps := self.scoring.top_scores) is None:
            n_steps = top_scores(cells).reshape(-1, self.q.n_items).max(axis=0).clip(1).astype(np.int64)
        answers = held(AnswerChains(np.concatenate([n_steps] * (len(read.occasions) or 1))).encode(cells))
        if notes or answers is not cells:
            responses = replace(responses, answers=answers, notes=notes + responses.notes)
        return Reading(
            responses,
            read.present,
            n_steps,
            read.occasions,
            lambda: read_choices(read.scored, self.q.n_items, read.arrange) if self.keys else None,
        )

    def expanded(self, responses: Responses) -> Responses:
        """Check that responses already coded as binary columns fit Q, and add any ids, weights or groups given."""
        q = self.whole_q
        if responses.items not in (None, q.items) or responses.shape[1] != q.n_items or "items" in self.options:
            raise InputError("These responses were read for other items, steps or occasions. Give their table.")
        return replace(self, q=q)._rematched(responses)[0]

    def _wide(self, table: Table, options: dict[str, Any], index: Any) -> _ReadTable:
        """Read a table with a column for each item."""
        persons = person_columns(options, table, index)
        claimed = {person.column for person in persons if person.column is not None}
        match, places, occasions = self._match(table, claimed)
        cells, ids = table.answer_cells(match.columns), _column_for("id", persons)
        labels = non_person_rows.row_labels(table, None if ids is None else ids.values, match.unused)
        if checks_rows := non_person_rows.checks_rows(options.get("skip_rows")):
            known = {own.code for own in self.scoring.stated} | (self.keys.options if self.keys else set())
            non_person_rows.check_rows(table, match.columns, cells, labels, known)
        scored = self._score(self._item_cells(table, match, cells), table, persons)
        if checks_rows:
            non_person_rows.check_full_marks(table, scored.answers, labels)

        width = self.q.n_items * (len(occasions) or 1)
        time, rows_by_occasion, n_persons = _column_for("time", persons), None, table.n_rows
        if time is not None:
            if ids is None:
                raise InputError("time: give `id` too, which tells whose each row is.")
            whose, names = ids.labelled("id")
            persons, when, occasions = self._per_person(persons, whose)
            rows_by_occasion, n_persons = whose * len(occasions) + when, len(names)

        def arrange(values: np.ndarray) -> np.ndarray:
            values = _spread(values, places, width)
            if time is None or rows_by_occasion is None:
                return values
            joined = all_missing(n_persons, len(occasions) * width)
            side_by_side(time, values, rows_by_occasion, joined.reshape(-1, width))
            return joined

        # The persons' row numbers are worth recording only if rows before or between them were left out.
        has_gaps = time is None and table.positions is not None and table.positions[-1] >= table.n_rows
        responses = Responses(
            arrange(scored.answers),
            None if table.row_names is None else as_labels(table.row_names),
            unused_columns=_column_names(table, match.unused),
            items=match.names,
            notes=match.notes + scored.notes + self._note_on_versions(table, match.unused),
            rows=table.positions + 1 if has_gaps and table.positions is not None else None,
        )
        return _ReadTable(
            with_persons(responses, persons, options), sorted(set(match.items)), occasions, scored, arrange
        )

    def _match(self, table: Table, claimed: Collection[int]) -> tuple[Match, Sequence[int], tuple[str, ...]]:
        """Pair a table's columns with Q's items, apart from the `claimed` ones that describe the persons.

        The further results are each column's place in a person's row of answers, and the names of any occasions that
        stand side by side.
        """
        if "occasions" not in self.options or "time" in self.options:
            items, keyed = self.options.get("items"), self.keys is not None
            # The columns that were split from a string bear the names of Q's items, even if those are made up.
            q = self.q.changed(items=self.q.items) if "answer_string" in self.options else self.q
            match = match_columns(table, q, claimed, items, self.short_form, keyed)
            return match, match.items, ()
        matches = match_side_by_side(table, self.q, claimed, self.options, self.short_form)
        occasions = self.whole_q.coding.occasions or tuple(matches)
        positions = find_names(list(matches), occasions, "The model's occasions")
        places = []
        for (name, match), position in zip(matches.items(), positions, strict=True):
            if position is None:
                raise InputError(f"occasions: there is no occasion {name!r}. {suggestion(name, occasions)}")
            places += [position * self.q.n_items + item for item in match.items]
        columns = [column for match in matches.values() for column in match.columns]
        whole = Match(
            columns,
            [place % self.q.n_items for place in places],
            self.q.items if self.q.names_items else next(iter(matches.values())).names,
            tuple(note for match in matches.values() for note in match.notes),
            sorted(set(range(len(table.names))).difference(claimed, columns)),
        )
        return whole, places, occasions

    def _long(self, table: Table, long: Long, options: dict[str, Any], index: Any) -> _ReadTable:
        """Read a table with a row for each answer."""
        person, item, score = (find_column(table, name, "long") for name in long)
        table.preload([person, item, score])
        has_own_ids = options.get("id", ID_IF_ANY) is not ID_IF_ANY
        columns = person_columns(options | ({} if has_own_ids else {"id": table.names[person]}), table, index)
        whose, ids = column_of(table, person).labelled("person")
        if non_person_rows.checks_rows(options.get("skip_rows")):
            non_person_rows.check_person_names(table, whose, ids)
        persons, when, occasions = self._per_person(columns, whose)
        n_columns = (len(occasions) or 1) * self.q.n_items

        chosen, notes = options.get("items"), []
        items = items_of(table, item, self.q, chosen)
        cells = whose * n_columns + when * self.q.n_items + items  # This numbers each person, occasion and item.
        if len(kept := np.flatnonzero(items >= 0)) < len(items):
            notes.append(f"{len(items) - len(kept)} rows were left out, since `items` does not choose theirs.")
            table, cells, items = table.only_rows(kept), cells[kept], items[kept]
            columns = [replace(column, values=column.values[kept], table=table) for column in columns]
        given = ItemCells(
            table.cells([score]),
            items[:, None],
            [self.q.items],
            range(self.q.n_items),
            lambda i, _: table.place(i, score),
        )
        scored = self._score(given, table, columns)
        rule = options.get("repeated")
        counted = counted_rows(table, cells, scored.answers[:, 0], rule)
        if rule and (spare := np.count_nonzero(scored.answers != MISSING) - len(counted)):
            notes.append(f"{spare} repeated answers were left out; each person's {rule} answer to an item counts.")
        if not self.q.names_items:
            notes.append("Q does not name its items, so the items' numbers were taken as positions in Q.")

        def arrange(values: np.ndarray) -> Log:
            rows, places = np.divmod(cells[counted], n_columns)
            return Log.of(rows, places, values[counted, 0], (len(ids), n_columns))

        unused = sorted(set(range(len(table.names))) - {person, item, score, *(column.column for column in columns)})
        responses = Responses(
            arrange(scored.answers),
            unused_columns=_column_names(table, unused),
            items=self.q.items,
            notes=(*scored.notes, *notes, *self._note_on_versions(table, unused)),
        )
        present = range(self.q.n_items) if chosen is None else choose(chosen, self.q.items, "Q")
        return _ReadTable(with_persons(responses, persons, options), present, occasions, scored, arrange)

    def _item_cells(self, table: Table, match: Match, cells: Cells) -> ItemCells:
        """Bundle a table's columns of raw answers with their items' names and order, as scoring takes them."""
        headers, column_of = list(self.q.items), [len(table.names)] * self.q.n_items
        for item, column in zip(match.items, match.columns, strict=True):
            headers[item], column_of[item] = table.names[column], column
        order = sorted(range(self.q.n_items), key=column_of.__getitem__)
        return ItemCells(
            cells,
            np.asarray(match.items),
            [self.q.items, headers],
            order,
            lambda i, k: table.place(i, match.columns[k]),
        )

    def _score(self, given: ItemCells, table: Table, columns: Sequence[PersonColumn]) -> Scored:
        """Score a table's raw answers, each row by the key of its version of the test if there are keys.

        `columns` are those that describe the persons, among which is any column of versions.
        """
        keys: list[Sequence[Right]] = [[frozenset()] * self.q.n_items]
        notes: tuple[str, ...] = ()
        if self.keys is not None:
            matched = [key.of_items(given.namings) for key in self.keys.by_version.values()]
            keys, notes = [right for right, _ in matched], matched[0][1]
            if not self.keys.has_versions and self.keys.by_version[""].items is None:
                check_key_order(given, keys[0])
        version = _column_for("version", columns)
        versions = None if version is None or self.keys is None else _key_of_rows(version, list(self.keys.by_version))
        scoring = self.scoring
        if scoring.stated:
            others = {*table.names, *(column.name for column in columns)}.difference(*given.namings)
            scoring = replace(scoring, other_columns=others)
        scored = scoring.score(given._replace(keys=keys, versions=versions))
        return scored._replace(notes=notes + scored.notes)

    def _note_on_versions(self, table: Table, unused: Sequence[int]) -> tuple[str, ...]:
        """Give a note if one key scored all rows, although an unused column seems to list several test versions.

        Booklets may well share a key, so this is no error.
        """
        if self.keys is not None and not self.keys.has_versions:
            for column in unused:
                if loose(table.names[column]) in VERSION_HEADINGS and len(set(texts(table.column(column)))) > 1:
                    return (
                        f"One key scored all rows, although they differ in {table.names[column]!r}. If each version "
                        "has its own key, give them all as `key`, and that column as `version`.",
                    )
        return ()

    def _per_person(
        self, columns: list[PersonColumn], whose: np.ndarray
    ) -> tuple[list[PersonColumn], np.ndarray, tuple[str, ...]]:
        """Reduce columns such as weights to one value per person, in a table where `whose` gives each row's person.

        The further results are each row's occasion, and the occasions' names.
        """
        first_rows = np.unique(whose, return_index=True)[1]
        persons = [column.per_person(whose, first_rows) for column in columns if column.option not in ROW_OPTIONS]
        if (time := _column_for("time", columns)) is None:
            return persons, np.zeros_like(whose), ()
        return persons, *read_occasions(time, whose, self.whole_q.coding.occasions or self.options.get("occasions"))

    def _rematched(self, responses: Responses) -> tuple[Responses, Sequence[int]]:
        """Match answers that were read or simulated for another Q by their items' names, as a table's are matched."""
        for_tables = ("key", "scores", "wrong", "long", "time", "occasions", "answer_string", "skip_rows")
        if spent := [name for name in for_tables if name in self.options]:
            raise InputError(f"{spent[0]}: these responses are already read and scored.")
        same = responses.items in (None, self.q.items) and responses.shape[1] == self.q.n_items
        present: Sequence[int] = range(self.q.n_items)
        if same and self.options.keys().isdisjoint({"items", *PERSON_OPTIONS}):
            return responses, present
        table = from_array(np.asarray(responses.answers), "responses", responses.items)
        table.row_names = responses.ids
        if not same or "items" in self.options:
            match = self._match(table, ())[0]
            present = match.items
            responses = replace(
                responses,
                answers=_spread(np.take(responses.answers, match.columns, axis=1), match.items, self.q.n_items),
                items=match.names,
                unused_columns=responses.unused_columns + _column_names(table, match.unused),
                notes=responses.notes + match.notes,
            )
        return with_persons(responses, person_columns(self.options, table), self.options), present


def _column_for(option: str, columns: Sequence[PersonColumn]) -> PersonColumn | None:
    return next((column for column in columns if column.option == option), None)


def _column_names(table: Table, columns: Sequence[int]) -> tuple[str, ...]:
    return tuple(table.names[column] or f"column {column + 1}" for column in columns)


def _key_of_rows(given: PersonColumn, versions: Sequence[str]) -> np.ndarray:
    """Return each row's index among the versions that have a key. A version may also go by its value label."""
    indices, labels = given.labelled("version")
    position = {loose(version): index for index, version in enumerate(versions)}
    value_labels = {text(code): loose(text(label)) for code, label in given.value_labels.items()}
    found = [position.get(loose(label), position.get(value_labels.get(label, ""))) for label in labels]
    if None in found:
        unknown = found.index(None)
        cause = f"the key has no version {labels[unknown]!r}. It has {listing(versions)}."
        raise given.error(int(np.argmax(indices == unknown)), cause)
    return np.array(found)[indices]


def _spread(answers: np.ndarray, places: Sequence[int], width: int) -> np.ndarray:
    """Put the columns of answers at their places among `width` columns. The other columns are missing."""
    if list(places) == list(range(width)):
        return answers
    spread = all_missing(len(answers), width)
    spread[:, places] = answers
    return spread


def _is_single(cell: Any) -> bool:
    return cell is None or cell is np.ma.masked or (np.isscalar(cell) and not isinstance(cell, np.void))
