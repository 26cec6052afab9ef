"""Faceted charts of summaries. With too many conditions to draw, the factors that matter least are averaged over."""

from math import ceil, prod
from typing import Any

import numpy as np
import pandas as pd

from dcm.report.charts import COLOURS, Spec, values
from dcm.report.study.view import StudyView, averaged
from dcm.study.measures.catalogue import OWN_TOPIC, describe

_MAX_PANELS = 20
_MAX_COLUMNS = 6
_PAGE_WIDTH = 1040
_SIZES = ("seconds", "iterations", "_rmse", "_bias")  # measures that may span orders of magnitude
_TROUBLE = 0.05  # share of failed or unconverged fits from which a point is hollow


def by_influence(rows: pd.DataFrame, factors: list[str]) -> list[str]:
    """The factors, first those along which an estimator's values move most."""
    spread = {f: rows.groupby(["series", f])["value"].mean().groupby("series").std().mean() for f in factors}
    return sorted(factors, key=lambda factor: -np.nan_to_num(spread[factor]))


def summary_chart(view: StudyView, rows: pd.DataFrame, title: str, reference: float | None = None) -> tuple[Spec, str]:
    """A chart of one measure, and the sentences that say how to read it."""
    across, facets, left_out = _layout(view, rows)
    shown = [*facets, *([across] if across else [])]
    points = averaged(rows.assign(whole=0), ["whole", *shown, "series"]).sort_values(shown or "whole", kind="stable")
    # An estimator that lacks some conditions of a point would be compared on easier or harder data.
    points = points[points["conditions"] == points.groupby(["whole", *shown])["conditions"].transform("max")]
    margin = 1.96 * points["mcse"].fillna(0)
    frame = pd.DataFrame(
        {
            "panel": view.places(points, facets),
            "x": np.array(view.levels[across])[points[across]] if across else points["series"],
            "series": points["series"],
            "y": points["value"],
            "low": points["value"] - margin,
            "high": points["value"] + margin,
            "hollow": points["failed"] + points["unconverged"] >= _TROUBLE,
        }
    )
    y, own_scales = y_scale(frame, rows["metric"].iloc[0], adaptive=reference is None)
    if y["scale"].get("type") == "log":
        frame["low"] = frame["low"].clip(lower=frame["y"] / 3)
    elif reference != 0 and describe(rows["metric"].iloc[0]).topic != OWN_TOPIC and frame["y"].between(0, 1).all():
        frame[["low", "high"]] = frame[["low", "high"]].clip(0, 1 if frame["y"].max() == 1 and reference != 1 else None)
    levels = view.levels[across] if across else view.series
    place = {
        "x": {
            "field": "x",
            "type": "ordinal",
            "scale": {"domain": levels, "type": "band", "paddingInner": 0.55, "paddingOuter": 0.3},
            "title": view.names[across] if across else None,
            "axis": {"labelAngle": 0 if sum(map(len, levels)) < 22 else -35},
        },
        "color": colour(view, frame),
    }
    if across:
        place["xOffset"] = {"field": "series", "scale": {"domain": place["color"]["scale"]["domain"]}}
    layers = [
        {
            "mark": {"type": "rule", "strokeWidth": 1.3},
            "encoding": place | {"y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        {"mark": {"type": "point", "filled": True, "size": 38, "opacity": 1}, "encoding": place | {"y": y}},
    ]
    notes = ["Bars are ±1.96 Monte Carlo SEs."]
    if across and (across in view.rules or all(map(_is_number, levels))):
        layers.insert(0, {"mark": {"type": "line", "strokeWidth": 1, "opacity": 0.55}, "encoding": place | {"y": y}})
    if frame["hollow"].any():
        hole = {"type": "circle", "size": 15, "opacity": 1}
        encoding = place | {"y": y, "color": {"value": "white"}}
        layers.append({"transform": [{"filter": "datum.hollow"}], "mark": hole, "encoding": encoding})
        notes.append(f"Hollow points: {_TROUBLE:.0%} or more of the fits failed or did not converge.")
    if reference is not None:
        line = {"type": "rule", "color": "#777", "strokeDash": [4, 3]}
        once = [{"aggregate": [{"op": "count", "as": "rows"}]}]
        layers.insert(
            0,
            {
                "transform": once,
                "mark": line,
                "encoding": {"y": {"datum": reference, "type": "quantitative", "axis": y["axis"]}},
            },
        )
    if left_out:
        notes.append(f"Averaged over {', '.join(view.names[factor] for factor in left_out)}.")
    if own_scales:
        notes.append("Each panel has its own scale.")
    return faceted(frame, {"layer": layers}, title, columns_for(view, facets), own_scales), " ".join(notes)


def faceted(frame: pd.DataFrame, inner: Spec, title: str, columns: int, own_scales: bool, own_x: bool = False) -> Spec:
    """`inner` once for each value of the column `panel`, in the order of the rows."""
    panels = list(frame["panel"].unique())
    columns = min(columns, len(panels))
    gap = 60 if own_scales else 20
    width = min((_PAGE_WIDTH - 60 + gap) // columns - gap, 420)
    height = 190 if len(panels) == columns else 140 if len(panels) <= 2 * columns else 105
    # Wrapped here, because Vega spends most of its time measuring text if it has to shorten any.
    lines = {panel: _wrapped(panel, (width + gap - 10) // 6) for panel in panels}
    header = {"title": None, "labelFontSize": 11, "labelPadding": 6, "labelExpr": r"split(datum.value, '\n')"}
    most_lines = max(text.count("\n") for text in lines.values()) + 1
    order = pd.Index(panels).get_indexer(frame["panel"])
    return {
        "data": values(frame.assign(order=order, panel=frame["panel"].map(lines))),
        "title": {"text": title, "anchor": "start", "fontSize": 13},
        "facet": {"field": "panel", "sort": {"field": "order", "op": "min"}, "header": header},
        "columns": columns,
        # With its own axes in each panel, Vega's layout would shift panels by the size of their labels.
        "bounds": "flush",
        "spacing": {"column": gap, "row": 18 + 13 * most_lines + 16 * own_x},
        "spec": inner | {"width": width, "height": height},
        "resolve": {"scale": {axis: "independent" for axis, own in (("x", own_x), ("y", own_scales)) if own}},
    }


def colour(view: StudyView, frame: pd.DataFrame) -> Spec:
    """An estimator has the same colour in every chart."""
    present = set(frame["series"])
    shown = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(view.series) if name in present}
    return {"field": "series", "type": "nominal", "scale": {"domain": list(shown), "range": list(shown.values())}}


def columns_for(view: StudyView, facets: list[str]) -> int:
    """As many columns as make the last factors line up from row to row."""
    sizes = [len(view.levels[factor]) for factor in facets]
    fitting = [prod(sizes[start:]) for start in range(len(sizes)) if prod(sizes[start:]) <= _MAX_COLUMNS]
    if prod(sizes) > _MAX_PANELS:
        return _MAX_COLUMNS
    return max(fitting) if fitting and max(fitting) >= min(3, ceil(prod(sizes) / 4)) else 4


def y_scale(frame: pd.DataFrame, metric: str, adaptive: bool = True) -> tuple[Spec, bool]:
    """The encoding of the column `y`, and whether panels lie so far apart that each needs its own scale."""
    y = frame["y"]
    is_wide = adaptive and metric.endswith(_SIZES) and 0 < 30 * y.min() < y.max()
    position = np.log(y) if is_wide else y
    within = position.groupby(frame["panel"]).agg(np.ptp).median()
    own_scales = bool(adaptive and not metric.endswith("_rate") and np.ptp(position) > 8 * within > 0)
    if is_wide and not own_scales:
        return logarithmic("y", y) | {"title": None}, False
    axis = {"tickCount": 4, "format": ".7~r", "grid": True}
    return {"field": "y", "type": "quantitative", "scale": {"zero": False}, "title": None, "axis": axis}, own_scales


def logarithmic(field: str, numbers: pd.Series) -> Spec:
    """Vega's own ticks on a log scale crowd a small panel. A narrow range needs no such scale."""
    low, high = np.log10([numbers.min(), numbers.max()])
    if high - low < 0.6:
        return {"field": field, "type": "quantitative", "scale": {"zero": False}, "axis": {"tickCount": 4}}
    steps = (1,) if high - low > 2 else (1, 3) if high - low > 1.3 else (1, 2, 5)
    ticks = [step * 10.0**power for power in range(int(low) - 1, int(high) + 2) for step in steps]
    scale = {"type": "log", "nice": False, "padding": 10}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": {"values": ticks, "format": ".2~r"}}


def _layout(view: StudyView, rows: pd.DataFrame) -> tuple[str | None, list[str], list[str]]:
    """The factor along the x axis, those that make the panels, and those averaged over."""
    if not view.factors:
        return None, [], []
    size = {factor: len(view.levels[factor]) for factor in view.factors}

    def suits_axis(factor: str) -> tuple[Any, ...]:
        return all(map(_is_number, view.levels[factor])), size[factor], view.names[factor] == "n"

    # Stopping rules share their data sets, so they cannot be averaged as conditions are.
    across = max(view.rules or view.factors, key=suits_axis)
    kept = [factor for factor in view.rules if factor != across]
    others = [factor for factor in view.design_factors if factor != across]
    if prod(size[factor] for factor in kept + others) > _MAX_PANELS:
        others = by_influence(rows, others)
    for factor in others:
        if prod(size[each] for each in kept) * size[factor] <= _MAX_PANELS:
            kept.append(factor)
    return across, [f for f in view.factors if f in kept], [f for f in view.factors if f not in (across, *kept)]


def _wrapped(place: str, length: int) -> str:
    lines: list[str] = []
    for part in place.split(", "):
        if lines and len(lines[-1]) + len(part) + 2 <= length:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return "\n".join(lines)


def _is_number(label: str) -> bool:
    try:
        float(label)
    except ValueError:
        return False
    return True
