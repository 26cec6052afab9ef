"""The charts of one fit, as Vega-Lite specifications."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from dcm.errors import InputError
from dcm.report.charts import COLOURS, Spec, to_pdf, to_svg, values
from dcm.writing import write_atomically

LONGEST_VECTOR_LABEL = 8
_UNIT = {"domain": [0, 1]}
_PANEL_HEADER = {"title": None, "labelFontSize": 11, "labelPadding": 3, "labelLimit": 140}


@dataclass(frozen=True, repr=False)
class Figure:
    """A chart that shows itself in a notebook."""

    spec: Spec

    def _repr_svg_(self) -> str:
        return to_svg(self.spec)

    def save(self, path: str | Path) -> None:
        path = Path(path)
        if path.suffix.lower() not in (".svg", ".pdf"):
            raise InputError(f"{path}: a figure is saved as .svg or .pdf.")
        svg = to_svg(self.spec)
        with write_atomically(path) as temporary:
            temporary.write_bytes(to_pdf(svg) if path.suffix.lower() == ".pdf" else svg.encode())


def _names(field: str, **more: object) -> Spec:
    """A channel of names, in the data's order."""
    return {"field": field, "type": "nominal", "sort": None, "title": None} | more


def _numbers(field: str, title: str | None, **more: object) -> Spec:
    return {"field": field, "type": "quantitative", "title": title} | more


def _panels(frame: pd.DataFrame, by: str, panel: Spec, columns: int, independent: str) -> Spec:
    return {
        "data": values(frame),
        "facet": _names(by, sort=list(dict.fromkeys(frame[by])), header=_PANEL_HEADER),
        "columns": columns,
        "spacing": 14,
        "spec": panel,
        "resolve": {"scale": {independent: "independent"}},
    }


def mastery_rates(frame: pd.DataFrame) -> Spec:
    """Columns: attribute, group, rate, and perhaps lower and upper."""
    several = frame["group"].nunique() > 1
    encoding = {"y": _names("attribute"), "x": _numbers("rate", "Share who master it", scale=_UNIT)}
    layers: list[Spec] = [{"mark": "bar", "encoding": {"color": _names("group")} if several else {}}]
    if several:
        encoding["yOffset"] = _names("group")
    if "lower" in frame:
        limits = {"x": {"field": "lower"}, "x2": {"field": "upper"}}
        layers.append({"mark": {"type": "rule", "color": "#222"}, "encoding": limits})
    step = 10 if several else 22 if len(frame) < 16 else 14
    return {"data": values(frame), "layer": layers, "width": 480, "height": {"step": step}, "encoding": encoding}


def heat_map(names: tuple[str, ...], matrix: np.ndarray, title: str, limit: float) -> Spec:
    """The finite entries of a symmetric matrix, off its diagonal."""
    rows, columns = np.nonzero(np.isfinite(matrix) & ~np.eye(len(names), dtype=bool))
    labels = np.array(names, dtype=object)
    frame = pd.DataFrame({"row": labels[rows], "column": labels[columns], "value": matrix[rows, columns].round(3)})
    step = min(34, 600 / len(names))
    axis = {"labelFontSize": min(11, max(step - 1, 8)), "labelOverlap": True, "ticks": False, "domain": False}
    place = {"scale": {"domain": list(names)}, "axis": axis}
    scale = {"scheme": "redblue", "reverse": True, "domain": [-limit, limit], "clamp": True}
    colour = _numbers("value", title, scale=scale, legend={"orient": "right", "title": title})
    return {
        "data": values(frame),
        "mark": "rect",
        "width": {"step": step},
        "height": {"step": step},
        "encoding": {"x": _names("column", **place), "y": _names("row", **place), "color": colour},
    }


def item_ranges(frame: pd.DataFrame) -> Spec:
    """Columns: item, guess, slip. Long tests stand in several columns."""
    n_columns = min(-(-len(frame) // 15), 4)
    ends = frame.assign(none=frame["guess"], all=1 - frame["slip"])[["item", "none", "all"]]
    x: Spec = {"title": "Success probability", "scale": _UNIT, "axis": {"tickCount": 5}}
    layers: list[Spec] = [
        {"mark": {"type": "rule", "color": "#9aa4ad"}, "encoding": {"x": _numbers("none", **x), "x2": {"field": "all"}}}
    ]
    for end, label in (("all", "All required attributes"), ("none", "None of them")):
        encoding = {"x": _numbers(end, **x), "color": {"datum": label}}
        layers.append({"mark": {"type": "circle", "size": 55, "opacity": 1}, "encoding": encoding})
    panel = {"width": min(480, 900 // n_columns - 70), "height": {"step": 15}, "layer": layers}
    parts = np.array_split(np.arange(len(ends)), n_columns)
    return {"hconcat": [panel | {"data": values(ends.iloc[part]), "encoding": {"y": _names("item")}} for part in parts]}


def item_profiles(frame: pd.DataFrame) -> Spec:
    """Columns: item, group, estimate, and perhaps lower and upper."""
    frame = frame.assign(mastered=frame["group"].str.count("1"), place=pd.factorize(frame["item"])[0])
    frame = frame.sort_values(["place", "mastered", "group"], ascending=[True, True, False])
    layers: list[Spec] = [
        {"mark": {"type": "bar", "color": COLOURS[5]}, "encoding": {"y": _numbers("estimate", None, scale=_UNIT)}}
    ]
    if "lower" in frame:
        limits = {"y": _numbers("lower", None), "y2": {"field": "upper"}}
        layers.append({"mark": {"type": "rule", "color": "#222"}, "encoding": limits})
    x = _names("group", axis={"labelFontSize": 9, "labelOverlap": True})
    return _panels(frame, "item", {"width": 140, "height": 90, "encoding": {"x": x}, "layer": layers}, 6, "x")


def mesa(tried: pd.DataFrame, threshold: float) -> Spec:
    """Per item, the best q-vector of each size and the item's own, by rising PVAF."""
    frame = tried[tried["current"] | ~tried.duplicated(["item", "n_attributes"], keep="last")]
    if len(frame["q"].iloc[0]) > LONGEST_VECTOR_LABEL:
        frame = frame.assign(q=[",".join(str(k + 1) for k, bit in enumerate(q) if bit == "1") for q in frame["q"]])
    frame = frame.assign(kind=np.where(frame["current"], "Present q-vector", "Best of its size"))
    point = {"x": _names("q", axis={"labelAngle": -45}), "y": _numbers("pvaf", "PVAF", scale=_UNIT)}
    kinds = _names("kind", scale={"domain": ["Best of its size", "Present q-vector"]})
    layers = [
        {"mark": {"type": "rule", "strokeDash": [3, 3], "color": "#9aa4ad"}, "encoding": {"y": {"datum": threshold}}},
        {"mark": "line", "encoding": point},
        {"mark": {"type": "circle", "size": 60, "opacity": 1}, "encoding": point | {"color": kinds}},
    ]
    return _panels(frame, "item", {"width": 135, "height": 100, "layer": layers}, 6, "x")


def traces(frame: pd.DataFrame) -> Spec:
    """Columns: parameter, chain, iteration, value."""
    encoding = {
        "x": _numbers("iteration", "Iteration"),
        "y": _numbers("value", None, scale={"zero": False}),
        "color": _names("chain", legend=None),
    }
    panel = {"width": 270, "height": 90, "mark": {"type": "line", "strokeWidth": 0.8}, "encoding": encoding}
    return _panels(frame, "parameter", panel, 3, "y")
