"""The binary columns and attributes that follow from a test in the user's terms, and their names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcm.data.answer_chains import AnswerChains
from dcm.data.coding.user_q import MAX_LEVEL, UserQ
from dcm.data.profiles import read_hierarchy
from dcm.errors import InputError
from dcm.messages import suggestion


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


class BinaryColumns(UserQ):
    """This class derives from the user's test the binary columns and binary attributes that the engines fit.

    The columns run by occasion, then by item, then by step or option.
    """

    @cached_property
    def chains(self) -> AnswerChains:
        """This object converts answers to binary columns and back. An item has a chain of these at each occasion."""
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
        """This is the user's Q for one occasion, with each attribute's levels spread over columns of 0 and 1."""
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
        """This maps the index of each column that needs a model of options, not an ordinary one, to its description."""
        found = {}
        for chain in np.flatnonzero(self.chains.of_options).tolist():
            labels, first = self.options[chain % len(self.items)], self.chains.starts[chain]
            shown = self.shown_by_options(chain % len(self.items))
            for place in range(0 if shown else 1, self.chains.lengths[chain]):
                rank = list(shown).index(labels[place]) if labels[place] in shown else -1
                found[int(first + place)] = OptionColumn(place > 0, tuple(shown.values()), rank)
        return found

    def shown_by_options(self, item: int) -> dict[str, int]:
        """Map the label of each option that Q describes for an item to a bit mask of the attributes that it shows.

        The right option comes first, and then the others from the most demanding on.

        Bit k of a mask stands for the k-th of the attributes that the item needs.
        """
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
        """This array gives for each of the J columns the same column at the first occasion, whose values it shares."""
        return np.tile(np.arange(len(self.once.column_names)), self.n_occasions)

    @cached_property
    def period(self) -> np.ndarray:
        """This array gives for each binary attribute the number of its occasion, counted from 0."""
        return np.arange(self.n_occasions).repeat(len(self.once.binary_attributes))

    @cached_property
    def past(self) -> np.ndarray:
        """This array gives for each binary attribute the index of the same one an occasion earlier, or else -1."""
        return np.maximum(np.arange(len(self.period)) - len(self.once.binary_attributes), -1)

    @property
    def has_past(self) -> bool:
        """This is true if the test has several occasions, so that an attribute depends on its own earlier value."""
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

    def unlabelled(self, values: np.ndarray) -> np.ndarray:
        """Spread values with one entry for each item or step over all J binary columns.

        The first occasion's values are repeated if no others are given. The columns of wrong options get NaN.
        """
        spread, is_scored = np.full(len(self.column_names), np.nan), ~self.chains.is_distractor
        spread[is_scored] = np.resize(values, np.count_nonzero(is_scored))
        return spread

    def for_each_attribute(self, values: dict[str, Any]) -> dict[str, Any]:
        """Turn values by the user's attribute, such as descriptions, into values by binary attribute."""
        whole = [self.attributes[k] for k in self._thresholds[0]] * self.n_occasions
        return {own: values[name] for own, name in zip(self.binary_attributes, whole, strict=True) if name in values}
