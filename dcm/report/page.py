"""A self-contained HTML page, filled from top to bottom. All text given to it is escaped."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from typing import Any, Literal

from dcm.report.drawing.chart import Chart
from dcm.report.tables import ReportTable
from dcm.report.templating import render

Level = Literal["good", "warning", "bad"]


class Page:
    """With `exports`, each chart and each named table also goes into `files`, which the page links to."""

    def __init__(self, title: str, subtitle: str = "", *, exports: bool = False) -> None:
        self.exports = exports
        self.charts: dict[str, Chart] = {}
        self.title = title
        self.subtitle = subtitle
        self.files: dict[str, bytes] = {}  # by path relative to the page
        self._blocks: list[dict[str, Any]] = []

    def section(self, text: str) -> None:
        """A heading that is listed in the page's contents."""
        self._add("section", text=text)

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        """The same text is not added twice in a row, as when several steps fail for one reason."""
        if not self._blocks or self._blocks[-1].get("text") != text:
            self._add("text", text=text)

    def bullets(self, lines: Sequence[str]) -> None:
        self._add("bullets", lines=lines)

    def notice(self, text: str, level: Level = "warning") -> None:
        self._add("notice", text=text, level=level)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A row of labelled values."""
        self._add("facts", facts=facts)

    def code(self, text: str) -> None:
        self._add("code", text=text)

    def table(self, table: ReportTable, name: str = "", *, searchable: bool = False) -> None:
        files = {f"tables/{name}.csv": table.csv(), f"tables/{name}.tex": table.latex(f"tab:{name}")} if name else {}
        self.files |= {path: text.encode(errors="replace") for path, text in files.items()}
        links = dict(zip(("CSV", "LaTeX"), files, strict=False))
        self._add(
            "table",
            markup=table.html(),
            caption=table.caption,
            links=links,
            searchable=searchable,
            rows=len(table.frame),
        )

    def chart(self, chart: Chart, caption: str, name: str) -> None:
        """Further charts of the same name are numbered."""
        name = next(own for own in chain([name], (f"{name}-{n}" for n in count(2))) if own not in self.charts)
        self.charts[name] = chart
        paths = {format: f"figures/{name}.{format}" for format in ("pdf", "png") if self.exports}
        self.files |= {path: chart.to_bytes(format) for format, path in paths.items()}
        links = {format.upper(): path for format, path in paths.items()}
        self._add("chart", markup=chart.svg(), width=round(chart.width), caption=caption, links=links, name=name)

    def finding(self, question: str, answer: str, details: str, level: Level | None = None) -> None:
        self._add("finding", question=question, answer=answer, text=details, level=level or "")

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside stays hidden until the reader opens it."""
        self._add("fold", text=summary)
        yield
        self._add("unfold")

    def html(self) -> str:
        return render("page.html", page=self, blocks=self._blocks)

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, "id": f"part-{len(self._blocks)}", **content})
