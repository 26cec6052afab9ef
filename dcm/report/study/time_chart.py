"""This module draws a chart of accuracy against the time that a fit takes."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import MARK_SIZE
from dcm.report.page import Page
from dcm.report.study import summary_charts
from dcm.report.study.view import CELL, StudyView

_MAX_JOINED_CONDITIONS = 100
_MAX_PANELS = 6


def add_time_against_accuracy(page: Page, view: StudyView) -> None:
    """Add a chart of the estimators' accuracy against their seconds per fit, if there are several estimators.

    Accuracy is the first of the report's main measures that is not itself a cost.
    """
    candidates = [name for name in view.lead if view.describe(name).topic != "Cost"]
    candidates += ["best_loglik_rate", "item_rmse", "aar"] if view.rules else ["item_rmse", "aar"]
    accuracy = next((name for name in candidates if name in view.metrics), None)
    if accuracy is None or len(view.estimators) < 2:
        return
    seconds = view.metrics["seconds"][[*CELL, "value"]].rename(columns={"value": "x"})
    rows = view.metrics[accuracy].merge(seconds[seconds["x"] > 0])
    if not len(rows):
        return
    slowest_first = summary_charts.by_influence(rows.assign(value=np.log(rows["x"])), view.design_factors)
    facets = [factor for factor in slowest_first if len(view.levels[factor]) <= _MAX_PANELS][:1]
    rows = rows.sort_values([*facets, "condition", "x"])
    points = rows.assign(panel=view.places(rows, facets), y=rows["value"])
    y_scale, title = summary_charts.choose_y_scale(points, accuracy), view.describe(accuracy).title
    is_joined = len(view.plan.conditions) <= _MAX_JOINED_CONDITIONS and not view.rules
    caption = f"{title} against time, with a point per estimator and condition."
    if is_joined:
        caption += " Grey lines join the estimators of one condition."
    if not y_scale.is_shared:
        caption += " Each panel has its own scale."
    chart = _draw(view, points, summary_charts.columns_for(view, facets), y_scale, title, is_joined)
    page.chart(chart, caption, "time-against-accuracy")


@as_chart
def _draw(
    view: StudyView, points: pd.DataFrame, columns: int, y_scale: summary_charts.YScale, title: str, is_joined: bool
) -> Figure:
    parts, styles = summary_charts.by_panel(points), summary_charts.series_styles(view, points)
    grid = PanelGrid(list(parts), columns, share_y=y_scale.is_shared)
    marks.show_logarithmic(grid.axes[0], "x", points["x"])
    if y_scale.is_log:
        marks.show_logarithmic(grid.axes[0], "y", points["y"])
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        places, series = part[["x", "y"]].to_numpy(float), part["series"].to_numpy()
        if is_joined:
            by_condition = np.split(places, np.flatnonzero(np.diff(part["condition"])) + 1)
            axes.add_collection(LineCollection(by_condition, colors="#c3cad1", linewidths=0.6))
        for name, style in styles.items():
            x, y = places[series == name].T
            marks.add_marks(axes, x, y, style, MARK_SIZE if is_joined else 0.6 * MARK_SIZE)
    return grid.finish(x_title="Seconds per fit", y_title=title, legend=styles)
