"""This module estimates how far a survey design inflates the statistics of fit (Rao and Scott, 1984).

Clusters that differ only in their attributes leave these statistics alone. Clusters that differ item by item, as when
schools have taught other topics, make the products of two items' residuals go together within a cluster. With r a
person's residual from their posterior chance of success, the effect is the mean over pairs of items of

    the design's variance of Σ w r_j r_l  /  the variance of that sum where persons are sampled one by one.
"""

import numpy as np

from dcm.data import MISSING
from dcm.engines.posterior.interface import Posterior

_DRAWS = 8  # Each person's profile is drawn this many times.
_PRODUCTS = 1 << 23  # This limits persons × pairs.
_FEWEST_PAIRS, _MOST_PAIRS = 50, 2000


def misfit_effect(fitted: Posterior) -> float:
    """Return the factor by which the survey design inflates the statistics of fit, averaged over some pairs of items.

    It is at least 1, and exactly 1 without a design.
    """
    if fitted.design is None or fitted.q.n_items < 2:
        return 1.0
    answers, rng = fitted.responses.answers, fitted.problem.rng(9)
    given = answers != MISSING
    residuals = (answers - sum(map(fitted.success_of, fitted.drawn_profiles(_DRAWS))) / _DRAWS) * given
    # The pairs are those that randomly chosen persons answered.
    persons = rng.integers(len(answers), size=np.clip(_PRODUCTS // len(answers), _FEWEST_PAIRS, _MOST_PAIRS))
    pairs = np.argsort(-rng.random((len(persons), answers.shape[1])) - given[persons], axis=1)[:, :2]
    first, second = np.unique(np.sort(pairs), axis=0).T
    weights, products = (
        (given[:, first] & given[:, second]) * fitted.weights[:, None],
        residuals[:, first] * residuals[:, second],
    )
    values = weights * (products - (weights * products).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300))
    alone = (values**2).sum(axis=0)
    varies = alone > 1e-9
    return max(float(np.mean(fitted.design.variances(values[:, varies]) / alone[varies])), 1.0) if varies.any() else 1.0
