"""Profiles by EAP, MAP or MLE, and how far they can be trusted.

Accuracy is the posterior probability that a classification is right, averaged over persons. Consistency is the
probability that two draws from a person's posterior agree. Both follow Wang, Song, Chen, Meng & Ding (2015).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.data import MISSING, Responses, profile_labels
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior
from dcm.errors import InputError
from dcm.inference.errors.information_matrix import Covariance
from dcm.messages import listing

METHODS = ("eap", "map", "mle")
_TIE = 1e-9
_COPY = 0.01  # the mean distance of mastery from an item's answers
_WIDE = 2.0  # times the error that a probability on a bound has where profiles are known


class Classification(NamedTuple):
    profiles: np.ndarray  # (N, K)
    tied: np.ndarray  # (N,) whether another profile is as good
    probability: np.ndarray | None = None  # (N,) of a mode


def by_mastery(mastery: np.ndarray) -> Classification:
    """EAP. A probability of one half counts as not mastered."""
    return Classification((mastery > 0.5 + _TIE).view(np.uint8), (np.abs(mastery - 0.5) <= _TIE).any(axis=1))


def has_modes(fitted: Posterior) -> bool:
    return isinstance(fitted, Enumerated)


def by_mode(fitted: Posterior, method: str, responses: Responses) -> Classification:
    """MAP or MLE. Of tied profiles the one with the fewest attributes is chosen, and then the first."""
    if not isinstance(fitted, Enumerated):
        raise InputError(
            f"{method.upper()} compares all 2^{fitted.q.n_attributes} profiles for each person, which are too many. "
            "Use method='eap'."
        )
    profiles = fitted.profiles
    order = np.argsort(profiles.sum(axis=1), kind="stable")
    preference = (len(order) - np.argsort(order)).astype(np.uint32)[:, None]
    best, tied = np.empty(len(responses), dtype=np.int64), np.empty(len(responses), dtype=bool)
    probability = np.empty(len(responses))
    for persons, posterior in fitted.posteriors(method.lower() == "mle", responses):
        probability[persons] = highest = posterior.max(axis=0)
        top = posterior >= highest * (1 - _TIE)
        best[persons] = (top * preference).max(axis=0)
        tied[persons] = top.sum(axis=0, dtype=np.uint32) > 1
    return Classification(profiles.take(order[len(order) - best], axis=0), tied, probability)


def _accuracy(fitted: Posterior, mastery: np.ndarray, classified: np.ndarray, right: np.ndarray) -> np.ndarray:
    return fitted.weights @ np.column_stack([np.abs(mastery + classified - 1), right]) / fitted.weights.sum()


def map_accuracy(fitted: Posterior, mastery: np.ndarray) -> np.ndarray:
    """Like the column of `accuracy_table`. The pass that finds the modes also gives their probabilities."""
    modes = by_mode(fitted, "map", fitted.responses)
    assert modes.probability is not None
    return _accuracy(fitted, mastery, modes.profiles, modes.probability)


def accuracy_table(fitted: Posterior, mastery: np.ndarray, classified: np.ndarray) -> pd.DataFrame:
    """A row per attribute, then one for the whole profile."""
    right, repeated = fitted.profile_agreement(classified)
    shares = fitted.weights / fitted.weights.sum()
    return pd.DataFrame(
        {
            "attribute": [*fitted.q.attributes, "(profile)"],
            "accuracy": _accuracy(fitted, mastery, classified, right),
            "consistency": np.r_[1 - 2 * shares @ (mastery * (1 - mastery)), shares @ repeated],
        }
    )


def profile_table(fitted: Posterior, classified: np.ndarray) -> pd.DataFrame:
    """A row per assigned profile, commonest first, with the means over the persons who were given it."""
    right, repeated = fitted.profile_agreement(classified)
    assigned, labels = pd.factorize(np.array(profile_labels(classified), dtype=object), sort=True)
    weights = fitted.weights
    sizes = np.bincount(assigned, weights)
    table = pd.DataFrame({"profile": labels, "persons": np.bincount(assigned), "share": sizes / sizes.sum()})
    for name, values in (("accuracy", right), ("consistency", repeated)):
        table[name] = np.bincount(assigned, weights * values) / np.where(sizes > 0, sizes, 1)
    return table[sizes > 0].sort_values("share", ascending=False, kind="stable", ignore_index=True)


def copies_an_item(fitted: Posterior, covariance: Covariance, mastery: np.ndarray) -> np.ndarray:
    """(K,) where mastery merely repeats the answers to one item, and the others cannot confirm that it is flawless."""
    cells, answers, sizes = fitted.cells, fitted.responses.answers, covariance.cell_sizes
    errors = np.where(covariance.estimable, np.linalg.norm(covariance.root, axis=1).clip(max=1), 1)
    copies = np.zeros(fitted.q.n_attributes, dtype=bool)
    for j in np.unique(cells.item[errors * np.sqrt(sizes) > _WIDE]):
        given = answers[:, j] != MISSING
        copies |= (np.abs(mastery[given] - answers[given, j, None]).mean(axis=0) < _COPY) & (fitted.q.entries[j] > 0)
    return copies


def without_claims(table: pd.DataFrame, attributes: tuple[str, ...], undetermined: np.ndarray) -> pd.DataFrame:
    """Either table of accuracy, with NaN and a note wherever an undetermined attribute takes part."""
    withheld = np.full(len(table), undetermined.any())
    notes = np.full(len(table), f"the data do not determine {listing(np.array(attributes)[undetermined])}", object)
    if "attribute" in table:
        withheld[:-1], notes[:-1] = undetermined, "the data do not determine it"
    claims = [name for name in ("accuracy", "consistency", "accuracy_map") if name in table and withheld.any()]
    return table.assign(**{name: table[name].mask(withheld) for name in claims}, note=np.where(withheld, notes, ""))
