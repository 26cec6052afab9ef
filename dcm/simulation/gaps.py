"""This module leaves out the answers that persons skip, do not reach, or are not given.

Person i skips item j with the chance

    σ(c - missing_effect · x_ij)

where c makes the population's share of skipped answers equal to `missing`. `missing_by` says what x_ij is:

    chance       0                                                                missing completely at random
    score        the score on the first fifth of the items, which all answer      missing at random
    covariate    the first covariate                                              missing at random
    skills       the mean of the person's skills or 0/1 attributes                missing not at random
    answer       1 if the answer would have been right, and 0 otherwise           missing not at random

The three that describe a person are standardised. Whether a person fails to reach the last item follows the same
formula, with a c of its own and with x = 0 under `answer`. The number of unreached items is then uniform.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.data import MISSING
from dcm.simulation.keywords import Keywords
from dcm.simulation.persons import DrawnPersons
from dcm.simulation.streams import Streams


class Propensity(NamedTuple):
    """This is the chance σ(intercept - slope · x) that an answer is missing, for a person's trait or score x."""

    intercept: float
    slope: float

    @classmethod
    def with_mean(cls, share: float, effect: float, causes: np.ndarray, standardise: bool) -> "Propensity":
        """Find the model of missing answers under which the `share` is missing, in a large sample of `causes`.

        The causes are traits or scores. `effect` is their slope on the logit scale, for one SD under `standardise`.
        """
        slope = effect / (float(causes.std()) or 1.0) if standardise else effect
        values, counts = np.unique(slope * causes, return_counts=True)

        def excess(intercept: float) -> float:
            return float(np.average(scipy.special.expit(intercept - values), weights=counts)) - share

        centre = scipy.special.logit(share)
        return cls(scipy.optimize.brentq(excess, centre + values[0] - 1, centre + values[-1] + 1), slope)

    def chances(self, causes: np.ndarray) -> np.ndarray:
        """Give the chance that an answer is missing, for each value of the trait or score on which that depends."""
        return np.asarray(scipy.special.expit(self.intercept - self.slope * causes))


def causes_of_gaps(keywords: Keywords, persons: DrawnPersons, occasion: int, answers: np.ndarray) -> np.ndarray:
    """Give the values on which it depends whether answers go missing, given one occasion's complete answers.

    Where that is a person's trait, the result has a single column.
    """
    if keywords.missing_by == "answer":
        return answers
    if keywords.missing_by == "score":
        return np.asarray(answers[:, : keywords.n_always_answered].sum(axis=1, keepdims=True))
    if keywords.missing_by == "covariate" and persons.covariates is not None:
        return persons.covariates[:, :1]
    return np.asarray((persons.skills or persons.profiles)[occasion].mean(axis=1, keepdims=True))


class Gaps:
    """This takes answers out of one simulated sample, so that they are missing.

    Unless that is a matter of chance, `pilot` holds the causes in a large sample of other persons. So a person's chance
    of a missing answer does not depend on who else is drawn, as common random numbers require.
    """

    def __init__(self, keywords: Keywords, streams: Streams, pilot: np.ndarray | None) -> None:
        self._keywords, self._streams = keywords, streams
        self._skipping = self._stopping = None
        is_personal, effect = keywords.missing_by != "answer", keywords.missing_effect
        if pilot is not None and keywords.missing:
            share = keywords.missing / (1 - keywords.n_always_answered / keywords.n_items)
            self._skipping = Propensity.with_mean(share, effect, pilot, is_personal)
        if pilot is not None and keywords.not_reached and is_personal:
            self._stopping = Propensity.with_mean(keywords.not_reached, effect, pilot, is_personal)

    def leave_out(self, answers: np.ndarray, persons: DrawnPersons, occasion: int, rows: slice) -> None:
        """Make missing what the persons in `rows` skip or do not reach. `answers` holds their complete answers."""
        keywords, n_items = self._keywords, self._keywords.n_items
        skipping: np.ndarray | float = keywords.missing
        stopping: np.ndarray | float = keywords.not_reached
        if self._skipping or self._stopping:
            causes = causes_of_gaps(keywords, persons.only(rows), occasion, answers)
            skipping = self._skipping.chances(causes) if self._skipping else skipping
            stopping = self._stopping.chances(causes) if self._stopping else stopping
        may_lack = answers[:, keywords.n_always_answered :]
        if keywords.missing and not keywords.booklets:
            is_skipped = self._streams.uniform(f"missing {occasion}, 0", n_items, rows) < skipping
            may_lack[is_skipped[:, keywords.n_always_answered :]] = MISSING
        if keywords.not_reached:
            whether, where = np.hsplit(self._streams.uniform(f"not reached {occasion}", 2, rows), 2)
            most = min(max(round(keywords.not_reached_items * n_items), 1), may_lack.shape[1])
            unreached = np.where(whether < stopping, np.floor(where * most) + 1, 0)
            may_lack[np.arange(may_lack.shape[1])[::-1] < unreached] = MISSING

    def withhold(self, answers: np.ndarray, occasion: int) -> None:
        """Make missing, in place, the answers to items that booklets, routing or the occasion's form leave out."""
        keywords, n_items = self._keywords, self._keywords.n_items
        # Booklets are overlapping windows on a ring of the items, shuffled once so that each has all kinds of item.
        for booklet in range(keywords.booklets):
            ring = np.random.default_rng(0).permutation(n_items)
            window = np.roll(ring, -(booklet * n_items // keywords.booklets))
            persons = np.flatnonzero(self._streams.places() % keywords.booklets == booklet)
            answers[np.ix_(persons, window[round(n_items * (1 - keywords.missing)) :])] = MISSING
        if keywords.routing:
            _route(answers, keywords.routing)
        if keywords.anchors is not None:
            others = answers[:, keywords.anchors :]
            others[:, np.arange(others.shape[1]) % keywords.occasions != occasion] = MISSING


def _route(answers: np.ndarray, share: float) -> None:
    """After the first items, the better half of the persons get every other item, and the rest get the others."""
    first = max(round(share * answers.shape[1]), 1)
    right = (answers[:, :first] == 1).sum(axis=1)
    for start, persons in enumerate((right > np.median(right), right <= np.median(right))):
        answers[persons, first + start :: 2] = MISSING
