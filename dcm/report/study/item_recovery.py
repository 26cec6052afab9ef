"""This module reports the bias and RMSE of each item and each class."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from matplotlib.figure import Figure

from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import INK, SeriesStyle
from dcm.report.page import Page
from dcm.report.study import summary_charts
from dcm.report.study.parameter_tables import add_parameters
from dcm.report.study.view import CELL, StudyView
from dcm.report.tables import ReportTable, decimals, frame_of

_MAX_CONDITIONS = 54
_SAMPLED_CONDITIONS = 24
_MAX_LISTED_ATTRIBUTES = 7
_SIZES = {"bias": "Absolute bias", "rmse": "RMSE"}
_DASHES = {"rmse": "solid", "bias": (0, (1, 1.2))}
_MARKS_PER_LINE = 4


def add_recovery(page: Page, view: StudyView) -> None:
    """Add the report's section on how well single items, classes, attributes and parameters are recovered."""
    cells = view.cells.drop_duplicates(["condition", "series"], keep="last")
    numbers = np.sort(cells["condition"].unique())
    scope = ["Of each estimator's stopping rules, the last is shown."] if view.rules else []
    if len(numbers) > _MAX_CONDITIONS:
        scope.append(f"Of the {len(numbers)} conditions, {_SAMPLED_CONDITIONS} evenly spread ones are shown.")
        numbers = numbers[np.linspace(0, len(numbers) - 1, _SAMPLED_CONDITIONS).round().astype(int)]
    cells = cells[cells["condition"].isin(numbers)]
    items = _read(view, "items", cells, pc.scalar(True)).to_pandas().rename(columns={"item": "name"})
    kinds = {"item": items, "class": _classes(view, cells)}
    if not any(map(len, kinds.values())) and not {"aar", "guess_rmse"} & set(view.metrics) and not view.own_parameters:
        return
    page.section("Single parameters")
    page.text(" ".join([*scope, "Every value, with its Monte Carlo SE, is in the result files."]))
    for kind, rows in kinds.items():
        if len(rows):
            rows = rows[[*CELL, "name", *_SIZES]].assign(x=rows.groupby(CELL).cumcount() + 1)
            rows = cells.merge(rows, on=CELL).sort_values("condition", kind="stable")
            _add_kind(page, view, kind, rows)
    add_parameters(page, view)


def _read(view: StudyView, name: str, cells: pd.DataFrame, wanted: Any) -> pa.Table:
    for column in CELL:
        wanted &= pc.field(column).isin(cells[column].unique().tolist())
    columns = [*CELL, "item" if name == "items" else "name", *_SIZES]
    return pq.read_table(view.folder / f"{name}.parquet", columns=columns, filters=wanted)


def _classes(view: StudyView, cells: pd.DataFrame) -> pd.DataFrame:
    """Read the absolute bias and RMSE of each class probability, for the conditions and estimators in `cells`.

    Where the classes are too many, they are averaged by their number of mastered attributes.
    """
    is_class, is_listed = pc.field("kind") == "class", pc.utf8_length(pc.field("name")) <= _MAX_LISTED_ATTRIBUTES
    parts = [_read(view, "parameters", cells, is_class & is_listed).to_pandas()]
    sizes = np.array([condition.k for condition in view.plan.conditions])
    for _, own in cells[sizes[cells["condition"] - 1] > _MAX_LISTED_ATTRIBUTES].groupby("condition"):
        table = _read(view, "parameters", own, is_class & ~is_listed)
        table = table.append_column("mastered", pc.count_substring(table["name"], "1"))
        table = table.append_column("size", pc.abs(table["bias"]))
        pooled = table.group_by([*CELL, "mastered"]).aggregate([("size", "mean"), ("rmse", "mean")]).to_pandas()
        pooled = pooled.rename(columns={"size_mean": "bias", "rmse_mean": "rmse"}).sort_values("mastered")
        parts.append(pooled.assign(name=[f"{count} mastered" for count in pooled["mastered"]]))
    classes = pd.concat(parts, ignore_index=True)
    return classes.assign(bias=classes["bias"].abs())


def _add_kind(page: Page, view: StudyView, kind: str, rows: pd.DataFrame) -> None:
    facets = view.design_factors
    is_pooled = rows["name"].str.endswith(" mastered") & (kind == "class")
    frame = pd.DataFrame({"panel": view.places(rows, facets), "series": rows["series"], "x": rows["x"] - is_pooled})
    caption = {
        "item": "Each item's mean over its success probabilities, in Q's order.",
        "class": "Classes in binary order, the first attribute changing fastest.",
    }[kind]
    if is_pooled.any():
        caption += f" Above {_MAX_LISTED_ATTRIBUTES} attributes, means by the number of mastered attributes."
    title = f"Bias and RMSE per {kind}"
    chart = _chart(view, frame.assign(**{size: rows[size] for size in _SIZES}), kind.capitalize())
    page.chart(chart, f"{title}. {caption} Each panel has its own scales.", f"per-{kind}")
    wide = rows.pivot(index=["condition", *facets, "x", "name"], columns="series", values=list(_SIZES))
    keys = wide.index.to_frame(index=False)
    columns = view.labels(keys, facets) | {("", kind.capitalize()): keys["name"].to_numpy()}
    for size, heading in _SIZES.items():
        columns |= {(heading, name): wide[size, name].to_numpy() for name in view.series if (size, name) in wide}
    with page.folded(f"Table: {title}"):
        digits = decimals(rows["rmse"].to_numpy())
        page.table(ReportTable(frame_of(columns), f"{title}. {caption}", digits), f"per-{kind}", searchable=True)


@as_chart
def _chart(view: StudyView, frame: pd.DataFrame, x_title: str) -> Figure:
    parts, styles = summary_charts.by_panel(frame), summary_charts.series_styles(view, frame)
    columns = summary_charts.columns_for(view, view.design_factors)
    grid = PanelGrid(list(parts), columns, share_x=False, share_y=False)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        series, numbers = part["series"].to_numpy(), part[["x", *_DASHES]].to_numpy(float)
        for index, (name, style) in enumerate(styles.items()):
            x, *sizes = numbers[series == name].T
            step = max(len(x) // _MARKS_PER_LINE, 1)
            marked = slice(index * step // len(styles), None, step)
            for y, dashes in zip(sizes, _DASHES.values(), strict=True):
                axes.plot(x, y, **style._replace(linestyle=dashes)._asdict(), lw=0.6, ms=3, markevery=marked)
        axes.set_ylim(bottom=0)
        marks.show_whole_numbers(axes.xaxis)
    # The space keeps these two keys apart from any estimator's name.
    legend = styles | {f"{_SIZES[size]} ": SeriesStyle(INK, linestyle=dashes) for size, dashes in _DASHES.items()}
    return grid.finish(x_title=x_title, legend=legend)
