"""The sections of a fit's report on change between occasions, and on covariates."""

import numpy as np
import pandas as pd

from dcm.report.fit import charts
from dcm.report.fit.evidence import LEVEL, Evidence, add_rows
from dcm.report.page import Page
from dcm.report.wording import counted

_MOST_PANELS = 12


def _panels(table: pd.DataFrame, titles: pd.Series) -> tuple[dict[str, pd.DataFrame], str]:
    """Split a table into a chart's panels, by title and group.

    The second result is a sentence for the caption if some panels had to be left out, and else "".
    """
    titles = titles + ", " + table["group"] if "group" in table else titles
    parts = [(str(title), part) for title, part in table.groupby(titles, sort=False)]
    cut = f" These are the first {_MOST_PANELS} of {len(parts):,} panels." if len(parts) > _MOST_PANELS else ""
    return dict(parts[:_MOST_PANELS]), cut


def _transitions(page: Page, found: Evidence) -> None:
    if not found.fit.q.coding.has_past:
        return
    page.section("Change")
    if (table := found.table("transitions", page)) is not None:
        parts, cut = _panels(table, "Occasion " + table["from"] + " to " + table["to"])
        caption = f"Transitions between successive occasions, with 95% intervals.{cut}"
        page.chart(charts.transitions(parts), caption, "transitions")
        add_rows(page, "Gains and losses of each attribute", table)


def _covariates(page: Page, found: Evidence) -> None:
    if found.fit.model.covariates is None:
        return
    page.section("Covariates")
    if (table := found.table("covariate_effects", page)) is not None:
        clear = f"{np.count_nonzero(table['p_value'] < LEVEL):,} of {counted(len(table), 'effect')}"
        page.text(
            "An effect is the change in the log odds of mastery for one unit of a covariate, among persons who are "
            f"alike in the others. For {clear}, p < {LEVEL} without adjustment."
        )
        parts, cut = _panels(table, table["covariate"])
        caption = f"The effects of covariates, with 95% intervals. Each panel has its own scale.{cut}"
        page.chart(charts.covariate_effects(parts), caption, "covariate-effects")
        add_rows(page, "The effects on each attribute", table)


SECTIONS = (_transitions, _covariates)
