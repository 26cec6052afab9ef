"""This module draws items on the logit scale, as papers on the LCDM do (Henson, Templin and Willse, 2009).

    logit η_α = intercept + Σ_k main_effect_k α_k + Σ_S interaction_S Π_{k in S} α_k

S runs over the sets of two or more of the item's attributes. Each interaction is drawn from the part of its
distribution that keeps the item monotone. For two attributes, that is the part above minus the smaller main effect.
The LLM has no interactions. DINA and DINO have one main effect, which is their whole step.
"""

import numpy as np
import scipy

from dcm.data import QMatrix, all_profiles
from dcm.model.items.families import ITEM_MODELS
from dcm.simulation.keywords import Keywords
from dcm.simulation.values import Values, draw_values, quantiles

_BOUND = 25  # A logit beyond this would soon round to a probability of exactly 1.


def draw_eta(keywords: Keywords, q: QMatrix, models: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw the success probabilities, flat over the items and their latent groups."""
    logits = []
    for j, intercept in enumerate(draw_values(keywords.intercept or 0.0, q.n_items, rng)):
        main, joint = (_of_item(values or 0.0, j) for values in (keywords.main_effect, keywords.interaction))
        groups = all_profiles(len(q.required[j]))
        design = ITEM_MODELS[models[j]].design(groups)
        if design.shape[1] == len(groups):
            logits.append(intercept + _with_interactions(draw_values(main, groups.shape[1], rng), joint, rng))
        else:
            logits.append(intercept + design[:, 1:] @ draw_values(main, design.shape[1] - 1, rng))
    return np.asarray(scipy.special.expit(np.concatenate(logits).clip(-_BOUND, _BOUND)))


def _of_item(values: Values, item: int) -> Values:
    return values[item] if isinstance(values, tuple) else values


def _with_interactions(main: np.ndarray, interaction: Values, rng: np.random.Generator) -> np.ndarray:
    """Give what each latent group adds to the intercept. A group's number has a bit for each of its attributes."""
    groups = np.arange(2 ** len(main))
    terms, sums, bits = np.zeros(len(groups)), np.zeros(len(groups)), 1 << np.arange(len(main))
    terms[bits] = sums[bits] = main
    for group in np.setdiff1d(groups[1:], bits):
        from_subsets = terms[groups & group == groups].sum()
        best_below = sums[group ^ bits[group & bits > 0]].max()
        terms[group] = quantiles(interaction, rng.random(1), at_least=best_below - from_subsets)[0]
        sums[group] = max(from_subsets + terms[group], best_below)  # Rounding must not put a group below another.
    return sums
