"""This module gives the true success probabilities of items, under any item model.

With g for the model's link, an item rises from its lowest chance to its highest as

    g(η_α) = g(low) + r_α · (g(high) - g(low))

The rise r_α goes from 0, with none of the item's attributes, to 1, with all. It is the least-squares projection of a
template on the model's design. With s for the number of attributes in α, `effects` chooses the template:

    equal          s: each attribute adds the same, and there are no interactions
    equal_terms    2^s: each main effect and each interaction adds the same
    random         the sum of an exponential random number for each set of the attributes in α
"""

from functools import lru_cache

import numpy as np

from dcm.data import QMatrix, all_profiles, permitted
from dcm.model.items.families import ITEM_MODELS


def success_probabilities(
    q: QMatrix, models: tuple[str, ...], low: np.ndarray, high: np.ndarray, effects: str, rng: np.random.Generator
) -> np.ndarray:
    """Give true success probabilities that rise from `low` to `high` on each item, as its model allows.

    The result is flat over the items and their latent groups. `effects` says how the attributes share the rise, and
    only "random" takes random numbers.
    """
    eta = np.empty(q.offsets[-1])
    kinds: dict[tuple[str, int], list[int]] = {}
    for j, kind in enumerate(zip(models, q.entries.sum(axis=1).tolist(), strict=True)):
        kinds.setdefault(kind, []).append(j)
    for (name, size), items in kinds.items():
        link = ITEM_MODELS[name].link
        if effects == "random":
            template = summed_over_subsets(rng.exponential(size=(len(items), 2**size)))
        else:
            counts = all_profiles(size).sum(axis=1)[None]
            template = counts if effects == "equal" else 2.0**counts
        rise = _nearest(name, size, template)
        rise = (rise - rise[:, :1]) / (rise[:, -1:] - rise[:, :1])
        bottom, top = link.apply(low[items, None]), link.apply(high[items, None])
        eta[q.offsets[items, None] + np.arange(2**size)] = link.inverse(bottom + rise * (top - bottom))
    return eta.round(12)  # Groups that a model ties are then exactly equal.


def bent(q: QMatrix, eta: np.ndarray, exponent: float) -> np.ndarray:
    """Return success probabilities whose rise from each item's lowest to its highest is bent by `exponent`.

    A probability that lay the share r of the way up then lies the share r ** exponent of the way.
    """
    if exponent == 1:
        return eta
    low, high = (eta[places].repeat(np.diff(q.offsets)) for places in (q.offsets[:-1], q.offsets[1:] - 1))
    return np.asarray(low + (high - low) * ((eta - low) / (high - low)) ** exponent)


def possible_groups(q: QMatrix, prerequisites: np.ndarray) -> np.ndarray:
    """Mark the latent groups that have members under a hierarchy, in the order of η."""
    return np.concatenate([permitted(all_profiles(len(r)), prerequisites[np.ix_(r, r)]) for r in q.required])


@lru_cache(maxsize=4096)
def simplest_models(values: tuple[float, ...]) -> frozenset[str]:
    """Name the models with the fewest parameters that give an item's probabilities. NaN marks an empty group."""
    eta = np.array(values)
    known = ~np.isnan(eta)
    groups, sizes = all_profiles(len(eta).bit_length() - 1)[known], {}
    for name, model in ITEM_MODELS.items():
        design = np.asarray(model.design(groups), dtype=np.float64)
        linked = model.link.apply(np.clip(eta[known], 1e-12, 1 - 1e-12))
        coefficients, _, rank, _ = np.linalg.lstsq(design, linked)
        if np.abs(design @ coefficients - linked).max(initial=0) < 1e-7:
            sizes[name] = rank
    return frozenset(name for name, size in sizes.items() if size == min(sizes.values()))


def _nearest(name: str, size: int, template: np.ndarray) -> np.ndarray:
    """Return the least-squares fit of the named item model to each row of `template`.

    A row has a value for each latent group of an item that needs `size` attributes.
    """
    model = ITEM_MODELS[name]
    if model.pool is not None and len(set(model.pool(all_profiles(size)).tolist())) == 2**size:
        return template
    design = np.asarray(model.design(all_profiles(size)), dtype=np.float64)
    return template @ design @ np.linalg.pinv(design)


def summed_over_subsets(effects: np.ndarray) -> np.ndarray:
    """Turn effects into values by latent group, in place, by summing for each group the effects of its subsets.

    Each row is one item, and a column's number has a bit for each attribute.
    """
    for bit in range(effects.shape[1].bit_length() - 1):
        halves = effects.reshape(len(effects), -1, 2, 1 << bit)
        halves[:, :, 1] += halves[:, :, 0]
    return effects
