"""This module assigns profiles by EAP, MAP or MLE, and says how far they can be trusted.

With c(x) the classification of the answers x, and both means taken over the persons:

    accuracy    = mean of P(α = c(x) | x)                           (Wang, Song, Chen, Meng and Ding, 2015)
    consistency = mean of P(c(x′) = c(x) | x)

Here x′ holds the same person's answers to a parallel form. It is simulated from a profile that is drawn from the
person's posterior, for the items that the person had, and is then classified like x.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.arguments import choice
from dcm.data import MISSING, QMatrix, Responses
from dcm.engines.posterior.choice import draws_are_quicker
from dcm.engines.posterior.drawn import Drawn
from dcm.engines.posterior.interface import Posterior, TooManyClasses
from dcm.engines.posterior.mastery import mastery_at_estimates
from dcm.inference.errors.information_matrix import Covariance
from dcm.messages import listing
from dcm.model.parameters import Parameters

METHODS = ("eap", "map", "mle")
_TIE = 1e-9
_COPY = 0.01  # Mastery only copies an item's answers if its mean distance from them is below this.
_WIDE = 2.0  # An error is wide at this multiple of that of a probability on a bound, given known profiles.
_FEWEST_RETESTS, _MOST_RETESTS = 5000, 30_000  # These leave Monte Carlo errors of at most 0.007 and 0.003.
_RETEST_CELLS = 1e8  # This limits retests × classes, or retests × items where that is more.


class Classification(NamedTuple):
    """This holds the profile that each person is assigned, and whether another was as good."""

    profiles: np.ndarray  # (N, K)
    tied: np.ndarray  # This says for each person whether another profile is as good.
    probability: np.ndarray | None = None  # Under MAP or MLE, this is the probability of each person's profile.


def by_mastery(mastery: np.ndarray) -> Classification:
    """Classify by EAP: an attribute is mastered if its probability exceeds one half."""
    return Classification((mastery > 0.5 + _TIE).view(np.uint8), (np.abs(mastery - 0.5) <= _TIE).any(axis=1))


def by_mode(fitted: Posterior, method: str, responses: Responses) -> Classification:
    """Classify by MAP or MLE. Of tied profiles the one with the fewest attributes is chosen, and then the first."""
    return _modes(fitted, method, responses, None)[0]


def _modes(
    fitted: Posterior, method: str, responses: Responses, rivals: np.ndarray | None
) -> tuple[Classification, np.ndarray]:
    """Classify each person by MAP or MLE, and also return the probability of their profile in `rivals`.

    `rivals` is another (N, K) classification, or None. Doing both at once saves a pass over all classes.
    """
    try:
        classes = fitted.classes()
    except TooManyClasses:
        raise TooManyClasses(
            f"{method.upper()} compares all 2^{fitted.q.n_attributes} profiles for each person, which are too many. "
            "Use method='eap'."
        ) from None
    order = np.argsort(classes.profiles.sum(axis=1), kind="stable")
    preference = (len(order) - np.argsort(order)).astype(np.uint32)[:, None]
    best, tied = np.empty(len(responses), dtype=np.int64), np.empty(len(responses), dtype=bool)
    probability, of_rivals = np.zeros((2, len(responses)))
    for persons, posterior in fitted.class_posteriors(responses, flat=method.lower() == "mle"):
        probability[persons] = highest = posterior.max(axis=0)
        top = posterior >= highest * (1 - _TIE)
        best[persons] = (top * preference).max(axis=0)
        tied[persons] = top.sum(axis=0, dtype=np.uint32) > 1
        if rivals is not None:
            of_rivals[persons] = classes.probability_of(rivals[persons], posterior)
    profiles = classes.profiles.take(order[len(order) - best], axis=0)
    return Classification(profiles, tied, probability), of_rivals


def _classified_at_estimates(fitted: Posterior, method: str, responses: Responses) -> np.ndarray:
    is_known = responses is fitted.responses and len(fitted.points) == 1
    if method != "eap":
        return by_mode(fitted if is_known else fitted.for_persons(responses), method, responses).profiles
    problem = fitted.problem if responses is fitted.responses else replace(fitted.problem, responses=responses)
    return by_mastery(mastery_at_estimates(problem, fitted.parameters)).profiles


def _by_quicker_way(fitted: Posterior, points: Sequence[Parameters] = ()) -> Posterior:
    """Return the same persons' posteriors by draws at these `points`, if that is quicker than summing over classes."""
    is_slow = draws_are_quicker(fitted.problem, fitted.parameters)
    return Drawn(fitted.problem, fitted.parameters, points) if is_slow else fitted


def _retest_agreement(fitted: Posterior, method: str) -> np.ndarray:
    """Return each person's chance of the same classification on a simulated parallel form of the test.

    There is a column for each attribute, and a last one for the whole profile. Both forms are classified at the
    estimates, since averaging over a sampler's draws would hardly change the result.
    """
    cost = max(1 << min(fitted.q.n_attributes, 16), 10 * fitted.q.n_items)
    copies = -(-int(np.clip(_RETEST_CELLS / cost, _FEWEST_RETESTS, _MOST_RETESTS)) // fitted.n_persons)
    profiles = _by_quicker_way(fitted).drawn_profiles(copies)
    retests = fitted.answers_for(profiles, fitted.problem.rng(11))
    second = _classified_at_estimates(fitted, method, retests).reshape(profiles.shape)
    same = (second == _classified_at_estimates(fitted, method, fitted.responses)).astype(np.float32)
    whole = same @ np.ones(fitted.q.n_attributes, dtype=np.float32) == fitted.q.n_attributes
    return np.column_stack([same.mean(axis=0), whole.mean(axis=0, dtype=np.float32)])


def accuracy(fitted: Posterior, mastery: np.ndarray, method: str | None, by: str) -> pd.DataFrame:
    """Return the accuracy and consistency of the profiles that `method` assigns to persons of this (N, K) `mastery`.

    `by` asks for a row per "attribute" and a last one for the whole profile, or for a row per assigned "profile".
    Without a method it is EAP, and the rows of attributes also show the accuracy of MAP where that is available.
    """
    found = by_mastery(mastery) if method in (None, "eap") else by_mode(fitted, method, fitted.responses)
    classified, right, modes = found.profiles, found.probability if method == "map" else None, None
    if method is None and by == "attribute":
        with suppress(TooManyClasses):
            modes, right = _modes(fitted, "map", fitted.responses, classified)
    if right is None:
        # The noise of draws cancels over all persons, but not over the few who share a profile.
        right = (_by_quicker_way(fitted, fitted.points) if by == "attribute" else fitted).probability_of(classified)
    repeated = _retest_agreement(fitted, method or "eap")
    return accuracy_table(fitted.q, fitted.weights, mastery, classified, right, repeated, by, modes)


def accuracy_table(
    q: QMatrix,
    weights: np.ndarray,
    mastery: np.ndarray,
    classified: np.ndarray,
    right: np.ndarray,
    repeated: np.ndarray,
    by: str,
    modes: Classification | None = None,
) -> pd.DataFrame:
    """Return the table of classification accuracy and consistency, as weighted means of the persons' own chances.

    `right` holds each person's probability that their whole profile is right. `repeated` holds their (N, K + 1) chances
    of the same result on a parallel form, the last for the whole profile. `modes` adds the accuracy of MAP.
    """
    if choice("by", by, ("attribute", "profile")) == "profile":
        return _profile_table(weights, q.coding.label_profiles(classified), right, repeated[:, -1])
    shares = weights / weights.sum()

    def mean_accuracy(profiles: np.ndarray, of_whole: np.ndarray) -> np.ndarray:
        return np.append(shares @ np.abs(mastery + profiles - 1), shares @ of_whole)

    table = {"attribute": [*q.attributes, "(profile)"], "accuracy": mean_accuracy(classified, right)}
    table["consistency"] = shares @ repeated
    if modes is not None:
        assert modes.probability is not None
        table["accuracy_map"] = mean_accuracy(modes.profiles, modes.probability)
    return pd.DataFrame(table)


def _profile_table(weights: np.ndarray, classified: list[str], right: np.ndarray, repeated: np.ndarray) -> pd.DataFrame:
    """Return the mean accuracy and consistency of the persons who were assigned each profile, commonest first."""
    assigned, labels = pd.factorize(np.array(classified, dtype=object), sort=True)
    sizes = np.bincount(assigned, weights)
    table = pd.DataFrame({"profile": labels, "persons": np.bincount(assigned), "share": sizes / sizes.sum()})
    for name, values in (("accuracy", right), ("consistency", repeated)):
        table[name] = np.bincount(assigned, weights * values) / np.where(sizes > 0, sizes, 1)
    return table[sizes > 0].sort_values("share", ascending=False, kind="stable", ignore_index=True)


def copies_an_item(fitted: Posterior, covariance: Covariance, mastery: np.ndarray, responses: Responses) -> np.ndarray:
    """Mark the attributes whose estimated `mastery` merely equals the answers to one item with imprecise parameters.

    Such an attribute looks perfectly measured, although no other item bears that out.
    """
    cells, answers, sizes = fitted.cells, responses.answers, covariance.cell_sizes
    errors = np.where(covariance.estimable, np.linalg.norm(covariance.root, axis=1).clip(max=1), 1)
    copies = np.zeros(fitted.q.n_attributes, dtype=bool)
    for j in np.unique(cells.item[errors * np.sqrt(sizes) > _WIDE]):
        if not (given := answers[:, j] != MISSING).any():
            continue
        copies |= (np.abs(mastery[given] - answers[given, j, None]).mean(axis=0) < _COPY) & (fitted.q.entries[j] > 0)
    return copies


def without_claims(table: pd.DataFrame, attributes: tuple[str, ...], undetermined: np.ndarray) -> pd.DataFrame:
    """Put NaN and a note into a table from `accuracy`, wherever an `undetermined` attribute takes part."""
    withheld = np.full(len(table), undetermined.any())
    notes = np.full(len(table), f"the data do not determine {listing(np.array(attributes)[undetermined])}", object)
    if "attribute" in table:
        withheld[:-1], notes[:-1] = undetermined, "the data do not determine it"
    claims = [name for name in ("accuracy", "consistency", "accuracy_map") if name in table and withheld.any()]
    return table.assign(**{name: table[name].mask(withheld) for name in claims}, note=np.where(withheld, notes, ""))
