"""This module draws heat maps, with each cell's number where there is room for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import NAMES_SHARE, ONE_COLUMN, TWO_COLUMNS, PanelGrid
from dcm.report.drawing.styles import FONT_SIZE, INK, WHITE
from dcm.report.drawing.text_sizes import text_width

_BLUE, _PALE, _RED = "#2166ac", "#f4f4f4", "#b2182b"
_SMALLEST_FONT = 5.5
_MOST_VECTOR_CELLS = 2000  # A larger map is drawn as an image, which keeps its files small.
_KEY_WIDTH, _KEY_HEIGHT, _KEY_ROOM = 110, 5, 20


@as_chart
def heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    values: np.ndarray,
    limit: float,
    digits: int = 2,
    signed: bool = True,
    least: float = 0,
) -> Figure:
    """Draw a heat map of the finite entries of `values`, with these names for its `rows` and `columns`.

    A `signed` map runs from blue at -`limit` to red at `limit`, and any other from pale at 0 to blue at `limit`.
    Entries that are smaller than `least` get no number.
    """
    names = min(max(text_width(str(name)) for name in rows), NAMES_SHARE * TWO_COLUMNS) + 20
    width = min(max(names + 34 * len(columns), (names - 19) / NAMES_SHARE, 0.75 * ONE_COLUMN), TWO_COLUMNS)
    cell_width = (width - names) / len(columns)
    cell_height = min(cell_width, 24 if len(rows) < 12 else 15)
    grid = PanelGrid(width=width)
    (axes,) = grid.axes
    is_image, lowest = values.size > _MOST_VECTOR_CELLS, -limit if signed else 0
    cells = axes.pcolormesh(
        np.arange(len(columns) + 1) - 0.5,
        np.arange(len(rows) + 1) - 0.5,
        np.ma.masked_invalid(values),
        cmap=LinearSegmentedColormap.from_list("dcm", [_BLUE, _PALE, _RED] if signed else [_PALE, _BLUE]),
        vmin=lowest,
        vmax=limit,
        edgecolors="none" if is_image else WHITE,
        linewidth=0.4,
        rasterized=is_image,
    )
    axes.spines[:].set_visible(False)
    grid.name_columns(axes, columns)
    grid.name_rows(axes, rows)
    if (size := min(FONT_SIZE, cell_width / 2.3)) >= _SMALLEST_FONT:
        for row, column in np.argwhere(np.abs(values) >= least):
            value = values[row, column]
            colour = WHITE if abs(value) > 0.65 * limit else INK
            axes.text(
                column, row, _short(value, digits), size=size, color=colour, ha="center", va="center", in_layout=False
            )
    # The key is measured in inches from the map's upper left corner.
    to_pixels: Any = axes.transAxes
    from_corner = grid.figure.dpi_scale_trans + ScaledTranslation(0, 1, to_pixels)
    key = axes.inset_axes((0, 5 / 72, min(_KEY_WIDTH, width - names) / 72, _KEY_HEIGHT / 72), transform=from_corner)
    is_exceeded = bool((np.abs(values) > limit).any())
    bar = grid.figure.colorbar(
        cells, key, location="top", ticks=[lowest, (lowest + limit) / 2, limit], extend="both" if is_exceeded else None
    )
    key.spines[:].set_visible(False)
    bar.set_ticklabels([f"{tick:g}".replace("-", "−") for tick in bar.get_ticks()])
    return grid.finish(height=len(rows) * cell_height, headroom=_KEY_ROOM)


def _short(value: float, digits: int) -> str:
    """Write a number briefly enough for a square of a heat map, such as ".25" for 0.25 and "1" for 1.00."""
    text = f"{value:z.{digits}f}".replace("-", "−")
    return "1" if text == "1.00" else text.replace("0.", ".") if abs(value) < 1 else text
