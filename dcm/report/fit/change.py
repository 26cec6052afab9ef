"""The sections of a fit's report on change between occasions, and on covariates."""

import numpy as np
import pandas as pd

from dcm.report.drawing import scales
from dcm.report.drawing.chart import TWO_COLUMNS, Chart
from dcm.report.drawing.grid import LINE, Axes, grid
from dcm.report.drawing.shapes import GREY
from dcm.report.drawing.styles import series_style
from dcm.report.fit.evidence import LEVEL, Evidence, add_rows
from dcm.report.page import Page
from dcm.report.wording import counted

_MOST_PANELS = 12


def _panels(table: pd.DataFrame, titles: pd.Series) -> dict[str, pd.DataFrame]:
    titles = titles + ", " + table["group"] if "group" in table else titles
    return {str(title): part for title, part in list(table.groupby(titles, sort=False))[:_MOST_PANELS]}


def transition_chart(table: pd.DataFrame) -> Chart:
    """Of `fit.transitions()`, with a panel for each pair of occasions and group."""
    parts, names = (
        _panels(table, "Occasion " + table["from"] + " to " + table["to"]),
        list(dict.fromkeys(table["attribute"])),
    )
    legend = {"Non-masters who gain it": series_style(0), "Masters who lose it": series_style(1)}
    axes = [Axes(scales.PERCENT, scales.named(names, downward=True), title) for title in parts]
    chart, panels = grid(axes, 3, x_title="Share", legend=legend, width=TWO_COLUMNS, height=len(names) * 1.5 * LINE)
    for panel, part in zip(panels, parts.values(), strict=True):
        for name, shift, style in zip(("gain", "loss"), (-0.17, 0.17), legend.values(), strict=True):
            y = np.arange(len(part)) + shift
            panel.segments((part[f"{name}_lower"], y), (part[f"{name}_upper"], y))
            panel.marks(part[name], y, style)
    return chart


def effect_chart(table: pd.DataFrame) -> Chart:
    """Of `fit.covariate_effects()`, with a panel for each covariate and group."""
    parts, names = _panels(table, table["covariate"]), list(dict.fromkeys(table["attribute"]))
    ends = (
        np.append(np.nan_to_num(part[["estimate", "lower", "upper"]].to_numpy(float)), 0) for part in parts.values()
    )
    axes = [Axes(scales.linear(x), scales.named(names, True), title) for title, x in zip(parts, ends, strict=True)]
    chart, panels = grid(axes, 3, x_title="Log odds of mastery", width=TWO_COLUMNS, height=len(names) * LINE)
    for panel, part in zip(panels, parts.values(), strict=True):
        y = np.arange(len(part))
        panel.line(np.zeros(2), np.array([-0.5, len(part) - 0.5]), GREY)
        panel.segments((part["lower"], y), (part["upper"], y))
        panel.marks(part["estimate"], y, series_style(0))
    return chart


def _transitions(page: Page, found: Evidence) -> None:
    if not found.fit.q.occasions:
        return
    page.section("Change")
    if (table := found.table("transitions", page)) is not None:
        caption = "Transitions between successive occasions, with 95% intervals."
        page.chart(transition_chart(table), caption, "transitions")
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
        page.chart(effect_chart(table), "The effects of covariates, with 95% intervals.", "covariate-effects")
        add_rows(page, "The effects on each attribute", table)


SECTIONS = (_transitions, _covariates)
