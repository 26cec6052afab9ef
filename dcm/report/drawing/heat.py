"""Heat maps, with each cell's number where there is room for it."""

from collections.abc import Sequence

import numpy as np

from dcm.report.drawing.chart import ONE_COLUMN, TWO_COLUMNS, Chart
from dcm.report.drawing.grid import NAMES_SHARE, Axes, grid
from dcm.report.drawing.scales import named
from dcm.report.drawing.shapes import FONT_SIZE, INK, WHITE, Marks, text_width
from dcm.report.drawing.styles import SQUARE, Style

_BLUE, _PALE, _RED = np.array([[33, 102, 172], [244, 244, 244], [178, 24, 43]])
_SHADES = 8  # on each side of 0
_SMALLEST_FONT = 5.5


def heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    values: np.ndarray,
    limit: float,
    digits: int = 2,
    signed: bool = True,
    least: float = 0,
) -> Chart:
    """The finite entries of (rows, columns), from blue at -`limit` to red. If not `signed`, `limit` is blue.

    Entries under `least` in size get no number.
    """
    sign = 1 if signed else -1
    shades = [-_SHADES, -_SHADES // 2, 0, _SHADES // 2, _SHADES][0 if signed else 2 :]
    legend = {
        f"{limit * shade / _SHADES:g}".replace("-", "−"): Style(_colour(sign * shade), 1.5 * SQUARE) for shade in shades
    }
    names = min(max(map(text_width, rows)), NAMES_SHARE * TWO_COLUMNS) + 18
    width = min(max(names + 34 * len(columns), (names - 17) / NAMES_SHARE, ONE_COLUMN * 0.75), TWO_COLUMNS)
    height = len(rows) * min((width - names) / len(columns), 24 if len(rows) < 12 else 15)
    chart, (panel,) = grid(
        [Axes(named(columns), named(rows, downward=True))], legend=legend, width=width, height=height
    )
    row, column = np.nonzero(np.isfinite(values))
    places, numbers = panel.points(column, row), values[row, column]
    cell = np.array([panel.width / len(columns), panel.height / len(rows)])
    shade_of = np.rint(np.clip(numbers / limit, -1, 1) * _SHADES).astype(int)
    for shade in np.unique(shade_of):
        chart.shapes.append(Marks(places[shade_of == shade], 0.48 * cell * SQUARE, _colour(sign * shade)))
    if (size := min(FONT_SIZE, cell[0] / 2.3)) >= _SMALLEST_FONT:
        shown = (part[np.abs(numbers) >= least].tolist() for part in (places, numbers, shade_of))
        for (x, y), number, shade in zip(*shown, strict=True):
            text = f"{number:z.{digits}f}".replace("-", "−" if size == FONT_SIZE else "-")
            text = text.replace("0.", ".") if abs(number) < 1 else text
            text = "1" if text == "1.00" else text
            chart.label(x, y, text, size=size, colour=WHITE if abs(shade) > 0.65 * _SHADES else INK)
    return chart


def _colour(shade: int) -> str:
    mixed = _PALE + abs(shade) / _SHADES * ((_RED if shade > 0 else _BLUE) - _PALE)
    return "#" + bytes(mixed.round().astype(np.uint8)).hex()
