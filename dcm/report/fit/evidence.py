"""All that a report knows of a fit: its public tables, and for each that it lacks, the reason."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from dcm.api.fit_result import Fit
from dcm.api.fitted_model import parts_of
from dcm.api.tables.sample_sizes import SAMPLED_PERSONS
from dcm.api.text.privacy_notes import withheld_note
from dcm.errors import InputError
from dcm.report.fit.analysis_tables import page_tables
from dcm.report.page import Level, Page
from dcm.report.tables import ReportTable
from dcm.report.wording import checked_descriptions

T = TypeVar("T")

LEVEL = 0.05
FEW_PERSONS = 200
_MOST_OPEN_ROWS = 40
_HEADINGS = {"z_r": "z", "other": "other item", "pvaf": "PVAF", "suggested_pvaf": "suggested PVAF", "k": "K"}


class Finding(NamedTuple):
    """The short answer to one of the report's questions, its details, and whether it is good news."""

    answer: str
    details: str = ""
    level: Level | None = None


class Evidence:
    """The tables of a fit that its report draws on.

    Attributes
    ----------
    tables, reasons : dict
        By name, each table that the fit has, and for each other one the reason why it has none.
    sampled : dict
        By name, the number of persons behind each table that rests on a random sample of them.
    is_withheld : ndarray
        For each group, whether its results are left out.
    withheld : str
        The sentence that says which results are left out to protect persons, or "" if none are.
    groups : list of str
        The groups whose results are shown.
    """

    def __init__(self, fit: Fit, persons: bool, descriptions: Mapping[str, str] | None) -> None:
        self.fit = fit = fit if persons else fit.without_small_groups()
        self.descriptions = checked_descriptions(descriptions, fit.q.attributes)
        self.tables, self.reasons = page_tables(fit, persons)
        self.sampled = {name: n for name, own in self.tables.items() if (n := own.attrs.get(SAMPLED_PERSONS))}
        self.tables.update({name: fit.q.coding.name_columns(table) for name, table in self.tables.items()})
        self.prior_notes = fit.options.prior_notes(fit.model)
        self.parts = parts_of(fit)
        self.is_withheld = self.parts.facts.withheld
        self.withheld = withheld_note(self.is_withheld) if self.is_withheld.any() else ""
        for name in self.tables.keys() & {"mastery_rates", "transitions", "covariate_effects"}:
            self.tables[name] = self.parts.groups.shown(self.tables[name])
            if not len(self.tables[name]):
                del self.tables[name]
                self.reasons[name] = self.withheld
        rates: Any = self.tables.get("mastery_rates", ())
        self.groups: list[str] = list(dict.fromkeys(rates["group"])) if "group" in rates else []

    @property
    def pairs(self) -> pd.DataFrame | None:
        """The pairs of items that could be judged, under the model that the results rest on."""
        table = self.tables.get("skill_pair_fit", self.tables.get("pair_fit"))
        return None if table is None else table.dropna(subset="z_r")

    @property
    def is_overfitted(self) -> bool:
        """This is true if the fit has few persons and no posterior draws, so that its estimates follow their noise."""
        return 0 < self.fit.n_persons < FEW_PERSONS and self.fit.solution.draws is None

    def attempt(self, name: str, step: Callable[[], T]) -> T | None:
        """Give the step's result. If the fit refuses the step, keep the reason under this name and give None."""
        try:
            return step()
        except InputError as error:
            self.reasons[name] = str(error)
            return None

    def table(self, name: str, page: Page) -> pd.DataFrame | None:
        """Give the table of this name. If there is none, add the reason to the page and give None."""
        if name not in self.tables:
            page.text(self.reasons[name])
        return self.tables.get(name)


def criteria(fit: Fit) -> dict[str, str]:
    """Give the log-likelihood, AIC and BIC as text. For an estimator that has none, this raises an InputError."""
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
    """Write a p-value with three decimals."""
    return "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.3f}"


def plain_table(frame: pd.DataFrame, caption: str = "", digits: int = 3) -> ReportTable:
    """Prepare one of a fit's tables for readers: with plain headings, and without an empty column of notes."""
    if "note" in frame and not frame["note"].any():
        frame = frame.drop(columns="note")
    for name in frame.columns.intersection(["p_value", "p_adjusted"]):
        frame = frame.assign(**{name: frame[name].map(p_value, na_action="ignore").astype(object)})
    frame = frame.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))
    return ReportTable(frame, caption, {name: 0 if name in ("persons", "ess") else digits for name in frame})


def add_all_rows(page: Page, summary: str, frame: pd.DataFrame, caption: str = "") -> None:
    """Add a table that can be searched, and that is folded away under the summary."""
    with page.folded(summary):
        page.table(plain_table(frame, caption), searchable=True)


def add_rows(page: Page, summary: str, frame: pd.DataFrame, caption: str = "") -> None:
    """Add a table, which is folded away under the summary only if it has many rows."""
    if len(frame) > _MOST_OPEN_ROWS:
        add_all_rows(page, summary, frame, caption)
    else:
        page.table(plain_table(frame, caption))
