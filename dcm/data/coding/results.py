"""The way back from binary columns and attributes to the user's terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dcm.data.coding.columns import BinaryColumns
from dcm.data.profiles import profile_labels

if TYPE_CHECKING:
    import pandas as pd

BETWEEN_NAMES = " | "  # This joins the names of an item's attributes in the column `attributes` of a table.
_UNKNOWN = ord("?") - ord("0")  # As a digit of a label, this becomes a question mark.


class Coding(BinaryColumns):
    """A test in the user's terms, with its binary columns. Every `QMatrix` holds one as `coding`.

    Examples
    --------
    >>> coding = Coding.of([[1], [2]], ["sum", "sum"], ["add"], steps=[1, 2], levels=True, occasions=["pre", "post"])
    >>> coding.column_names[1], coding.binary_attributes[1]
    ('sum step 2 at pre', 'add>=2 at pre')
    """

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

    def label_items(self, table: pd.DataFrame, each_occasion: bool = False) -> pd.DataFrame:
        """Split the binary columns' names in a table's column `item` into the user's `item`, `step` and `time`.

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
        """Merge a table's columns `item`, `step` and `time` into one `item`, with names such as "I1 step 2 at post"."""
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

    def label_options(self, group_labels: Sequence[str], offsets: np.ndarray) -> pd.DataFrame:
        """Give the columns `item`, `option`, `right`, `attributes` and `group` of the table of option probabilities.

        Its rows run by item, then by option with the right one first, then by latent group. `group_labels` and
        `offsets` are those of the `QMatrix`.
        """
        import pandas as pd

        rows, once = [], self.once
        for item, labels, first in zip(self.items, self.options, once.chains.starts, strict=True):
            needed = BETWEEN_NAMES.join(once.binary_attributes[k] for k in np.flatnonzero(once.column_entries[first]))
            groups = group_labels[offsets[first] : offsets[first + 1]]
            rows += [(item, label, label == labels[0], needed, group) for label in labels for group in groups]
        return pd.DataFrame(rows, columns=["item", "option", "right", "attributes", "group"])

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

    def label_profiles(self, profiles: np.ndarray, unknown: np.ndarray | None = None) -> list[str]:
        """Give each of (n, K) binary profiles a label such as "102", with the level that it has of each attribute.

        An attribute is shown as "?" if the (n, K) mask `unknown` marks all of its levels. So is one that has a level
        without the level below it, as nobody can.
        """
        attribute, level = (np.tile(own, self.n_occasions) for own in self._thresholds)
        is_lowest = np.diff(attribute + self.period * len(self.attributes), prepend=-1) > 0
        digits, lowest = profiles, np.flatnonzero(is_lowest)
        if self.levels:
            skips = ~is_lowest & (profiles > np.roll(profiles, 1, axis=1))
            digits = np.maximum.reduceat(np.where(skips, _UNKNOWN, profiles * level), lowest, axis=1)
        if unknown is not None:
            digits = np.where(np.logical_and.reduceat(unknown, lowest, axis=1), _UNKNOWN, digits)
        return profile_labels(digits)

    def label_transitions(self) -> dict[str, np.ndarray]:
        """Give the columns `attribute`, `from` and `to` that label the changes between successive occasions."""
        names, later = self.once.binary_attributes, self.period[self.past >= 0]
        occasions = np.array(self.occasions, dtype=str)
        return {"attribute": np.resize(names, len(later)), "from": occasions[later - 1], "to": occasions[later]}


def _positions(known: Sequence[str], names: Iterable[str]) -> np.ndarray:
    """Give the index in `known` of each of the names."""
    index = {name: position for position, name in enumerate(known)}
    return np.array([index[name] for name in names], dtype=np.int64)
