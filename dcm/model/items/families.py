"""This module defines the item models. Each ties together the success probabilities η of an item's latent groups α:

    link(η_α) = design(α) · coefficients

    gdina         η_α = Σ δ_S, over every set S of the attributes in α, so that each η is free (de la Torre, 2011)
    lcdm          the same on the logit scale (Henson, Templin and Willse, 2009)
    dina          η_α = δ_0 + δ_1 [α has all of the item's attributes]
    dino          η_α = δ_0 + δ_1 [α has any of them]
    acdm          η_α = δ_0 + Σ δ_k α_k
    llm, rrum     the same on the logit scale and on the log scale

To add an item model, add an `ItemModel` to `ITEM_MODELS` below. Fitting, inference, simulation and the command line all
find it there. For example, this one asks for more than half of an item's attributes:

    _two_valued("majority", lambda groups: groups.mean(axis=1) > 0.5)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcm.data import all_profiles

ArrayMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    """This is a link function, such as the logit, on whose scale an item model is linear."""

    name: str
    apply: ArrayMap  # It takes probabilities to the scale.
    inverse: ArrayMap  # It takes values on the scale back to probabilities.
    slope: ArrayMap  # It gives the derivative of `inverse`, as a function of the probability.


IDENTITY = Link("identity", np.positive, np.positive, np.ones_like)
LOGIT = Link("logit", lambda p: np.log(p / (1 - p)), lambda x: 1 / (1 + np.exp(-x)), lambda p: p * (1 - p))
LOG = Link("log", np.log, np.exp, np.positive)
LINKS = {link.name: link for link in (IDENTITY, LOGIT, LOG)}


@dataclass(frozen=True)
class ItemModel:
    """This is an item model, such as DINA or G-DINA, which says what form an item's success probabilities take.

    `design` and `pool` take the item's H possible latent groups, as rows of 0 and 1 with a column for each attribute
    that the item needs. `design` returns a matrix with H rows, and with a column for each coefficient.

    Give `pool` if the model only says which groups have equal probabilities. It returns the number of each group's
    pool, from 0 for the least able upward, and the M-step is then in closed form. Without `pool`, the coefficients are
    found numerically, and an item is monotone if all of them but the intercept are 0 or more.
    """

    name: str
    link: Link
    design: ArrayMap
    pool: ArrayMap | None = None

    def holds(self, groups: np.ndarray, probabilities: np.ndarray) -> bool:
        """Tell whether some coefficients of this model give exactly these probabilities to the latent groups."""
        design, linked = self.design(groups), self.link.apply(probabilities)
        return design.shape[1] == len(groups) or np.allclose(design @ np.linalg.lstsq(design, linked)[0], linked)

    def order(self, profiles: np.ndarray, pool_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Say how an item's success probabilities must be ordered if it is monotone.

        `profiles` has a row of 0 and 1 for each of the item's 2^n latent groups, without the attributes whose
        prerequisites it lacks. `pool_of` numbers the groups that share a probability alike. The results are the pairs
        of a lower and a higher pool, and each group's height from 0 for the least able to 1 for the most.
        """
        lower, lacked = np.nonzero(all_profiles(profiles.shape[1]) == 0)
        edges = np.unique(np.column_stack([pool_of[lower], pool_of[lower | 1 << lacked]]), axis=0)
        share = np.bincount(pool_of, profiles.mean(axis=1)) / np.bincount(pool_of)
        return edges[edges[:, 0] != edges[:, 1]], ((share - share[0]) / (share[-1] - share[0]))[pool_of]

    def __reduce__(self) -> tuple[object, ...]:
        # A lambda cannot be pickled, so a model travels to other processes by its name.
        return _named, (self.name,)


def _all_effects(groups: np.ndarray) -> np.ndarray:
    """Give the saturated design, with a column for each group that marks the groups which have all its attributes."""
    codes = groups @ (1 << np.arange(groups.shape[1]))
    return (codes[:, None] & codes == codes).astype(float)


def _each_group(groups: np.ndarray) -> np.ndarray:
    return np.arange(len(groups))


def _with_intercept(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def _two_valued(name: str, is_high: ArrayMap) -> ItemModel:
    """Make an item model with one probability for the latent groups that `is_high` marks, and one for the rest."""
    return ItemModel(name, IDENTITY, lambda groups: _with_intercept(is_high(groups)), is_high)


ITEM_MODELS = {
    model.name: model
    for model in (
        ItemModel("gdina", IDENTITY, _all_effects, _each_group),
        ItemModel("lcdm", LOGIT, _all_effects, _each_group),
        _two_valued("dina", lambda groups: groups.min(axis=1)),
        _two_valued("dino", lambda groups: groups.max(axis=1)),
        ItemModel("acdm", IDENTITY, _with_intercept),
        ItemModel("llm", LOGIT, _with_intercept),
        ItemModel("rrum", LOG, _with_intercept),
    )
}


def _named(name: str) -> ItemModel:
    return ITEM_MODELS[name]
