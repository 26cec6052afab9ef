"""The only way from a result to the package `report`.

That package imports the results and is slow to load. So its functions are looked up by name when a page or a chart is
asked for, and nothing in `api` imports it.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

from dcm.writing import check_replaceable, is_report, write_text

_MODULES = {
    "fit_page": "dcm.report.fit.sections",
    "mesa_figure": "dcm.report.fit.charts",
    "overview": "dcm.report.fit.notebook",
    "learning_page": "dcm.report.learning",
}


def draw(function: str, *arguments: Any) -> Any:
    """Call one of the report's functions."""
    return getattr(import_module(_MODULES[function]), function)(*arguments)


def write_page(path: str | Path, function: str, *arguments: Any) -> None:
    """Write the page that one of the report's functions makes. Only an earlier report is replaced."""
    check_replaceable(Path(path), is_report)
    write_text(Path(path), draw(function, *arguments).html())
