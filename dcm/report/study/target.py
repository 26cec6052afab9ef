"""This module helps to plan a test: it finds for each number of items the fewest persons that reach a `target`."""

from typing import Any

import numpy as np
import pandas as pd

from dcm.report.page import Page
from dcm.report.study.summary_tables import legend, trouble_marks
from dcm.report.study.view import CELL, StudyView
from dcm.report.tables import ReportTable, frame_of
from dcm.report.wording import joined, quoted

_SIZES = ("n", "n_items")
_MAX_SENTENCES = 12


def add_target(page: Page, view: StudyView) -> None:
    """Add the section on the fewest persons and items that reach the study file's `target`, if it has one."""
    target = view.plan.study.target
    if not target:
        return
    page.section("Persons and items needed")
    sides = {name: "at most" if view.describe(name).ideal == 0 else "at least" for name in target}
    aim = joined(
        (f"{view.describe(name).title} {sides[name]} {value:g}" for name, value in target.items()), len(target)
    )
    page.text(f"The target is {aim}, on average over data sets.")
    others = [factor for factor in view.design_factors if view.keys[factor] not in _SIZES]
    cells = _judged(view).sort_values([*others, "items", "persons"], kind="stable")
    groups = cells.groupby([*others, "estimator", "items"], sort=False)
    needed = pd.DataFrame([_fewest(rows) for _, rows in groups]).reset_index(drop=True)
    needed["place"] = view.places(needed, others)
    sentences = [_sentence(view, rows) for _, rows in needed.groupby(["place", "estimator"], sort=False)]
    page.bullets(sentences[:_MAX_SENTENCES])
    columns: dict[Any, Any] = view.labels(needed, others)
    if len(view.estimators) > 1:
        columns["", "Estimator"] = needed["estimator"].map(view.estimator_name)
    columns |= {("", "Items"): needed["items"], ("", "Persons"): needed["persons"]}
    columns["", "Reached"] = np.select([~needed["reached"], needed["close"]], ["no", "narrowly"], "yes")
    columns |= {("", view.describe(name).title): needed[f"value {name}"] for name in target}
    errors = {("", view.describe(name).title): needed[f"mcse {name}"].to_numpy() for name in target}
    marks = {("", view.describe(name).title): needed[f"mark {name}"].to_numpy() for name in target}
    caption = (
        f"The fewest persons with whom a test has {aim}, as all larger samples do. If none has, the most tried. "
        f"Narrowly means by less than two Monte Carlo SEs. {legend(np.concatenate(list(marks.values())))}"
    )
    page.table(ReportTable(frame_of(columns), caption, 3, errors, marks=marks), "persons-and-items", export=True)


def _judged(view: StudyView) -> pd.DataFrame:
    """Give a row for each condition and estimator, which says whether it has reached the study's target.

    A row also has the numbers of persons and items, and the target's measures. One without a value has not reached it.
    """
    conditions = [view.plan.conditions[number - 1] for number in view.cells["condition"]]
    cells = view.cells.assign(
        persons=[each.n for each in conditions], items=[each.n_items for each in conditions], reached=True, close=False
    )
    for name, wanted in view.plan.study.target.items():
        rows = view.cells[CELL].merge(view.summary[view.summary["metric"] == name], how="left", on=CELL)
        value, mcse = rows["value"].to_numpy(float), rows["mcse"].to_numpy(float)
        margin = wanted - value if view.describe(name).ideal == 0 else value - wanted
        cells[f"value {name}"], cells[f"mcse {name}"] = value, mcse
        cells[f"mark {name}"] = trouble_marks(rows, rows["planned"])
        cells["reached"] &= margin >= 0
        cells["close"] |= ~(margin >= 2 * mcse)
    return cells


def _fewest(rows: pd.DataFrame) -> pd.Series:
    """Give the row with the smallest sample size that reaches the study's target, as all larger ones must too.

    So no lucky mean decides. `rows` is sorted by sample size, and its last row is given if that misses the target.
    """
    enough = rows["reached"][::-1].cummin()[::-1]
    return rows[enough].iloc[0] if enough.any() else rows.iloc[-1]


def _sentence(view: StudyView, rows: pd.DataFrame) -> str:
    """Name the designs that reach the target, and that no other beats in both items and persons."""
    first, reached = rows.iloc[0], rows[rows["reached"]]
    who = quoted(view.estimator_name(first["estimator"])) if len(view.estimators) > 1 else ""
    opening = ", ".join(filter(None, (first["place"], who)))
    best = reached[reached["persons"] < reached["persons"].cummin().shift(fill_value=np.iinfo(np.int64).max)]
    designs = [f"{items} items and {persons:,} persons" for items, persons in best[["items", "persons"]].to_numpy()]
    text = f"Reached with {', or with '.join(designs)}." if designs else "No design tried reaches the target."
    return f"{opening}: {text}" if opening else text
