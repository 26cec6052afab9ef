"""The report of one fit: what was found, then attributes, items, the checks of the model, and perhaps the persons."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dcm.api.fit_result import Fit
from dcm.api.text.summary import heading
from dcm.report.drawing.heat_map import heat_map
from dcm.report.fit import change, charts, checks, latent
from dcm.report.fit.evidence import Evidence, add_all_rows, criteria, plain_table
from dcm.report.fit.findings import add_findings
from dcm.report.page import Page
from dcm.report.tables import ReportTable
from dcm.report.wording import counted

_MOST_PANELS = 48
_PANELS_PER_CHART, _ITEMS_PER_CHART, _GROUPS_PER_CHART = 24, 120, 40  # So many fill a printed page.
_MOST_MARKED_GROUPS = 6
_MOST_NUMBERED_ATTRIBUTES = 24  # A larger heat map may have no room for its numbers.
_MOST_PERSON_CELLS = 400_000  # More cells make a browser sluggish.
_MOST_OPTIONS_DRAWN = 9  # More different labels cannot be told apart by their colours.
_TRACES = 9
_RARE_PROFILE = 0.005
_INFORMATION = {
    "observed": "the observed information of all parameters",
    "sandwich": "the sandwich of the observed information of all parameters",
    "expected": "the expected information of all parameters",
    "posterior": "the posterior draws",
    "clusters": "the variation between the survey's clusters, within any strata",
    "replicates": "the replicate weights, applied to the persons' scores",
    "refits": "a refit under each set of replicate weights",
}


def fit_page(fit: Fit, title: str, persons: bool = False, descriptions: Mapping[str, str] | None = None) -> Page:
    """Build a fit's page. It holds no id, answer or result of any person, unless `persons` is true."""
    found = Evidence(fit, persons, descriptions)
    q, sections = (
        fit.q,
        (
            add_findings,
            _attributes,
            *latent.SECTIONS,
            *change.SECTIONS,
            _items,
            _options,
            *checks.SECTIONS,
            _estimation,
        ),
    )
    sizes = {
        "person": fit.n_persons,
        "item": len(q.coding.items),
        "attribute": len(q.coding.attributes),
        "occasion": len(q.coding.occasions),
    }
    page = Page(title, ", ".join(counted(count, noun) for noun, count in sizes.items() if count))
    for section in (*sections, _persons) if persons else sections:
        section(page, found)
    return page


def _attributes(page: Page, found: Evidence) -> None:
    page.section("Attributes")
    q = found.fit.q
    columns: dict[str, object] = {"attribute": q.attributes}
    if found.descriptions:
        columns["description"] = [found.descriptions.get(name, "") for name in q.attributes]
    columns["items"] = np.count_nonzero(np.maximum.reduceat(q.entries, q.coding.chains.starts), axis=0)
    if (rates := found.table("mastery_rates", page)) is not None:
        columns |= _rates(page, found, rates)
    caption = ""
    if (accuracy := found.table("accuracy", page)) is not None:
        columns |= {name: accuracy[name].to_numpy()[:-1] for name in ("accuracy", "consistency")}
        caption = (
            "Accuracy is the share of persons expected to be classified correctly. "
            "Consistency is how often two parallel forms of the test would agree."
        )
    page.table(ReportTable(pd.DataFrame(columns), caption, 3))
    if q.n_attributes > 1 and not found.is_withheld.all():
        _profiles(page, found)
        _correlations(page, found)


def _rates(page: Page, found: Evidence, rates: pd.DataFrame) -> dict[str, np.ndarray]:
    """Add the chart of the mastery rates to the page, and return the rates as columns for the table of attributes."""
    names = found.fit.q.attributes
    groups = rates.groupby("group", sort=False) if found.groups else [("", rates)]
    wide = {group: own.set_index("attribute")["rate"].reindex(names).to_numpy(float) for group, own in groups}
    if len(wide) <= _MOST_MARKED_GROUPS:
        has_intervals = "lower" in rates and bool(rates["lower"].notna().any())
        caption = "Mastery rates in the population"
        caption += ", with 95% intervals." if has_intervals else ". This fit cannot say how precise they are."
        if found.fit.q.coding.occasions and len(wide) * found.fit.q.coding.n_occasions <= _MOST_MARKED_GROUPS:
            rates = found.fit.q.coding.label_attributes(rates)
            rates["group"] = (rates["group"] + ", occasion " if len(wide) > 1 else "Occasion ") + rates["occasion"]
        page.chart(charts.mastery_rates(rates), caption, "mastery-rates")
        return {f"rate in group {group}" if found.groups else "rate": own for group, own in wide.items()}
    for start in range(0, len(wide), _GROUPS_PER_CHART):
        shown = found.groups[start : start + _GROUPS_PER_CHART]
        chart = heat_map(shown, names, np.array([wide[group] for group in shown]), 1, signed=False)
        page.chart(chart, "Mastery rates by group.", "mastery-rates")
    add_all_rows(page, "Mastery rates by group", rates)
    return {}


def _profiles(page: Page, found: Evidence) -> None:
    page.heading("Commonest profiles")
    n = 10 if len(found.groups) < 2 else 5
    profiles = found.attempt("profiles", lambda: found.parts.groups.shown(found.fit.common_profiles(n)))
    if profiles is None:
        page.text(found.reasons["profiles"])
        return
    if profiles["probability"].max() < _RARE_PROFILE:
        page.text(f"No profile is common: each is held by fewer than one person in {1 / _RARE_PROFILE:.0f}.")
        return
    digits = "the level of each attribute" if found.fit.q.coding.levels else "a 1 for each attribute that is mastered"
    caption = f"A profile has {digits}, in the order of the table above."
    if len(found.groups) > _MOST_MARKED_GROUPS:
        add_all_rows(page, "Of each group", profiles, caption)
    else:
        page.table(plain_table(profiles, caption))


def _correlations(page: Page, found: Evidence) -> None:
    page.heading("Correlations")
    names, table = found.fit.q.attributes, found.attempt("correlations", found.fit.attribute_correlations)
    if table is None:
        page.text(found.reasons["correlations"])
        return
    matrix = table.to_numpy(float).reshape(-1, len(names), len(names))[~found.is_withheld].mean(axis=0)
    caption = f"Correlations between the 0/1 attributes{', averaged over groups' if len(found.groups) > 1 else ''}."
    if len(names) > _MOST_NUMBERED_ATTRIBUTES and (q := found.fit.q).coding.occasions and q.once.n_attributes > 1:
        names, caption = q.once.attributes, f"{caption} They are those at the last occasion."
        matrix = matrix[-len(names) :, -len(names) :]
    below = np.where(np.tri(len(names), k=-1, dtype=bool), matrix, np.nan)[1:, :-1]
    page.chart(heat_map(names[1:], names[:-1], below, 1), caption, "correlations")
    if len(names) > _MOST_NUMBERED_ATTRIBUTES:
        with page.folded("Table of correlations"):
            page.table(ReportTable(pd.DataFrame({("", ""): names} | dict(zip(names, matrix, strict=True))), caption, 2))


def _items(page: Page, found: Evidence) -> None:
    page.section("Items")
    if (probabilities := found.table("success_probabilities", page)) is None:
        return
    if "item_curves" in found.tables:
        page.text("These chances come from the binary model, which splits the persons into masters and others.")
    if (ends := found.table("guess_slip", page)) is not None:
        caption = "The longer an item's line, the better it tells masters from non-masters."
        for start in range(0, len(ends), _ITEMS_PER_CHART):
            page.chart(charts.item_ranges(ends[start : start + _ITEMS_PER_CHART]), caption, "items")
    # An item with two probabilities has been shown in full above.
    levels = probabilities.groupby("item", sort=False)["estimate"].nunique()
    if len(shown := levels.index[levels > 2]):
        page.heading("Item profiles")
        intervals = ", with 95% intervals" if "lower" in probabilities else ""
        caption = (
            f"The chance of success{intervals}. The digits say which of the "
            "item's attributes are mastered, in Q's order: 10 is the first alone."
        )
        if intervals and not (probabilities["lower"] < probabilities["upper"]).all():
            caption += " A value without an interval is fixed, or cannot be estimated."
        for start in range(0, min(len(shown), _MOST_PANELS), _PANELS_PER_CHART):
            rows = probabilities[probabilities["item"].isin(shown[start : start + _PANELS_PER_CHART])]
            page.chart(charts.item_profiles(rows), caption, "item-profiles")
        if len(shown) > _MOST_PANELS:
            page.text(f"These are the first {_MOST_PANELS} of {len(shown):,} such items.")
    if "se" in found.reasons:
        page.text(f"There are no standard errors. {found.reasons['se']}")
    elif source := found.attempt("information", lambda: found.fit.information):
        page.text(f"Standard errors come from {_INFORMATION.get(source, f'the {source} method')}.")
    if ends is not None:
        add_all_rows(page, "Attributes, guessing and slipping", ends)
    add_all_rows(page, "Success probabilities", probabilities)
    if (coefficients := found.table("coefficients", page)) is not None:
        add_all_rows(page, "Coefficients", coefficients)


def _options(page: Page, found: Evidence) -> None:
    if not found.fit.q.coding.options or (table := found.table("option_probabilities", page)) is None:
        return
    page.heading("Options")
    caption = (
        "The chance of choosing each option. The digits say which of the item's attributes are mastered, in Q's order. "
        "A wrong option that stands out in one latent group points to what that group lacks."
    )
    items = table["item"].unique()
    if table["option"].nunique() <= _MOST_OPTIONS_DRAWN:
        for start in range(0, min(len(items), _MOST_PANELS), _PANELS_PER_CHART):
            rows = table[table["item"].isin(items[start : start + _PANELS_PER_CHART])]
            page.chart(charts.option_profiles(rows), caption, "options")
        if len(items) > _MOST_PANELS:
            page.text(f"These are the first {_MOST_PANELS} of {len(items):,} items with options.")
    add_all_rows(page, "Options by latent group", table.assign(right=np.where(table["right"], "key", "")), caption)


def _estimation(page: Page, found: Evidence) -> None:
    page.section("Estimation")
    fit = found.fit
    convergence, *description = heading(found.parts)
    page.notice(convergence, "bad" if fit.converged is False else "good")
    page.text(" ".join(description + found.prior_notes))
    if fit.latent == "continuous":
        page.text("The figures and traces below are those of the binary model, which is fitted first.")
    if (facts := found.attempt("criteria", lambda: criteria(fit))) is None:
        page.text(found.reasons["criteria"])
    elif facts:
        page.facts(facts)
    if (starts := found.attempt("starts", fit.starts)) is not None and len(starts) > 1:
        with page.folded("The optimum that each start reached"):
            page.table(plain_table(starts, digits=2))
    if (table := found.tables.get("diagnostics")) is None or not len(table):
        return
    _mixing(page, table)
    if (draws := found.attempt("traces", fit.traces)) is None:
        page.text(found.reasons["traces"])
    elif worst := list(table[table["parameter"].isin(draws.columns)].nlargest(_TRACES, "r_hat")["parameter"]):
        caption = f"Traces of the {counted(len(worst), 'parameter')} whose draws have settled least."
        if not draws["kept"].all():
            caption += " Grey draws are discarded."
        page.chart(charts.traces(draws, worst), caption, "traces")
    add_all_rows(page, "Diagnostics of each parameter", table)


def _mixing(page: Page, diagnostics: pd.DataFrame) -> None:
    """Say how well the chains mixed, apart for the items and for the attribute distribution."""
    n_of_items = diagnostics.attrs["item_rows"]
    longer = "Longer chains, which the option kept sets, make them steadier."
    in_turn = "They can stand in for one another, so the mastery rates and the persons' results may still be steady."
    for name, table, advice in (
        ("the items", diagnostics[:n_of_items], longer),
        ("the attribute distribution", diagnostics[n_of_items:], in_turn),
    ):
        if not len(table):
            continue
        text = (
            f"Among the parameters of {name}, the largest R-hat is {table['r_hat'].max():.2f}, and the smallest "
            f"effective sample size is {table['ess'].min():,.0f}."
        )
        if slow := (~table["settled"]).sum():
            text += f" The draws mix slowly for {slow:,} of {len(table):,}, so those depend on the seed. {advice}"
        page.text(text)


def _persons(page: Page, found: Evidence) -> None:
    page.section("Persons")
    if (table := found.table("persons", page)) is None:
        return
    table = table.drop(columns=[f"answered({name})" for name in found.fit.q.attributes], errors="ignore")
    if "no_evidence" in table and not table["no_evidence"].any():
        table = table.drop(columns="no_evidence")
    if "tied" in table:
        tied = table["tied"].to_numpy(bool)
        table = table.assign(tied=np.where(tied, "tied", "")) if tied.any() else table.drop(columns="tied")
    page.notice("This page holds each person's results. Share it as you would share the data.")
    most = _MOST_PERSON_CELLS // table.shape[1]
    if len(table) > most:
        page.notice(f"These are the first {most:,} of {len(table):,} persons. fit.mastery() and dcm fit give all.")
    digit = "the highest level at which" if found.fit.q.coding.levels else "a 1 where"
    caption = (
        f"Each person's probability of mastering each attribute. The profile has {digit} that exceeds one half, "
        "and a ? where the person answered none of the attribute's items."
    )
    page.table(ReportTable(table.head(most), caption, 2), searchable=True)
