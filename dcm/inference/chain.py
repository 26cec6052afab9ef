"""Standard errors and intervals from the kept draws of a Markov chain.

`trace` is (chains, iterations, parameters): the cells' probabilities, then perhaps the attribute distributions'.
"""

import numpy as np

from dcm.inference.cells import Cells
from dcm.inference.estimates import Intervals
from dcm.inference.testing import fraction


def summarise(draws: np.ndarray, level: float) -> Intervals:
    """Posterior standard deviations and equal-tailed limits."""
    tail, pooled = (1 - fraction("level", level)) / 2, draws.reshape(-1, draws.shape[2]).astype(float)
    lower, upper = np.quantile(pooled, [tail, 1 - tail], axis=0)
    return Intervals(pooled.std(axis=0, ddof=1), lower, upper)


def item_intervals(cells: Cells, trace: np.ndarray, level: float) -> Intervals:
    return Intervals(*map(cells.by_group, summarise(trace[:, :, : len(cells.eta)], level)))


def covariance_root(cells: Cells, trace: np.ndarray) -> np.ndarray:
    draws = trace[:, :, : len(cells.eta)].reshape(-1, len(cells.eta)).astype(float)
    return (draws - draws.mean(axis=0)).T / np.sqrt(len(draws) - 1)
