"""The page of a learnt Q: its entries' probabilities, the evidence for K, and the hierarchy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dcm.api.learnt_q import LearntQ
from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.heat_map import heat_map
from dcm.report.drawing.panel_grid import TWO_COLUMNS, PanelGrid
from dcm.report.drawing.styles import FAINT, GREY, INK, series_style
from dcm.report.drawing.text_sizes import one_line, text_width
from dcm.report.fit.evidence import add_all_rows, add_rows, plain_table
from dcm.report.page import Page
from dcm.report.wording import counted

_ITEMS_A_MAP = 40
_SHOWN = 0.05
_MOST_SIDE_BY_SIDE = 32  # The names of more columns than this cannot all be read.
_LEVEL_HEIGHT = 46.0  # The levels of a hierarchy lie this many points apart.


def learning_page(learnt: LearntQ, title: str) -> Page:
    """Build the page that `LearntQ.report` writes."""
    page = Page(title)
    sure = learnt.rows["probability"]
    facts = {"Persons": f"{learnt.responses.n_persons:,}", "Items": learnt.q.n_items, "Attributes": learnt.k}
    page.facts(facts | {"Mean probability of a row": f"{sure.mean():.2f}"})
    if learnt.determined:
        page.notice("The answers determine Q on the whole. What each attribute means is for its items to tell.", "good")
    else:
        page.notice(" ".join(["The answers do not determine Q.", *learnt.doubts]), "bad")
    if notes := [note for note in learnt.notes if note not in learnt.doubts]:
        page.bullets(notes)
    _q_matrix(page, learnt)
    _number(page, learnt.evidence)
    _hierarchy(page, learnt)
    return page


def _q_matrix(page: Page, learnt: LearntQ) -> None:
    page.section("Q-matrix")
    maps = {"q": (learnt.probabilities, "The probability that each item needs each attribute.")}
    if (expert := learnt.expert) is not None:
        _differences(page, learnt, expert)
        if learnt.k + expert.shape[1] > _MOST_SIDE_BY_SIDE:
            maps["expert"] = expert, "The expert's Q."
        else:
            both = pd.concat([learnt.probabilities.assign(**{" ": np.nan}), expert.add_prefix("Expert: ")], axis=1)
            maps["q"] = both, f"{maps['q'][1]} The expert's Q is on the right."
    for rows in np.array_split(np.arange(learnt.q.n_items), -(-learnt.q.n_items // _ITEMS_A_MAP)):
        for name, (table, caption) in maps.items():
            part = table.iloc[rows]
            chart = heat_map(list(part.index), list(part), part.to_numpy(float), 1, signed=False, least=_SHOWN)
            page.chart(chart, f"{caption} Cells without a number are under {_SHOWN}." if name == "q" else caption, name)
    names = np.array(learnt.q.attributes, dtype=object)
    needs = [", ".join(names[required]) for required in learnt.q.required]
    add_all_rows(page, "The attributes of each item", learnt.rows.assign(q=needs).rename(columns={"q": "attributes"}))


def _differences(page: Page, learnt: LearntQ, expert: pd.DataFrame) -> None:
    """Say where the learnt Q differs from the expert's, over the attributes that both have."""
    both = np.array([name for name in learnt.q.attributes if name in expert], dtype=object)
    theirs, own = expert[list(both)].to_numpy(), learnt.q.to_frame()[list(both)].to_numpy()
    added, dropped = (own == 1) & (theirs == 0), (own == 0) & (theirs == 1)
    differ = (added | dropped).any(axis=1)
    text = f"The answers show {len(both)} of the expert's {counted(expert.shape[1], 'attribute')}."
    if len(both):
        text += f" On these, the two differ for {differ.sum()} of {counted(len(differ), 'item')}."
    page.text(text)
    if differ.any():
        edits = {edit: [", ".join(both[row]) for row in own] for edit, own in (("adds", added), ("drops", dropped))}
        table = learnt.rows.assign(**edits)[differ][["item", *edits, "probability"]]
        caption = "What the learnt Q adds to the expert's row or drops from it, and the probability of the learnt row."
        add_rows(page, "Where the learnt Q differs from the expert's", table, caption)


def _number(page: Page, evidence: pd.DataFrame) -> None:
    page.section("Number of attributes")
    if len(evidence) == 1:
        page.text(f"Only K = {evidence['k'].iloc[0]} was tried.")
        return
    page.text(
        f"K = {evidence['k'][evidence['chosen']].iloc[0]} is the smallest that does not predict the answers clearly "
        "worse than the best. The score is the log-probability of the answers, each predicted from all others."
    )
    page.chart(evidence_figure(evidence), "Each K's score below the best, ± 2 standard errors.", "evidence")
    caption = "Behind is the distance from the best score, and se its error. Pooled counts the starts that did well."
    page.table(plain_table(evidence.assign(chosen=np.where(evidence["chosen"], "yes", "")), caption, 1))


@as_chart
def evidence_figure(evidence: pd.DataFrame) -> Figure:
    """Draw how far each number of attributes scores below the best one."""
    x, y, error = evidence["k"].to_numpy(), -evidence["behind"].to_numpy(), 2 * evidence["se"].to_numpy()
    legend, chosen = {"Tried": series_style(0), "Chosen": series_style(1)}, evidence["chosen"].to_numpy()
    grid = PanelGrid()
    (axes,) = grid.axes
    marks.show_whole_numbers(axes.xaxis)
    marks.add_level(axes, 0)
    axes.plot(x, y, color=legend["Tried"].color)
    axes.vlines(x, y - error, y + error, INK)
    marks.add_marks(axes, x[~chosen], y[~chosen], legend["Tried"])
    marks.add_marks(axes, x[chosen], y[chosen], legend["Chosen"], size=5.5)
    return grid.finish(x_title="Attributes", y_title="Score", legend=legend)


def _hierarchy(page: Page, learnt: LearntQ) -> None:
    page.section("Prerequisites")
    found = learnt.hierarchy
    page.text(
        "This takes the learnt Q as known. A learnt Q can hide a prerequisite, by giving its items the attributes that "
        "depend on it. So where you have a Q, look for prerequisites under that one too."
    )
    if not found.pairs:
        page.text("Under the learnt Q, no attribute is a prerequisite of another.")
    else:
        page.chart(hierarchy_figure(found.pairs), "An arrow leads from a prerequisite to what needs it.", "hierarchy")
        caption = (
            "Exceptions are the share who have the dependent without the prerequisite, with their upper limit and the "
            "share that correlation alone would give. Loss is the log-likelihood that forbidding them costs, "
            "which is at most what is allowed."
        )
        page.table(plain_table(found.evidence, caption))
    if len(unsettled := found.tried[found.tried["verdict"].isin(["undecided", "same"])]):
        add_all_rows(page, "Pairs that the answers leave open", unsettled)


@as_chart
def hierarchy_figure(pairs: Sequence[tuple[str, str]]) -> Figure:
    """Draw each attribute below its prerequisites, and as near to them as it can stand."""
    above: dict[str, list[str]] = {name: [] for pair in pairs for name in pair}
    depths = dict.fromkeys(above, 0)
    for first, second in pairs:
        above[second].append(first)
    for _ in above:
        depths |= {name: 1 + max(depths[own] for own in parents) for name, parents in above.items() if parents}
    levels = [[name for name in above if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    width = min(max(map(len, levels)) * (max(map(text_width, above)) + 40), TWO_COLUMNS)
    figure = Figure(figsize=(width / 72, (len(levels) - 0.5) * _LEVEL_HEIGHT / 72))
    figure.subplots_adjust(0, 0, 1, 1)
    axes = figure.add_subplot(xlim=(0, 1), ylim=(len(levels) - 0.75, -0.25))
    axes.set_axis_off()
    places: dict[str, tuple[float, float]] = {}
    box = {"boxstyle": "square,pad=0.45", "facecolor": FAINT, "edgecolor": GREY, "linewidth": 0.7}
    for depth, level in enumerate(levels):
        level.sort(key=lambda name: np.mean([places[own][0] for own in above[name]] or [0]))
        for index, name in enumerate(level):
            places[name] = ((index + 0.5) / len(level), depth)
            axes.text(*places[name], one_line(name, width / len(level) - 10), ha="center", va="center", bbox=box)
    for first, second in pairs:
        # An arrow that passes a level is bowed, so that it does not seem to end at an attribute on its way.
        bow = 0.5 if depths[second] - depths[first] > 1 else 0
        arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "connectionstyle": f"arc3,rad={bow}"}
        (x0, y0), (x1, y1) = places[first], places[second]
        axes.annotate("", (x1, y1 - 0.14), (x0, y0 + 0.14), arrowprops=arrow, zorder=1)
    return figure
