"""This module says which items are free, which are fixed at given values, and which share another's probabilities."""

from collections.abc import Iterable, Sequence

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError


class Constraints:
    """This class records which items' success probabilities are fixed, tied to another item's, or free.

    Tied items follow their *leader*, which is the first of them. A column that repeats an earlier one follows that one,
    and a free item is its own leader. An M-step or a draw runs as if every item were free: `fold` comes before it, and
    `impose` after it.

    `values` has the fixed probability of each latent group, and NaN for the items that are not fixed. `tied` holds sets
    of the user's names for items.
    """

    def __init__(self, q: QMatrix, values: np.ndarray | None = None, tied: Iterable[Sequence[str]] = ()) -> None:
        sizes, starts = np.diff(q.offsets), q.offsets[:-1]
        values = np.full(q.offsets[-1], np.nan) if values is None else values
        self.fixed = ~np.isnan(values[starts])
        self.leader = np.arange(q.n_items)
        for names in filter(None, tied):
            self._tie(q, names)
        self.leader = np.where(self.fixed, self.leader, self.leader[q.coding.original_column])
        self.free = ~self.fixed & (self.leader == np.arange(q.n_items))
        self.any = not self.free.all()
        places = np.arange(len(values))
        self.source = places + np.repeat(
            starts[self.leader] - starts, sizes
        )  # This is each group's place in its leader.
        self._followers, self._held = np.flatnonzero(self.source != places), np.flatnonzero(~np.isnan(values))
        self._values = values[self._held]

    def _tie(self, q: QMatrix, names: Sequence[str]) -> None:
        """Make the named items share their success probabilities, together with all items already tied to them."""
        columns, listed = [q.coding.columns_of(name, "tied") for name in names], ", ".join(names)
        if len(set(map(len, columns))) > 1:
            raise InputError(f"tied: {listed} must have equally many steps.")
        for alike in zip(*columns, strict=True):
            members = np.isin(self.leader, self.leader[list(alike)])
            if np.ptp(np.diff(q.offsets)[members]) or self.fixed[members].any():
                raise InputError(f"tied: {listed} must need equally many attributes, and none may be fixed.")
            self.leader[members] = members.argmax()

    def fold(self, counts: np.ndarray, places: np.ndarray) -> None:
        """Add the counts of answers to each tied item to those of the item whose probabilities it shares, in place.

        The last axis of `counts` holds two counts for each latent group. The two rows of `places`, which are laid out
        like eta, say where on that axis they stand.
        """
        np.add.at(counts.T, places[:, self.source[self._followers]], counts.T[places[:, self._followers]])

    def impose(self, eta: np.ndarray) -> np.ndarray:
        """Make the success probabilities `eta` obey the constraints, in place, and return them.

        Tied items get the values of the first among them, and fixed items get their given values.
        """
        eta[self._followers], eta[self._held] = eta[self.source[self._followers]], self._values
        return eta
