"""The log loss of each answer given all others, from draws of the whole posterior (Gelfand and Dey, 1994).

    1 / p(y | the other answers) = E[1 / p(y | parameters, the person's state)]

The logarithm of a mean over few draws is too low. Comparing the whole mean with those of its two halves removes that.
"""

from collections.abc import Sequence

import numpy as np


class LeftOut:
    """Running sums over the draws of one chain."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0.0
        self._count = 0

    def add(self, chances: np.ndarray) -> None:
        """`chances` are the probabilities of the given answers under one draw."""
        self._sums += 1 / chances
        self._count += 1

    @staticmethod
    def pooled(halves: Sequence["LeftOut"]) -> np.ndarray:
        """The losses, from two independent halves of the draws."""
        first, second = (half._sums / half._count for half in halves)
        return 2 * np.log((first + second) / 2) - (np.log(first) + np.log(second)) / 2
