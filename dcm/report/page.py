"""A self-contained HTML page, filled from top to bottom. All text given to it is escaped."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import jinja2

from dcm.report.charts import Spec, to_pdf, to_svg
from dcm.report.tables import Table

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, trim_blocks=True
)


class Page:
    """A table or chart that is given a `name` also goes into `files`, which the page links to."""

    def __init__(self, title: str, subtitle: str = "") -> None:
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
        self._add("text", text=text)

    def bullets(self, lines: Sequence[str]) -> None:
        self._add("bullets", lines=lines)

    def notice(self, text: str, level: Literal["good", "warning", "bad"] = "warning") -> None:
        self._add("notice", text=text, level=level)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """A row of labelled values."""
        self._add("facts", facts=facts)

    def code(self, text: str) -> None:
        self._add("code", text=text)

    def table(self, table: Table, name: str = "", *, searchable: bool = False) -> None:
        files = {f"tables/{name}.csv": table.csv(), f"tables/{name}.tex": table.latex()} if name else {}
        self.files |= {path: text.encode() for path, text in files.items()}
        links = dict(zip(("CSV", "LaTeX"), files, strict=False))
        self._add(
            "table",
            markup=table.html(),
            caption=table.caption,
            links=links,
            searchable=searchable,
            rows=len(table.frame),
        )

    def chart(self, spec: Spec, caption: str = "", name: str = "") -> None:
        svg = to_svg(spec)
        links = {"PDF": f"figures/{name}.pdf"} if name else {}
        self.files |= {path: to_pdf(svg) for path in links.values()}
        self._add("chart", markup=svg, caption=caption, links=links)

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside stays hidden until the reader opens it."""
        self._add("fold", text=summary)
        yield
        self._add("unfold")

    def html(self) -> str:
        return _TEMPLATES.get_template("page.html").render(page=self, blocks=self._blocks)

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, "id": f"part-{len(self._blocks)}", **content})
