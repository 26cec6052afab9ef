"""What a fit says of each person, and how far that can be trusted."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcm.api import scoring
from dcm.api.tables import labels
from dcm.arguments import choice
from dcm.data.sparse_log import of_items
from dcm.engines import counted_persons
from dcm.engines.problem import Problem
from dcm.inference import classification

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def mastery(fit: Fit) -> pd.DataFrame:
    """Each person's posterior probability of mastering each attribute."""
    return labels.by_person(fit.mastery_array, fit.q, fit.responses)


def score(fit: Fit, responses: Any, **reading: Any) -> pd.DataFrame:
    """The mastery probabilities of new persons, who may have had only some of the items.

    `reading` takes the keywords of `dcm.fit` that read data, such as id, group and missing.
    """
    data = scoring.read(fit.model, responses, reading)
    model, solution, placed = scoring.placed(fit.model, fit.solution, fit.group_sizes, data)
    # An item that nobody answered has only its starting values.
    idle = ~np.logical_or.reduceat(fit.estimable, fit.q.offsets[:-1])
    placed = replace(placed, answers=of_items(placed.answers, ~idle, closed_up=False)) if idle.any() else placed
    mastery = fit.options.mastery(Problem(model, placed, fit.options.seed, fit.threads), solution)
    return labels.by_person(mastery, fit.q, data)


def _classification(fit: Fit, method: str) -> classification.Classification:
    if choice("method", method, classification.METHODS) == "eap":
        return classification.by_mastery(fit.mastery_array)
    return classification.by_mode(fit.analysis.predictive, method, fit.responses)


def classify(fit: Fit, method: str = "eap", *, ties: bool = False) -> pd.DataFrame:
    """Each person's profile of 0 and 1, by eap, map or mle. `ties` adds the column `tied`."""
    profiles, tied, _ = _classification(fit, method)
    table = labels.by_person(profiles.astype(np.int64), fit.q, fit.responses)
    if ties:
        table.insert(table.shape[1], "tied", tied, allow_duplicates=True)
    return table


def accuracy(fit: Fit, method: str | None = None, *, by: str = "attribute") -> pd.DataFrame:
    """Accuracy and consistency of `classify`: by attribute, with a last row for the whole profile, or by profile.

    Without a method it is EAP's, with MAP's accuracy beside it where MAP is available.
    """
    posterior, rows = fit.analysis.predictive, counted_persons.counted_rows(fit.responses)
    profiles = _classification(fit, method or "eap").profiles[rows]
    mastery = fit.mastery_array[rows]
    if choice("by", by, ("attribute", "profile")) == "profile":
        table = classification.profile_table(posterior, profiles)
    else:
        table = classification.accuracy_table(posterior, mastery, profiles)
        if method is None and classification.has_modes(posterior):
            table["accuracy_map"] = classification.map_accuracy(posterior, mastery)
    return classification.without_claims(table, fit.q.attributes, fit.analysis.undetermined(mastery))


def person_fit(fit: Fit, alpha: float = 0.05) -> pd.DataFrame:
    """A row per person, like `mastery()`: answered, statistic, p_value, flagged (p_value < alpha) and note."""
    return fit.analysis.person_fit(fit.responses, alpha)
