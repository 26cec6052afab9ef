"""Validate an expert's Q with the chain that learns Q, started at the expert's rows and leaning toward them.

Another row is suggested for an item only if the chain drew it more often than the expert's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import tally
from dcm.discovery.q_chain import QChain, RowPrior, for_chains
from dcm.engines.counted_persons import subset

if TYPE_CHECKING:
    import pandas as pd

_BURN_IN, _KEPT = 30, 120
_MOST = 4  # attributes to which a row may grow, unless the expert has wider ones
_WIDEST = 8  # wider rows are left as they are
_ENOUGH = 20_000  # answers to the median item; a larger sample is thinned to this


class RowVerdict(NamedTuple):
    """The suggested Q, and the posterior probabilities of its entries and rows."""

    suggested: np.ndarray  # (J, K) uint8
    probabilities: np.ndarray  # (J, K) the probability that each entry is 1
    of_own: np.ndarray  # (J,) the probability of the expert's row
    of_suggested: np.ndarray  # (J,) the probability of the suggested row
    n_persons: int  # how many persons' answers were used

    def added_to(self, table: pd.DataFrame) -> pd.DataFrame:
        """Insert the probabilities of the expert's and the suggested row into a table that has a row for each item."""
        table.insert(table.columns.get_loc("q") + 1, "probability", self.of_own)
        table.insert(table.columns.get_loc("suggested") + 1, "suggested_probability", self.of_suggested)
        return table


def with_every_attribute(suggested: np.ndarray, expert: np.ndarray) -> np.ndarray:
    """Return a copy of a suggested Q in which an attribute that lost all its items gets the expert's rows back."""
    suggested = suggested.copy()
    while (lost := ~suggested.any(axis=0)).any():
        restored = expert[:, lost].any(axis=1)
        suggested[restored] = expert[restored]
    return suggested


def validate(responses: Responses, q: QMatrix, seed: int, threads: int) -> RowVerdict:
    """Sample Q by MCMC, starting from the expert's, and return a suggested row and its probability for each item."""
    rng, expert, widths = np.random.default_rng((seed, 16)), q.entries, q.entries.sum(axis=1)
    if (answers := np.median(tally(responses.answers, 0))) > _ENOUGH:
        responses = subset(responses, np.flatnonzero(rng.random(responses.n_persons) < _ENOUGH / answers))
    free = np.repeat(widths[:, None] <= _WIDEST, q.n_attributes, axis=1)
    prior = RowPrior(free, int(np.clip(widths.max(), _MOST, _WIDEST)), expert)
    chain = QChain(for_chains(responses), expert, prior, rng, threads)
    chain.settle(_BURN_IN)
    draws = chain.keep(_KEPT, scoring=False)
    likeliest, of_own = draws.likeliest(), draws.share_with(expert)
    suggested = np.where((draws.share_with(likeliest) > of_own)[:, None], likeliest, expert)
    suggested = with_every_attribute(suggested, expert)
    return RowVerdict(suggested, draws.probabilities, of_own, draws.share_with(suggested), responses.n_persons)
