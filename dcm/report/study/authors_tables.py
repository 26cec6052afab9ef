"""The tables that the study file asks for under `report.tables`."""

from collections.abc import Sequence

from dcm.report.page import Page
from dcm.report.study.summary_tables import METRIC, SERIES, summary_table
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable
from dcm.report.wording import joined, quoted
from dcm.study.spec.report_options import ESTIMATOR, MEASURE, TableLayout


def add_authors_tables(page: Page, view: StudyView) -> None:
    """Add a section with these tables, if there are any. All of them are exported."""
    if view.options.tables:
        page.section("Your tables")
    for name, layout in view.options.tables.items():
        page.heading(name)
        if lacking := [each for each in layout.measures if not view.measures_named([each])]:
            page.notice(f"This table was to hold {joined(map(quoted, lacking))}, but no fit has such a measure.")
        if (table := _table(view, layout)) is not None:
            page.table(table, name, searchable=len(table.frame) > 25, own=True)


def _table(view: StudyView, layout: TableLayout) -> ReportTable | None:
    names = view.measures_named(layout.measures) if layout.measures else view.main_measures
    titles = joined((view.describe(name).title for name in names), len(names))
    source, caption = {
        "mean": (view.summary, f"{titles}."),
        "median": (view.medians, f"Medians over replications: {titles}."),
        "difference": (view.differences, f"{titles}: each estimator minus {view.baseline_name}, paired by data set."),
    }[layout.statistic]
    rows = view.rows_of(source, names)
    if not len(rows):
        return None
    down, across = _keys(view, layout.rows or ()), _keys(view, layout.columns or ())
    # Measures, estimators and stopping rules are never averaged over. Where there is only one, it needs no heading.
    unplaced = [key for key in (METRIC, SERIES) if key not in (*down, *across) and rows[key].nunique() > 1]
    further_rows = view.factors if layout.rows is None else view.rules
    down += [factor for factor in further_rows if factor not in (*down, *across)]
    if layout.rows is None and layout.columns is not None:
        down += unplaced
    else:
        across = [*unplaced, *across]
    if not across:
        across = [METRIC] if METRIC not in down else []
    ranked = layout.statistic == "mean"
    return summary_table(
        view, rows, down, across, layout.caption or caption, ranked=ranked, digits=layout.digits, errors=layout.errors
    )


def _keys(view: StudyView, names: Sequence[str]) -> list[str]:
    """Translate the study file's names of rows or columns. A factor that has only one level is left out."""
    known = {ESTIMATOR: SERIES, MEASURE: METRIC} | {key: factor for factor, key in view.keys.items()}
    return [known[name] for name in names if name in known]
