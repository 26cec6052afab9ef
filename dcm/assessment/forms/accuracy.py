"""The accuracy and the consistency of a form that nobody has taken.

Made-up persons from the model's population take the form twice. With c(x) the classification of the answers x,

    accuracy    = mean of P(α = c(x) | x),        consistency = share of the persons with c(x′) = c(x).

Where the classes can be listed, P is exact. Otherwise the model scores the answers as it would those of real persons,
and the accuracy of whole profiles is the share of them that are right.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.arguments import choice
from dcm.assessment.beliefs.choice import believer_for
from dcm.assessment.beliefs.listed import ClassTables
from dcm.assessment.forms.trial import Trial, distinct_patterns
from dcm.assessment.item_bank import Answered, ItemBank
from dcm.errors import InputError
from dcm.inference.classification import METHODS, Classification, accuracy_table, by_mastery

# The number of persons follows from the work that may be spent, in answers × classes or in entries of Q.
_LISTED_WORK, _FEWEST_LISTED, _MOST_LISTED = 1e8, 10_000, 100_000
_SCORED_WORK, _FEWEST_SCORED, _MOST_SCORED = 4e5, 1500, 10_000
_BLOCK_CELLS = 1 << 20


class _Calls(NamedTuple):
    """This holds the classifications of n simulated persons who took a form."""

    mastery: np.ndarray  # (n, K)
    profiles: np.ndarray  # (n, K)
    right: np.ndarray  # (n,) the probability that the whole profile is right
    modes: Classification | None  # These are the most probable profiles, where the classes are listed.


def form_accuracy(
    bank: ItemBank, form: Sequence[int], method: str | None = None, by: str = "attribute", is_sketch: bool = False
) -> pd.DataFrame:
    """Give the table of `Fit.accuracy` for the items with these numbers. It does not depend on their order.

    A sketch, such as one point of a curve, makes do with the fewest persons where each must be scored by a sampler.
    """
    form, believer, rule = sorted(form), believer_for(bank), choice("method", method or "eap", METHODS)
    if isinstance(believer, ClassTables):
        n = np.clip(_LISTED_WORK / (max(len(form), 1) * len(believer.profiles)), _FEWEST_LISTED, _MOST_LISTED)
    elif rule == "eap":
        n = np.clip(_SCORED_WORK / max(bank.measures[form].sum(), 1), _FEWEST_SCORED, _MOST_SCORED)
        n = _FEWEST_SCORED if is_sketch else n
    else:
        raise InputError(f"method: without persons, {rule!r} needs binary attributes with few classes. Use 'eap'.")
    trial = Trial(bank, int(n), (32,))
    outcomes = np.concatenate([trial.answers(form, sitting).outcomes for sitting in (0, 1)])
    answered = Answered(np.array(form, dtype=np.int64), outcomes)
    if isinstance(believer, ClassTables):
        calls = _listed_calls(believer, answered, rule)
    else:
        mastery = bank.score(bank.as_log(answered))
        profiles = by_mastery(mastery).profiles
        calls = _Calls(mastery, profiles, (profiles == np.tile(trial.persons.mastery, (2, 1))).all(axis=1), None)
    same = calls.profiles == np.roll(calls.profiles, int(n), axis=0)
    repeated, modes = np.column_stack([same, same.all(axis=1)]), None if method else calls.modes
    table = accuracy_table(bank.q, np.ones(len(same)), calls.mastery, calls.profiles, calls.right, repeated, by, modes)
    table = table.drop(columns="persons", errors="ignore").assign(note="")
    if "attribute" in table:
        table.loc[np.flatnonzero(~bank.measures[form].any(axis=0)), "note"] = "no item of the form needs it"
    return table


def _listed_calls(tables: ClassTables, answered: Answered, rule: str) -> _Calls:
    patterns, pattern_of = distinct_patterns(answered)
    place_values, block, parts = 1 << np.arange(tables.profiles.shape[1]), _BLOCK_CELLS // len(tables.profiles), []
    for first in range(0, len(patterns.outcomes), block):
        beliefs = tables(patterns.of_persons(slice(first, first + block)))
        posteriors, modes = beliefs.posteriors, tables.profiles[beliefs.posteriors.argmax(axis=1)]
        if rule == "eap":
            profiles = by_mastery(beliefs.mastery).profiles
        else:
            profiles = modes if rule == "map" else tables.profiles[(posteriors / np.exp(tables.log_shares)).argmax(1)]
        is_called = (profiles @ place_values)[:, None] == tables.profiles @ place_values
        parts.append((beliefs.mastery, profiles, (posteriors * is_called).sum(axis=1), modes, beliefs.certainty))
    mastery, profiles, right, modes, certainty = (np.concatenate(own)[pattern_of] for own in zip(*parts, strict=True))
    return _Calls(mastery, profiles, right, Classification(modes, np.zeros(len(modes), dtype=bool), certainty))
