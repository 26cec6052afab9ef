"""A model's parameters, and which of the items' are free, fixed or tied."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError


@dataclass(frozen=True, eq=False)
class Parameters:
    eta: np.ndarray  # flat; a group that a hierarchy rules out repeats its stand-in
    attributes: np.ndarray  # (groups, the structure's size)

    def flat(self) -> np.ndarray:
        return np.concatenate([self.eta, self.attributes.ravel()])


# OLD NAME, until its users have switched to `q.coding`.
def item_rows(q: QMatrix, name: str, option: str) -> list[int]:
    return q.coding.columns_of(name, option)


class Constraints:
    """An item is fixed at given values, follows the first item of its tied set, or else is free.

    At a later occasion it follows itself at the first.
    Steps run as if every item were free. `fold` comes before one, and `impose` after it.
    """

    def __init__(self, q: QMatrix, values: np.ndarray | None = None, tied: Iterable[Sequence[str]] = ()) -> None:
        """`values` is like eta, and NaN where nothing is fixed."""
        sizes, starts = np.diff(q.offsets), q.offsets[:-1]
        values = np.full(q.offsets[-1], np.nan) if values is None else values
        self.fixed = ~np.isnan(values[starts])
        self.leader = np.arange(q.n_items)
        for names in filter(None, tied):
            rows, listed = [q.coding.columns_of(name, "tied") for name in names], ", ".join(names)
            if len(set(map(len, rows))) > 1:
                raise InputError(f"tied: {listed} must have equally many steps.")
            for step in zip(*rows, strict=True):
                members = np.isin(self.leader, self.leader[list(step)])
                if np.ptp(sizes[members]) or self.fixed[members].any():
                    raise InputError(f"tied: {listed} must need equally many attributes, and none may be fixed.")
                self.leader[members] = members.argmax()
        self.leader = np.where(self.fixed, self.leader, self.leader[q.coding.original_column])
        self.free = ~self.fixed & (self.leader == np.arange(q.n_items))
        self.any = not self.free.all()
        places = np.arange(len(values))
        self.source = places + np.repeat(starts[self.leader] - starts, sizes)  # like eta
        self._followers, self._held = np.flatnonzero(self.source != places), np.flatnonzero(~np.isnan(values))
        self._values = values[self._held]

    def fold(self, counts: np.ndarray, places: np.ndarray) -> None:
        """Add the followers' counts to their leaders'. `places` (2, like eta) locates two kinds on the last axis."""
        np.add.at(counts.T, places[:, self.source[self._followers]], counts.T[places[:, self._followers]])

    def impose(self, eta: np.ndarray) -> np.ndarray:
        eta[self._followers], eta[self._held] = eta[self.source[self._followers]], self._values
        return eta
