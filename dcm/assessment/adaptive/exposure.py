"""A hard cap on the share of the sittings in which any one item is shown.

After n sittings have started, an item is open while its count is below ⌊cap · n⌋. The first few sittings could then get
no item at all. So one that finds nothing open may take an item whose count is below ⌈cap · n⌉.
"""

import math
from collections.abc import Iterator

import numpy as np


class Exposure:
    """The counts of the sittings and of the times that each item was shown. A `cap` of 1 limits nothing."""

    def __init__(self, cap: float, counts: np.ndarray, n_sittings: int = 0) -> None:
        self.cap, self.counts, self.n_sittings = cap, counts, n_sittings

    def open_items(self) -> Iterator[np.ndarray]:
        """Yield (J,) masks of the items that the cap on exposure still allows, the strictest first.

        The cap times the number of sittings is rounded down for the first mask, and up for any second.
        """
        if self.cap == 1:
            yield np.ones(len(self.counts), dtype=bool)
            return
        share = round(self.cap * self.n_sittings, 9)
        for limit in sorted({math.floor(share), math.ceil(share)}):
            yield self.counts < limit


class ExposureOfKnownTotal(Exposure):
    """This class caps the items' exposure where the number of persons, `n_in_all`, is known, as in a replay.

    No item is shown to more than the share `cap` of them. Each needs `length` of the `offered` items. Where later
    persons would run out of items, the present one first takes those of which more are left than the later ones can
    use.
    """

    def __init__(self, cap: float, offered: np.ndarray, n_in_all: int, length: int) -> None:
        super().__init__(cap, np.zeros(len(offered), dtype=np.int64))
        self._most, self._n_in_all, self._length = offered * math.floor(round(cap * n_in_all, 9)), n_in_all, length

    def open_items(self) -> Iterator[np.ndarray]:
        left, n_later = self._most - self.counts, self._n_in_all - self.n_sittings
        if self.cap < 1 and n_later and np.minimum(left, n_later).sum() <= n_later * self._length:
            yield left > n_later
        yield from (mask & (left > 0) for mask in super().open_items())
