"""This module sets a paper's published figures beside the study's own."""

from typing import Any

import numpy as np
import pandas as pd

from dcm.errors import InputError
from dcm.report.page import Page
from dcm.report.study import summary_tables
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, decimals, frame_of
from dcm.study.spec.published_figures import level_key, read_published


def add_published(page: Page, view: StudyView) -> None:
    """Add tables that set a paper's results beside the study's own, if the study file names any under `published`."""
    published = view.plan.study.published
    if published is None:
        return
    page.section("Published figures")
    page.text(f"The columns headed “paper” are from: {published.credit}")
    try:
        figures = read_published(view.plan)
    except InputError as error:
        page.notice(str(error), "bad")
        return
    factors = [name for name in view.plan.factors if name in figures]
    conditions = view.results.conditions[[*factors, "condition"]]
    conditions = conditions.assign(**{name: conditions[name].map(level_key) for name in factors})
    figures, n_given = figures.assign(line=figures.index), len(figures)
    figures = figures.merge(conditions, on=factors) if factors else figures.merge(conditions, how="cross")
    figures = figures[["line", "table", "condition", "estimator", "metric", "value"]].rename(columns={"value": "paper"})
    rows = view.cells.merge(figures, on=["condition", "estimator"])
    if unmatched := n_given - rows["line"].nunique():
        page.notice(
            f"{unmatched} of the {n_given} published figures are of conditions or estimators outside this study."
        )
    ours = view.summary.assign(mark=summary_tables.trouble_marks(view.summary, view.summary["planned"]))
    rows = rows.merge(ours[["condition", "estimator", "metric", "value", "mcse", "mark"]], how="left")
    for (table, metric), own in rows.groupby(["table", "metric"], sort=False):
        title = (f"Table {table}: " if table else "") + view.describe(metric).title
        page.heading(title)
        name = f"published-{view.stem(f'{table}_{metric}')}"
        page.table(_side_by_side(view, own, title, published.credit), name, export=True)


def _side_by_side(view: StudyView, rows: pd.DataFrame, title: str, credit: str) -> ReportTable:
    factors = [factor for factor in view.design_factors if rows[factor].nunique() > 1]
    fixed = view.places(rows[:1], [factor for factor in view.design_factors if factor not in factors])[0]
    keys = rows.drop_duplicates("condition").sort_values("condition")
    columns: dict[Any, Any] = view.labels(keys, factors)
    errors, marks, digits = {}, {}, {}
    for estimator, own in rows.groupby("estimator", sort=False):
        own = own.set_index("condition").reindex(keys["condition"])
        paper, ours = ((view.estimator_name(estimator), whose) for whose in ("paper", "ours"))
        columns[paper], columns[ours] = own["paper"].to_numpy(), own["value"].to_numpy()
        errors[ours], marks[ours] = own["mcse"].to_numpy(), own["mark"].fillna("").to_numpy()
        digits[paper] = next((d for d in range(7) if np.allclose(rows["paper"].round(d), rows["paper"], 0, 1e-12)), 7)
        digits[ours] = max(digits[paper], decimals(np.array([own["value"].abs().min()]), 2))
    notes = summary_tables.legend(np.concatenate(list(marks.values())))
    caption = title + (f", at {fixed}" if fixed else "") + f". {notes}"
    return ReportTable(frame_of(columns), caption, digits, errors, marks=marks, credit=f"Published figures: {credit}")
