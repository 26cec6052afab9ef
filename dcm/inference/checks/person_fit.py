"""This module finds persons whose answers no profile explains, as when hard items are right and easy ones wrong.

The statistic is l_z (Drasgow, Levine and Williams, 1985), the standardised log-likelihood of the answers x given a
profile with the success probabilities η. It is averaged over the person's posterior:

    l_z = Σ_j (x_j − η_j) logit η_j / √(Σ_j η_j (1 − η_j) logit² η_j)

On a short test it is far from normal, and the profile was fitted to the same answers. So it is ranked among persons
simulated from the model, who answered about as many items.
"""

import numpy as np
import pandas as pd
import scipy

from dcm.arguments import fraction
from dcm.data import MISSING, Responses
from dcm.data.sparse_log import tally
from dcm.engines.posterior.interface import Posterior

FEWEST_ANSWERS = 3
_SIMULATED_PERSONS = 20_000
_PEERS = 2500  # A person is ranked among about this many simulated persons, or more.


def _statistics(fitted: Posterior, responses: Responses) -> np.ndarray:
    """Return each person's posterior mean of the person-fit statistic l_z, rounded so that equal answers tie."""
    eta, log_odds = fitted.eta, scipy.special.logit(fitted.eta)
    terms = np.array([[-eta * log_odds, (1 - eta) * log_odds], [eta * (1 - eta) * log_odds**2 + 1e-12] * 2])
    return fitted.for_persons(responses).mean_of_sums(terms, lambda gap, spread: gap / np.sqrt(spread + 1e-12)).round(9)


def person_table(fitted: Posterior, responses: Responses, alpha: float) -> pd.DataFrame:
    """Test the fit of each person in `responses`, by ranking their l_z among persons simulated from the model.

    The table has a row per person, also for those with a weight of 0.
    """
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
    n_items = tally(fitted.q.coding.chains.first_columns(responses.answers), 1)
    table = {"answered": n_items, "statistic": np.where(untested, np.nan, statistics), "p_value": p_values}
    table |= {"flagged": p_values < alpha, "note": np.where(untested, "too few answers", "")}
    return pd.DataFrame(table, None if responses.ids is None else pd.Index(responses.ids, name="id"))
