"""A fit at a glance in a notebook. It computes nothing that the printed summary does not."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from dcm.fitting.summary import heading
from dcm.report.tables import Table

if TYPE_CHECKING:
    from dcm.fitting.result import Fit


def overview(fit: Fit) -> str:
    convergence, *description = map(escape, heading(fit))
    notes = "".join(f"<li>{escape(note)}</li>" for note in fit.notes)
    criteria = f"Log-likelihood {fit.loglik:.2f}, {fit.n_parameters} parameters, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}."
    tables = "".join(
        f'<div style="max-height:24em;overflow:auto">{Table(frame, digits=3).html()}</div>'
        for frame in (fit.mastery_rates(), fit.guess_slip())
    )
    return (
        f"<div><p><b>{convergence}</b> {' '.join(description)}</p><p>{criteria}</p><ul>{notes}</ul>"
        f'<div style="display:flex;flex-wrap:wrap;gap:2em">{tables}</div></div>'
    )
