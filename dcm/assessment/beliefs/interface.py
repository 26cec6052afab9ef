"""`Beliefs` are the posteriors of some persons' profiles, with all that the choice of a further item asks of them.

There are two kinds. `listed` goes through all classes, and is exact. `propagated` serves many attributes and continuous
skills. Its approximation guides the choice of items, while results and stated accuracies come from the model itself.

A *risk* r(a, b) says how much doubt is left of an attribute, where a and b are the probabilities of being a master and
a non-master together with some answers. It grows in proportion to the two. So an item with outcomes x gains

    r(P(master), P(non-master)) − Σ_x r(P(master, x), P(non-master, x)).
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

Risk = Callable[[np.ndarray, np.ndarray], np.ndarray]
# It takes the (..., O, J') chances of the outcomes of some items, and gives (..., any, J') values.
OfChances = Callable[[np.ndarray], np.ndarray]


def error_risk(masters: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give the probability of a wrong call, if the more probable side is called."""
    return np.minimum(masters, others)


def smooth_risk(masters: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give Bhattacharyya's bound on a wrong call. It also falls with an item that cannot overturn a call alone."""
    return np.sqrt(np.maximum(masters * others, 0))


class Beliefs(Protocol):
    """This interface gives the posteriors of n persons' profiles, and what one more item would add to them.

    A method that takes `shares` returns the mean over the persons, with these as the weights.
    """

    @property
    def mastery(self) -> np.ndarray:
        """The (n, K) probabilities of mastery."""

    @property
    def certainty(self) -> np.ndarray:
        """The (n,) probability of each person's most probable profile."""

    def mean_of(self, function: OfChances) -> np.ndarray:
        """Give the (n, any, J) posterior means of a function of each item's chances of its outcomes."""

    def at_mode(self) -> np.ndarray:
        """Give the (n, O, J) chances of the outcomes under each person's most probable profile."""

    def attribute_gains(self, shares: np.ndarray, risk: Risk) -> np.ndarray:
        """Give the (K, J) amounts by which one more item would lower each attribute's risk."""

    def profile_errors(self, shares: np.ndarray) -> np.ndarray:
        """Give the rates of wrong classification for each of R independent parts of the profile.

        The whole profile is right where no part is wrong. `shares` weights the persons.
        """

    def profile_gains(self, shares: np.ndarray) -> np.ndarray:
        """Give the (R, J) amounts by which each further item would lower the R error rates of `profile_errors`."""
