"""This module adds the tables that the study file asks for under its key `report`."""

from collections.abc import Sequence

import pandas as pd

from dcm.report.page import Page
from dcm.report.study.summary_tables import METRIC, SERIES, summary_table
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable
from dcm.report.wording import joined, quoted
from dcm.study.spec.report_options import ESTIMATOR, MEASURE, TableLayout
from dcm.study.spec.study_keys import RULE_KEYS


def add_authors_tables(page: Page, view: StudyView) -> None:
    """Add the tables that the study file lays out under `report`, if any. All of them are exported."""
    if view.options.tables:
        page.section("Your tables")
    for name, layout in view.options.tables.items():
        page.heading(name)
        source, meaning = _statistic(view, layout.statistic)
        names = view.measures_named(layout.measures) if layout.measures else view.main_measures
        rows = view.rows_of(source, names)
        lacking = [each for each in layout.measures if not view.measures_named([each])]
        lacking += [each for each in names if each not in set(rows[METRIC])]
        if lacking:
            page.notice(f"The results have no {layout.statistic} of {joined(map(quoted, lacking))} for this table.")
        if len(rows):
            titles = [view.describe(each).title for each in rows[METRIC].unique()]
            table = _table(view, layout, rows, layout.caption or f"{joined(titles, len(titles))}{meaning}.")
            page.table(table, name, searchable=len(table.frame) > 25, own=True)


def add_unused_names(page: Page, view: StudyView) -> None:
    """Point out the keys of `report.names` and `report.digits` that name nothing, since they are likely mistyped."""
    plan, options = view.plan, view.options
    levels = {(key, str(level)) for condition in plan.conditions for key, level in condition.factors.items()}
    levels |= {(key, str(cell.fitter.options.get(key, "default"))) for cell in plan.cells for key in RULE_KEYS}
    known = {name for key, level in levels for name in (key, level, f"{key}={level}")}
    known |= {*view.estimators, *plan.study.estimators, *plan.study.measures, *view.own_parameters, ESTIMATOR}
    unused = [name for name in options.names if name not in known and name not in view.metrics]
    unused += [name for name in options.digits if name not in view.metrics] if isinstance(options.digits, dict) else []
    if unused:
        page.notice(f"The study file's key report names {joined(map(quoted, unused))}, which the results do not have.")


def _statistic(view: StudyView, name: str) -> tuple[pd.DataFrame, str]:
    """Give the study's results as "mean", "median" or "difference", and the words that say so in a caption."""
    if name == "difference":
        return view.differences, f": each estimator minus {view.baseline_name}, paired by data set"
    return (view.medians, ", as medians over replications") if name == "median" else (view.summary, "")


def _table(view: StudyView, layout: TableLayout, rows: pd.DataFrame, caption: str) -> ReportTable:
    down, across = _keys(view, layout.rows or ()), _keys(view, layout.columns or ())
    # Measures, estimators and stopping rules are never averaged over. Where there is only one, it needs no heading.
    counts = {METRIC: rows[METRIC].nunique(), SERIES: len(view.series)}
    unplaced = [key for key, count in counts.items() if key not in (*down, *across) and count > 1]
    further_rows = view.factors if layout.rows is None else view.rules
    down += [factor for factor in further_rows if factor not in (*down, *across)]
    if layout.rows is None and layout.columns is not None:
        down += unplaced
    else:
        across = [*unplaced, *across]
    if not across:
        across = [METRIC] if METRIC not in down else []
    ranked = layout.statistic == "mean"
    return summary_table(view, rows, down, across, caption, ranked=ranked, digits=layout.digits, errors=layout.errors)


def _keys(view: StudyView, names: Sequence[str]) -> list[str]:
    """Translate the study file's names for a table's rows or columns into column names of the results.

    A factor that has only one level is left out.
    """
    known = {ESTIMATOR: SERIES, MEASURE: METRIC} | {key: factor for factor, key in view.keys.items()}
    return [known[name] for name in names if name in known]
