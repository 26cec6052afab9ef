"""This module defines a chart, which can be shown, saved, or handed to the user as a matplotlib figure."""

import io
import re
from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec

from matplotlib.figure import Figure

from dcm.errors import InputError
from dcm.report.drawing.styles import chart_settings
from dcm.writing import write_atomically

Arguments = ParamSpec("Arguments")

# Files hold no date, so that the same results give the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 3}},
    "svg": {"dpi": 200, "metadata": dict.fromkeys(("Creator", "Date", "Format", "Type"))},
}


class Chart:
    """This is a chart without a title. It shows itself in a notebook, and is drawn only when it is needed.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=200, seed=1)
    >>> sorted(dcm.fit(data.responses, data.q, model="dina", method="em").charts())[:2]
    ['added-value', 'correlations']
    """

    def __init__(self, draw: Callable[[], Figure]) -> None:
        self._draw = draw

    def __repr__(self) -> str:
        return "<Chart: use .save(path) or .to_matplotlib()>"

    def to_matplotlib(self) -> Figure:
        """Draw the chart as a new matplotlib figure, which is yours to edit and to save with its `savefig`.

        Returns
        -------
        matplotlib.figure.Figure
            It has one Axes for each panel, in the data's own units. Its layout makes room for titles that you add.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> chart = dcm.fit(data.responses, data.q, model="dina", method="em").charts()["mastery-rates"]
        >>> axes = chart.to_matplotlib().axes[0]
        >>> title = axes.set_title("Grade 4")
        >>> [label.get_text() for label in axes.get_yticklabels()]
        ['A1', 'A2', 'A3']
        """
        with chart_settings():
            figure = self._draw()
            figure.set_layout_engine("constrained")
        return figure

    def save(self, path: str | Path) -> None:
        """Write the chart to a file.

        Parameters
        ----------
        path : str or Path
            Its suffix chooses the format: .pdf with embedded fonts, .png at 300 dpi, or .svg.

        Examples
        --------
        >>> import dcm, tempfile
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> chart = dcm.fit(data.responses, data.q, model="dina", method="em").charts()["mastery-rates"]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     chart.save(f"{folder}/rates.pdf")
        """
        path = Path(path)
        format = path.suffix.lower()[1:]
        if format not in _SAVING:
            raise InputError(f"{path}: a figure is saved as .pdf, .png or .svg.")
        content = rendered(self, [format])[format]
        with write_atomically(path) as temporary:
            temporary.write_bytes(content)

    def _repr_svg_(self) -> str:
        return rendered(self, ["svg"])["svg"].decode()


def as_chart(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Chart]:
    """Turn a function that draws a figure into one that gives a Chart, which draws that figure when asked."""

    @wraps(draw)
    def chart(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Chart:
        return Chart(partial(draw, *arguments, **keywords))

    return chart


def rendered(chart: Chart, formats: Sequence[str], name: str = "chart") -> dict[str, bytes]:
    """Draw a chart once, and give its file in each format. The SVGs of two charts with different names share no id."""
    files = {}
    with chart_settings(**{"svg.hashsalt": name}):
        figure = chart._draw()
        for format in formats:
            figure.savefig(stream := io.BytesIO(), format=format, **_SAVING[format])
            files[format] = _for_a_page(stream.getvalue()) if format == "svg" else stream.getvalue()
    return files


def _for_a_page(svg: bytes) -> bytes:
    """Prepare an SVG file for embedding in an HTML page, by removing its XML prologue and its groups' ids.

    Those ids are the same in every chart, and are never referred to.
    """
    # A user's text cannot match, since every < in it has been escaped.
    return re.sub(rb'<g id="[^"]*"', b"<g", svg[svg.index(b"<svg") :])
