"""The page of a trend: the mastery rates over time, and their changes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dcm.api.fitted_model import FittedModel
from dcm.inference.checks.chi_squared import adjust
from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import series_style
from dcm.report.fit.evidence import plain_table
from dcm.report.page import Page
from dcm.report.tables import ReportTable
from dcm.report.wording import counted, joined

_ALPHA = 0.05
_PANELS_A_CHART, _MOST_GROUPS_DRAWN = 12, 6


def trend_page(table: pd.DataFrame, models: Mapping[Any, FittedModel], title: str) -> Page:
    """Build the page of the table that `dcm.trend` gives for these models, at the level of 95%."""
    page, labels = Page(title), [str(label) for label in models]
    table = table.assign(label=table["label"].astype(str))
    _finding(page, table[table["label"] == labels[-1]], labels)
    _links(page, models)
    page.section("Rates over time")
    attributes = table["attribute"].unique()
    groups = table.dropna(subset="rate")["group"].unique() if "group" in table else []
    drawn = table[table["group"].isin(groups[:_MOST_GROUPS_DRAWN])] if len(groups) else table
    caption = "The share who master each attribute, with 95% intervals."
    if len(groups) > _MOST_GROUPS_DRAWN:
        caption += f" These are the first {_MOST_GROUPS_DRAWN} of {len(groups):,} groups."
    for start in range(0, len(attributes), _PANELS_A_CHART):
        shown = drawn[drawn["attribute"].isin(attributes[start : start + _PANELS_A_CHART])]
        page.chart(rates_over_time(shown, labels), caption, "trend")
    caption = (
        "A change is counted from the first year that has the rate. Its error and its 95% interval include those of "
        "the samples, the calibrations and the links. Judge a change by them, not by whether two rates' intervals meet."
    )
    page.table(plain_table(_rates_and_changes(table), caption), searchable=len(table) > 40)
    return page


def _rates_and_changes(table: pd.DataFrame) -> pd.DataFrame:
    """Arrange the table of `dcm.trend` for display, with each standard error beside its rate or change.

    The first year's change is blanked, since its zeros would pass for an interval.
    """
    changes = table[["change", "se", "lower", "upper", "p_value"]].mask(table["p_value"].isna() & (table["se"] == 0))
    changes = changes.rename(columns={name: f"change_{name}" for name in ("se", "lower", "upper")})
    return pd.concat([table.loc[:, :"rate"], table["rate_se"], changes], axis=1)


def _finding(page: Page, last: pd.DataFrame, labels: Sequence[str]) -> None:
    """Say which rates of the last year differ clearly from their first values."""
    last = last.dropna(subset="p_value")
    if last.empty:
        return
    clear = last[adjust(last["p_value"].to_numpy(), "holm") < _ALPHA]
    clear = clear.sort_values("change", key=np.abs, ascending=False)
    names = clear["attribute"] + " in " + clear["group"] if "group" in clear else clear["attribute"]
    moves = [f"{name} by {100 * change:+.0f} points" for name, change in zip(names, clear["change"], strict=True)]
    margin = f"A typical change is known to within {50 * (last['upper'] - last['lower']).median():.0f} points."
    page.finding(
        f"Has mastery changed from {labels[0]} to {labels[-1]}?",
        f"Yes, for {len(clear):,} of {counted(len(last), 'rate')}." if moves else "Not clearly.",
        f"Clear changes, allowing for the number of rates: {joined(moves)}. {margin}" if moves else margin,
    )


def _links(page: Page, models: Mapping[Any, FittedModel]) -> None:
    """Warn of anchors that drifted and were kept, and list each year's anchors."""
    anchors = {label: model.anchors() for label, model in models.items()}
    for label, own in anchors.items():
        if len(kept := own["item"][own["drifted"] & ~own["freed"]]):
            page.notice(f"In {label}, drifted anchors were kept, which biases the changes: {joined(kept)}.", "bad")
    columns = {
        "label": list(map(str, models)),
        "persons": [model.n_persons for model in models.values()],
        "anchors held": [int((~own["freed"]).sum()) for own in anchors.values()],
        "drifted, and freed": [joined(own["item"][own["freed"]]) or "none" for own in anchors.values()],
    }
    page.section("Links")
    page.table(ReportTable(pd.DataFrame(columns), "Anchors are the items that keep an earlier calibration's values."))


@as_chart
def rates_over_time(table: pd.DataFrame, labels: Sequence[str]) -> Figure:
    """Draw a panel for each attribute of a table of `dcm.trend`, with a line for each group."""
    table = table if "group" in table else table.assign(group="")
    styles = {str(group): series_style(i) for i, group in enumerate(table["group"].unique())}
    panels = table.groupby("attribute", sort=False)
    grid = PanelGrid([str(name) for name, _ in panels], min(len(panels), 4 if len(panels) != 6 else 3))
    grid.name_columns(grid.axes[0], labels)
    grid.axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    grid.axes[0].set_ylim(0, 1)
    for axes, (_, panel) in zip(grid.axes, panels, strict=True):
        for i, (group, style) in enumerate(styles.items()):
            own = panel[panel["group"] == group]
            x = own["label"].map(labels.index).to_numpy(float) + 0.4 * ((i + 0.5) / len(styles) - 0.5)
            axes.plot(x, own["rate"], color=style.color)
            axes.vlines(x, own["rate_lower"].to_numpy(), own["rate_upper"].to_numpy(), style.color)
            marks.add_marks(axes, x, own["rate"].to_numpy(), style)
    return grid.finish(y_title="Masters", legend=styles if len(styles) > 1 else None, height=110)
