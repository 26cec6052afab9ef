"""Faceted charts of summaries. With too many conditions to draw, the factors that matter least are averaged over."""

from math import ceil, prod
from typing import Any

import numpy as np
import pandas as pd

from dcm.report.charts import COLOURS, Spec, values
from dcm.report.study.view import StudyView, averaged

_MAX_PANELS = 20
_MAX_COLUMNS = 6
_PAGE_WIDTH = 1040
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
    scale, own_scales = y_scale(frame, logarithmic=reference is None)
    if scale.get("type") == "log":
        frame["low"] = frame["low"].clip(lower=frame["y"] / 3)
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
    y = {"field": "y", "type": "quantitative", "scale": scale, "title": None, "axis": y_axis(scale)}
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


def faceted(frame: pd.DataFrame, inner: Spec, title: str, columns: int, own_scales: bool) -> Spec:
    """`inner` once for each value of the column `panel`, in the order of the rows."""
    panels = list(frame["panel"].unique())
    columns = min(columns, len(panels))
    width = min(_PAGE_WIDTH // columns - (58 if own_scales else 22), 420)
    height = 190 if len(panels) == columns else 140 if len(panels) <= 2 * columns else 105
    # Wrapped here, because Vega spends most of its time measuring text if it has to shorten any.
    lines = {panel: _wrapped(panel, (width + 30) // 6) for panel in panels}
    header = {"title": None, "labelFontSize": 11, "labelPadding": 4, "labelExpr": r"split(datum.value, '\n')"}
    order = pd.Index(panels).get_indexer(frame["panel"])
    return {
        "data": values(frame.assign(order=order, panel=frame["panel"].map(lines))),
        "title": {"text": title, "anchor": "start", "fontSize": 13},
        "facet": {"field": "panel", "sort": {"field": "order", "op": "min"}, "header": header},
        "columns": columns,
        "spacing": 12,
        "spec": inner | {"width": width, "height": height},
        "resolve": {"scale": {"y": "independent" if own_scales else "shared"}},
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
    return max(fitting) if fitting and max(fitting) >= min(3, ceil(prod(sizes) / 4)) else 4


def y_scale(frame: pd.DataFrame, logarithmic: bool = True) -> tuple[Spec, bool]:
    """The scale of the column `y`, and whether panels lie so far apart that each needs its own."""
    y = frame["y"]
    if logarithmic and y.min() > 0 and y.max() > 30 * y.min() and (y.max() > 1 or y.max() < 0.5):
        scale, y = {"type": "log", "nice": False, "padding": 8}, np.log(y)
    else:
        scale = {"zero": False}
    panels = y.groupby(frame["panel"])
    within = (panels.max() - panels.min()).median()
    return scale, bool(logarithmic and y.max() - y.min() > 8 * within > 0)


def y_axis(scale: Spec) -> Spec:
    return {"tickCount": 4, "format": ".5~r"} | ({"labelOverlap": "greedy"} if scale.get("type") == "log" else {})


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
