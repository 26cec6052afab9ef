"""This module gives the chance of a right answer where skills are continuous.

Item j needs n_j skills θ_k. It has a slope a_j and a location b_j, and σ is the logistic function. Then

    P(right) = guess_j + (1 - slip_j - guess_j) · r_j(θ) ^ exponent

where the rise r_j lies between 0 and 1, and has one of three forms:

    compensatory   σ(a_j (the mean of its θ_k - b_j))                         the 2PL, or with a guess the 3PL
    product        Π_k σ(a_j (θ_k - b_j + 0.6 (n_j - 1)))                     (Sympson, 1978)
    partial        Σ_α r_jα Π_k d_k^α_k (1 - d_k)^(1 - α_k)                   (Shang, Erosheva and Xu, 2021)

The term 0.6 (n_j - 1) keeps items with several skills about as hard as others. Under partial mastery, r_jα is the rise
of a binary item in its latent group α, and the item sees skill k to the degree d_k = σ(a_j (θ_k - cut_k - b_j)).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from dcm.data import QMatrix
from dcm.degrees.skill_model import GUESS, TOP, SkillModel
from dcm.simulation.population import independent_classes

_EASING = 0.6


@dataclass(frozen=True, eq=False)
class SkillCurves:
    """These are the items of a test of continuous skills."""

    q: QMatrix
    form: str
    slope: np.ndarray
    location: np.ndarray
    cuts: np.ndarray  # Only partial mastery uses these and `eta`.
    eta: np.ndarray  # This is flat over the items' latent groups. An item's first and last value bound its chances.
    exponent: float

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """These are each item's chances for a person with the lowest and with the highest skills."""
        return self.eta[self.q.offsets[:-1]], self.eta[self.q.offsets[1:] - 1]

    def chances(self, skills: np.ndarray) -> np.ndarray:
        """Give the (persons, items) chances of a right answer, from the (persons, K) skills."""
        low, high = self.ends
        if self.form == "compensatory":
            means = skills @ self.q.entries.T / self.q.entries.sum(axis=1)
            rise = scipy.special.expit(self.slope * (means - self.location))
        else:
            of_item = self._product if self.form == "product" else self._partial
            rise = np.column_stack([of_item(j, skills[:, needed]) for j, needed in enumerate(self.q.required)])
        return np.asarray(low + (high - low) * rise**self.exponent)

    def _product(self, item: int, skills: np.ndarray) -> np.ndarray:
        location = self.location[item] - _EASING * (skills.shape[1] - 1)
        return np.asarray(scipy.special.expit(self.slope[item] * (skills - location)).prod(axis=1))

    def _partial(self, item: int, skills: np.ndarray) -> np.ndarray:
        above = skills - self.cuts[self.q.required[item]] - self.location[item]
        eta = self.eta[self.q.offsets[item] : self.q.offsets[item + 1]]
        rises = (eta - eta[0]) / (eta[-1] - eta[0] or 1)
        return np.asarray(independent_classes(scipy.special.expit(self.slope[item] * above)) @ rises)


@dataclass(frozen=True, eq=False)
class FittedCurves:
    """These are the items of a fit whose skills are continuous, at their posterior means."""

    model: SkillModel  # This has a single draw.

    @staticmethod
    def of(model: SkillModel) -> "FittedCurves":
        means: dict[str, Any] = {name: own.mean(axis=0, keepdims=True) for name, own in model.arrays().items()}
        means |= {"coding": model.coding, "background": model.background}
        return FittedCurves(replace(model, **means))

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """These are each item's chances for a person with the lowest and with the highest skills."""
        return scipy.special.expit(self.model.items[0, :, GUESS]), scipy.special.expit(self.model.items[0, :, TOP])

    @property
    def cuts(self) -> np.ndarray:
        """These are the standardised skills at which mastery begins."""
        return np.asarray((self.model.thresholds - self.model.centres) / self.model.spreads)[0]

    @property
    def correlations(self) -> np.ndarray:
        """This is the K × K matrix of the skills' correlations."""
        return np.asarray(self.model.covariance(0) / np.outer(self.model.spreads, self.model.spreads))

    def chances(self, skills: np.ndarray) -> np.ndarray:
        """Give the (persons, items) chances of a right answer, from the (persons, K) standardised skills."""
        return self.model.chances(0, self.model.centres + self.model.spreads * skills)
