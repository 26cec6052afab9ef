"""The questions about persons and their attributes, all of which one part of a model answers.

Item tables and the likelihood do not come through here. So a model may answer these questions from another account of
the attributes than the one that its items were fitted under: `skills_of` chooses it.
"""

from typing import Protocol

import numpy as np
import pandas as pd

from dcm.api.parts.fit_parts import FitParts
from dcm.api.persons.binary_skills import BinarySkills
from dcm.api.persons.continuous_skills import ContinuousSkills
from dcm.data import Responses
from dcm.inference.classification import Classification


class Skills(Protocol):
    """This interface answers a model's questions about persons, under binary or continuous skills alike.

    The public methods of the same names describe the arguments. Arrays may be cached, so a caller copies them.
    """

    def score(self, data: Responses, background: bool, flags: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Give new persons' (N, K) probabilities of mastery, and under `flags` those of having answered at random.

        With `background`, their groups and covariates are used as well as their answers.
        """

    def mastery(self, background: bool) -> np.ndarray:
        """Give the (N, K) probabilities of mastery of the fit's own persons, which are those that `score` would.

        With `background`, their groups and covariates are used as well as their answers.
        """

    def classify(self, method: str, background: bool) -> Classification:
        """Assign a profile to each of the fit's own persons. `Fit.classify` describes the arguments."""

    def accuracy(self, method: str | None, by: str, background: bool) -> pd.DataFrame:
        """Give the table of the accuracy and consistency with which the fit's own persons are classified.

        `FittedModel.accuracy` describes the arguments.
        """

    def predict(self, persons: np.ndarray, columns: np.ndarray, background: bool) -> np.ndarray:
        """Give for each i the probability that the fit's person `persons[i]` answers column `columns[i]` rightly.

        With `background`, the persons' groups and covariates are used as well as their answers.
        """

    def drawn_profiles(self, count: int) -> np.ndarray:
        """Give (count, N, K) draws from the posteriors of the fit's own persons, with their background."""

    @property
    def pair_fit(self) -> pd.DataFrame:
        """This is the table of `Fit.pair_fit`, under binary or continuous skills, whichever this object models."""

    def common_rates(self) -> np.ndarray:
        """Give the (K,) probabilities of mastery from which every person starts when the background is not used."""

    def mastery_rates(self) -> pd.DataFrame:
        """Give each group's share of masters of each attribute."""

    def mastery_rate_intervals(self, level: float, information: str) -> pd.DataFrame:
        """Give each group's mastery rates with their standard errors and confidence limits."""

    def compare_groups(self, adjustment: str, information: str) -> pd.DataFrame:
        """Test for each attribute whether its mastery rate differs between the groups."""

    def dif(self, adjustment: str, alpha: float) -> pd.DataFrame:
        """Test whether each item works alike in all groups."""


def skills_of(parts: FitParts) -> Skills:
    """Make the object that scores and classifies persons, for continuous skills if the fit has them."""
    degrees = parts.estimates.degrees
    return BinarySkills(parts) if degrees is None else ContinuousSkills(parts, degrees)
