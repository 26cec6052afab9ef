"""The opening of the report: how the estimators compare overall, and where they clearly differ."""

from typing import Any

import numpy as np
import pandas as pd

from dcm.report.page import Page
from dcm.report.study import grids
from dcm.report.study.panels import summary_chart
from dcm.report.study.reversals import reversal
from dcm.report.study.view import ROUNDING, StudyView, averaged, is_clear
from dcm.report.tables import ReportTable, decimals, number
from dcm.report.wording import joined, quoted
from dcm.study.measures.catalogue import OWN_TOPIC, describe

_HEADLINES = (
    *("aar", "par", "item_rmse", "class_rmse", "coverage", "model_recovery", "q_recovery", "dif_power"),
    *("bic_selected", "best_loglik_rate", "extreme_rate", "seconds"),
)
_MAX_OVERVIEW_COLUMNS = 8
_MAX_SENTENCES = 6
_MAX_SIDE_BY_SIDE = 4  # measures, unless the study file names more


def add_findings(page: Page, view: StudyView) -> None:
    page.section("What differs" if len(view.differences) else "Overview")
    asked = view.plan.study.lead
    for name in asked:
        if name in view.families:
            page.table(grids.many_values(view, name), view.stem(name), searchable=True)
    if lacking := [name for name in asked if not any(f"{own}_".startswith(f"{name}_") for own in view.metrics)]:
        page.notice(f"The report was to lead with {joined(map(quoted, lacking))}, but no fit has such a measure.")
    headlines = view.lead or sorted(
        (name for name in view.metrics if _is_headline(view, name)), key=lambda name: describe(name).topic != "Optimum"
    )
    if not headlines:
        return
    contrasts = _contrasts(view) if len(view.differences) else None
    differing = [] if contrasts is None else _add_sentences(page, view, contrasts, headlines)
    _add_overview(page, view, headlines)
    main = view.lead or [name for name in headlines if name != "seconds"][:_MAX_SIDE_BY_SIDE] or headlines
    with page.folded("The main measures side by side, by condition"):
        caption = f"{joined((describe(name).title for name in main), len(main))} by condition."
        page.table(grids.side_by_side(view, view.summary, main, caption, ranked=True), "results", searchable=True)
    if (view.summary["unconverged"] > 0).any() and view.converged["metric"].isin(main).any():
        with page.folded("The same, over the converged fits alone"):
            caption += " Converged fits only, which may come from the easier data sets."
            page.table(
                grids.side_by_side(view, view.converged, main, caption, ranked=False), "converged", searchable=True
            )
    if contrasts is not None:
        _add_differences(page, view, contrasts, main, differing)


def _add_sentences(page: Page, view: StudyView, contrasts: pd.DataFrame, headlines: list[str]) -> list[str]:
    """Gives the measures in which some estimator clearly differs from the baseline."""
    clear = contrasts[contrasts["clear"] & contrasts["metric"].isin(headlines)]
    differing = [name for name in headlines if name in set(clear["metric"])]
    told = [name for place, name in enumerate(differing) if view.lead or place < _MAX_SENTENCES or name == "seconds"]
    sentences = [_sentence(view, clear[clear["metric"] == name]) for name in told]
    if same := [
        describe(name).title for name in headlines if name not in differing and name in set(contrasts["metric"])
    ]:
        sentences.append(f"No clear difference from “{view.baseline}” in: {', '.join(same)}.")
    page.bullets([*sentences, *filter(None, (reversal(view, name) for name in headlines))])
    return differing


def _add_differences(
    page: Page, view: StudyView, contrasts: pd.DataFrame, main: list[str], differing: list[str]
) -> None:
    for name in [name for name in differing if name != "seconds"][:1]:
        rows, title = view.differences[view.differences["metric"] == name], describe(name).title
        chart, notes = summary_chart(view, rows, f"Difference in {title}", 0)
        page.chart(
            chart, f"{title}: each estimator minus “{view.baseline}”, paired by data set. {notes}", "differences"
        )
    if view.differences["metric"].isin(main).any():
        with page.folded(f"Paired differences from “{view.baseline}”, by condition"):
            caption = f"Each estimator minus {view.baseline}, paired by data set."
            table = grids.side_by_side(view, view.differences, main, caption, ranked=False)
            page.table(table, "differences-by-condition", searchable=True)
    with page.folded(f"Paired differences from “{view.baseline}” in every measure"):
        page.table(_contrast_table(view, contrasts), "differences", searchable=True)
    page.text(
        "A difference is called clear when a paired t test finds it at the 5% level, "
        "with Bonferroni's correction where single conditions are tested."
    )


def _is_headline(view: StudyView, name: str) -> bool:
    if name in ("best_loglik_rate", "extreme_rate"):  # only where optimisers are what is compared
        return bool(view.rules)
    if any(name in members for members in view.families.values()):
        return False
    return name in _HEADLINES or name.endswith("_rejection") or describe(name).topic == OWN_TOPIC


def _add_overview(page: Page, view: StudyView, headlines: list[str]) -> None:
    if len(headlines) > _MAX_OVERVIEW_COLUMNS and not view.lead:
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
            digits[column] = grids.digits_for(means)
            bold[column] = grids.best(frame[column][None].round(digits[column]), describe(name).ideal)[0]
            counts.add(rows["condition"].nunique())
    notes = grids.marks(averaged(tried, ["estimator"]).set_index("estimator").loc[estimators])
    if any(notes):
        frame["Trouble"] = notes
    total = len(view.plan.conditions)
    scope = f"all {total} conditions" if counts == {total} else "the conditions in which all estimators have a value"
    caption = (f"Means over {scope}. " if total > 1 else "") + f"Bold is best. {grids.legend(notes)}"
    page.table(ReportTable(grids.frame_of(frame), caption, digits, errors, bold), "overview")


def _contrasts(view: StudyView) -> pd.DataFrame:
    """A row per measure and estimator: the mean difference, how often it is clear, and where it is largest."""
    rows = view.differences
    by = ["metric", "estimator"]
    conditions = rows.groupby(by)["value"].transform("size")
    rows = rows.assign(freedom=rows["replications"] - 1)
    side = np.sign(rows["value"]) * is_clear(rows, 0.05 / conditions)
    rows = rows.assign(higher=side > 0, lower=side < 0)
    rows["size"] = rows["value"].abs() * np.where(rows["higher"] | rows["lower"], 1, ROUNDING)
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
    contrasts["clear"] = is_clear(contrasts, 0.05) | (contrasts["higher"] + contrasts["lower"] > 0)
    order = list(view.metrics)
    return contrasts.sort_values("metric", key=lambda names: names.map(order.index), kind="stable")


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
        f"the largest of these is {largest}, at {row['place']}."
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


def _contrast_table(view: StudyView, contrasts: pd.DataFrame) -> ReportTable:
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
    caption = f"Each estimator minus {view.baseline}. The largest is sought among the clear differences, if any."
    return ReportTable(pd.DataFrame(columns), f"{caption} {grids.LEGEND}", 4, errors)
