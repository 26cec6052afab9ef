"""Panels in rows and columns, with their axes and one legend. Margins come from the labels, in a single pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from dcm.report.drawing.chart import ONE_COLUMN, TWO_COLUMNS, Chart
from dcm.report.drawing.scales import Scale
from dcm.report.drawing.shapes import FAINT, FONT_SIZE, GREY, INK, WHITE, Marks, Strokes, text_width
from dcm.report.drawing.styles import Style

LINE = FONT_SIZE + 2.5  # the height of a line of text
_GAP = 9.0
_RIGHT = 14.0  # room for half of the last label
_MOST_TITLE_LINES = 5
_MARK = 2.3
_LONGEST_SLANTED = 130.0
NAMES_SHARE = 0.36  # of a chart's width, at most


class Axes(NamedTuple):
    """What a panel is to show. Its title is broken at commas if need be, and then between words."""

    x: Scale
    y: Scale
    title: str = ""


@dataclass(frozen=True)
class Panel:
    """Takes the data's values. Those that are not finite are left out."""

    chart: Chart
    axes: Axes
    left: float
    top: float
    width: float
    height: float

    def points(self, x: Any, y: Any) -> np.ndarray:
        across, down = self.axes.x.share(x) * self.width, (1 - self.axes.y.share(y)) * self.height
        return np.stack(np.broadcast_arrays(self.left + across, self.top + down), axis=-1).reshape(-1, 2)

    def line(self, x: Any, y: Any, colour: str, width: float = 0.8, dashes: tuple[float, ...] = ()) -> None:
        if len(points := _finite(self.points(x, y))) > 1:
            self.chart.shapes.append(Strokes([points], colour, width, dashes))

    def segments(self, starts: tuple[Any, Any], ends: tuple[Any, Any], colour: str = INK, width: float = 0.8) -> None:
        """From each (x, y) of `starts` to that of `ends`."""
        if len(lines := _finite(np.stack([self.points(*starts), self.points(*ends)], axis=1))):
            self.chart.shapes.append(Strokes(list(lines), colour, width))

    def level(self, y: float) -> None:
        self.line([self.axes.x.start, self.axes.x.end], y, GREY, 0.7, (3, 2))

    def marks(self, x: Any, y: Any, style: Style, size: float = _MARK, hollow: bool = False) -> None:
        if style.outline is not None and len(places := _finite(self.points(x, y))):
            self.chart.shapes.append(
                Marks(places, size * style.outline, WHITE if hollow else style.colour, style.colour)
            )


def grid(
    axes: Sequence[Axes],
    columns: int = 1,
    *,
    x_title: str = "",
    y_title: str = "",
    legend: Mapping[str, Style] | None = None,
    width: float | None = None,
    height: float | None = None,
    shape: float = 0.72,
) -> tuple[Chart, list[Panel]]:
    """`width` is the chart's, by default a journal's column or two. A panel's `height` follows from its `shape`."""
    columns = min(columns, len(axes))
    chart = Chart(width or (ONE_COLUMN if columns == 1 else TWO_COLUMNS))
    start = _add_legend(chart, legend or {})
    own_x, own_y = (any(getattr(each, side) != getattr(axes[0], side) for each in axes) for side in "xy")
    y_room = min(max(_widest(each.y) for each in axes), NAMES_SHARE * chart.width / (columns if own_y else 1))
    left, gap = y_room + 6 + (LINE + 2) * bool(y_title), _GAP + (y_room + 4) * own_y + 4 * (not axes[0].x.is_named)
    gap = max(gap, _overhang(axes[0].x) + 4)
    inner = (chart.width - left - _RIGHT - gap * (columns - 1)) / columns
    height = height or min(max(inner * shape, 58), max(150, inner * (shape >= 1)))
    slant = max((_widest(each.x) for each in axes if _is_slanted(each.x, inner)), default=0)
    x_room = min(slant, _LONGEST_SLANTED) + 6 if slant else LINE + 3
    titles = [_wrapped(each.title, inner + _GAP / 2) for each in axes]
    head = LINE * max(map(len, titles)) + 4
    pitch = head + height + (x_room if own_x else 3) + 3
    panels = []
    for index, each in enumerate(axes):
        row, column = divmod(index, columns)
        panel = Panel(chart, each, left + column * (inner + gap), start + head + row * pitch, inner, height)
        for above, text in enumerate(reversed(titles[index])):
            chart.label(panel.left + inner / 2, panel.top - 7 - above * LINE, text, room=inner + _GAP)
        _add_frame(panel)
        if own_x or index + columns >= len(axes):
            _add_x_labels(panel)
        if own_y or column == 0:
            for y, text in _spaced(each.y, height, FONT_SIZE):
                chart.label(panel.left - 4, panel.points(each.x.start, y)[0, 1], text, "right", room=y_room)
        panels.append(panel)
    bottom = panels[-1].top + height
    chart.height = bottom + x_room + (LINE + 2) * bool(x_title) + 2
    chart.label((left + chart.width - _RIGHT) / 2, bottom + x_room + LINE / 2, x_title, room=chart.width - left)
    chart.label(LINE / 2, (panels[0].top + bottom) / 2, y_title, room=bottom - panels[0].top + 2 * head, angle=90)
    return chart, panels


def _add_legend(chart: Chart, legend: Mapping[str, Style]) -> float:
    """Gives its height."""
    x, y = 4.0, 1 + LINE / 2
    for text, style in legend.items():
        key = 7 if style.dashes is None else 20
        room = min(text_width(text), chart.width - key - 12)
        if x > 4 and x + key + 3 + room > chart.width:
            x, y = 4, y + LINE
        if style.dashes is not None:
            chart.shapes.append(Strokes([np.array([[x, y], [x + key, y]])], style.colour, 0.8, style.dashes))
        if style.outline is not None:
            chart.shapes.append(Marks(np.array([[x + key / 2, y]]), _MARK * style.outline, style.colour, style.colour))
        chart.label(x + key + 3, y, text, "left", room=room)
        x += key + 3 + room + 8
    return y + LINE / 2 + 2 if legend else 1


def _add_frame(panel: Panel) -> None:
    x, y, _ = panel.axes
    if not y.is_named:
        panel.segments((x.start, list(y.ticks)), (x.end, list(y.ticks)), FAINT, 0.5)
    if not x.is_named:
        panel.segments((list(x.ticks), y.start), (list(x.ticks), y.end), FAINT, 0.5)
    if not (x.is_named and y.is_named):
        panel.line([x.start, x.start, x.end], [y.end, y.start, y.start], GREY, 0.6)


def _add_x_labels(panel: Panel) -> None:
    scale, bottom = panel.axes.x, panel.top + panel.height
    is_slanted = _is_slanted(scale, panel.width)
    for value, text in _spaced(scale, panel.width, FONT_SIZE if is_slanted else _widest(scale)):
        x = panel.points(value, panel.axes.y.start)[0, 0]
        if is_slanted:
            panel.chart.label(x, bottom + 3, text, "right", room=_LONGEST_SLANTED, angle=90)
        else:
            panel.chart.label(x, bottom + 2 + LINE / 2, text)


def _widest(scale: Scale) -> float:
    return max(map(text_width, scale.ticks.values()), default=0)


def _overhang(scale: Scale) -> float:
    """How far the labels at its two ends stand out."""
    return sum(text_width(scale.ticks.get(end, "")) for end in (scale.start, scale.end)) / 2


def _is_slanted(scale: Scale, length: float) -> bool:
    return scale.is_named and _widest(scale) + 2 > length / len(scale.ticks)


def _spaced(scale: Scale, length: float, room: float) -> list[tuple[float, str]]:
    """The labelled ticks, or every second or third, so that each has this much room."""
    ticks = [(value, text) for value, text in scale.ticks.items() if text]
    nearest = np.abs(np.diff(scale.share([value for value, _ in ticks]))).min(initial=1) * length
    return ticks[:: max(1, ceil(room / nearest - 1e-6))]


def _wrapped(title: str, room: float) -> list[str]:
    lines: list[str] = []
    for part in filter(None, title.split(", ")):
        for index, word in enumerate([part] if text_width(part) <= room else part.split()):
            longer = f"{lines[-1]}{' ' if index else ', '}{word}" if lines else ""
            if longer and (text_width(longer) <= room or len(lines) == _MOST_TITLE_LINES):
                lines[-1] = longer
            else:
                lines.append(word)
    return lines


def _finite(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points).all(axis=tuple(range(1, points.ndim)))]
