"""Choose K: the fewest attributes that do not predict the answers clearly worse than the best number tried."""

import numpy as np
import pandas as pd

from dcm.discovery.pooled_chains import Learner, PooledStarts, gap, is_clearly_worse

LEAST_ITEMS = 3  # of an attribute, below which the answers cannot identify it
_WORSE_K = 2.5  # standard errors


def _best(tried: dict[int, PooledStarts]) -> np.ndarray:
    return max((own.draws.scores for own in tried.values()), key=np.sum)


def chosen(tried: dict[int, PooledStarts]) -> int:
    return min(k for k, own in tried.items() if not is_clearly_worse(own.draws.scores, _best(tried), _WORSE_K))


def search(learner: Learner, most: int) -> dict[int, PooledStarts]:
    """Begin at the number of factors, and go on until both neighbours of the choice have been tried."""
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
    best, choice, rows = _best(tried), chosen(tried), []
    for k, own in sorted(tried.items()):
        behind, error = gap(best, own.draws.scores)
        rows.append((k, own.draws.scores.sum(), behind, error, own.starts, own.pooled, k == choice))
    return pd.DataFrame(rows, columns=["k", "score", "behind", "se", "starts", "pooled", "chosen"])
