"""This module lays out a study's summaries as tables, with marks beside the values whose fits had trouble."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dcm.report.study.averages import averaged, comparable
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, decimals, frame_of
from dcm.report.wording import joined
from dcm.study.spec.report_options import ESTIMATOR

ERRORS_NOTE = "Monte Carlo SEs in parentheses."
SERIES, METRIC = "series", "metric"  # Like the factors, these two columns can make a table's rows or columns.
_MOST_SIDE_BY_SIDE = 6  # A table with more columns of values gives each estimator a row.
_NUMBERS = (
    *("value", "mcse", "replications", "failed", "unconverged"),
    *("shared_value", "shared_replications", "is_narrowed"),
)
_MEANINGS = {
    "×": "× share of fits that failed (left out).",
    "†": "† share that did not converge (included).",
    "R=": "R: replications with a value, where fewer.",
    "S=": "S: the best was chosen on only the S replications that all estimators share.",
}


def by_condition(view: StudyView, name: str, caption: str) -> ReportTable:
    """Give the table of one measure, with a row for each condition and a column for each estimator."""
    return summary_table(view, view.metrics[name], view.factors, [SERIES], caption, ranked=True)


def stacked(view: StudyView, names: Sequence[str], prefix: str, heading: str, caption: str) -> ReportTable:
    """Give a table with a row for each condition and measure. The measures are named without their shared prefix."""
    titles = {name: view.options.names.get(name, name.removeprefix(prefix)) for name in names}
    rows = view.rows_of(view.summary, names)
    return summary_table(view, rows, [*view.factors, METRIC], [SERIES], caption, titles=titles, heading=heading)


def many_values(view: StudyView, label: str) -> ReportTable:
    """Give the table of a user's own measure that returns many named values, with a row per condition and value."""
    caption = f"{view.describe(label).title}: the mean of each value."
    return stacked(view, view.families[label], f"{label}_", "Value", caption)


def side_by_side(view: StudyView, rows: pd.DataFrame, caption: str, ranked: bool = False) -> ReportTable:
    """Give a table of several measures by condition. The estimators get columns, or rows if that would be too wide.

    Under `ranked`, the best estimator's value is bold.
    """
    if len(rows[[METRIC, SERIES]].drop_duplicates()) <= _MOST_SIDE_BY_SIDE:
        return summary_table(view, rows, view.factors, [METRIC, SERIES], caption, ranked=ranked)
    return summary_table(view, rows, [*view.factors, SERIES], [METRIC], caption, ranked=ranked)


def summary_table(
    view: StudyView,
    rows: pd.DataFrame,
    down: Sequence[str],
    across: Sequence[str],
    caption: str,
    *,
    ranked: bool = False,
    digits: int | None = None,
    errors: bool = True,
    titles: Mapping[str, str] | None = None,
    heading: str = "Measure",
) -> ReportTable:
    """Lay out a study's results as a table, with chosen factors, estimators and measures as its rows and columns.

    Parameters
    ----------
    rows : DataFrame
        Results with the columns that `view.arranged` adds. The measures appear in the order in which they occur here.
    down, across : list of str
        The factors, SERIES and METRIC that make the table's rows and its columns. Other factors are averaged over.
    ranked : bool
        Whether the best estimator is bold. It is chosen on the replications that all estimators share.
    digits : int, optional
        The decimals of all values. By default the study file or the size of a measure's SEs decides.
    errors : bool
        Whether each value has its Monte Carlo SE beside it.
    titles, heading
        Other titles for the measures, and the heading above them where they make rows.
    """
    frame, notes = _cells(view, rows, [factor for factor in view.factors if factor in (*down, *across)])
    # A report has many small tables, and plain arrays make them several times as fast as pandas does.
    cells = {name: frame[name].to_numpy() for name in (*view.factors, *_NUMBERS) if name in frame}
    names = list(dict.fromkeys(rows[METRIC].tolist()))
    for key, order in ((METRIC, names), (SERIES, view.series)):
        cells[key] = np.array([order.index(name) for name in frame[key].tolist()])
    by_measure = [_digits(view, name, cells, cells[METRIC] == index) for index, name in enumerate(names)]
    cells["digits"] = np.array(by_measure if digits is None else [digits] * len(names))[cells[METRIC]]
    cells["mark"] = np.array(trouble_marks(cells, cells["replications"].max()), dtype=object)
    cells["bold"] = _best(view, cells, names) if ranked else np.zeros(len(frame), dtype=bool)
    if cells["bold"].any():
        notes.append("Bold is the best estimator, however narrowly.")
        for cell in np.flatnonzero(cells["bold"] & cells["is_narrowed"]):
            cells["mark"][cell] = f"{cells['mark'][cell]} S={cells['shared_replications'][cell]:.0f}".strip()
    notes += [f"Replications per condition: {cells['replications'].max():,}.", legend(cells["mark"], errors)]
    measures = [(titles or {}).get(name) or view.describe(name).title for name in names]
    labels = view.levels | {SERIES: view.series, METRIC: measures}
    headings = view.names | {SERIES: view.options.names.get(ESTIMATOR, "Estimator"), METRIC: heading}
    row_keys, row_of = _combinations(cells, down)
    column_keys, column_of = _combinations(cells, across)
    columns: dict[Any, Any] = {
        headings[key] if key in view.names else ("", headings[key]): np.array(labels[key], dtype=object)[levels]
        for key, levels in zip(down, row_keys.T, strict=True)
    }
    value_columns = []
    for levels in column_keys:
        parts = zip(across, levels, strict=True)
        name = ("", *(view.phrase(key, level) if key in view.names else labels[key][level] for key, level in parts))
        while name in columns or name in value_columns:  # An estimator may be called "Estimator".
            name = (*name[:-1], f"{name[-1]} ")
        value_columns.append(name)

    def spread(column: str, blank: Any) -> dict[Any, np.ndarray]:
        grid = np.full((len(column_keys), len(row_keys)), blank, dtype=object if blank == "" else None)
        grid[column_of, row_of] = cells[column]
        return dict(zip(value_columns, grid, strict=True))

    return ReportTable(
        frame_of(columns | spread("value", np.nan)),
        " ".join([caption, *notes]).strip(),
        digits=spread("digits", 0),
        errors=spread("mcse", np.nan) if errors else None,
        bold=spread("bold", False),
        marks=spread("mark", "") if any(cells["mark"]) else None,
    )


def shortfall(values: Any, ideal: Any) -> Any:
    """Give a badness by which values can be ranked: their distance from the ideal, so that lower is better.

    An infinite ideal means that more is better, and then the result is the negated value.
    """
    return np.where(np.isinf(ideal), -values, abs(values - ideal))


def trouble_marks(rows: Any, expected: Any) -> list[str]:
    """Give each row's short warnings: of failed fits, unconverged fits, and fewer replications than `expected`."""
    counts = np.where(rows["replications"] < expected, [f"R={count:.0f}" for count in rows["replications"]], "")
    return [
        " ".join(filter(None, (_share("×", failed), _share("†", unconverged), count)))
        for failed, unconverged, count in zip(rows["failed"], rows["unconverged"], counts, strict=True)
    ]


def legend(marks: Any, errors: bool = True) -> str:
    """Give the sentences of a caption that explain the warning signs in `marks`, and any `errors` in parentheses."""
    used = " ".join(set(marks))
    meanings = [meaning for sign, meaning in _MEANINGS.items() if sign in used]
    return " ".join([ERRORS_NOTE, *meanings] if errors else meanings)


def _cells(view: StudyView, rows: pd.DataFrame, shown: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Average the results over the factors that a table does not show, and give sentences that say so.

    The frame has a row for each value in the table.
    """
    keys, left_out = [METRIC, *shown, SERIES], [factor for factor in view.factors if factor not in shown]
    kept = comparable(rows, [METRIC], [*shown, SERIES], left_out)
    if not left_out:
        return kept, []
    notes = [f"Means over {joined((view.names[factor] for factor in left_out), len(left_out))}."]
    if len(kept) < len(rows):
        notes.append("A measure leaves out the conditions that only some of its cells have.")
    cells, groups = averaged(kept, keys), kept.groupby(keys, sort=False)
    cells["replications"] = groups["replications"].mean().to_numpy().astype(int)
    if "shared_value" in kept:
        is_whole = groups["shared_value"].count() == groups.size()
        cells["shared_value"] = groups["shared_value"].mean().where(is_whole).to_numpy()
        cells["shared_replications"] = np.floor(groups["shared_replications"].mean()).to_numpy()
        cells["is_narrowed"] = groups["is_narrowed"].any().to_numpy()
    return cells, notes


def _best(view: StudyView, cells: dict[str, np.ndarray], names: list[str]) -> np.ndarray:
    """Mark the values in a table that are the best among the estimators for their measure and condition.

    Nothing is marked where all estimators tie.
    """
    ideals = np.array([view.describe(name).ideal for name in names], dtype=float)[cells[METRIC]]
    scale = 10.0 ** cells["digits"]
    shown = (cells["shared_value"] * scale).round() / scale  # Of two figures that look equal, neither is the better.
    loss = shortfall(shown, ideals).round(12)
    contests, contest = _combinations(cells, [key for key in (METRIC, *view.factors) if key in cells])
    least, most = np.full((2, len(contests)), np.nan)
    np.fmin.at(least, contest, loss)
    np.fmax.at(most, contest, loss)
    return (loss == least[contest]) & (loss < most[contest])


def _digits(view: StudyView, name: str, cells: dict[str, np.ndarray], own: np.ndarray) -> int:
    """Give the number of decimals for one measure's values in a table, which the mask `own` marks.

    It is what the study file asks for, or else enough to show one or two digits of a typical Monte Carlo SE.
    """
    asked = view.options.digits
    if (asked := asked.get(name) if isinstance(asked, dict) else asked) is not None:
        return asked
    errors, digits = cells["mcse"][own], decimals(cells["value"][own])
    first = decimals(errors[errors > 1e-12], 1)
    return min(max(digits, first), first + 1) if first else digits


def _combinations(cells: dict[str, np.ndarray], keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give the sorted distinct combinations of the columns `keys`, and the index of each entry's combination.

    `cells` holds columns with an entry for each value of a table. The combinations become its rows or its columns.
    """
    levels = np.column_stack([np.zeros_like(cells[METRIC]), *(cells[key] for key in keys)])  # There may be no keys.
    combinations, places = np.unique(levels, axis=0, return_inverse=True)
    return combinations[:, 1:], places.ravel()


def _share(sign: str, share: float) -> str:
    return "" if not share > 0 else f"{sign}{share:.0%}" if share >= 0.01 else f"{sign}<1%"
