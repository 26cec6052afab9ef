"""This module defines the models of the binary columns into which an item's options are coded.

With *coded* options, Q says which attributes each option shows, as in the MC-DINA of de la Torre (2009). A person's
*ideal* option is the right one if they have all of its attributes, or else the most demanding wrong one whose
attributes they have, or else none. Persons with the same ideal option form a pool, with free chances of all options:

    P(option o | α) = p(o | ideal(α))

Such an item is monotone if no pool chooses the right option more often than the pool for which it is ideal.

With *learnt* options, the right answer follows an ordinary item model, and every latent group has its own chances of
the wrong options. `distractor_prior.py` keeps these from following noise.
"""

from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from dcm.data.coding import OptionColumn
from dcm.model.items.families import IDENTITY, ITEM_MODELS, ItemModel

CODED, LEARNT = "mcdina", "distractor"  # These are the names by which results know the two models.


@dataclass(frozen=True)
class OptionModel(ItemModel):
    """This is the model of one of the binary columns that code which option of a multiple-choice item was chosen.

    Unlike with an ordinary item, more attributes need not raise the chance of a 1.
    """

    column: OptionColumn = field(kw_only=True)

    def order(self, profiles: np.ndarray, pool_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_pools = int(pool_of.max()) + 1
        below_the_right = np.arange(0 if self.column.is_distractor else n_pools - 1)
        edges = np.column_stack([below_the_right, np.full_like(below_the_right, n_pools - 1)])
        if not self.column.shown:
            return edges, np.full(len(profiles), 0.5)
        return edges, (ideal_options(self.column.shown, profiles) == self.column.rank).astype(float)

    def __reduce__(self) -> tuple[object, ...]:
        return option_model, (self.column,)


@lru_cache(maxsize=1024)
def option_model(column: OptionColumn) -> ItemModel:
    """Give the item model for one of the binary columns that code a multiple-choice item's options.

    It is MC-DINA if Q gives the options' attributes, and otherwise saturated. Equal columns get the same object.
    """
    if not column.shown:
        free = ITEM_MODELS["gdina"]
        return OptionModel(LEARNT, IDENTITY, free.design, free.pool, column=column)
    if len(column.shown) == 1 and not column.is_distractor:
        return ITEM_MODELS["dina"]
    return OptionModel(CODED, IDENTITY, partial(_design, column.shown), partial(_pools, column.shown), column=column)


def ideal_options(shown: tuple[int, ...], groups: np.ndarray) -> np.ndarray:
    """Give for each latent group the index of the first option whose attributes it has, or len(shown) if none.

    `shown` has a bit mask of attributes for each option, and `groups` has a row of 0 and 1 for each latent group.
    """
    has, needs = groups @ (1 << np.arange(groups.shape[1])), np.array([*shown, 0])
    return (has[:, None] & needs == needs).argmax(axis=1)


def _pools(shown: tuple[int, ...], groups: np.ndarray) -> np.ndarray:
    """Give the same number to the latent groups whose attributes lead to the same option of a multiple-choice item.

    `shown` has a bit mask of attributes for each option, best first. The numbers rise from 0 for the least able groups.
    """
    return np.unique(-ideal_options(shown, groups), return_inverse=True)[1]


def _design(shown: tuple[int, ...], groups: np.ndarray) -> np.ndarray:
    """Give the design matrix of an item whose latent groups differ only by the option that their attributes lead to."""
    pools = _pools(shown, groups)
    return np.column_stack([np.ones(len(groups)), pools[:, None] == np.arange(1, pools.max() + 1)])
