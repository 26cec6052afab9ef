"""The opening of the report: how the estimators compare overall, and where they clearly differ."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.report.page import Page
from dcm.report.study import grids
from dcm.report.study.panels import summary_chart
from dcm.report.study.view import StudyView, averaged
from dcm.report.tables import Table, decimals, number
from dcm.study.measures.catalogue import OWN_TOPIC, describe

_HEADLINES = (
    *("aar", "par", "item_rmse", "class_rmse", "coverage", "model_recovery", "q_recovery", "dif_power"),
    *("bic_selected", "best_loglik_rate", "extreme_rate", "seconds"),
)
_MAX_OVERVIEW_COLUMNS = 8
_MAX_SENTENCES = 6
_ROUNDING = 1e-9


def add_findings(page: Page, view: StudyView) -> None:
    headlines = [name for name in view.metrics if _is_headline(view, name)]
    headlines.sort(key=lambda name: describe(name).topic != "Optimum")
    if not len(view.differences):
        page.section("Overview")
        _add_overview(page, view, headlines)
        return
    page.section("What differs")
    contrasts = _contrasts(view)
    clear = contrasts[contrasts["clear"] & contrasts["metric"].isin(headlines)]
    leading = [name for name in headlines if name in set(clear["metric"])]
    sentences = [_sentence(view, clear[clear["metric"] == name]) for name in leading[:_MAX_SENTENCES]]
    if "seconds" in leading[_MAX_SENTENCES:]:
        sentences.append(_sentence(view, clear[clear["metric"] == "seconds"]))
    if same := [describe(name).title for name in headlines if name not in leading and name in set(contrasts["metric"])]:
        sentences.append(f"No clear difference from “{view.baseline}” in: {', '.join(same)}.")
    page.bullets(sentences)
    _add_overview(page, view, headlines)
    for name in [name for name in leading if name != "seconds"][:1]:
        rows = view.differences[view.differences["metric"] == name]
        spec, notes = summary_chart(view, rows, f"{describe(name).title}: difference from “{view.baseline}”", 0)
        page.chart(spec, f"Paired by data set. {notes}", "differences")
    with page.folded(f"Paired differences from “{view.baseline}” in every measure"):
        page.table(_contrast_table(view, contrasts), "differences", searchable=True)
    page.text(
        "A difference is called clear when a paired t test finds it at the 5% level, "
        "with Bonferroni's correction where single conditions are tested."
    )


def _is_headline(view: StudyView, name: str) -> bool:
    if name in ("best_loglik_rate", "extreme_rate"):  # only where optimisers are what is compared
        return bool(view.rules)
    return name in _HEADLINES or name.endswith("_rejection") or describe(name).topic == OWN_TOPIC


def _add_overview(page: Page, view: StudyView, headlines: list[str]) -> None:
    if len(headlines) > _MAX_OVERVIEW_COLUMNS:
        headlines = [*headlines[: _MAX_OVERVIEW_COLUMNS - 1], headlines[-1]]
    tried = view.metrics["convergence_rate"]
    estimators = [name for name in view.estimators if name in set(tried["estimator"])]
    frame: dict[Any, Any] = {"Estimator": estimators}
    errors, bold, digits, counts = {}, {}, {}, set()
    for name in headlines:
        rows = view.metrics[name]
        rows = rows[rows.groupby("condition")["estimator"].transform("size") == rows["estimator"].nunique()]
        if len(rows):
            means = averaged(rows, ["estimator"]).set_index("estimator").reindex(estimators)
            column = ("", describe(name).title)
            frame[column], errors[column] = means["value"].to_numpy(), means["mcse"].to_numpy()
            bold[column], digits[column] = (
                grids.best(frame[column][None], describe(name).ideal)[0],
                grids.digits_for(means),
            )
            counts.add(rows["condition"].nunique())
    notes = grids.marks(averaged(tried, ["estimator"]).set_index("estimator").loc[estimators])
    if any(notes):
        frame["Trouble"] = notes
    total = len(view.plan.conditions)
    scope = f"all {total} conditions" if counts == {total} else "the conditions in which all estimators have a value"
    caption = (f"Means over {scope}. " if total > 1 else "") + f"Bold is best. {grids.legend(notes)}"
    table = pd.DataFrame(dict(enumerate(frame.values()))).set_axis(pd.Index(list(frame), tupleize_cols=False), axis=1)
    page.table(Table(table, caption, digits, errors, bold), "overview")


def _contrasts(view: StudyView) -> pd.DataFrame:
    """A row per measure and estimator: the mean difference, how often it is clear, and where it is largest."""
    rows = view.differences
    by = ["metric", "estimator"]
    conditions = rows.groupby(by)["value"].transform("size")
    rows = rows.assign(freedom=rows["replications"] - 1)
    side = np.sign(rows["value"]) * _is_clear(rows, 0.05 / conditions)
    rows = rows.assign(higher=side > 0, lower=side < 0)
    rows["size"] = rows["value"].abs() * np.where(rows["higher"] | rows["lower"], 1, _ROUNDING)
    groups = rows.groupby(by, sort=False)
    largest = rows.loc[groups["size"].idxmax()]
    contrasts = averaged(rows, by).assign(
        freedom=groups["freedom"].sum().to_numpy(),
        higher=groups["higher"].sum().to_numpy(),
        lower=groups["lower"].sum().to_numpy(),
        largest=largest["value"].to_numpy(),
        largest_mcse=largest["mcse"].to_numpy(),
        place=view.places(largest, view.design_factors),
    )
    contrasts["clear"] = _is_clear(contrasts, 0.05) | (contrasts["higher"] + contrasts["lower"] > 0)
    order = list(view.metrics)
    return contrasts.sort_values("metric", key=lambda names: names.map(order.index), kind="stable")


def _is_clear(rows: pd.DataFrame, level: Any) -> pd.Series:
    margin = scipy.special.stdtrit(rows["freedom"], 1 - level / 2) * rows["mcse"] + _ROUNDING
    # A few differences in a rate can be equal by chance, and then have an SE of 0.
    return (rows["value"].abs() > margin) & ((rows["mcse"] > _ROUNDING) | (rows["freedom"] >= 10))


def _sentence(view: StudyView, contrasts: pd.DataFrame) -> str:
    """About the estimator that differs most from the baseline in one measure."""
    row = contrasts.loc[contrasts["value"].abs().idxmax()]
    if row["metric"] == "seconds":
        return _time_sentence(view)
    text = f"{describe(row['metric']).title}: {_with_error(abs(row['value']), row['mcse'])} "
    text += f"{'higher' if row['value'] > 0 else 'lower'} with “{row['estimator']}” than with “{view.baseline}”"
    if row["conditions"] == 1:
        return text + (f", at {row['place']}." if row["place"] else ".")
    counts = " and ".join(f"{side} in {row[side]}" for side in ("higher", "lower") if row[side])
    if not counts:
        return f"{text} on average, though in no single condition clearly so."
    largest = ("+" if row["largest"] > 0 else "") + _with_error(row["largest"], row["largest_mcse"])
    return (
        f"{text} on average. It is clearly {counts} of the {row['conditions']} conditions; "
        f"the largest difference is {largest}, at {row['place']}."
    )


def _with_error(value: float, mcse: float) -> str:
    digits = max(decimals(np.array([value]), 2), decimals(np.array([mcse]), 1))
    return f"{number(value, digits)} (SE {number(mcse, digits)})"


def _time_sentence(view: StudyView) -> str:
    seconds = view.metrics["seconds"].pivot(index="condition", columns="estimator", values="value")
    ratios = seconds.drop(columns=view.baseline).div(seconds[view.baseline], axis=0).dropna(axis=1, how="all")
    ordered = list(ratios.median().sort_values().index)
    parts = []
    for name in ordered if len(ordered) <= 3 else [ordered[0], ordered[-1]]:
        low, middle, high = (
            np.format_float_positional(x, 2, fractional=False, trim="-") for x in ratios[name].quantile([0, 0.5, 1])
        )
        parts.append(f"“{name}” {middle}×" + (f" ({low} to {high})" if low != high else ""))
    return (
        f"Time of a fit relative to “{view.baseline}”, as the median (and range) over conditions: {'; '.join(parts)}."
    )


def _contrast_table(view: StudyView, contrasts: pd.DataFrame) -> Table:
    columns = {
        "Measure": [describe(name).title for name in contrasts["metric"]],
        "Estimator": contrasts["estimator"].to_numpy(),
        "Mean difference": contrasts["value"].to_numpy(),
        "Conditions": contrasts["conditions"].to_numpy(),
        "Clearly higher": contrasts["higher"].to_numpy(),
        "Clearly lower": contrasts["lower"].to_numpy(),
        "Largest": contrasts["largest"].to_numpy(),
    } | ({"At": contrasts["place"].to_numpy()} if view.design_factors else {})
    errors = {"Mean difference": contrasts["mcse"].to_numpy(), "Largest": contrasts["largest_mcse"].to_numpy()}
    return Table(pd.DataFrame(columns), f"Each estimator minus {view.baseline}. {grids.LEGEND}", 4, errors)
