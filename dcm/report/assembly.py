"""The page of assembled forms: their accuracy, how accuracy grows with length, and their items."""

import pandas as pd
from matplotlib.figure import Figure

from dcm.assessment.forms.assembly import Assembly
from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import series_style
from dcm.report.fit.evidence import add_rows
from dcm.report.page import Page


def assembly_page(found: Assembly, by_length: pd.DataFrame) -> Page:
    """Build the page that `dcm assemble` writes. `by_length` is the table of `Assembly.by_length`."""
    page, by_form = Page("Assembled forms"), _by_attribute(found.accuracy)
    attributes, profiles = by_form.iloc[:-1].min(axis=1), by_form.iloc[-1]
    facts = {"Forms": len(found.forms), "Items in each": len(found.forms[0])}
    weakest = f"{attributes.min():.1%} ({attributes.idxmin()})"
    page.facts(facts | {"Whole profiles right": f"{profiles.min():.1%}", "Least accurate attribute": weakest})
    page.text(
        "These are the shares of right calls among persons like those of the calibration, allowing for its error. "
        "With several forms, the figures above are those of the weakest."
    )
    page.section("Accuracy against length")
    caption = (
        "The lines show one form that takes the best items one by one, without constraints. "
        "Several forms must share out the best items, and so lie lower."
    )
    chart = length_figure(
        by_length, found.accuracy, len(found.forms[0]), min((found.targets or {}).values(), default=0)
    )
    page.chart(chart, caption + (" The dashed line is the target." if found.targets else ""), "accuracy-by-length")
    page.section("The forms")
    caption = (
        "Consistency is the chance of the same call on a retest. "
        "“Accuracy map” is the accuracy of giving each person their most probable whole profile."
    )
    add_rows(page, "The accuracy of each form", found.accuracy, caption)
    add_rows(page, "The items of each form", found.to_frame())
    return page


def _by_attribute(table: pd.DataFrame) -> pd.DataFrame:
    """Give a row for each attribute and a last one for the profile, with a column for each form or length."""
    parts = {key: own["accuracy"].set_axis(own["attribute"]) for key, own in table.groupby(table.columns[0])}
    return pd.concat(parts, axis=1)


@as_chart
def length_figure(by_length: pd.DataFrame, accuracy: pd.DataFrame, length: int, target: float) -> Figure:
    """Draw the accuracy of whole profiles and of the least accurate attribute, against the number of items."""
    legend = {"One form alone": series_style(0, joined=True), "Your forms": series_style(1)}
    grid = PanelGrid(["Whole profiles", "The least accurate attribute"], 2, share_y=False)
    curve, own = _by_attribute(by_length), _by_attribute(accuracy)
    for axes, rows in zip(grid.axes, (slice(-1, None), slice(None, -1)), strict=True):
        marks.show_whole_numbers(axes.xaxis)
        axes.plot(curve.columns, curve.iloc[rows].min(), **legend["One form alone"]._asdict())
        marks.add_marks(axes, [length] * own.shape[1], own.iloc[rows].min(), legend["Your forms"], size=5.5)
    if target:
        marks.add_level(grid.axes[1], target)
    return grid.finish(x_title="Items", y_title="Accuracy", legend=legend)
