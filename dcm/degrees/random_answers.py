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
from dcm.engines.threads import run_shards
from dcm.model.population import Profiles

_PRIOR_SHARE = 0.01
_BLOCK = 1 << 12  # This many persons are handled at once.
_SMOOTHING = 0.01


def random_probabilities(
    q: QMatrix, eta: np.ndarray, population: Profiles, answers: Answers, mastery: np.ndarray, threads: int = 1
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
    rates, log_shares = rates.clip(_SMOOTHING, 1 - _SMOOTHING), np.log(shares)
    logits, log_chances = scipy.special.logit(rates).T, np.concatenate([np.log1p(-eta), np.log(eta), 0 * eta])
    log_shares += np.log1p(-rates).sum(axis=1)
    odds = np.empty(len(answers))

    def judge(block: int, _: int) -> None:
        rows = slice(block * _BLOCK, (block + 1) * _BLOCK)
        own, profiles = of_persons(answers, np.arange(*rows.indices(len(answers)))), mastery[rows] > 0.5
        marginal, n_right, n_given = _sums_over_answers(q, log_chances, own, profiles)
        marginal += scipy.special.logsumexp(profiles @ logits + log_shares, axis=1)
        marginal -= np.log(np.maximum(mastery[rows], 1 - mastery[rows])).sum(axis=1)
        odds[rows] = _random_logliks(n_right, n_given) - marginal

    run_shards(judge, -(-len(answers) // _BLOCK), threads)
    return np.asarray(scipy.special.expit(odds + scipy.special.logit(_PRIOR_SHARE)))


def _sums_over_answers(q: QMatrix, log_chances: np.ndarray, answers: Answers, profiles: np.ndarray) -> list[np.ndarray]:
    """Return each person's log-likelihood under their profile, and their numbers of right answers and of all.

    `log_chances` has three parts like eta: those of a wrong answer, of a right one, and zeros for a missing one.
    """
    size = np.int64(len(log_chances) // 3)
    if not isinstance(answers, Log):
        terms = log_chances.take(q.groups_of(profiles) + size * answers), answers == 1, answers != MISSING
        return [own.sum(axis=1) for own in terms]
    places = places_in_eta(q, answers.persons, answers.items)(profiles) + size * answers.values
    listed = log_chances[places], answers.values, None
    return [np.bincount(answers.persons, own, len(answers)).astype(float) for own in listed]


def _random_logliks(n_right: np.ndarray, n_given: np.ndarray) -> np.ndarray:
    """Return the log-likelihood of so many right answers under random answering. Few such counts are distinct."""
    base = n_given.max() + 1
    distinct, which = np.unique(n_given * base + n_right, return_inverse=True)
    given, right = np.divmod(distinct[:, None], base)
    logliks = right * np.log(RANDOM_CHANCES) + (given - right) * np.log1p(-RANDOM_CHANCES)
    return np.asarray(scipy.special.logsumexp(logliks, axis=1, b=1 / len(RANDOM_CHANCES)))[which]
