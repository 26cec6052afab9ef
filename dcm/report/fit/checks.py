"""The sections of a fit's report that check the model: its fit, simpler item models, Q, and groups."""

import numpy as np
import pandas as pd

from dcm.report.drawing.heat_map import heat_map
from dcm.report.fit import charts
from dcm.report.fit.evidence import LEVEL, Evidence, add_all_rows, add_rows, p_value, plain_table
from dcm.report.page import Page
from dcm.report.wording import counted

_PVAF = 0.95
_MOST_MESA_PANELS = 12
_MOST_MAPPED_ITEMS = 200


def _model_fit(page: Page, found: Evidence) -> None:
    page.section("Fit")
    if "skill_pair_fit" in found.tables and (pairs := found.pairs) is not None and len(pairs):
        page.heading("Continuous skills")
        _pairs(page, found.fit.q.items, pairs, "skill-residuals")
        page.heading("Binary attributes")
    if (table := found.table("model_fit", page)) is not None:
        test, facts = table.iloc[0], {}
        if test["df"]:
            facts = {"M2": f"{test['m2']:,.1f}", "df": f"{test['df']:,}", "p": p_value(test["p_value"])}
            facts["RMSEA2 (90% interval)"] = "{rmsea2:.3f} ({rmsea2_lower:.3f} to {rmsea2_upper:.3f})".format(**test)
        if not np.isnan(test["srmsr"]):
            page.facts(facts | {"SRMSR": f"{test['srmsr']:.3f}"})
        if test["note"]:
            page.text(test["note"])
    if (pairs := found.table("pair_fit", page)) is not None and len(pairs := pairs.dropna(subset="z_r")):
        _pairs(page, found.fit.q.items, pairs, "residuals")
    if (items := found.table("item_fit", page)) is not None:
        add_all_rows(page, "Fit of each item", items, "Each item is judged by its worst pair.")


def _pairs(page: Page, items: tuple[str, ...], pairs: pd.DataFrame, chart_name: str) -> None:
    missed = f"{np.count_nonzero(pairs['p_adjusted'] < LEVEL):,} of {counted(len(pairs), 'item pair')}"
    page.text(f"In {missed}, the correlation clearly differs from the model's (adjusted p < {LEVEL}).")
    if len(items) <= _MOST_MAPPED_ITEMS:
        first, second = (pd.Index(items).get_indexer(pairs[end]) for end in ("item", "other"))
        z = np.full((len(items),) * 2, np.nan)
        z[second, first] = pairs["z_r"]
        caption = "Residual correlations as z values. Red pairs go together more than the model expects."
        if len(pairs) < len(items) * (len(items) - 1) // 2:
            caption += " White pairs could not be tested."
        page.chart(heat_map(items[1:], items[:-1], z[1:, :-1], 6, digits=0), caption, chart_name)
    worst = pairs.loc[pairs["z_r"].abs().nlargest(10).index]
    columns = ["item", "other", "persons", "observed_r", "expected_r", "z_r", "p_adjusted"]
    page.table(plain_table(worst[columns], "The pairs that fit worst."))


def _simpler_models(page: Page, found: Evidence) -> None:
    if max(map(len, found.fit.q.required)) < 2:
        return
    page.section("Simpler models")
    if (table := found.table("select_models", page)) is None:
        return
    table = table[table["note"] != "nothing to simplify"]
    unit, untested = found.fit.q.coding.unit, int((table["note"] == "not saturated").sum())
    simpler = f"{table['p_value'].notna().sum():,} of {counted(len(table), unit)}"
    text = f"Wald tests allow a simpler model for {simpler} with several attributes."
    if untested:
        text += f" Of the others, {untested:,} could not be tested, being fixed, tied or simple already."
    page.text(text + (" These tests are of the binary model." if found.fit.latent == "continuous" else ""))
    add_all_rows(page, "The model of each item", table, "The model with the fewest parameters that is not rejected.")


def _q_matrix(page: Page, found: Evidence) -> None:
    page.section("Q-matrix")
    if (table := found.table("validate_q", page)) is None:
        return
    changed = table[table["changed"]]
    advice = " Change Q only where the item's content agrees." if len(changed) else ""
    page.text(f"The answers suggest other attributes for {len(changed):,} of {counted(len(table), 'item')}.{advice}")
    if len(changed):
        names = np.array(found.fit.q.attributes, dtype=object)
        now, new = (np.array([list(q) for q in changed[column]]) == "1" for column in ("q", "suggested"))
        edits = {"item": changed["item"]}
        edits |= {
            edit: [", ".join(names[row]) for row in rows] for edit, rows in (("add", new & ~now), ("drop", now & ~new))
        }
        figures = changed.select_dtypes(float)
        caption = "The probability and the PVAF are those of the item's present attributes, and then of the suggested."
        page.table(plain_table(pd.concat([pd.DataFrame(edits), figures], axis=1), caption))
        _mesa_plots(page, found, changed["item"])
    add_all_rows(page, "The attributes of each item", table)


def _mesa_plots(page: Page, found: Evidence, items: pd.Series) -> None:
    if (tried := found.attempt("pvaf", found.fit.pvaf)) is None:
        page.text(found.reasons["pvaf"])
        return
    tried = found.fit.q.coding.name_columns(tried)
    shown = tried[tried["current"] & tried["item"].isin(items)].nsmallest(_MOST_MESA_PANELS, "pvaf")["item"]
    which = f" of the {len(shown)} items with the lowest PVAF" if len(shown) < len(items) else ""
    caption = (
        f"Mesa plots{which}. PVAF is the share of the variance in success that a q-vector accounts for. "
        "The right q-vector is the first at the edge of the plateau."
    )
    if found.fit.q.n_attributes > charts.LONGEST_VECTOR_LABEL:
        caption += " Attributes are numbered in Q's order."
    page.chart(charts.mesa_figure(tried[tried["item"].isin(shown)], _PVAF), caption, "mesa")


def _groups(page: Page, found: Evidence) -> None:
    if len(found.groups) < 2 and not (found.withheld and found.fit.model.groups):
        return
    page.section("Groups")
    if found.groups and found.fit.has_persons and (responses := found.fit.responses).groups is not None:
        sizes = dict(zip(responses.group_names, np.bincount(responses.groups).tolist(), strict=False))
        page.text(f"Persons by group: {'; '.join(f'{name}: {sizes.get(name, 0):,}' for name in found.groups)}.")
    page.heading("Mastery rates")
    if (gaps := found.table("compare_groups", page)) is not None:
        page.table(plain_table(gaps, "The largest gap between groups, and the test of no gaps."))
    page.heading("Differential item functioning")
    if (table := found.table("dif", page)) is None:
        return
    flagged = table[table["flagged"]].drop(columns="flagged")
    page.text(
        f"On {len(flagged):,} of {counted(table['p_value'].notna().sum(), 'tested item')}, persons with the same "
        f"attributes do better in one group than in another (adjusted p < {LEVEL})."
    )
    caption = "The effect is the largest gap between groups in the chance of success, averaged over profiles."
    if len(flagged):
        page.table(plain_table(flagged.sort_values("effect", ascending=False), caption))
    add_all_rows(page, "DIF test of each item", table, caption)


def _anchors(page: Page, found: Evidence) -> None:
    if (table := found.tables.get("anchors")) is not None:
        page.section("Anchors")
        add_rows(page, "The test of each fixed item", table, "Each fixed item is tested against its given values.")


SECTIONS = (_anchors, _model_fit, _simpler_models, _q_matrix, _groups)
