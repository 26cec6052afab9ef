"""This module judges the fit of items that are coded as several binary columns, by their whole scores (Ma, 2020).

    SRMSR = √(mean over pairs of items of (observed − expected correlation of their scores)²)

Arrays here keep all binary columns. An item's own values stand in the first of its columns.
"""

import numpy as np

from dcm.engines.posterior.interface import Posterior, in_parts
from dcm.inference.checks.pair_fit import FEWEST_PERSONS, effective_size


def _weighted_scores(fitted: Posterior, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return these persons' scores with 0 where one is missing, 1 where one is given, and a column of weights."""
    scores = fitted.q.coding.chains.scores(fitted.responses.answers[persons])
    return np.nan_to_num(scores), 1.0 - np.isnan(scores), fitted.weights[persons, None]


def score_products(fitted: Posterior, group: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a group's weighted sum of the products of the scores on each pair of items.

    Where `first` and `second` name the same item, it is the sum of that item's scores.
    """
    scores, _, weights = _weighted_scores(fitted, fitted.members[group])
    products, item_of = (scores * weights).T @ scores, fitted.q.coding.chains.chain_of
    np.fill_diagonal(products, weights[:, 0] @ scores)
    return products[item_of[first], item_of[second]]


def score_srmsr(fitted: Posterior) -> float:
    """Return the SRMSR: the root mean squared gap between the observed and expected correlations of item scores."""
    chains = fitted.q.coding.chains
    firsts = chains.starts
    # `sums` holds the observed and then the expected sums of the scores, their squares and their products.
    (size, squared_weights), sums = np.zeros((2, len(firsts), len(firsts))), np.zeros((2, 3, len(firsts), len(firsts)))
    for group, members in enumerate(fitted.members):
        scores, given, weights = _weighted_scores(fitted, members)
        own = (given * weights).T @ given
        size, squared_weights = size + own, squared_weights + (given * weights**2).T @ given
        sums[0] += [(scores * weights).T @ given, (scores**2 * weights).T @ given, (scores * weights).T @ scores]
        profiles, shares = fitted.population(group)
        for part in in_parts(len(shares), fitted.q.n_items):
            mean, variance, _ = (x[:, firsts] for x in chains.score_moments(fitted.success_of(profiles[part])))
            weighted = mean.T * shares[part]
            implied = weighted.sum(axis=1)[:, None], (shares[part] @ (variance + mean**2))[:, None], weighted @ mean
            sums[1] += [own * moment for moment in implied]
    first, square, both = np.moveaxis(sums / np.maximum(size, 1e-300), 1, 0)
    spread = np.sqrt(np.where(square - first**2 > 1e-12, square - first**2, np.nan))
    observed, expected = (both - first * first.swapaxes(1, 2)) / (spread * spread.swapaxes(1, 2))
    gaps = (observed - expected)[np.triu(effective_size(size, squared_weights) >= FEWEST_PERSONS, 1)]
    return float(np.sqrt(np.nanmean(gaps**2))) if np.isfinite(gaps).any() else np.nan
