"""This module defines the scales on which papers report items. Each is a function of the success probabilities η.

guess = η of those who have none of the item's attributes      slip = 1 - η of those who have them all
delta[S] = sum over the subsets T of S of (-1)^(|S| - |T|) η[T], for each set S of the item's attributes
logit[S] = the same sum of log(η / (1 - η))
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcm.data import QMatrix

_LOGIT_BOUND = 1e-4  # With this an estimate of 0 or 1 has a finite error, and the same one under every `bound`.

Transform = Callable[[QMatrix, np.ndarray], np.ndarray]  # It takes and gives a matrix with a row per fit.


@dataclass(frozen=True)
class ItemScale:
    """This is one kind of item parameter, such as guess or slip. `values` computes it from the success probabilities.

    `reported` takes Q and a fit's stored `columns`, and gives the standard errors and the two interval limits. A limit
    that is NaN stands for the estimate ± 1.96 SE.
    """

    values: Transform
    columns: tuple[str, ...]
    reported: Callable[..., tuple[np.ndarray, ...]]
    is_per_item: bool  # Such a scale has one parameter for each item, which means the same under a wrong Q.


def _of_none(q: QMatrix, values: np.ndarray) -> np.ndarray:
    return values[:, q.offsets[:-1]]


def _of_all(q: QMatrix, values: np.ndarray) -> np.ndarray:
    return values[:, q.offsets[1:] - 1]


def _effects(q: QMatrix, values: np.ndarray) -> np.ndarray:
    """Turn each item's values by latent group into its intercept, main effects and interactions, for each fit's row.

    Each effect stands in the place of the latent group that has just its attributes.
    """
    sizes, effects = np.diff(q.offsets), values.copy()
    groups = np.arange(q.offsets[-1]) - np.repeat(q.offsets[:-1], sizes)
    for bit in 1 << np.arange(int(sizes.max()).bit_length() - 1):
        with_it = np.flatnonzero(groups & bit)
        effects[:, with_it] -= effects[:, with_it - bit]
    return effects


def _logit_effects(q: QMatrix, eta: np.ndarray) -> np.ndarray:
    eta = np.clip(eta, _LOGIT_BOUND, 1 - _LOGIT_BOUND)
    return _effects(q, np.log(eta / (1 - eta)))


def _without_limits(q: QMatrix, se: np.ndarray) -> tuple[np.ndarray, ...]:
    return se, np.full(se.shape, np.nan), np.full(se.shape, np.nan)


_LIMITS = ("se", "lower", "upper")

SCALES = {
    "guess": ItemScale(_of_none, _LIMITS, lambda q, *stored: tuple(_of_none(q, x) for x in stored), is_per_item=True),
    "slip": ItemScale(
        lambda q, eta: 1 - _of_all(q, eta),
        _LIMITS,
        lambda q, se, lower, upper: (_of_all(q, se), 1 - _of_all(q, upper), 1 - _of_all(q, lower)),
        is_per_item=True,
    ),
    "delta": ItemScale(_effects, ("delta_se",), _without_limits, is_per_item=False),
    "logit": ItemScale(_logit_effects, ("logit_se",), _without_limits, is_per_item=False),
}
