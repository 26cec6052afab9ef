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

    def open_items(self, n_in_all: float = math.inf) -> Iterator[np.ndarray]:
        """Yield the (J,) masks of the open items, first by the strict limit and then by the one that is rounded up.

        Where it is known that there will be `n_in_all` sittings, neither passes the cap for that number.
        """
        if self.cap == 1:
            yield np.ones(len(self.counts), dtype=bool)
            return
        share, most = round(self.cap * self.n_sittings, 9), np.floor(round(self.cap * n_in_all, 9))
        for limit in sorted({math.floor(share), min(math.ceil(share), most)}):
            yield self.counts < limit
