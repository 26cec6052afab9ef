"""This module adds the tables of a recovery study as papers print them, by parameter and by attribute."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dcm.report.page import Page
from dcm.report.study.summary_tables import ERRORS_NOTE
from dcm.report.study.view import CELL, StudyView
from dcm.report.tables import ReportTable, decimals, frame_of
from dcm.study.measures.attributes import RATES

_MAX_CELLS = 60
_MAX_ROWS = 500
_NUMBERS = {"true": "True", "bias": "Bias", "rmse": "RMSE", "sd": "SD", "mean_se": "Mean SE", "coverage": "Coverage"}
_EFFECTS = {"delta": "Each δ", "logit": "Each effect on the logit scale"}
_MEANING = "SD is empirical, and coverage is that of 95% intervals."


def add_parameters(page: Page, view: StudyView) -> None:
    """Add the tables of each parameter's and each attribute's recovery to the page's current section."""
    if view.results.format == 1:
        return
    for kind in view.own_parameters:
        rows = _read(view, "parameters", (pc.field("kind") == kind) & (pc.field("replications") > 0))
        title = f"Each element of {view.options.names.get(kind, kind)}"
        _add(page, view, rows, title, f"each-{view.stem(kind)}", {"name": "Element"}, export=True)
    rows = _read(view, "parameters", pc.field("kind").isin(["guess", "slip"]) & (pc.field("replications") > 0))
    if len(rows):
        rows["item"] = rows.groupby([*CELL, "kind"]).cumcount()
        rows = rows.sort_values(["cell", "item", "kind"])
        sizes = _read(view, "items", pc.scalar(True))[[*CELL, "item", "attributes"]].rename(columns={"item": "name"})
        by = ["cell", *CELL, *view.factors, "series", "kind", "attributes"]
        means = rows.merge(sizes).groupby(by, as_index=False)[list(_NUMBERS)].mean()
        title = "Guess and slip, as means over the items that need so many attributes"
        _add(page, view, means, title, "guess-slip-means", {"kind": "Parameter", "attributes": "Attributes"})
        _add(page, view, rows, "Each guess and slip", "guess-slip", {"name": "Item", "kind": "Parameter"})
    for kind, title in _EFFECTS.items():
        rows = _read(view, "parameters", (pc.field("kind") == kind) & (pc.field("replications") > 0))
        _add(page, view, rows, title, f"per-{kind}", {"name": "Item", "group": "Effect"})
    rows = _read(view, "attributes", pc.scalar(True))
    rates = {name: name.capitalize() for name in (*RATES, "kappa") if name in rows}
    _add(page, view, rows, "Classification by attribute", "per-attribute", {"attribute": "Attribute"}, rates, "")


def _read(view: StudyView, name: str, wanted: Any) -> pd.DataFrame:
    """Read the wanted rows of one of a study's result files, for only the first pairs of a condition and an estimator.

    The added column `cell` numbers those pairs.
    """
    cells = view.cells.head(_MAX_CELLS)
    for column in CELL:
        wanted &= pc.field(column).isin(cells[column].unique().tolist())
    rows = pq.read_table(view.folder / f"{name}.parquet", filters=wanted).to_pandas()
    return cells.assign(cell=range(len(cells))).merge(rows, on=CELL).sort_values("cell", kind="stable")


def _add(
    page: Page,
    view: StudyView,
    rows: pd.DataFrame,
    title: str,
    stem: str,
    labels: dict[str, str],
    numbers: dict[str, str] = _NUMBERS,
    meaning: str = _MEANING,
    export: bool = False,
) -> None:
    if not len(rows):
        return
    ends = rows.groupby("cell").size().cumsum()
    shown = rows.head(max(ends.iloc[0], ends.where(ends <= _MAX_ROWS, 0).max())).reset_index(drop=True)
    columns: dict[Any, Any] = view.labels(shown, view.factors)
    if len(view.series) > 1:
        columns["", "Estimator"] = shown["series"]
    columns |= {("", heading): shown[name] for name, heading in labels.items()}
    given: Sequence[str] = [name for name in numbers if shown[name].notna().any()]
    columns |= {("", numbers[name]): shown[name].astype(float) for name in given}
    errors = {("", numbers[name]): shown[f"{name}_mcse"].to_numpy(float) for name in given if f"{name}_mcse" in shown}
    fine = decimals(shown["sd"].to_numpy(float)) if "sd" in given else 3
    digits = {("", numbers[name]): 3 if name in ("true", "coverage") else fine for name in given}
    sentences = [f"{title}.", meaning, ERRORS_NOTE if errors else ""]
    if len(shown) < len(rows) or len(view.cells) > _MAX_CELLS:
        sentences.append("The table ends after the first conditions and estimators. The result files have them all.")
    with page.folded(f"Table: {title}"):
        page.table(
            ReportTable(frame_of(columns), " ".join(filter(None, sentences)), digits, errors),
            stem,
            searchable=True,
            export=export,
        )
