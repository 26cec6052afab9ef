"""Vega-Lite charts in the reports' style, drawn to SVG and PDF with no browser and no network.

Specifications are plain dicts: building them through Altair took longer than drawing them.
"""

import json
from typing import Any

import pandas as pd
import vl_convert

Spec = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255", "#999933"]

_STYLE = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "aria": False,
    "view": {"stroke": None},
    "mark": {"color": COLOURS[0]},
    "range": {"category": COLOURS},
    "axis": {"gridColor": "#eceff2", "domainColor": "#9aa4ad", "tickColor": "#9aa4ad", "titleFontWeight": "normal"},
    "header": {"labelFontWeight": "bold"},
    "legend": {"orient": "top", "title": None, "labelLimit": 0, "symbolOpacity": 1},
    "style": {"guide-label": {"fontSize": 11, "fill": "#333"}, "guide-title": {"fontSize": 12, "fill": "#333"}},
}


def values(frame: pd.DataFrame) -> Spec:
    """A specification's `data`. Keep users' text in cells: Vega reads dots and brackets in column names as paths."""
    return {"values": json.loads(frame.to_json(orient="records", double_precision=12))}


def to_svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg({"config": _STYLE} | spec, allowed_base_urls=[])


def to_pdf(svg: str) -> bytes:
    return vl_convert.svg_to_pdf(svg)
