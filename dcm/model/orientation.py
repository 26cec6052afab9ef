"""Turn attributes the right way up, so that mastery is the state that brings more right answers.

Without monotonicity, the likelihood stays the same when an attribute's 0 and 1 change places. The effect of attribute k
is a sum over the pairs of latent groups, of all items, that differ in k alone:

    effect_k = Σ (η_1 - η_0) n_1 n_0 / (n_1 + n_0)

Here n is a group's share of the population, so a pair counts only if both of its groups have members.

A higher-order trait can likewise point either way. Chains whose traits point opposite ways must be turned alike before
they are pooled, since their slopes would otherwise cancel.
"""

import numpy as np

from dcm.data import all_profiles
from dcm.model.model import Model
from dcm.model.parameters import Parameters

_MOST_PROFILES = 4096
_OPPOSED = -1.0  # below this inner product, two chains' slopes on the trait differ by more than noise around 0


def effects(model: Model, parameters: Parameters) -> np.ndarray:
    """Give the (K,) effects of mastering each attribute on the chance of a right answer."""
    structure, p = model.structure, parameters.attributes.sum(axis=0) / len(parameters.attributes)
    if 1 << structure.k <= _MOST_PROFILES:
        rows, shares = all_profiles(structure.k), structure.class_probabilities(p)
    else:
        rows, shares = structure.draw_profiles(p, _MOST_PROFILES, np.random.default_rng(0)), np.ones(_MOST_PROFILES)
    sizes = np.bincount(model.q.groups_of(rows).ravel(), shares.repeat(model.q.n_items), len(parameters.eta))
    attribute, without, with_it = model.items.contrasts
    n_0, n_1 = sizes[without], sizes[with_it]
    gains = parameters.eta[with_it] - parameters.eta[without]
    return np.bincount(attribute, gains * n_1 * n_0 / (n_1 + n_0 + 1e-300), structure.k)


def upside_down(model: Model, parameters: Parameters) -> list[int]:
    """List the attributes whose mastery brings fewer right answers, and which the model allows to be turned over."""
    if model.items.monotone:
        return []
    _, without, with_it = model.items.contrasts
    if not np.count_nonzero(parameters.eta[with_it] < parameters.eta[without]):
        return []
    related = model.prerequisites
    backward = (k for k, effect in enumerate(effects(model, parameters).tolist()) if effect < 0)
    return [k for k in backward if not (related[k].any() or related[:, k].any()) and model.items.is_symmetric(k)]


def turn_over(model: Model, theta: np.ndarray, attribute: int) -> np.ndarray:
    """Give the flat parameters, on the last axis, of the same fit with an attribute's 0 and 1 exchanged."""
    eta, attributes = np.split(theta, [len(model.items.item_of)], axis=-1)
    by_group = attributes.reshape(*theta.shape[:-1], -1, model.structure.size)
    turned = model.structure.opposite(by_group, attribute).reshape(attributes.shape)
    return np.concatenate([eta[..., model.items.opposite(attribute)], turned], axis=-1)


def trait_signs(model: Model, means: np.ndarray) -> np.ndarray:
    """Give the factors, 1 or -1, that point the traits of all chains one way. `means` has each chain's flat mean.

    In each group, the chain with the steepest slopes sets the direction, in which its slopes have a positive sum.
    """
    signs, structure = np.ones(means.shape, np.float32), model.structure
    for group in range(model.n_groups):
        places = len(model.items.item_of) + group * structure.size + structure.trait_slopes()
        slopes = means[:, places]
        steepest = slopes[np.square(slopes).sum(axis=1).argmax()]
        is_opposed = np.sign(steepest.sum()) * (slopes @ steepest) < _OPPOSED
        signs[np.ix_(is_opposed, places)] = -1
    return signs
