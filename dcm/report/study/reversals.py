"""This module finds where the ranking of two estimators reverses, so that each is clearly better in some conditions."""

from itertools import combinations

import numpy as np
import pandas as pd

from dcm.report.study.averages import is_clear
from dcm.report.study.summary_tables import shortfall
from dcm.report.study.view import StudyView
from dcm.report.wording import counted, joined, quoted


def reversal(view: StudyView, name: str) -> str:
    """Give a sentence on two estimators that are each clearly better in some conditions, by the measure `name`.

    Of several such pairs the best ranked is described, and without any the text is empty. Estimators are compared on
    the replications that all of them share.
    """
    metric, rows = view.describe(name), view.metrics[name]
    if metric.ideal is None or not view.design_factors:
        return ""
    rows = rows.dropna(subset="shared_value")
    if not len(rows):
        return ""
    places = rows.drop_duplicates("condition").set_index("condition").sort_index()
    parts = ["shared_value", "shared_mcse", "shared_replications"]
    wide = rows.pivot(index="condition", columns="estimator", values=parts)
    estimators = list(wide["shared_value"].columns)
    value, mcse, count = (wide[part].to_numpy(float).T for part in parts)
    is_narrowed = places["is_narrowed"].to_numpy(bool)
    paired = view.differences[view.differences["metric"] == name].pivot(
        index="condition", columns="estimator", values="mcse"
    )
    paired = paired.reindex(index=wide.index, columns=estimators).to_numpy(float).T
    loss = shortfall(value, metric.ideal)
    pairs = list(combinations(np.argsort(pd.DataFrame(loss).rank().mean(axis=1).to_numpy(), kind="stable"), 2))
    found = []
    for a, b in pairs:
        # Only differences from the baseline have a paired SE. The unpaired one is larger, as both see the same data.
        error = np.hypot(mcse[a], mcse[b])
        if view.baseline in (estimators[a], estimators[b]):
            same_side = (value[a] > metric.ideal) == (value[b] > metric.ideal)
            error = np.where(same_side & ~is_narrowed, np.fmin(paired[a], paired[b]), error)
        lead = loss[b] - loss[a]
        tests = {"value": lead, "mcse": error, "freedom": np.minimum(count[a], count[b]) - 1}
        lead = np.where(is_clear(tests, 0.05 / (len(pairs) * len(places))), lead, 0)
        if lead.max() > 0 > lead.min():
            found.append((quoted(view.estimator_name(estimators[a])), quoted(view.estimator_name(estimators[b])), lead))
    if not found:
        return ""
    first, second, lead = found[0]
    here, there = _where(view, places, lead)
    better, worse = ("faster", "slower") if name == "seconds" else ("better", "worse")
    text = (
        f"{metric.title}: the ranking reverses. {first} is clearly {better} than {second} {here}, but {worse} {there}."
    )
    if len(found) > 1:
        text += f" It also reverses for {counted(len(found) - 1, 'other pair')} of estimators."
    return text


def _where(view: StudyView, places: pd.DataFrame, lead: np.ndarray) -> list[str]:
    """Give two phrases that say in which conditions the first of two estimators is better, and in which the second.

    `lead` has the first one's advantage in each condition of `places`. The phrases name the levels of a factor that
    separates the two, or else the condition in which each leads most.
    """
    for factor in view.design_factors:
        sides = [np.unique(places[factor][sign * lead > 0]) for sign in (1, -1)]
        if set(sides[0]).isdisjoint(sides[1]):
            phrases = []
            for sign, levels in zip((1, -1), sides, strict=True):
                clear, all_there = np.count_nonzero(sign * lead > 0), places[factor].isin(levels).sum()
                share = f"in {clear} of the {all_there} conditions " if clear < all_there else ""
                phrases.append(f"{share}at {view.names[factor]} = {joined(view.levels[factor][i] for i in levels)}")
            return phrases
    strongest = view.places(places.iloc[[lead.argmax(), lead.argmin()]], view.design_factors)
    counts = np.count_nonzero(lead > 0), np.count_nonzero(lead < 0)
    return [
        f"at {place}" if count == 1 else f"in {count} conditions (most at {place})"
        for count, place in zip(counts, strongest, strict=True)
    ]
