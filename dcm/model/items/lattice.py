"""This module says which latent groups of an item are possible, which share a probability, and how they are ordered."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dcm.data import all_profiles
from dcm.model.items.families import ItemModel


class Lattice(NamedTuple):
    """This describes the 2^n latent groups of an item with n attributes, under its model and a hierarchy.

    A group is impossible if it has an attribute without a prerequisite. It then takes the probability of its
    *stand-in*, which is the group that remains when such attributes are taken away.

    Latent groups to which the model gives the same probability form a *pool*.
    """

    stand_in: np.ndarray  # This gives each of the 2^n groups its stand-in. A possible group is its own.
    groups: np.ndarray  # These are the (H, n) possible groups, as rows of 0 and 1.
    pool_of: np.ndarray  # This gives each of the 2^n groups its pool.
    n_parameters: int
    pooled: bool  # This is true if every pool has a free probability, and false if a design ties them together.
    edges: np.ndarray  # A monotone item keeps these (E, 2) pairs of a lower and a higher pool in order.
    height: np.ndarray  # This is the share of the attributes that each group's pool has, scaled to run from 0 to 1.
    counted: np.ndarray  # This (2^n,) mask marks the first group in each pool.


def lattice(model: ItemModel, needed: np.ndarray, prerequisites: np.ndarray) -> Lattice:
    """Work out which latent groups of an item are possible, which share a probability, and how they are ordered.

    `needed` lists the item's attributes. Items that are alike get the same object.
    """
    return _lattice(model, len(needed), prerequisites[needed[:, None], needed].tobytes())


@lru_cache(maxsize=1024)
def _lattice(model: ItemModel, size: int, prerequisites: bytes) -> Lattice:
    profiles = all_profiles(size).astype(int)
    unmet = (1 - profiles) @ np.frombuffer(prerequisites, dtype=bool).reshape(size, size)
    stand_in = (profiles * (unmet == 0)) @ (1 << np.arange(size))
    possible, rank = np.unique(stand_in, return_inverse=True)
    groups = profiles[possible]
    pool_of = (model.pool(groups).astype(int) if model.pool else np.arange(len(groups)))[rank]
    n_pools = int(pool_of.max()) + 1
    n_parameters = n_pools if model.pool else model.design(groups).shape[1]
    counted = np.zeros(len(profiles), dtype=bool)
    counted[np.unique(pool_of, return_index=True)[1]] = True
    edges, height = model.order(profiles[stand_in], pool_of)
    return Lattice(stand_in, groups, pool_of, n_parameters, n_parameters == n_pools, edges, height, counted)
