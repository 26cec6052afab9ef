"""The page of a learnt Q: its entries' probabilities, the evidence for K, and the hierarchy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcm.report.drawing import scales
from dcm.report.drawing.chart import TWO_COLUMNS, Chart
from dcm.report.drawing.grid import Axes, grid
from dcm.report.drawing.heat import heat_map
from dcm.report.drawing.shapes import FAINT, GREY, INK, Marks, Strokes, text_width
from dcm.report.drawing.styles import SQUARE, series_style
from dcm.report.fit.evidence import add_all_rows, add_rows, plain_table
from dcm.report.page import Page
from dcm.report.wording import counted

if TYPE_CHECKING:
    from dcm.api.learnt_q import LearntQ

_ITEMS_A_MAP = 40
_SHOWN = 0.05
_MOST_SIDE_BY_SIDE = 32  # columns whose names can all be read
_BOX, _LEVEL = 16.0, 46.0  # points: the height of an attribute, and from one level to the next


def learning_page(learnt: LearntQ, title: str) -> Page:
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
            page.chart(chart, caption + f" Cells without a number are under {_SHOWN}." * (name == "q"), name)
    names = np.array(learnt.q.attributes, dtype=object)
    needs = [", ".join(names[required]) for required in learnt.q.required]
    add_all_rows(page, "The attributes of each item", learnt.rows.assign(q=needs).rename(columns={"q": "attributes"}))


def _differences(page: Page, learnt: LearntQ, expert: pd.DataFrame) -> None:
    """Over the attributes that both have."""
    both = np.array([name for name in learnt.q.attributes if name in expert], dtype=object)
    theirs, own = expert[list(both)].to_numpy(), learnt.q.to_frame()[list(both)].to_numpy()
    added, dropped = (own == 1) & (theirs == 0), (own == 0) & (theirs == 1)
    differ = (added | dropped).any(axis=1)
    page.text(
        f"The answers show {len(both)} of the expert's {counted(expert.shape[1], 'attribute')}."
        + f" On these, the two differ for {differ.sum()} of {counted(len(differ), 'item')}." * bool(len(both))
    )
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


def evidence_figure(evidence: pd.DataFrame) -> Chart:
    x, y, error = evidence["k"].to_numpy(), -evidence["behind"].to_numpy(), 2 * evidence["se"].to_numpy()
    axes = Axes(scales.linear(x, whole=True), scales.linear([y - error, y + error]))
    legend, chosen = {"Tried": series_style(0), "Chosen": series_style(1)}, evidence["chosen"].to_numpy()
    chart, (panel,) = grid([axes], x_title="Attributes", y_title="Score", legend=legend)
    panel.level(0)
    panel.line(x, y, legend["Tried"].colour)
    panel.segments((x, y - error), (x, y + error))
    panel.marks(x[~chosen], y[~chosen], legend["Tried"])
    panel.marks(x[chosen], y[chosen], legend["Chosen"], 3.2)
    return chart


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


def hierarchy_figure(pairs: Sequence[tuple[str, str]]) -> Chart:
    """Prerequisites stand above what needs them, and each attribute as near as it can below its own."""
    above: dict[str, list[str]] = {name: [] for pair in pairs for name in pair}
    depths = dict.fromkeys(above, 0)
    for first, second in pairs:
        above[second].append(first)
    for _ in above:
        depths |= {name: 1 + max(depths[own] for own in parents) for name, parents in above.items() if parents}
    levels = [[name for name in above if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    width = min(max(map(len, levels)) * (max(map(text_width, above)) + 40), TWO_COLUMNS)
    chart, rooms = Chart(width, (len(levels) - 1) * _LEVEL + _BOX + 4), {}
    places: dict[str, np.ndarray] = {}
    for depth, level in enumerate(levels):
        level.sort(key=lambda name: np.mean([places[own][0] for own in above[name]] or [0]))
        for i, name in enumerate(level):
            places[name] = np.array([(i + 0.5) * width / len(level), depth * _LEVEL + _BOX / 2 + 2])
            rooms[name] = min(text_width(name) + 10, width / len(level) - 3)
    for first, second in pairs:
        _arrow(chart, places[first] + [0, _BOX / 2], places[second] - [0, _BOX / 2])
    for name, (x, y) in places.items():
        chart.shapes.append(Marks(np.array([[x, y]]), SQUARE * [rooms[name] / 2, _BOX / 2], FAINT, GREY))
        chart.label(x, y, name, room=rooms[name] - 2)
    return chart


def _arrow(chart: Chart, start: np.ndarray, end: np.ndarray) -> None:
    """One that passes a level bows, so that it does not seem to end at an attribute on its way."""
    along = np.linspace(0, 1, 17)[:, None]
    line = start + along * (end - start) + along * (1 - along) * [90 * (end[1] - start[1] > _LEVEL), 0]
    back = (line[-2] - end) / np.linalg.norm(line[-2] - end)
    side = np.array([-back[1], back[0]])
    chart.shapes.append(Strokes([line], INK))
    chart.shapes.append(Marks(end[None], np.array([[0, 0], 6 * back + 2.2 * side, 6 * back - 2.2 * side]), INK))
