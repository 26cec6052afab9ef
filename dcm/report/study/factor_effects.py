"""This module reports each factor's share of the variance of the measures, and paired comparisons of its levels."""

import numpy as np

from dcm.report.drawing.heat_map import heat_map
from dcm.report.page import Page
from dcm.report.study.summary_charts import summary_chart
from dcm.report.study.summary_tables import side_by_side
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, frame_of
from dcm.report.wording import joined, quoted
from dcm.study.measures.variance_shares import RESIDUAL

_MOST_CHARTED_TERMS = 15


def add_factor_effects(page: Page, view: StudyView) -> None:
    """Add the section on how much each factor of the design moves the measures, if the study has factors."""
    shares = view.results.variance_shares
    shares = shares[shares["metric"].isin(view.headlines)].dropna(subset="share")
    contrasts = view.rows_of(view.arranged(view.results.contrasts), view.main_measures)
    if not view.design_factors or not (len(shares) or len(contrasts)):
        return
    page.section("What matters")
    if len(shares):
        wide = shares.pivot(index="term", columns="metric", values="share")
        wide = wide.reindex(index=shares["term"].unique(), columns=[name for name in view.headlines if name in wide])
        terms, titles = [_term_name(view, term) for term in wide.index], [view.describe(x).title for x in wide]
        _add_variance_shares(page, terms, titles, wide.to_numpy(float))
    for factor, key in view.keys.items():
        if not len(rows := contrasts[contrasts["factor"] == key]):
            continue
        page.heading(f"Paired comparisons of {view.names[factor]}")
        against = view.cells[view.cells["condition"].isin(rows["against"])][factor].unique()
        first = view.phrase(factor, against[0]) if len(against) == 1 else f"the first level of {view.names[factor]}"
        meaning = f"each level minus {first}, on the same persons and random numbers."
        name, stem = rows["metric"].iloc[0], f"paired-{view.stem(key)}"
        title = view.describe(name).title
        chart, notes = summary_chart(view, rows[rows["metric"] == name], f"Difference in {title}", 0)
        page.chart(chart, f"{title}: {meaning} {notes}", stem)
        table = side_by_side(view, rows, f"Paired differences: {meaning}")
        page.table(table, stem, searchable=len(table.frame) > 25, export=True)


def _add_variance_shares(page: Page, terms: list[str], titles: list[str], shares: np.ndarray) -> None:
    """Add a heat map and a table of the share of each measure's variance that each factor or interaction explains.

    `shares` has a row for each of the `terms`, and a column for each measure in `titles`.
    """
    caption = (
        "Each factor's share of the variance (η²) between all fits. The residual is what differs between the "
        "replications of one cell. For an RMSE or a bias it is approximate. The shares depend on the chosen levels."
    )
    largest = np.sort(np.argsort(-np.fmax.reduce(shares, axis=1), kind="stable")[:_MOST_CHARTED_TERMS])
    cut = f" These are the {len(largest)} largest of {len(terms)} terms." if len(largest) < len(terms) else ""
    explained = [index for index, term in enumerate(terms) if term != RESIDUAL]
    if explained:
        leaders = np.array(explained)[np.nan_to_num(shares[explained]).argmax(axis=0)]
        parts = (
            f"{quoted(terms[term])} for {title} ({shares[term, column]:.0%})"
            for column, (term, title) in enumerate(zip(leaders, titles, strict=True))
        )
        page.text(f"The part of the design that explains most variance is {joined(parts, len(titles))}.")
    chart = heat_map([terms[index] for index in largest], titles, shares[largest], 1, signed=False)
    page.chart(chart, caption + cut, "variance-shares")
    columns = {"Term": terms} | {("", title): column for title, column in zip(titles, shares.T, strict=True)}
    with page.folded("Table: shares of the variance"):
        page.table(ReportTable(frame_of(columns), caption, 3), "variance-shares", export=True)


def _term_name(view: StudyView, term: str) -> str:
    return " × ".join(view.options.names.get(part, part) for part in term.split(" × "))
