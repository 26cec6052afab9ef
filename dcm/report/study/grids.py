"""Tables of summaries: a row per condition, a column per estimator, and trouble marked beside each value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dcm.report.study.view import StudyView
from dcm.report.tables import Table, decimals

LEGEND = "Monte Carlo SEs in parentheses."


def by_condition(view: StudyView, rows: pd.DataFrame, caption: str, ideal: float | None = None) -> Table:
    rows = rows.assign(mark=marks(rows), whole=0)
    wide = rows.pivot(index=view.factors or ["whole"], columns="series", values=["value", "mcse", "mark"])
    series = [name for name in view.series if name in wide["value"]]
    values = wide["value"][series].to_numpy(float)
    frame = view.labels(wide.index.to_frame(), view.factors).reindex(range(len(wide)))
    columns = [("", name) for name in series]  # as pairs, so that none collides with a factor's name
    frame = pd.concat([frame, pd.DataFrame(dict(enumerate(values.T)))], axis=1).set_axis([*frame, *columns], axis=1)
    notes = wide["mark"][series].fillna("").to_numpy()
    return Table(
        frame,
        f"{caption} {legend(notes.ravel())}",
        digits=digits_for(rows),
        errors=dict(zip(columns, wide["mcse"][series].to_numpy(float).T, strict=True)),
        bold=dict(zip(columns, best(values, ideal).T, strict=True)),
        marks=dict(zip(columns, notes.T, strict=True)) if notes.any() else None,
    )


def digits_for(rows: pd.DataFrame) -> int:
    """Enough for the values, and for the first digit of a typical SE."""
    errors = rows["mcse"].to_numpy(float)
    return min(max(decimals(rows["value"].to_numpy(float)), decimals(errors[errors > 1e-12], 1)), 7)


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
