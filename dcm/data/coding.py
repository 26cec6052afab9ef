"""`Coding` turns the user's items and attributes into binary columns, and results back into the user's terms.

The engines fit binary attributes to binary columns and know of nothing else. Richer tests are written exactly so:

    partial credit    An item becomes a chain of columns, one for each step, such as "I1 step 2".
    options           An item becomes a chain of its right answer, "I1", and its wrong options, such as "I1 option B".
    levels            An attribute becomes binary attributes such as "A1>=1" and "A1>=2", each a prerequisite of the
                      next. An item needs the one for its level, as in the pG-DINA of Chen and de la Torre (2013).
    occasions         Every column and attribute recurs at each occasion, as in "I1 at post" and "A1 at post".

No other file builds or parses such names. Here an *item* and an *attribute* are the user's, a *row* is one of the
user's Q, and a *column* and a *binary attribute* are what the engines see. There are J columns and K binary attributes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dcm.data.answer_chains import AnswerChains
from dcm.data.profiles import profile_labels, read_hierarchy
from dcm.data.sparse_log import counting_up
from dcm.errors import InputError
from dcm.messages import listing, numbered, suggestion

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVEL = 9  # A profile's label has one digit for each attribute.


def step_name(item: str, step: int | str) -> str:
    """Give the name by which a user picks one step of an item, as in `fixed`, `prior` and `tied`."""
    return f"{item} step {step}"


def option_name(item: str, option: str) -> str:
    """Give the name of one option of an item, as in the names of columns and in messages."""
    return f"{item} option {option}"


def _at(name: str, occasion: str) -> str:
    return f"{name} at {occasion}"


class OptionColumn(NamedTuple):
    """What a model must know of a column that belongs to an item with coded options, or to a wrong option."""

    is_distractor: bool = True
    # Each coded option has a number here, whose bits are those of the column's attributes that the option shows. The
    # right option comes first, and then the others from the most demanding on. It is empty if the options are learnt.
    shown: tuple[int, ...] = ()
    rank: int = -1  # This is the index in `shown` of the column's own option, or -1 if that is not coded.


@dataclass(frozen=True, eq=False)
class Coding:
    """The user's Q with its steps, options, levels and occasions, and the binary columns that follow from it.

    `Coding.of` makes one, and every `QMatrix` holds one as `coding`. Codings with the same content are equal.
    """

    entries: np.ndarray  # The user's Q, as read-only uint8 of shape (rows, attributes).
    row_items: tuple[str, ...]  # The item of each row. An item repeats if it has several steps or coded options.
    attributes: tuple[str, ...]
    names_items: bool = True  # This is false if we made up the items' names, so that answers are matched by position.
    steps: tuple[int, ...] = ()  # The step of each row. It is empty unless some item has several.
    occasions: tuple[str, ...] = ()
    levels: bool = False  # This is true if `entries` holds the level of each attribute that a row needs.
    # These are the labels of each item's options, with the right one first. That one is empty text while it is not
    # known. An item that is only scored has no labels, and the whole tuple is empty if no item has any.
    options: tuple[tuple[str, ...], ...] = ()
    row_options: tuple[str, ...] = ()  # This is the option that each row describes, if Q has a column for that.

    @staticmethod
    def of(
        entries: Any,
        items: Sequence[str] | None = None,
        attributes: Sequence[str] | None = None,
        steps: Sequence[int] = (),
        occasions: Sequence[str] = (),
        levels: bool = False,
        options: Sequence[Sequence[str]] = (),
        row_options: Sequence[str] = (),
    ) -> Coding:
        """Make a coding from the parts of a `definition`. `items` names the item of each row of `entries`."""
        entries = np.array(entries, dtype=np.uint8, order="C")
        entries.flags.writeable = False
        row_items = numbered("I", len(entries)) if items is None else tuple(items)
        attributes = numbered("A", entries.shape[1]) if attributes is None else tuple(attributes)
        steps = tuple(steps) if max(steps, default=1) > 1 else ()
        if steps and steps != tuple(step + 1 for count in Counter(row_items).values() for step in range(count)):
            raise InputError("each item's steps must stand together, and count from 1.")
        labels = tuple(map(tuple, options)) if any(options) else ()
        coded = tuple(row_options) if any(row_options) else ()
        return Coding(entries, row_items, attributes, items is not None, steps, tuple(occasions), levels, labels, coded)

    @property
    def definition(self) -> dict[str, Any]:
        """The keywords of `Coding.of` and `QMatrix.of` that give this coding again.

        `entries` is an array, which may come back as nested lists. All other values can be written as JSON.
        """
        return {
            "entries": self.entries,
            "items": self.row_items if self.names_items else None,
            "attributes": self.attributes,
            "steps": self.steps,
            "occasions": self.occasions,
            "levels": self.levels,
            "options": self.options,
            "row_options": self.row_options,
        }

    @cached_property
    def _content(self) -> tuple[object, ...]:
        return tuple((self.definition | {"entries": self.entries.tobytes()}).values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Coding) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    # The test in the user's terms

    @cached_property
    def _first_rows(self) -> np.ndarray:
        """The first row of each item."""
        if not (self.steps or self.row_options):
            return np.arange(len(self.row_items))
        return np.flatnonzero([True, *(item != before for before, item in pairwise(self.row_items))])

    @cached_property
    def _row_counts(self) -> np.ndarray:
        """The number of rows of each item."""
        return np.diff(self._first_rows, append=len(self.row_items))

    @cached_property
    def items(self) -> tuple[str, ...]:
        """The names of the items, each once. A table of answers has a column for each."""
        return tuple(self.row_items[row] for row in self._first_rows)

    @property
    def top_scores(self) -> np.ndarray:
        """The highest score of each item."""
        return self._row_counts if self.steps else np.ones_like(self._row_counts)

    @property
    def key(self) -> dict[str, str]:
        """The right option of each item that has options. It raises an InputError if one is not known yet."""
        key = {item: own[0] for item, own in zip(self.items, self.options, strict=False) if own}
        if unknown := [item for item, right in key.items() if not right]:
            raise InputError(f"Q: no one option of {listing(unknown)} shows the most attributes. Give the `key`.")
        return key

    def coded_options(self, item: int) -> tuple[str, ...]:
        """Give the labels of the options for which the item with this index has rows in Q."""
        first = self._first_rows[item]
        return tuple(filter(None, self.row_options[first : first + self._row_counts[item]]))

    @property
    def n_occasions(self) -> int:
        """The number of occasions, which is 1 for a test that was taken once."""
        return len(self.occasions) or 1

    @property
    def is_plain(self) -> bool:
        """Whether the columns and the binary attributes are simply the user's items and attributes."""
        return not (self.steps or self.occasions or self.levels or self.options)

    @property
    def unit(self) -> str:
        """The word for what a row of a table of item parameters describes, which is "item" or "step"."""
        return "step" if self.steps else "item"

    def describe(self) -> str:
        """Give the size of the test in words, such as "10 items with 25 steps, 3 attributes, 2 occasions"."""
        steps = f" with {len(self.steps)} steps" if self.steps else ""
        options = f" with {sum(map(len, self.options))} options" if self.options else ""
        occasions = f", {self.n_occasions} occasions" if self.occasions else ""
        levels = f" with levels up to {self.entries.max()}" if self.levels else ""
        return f"{len(self.items)} items{steps}{options}, {len(self.attributes)} attributes{levels}{occasions}"

    def notes(self) -> list[str]:
        """Give the sentences that a reader of the results needs in order to understand this coding."""
        notes = []
        if self.steps:
            notes.append("Under partial credit, each probability is that of passing a step, given all steps before it.")
        if self.options:
            notes.append(
                "Mastery rests on which wrong options were chosen too. The tables of items describe the right answers, "
                "and option_probabilities() all options."
            )
        if self.levels:
            notes.append(
                f"The attributes have levels. To master {self.once.binary_attributes[-1]!r} is to have reached that "
                "level or a higher one. A profile's label gives the level of each attribute."
            )
        if self.occasions:
            order = ", ".join(self.occasions)
            notes.append(f"The occasions are taken in the order {order}. Items are alike at all of them.")
        return notes

    def to_frame(self) -> pd.DataFrame:
        """Give the user's Q as the table that `dcm.fit` reads."""
        import pandas as pd

        frame = pd.DataFrame(self.entries.astype(int), pd.Index(self.row_items, name="item"), list(self.attributes))
        if self.steps:
            frame.insert(0, "step", self.steps, allow_duplicates=True)
        if self.row_options:
            frame.insert(0, "option", self.row_options, allow_duplicates=True)
        return frame

    # Related codings

    def changed(self, **parts: Any) -> Coding:
        """Give the coding in which these parts of the `definition` are replaced."""
        return Coding.of(**self.definition | parts)

    @cached_property
    def once(self) -> Coding:
        """The coding of a single occasion. Its columns are the first ones of this coding."""
        return replace(self, occasions=()) if self.occasions else self

    @cached_property
    def by_item(self) -> Coding:
        """The coding with one column for each item, which needs the attributes of all the item's rows."""
        if not (self.steps or self.options):
            return self.once
        entries = np.maximum.reduceat(self.entries, self._first_rows)
        return Coding.of(entries, self.items, self.attributes, levels=self.levels)

    def with_item_names(self, names: Sequence[str]) -> Coding:
        """Give the coding in which the items have these names."""
        return self.changed(items=np.array(names, dtype=object).repeat(self._row_counts).tolist())

    def with_top_scores(self, top_scores: np.ndarray) -> Coding:
        """Give each item as many steps as its highest score. Every step needs what its item's one row needs."""
        if self.row_options:
            raise InputError("partial_credit: a Q with coded options has no steps. Score each item as 0 and 1.")
        items = np.array(self.items, dtype=object).repeat(top_scores).tolist()
        steps = counting_up(np.ones_like(top_scores), top_scores).tolist()
        return self.changed(entries=self.entries.repeat(top_scores, axis=0), items=items, steps=steps)

    def of_items(self, kept: np.ndarray) -> Coding:
        """Keep only the items that the mask `kept` marks, and only the attributes that these measure."""
        rows = np.flatnonzero(kept.repeat(self._row_counts))
        measured = np.flatnonzero(self.entries[rows].any(axis=0))
        return self.changed(
            entries=self.entries[np.ix_(rows, measured)],
            items=[self.row_items[row] for row in rows],
            attributes=[self.attributes[k] for k in measured],
            steps=[self.steps[row] for row in rows] if self.steps else (),
            options=[own for own, is_kept in zip(self.options, kept, strict=False) if is_kept],
            row_options=[self.row_options[row] for row in rows] if self.row_options else (),
        )

    # The binary columns

    @cached_property
    def chains(self) -> AnswerChains:
        """The columns in chains, one for each item at each occasion. The chains turn answers into columns and back."""
        n_options = np.array([len(own) for own in self.options] or [0])
        lengths = np.maximum(self.top_scores, n_options - 1)
        return AnswerChains(
            np.tile(lengths, self.n_occasions), np.resize(n_options > 0, len(lengths) * self.n_occasions)
        )

    @cached_property
    def _thresholds(self) -> tuple[np.ndarray, np.ndarray]:
        """The attribute and the level of each binary attribute of one occasion.

        A level that no item needs cannot be told from the one below it, and so gets no binary attribute.
        """
        if not self.levels:
            return np.arange(len(self.attributes)), np.ones(len(self.attributes), dtype=int)
        attribute, level = np.nonzero(np.equal.outer(self.entries, np.arange(1, MAX_LEVEL + 1)).any(axis=0))
        return attribute, level + 1

    @cached_property
    def _binary_rows(self) -> np.ndarray:
        """The rows of Q, with a 1 for each binary attribute of one occasion that they need."""
        attribute, level = self._thresholds
        return np.ascontiguousarray(self.entries[:, attribute] == level, np.uint8) if self.levels else self.entries

    @cached_property
    def column_entries(self) -> np.ndarray:
        """The read-only (J, K) matrix that has a 1 where a column needs a binary attribute."""
        entries, chains = self._binary_rows, self.once.chains
        if self.row_options:  # Each column of an item then needs all that any of its options shows.
            entries = np.maximum.reduceat(entries, self._first_rows)[chains.chain_of]
        elif self.options:  # The column of a wrong option needs what its item does.
            entries = entries[np.cumsum(~chains.is_distractor) - 1]
        if self.occasions:
            entries = np.kron(np.eye(self.n_occasions, dtype=np.uint8), entries)
        entries.flags.writeable = False
        return entries

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names of the J columns."""
        if self.occasions:
            return tuple(_at(name, occasion) for occasion in self.occasions for name in self.once.column_names)
        if not self.chains.any_long:
            return self.items
        return tuple(name for item in range(len(self.items)) for name in self._names_in_chain(item))

    def _names_in_chain(self, item: int) -> list[str]:
        name, top_score = self.items[item], self.top_scores[item] if self.steps else 1
        if top_score > 1:
            return [step_name(name, step + 1) for step in range(top_score)]
        return [name, *(option_name(name, label) for label in (self.options[item][1:-1] if self.options else ()))]

    @cached_property
    def option_columns(self) -> dict[int, OptionColumn]:
        """The columns that follow no ordinary item model, by their indices, each with what its model must know."""
        found = {}
        for chain in np.flatnonzero(self.chains.of_options):
            labels, first = self.options[chain % len(self.items)], self.chains.starts[chain]
            shown = self._shown_by_options(chain % len(self.items))
            for place in range(0 if shown else 1, self.chains.lengths[chain]):
                rank = list(shown).index(labels[place]) if labels[place] in shown else -1
                found[int(first + place)] = OptionColumn(place > 0, tuple(shown.values()), rank)
        return found

    def _shown_by_options(self, item: int) -> dict[str, int]:
        """Map the labels of an item's coded options to their numbers in `OptionColumn.shown`, in that order."""
        if not (rows := range(self._first_rows[item], self._first_rows[item] + len(self.coded_options(item)))):
            return {}
        needed, right = np.flatnonzero(self._binary_rows[rows].any(axis=0)), self.options[item][0]
        ranked = sorted(rows, key=lambda row: (self.row_options[row] != right, -int(self.entries[row].sum())))
        return {
            self.row_options[row]: int(self._binary_rows[row, needed] @ (1 << np.arange(len(needed)))) for row in ranked
        }

    @cached_property
    def binary_attributes(self) -> tuple[str, ...]:
        """The names of the K binary attributes."""
        if self.occasions:
            return tuple(_at(name, occasion) for occasion in self.occasions for name in self.once.binary_attributes)
        if self.levels:
            return tuple(f"{self.attributes[k]}>={level}" for k, level in zip(*self._thresholds, strict=True))
        return self.attributes

    @cached_property
    def original_column(self) -> np.ndarray:
        """The (J,) column whose probabilities each column repeats. At the first occasion that is the column itself."""
        return np.tile(np.arange(len(self.once.column_names)), self.n_occasions)

    @cached_property
    def period(self) -> np.ndarray:
        """The (K,) number of the occasion to which each binary attribute belongs, counted from 0."""
        return np.arange(self.n_occasions).repeat(len(self.once.binary_attributes))

    @cached_property
    def past(self) -> np.ndarray:
        """The (K,) binary attribute that holds each one's value at the previous occasion, or -1 if there is none."""
        return np.maximum(np.arange(len(self.period)) - len(self.once.binary_attributes), -1)

    @property
    def has_past(self) -> bool:
        """Whether some binary attributes continue earlier ones, and so depend strongly on them."""
        return self.n_occasions > 1

    def prerequisites(self, hierarchy: Iterable[Sequence[str]] | None = None) -> np.ndarray:
        """Give the (K, K) matrix that is true at [a, b] where binary attribute a is a prerequisite of b.

        `hierarchy` holds the user's pairs of a prerequisite and a dependent attribute, which hold at every occasion.
        An attribute with levels may be named whole, which means its lowest level.
        """
        names, (attribute, _) = self.once.binary_attributes, self._thresholds
        lowest = {self.attributes[k]: name for k, name in reversed(list(zip(attribute, names, strict=True)))}
        ladders = [(names[b], names[b + 1]) for b in np.flatnonzero(np.diff(attribute) == 0)]
        pairs = [*ladders, *(() if hierarchy is None else hierarchy)]
        return np.kron(np.eye(self.n_occasions, dtype=bool), read_hierarchy(pairs, names, lowest))

    def check_q_can_be_judged(self) -> None:
        """Raise an InputError unless the entries of Q and hierarchies among its attributes can be judged from data."""
        if self.occasions:
            raise InputError(
                "Q and hierarchies are judged within one occasion. Fit one occasion's rows, without `time`."
            )
        if self.levels:
            raise InputError("Q and hierarchies are judged for attributes of 0 and 1, and these have levels.")
        if self.options:
            raise InputError(
                "Q and hierarchies are judged from right and wrong answers. Fit these without the options."
            )

    # From the user's terms to columns

    @cached_property
    def column_index(self) -> dict[str, int]:
        """The column of the first occasion that each name picks. An item with one step also goes by "I1 step 1"."""
        index = {name: column for column, name in enumerate(self.once.column_names)}
        return {step_name(name, 1): column for name, column in index.items()} | index

    def columns_of(self, name: str, keyword: str) -> list[int]:
        """Give the first occasion's columns of the named item or step. An unknown name is blamed on `keyword`."""
        if name in self.items:
            return np.flatnonzero(self.once.chains.chain_of == self.items.index(name)).tolist()
        if name not in self.column_index:
            raise InputError(f"{keyword}: Q has no item {name!r}. {suggestion(name, self.items)}")
        return [self.column_index[name]]

    def for_each_column(self, values: Sequence[Any], keyword: str) -> list[Any]:
        """Spread values that were given for each item, or for each step, over the J columns."""
        chains = self.once.chains
        if len(values) == len(self.items):
            values = [values[item] for item in chains.chain_of]
        elif len(values) == np.count_nonzero(~chains.is_distractor):
            values = [values[step] for step in np.cumsum(~chains.is_distractor) - 1]
        if len(values) != len(chains.chain_of):
            cause = f"there are {len(values)} names for {len(self.items)} items. Give one, or one for each item."
            raise InputError(f"{keyword}: {cause}")
        return list(values) * self.n_occasions

    def for_each_attribute(self, values: dict[str, Any]) -> dict[str, Any]:
        """Turn values by the user's attribute, such as descriptions, into values by binary attribute."""
        whole = [self.attributes[k] for k in self._thresholds[0]] * self.n_occasions
        return {own: values[name] for own, name in zip(self.binary_attributes, whole, strict=True) if name in values}

    # From columns to the user's terms

    def label_items(self, table: pd.DataFrame, each_occasion: bool = False) -> pd.DataFrame:
        """Replace the names of columns in a table's first column `item` by `item`, and by `step` and `time` if any.

        An item's parameters are alike at all occasions, so only the first occasion's rows are kept, unless the table
        says something of `each_occasion`. The rows of wrong options are left out, since `label_options` shows these.
        """
        if not (self.occasions or self.chains.any_long):
            return table
        occasion, column = np.divmod(_positions(self.column_names, table["item"]), len(self.once.column_names))
        table = table.assign(item=np.array(self.items, dtype=object)[self.chains.chain_of[column]])
        if self.occasions and each_occasion:
            table.insert(1, "time", np.array(self.occasions, dtype=object)[occasion])
        if self.steps:
            table.insert(1, "step", self.chains.place[column] + 1)
        return table[~self.chains.is_distractor[column] & (each_occasion | (occasion == 0))].reset_index(drop=True)

    def name_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Undo `label_items`, so that `item` alone names a step at an occasion, as charts and sentences need it."""
        if "item" not in table or not (parts := [name for name in ("step", "time") if name in table]):
            return table
        columns = self.chains.starts[_positions(self.items, table["item"])]
        if "step" in table:
            columns = columns + table["step"].to_numpy() - 1
        if "time" in table:
            columns = columns + _positions(self.occasions, table["time"]) * len(self.once.column_names)
        names = self.column_names if "time" in table else self.once.column_names
        return table.drop(columns=parts).assign(item=np.array(names, dtype=object)[columns])

    def label_attributes(self, table: pd.DataFrame) -> pd.DataFrame:
        """Split the names in a table's column `attribute` into `attribute` and `occasion`, which may be empty text."""
        names = np.array(self.once.binary_attributes, dtype=object)
        occasion, k = np.divmod(_positions(self.binary_attributes, table["attribute"]), len(names))
        return table.assign(attribute=names[k], occasion=np.array(self.occasions or [""], dtype=object)[occasion])

    def label_answers(self, answers: np.ndarray) -> pd.DataFrame:
        """Turn (N, J) binary columns into the user's table of scores and options, with a row for each occasion."""
        import pandas as pd

        scores = self.chains.scores(answers).reshape(-1, len(self.items))
        table = pd.DataFrame(scores, columns=list(self.items)).astype("Int8" if np.isnan(scores).any() else int)
        if self.options:
            chosen = self.chains.choices(answers).reshape(scores.shape)
            for item, labels in enumerate(self.options):
                if labels:
                    table.isetitem(item, np.array([*labels, None], dtype=object)[chosen[:, item]])
        return table

    def label_profiles(self, profiles: np.ndarray) -> list[str]:
        """Give each of (n, K) binary profiles a label such as "102", with the level that it has of each attribute.

        An attribute that has a level without the one below it, as nobody can, is shown as "?".
        """
        if not self.levels:
            return profile_labels(profiles)
        attribute, level = (np.tile(own, self.n_occasions) for own in self._thresholds)
        is_lowest = np.diff(attribute + self.period * len(self.attributes), prepend=-1) > 0
        skips = ~is_lowest & (profiles > np.roll(profiles, 1, axis=1))
        digits = np.where(skips, ord("?") - ord("0"), profiles * level)
        return profile_labels(np.maximum.reduceat(digits, np.flatnonzero(is_lowest), axis=1))

    def label_transitions(self) -> dict[str, np.ndarray]:
        """Give the columns `attribute`, `from` and `to`, with a row for each binary attribute that has a `past`."""
        names, later = self.once.binary_attributes, self.period[self.past >= 0]
        occasions = np.array(self.occasions, dtype=str)
        return {"attribute": np.resize(names, len(later)), "from": occasions[later - 1], "to": occasions[later]}


def _positions(known: Sequence[str], names: Iterable[str]) -> np.ndarray:
    """Give the index in `known` of each of the names."""
    index = {name: position for position, name in enumerate(known)}
    return np.array([index[name] for name in names], dtype=np.int64)
