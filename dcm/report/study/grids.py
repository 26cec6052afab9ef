"""Tables of summaries: a row per condition, a column per estimator, and trouble marked beside each value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, decimals
from dcm.study.measures.catalogue import describe

LEGEND = "Monte Carlo SEs in parentheses."
_MOST_SIDE_BY_SIDE = 6  # columns of values


class _Block(NamedTuple):
    """Columns under one title. The best is sought across them or, if `down`, among the rows of a condition."""

    title: str
    rows: pd.DataFrame
    ideal: float | None
    down: bool = False


def by_condition(view: StudyView, rows: pd.DataFrame, caption: str, ideal: float | None = None) -> ReportTable:
    """One measure."""
    return _table(view, [_Block("", rows, ideal)], caption)


def many_values(view: StudyView, label: str) -> ReportTable:
    """A row per condition and value of a user's measure."""
    return stacked(view, view.families[label], f"{label}_", "Value", f"{label}: the mean of each value.")


def stacked(view: StudyView, members: Sequence[str], prefix: str, heading: str, caption: str) -> ReportTable:
    """A row per condition and measure, which is named without the prefix that all share."""
    rows = pd.concat([view.metrics[name].assign(line=line) for line, name in enumerate(members)])
    lines = (heading, [name.removeprefix(prefix) for name in members])
    return _table(view, [_Block("", rows, None)], caption, lines)


def side_by_side(view: StudyView, rows: pd.DataFrame, names: Sequence[str], caption: str, ranked: bool) -> ReportTable:
    """Several measures, each over a column per estimator. Where that is too wide, each estimator has a row instead."""
    measures = [(describe(name), rows[rows["metric"] == name]) for name in names]
    blocks = [_Block(metric.title, own, metric.ideal if ranked else None) for metric, own in measures if len(own)]
    if sum(block.rows["series"].nunique() for block in blocks) <= _MOST_SIDE_BY_SIDE:
        return _table(view, blocks, caption)
    places = {name: line for line, name in enumerate(view.series)}
    blocks = [
        _Block("", own.assign(line=own["series"].map(places), series=title), ideal, down=True)
        for title, own, ideal, _ in blocks
    ]
    return _table(view, blocks, caption, ("Estimator", view.series))


def _table(
    view: StudyView, blocks: Sequence[_Block], caption: str, lines: tuple[str, Sequence[str]] | None = None
) -> ReportTable:
    """`lines` gives a heading and the labels of the rows' column `line`, where a condition has several rows."""
    keys = [*view.factors, *["line"] * bool(lines)]
    levels = [
        np.column_stack([np.zeros(len(b.rows), int), *(b.rows[key].to_numpy(int) for key in keys)]) for b in blocks
    ]
    places, row_of = np.unique(np.concatenate(levels), axis=0, return_inverse=True)
    columns: dict[Any, Any] = {
        view.names[factor]: np.array(view.levels[factor], dtype=object)[places[:, at]]
        for at, factor in enumerate(view.factors, 1)
    }
    if lines:
        columns["", lines[0]] = np.array(lines[1], dtype=object)[places[:, -1]]
    starts = np.flatnonzero(np.diff(places[:, : 1 + len(view.factors)], axis=0).any(axis=1)) + 1  # of conditions
    rows_of = np.split(row_of.ravel(), np.cumsum([len(own) for own in levels])[:-1])
    digits, errors, bold, notes = {}, {}, {}, {}
    for (title, rows, ideal, down), own_rows in zip(blocks, rows_of, strict=True):
        names = rows["series"].tolist()
        series = names[:1] if down else sorted(set(names), key=view.series.index)
        at, shown_digits = (own_rows, [series.index(name) for name in names]), digits_for(rows)
        values, mcse = np.full((2, len(places), len(series)), np.nan)
        own_notes = np.full(values.shape, "", dtype=object)
        values[at], mcse[at], own_notes[at] = rows["value"], rows["mcse"], marks(rows)
        shown = values.round(shown_digits)  # so that of two equal figures neither is the better
        is_best = np.vstack([best(part.T, ideal).T for part in np.split(shown, starts)]) if down else best(shown, ideal)
        for place, name in enumerate(series):
            column = (title, name)  # as a pair, so that none collides with a factor's name
            while column in columns:
                column = (title, f"{column[1]} ")
            columns[column], errors[column], digits[column] = values[:, place], mcse[:, place], shown_digits
            bold[column], notes[column] = is_best[:, place], own_notes[:, place]
    used = np.concatenate(list(notes.values()))
    best_note = " Bold is best." * any(map(np.any, bold.values()))
    return ReportTable(
        frame_of(columns), f"{caption}{best_note} {legend(used)}", digits, errors, bold, notes if any(used) else None
    )


def frame_of(columns: dict[Any, Any]) -> pd.DataFrame:
    """Names that are pairs stay pairs."""
    frame = pd.DataFrame(dict(enumerate(columns.values())))
    return frame.set_axis(pd.Index(list(columns), tupleize_cols=False), axis=1)


def digits_for(rows: pd.DataFrame) -> int:
    """Enough for the values, as long as that shows one or two digits of a typical SE."""
    errors, digits = rows["mcse"].to_numpy(float), decimals(rows["value"].to_numpy(float))
    first = decimals(errors[errors > 1e-12], 1)
    return min(max(digits, first), first + 1) if first else digits


def best(values: np.ndarray, ideal: float | None) -> np.ndarray:
    """The best entries of each row, unless all tie."""
    if ideal is None:
        return np.zeros(values.shape, dtype=bool)
    loss = shortfall(values, ideal)
    least, most = (extreme.reduce(loss, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
    return (loss == least) & (least < most)


def shortfall(values: Any, ideal: float) -> Any:
    return -values if np.isinf(ideal) else abs(values - ideal)


def marks(rows: pd.DataFrame) -> list[str]:
    short = rows["replications"] < rows["planned"] if "planned" in rows else np.zeros(len(rows), dtype=bool)
    counts = [
        f"R={count}" if is_short else "" for count, is_short in zip(rows.get("replications", short), short, strict=True)
    ]
    return [
        " ".join(filter(None, (_share("×", failed), _share("†", unconverged), count)))
        for failed, unconverged, count in zip(rows["failed"], rows["unconverged"], counts, strict=True)
    ]


def legend(notes: Sequence[str] | np.ndarray) -> str:
    meanings = {
        "×": "× share of fits that failed (left out).",
        "†": "† share that did not converge (included).",
        "R=": "R: replications with a value, where fewer than planned.",
    }
    used = "".join(set(notes))
    return " ".join([LEGEND, *(meaning for sign, meaning in meanings.items() if sign in used)])


def _share(sign: str, share: float) -> str:
    return "" if not share > 0 else f"{sign}{share:.0%}" if share >= 0.01 else f"{sign}<1%"
