"""This module writes the opening of the report: how the estimators compare overall, and where they clearly differ."""

import numpy as np
import pandas as pd

from dcm.report.page import Page
from dcm.report.study.averages import ROUNDING, averaged, is_clear
from dcm.report.study.reversals import reversal
from dcm.report.study.summary_charts import summary_chart
from dcm.report.study.summary_tables import ERRORS_NOTE, METRIC, SERIES, many_values, side_by_side, summary_table
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, decimals, number
from dcm.report.wording import joined, quoted

_MAX_OVERVIEW_COLUMNS = 8
_MAX_SENTENCES = 6


def add_findings(page: Page, view: StudyView) -> None:
    """Add the opening section: sentences on clear differences, the overview, and the main measures by condition."""
    page.section("What differs" if len(view.differences) else "Overview")
    asked = view.plan.study.lead
    if lacking := [name for name in asked if not view.measures_named([name])]:
        page.notice(f"The report was to lead with {joined(map(quoted, lacking))}, but no fit has such a measure.")
    for name in asked:
        if name in view.families:
            page.table(many_values(view, name), view.stem(name), searchable=True, export=True)
    if not view.headlines:
        return
    contrasts = _contrasts(view) if len(view.differences) else None
    differing = [] if contrasts is None else _add_sentences(page, view, contrasts)
    _add_overview(page, view)
    _add_main_tables(page, view)
    if contrasts is not None:
        _add_differences(page, view, contrasts, differing)


def _add_sentences(page: Page, view: StudyView, contrasts: pd.DataFrame) -> list[str]:
    """Add sentences on how the estimators differ, and list the measures in which one differs from the baseline."""
    headlines = [name for name in view.headlines if name in set(contrasts["metric"])]
    clear = contrasts[contrasts["clear"]]
    differing = [name for name in headlines if name in set(clear["metric"])]
    told = [name for place, name in enumerate(differing) if view.lead or place < _MAX_SENTENCES or name == "seconds"]
    sentences = [_sentence(view, clear[clear["metric"] == name]) for name in told]
    if same := [view.describe(name).title for name in headlines if name not in differing]:
        sentences.append(f"No clear difference from {quoted(view.baseline_name)} in: {', '.join(same)}.")
    page.bullets([*sentences, *filter(None, (reversal(view, name) for name in view.headlines))])
    return differing


def _add_overview(page: Page, view: StudyView) -> None:
    names = view.headlines
    if len(names) > _MAX_OVERVIEW_COLUMNS and not view.lead:
        names = [*names[: _MAX_OVERVIEW_COLUMNS - 1], names[-1]]
    rows = view.rows_of(view.summary, names)
    table = summary_table(view, rows, [SERIES, *view.rules], [METRIC], "", ranked=True)
    page.table(table, "overview", export=True)


def _add_main_tables(page: Page, view: StudyView) -> None:
    main = view.main_measures
    caption = f"{joined((view.describe(name).title for name in main), len(main))} by condition."
    with page.folded("The main measures side by side, by condition"):
        table = side_by_side(view, view.rows_of(view.summary, main), caption, ranked=True)
        page.table(table, "results", searchable=True, export=True)
    if (view.summary["unconverged"] > 0).any() and len(rows := view.rows_of(view.converged, main)):
        with page.folded("The same, over the converged fits alone"):
            table = side_by_side(
                view, rows, f"{caption} Converged fits only, which may come from the easier data sets."
            )
            page.table(table, "converged", searchable=True, export=True)
    if len(rows := view.rows_of(view.medians, view.headlines)):
        with page.folded("Medians, by condition"):
            page.table(side_by_side(view, rows, "Medians over replications."), "medians", searchable=True)


def _add_differences(page: Page, view: StudyView, contrasts: pd.DataFrame, differing: list[str]) -> None:
    baseline = view.baseline_name
    for name in [name for name in differing if name != "seconds"][:1]:
        title = view.describe(name).title
        chart, notes = summary_chart(view, view.rows_of(view.differences, [name]), f"Difference in {title}", 0)
        caption = f"{title}: each estimator minus {quoted(baseline)}, paired by data set. {notes}"
        page.chart(chart, caption, "differences")
    if len(rows := view.rows_of(view.differences, view.main_measures)):
        with page.folded(f"Paired differences from {quoted(baseline)}, by condition"):
            table = side_by_side(view, rows, f"Each estimator minus {baseline}, paired by data set.")
            page.table(table, "differences-by-condition", searchable=True, export=True)
    with page.folded(f"Paired differences from {quoted(baseline)} in every measure"):
        page.table(_contrast_table(view, contrasts), "differences", searchable=True, export=True)
    page.text(
        "A difference is called clear when a paired t test finds it at the 5% level, "
        "with Bonferroni's correction where single conditions are tested."
    )


def _contrasts(view: StudyView) -> pd.DataFrame:
    """Summarise each estimator's differences from the baseline estimator over all conditions, with a row per measure.

    A row has the mean difference, the numbers of conditions in which it is significantly higher and lower, and the
    largest difference.
    """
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
    """Describe the estimator that differs most from the baseline in one measure."""
    row = contrasts.loc[contrasts["value"].abs().idxmax()]
    if row["metric"] == "seconds":
        return _time_sentence(view)
    text = f"{view.describe(row['metric']).title}: {_with_error(abs(row['value']), row['mcse'])} "
    own, baseline = quoted(view.estimator_name(row["estimator"])), quoted(view.baseline_name)
    text += f"{'higher' if row['value'] > 0 else 'lower'} with {own} than with {baseline}"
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
    rows = view.metrics["seconds"]
    seconds = rows.pivot(index="condition", columns="estimator", values="shared_value").reindex(columns=view.estimators)
    ratios = seconds.drop(columns=view.baseline).div(seconds[view.baseline], axis=0).dropna(axis=1, how="all")
    ordered = list(ratios.median().sort_values().index)
    parts = []
    for name in ordered if len(ordered) <= 3 else [ordered[0], ordered[-1]]:
        low, middle, high = (
            np.format_float_positional(x, 2, fractional=False, trim="-") for x in ratios[name].quantile([0, 0.5, 1])
        )
        parts.append(f"{quoted(view.estimator_name(name))} {middle}×" + (f" ({low} to {high})" if low != high else ""))
    baseline = quoted(view.baseline_name)
    return f"Time of a fit relative to {baseline}, as the median (and range) over conditions: {'; '.join(parts)}."


def _contrast_table(view: StudyView, contrasts: pd.DataFrame) -> ReportTable:
    columns = {
        "Measure": [view.describe(name).title for name in contrasts["metric"]],
        "Estimator": [view.estimator_name(name) for name in contrasts["estimator"]],
        "Mean difference": contrasts["value"].to_numpy(),
        "Conditions": contrasts["conditions"].to_numpy(),
        "Clearly higher": contrasts["higher"].to_numpy(),
        "Clearly lower": contrasts["lower"].to_numpy(),
        "Largest": contrasts["largest"].to_numpy(),
    } | ({"At": contrasts["place"].to_numpy()} if view.design_factors else {})
    errors = {"Mean difference": contrasts["mcse"].to_numpy(), "Largest": contrasts["largest_mcse"].to_numpy()}
    caption = f"Each estimator minus {view.baseline_name}. The largest is sought among the clear differences, if any."
    digits = [
        decimals(np.array([error if error > ROUNDING else value]), 2)
        for value, error in contrasts[["value", "mcse"]].to_numpy()
    ]
    return ReportTable(pd.DataFrame(columns), f"{caption} {ERRORS_NOTE}", dict.fromkeys(errors, digits), errors)
