"""Choose K as the fewest attributes that do not predict the answers clearly worse than the best number tried.

Each person has a score, the log-probability of their answers when each is predicted from all others. With d_n the
difference of person n's scores under the best K and under another, that K is clearly worse if

    Σ_n d_n > 2.5 × √N × SD(d)
"""

import numpy as np
import pandas as pd

from dcm.discovery.pooled_chains import Learner, PooledStarts, gap, is_clearly_worse

LEAST_ITEMS = 3  # with fewer items, the answers cannot identify an attribute
_WORSE_K = 2.5  # a K is clearly worse if it is so many standard errors behind the best


def _best(tried: dict[int, PooledStarts]) -> np.ndarray:
    """Return each person's predictive log-probability under the number of attributes that predicts best."""
    return max((own.draws.scores for own in tried.values()), key=np.sum)


def chosen(tried: dict[int, PooledStarts]) -> int:
    """Return the smallest number of attributes tried that does not predict clearly worse than the best one."""
    return min(k for k, own in tried.items() if not is_clearly_worse(own.draws.scores, _best(tried), _WORSE_K))


def search(learner: Learner, most: int) -> dict[int, PooledStarts]:
    """Learn Q at several numbers of attributes up to `most`, and return the result for each.

    The search begins at the number of factors in the items' correlations. It goes on until the numbers just below and
    above the chosen one have been tried.
    """
    tried: dict[int, PooledStarts] = {}
    first = learner.factors.count(most)
    wanted = {first, first - 1}
    while ks := sorted(k for k in wanted if 1 <= k <= most and k not in tried):
        tried |= learner.at(ks)
        k = chosen(tried)
        in_use = int((tried[k].draws.probabilities.sum(axis=0) > LEAST_ITEMS - 0.5).sum())
        wanted = {in_use} if 0 < in_use < k and in_use not in tried else {k - 1, k + 1}
    return tried


def evidence_table(tried: dict[int, PooledStarts]) -> pd.DataFrame:
    """Tabulate how well each number of attributes that was tried predicts the answers.

    A row has the summed log-probability, how far that is behind the best, and the standard error of this difference.
    """
    best, choice, rows = _best(tried), chosen(tried), []
    for k, own in sorted(tried.items()):
        behind, error = gap(best, own.draws.scores)
        rows.append((k, own.draws.scores.sum(), behind, error, own.starts, own.pooled, k == choice))
    return pd.DataFrame(rows, columns=["k", "score", "behind", "se", "starts", "pooled", "chosen"])
