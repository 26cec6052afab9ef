"""This module estimates how well a model predicts each answer from all other answers, without fitting it again.

The log loss of an answer y is −log p(y | the other answers). Draws from the whole posterior give it by

    1 / p(y | the other answers) = E[1 / p(y | parameters, the person's state)]    (Gelfand and Dey, 1994).

The logarithm of a mean over few draws is too low. Comparing the whole mean with those of its two halves removes that.
"""

from collections.abc import Sequence

import numpy as np


class LeftOut:
    """This accumulator averages 1 / p(answer) over a chain's draws, which gives each answer's leave-one-out loss."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0.0
        self._count = 0

    def add(self, chances: np.ndarray) -> None:
        """Count one more draw, under which the observed answers have the probabilities `chances`."""
        self._sums += 1 / chances
        self._count += 1

    @staticmethod
    def pooled(halves: Sequence["LeftOut"]) -> np.ndarray:
        """Return each answer's leave-one-out log loss, from the accumulators of two independent halves of the draws."""
        first, second = (half._sums / half._count for half in halves)
        return 2 * np.log((first + second) / 2) - (np.log(first) + np.log(second)) / 2
