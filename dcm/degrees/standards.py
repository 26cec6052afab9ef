"""This module sets the level at which a continuous skill counts as mastered.

An attribute's curve gives the expected share of right answers to its items at each level t of its skill:

    share_k(t) = mean over the items j that need k of E[p_j(θ) | θ_k = t].

A cut is such a share, and the threshold is the skill at which the curve reaches it. Each draw of the parameters has its
own threshold, since its scale differs a little from the others'. The default cut passes as many persons as the
binary model does. Where mastery is sharp, that is where the curve jumps.

The other skills of an item are normal given θ_k. We take them as independent then, and use
E[logistic(x)] ≈ logistic(E[x] / √(1 + π Var[x] / 8)).
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.degrees.skill_model import LOCATION, SLOPE, SkillModel, chance
from dcm.errors import InputError

_RAREST = 1e-3
_FARTHEST, _HALVINGS = 5.0, 13  # The bisection looks this many SDs from the mean, in this many steps.

# Real skills are not quite those of the model: other traits move an attribute's items together too. Far from the
# threshold the model would then be too sure. So with probability DOUBT, the threshold is taken to be blurred.
DOUBT = 0.1
_BLUR = 0.6  # The blur is logistic with this scale, in residual SDs of the skill.
_SHARP = 4.0  # With steeper items than this, the answers themselves show where mastery begins.


def blurs(model: SkillModel) -> np.ndarray:
    """Return for each skill the scale of the logistic noise that blurs its threshold of mastery when that is in doubt.

    The scale follows the skill's residual SD, so it is near 0 if all skills are one ability. Steep items shrink it too.
    """
    softness = min(_SHARP / model.sharpness, 1) ** 2
    return _BLUR * softness * np.abs(model.coefficients[..., -1]).mean(axis=0) + 1e-3


def mastery_given(model: SkillModel, draw: int, skills: np.ndarray) -> np.ndarray:
    """Return the probabilities that persons with exactly these (n, K) skills are masters, under one posterior draw.

    They are not quite 0 or 1, because the thresholds of mastery are themselves in some doubt.
    """
    leads = skills - model.thresholds[draw]
    return (1 - DOUBT) * (leads > 0) + DOUBT * scipy.special.expit(leads / blurs(model))


class Standard(NamedTuple):
    """A standard says how to place each attribute's threshold of mastery on its continuous skill.

    The user's `cuts`, which are expected shares of right answers, come first. Where they are NaN, the `thresholds` of
    an earlier calibration hold, on its anchors' scale. Where those are NaN too, as many persons pass as do by
    `binary_mastery`, the persons' probabilities of mastery under the binary model.
    """

    names: tuple[str, ...]
    cuts: np.ndarray  # (K,)
    thresholds: np.ndarray  # (K,)
    binary_mastery: np.ndarray | None = None  # (N, K)

    @staticmethod
    def open(names: tuple[str, ...]) -> "Standard":
        """Return a `Standard` that fixes no threshold of mastery. Without `binary_mastery`, half of all pass."""
        return Standard(names, *np.full((2, len(names)), np.nan))

    def set_for(self, model: SkillModel, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Place the thresholds of mastery on this model's skills, and return the (K,) cuts and the (D, K) thresholds.

        A cut is the share of right answers that a person at the threshold can expect. `shares` weights the persons when
        the binary model's rate of mastery is taken. A user's cut that nobody could expect raises an InputError.
        """
        curves, is_given = Curves(model), ~np.isnan(self.cuts)
        for name, cut, lowest, highest in zip(self.names, self.cuts, *curves.range(), strict=True):
            if cut <= lowest or cut >= highest:
                raise InputError(
                    f"cuts: nobody can expect {cut:.0%} right on the items of {name}. The weakest persons expect "
                    f"{lowest:.0%} and the strongest {highest:.0%}, so give a cut between these."
                )
        rates = 0.5 if self.binary_mastery is None else np.average(self.binary_mastery, axis=0, weights=shares + 1e-12)
        passing_as_many = model.centres - model.spreads * scipy.special.ndtri(np.clip(rates, _RAREST, 1 - _RAREST))
        cuts = np.where(is_given, self.cuts, curves.shares(passing_as_many).mean(axis=0))
        thresholds, is_inherited = curves.thresholds(cuts), ~is_given & ~np.isnan(self.thresholds)
        thresholds[:, is_inherited] = self.thresholds[is_inherited]
        return np.where(is_inherited, curves.shares(thresholds).mean(axis=0), cuts), thresholds


class Curves:
    """An attribute's curve gives the expected share of right answers to its items, at each level of its skill.

    This class evaluates and inverts the curves of all attributes under all posterior draws at once.
    """

    def __init__(self, model: SkillModel) -> None:
        test, self.model = model.test, model
        column, self._skill = test.needs
        # An attribute that is measured again has its standard set where it is first measured.
        _, self._firsts, self._standard_of = np.unique(test.standard_of, return_index=True, return_inverse=True)
        used = np.isin(self._skill, self._firsts)
        column, self._skill = column[used], self._skill[used]
        places, other, self._starts = test.needs_of(column)
        self._given = self._skill[places]
        self._values = model.items[:, test.item_of[column]]
        covariances = np.array([model.covariance(draw)[self._given, other] for draw in range(model.n_draws)])
        regression = covariances / model.spreads[:, self._given] ** 2
        variances = np.maximum(model.spreads[:, other] ** 2 - regression * covariances, 0)
        slopes = np.exp(self._values[:, places, SLOPE])
        slopes = slopes / np.sqrt(1 + np.pi / 8 * slopes**2 * variances)
        means = model.centres[:, other] - regression * model.centres[:, self._given]
        self._rates = slopes * regression
        self._origins = slopes * (means - self._values[:, places, LOCATION])

    def shares(self, skills: np.ndarray) -> np.ndarray:
        """Return the expected share of right answers to each attribute's items, at these (D, K) skills."""
        degrees = scipy.special.expit(self._origins + self._rates * skills[:, self._given])
        return self._mean_by_skill(chance(self._values, degrees, self._starts))

    def range(self) -> tuple[np.ndarray, np.ndarray]:
        """Return for each attribute the share of right answers that the weakest persons expect, and the strongest."""
        lowest, highest = (self.shares(bound).mean(axis=0) for bound in self._bounds())
        return lowest, highest

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        """Return the (D, K) levels of skill at which the expected shares of right answers equal the (K,) `cuts`."""
        low, high = self._bounds()
        for _ in range(_HALVINGS):
            is_below = self.shares(middle := (low + high) / 2) < cuts
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return (low + high) / 2

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        firsts = self._firsts[self._standard_of]
        centres, reach = self.model.centres[:, firsts], _FARTHEST * self.model.spreads[:, firsts]
        return centres - reach, centres + reach

    def _mean_by_skill(self, values: np.ndarray) -> np.ndarray:
        k = len(self._standard_of)
        totals = np.array([np.bincount(self._skill, own, k) for own in values])
        return (totals / np.maximum(np.bincount(self._skill, minlength=k), 1))[:, self._firsts[self._standard_of]]
