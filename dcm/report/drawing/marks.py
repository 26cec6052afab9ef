"""This module draws marks, bars and scales for several charts. Many things of a kind become one matplotlib artist."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter

from dcm.report.drawing.styles import MARK_SIZE, REFERENCE_LINE, WHITE, SeriesStyle

_BAR_COLOUR = "#7fb8e0"
_BAR_THICKNESS = 0.72
_LEAST_LOGARITHMIC_RATIO = 5


def add_marks(axes: Axes, x: Any, y: Any, style: SeriesStyle, size: float = MARK_SIZE, hollow: bool = False) -> None:
    """Draw the style's mark at each point, without a line. A `hollow` mark is white inside."""
    if len(x):
        face = WHITE if hollow else style.color
        # A mark at the very end of a scale, such as a probability of 1, is drawn whole.
        axes.plot(x, y, color=style.color, marker=style.marker, ls="none", ms=size, mfc=face, clip_on=False, zorder=3)


def add_bars(axes: Axes, lengths: Any, horizontal: bool = False) -> None:
    """Draw bars from 0 to each finite length, at the places 0, 1, 2 and so on."""
    half = _BAR_THICKNESS / 2
    corners = np.array(
        [
            [(place - half, 0), (place - half, length), (place + half, length), (place + half, 0)]
            for place, length in enumerate(lengths)
            if np.isfinite(length)
        ]
    ).reshape(-1, 4, 2)
    bars = PolyCollection(list(corners[..., ::-1] if horizontal else corners), facecolors=_BAR_COLOUR, linewidths=0)
    axes.add_collection(bars, autolim=False)


def add_level(axes: Axes, y: float) -> None:
    """Draw a dashed line across the panel, at a value that the others are compared with."""
    axes.axhline(y, **REFERENCE_LINE._asdict(), linewidth=0.7, zorder=1)


def show_probabilities(axes: Axes, side: str, top: float = 1) -> None:
    """Let the axis on this side, "x" or "y", run from 0 to `top`, with ticks at 0, 0.5 and 1."""
    axes.set(**{f"{side}lim": (0, top)})
    getattr(axes, f"{side}axis").set_ticks([0, 0.5, 1], ["0", "0.5", "1"])


def show_percentages(axes: Axes) -> None:
    """Let the x axis run from 0% to 100%."""
    axes.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def show_whole_numbers(axis: Axis) -> None:
    """Put this axis's ticks at whole numbers only."""
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def show_logarithmic(axes: Axes, side: str, values: Any) -> None:
    """Give the axis on this side, "x" or "y", a log scale, unless these positive values span too little to need one."""
    ratio = np.max(values) / np.min(values)
    if ratio < _LEAST_LOGARITHMIC_RATIO:
        return
    axes.set(**{f"{side}scale": "log"})
    axis = getattr(axes, f"{side}axis")
    axis.set_major_locator(LogLocator(subs=(1,) if ratio > 100 else (1, 3) if ratio > 20 else (1, 2, 5), numticks=6))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())
