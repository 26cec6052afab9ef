"""Fill the HTML templates. Every value is escaped, so that a user's text stays text."""

from pathlib import Path
from typing import Any

import jinja2

from dcm.report.wording import counted, percent, printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"counted": counted, "percent": percent}


def render(template: str, **content: Any) -> str:
    """Give the text of a template in the folder templates, filled with this content."""
    return printable(_TEMPLATES.get_template(template).render(**content))
