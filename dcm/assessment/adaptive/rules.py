"""The rules that say what each item is worth to a person who is to get one more.

With p_x the chance of an item's outcome x given the profile, and E the mean over the person's posterior:

    gdi        ½ Σ_x (E[p_x²] − E[p_x]²)                    Kaplan, de la Torre and Barrada (2015)
    jsd        Σ_x (E[p_x log p_x] − E[p_x] log E[p_x])     Kang, Zhang and Chang (2017)
    mpwkl      Σ_x (E[p_x log p_x] − E[p_x] E[log p_x])     Kaplan, de la Torre and Barrada (2015)
    pwkl       Σ_x m_x (log m_x − E[log p_x])               Cheng (2009), where m_x is p_x at the most probable profile

For an item that is right or wrong, gdi is the posterior variance of its chance of success. The rule `shannon` leaves
the least expected entropy of the profile. That is its present entropy less jsd, so the two choose alike.
"""

from collections.abc import Callable

import numpy as np

from dcm.assessment.beliefs.interface import Beliefs


def _same(chances: np.ndarray) -> np.ndarray:
    return chances


def _logs(chances: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(chances, 1e-300))


def _squares(chances: np.ndarray) -> np.ndarray:
    return np.asarray((chances * chances).sum(axis=-2, keepdims=True))


def _negative_entropy(chances: np.ndarray) -> np.ndarray:
    return np.asarray((chances * _logs(chances)).sum(axis=-2, keepdims=True))


def _gdi(beliefs: Beliefs) -> np.ndarray:
    return np.asarray(beliefs.mean_of(_squares) - _squares(beliefs.mean_of(_same)))[:, 0] / 2


def _jsd(beliefs: Beliefs) -> np.ndarray:
    return np.asarray(beliefs.mean_of(_negative_entropy) - _negative_entropy(beliefs.mean_of(_same)))[:, 0]


def _mpwkl(beliefs: Beliefs) -> np.ndarray:
    crossed = (beliefs.mean_of(_same) * beliefs.mean_of(_logs)).sum(axis=1)
    return np.asarray(beliefs.mean_of(_negative_entropy)[:, 0] - crossed)


def _pwkl(beliefs: Beliefs) -> np.ndarray:
    chances = beliefs.at_mode()
    return np.asarray((chances * (_logs(chances) - beliefs.mean_of(_logs))).sum(axis=1))


# Each gives the (n, J) worth of all items. The rule "random" needs no beliefs, and so is not among them.
WORTH: dict[str, Callable[[Beliefs], np.ndarray]] = {
    "gdi": _gdi,
    "jsd": _jsd,
    "mpwkl": _mpwkl,
    "pwkl": _pwkl,
    "shannon": _jsd,
}
RULES = (*WORTH, "random")
OTHER_NAMES = {"she": "shannon", "entropy": "shannon"}
