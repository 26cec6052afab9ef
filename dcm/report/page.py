"""A self-contained HTML page, which is filled from top to bottom. All text that is given to it is escaped."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Literal

from dcm.report.drawing.chart import Chart, rendered
from dcm.report.tables import ReportTable
from dcm.report.templating import render

Level = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class ExportRules:
    """How a page writes tables and charts as files.

    Attributes
    ----------
    is_asked_for : callable
        It says by its name whether a table or chart is written although it is not one of the main ones.
    label_prefix : str
        A table's LaTeX label is this prefix and its name.
    authors_names : collection of str
        The lower-case names of the author's own tables. Any other table of such a name gets "-default" added.
    """

    is_asked_for: Callable[[str], bool]
    label_prefix: str
    authors_names: Collection[str]


class Page:
    """A page under construction.

    With `exports`, tables and charts can also go into `files`, by their path relative to the page, which links to them.
    """

    def __init__(self, title: str, subtitle: str = "", exports: ExportRules | None = None) -> None:
        self.title = title
        self.subtitle = subtitle
        self.charts: dict[str, Chart] = {}
        self.files: dict[str, bytes] = {}
        self._exports = exports
        self._blocks: list[dict[str, Any]] = []

    def section(self, text: str) -> None:
        """Add a heading that is listed in the page's contents."""
        self._add("section", text=text)

    def heading(self, text: str) -> None:
        """Add a heading within a section."""
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        """Add a paragraph, unless it repeats the last one, as when several steps fail for one reason."""
        if not self._blocks or self._blocks[-1].get("text") != text:
            self._add("text", text=text)

    def bullets(self, lines: Sequence[str]) -> None:
        """Add a list."""
        self._add("bullets", lines=lines)

    def notice(self, text: str, level: Level = "warning") -> None:
        """Add a paragraph in a box, whose colour shows the level."""
        self._add("notice", text=text, level=level)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """Add a row of labelled values."""
        self._add("facts", facts=facts)

    def code(self, text: str) -> None:
        """Add text in a fixed-width font."""
        self._add("code", text=text)

    def table(
        self, table: ReportTable, name: str = "", *, searchable: bool = False, export: bool = False, own: bool = False
    ) -> None:
        """Add a table. If it is exported, it is also written as tables/<name>.csv and tables/<name>.tex.

        `export` marks one of the main tables, and `own` one that the author laid out. Both are always exported.

        A `searchable` table gets a box in which the reader can filter its rows.
        """
        links = {}
        if self._exports and name:
            if name in self._exports.authors_names and not own:
                name, export = f"{name}-default", False
            if export or own or self._exports.is_asked_for(name):
                links = {"CSV": f"tables/{name}.csv", "LaTeX": f"tables/{name}.tex"}
                self.files[links["CSV"]] = table.csv().encode(errors="replace")
                self.files[links["LaTeX"]] = table.latex(self._exports.label_prefix + name).encode(errors="replace")
        self._add(
            "table",
            markup=table.html(),
            caption=table.caption,
            links=links,
            export_name=name if self._exports else "",
            searchable=searchable,
            rows=len(table.frame),
        )

    def chart(self, chart: Chart, caption: str, name: str, *, export: bool = False) -> None:
        """Add a chart. If it is exported, it is also written as figures/<name>.pdf and figures/<name>.png.

        `export` marks one of the main charts, which are always exported. Further charts of the same name are numbered.
        """
        name = next(own for own in chain([name], (f"{name}-{n}" for n in count(2))) if own not in self.charts)
        self.charts[name] = chart
        links, svg = {}, None
        if self._exports and (export or self._exports.is_asked_for(name)):
            files = rendered(chart, ["svg", "pdf", "png"], name)
            svg = files.pop("svg")
            links = {format.upper(): f"figures/{name}.{format}" for format in files}
            self.files.update(zip(links.values(), files.values(), strict=True))
        export_name = name if self._exports else ""
        self._add("chart", svg=svg, caption=caption, links=links, name=name, export_name=export_name)

    def finding(self, question: str, answer: str, details: str, level: Level | None = None) -> None:
        """Add a box with a question, its short answer in bold, and the details."""
        self._add("finding", question=question, answer=answer, text=details, level=level or "")

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """Hide what is added within the block, until the reader clicks on the summary."""
        self._add("fold", text=summary)
        yield
        self._add("unfold")

    def html(self) -> str:
        """Give the whole page. The charts that have not been drawn yet are drawn now."""
        blocks = [self._drawn(block) if block["kind"] == "chart" else block for block in self._blocks]
        return render("page.html", page=self, blocks=blocks)

    def _drawn(self, block: dict[str, Any]) -> dict[str, Any]:
        markup = (block["svg"] or rendered(self.charts[block["name"]], ["svg"], block["name"])["svg"]).decode()
        width = re.findall(r' width="([\d.]+)pt"', markup)[0]
        return block | {"markup": markup, "width": round(float(width))}

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, "id": f"part-{len(self._blocks)}", **content})
