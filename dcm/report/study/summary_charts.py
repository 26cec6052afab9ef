"""This module draws a study's summaries, with a panel for each combination of some factors.

Where there are too many conditions to draw, the factors that matter least are averaged over.
"""

from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dcm.report.drawing import marks
from dcm.report.drawing.chart import Chart, as_chart
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import MARK_SIZE, SeriesStyle, series_style
from dcm.report.study.averages import averaged, comparable
from dcm.report.study.view import StudyView

_MAX_PANELS = 20
_MAX_COLUMNS = 5
_SIZES = ("seconds", "iterations", "_rmse", "_bias")  # These measures may span orders of magnitude.
_TROUBLE = 0.05  # A point is hollow if at least this share of its fits failed or did not converge.


class YScale(NamedTuple):
    """This says whether a chart's y axis is logarithmic, and whether all its panels share it."""

    is_log: bool = False
    is_shared: bool = True


class _Layout(NamedTuple):
    """This names the study's factor along a chart's x axis, those that make its panels, and those averaged over."""

    across: str | None
    facets: list[str]
    left_out: list[str]


def summary_chart(view: StudyView, rows: pd.DataFrame, title: str, reference: float | None = None) -> tuple[Chart, str]:
    """Give a chart of one measure across a study's conditions, and the sentences that say how to read it.

    A dashed line is drawn at `reference`, such as 0 for differences or 0.95 for coverage.
    """
    layout = _layout(view, rows)
    kept = comparable(rows, layout.facets, [*filter(None, [layout.across]), "series"], layout.left_out)
    is_share = reference != 0 and view.describe(rows["metric"].iloc[0]).meaning.startswith("share of")
    points = _points(view, kept, layout, is_share)
    y_scale = choose_y_scale(points, rows["metric"].iloc[0]) if reference is None else YScale()
    notes = ["Bars are 95% Monte Carlo intervals."]
    if kept["mcse"].isna().any():
        notes.append("A point without a bar may have too few replications for one.")
    if points["hollow"].any():
        notes.append(f"Hollow points: {_TROUBLE:.0%} or more of the fits failed or did not converge.")
    if layout.left_out:
        notes.append(f"Averaged over {', '.join(view.names[factor] for factor in layout.left_out)}.")
    if len(kept) < len(rows):
        notes.append("A panel leaves out the conditions that only some of its points have.")
    if not y_scale.is_shared:
        notes.append("Each panel has its own scale.")
    return _draw(view, points, layout, y_scale, title, reference), " ".join(notes)


def by_influence(rows: pd.DataFrame, factors: list[str]) -> list[str]:
    """Sort a study's factors by how much the estimators' results in `rows` vary between their levels, most first."""
    spread = {f: rows.groupby(["series", f])["value"].mean().groupby("series").std().mean() for f in factors}
    return sorted(factors, key=lambda factor: -np.nan_to_num(spread[factor]))


def by_panel(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split a chart's data into a frame for each panel, by the column `panel` and in order of appearance."""
    return dict(list(frame.groupby("panel", sort=False)))


def series_styles(view: StudyView, frame: pd.DataFrame, joined: bool = False) -> dict[str, SeriesStyle]:
    """Give the colour and mark of each estimator in the frame's column `series`. They are the same in every chart.

    Under `joined`, a line connects each estimator's marks.
    """
    present = set(frame["series"])
    return {name: series_style(index, joined) for index, name in enumerate(view.series) if name in present}


def columns_for(view: StudyView, facets: list[str]) -> int:
    """Choose how many panels a chart has in a row, so that the levels of the last factors in `facets` line up."""
    sizes = [len(view.levels[factor]) for factor in facets]
    fitting = [prod(sizes[start:]) for start in range(len(sizes)) if prod(sizes[start:]) <= _MAX_COLUMNS]
    return max(fitting) if fitting and max(fitting) >= min(3, ceil(prod(sizes) / 4)) else 4


def choose_y_scale(frame: pd.DataFrame, metric: str) -> YScale:
    """Decide from the values in the column `y` whether a chart's y axis is logarithmic, and whether panels share it.

    Panels whose values lie far apart each get their own.
    """
    y = frame["y"]
    is_wide = metric.endswith(_SIZES) and 0 < 30 * y.min() < y.max()
    position = np.log(y) if is_wide else y
    within = position.groupby(frame["panel"]).agg(np.ptp).median()
    are_far_apart = not metric.endswith("_rate") and np.ptp(position) > 8 * within > 0
    return YScale(is_log=bool(is_wide and not are_far_apart), is_shared=not are_far_apart)


def _layout(view: StudyView, rows: pd.DataFrame) -> _Layout:
    if not view.factors:
        return _Layout(None, [], [])
    size = {factor: len(view.levels[factor]) for factor in view.factors}

    def suits_axis(factor: str) -> tuple[Any, ...]:
        return factor in view.numbers, size[factor], view.keys[factor] == "n"

    # Stopping rules share their data sets, so they cannot be averaged as conditions are.
    across = max(view.rules or view.factors, key=suits_axis)
    kept = [factor for factor in view.rules if factor != across]
    others = [factor for factor in view.design_factors if factor != across]
    if prod(size[factor] for factor in kept + others) > _MAX_PANELS:
        others = by_influence(rows, others)
    for factor in others:
        if prod(size[each] for each in kept) * size[factor] <= _MAX_PANELS:
            kept.append(factor)
    facets = [factor for factor in view.factors if factor in kept]
    return _Layout(across, facets, [factor for factor in view.factors if factor not in (across, *kept)])


def _points(view: StudyView, rows: pd.DataFrame, layout: _Layout, is_share: bool) -> pd.DataFrame:
    """Give a row for each point of a chart, with its panel, x level, mean and 95% Monte Carlo interval.

    With `is_share` the measure is a proportion, and the interval is kept within 0 and 1.
    """
    shown = [*layout.facets, *filter(None, [layout.across])]
    means = averaged(rows, [*shown, "series"]).sort_values(shown, kind="stable")
    margin = (scipy.special.stdtrit(means["freedom"], 0.975) * means["mcse"]).fillna(0)
    low, high = means["value"] - margin, means["value"] + margin
    if is_share:
        low, high = low.clip(lower=0), high.clip(upper=1)
    return pd.DataFrame(
        {
            "panel": view.places(means, layout.facets),
            "level": means[layout.across] if layout.across else means["series"].map(view.series.index),
            "series": means["series"],
            "y": means["value"],
            "low": low,
            "high": high,
            "hollow": means["failed"] + means["unconverged"] >= _TROUBLE,
        }
    )


@as_chart
def _draw(
    view: StudyView, points: pd.DataFrame, layout: _Layout, y_scale: YScale, title: str, reference: float | None
) -> Figure:
    across = layout.across
    names = view.levels[across] if across else view.series
    order = np.argsort(view.numbers[across], kind="stable") if across in view.numbers else np.arange(len(names))
    is_joined = across in view.numbers
    parts, styles = by_panel(points), series_styles(view, points, is_joined)
    grid = PanelGrid(list(parts), columns_for(view, layout.facets), share_y=y_scale.is_shared)
    grid.name_columns(grid.axes[0], [names[level] for level in order])
    if y_scale.is_log:
        marks.show_logarithmic(grid.axes[0], "y", points["y"])
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        if reference is not None:
            marks.add_level(axes, reference)
        for index, (name, style) in enumerate(styles.items()):
            # A level without a value stays in the series, so that a line breaks there and does not pass through it.
            series = part[part["series"] == name].set_index("level").reindex(order)
            x = np.arange(len(order), dtype=float)
            if across and not is_joined:
                x += min(0.15 * len(styles), 0.7) * ((index + 0.5) / len(styles) - 0.5)
            # Joined points are never moved sideways, since a sloping line would then seem higher or lower than it is.
            # Later marks are smaller, so that equal values stay visible on top of each other.
            size = MARK_SIZE * (1.2 - 0.4 * index / max(len(styles) - 1, 1)) if is_joined else MARK_SIZE
            _add_series(axes, x, series, name, style, size)
    if y_scale.is_log:
        grid.axes[0].set_ylim(max(points["low"].min(), points["y"].min() / 3) / 1.2, 1.2 * points["high"].max())
    x_title, legend = (view.names[across], styles) if across else ("", {})
    return grid.finish(x_title=x_title, y_title=title, legend=legend)


def _add_series(axes: Axes, x: np.ndarray, series: pd.DataFrame, name: str, style: SeriesStyle, size: float) -> None:
    y, low, high = series[["y", "low", "high"]].to_numpy(float).T
    is_hollow = series["hollow"].eq(True).to_numpy()
    axes.vlines(x, low, high, style.color)
    # The caps show where a bar ends, also where another series' bar lies on top of it.
    axes.plot(np.tile(x, 2), np.append(low, high), color=style.color, marker="_", markersize=size, linestyle="none")
    axes.plot(x, y, **style._asdict(), linewidth=0.7, markersize=size, markevery=~is_hollow, label=name, zorder=3)
    marks.add_marks(axes, x[is_hollow], y[is_hollow], style, size, hollow=True)
