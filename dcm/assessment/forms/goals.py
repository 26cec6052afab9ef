"""What a form is assembled for. A goal turns error rates e into one loss, which the search lowers.

whole profile      loss = −Σ_r log(1 − e_r), over the independent parts r of a profile
every attribute    loss = Σ_k max(e_k − limit_k, 0)
"""

from typing import NamedTuple

import numpy as np

from dcm.assessment.beliefs.interface import Beliefs, error_risk

_SPARE = 0.01  # This weight on all errors decides between forms that are equally near the limits.


def attribute_errors(beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
    """Give the (K,) shares of the persons who get the wrong call on each attribute."""
    return np.asarray(shares @ error_risk(beliefs.mastery, 1 - beliefs.mastery))


class WholeProfile:
    """The goal that as many persons as possible get their whole profile right."""

    def errors(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        """Give the (R,) error rates of a form."""
        return beliefs.profile_errors(shares)

    def gains(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        """Give the (R, J) amounts by which each further item would lower the form's R error rates."""
        return beliefs.profile_gains(shares)

    def loss(self, errors: np.ndarray) -> np.ndarray:
        """Turn error rates, which run along the last axis, into losses."""
        return np.asarray(-np.log1p(-np.minimum(errors, 1 - 1e-12)).sum(axis=-1))

    def wanting(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        """Give the (K,) mask of the attributes that need more items. This goal has no limit, so all of them do."""
        return np.ones(beliefs.mastery.shape[1], dtype=bool)


class EveryAttribute(NamedTuple):
    """The goal that no attribute's error rate lies above its limit. It has the methods of `WholeProfile`."""

    limits: np.ndarray  # (K,)

    def errors(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        return attribute_errors(beliefs, shares)

    def gains(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        return beliefs.attribute_gains(shares, error_risk)

    def loss(self, errors: np.ndarray) -> np.ndarray:
        return np.asarray((np.maximum(errors - self.limits, 0) + _SPARE * errors).sum(axis=-1))

    def wanting(self, beliefs: Beliefs, shares: np.ndarray) -> np.ndarray:
        return np.asarray(attribute_errors(beliefs, shares) > self.limits)


Goal = WholeProfile | EveryAttribute
