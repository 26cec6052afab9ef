"""This module lays out a figure of panels in rows and columns, as wide as one or two columns of a journal.

The figure's height and margins are worked out from its labels. matplotlib's layout engines need the height in advance,
and they draw every panel several times, which would double the time that a report takes.
"""

from collections.abc import Mapping, Sequence
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dcm.report.drawing.styles import FONT_SIZE, LINE_HEIGHT, SeriesStyle
from dcm.report.drawing.text_sizes import one_line, text_width, wrapped

ONE_COLUMN, TWO_COLUMNS = 238.0, 493.0  # These are 84 and 174 mm, as most journals ask.
NAMES_SHARE = 0.36  # The names of rows take at most this share of a chart's width.
_POINTS_PER_INCH = 72
_GAP = 13.0
_RIGHT_MARGIN = 14.0  # It holds half of the last label.
_LONGEST_UPRIGHT_NAME = 130.0


class PanelGrid:
    """This is a figure with a panel for each title. Draw on its `axes`, and then call `finish`.

    With `share_x` or `share_y`, all panels have the same scale on that axis, and only the outer ones label it.
    """

    def __init__(
        self,
        titles: Sequence[str] = ("",),
        columns: int = 1,
        *,
        width: float | None = None,
        share_x: bool = True,
        share_y: bool = True,
    ) -> None:
        self._titles, self._share_x, self._share_y = titles, share_x, share_y
        self._columns = min(columns, len(titles))
        self._rows = ceil(len(titles) / self._columns)
        self._width = width or (ONE_COLUMN if self._columns == 1 else TWO_COLUMNS)
        self._column_names: dict[Axes, Sequence[str]] = {}
        self._row_names: dict[Axes, Sequence[str]] = {}
        self.figure = Figure()
        self.axes: list[Axes] = []
        cells = self.figure.add_gridspec(self._rows, self._columns)
        for index in range(len(titles)):
            first = self.axes[0] if self.axes else None
            axes = self.figure.add_subplot(
                cells[index], sharex=first if share_x else None, sharey=first if share_y else None
            )
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
            axes.tick_params(
                labelbottom=not share_x or index + self._columns >= len(titles),
                labelleft=not share_y or index % self._columns == 0,
            )
            self.axes.append(axes)

    def name_columns(self, axes: Axes, names: Sequence[str]) -> None:
        """Put these names at x = 0, 1, 2 and so on. With `share_x`, one call serves all panels."""
        axes.set_xlim(-0.5, len(names) - 0.5)
        for each in self.axes if self._share_x else [axes]:
            each.xaxis.grid(False)
            self._column_names[each] = names

    def name_rows(self, axes: Axes, names: Sequence[str]) -> None:
        """Put these names at y = 0, 1, 2 and so on, from the top down. With `share_y`, one call serves all panels."""
        axes.set_ylim(len(names) - 0.5, -0.5)
        for each in self.axes if self._share_y else [axes]:
            each.yaxis.grid(False)
            self._row_names[each] = names

    def finish(
        self,
        *,
        x_title: str = "",
        y_title: str = "",
        legend: Mapping[str, SeriesStyle] | None = None,
        height: float | None = None,
        headroom: float = 0,
    ) -> Figure:
        """Add the labels and the legend, and size the figure.

        `height` is that of one panel, and by default follows from its width. `headroom` stays free above the panels.
        """
        y_labels = self._y_labels_width()
        left = y_labels + 6 + (LINE_HEIGHT + 3 if y_title else 0)
        gap = _GAP if self._share_y else _GAP + y_labels + 4
        if not self._column_names:
            gap += 8  # The numbers at the ends of neighbouring panels must not touch.
        width = (self._width - left - _RIGHT_MARGIN - gap * (self._columns - 1)) / self._columns
        height = height or min(max(0.72 * width, 58), 150)
        self._add_row_names(height, y_labels)
        x_labels = self._add_column_names(width)
        titles = self._add_titles(width + _GAP / 2)
        top = self._add_legend(legend or {}) + headroom + titles
        bottom = x_labels + (LINE_HEIGHT + 4 if x_title else 2)
        between = titles + (6 if self._share_x else x_labels + 3)
        total = top + self._rows * (height + between) - between + bottom
        self.figure.set_size_inches(self._width / _POINTS_PER_INCH, total / _POINTS_PER_INCH)
        self.figure.subplots_adjust(
            left / self._width, bottom / total, 1 - _RIGHT_MARGIN / self._width, 1 - top / total, gap / width
        )
        self.figure.subplots_adjust(hspace=between / height)
        self._add_axis_titles(one_line(x_title, self._width - left), one_line(y_title, total - 4))
        return self.figure

    def _y_labels_width(self) -> float:
        panels = self.axes[:1] if self._share_y else self.axes
        labels = [
            label
            for axes in panels
            for label in self._row_names.get(axes)
            or axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
        ]
        room = NAMES_SHARE * self._width / (1 if self._share_y else self._columns)
        return min(max((text_width(str(label)) for label in labels), default=0), room)

    def _add_row_names(self, height: float, room: float) -> None:
        for axes, names in self._row_names.items():
            shown = range(0, len(names), _every(len(names), height))
            axes.set_yticks(shown, [one_line(names[row], room) for row in shown])

    def _add_column_names(self, width: float) -> float:
        """Label the categories along the x axis, and give the height in points that the labels need.

        They are turned upright where they do not fit side by side in a panel of this `width`.
        """
        needed = LINE_HEIGHT + 3
        for axes, names in self._column_names.items():
            labels = [one_line(name, _LONGEST_UPRIGHT_NAME) for name in names]
            widest = max(map(text_width, labels))
            step = 1
            if widest + 2 > width / len(labels):
                axes.tick_params("x", labelrotation=90)
                step, needed = _every(len(labels), width), max(needed, widest + 6)
            axes.set_xticks(range(0, len(labels), step), labels[::step])
        return needed

    def _add_titles(self, room: float) -> float:
        """Write the panels' titles, and give the height that they need."""
        titles = [wrapped(title, room) for title in self._titles]
        for axes, lines in zip(self.axes, titles, strict=True):
            axes.set_title("\n".join(lines))
        return LINE_HEIGHT * max(map(len, titles)) + 5

    def _add_legend(self, legend: Mapping[str, SeriesStyle]) -> float:
        """Put the legend above the panels, and give the height that it needs."""
        if not legend:
            return 0
        # matplotlib measures a key in font sizes. One with a line must be long enough to show its dashes.
        key_length = 2.6 if any(style.linestyle != "none" for style in legend.values()) else 0.9
        key_room = (key_length + 1.4) * FONT_SIZE
        labels = [one_line(name, self._width - key_room) for name in legend]
        widths = [text_width(label) + key_room for label in labels]
        columns = len(labels) if sum(widths) <= self._width else max(int(self._width // max(widths)), 1)
        keys = [Line2D([], [], **style._asdict()) for style in legend.values()]
        self.figure.legend(keys, labels, loc="outside upper left", ncols=columns, handlelength=key_length)
        return ceil(len(labels) / columns) * (LINE_HEIGHT + 0.5) + 2

    def _add_axis_titles(self, x_title: str, y_title: str) -> None:
        if len(self.axes) == 1:
            self.axes[0].set(xlabel=x_title, ylabel=y_title)
            return
        width, height = self.figure.get_size_inches() * _POINTS_PER_INCH
        margins = self.figure.subplotpars
        if x_title:
            self.figure.supxlabel(x_title, x=(margins.left + margins.right) / 2).set_y(2 / height)
        if y_title:
            self.figure.supylabel(y_title).set_x(2 / width)


def _every(count: int, length: float) -> int:
    """Give n such that showing every n-th of `count` labels keeps them from overlapping along `length` points."""
    return max(1, ceil(count * FONT_SIZE / length - 1e-6))
