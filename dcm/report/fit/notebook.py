"""A fit at a glance in a notebook. It computes nothing that the printed summary does not."""

from collections.abc import Callable
from html import escape

import pandas as pd

from dcm.api.fit_result import Fit
from dcm.api.fitted_model import parts_of
from dcm.api.text.summary import heading
from dcm.errors import InputError
from dcm.report.fit.evidence import criteria
from dcm.report.tables import ReportTable
from dcm.report.wording import printable


def overview(fit: Fit) -> str:
    """Give HTML with the fit's heading, notes, mastery rates and items."""
    convergence, *description = map(escape, heading(parts_of(fit)))
    notes = "".join(f"<li>{escape(note)}</li>" for note in fit.notes)
    figures = _or_reason(lambda: ", ".join(f"{name} {value}" for name, value in criteria(fit).items()))
    tables = _or_reason(lambda: _scrolling(fit.mastery_rates())) + _or_reason(lambda: _scrolling(fit.guess_slip()))
    return printable(
        f"<div><p><b>{convergence}</b> {' '.join(description)}</p><p>{figures}</p><ul>{notes}</ul>"
        f'<div style="display:flex;flex-wrap:wrap;gap:2em">{tables}</div></div>'
    )


def _or_reason(markup: Callable[[], str]) -> str:
    try:
        return markup()
    except InputError as error:
        return f"<span>{escape(str(error))}</span>"


def _scrolling(frame: pd.DataFrame) -> str:
    return f'<div style="max-height:24em;overflow:auto">{ReportTable(frame, digits=3).html()}</div>'
