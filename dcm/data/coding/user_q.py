"""A test in the user's terms: the definition from which all of its coding follows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dcm.data.sparse_log import counting_up
from dcm.errors import InputError
from dcm.messages import listing, numbered

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVEL = 9  # A profile's label has one digit for each attribute.


@dataclass(frozen=True, eq=False)
class UserQ:
    """The user's Q with its steps, options, levels and occasions. Two with the same content are equal."""

    entries: np.ndarray  # This is the user's Q, as read-only uint8 of shape (rows, attributes).
    row_items: tuple[str, ...]  # This is each row's item, which repeats if it has steps or coded options.
    attributes: tuple[str, ...]
    names_items: bool = True  # This is false if we made up the items' names, so that answers are matched by position.
    steps: tuple[int, ...] = ()  # This is each row's step. It is empty unless some item has several.
    occasions: tuple[str, ...] = ()
    levels: bool = False  # This is true if `entries` holds the level of each attribute that a row needs.
    # These are the labels of each item's options, with the right one first. That one is empty text while it is not
    # known. An item that is only scored has no labels, and the whole tuple is empty if no item has any.
    options: tuple[tuple[str, ...], ...] = ()
    row_options: tuple[str, ...] = ()  # This is the option that each row describes, if Q has a column for that.

    @classmethod
    def of(
        cls,
        entries: Any,
        items: Sequence[str] | None = None,
        attributes: Sequence[str] | None = None,
        steps: Sequence[int] = (),
        occasions: Sequence[str] = (),
        levels: bool = False,
        options: Sequence[Sequence[str]] = (),
        row_options: Sequence[str] = (),
    ) -> Self:
        """Describe a test from its Q in the user's terms. `items` names the item of each row of `entries`.

        Where an item has several rows, `steps` gives each row's step of partial credit, or `row_options` its option.
        `options` lists each item's options, the right one first. Under `levels`, an entry is the level that an item
        needs.
        """
        entries = np.array(entries, dtype=np.uint8, order="C")
        entries.flags.writeable = False
        row_items = numbered("I", len(entries)) if items is None else tuple(items)
        attributes = numbered("A", entries.shape[1]) if attributes is None else tuple(attributes)
        steps = tuple(steps) if max(steps, default=1) > 1 else ()
        if steps and steps != tuple(step + 1 for count in Counter(row_items).values() for step in range(count)):
            raise InputError("each item's steps must stand together, and count from 1.")
        labels = tuple(map(tuple, options)) if any(options) else ()
        coded = tuple(row_options) if any(row_options) else ()
        return cls(entries, row_items, attributes, items is not None, steps, tuple(occasions), levels, labels, coded)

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
        return isinstance(other, UserQ) and self._content == other._content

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

    @cached_property
    def top_scores(self) -> np.ndarray:
        """The highest score of each item, as a read-only array."""
        tops = self._row_counts.copy() if self.steps else np.ones_like(self._row_counts)
        tops.flags.writeable = False
        return tops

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

    def changed(self, **parts: Any) -> Self:
        """Give the coding in which these parts of the `definition` are replaced."""
        return self.of(**self.definition | parts)

    @cached_property
    def once(self) -> Self:
        """The coding of a single occasion. Its columns are the first ones of this coding."""
        return replace(self, occasions=()) if self.occasions else self

    @cached_property
    def by_item(self) -> Self:
        """The coding with one column for each item, which needs the attributes of all the item's rows."""
        if not (self.steps or self.options):
            return self.once
        entries = np.maximum.reduceat(self.entries, self._first_rows)
        return self.of(entries, self.items, self.attributes, levels=self.levels)

    def with_item_names(self, names: Sequence[str]) -> Self:
        """Give the coding in which the items have these names."""
        return self.changed(items=np.array(names, dtype=object).repeat(self._row_counts).tolist())

    def with_top_scores(self, top_scores: np.ndarray) -> Self:
        """Give each item as many steps as its highest score. Every step needs what its item's one row needs."""
        if self.row_options:
            raise InputError("partial_credit: a Q with coded options has no steps. Score each item as 0 and 1.")
        items = np.array(self.items, dtype=object).repeat(top_scores).tolist()
        steps = counting_up(np.ones_like(top_scores), top_scores).tolist()
        return self.changed(entries=self.entries.repeat(top_scores, axis=0), items=items, steps=steps)

    def of_items(self, kept: np.ndarray) -> Self:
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
