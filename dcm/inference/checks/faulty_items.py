"""This module finds items that are reversed, flat or falling. Constraints can hide that, so it reads the answers too.

With r an item's correlation with the other items of its attributes, an item is

    backward    if r is clearly below 0, or if r < 0 and its masters do over 0.1 worse than those who have nothing;
    flat        if its masters gain under 0.05, or under 0.2 where r is near 0 and clearly below that of a usual item;
    falling     if one more attribute somewhere costs over 0.1.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.data.sparse_log import products_where
from dcm.engines.missingness import centred_answers
from dcm.engines.problem import Problem

FALL = 0.1  # A chance of success must fall by this much to count.
_FLAT, _FLAT_IN_LOG_ODDS = 0.05, 0.5
_CLEAR = 3.0  # A correlation differs clearly if it does so by this many standard errors.


class Suspects(NamedTuple):
    """These are three masks over the items, which each mark one fault. An item has at most one.

    A `backward` item favours those who lack its attributes, a `flat` one hardly tells them from masters, and on a
    `falling` one some further attribute lowers the chance of success.
    """

    backward: np.ndarray
    flat: np.ndarray
    falling: np.ndarray


def _rest_correlations(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's correlation with the other items of its attributes, and its error if that is truly 0."""
    q = problem.model.q
    entries = (q.entries * ~q.coding.chains.is_distractor[:, None]).astype(np.float32)  # A wrong option is no success.
    sums = np.zeros((4, len(entries)))
    for centred, given, _ in centred_answers(problem.responses):
        rest = products_where(given, centred @ entries, entries) - centred * entries.sum(axis=1)
        sums += [part.sum(axis=0) for part in (centred * rest, centred**2, rest**2, given)]
    return sums[0] / np.sqrt(sums[1] * sums[2] + 1e-3), 1 / np.sqrt(np.maximum(sums[3], 1))


def suspect_items(problem: Problem, eta: np.ndarray, estimable: np.ndarray) -> Suspects:
    """Find the faulty items, from the answers and from those success probabilities `eta` that are `estimable`."""
    q, items = problem.model.q, problem.model.items
    correlations, errors = _rest_correlations(problem)
    is_scored = ~q.coding.chains.is_distractor
    eta = np.where(estimable & is_scored[items.item_of], eta, np.nan)
    none, every, typical = eta[q.offsets[:-1]], eta[q.offsets[1:] - 1], np.median(correlations[is_scored])
    backward = (correlations < -_CLEAR * errors) | ((every < none - FALL) & (correlations < 0))
    log_odds = scipy.special.logit(every) - scipy.special.logit(none)
    flat = (np.abs(every - none) < _FLAT) & (np.abs(log_odds) < _FLAT_IN_LOG_ODDS)
    flat |= (correlations < np.minimum(errors, typical - _CLEAR * errors)) & (every - none < 4 * _FLAT)
    falls = np.zeros(len(eta), dtype=bool)
    if not items.monotone:
        within = np.arange(len(eta)) - q.offsets[items.item_of]
        for bit in range(max(map(len, q.required))):
            without = np.arange(len(eta)) - (within & 1 << bit)
            falls |= items.possible & items.possible[without] & (eta < eta[without] - FALL)
    falling = np.logical_or.reduceat(falls, q.offsets[:-1]) & ~backward & items.is_ordinary
    return Suspects(backward, flat & ~backward & ~falling, falling)
