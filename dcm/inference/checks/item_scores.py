"""Under partial credit, the fit of a model is judged on the items' scores, and not on their steps (Ma, 2020).

Arrays here keep a column for each step. An item's own values stand in the column of its first.
"""

import numpy as np

from dcm.data import QMatrix
from dcm.data.steps import as_scores
from dcm.engines.posterior.interface import Posterior
from dcm.inference.checks.pair_fit import FEWEST_PERSONS, effective_size, in_parts


def score_moments(success: np.ndarray, q: QMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (n, J) chances of passing: the scores' means and variances, and the mean's slope by each step's chance."""
    later = np.flatnonzero(q.step_of > 1)
    mean, square, slopes = success.copy(), success.copy(), np.ones_like(success)
    for j in later[::-1]:  # of the points from step j - 1 on, for those who try it
        slopes[:, j - 1] = 1 + mean[:, j]
        square[:, j - 1] *= 1 + 2 * mean[:, j] + square[:, j]
        mean[:, j - 1] *= 1 + mean[:, j]
    tried = np.ones_like(success)
    for j in later:
        tried[:, j] = tried[:, j - 1] * success[:, j - 1]
    return mean, square - mean**2, slopes * tried


def _weighted_scores(fitted: Posterior, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    scores = as_scores(fitted.responses.answers[persons], fitted.q)
    return np.nan_to_num(scores), 1.0 - np.isnan(scores), fitted.weights[persons, None]


def score_products(fitted: Posterior, group: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A group's weighted sums of the products of two items' scores, or of one item's score."""
    scores, _, weights = _weighted_scores(fitted, fitted.members[group])
    products, item_of = (scores * weights).T @ scores, np.cumsum(fitted.q.step_of == 1) - 1
    np.fill_diagonal(products, weights[:, 0] @ scores)
    return products[item_of[first], item_of[second]]


def score_srmsr(fitted: Posterior) -> float:
    """The root mean squared difference between the scores' observed and expected correlations."""
    firsts = np.flatnonzero(fitted.q.step_of == 1)
    (size, squared_weights), sums = np.zeros((2, len(firsts), len(firsts))), np.zeros((2, 3, len(firsts), len(firsts)))
    for group, members in enumerate(fitted.members):
        scores, given, weights = _weighted_scores(fitted, members)
        own = (given * weights).T @ given
        size, squared_weights = size + own, squared_weights + (given * weights**2).T @ given
        sums[0] += [(scores * weights).T @ given, (scores**2 * weights).T @ given, (scores * weights).T @ scores]
        profiles, shares = fitted.population(group)
        for part in in_parts(len(shares), fitted.q.n_items):
            mean, variance, _ = (x[:, firsts] for x in score_moments(fitted.success_of(profiles[part]), fitted.q))
            weighted = mean.T * shares[part]
            implied = weighted.sum(axis=1)[:, None], (shares[part] @ (variance + mean**2))[:, None], weighted @ mean
            sums[1] += [own * moment for moment in implied]
    first, square, both = np.moveaxis(sums / np.maximum(size, 1e-300), 1, 0)
    spread = np.sqrt(np.where(square - first**2 > 1e-12, square - first**2, np.nan))
    observed, expected = (both - first * first.swapaxes(1, 2)) / (spread * spread.swapaxes(1, 2))
    gaps = (observed - expected)[np.triu(effective_size(size, squared_weights) >= FEWEST_PERSONS, 1)]
    return float(np.sqrt(np.nanmean(gaps**2))) if np.isfinite(gaps).any() else np.nan
