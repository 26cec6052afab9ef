"""This module finds how likely it is that a person answered at random, under a model of binary attributes.

It weighs the likelihood of random answers against the model's marginal likelihood m(y). For any profile α,

    m(y) = p(y | α) p(α) / p(α | y)    (Chib, 1995).

We take the profile that the person was given, and treat the attributes as independent in p(α | y). For p(α), we treat
them as independent among those who master the same number. So the cost follows the answers, at any K.
"""

import numpy as np
import scipy

from dcm.data import MISSING, QMatrix
from dcm.data.sparse_log import Answers, Log, of_persons
from dcm.degrees.priors import RANDOM_CHANCES
from dcm.degrees.rivals import places_in_eta
from dcm.model.population import Profiles

_PRIOR_SHARE = 0.01
_BLOCK = 1 << 14  # This many persons are handled at once.
_SMOOTHING = 0.01


def random_probabilities(
    q: QMatrix, eta: np.ndarray, population: Profiles, answers: Answers, mastery: np.ndarray
) -> np.ndarray:
    """Return for each person the posterior probability that they answered at random, and not by the binary model.

    That model has the items' success probabilities `eta` and the `population` of profiles. `mastery` holds the persons'
    (N, K) probabilities of mastery under it.
    """
    counts, k = population.rows.sum(axis=1, dtype=int), q.n_attributes
    shares = np.bincount(counts, population.shares, k + 1) + 1e-12
    rates = (
        np.transpose([np.bincount(counts, population.shares * own, k + 1) for own in population.rows.T])
        / shares[:, None]
    )
    rates, odds = rates.clip(_SMOOTHING, 1 - _SMOOTHING), []
    for first in range(0, len(answers), _BLOCK):
        rows = np.arange(first, min(first + _BLOCK, len(answers)))
        profiles, (persons, columns, right) = mastery[rows] > 0.5, _listed(of_persons(answers, rows))
        chances = eta[places_in_eta(q, persons, columns)(profiles)]
        marginal = np.bincount(persons, np.log(np.where(right, chances, 1 - chances)), len(rows)).astype(float)
        marginal += scipy.special.logsumexp(
            profiles @ np.log(rates).T + ~profiles @ np.log1p(-rates).T + np.log(shares), axis=1
        )
        marginal -= np.log(np.maximum(mastery[rows], 1 - mastery[rows])).sum(axis=1)
        n_right, n_wrong = (np.bincount(persons, own, len(rows))[:, None] for own in (right, 1 - right))
        at_random = n_right * np.log(RANDOM_CHANCES) + n_wrong * np.log1p(-RANDOM_CHANCES)
        odds.append(scipy.special.logsumexp(at_random, axis=1, b=1 / len(RANDOM_CHANCES)) - marginal)
    return np.asarray(scipy.special.expit(np.concatenate(odds) + scipy.special.logit(_PRIOR_SHARE)))


def _listed(answers: Answers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three arrays with an entry for each answer that was given: its person, its column and its value."""
    if isinstance(answers, Log):
        return answers.persons, answers.items, answers.values
    persons, columns = np.nonzero(answers != MISSING)
    return persons, columns, answers[persons, columns]
