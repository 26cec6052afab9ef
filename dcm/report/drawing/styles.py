"""This module sets how charts look. Series differ in colour, marks and dashes, so that they can be read in grey."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.font_manager import fontManager

INK, GREY, FAINT, WHITE = "#222222", "#8c959d", "#e4e8eb", "#ffffff"
# These are Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
COLOURS = ("#005a9c", "#E69F00", "#009E73", "#222222", "#CC79A7", "#D55E00", "#56B4E9", "#882255", "#999933")
FONT_SIZE = 8.0  # All lengths in this package are in points.
LINE_HEIGHT = FONT_SIZE + 2.5
MARK_SIZE = 4.4

_MARKERS = ("o", "s", "^", "D", "v", "*", "X", "<")
_DASHES = ("solid", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2.2, 2.2)))
_FONTS = (
    *("Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"),
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Hiragino Sans", "Arial Unicode MS", "Droid Sans Fallback"),
)
_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # A $ in a user's name is a dollar sign.
    "svg.fonttype": "none",  # The text of a page's charts can then be searched and copied.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "font.size": FONT_SIZE,
    "figure.labelsize": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.xmargin": 0.06,
    "axes.ymargin": 0.06,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 9),
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "lines.linewidth": 0.8,
    "lines.markersize": MARK_SIZE,
    "lines.markeredgewidth": 0.7,
    "lines.scale_dashes": False,
    "legend.frameon": False,
    "legend.borderpad": 0.2,
    "legend.borderaxespad": 0.1,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.minor.size", "ytick.minor.size"), 0),
}


class SeriesStyle(NamedTuple):
    """This is the look of one data series, as keywords of matplotlib's lines. "none" means no marks, or no line."""

    color: str
    marker: str = "none"
    linestyle: Any = "none"


REFERENCE_LINE = SeriesStyle(GREY, linestyle=(0, (3, 2)))


def series_style(index: int, joined: bool = False) -> SeriesStyle:
    """Give the style of the series with this number. A series that is `joined` has a line through its marks."""
    dashes = _DASHES[index % len(_DASHES)] if joined else "none"
    return SeriesStyle(COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)], dashes)


@contextmanager
def chart_settings(**further: Any) -> Iterator[None]:
    """Use our matplotlib settings within the block. The user's own settings neither count nor change."""
    settings = _SETTINGS | {"font.family": [*installed_fonts(), "sans-serif"]} | further
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # A letter that no installed font has is drawn as a box in PDF and PNG, and by the browser in a page.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@cache
def installed_fonts() -> tuple[str, ...]:
    """List those of our fonts that are installed. The later ones supply the letters that the first one lacks."""
    installed = {font.name for font in fontManager.ttflist}
    return tuple(name for name in _FONTS if name in installed)
