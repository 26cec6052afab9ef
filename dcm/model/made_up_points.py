"""This module makes up a few points that stand for a group's distribution of covariates, and show none of its persons.

The persons are cut into at most 16 cells of at least five. Each cell's mean m is moved to m + d and m - d, for random
moves d whose covariance is that within the cells. Last, all points x are mapped linearly, by

    x → μ + (x - μ) S^(-1/2) Σ^(1/2),

from their own covariance S to the persons' covariance Σ. So they have exactly the persons' mean μ and covariance.
"""

from typing import NamedTuple

import numpy as np

from dcm.limits import SMALLEST_GROUP

_MOST_CELLS = 16


class Support(NamedTuple):
    """A few weighted points stand for the distribution of D standardised covariates in a group of persons."""

    points: np.ndarray  # The shape is (U, D).
    shares: np.ndarray  # The shape is (U,), and they sum to 1.


def covariance_of(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give the covariance matrix of the rows of `points`, whose `shares` sum to 1."""
    centred = points - shares @ points
    return centred.T * shares @ centred


def support_of(values: np.ndarray, weights: np.ndarray) -> Support:
    """Make up points that have the weighted mean and covariance of the persons' (N, D) covariates."""
    weights, cells = weights / weights.sum(), _cells(values)
    shares = np.array([weights[cell].sum() for cell in cells])
    means = np.array([weights[cell] @ values[cell] for cell in cells]) / shares[:, None]
    total = covariance_of(values, weights)
    if not (within := _power(total - covariance_of(means, shares), 0.5)).any():
        return Support(means, shares)
    copies = -(-max(_MOST_CELLS, values.shape[1] + 2) // len(cells))
    moves = np.random.default_rng(0).choice([-1.0, 1.0], (copies, *means.shape)) @ within
    points = np.concatenate([*(means + moves), *(means - moves)])
    shares, mean = np.tile(shares / (2 * copies), 2 * copies), shares @ means
    return Support(mean + (points - mean) @ _power(covariance_of(points, shares), -0.5) @ _power(total, 0.5), shares)


def _power(covariance: np.ndarray, power: float) -> np.ndarray:
    """Raise a covariance matrix to a power. Directions without variance stay without it."""
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > 1e-10
    return directions[:, kept] * variances[kept] ** power @ directions[:, kept].T


def _cells(values: np.ndarray) -> list[np.ndarray]:
    """Divide persons into a few clusters with similar covariate `values`, and give the indices of each cluster.

    The cluster that varies most is cut at the mean of its widest covariate, as long as both halves stay large enough to
    hide individuals.
    """
    open_cells = [np.arange(len(values))]
    closed: list[np.ndarray] = []
    while open_cells and len(open_cells) + len(closed) < _MOST_CELLS:
        cell = open_cells.pop(int(np.argmax([len(own) * values[own].var(axis=0).sum() for own in open_cells])))
        above = values[cell] > values[cell].mean(axis=0) + 1e-9
        can_cut = np.minimum(above.sum(axis=0), (~above).sum(axis=0)) >= SMALLEST_GROUP
        spreads = np.where(can_cut, values[cell].var(axis=0), 0)
        if spreads.any():
            open_cells += [cell[above[:, spreads.argmax()]], cell[~above[:, spreads.argmax()]]]
        else:
            closed.append(cell)
    return open_cells + closed
