"""What each item tells about each attribute, in bits.

It is the mutual information of the item's outcome X and the attribute α_k, given the item's other attributes:

    I(X; α_k | others) = H(X | others) − H(X | others, α_k).

It lies between 0 and 1, and is 0 for an attribute that the item does not need.
"""

import numpy as np
import pandas as pd
import scipy

from dcm.assessment.item_bank import ItemBank


def item_information(bank: ItemBank) -> pd.DataFrame:
    """Give a table of items × attributes. The row of an item that nobody answered is NaN."""
    persons = bank.population.points(np.random.default_rng(31))
    bits = np.where(bank.is_calibrated[:, None], np.zeros(bank.measures.shape), np.nan)
    for item in np.flatnonzero(bank.is_calibrated).tolist():
        needed = np.flatnonzero(bank.measures[item])
        cells = persons.mastery[:, needed] @ (1 << np.arange(len(needed)))
        chances = bank.chances_of(item, persons.bins).T * persons.shares
        joint = np.array([np.bincount(cells, own, 1 << len(needed)) for own in chances])
        for rank, attribute in enumerate(needed):
            without = joint.reshape(len(joint), -1, 2, 1 << rank).sum(axis=2)
            bits[item, attribute] = max(_conditional_entropy(without) - _conditional_entropy(joint), 0)
    return pd.DataFrame(bits, pd.Index(bank.names, name="item"), list(bank.q.attributes))


def _conditional_entropy(joint: np.ndarray) -> float:
    """Give the entropy in bits of the outcome, which runs along the first axis, given all other axes."""
    return float(scipy.special.entr(joint).sum() - scipy.special.entr(joint.sum(axis=0)).sum()) / np.log(2)
