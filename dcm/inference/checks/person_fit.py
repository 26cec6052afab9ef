"""Persons whose answers no profile explains, as with random answers, or hard items right and easy ones wrong.

The statistic is l_z (Drasgow, Levine & Williams 1985), the standardised log-likelihood of the answers given a profile,
averaged over the person's posterior. On a short test it is far from normal, and the profile was fitted to the same
answers. So it is ranked among persons simulated from the model, who answered about as many items.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from dcm.arguments import fraction
from dcm.data import MISSING, Responses
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior
from dcm.inference.checks.pair_fit import in_parts

FEWEST_ANSWERS = 3
_SIMULATED_PERSONS, _PEERS = 20_000, 2500
_DRAWS = 10


def _terms(success: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log odds, and the mean and the variance of an answer times them."""
    log_odds = scipy.special.logit(success)
    return log_odds, success * log_odds, success * (1 - success) * log_odds**2 + 1e-12


def _statistics(fitted: Posterior, responses: Responses) -> np.ndarray:
    own, result = (
        type(fitted)(replace(fitted.problem, responses=responses), fitted.parameters),
        np.zeros(len(responses)),
    )
    if isinstance(own, Enumerated):
        log_odds, means, variances = _terms(own.success_of(own.profiles))
        for persons, posterior in own.posteriors():
            right, given = responses.answers[persons].T == 1, responses.answers[persons].T != MISSING
            z = (log_odds @ right - means @ given) / np.sqrt(variances @ given + 1e-12)
            result[persons] = (posterior * z).sum(axis=0)
        return result.round(9)  # so that equal answers tie
    tables, draws = _terms(own.eta), own.drawn_profiles(_DRAWS)
    for part in in_parts(len(responses), own.q.n_items):
        right, given = responses.answers[part] == 1, responses.answers[part] != MISSING
        for groups in map(own.q.groups_of, draws[:, part]):
            log_odds, means, variances = (table[groups] * given for table in tables)
            result[part] += (log_odds * right - means).sum(axis=1) / np.sqrt(variances.sum(axis=1) + 1e-12) / _DRAWS
    return result


def person_table(fitted: Posterior, responses: Responses, alpha: float) -> pd.DataFrame:
    """A row for each of `responses`, who include those without a weight."""
    alpha, simulated = fraction("alpha", alpha), fitted.simulate(-(-_SIMULATED_PERSONS // fitted.n_persons), anew=True)
    answered, lengths = (np.count_nonzero(own.answers != MISSING, axis=1) for own in (responses, simulated))
    statistics, reference = _statistics(fitted, responses), _statistics(fitted, simulated)
    order, p_values = np.argsort(lengths, kind="stable"), np.full(len(responses), np.nan)
    for count in np.unique(answered[answered >= FEWEST_ANSWERS]):
        first, last = np.searchsorted(lengths[order], [count, count + 1])
        more = max(_PEERS - (last - first), 0) // 2
        peers = np.sort(reference[order[max(first - more, 0) : last + more]])
        rank = np.searchsorted(peers, statistics[answered == count], side="right")
        p_values[answered == count] = (1 + rank) / (1 + len(peers))
    untested = np.isnan(p_values)
    table = {"answered": answered, "statistic": np.where(untested, np.nan, statistics), "p_value": p_values}
    table |= {"flagged": p_values < alpha, "note": np.where(untested, "too few answers", "")}
    return pd.DataFrame(table, None if responses.ids is None else pd.Index(responses.ids, name="id"))
