"""All that a report knows of a fit: its public tables, and for each that it lacks, the reason."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from dcm.api.saving.redaction import withheld_note
from dcm.api.tables.labels import by_row, shown_groups
from dcm.errors import InputError
from dcm.report.fit.tables import fit_tables
from dcm.report.page import Page
from dcm.report.tables import ReportTable
from dcm.report.wording import checked_descriptions

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

T = TypeVar("T")

LEVEL = 0.05
_MOST_OPEN_ROWS = 40
_HEADINGS = {"z_r": "z", "other": "other item", "pvaf": "PVAF", "suggested_pvaf": "suggested PVAF", "k": "K"}


class Evidence:
    def __init__(self, fit: Fit, persons: bool, descriptions: Mapping[str, str] | None) -> None:
        self.fit = fit = fit if persons else fit.without_small_groups()
        self.descriptions = checked_descriptions(descriptions, fit.q.attributes)
        self.tables, self.reasons = fit_tables(fit)
        self.tables.update({name: by_row(fit.q, table) for name, table in self.tables.items()})
        self.prior_notes = fit.options.prior_notes(fit.model)
        self.withheld = withheld_note(fit.withheld) if fit.withheld.any() else ""
        for name in self.tables.keys() & {"mastery_rates", "transitions", "covariate_effects"}:
            self.tables[name] = shown_groups(fit, self.tables[name])
            if not len(self.tables[name]):
                del self.tables[name]
                self.reasons[name] = self.withheld
        rates: Any = self.tables.get("mastery_rates", ())
        self.groups: list[str] = list(dict.fromkeys(rates["group"])) if "group" in rates else []

    def by_occasion(self, table: pd.DataFrame) -> pd.DataFrame:
        """With plain attributes, and a column `occasion`."""
        q = self.fit.q
        occasion, k = np.divmod(pd.Index(q.attributes).get_indexer(table["attribute"]), q.once.n_attributes)
        return table.assign(attribute=np.array(q.once.attributes)[k], occasion=np.array(q.occasions or [""])[occasion])

    def attempt(self, name: str, step: Callable[[], T]) -> T | None:
        """What the step gives, or None if the fit refuses it."""
        try:
            return step()
        except InputError as error:
            self.reasons[name] = str(error)
            return None

    def table(self, name: str, page: Page) -> pd.DataFrame | None:
        """Where there is no such table, the page says why."""
        if name not in self.tables:
            page.text(self.reasons[name])
        return self.tables.get(name)


def criteria(fit: Fit) -> dict[str, str]:
    """The log-likelihood and what follows from it. An estimator may have none, and then InputError says so."""
    if not np.isfinite(fit.loglik):
        return {}
    error = f" ± {fit.loglik_mcse:.1f}" if fit.loglik_mcse else ""
    return {
        "Log-likelihood": f"{fit.loglik:,.2f}{error}".replace("-", "−"),
        "Parameters": f"{fit.n_parameters:,}",
        "AIC": f"{fit.aic:,.1f}",
        "BIC": f"{fit.bic:,.1f}",
    }


def p_value(p: float) -> str:
    return "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.3f}"


def plain_table(frame: pd.DataFrame, caption: str = "", digits: int = 3) -> ReportTable:
    """With plain headings, and without a column of notes that is empty."""
    if "note" in frame and not frame["note"].any():
        frame = frame.drop(columns="note")
    for name in frame.columns.intersection(["p_value", "p_adjusted"]):
        frame = frame.assign(**{name: frame[name].map(p_value, na_action="ignore").astype(object)})
    frame = frame.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))
    return ReportTable(frame, caption, {name: 0 if name in ("persons", "ess") else digits for name in frame})


def add_all_rows(page: Page, summary: str, frame: pd.DataFrame, caption: str = "") -> None:
    with page.folded(summary):
        page.table(plain_table(frame, caption), searchable=True)


def add_rows(page: Page, summary: str, frame: pd.DataFrame, caption: str = "") -> None:
    """Folded away only if they are many."""
    if len(frame) > _MOST_OPEN_ROWS:
        add_all_rows(page, summary, frame, caption)
    else:
        page.table(plain_table(frame, caption))
