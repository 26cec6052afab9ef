"""What a fit's report says of the attributes: whether they come in degrees, and what they add to a total score."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dcm.degrees.rivals import BINARY, CONTINUOUS
from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import TWO_COLUMNS, PanelGrid
from dcm.report.drawing.styles import GREY, INK, LINE_HEIGHT, REFERENCE_LINE, series_style
from dcm.report.drawing.text_sizes import text_width
from dcm.report.fit.evidence import Evidence, Finding, add_all_rows, add_rows, plain_table
from dcm.report.page import Page
from dcm.report.wording import joined, percent, quoted

_CLEAR = 2.0  # standard errors
_CHAIN_NOISE = 0.0015  # The chains' noise can open such a gap in log loss, and the standard error leaves it out.
_MOST_NAMED = 5
_FLATTERED = "Estimates from so few persons flatter the binary model. The default method allows for that."
_ACCOUNTS = {BINARY: "binary attributes", CONTINUOUS: "continuous skills", "one ability": "one ability"}


def added_value(found: Evidence) -> Finding:
    """Answer whether the diagnosis tells more than the total score."""
    table, n_attributes = found.tables["added_value"], len(found.fit.q.coding.attributes)
    if n_attributes == 1:
        return Finding("With one attribute, the diagnosis is a judgement of the total score.")
    adding, idle = (table["attribute"][own].tolist() for own in (table["adds"], ~table["adds"]))
    details = (
        "An attribute adds something if the diagnosis predicts the answers to its items clearly better than one "
        "overall ability does."
    )
    if not adding:
        details += " Report a total score, or write more items that need one attribute alone."
        return Finding("No: on these answers no attribute clearly adds to it.", details, "bad")
    if found.is_overfitted:
        return Finding("With so few persons, this method cannot tell.", f"{details} {_FLATTERED}", "warning")
    if not idle:
        return Finding("Yes, on every attribute.", details, "good")
    details += f" For {joined(map(quoted, idle), _MOST_NAMED)} the total score tells as much."
    answer = f"On {len(adding)} of the {len(table)} attributes: {joined(map(quoted, adding), _MOST_NAMED)}."
    return Finding(answer, details, "warning")


def overstates_accuracy(found: Evidence) -> bool:
    """Say whether the results take attributes to be binary, though continuous skills predict clearly better."""
    if found.fit.latent != BINARY or (table := found.tables.get("compare_latent")) is None:
        return False
    binary = table.set_index("model").loc[BINARY]
    return bool(binary["gap"] > _CLEAR * binary["se"] + _CHAIN_NOISE)


def convention(found: Evidence) -> str:
    """Give the sentence that says where mastery begins, or "" if the attributes are binary."""
    if (table := found.tables.get("cuts")) is None:
        return ""
    share = " to ".join(dict.fromkeys(map(percent, (table["cut"].min(), table["cut"].max()))))
    return (
        f"The skills come in degrees, so mastery is a convention: a master can expect at least {share} right on an "
        "attribute's items. Another standard, set with cuts, gives other shares."
    )


def _section(page: Page, found: Evidence) -> None:
    page.section("Skills in degrees")
    if (table := found.table("compare_latent", page)) is not None:
        best = _ACCOUNTS[table["model"][table["loss"].idxmin()]]
        page.text(f"The answers are best predicted by {best}. The results here rest on {_ACCOUNTS[found.fit.latent]}.")
        if found.is_overfitted:
            page.text(_FLATTERED)
        caption = "The log loss of an answer given the person's others, its gap to the best, and that gap's error."
        page.table(plain_table(table, caption, 4))
    if (table := found.tables.get("added_value")) is not None and len(found.fit.q.coding.attributes) > 1:
        caption = "What the diagnosis adds to the total score, with two standard errors to each side."
        page.chart(_gains(table), caption, "added-value")
        add_all_rows(
            page,
            "What each attribute adds",
            table.assign(gain=1000 * table["gain"], se=1000 * table["se"]),
            "Gains and errors are in thousandths.",
        )
    if (table := found.tables.get("cuts")) is not None:
        page.heading("Where mastery begins")
        caption = "A master can expect at least the cut's share of right answers. The threshold is that level of skill."
        add_rows(page, "The standard of each attribute", table, caption)
    if (table := found.tables.get("item_curves")) is not None:
        caption = "An item's chance of success rises from its guess to its top, most steeply at its location."
        add_all_rows(page, "The curve of each item", table, caption)


@as_chart
def _gains(table: pd.DataFrame) -> Figure:
    """Draw each attribute's gain over one ability as a mark with its interval."""
    names, y = table["attribute"].tolist(), np.arange(len(table))
    gains, margins = 1000 * table["gain"].to_numpy(float), 1000 * _CLEAR * table["se"].to_numpy(float)
    grid = PanelGrid(width=min(260 + max(text_width(str(name)) for name in names), TWO_COLUMNS))
    (axes,) = grid.axes
    grid.name_rows(axes, names)
    axes.axvline(0, color=GREY, linestyle=REFERENCE_LINE.linestyle)
    axes.hlines(y, gains - margins, gains + margins, INK)
    marks.add_marks(axes, gains, y, series_style(0))
    return grid.finish(x_title="Gain in log loss, in thousandths", height=(16 if len(y) < 16 else LINE_HEIGHT) * len(y))


SECTIONS = (_section,)
