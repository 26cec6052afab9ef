"""This module draws the probabilities of the 2^K classes directly, without traits behind them.

    log-linear    log π_α = constant + Σ_k γ_k α_k + Σ_S γ_S Π_{k in S} α_k          (Xu and von Davier, 2008)
    Dirichlet     π ~ Dirichlet(c, ..., c)

S runs over the sets of 2 to `loglinear_order` attributes. A hierarchy keeps the permitted classes, and rescales them.
"""

import numpy as np
import scipy

from dcm.data import all_profiles, permitted
from dcm.simulation.items import summed_over_subsets
from dcm.simulation.keywords import Keywords
from dcm.simulation.values import draw_values


def draw_classes(keywords: Keywords, prerequisites: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the class probabilities, which all groups share."""
    profiles = all_profiles(keywords.k)
    is_permitted, pi = permitted(profiles, prerequisites), np.zeros(len(profiles))
    if keywords.dirichlet is not None:
        pi[is_permitted] = rng.dirichlet(np.full(is_permitted.sum(), keywords.dirichlet))
        return pi
    sizes, terms = profiles.sum(axis=1), np.zeros(len(profiles))
    terms[sizes == 1] = draw_values(keywords.loglinear_main or 0.0, keywords.k, rng)
    is_joint = (sizes > 1) & (sizes <= keywords.loglinear_order)
    terms[is_joint] = draw_values(keywords.loglinear_interaction or 0.0, int(is_joint.sum()), rng)
    pi[is_permitted] = scipy.special.softmax(summed_over_subsets(terms[None])[0, is_permitted])
    return pi
