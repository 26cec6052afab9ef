"""This module adds a section for each topic of measures, with charts of the main ones and a table of every one."""

from math import inf

from dcm.report.page import Page
from dcm.report.study.summary_charts import summary_chart
from dcm.report.study.summary_tables import METRIC, SERIES, by_condition, many_values, stacked, summary_table
from dcm.report.study.time_chart import add_time_against_accuracy
from dcm.report.study.view import StudyView
from dcm.study.measures.catalogue import OWN_PARAMETERS_TOPIC, OWN_TOPIC, TOPICS, UNDER, overall_rate

_CHARTED = {
    *("aar", "par", "item_rmse", "class_rmse", "coverage", "se_ratio", "dif_power", "model_recovery"),
    *("q_recovery", "bic_selected", "seconds"),
}
_CHARTED_WITH_RULES = {"best_loglik_rate", "extreme_rate", "iterations", "item_rmse", "aar", "seconds"}


def add_topics(page: Page, view: StudyView) -> None:
    """Add a section of charts and tables for each topic of measures, beginning with the report's main ones."""
    leading = [view.describe(name).topic for name in view.main_measures]
    for topic in dict.fromkeys([*leading, *TOPICS]):
        names = [name for name in view.metrics if view.describe(name).topic == topic]
        if not names:
            continue
        page.section(topic)
        if topic == OWN_PARAMETERS_TOPIC:
            _add_own_parameters(page, view, names)
        for label, members in view.families.items() if topic == OWN_TOPIC else ():
            names = [name for name in names if name not in members or name in view.lead]
            if label not in view.plan.study.lead:
                page.table(many_values(view, label), view.stem(label), searchable=True, export=True)
        names = [name for name in names if not overall_rate(name) or name in view.lead]
        charted = [name for name in names if _is_charted(view, name)]
        for name in charted:
            _add_chart(page, view, name)
            _add_table(page, view, name)
            if name == "seconds":
                add_time_against_accuracy(page, view)
        for name in names:
            if name not in charted:
                _add_table(page, view, name)


def _is_charted(view: StudyView, name: str) -> bool:
    metric = view.describe(name)
    if name in view.headlines or metric.topic == OWN_TOPIC:
        return True
    if isinstance(view.options.exports, list) and view.stem(name) in view.options.exports:
        return True
    if metric.topic == OWN_PARAMETERS_TOPIC:
        return not metric.is_detail
    if name in ("mastery_rmse", "correlation_rmse"):
        return "class_rmse" not in view.metrics or len(view.metrics["class_rmse"]) < len(view.metrics[name])
    if name == "convergence_rate":
        return bool(view.metrics[name]["value"].min() < 0.95)
    return name in (_CHARTED_WITH_RULES if view.rules else _CHARTED)


def _caption(view: StudyView, name: str) -> str:
    metric = view.describe(name)
    return f"{metric.title}: {metric.meaning}." if metric.meaning else f"{metric.title}."


def _add_own_parameters(page: Page, view: StudyView, names: list[str]) -> None:
    rows = view.rows_of(view.summary, [name for name in names if not view.describe(name).is_detail] or names)
    caption = "Recovery of your parameters, each pooled over its elements."
    table = summary_table(view, rows, [*view.factors, METRIC], [SERIES], caption, ranked=True)
    page.table(table, "own-parameters", searchable=len(table.frame) > 25, export=True)


def _add_chart(page: Page, view: StudyView, name: str) -> None:
    metric = view.describe(name)
    reference = metric.ideal if metric.ideal in (0.95, 1) else metric.nominal if metric.ideal != inf else None
    chart, notes = summary_chart(view, view.metrics[name], metric.title, reference)
    page.chart(chart, f"{_caption(view, name)} {notes}", view.stem(name), export=name in _for_the_paper(view))


def _for_the_paper(view: StudyView) -> list[str]:
    """List the measures whose charts are also saved as files.

    They are those that the study file names under `lead`, or else one main measure of each topic.
    """
    main = sorted(view.main_measures, key=lambda name: name != "par")
    return view.lead or list({view.describe(name).topic: name for name in reversed(main)}.values())


def _add_table(page: Page, view: StudyView, name: str) -> None:
    table, title = by_condition(view, name, _caption(view, name)), view.describe(name).title
    with page.folded(f"Table: {title}"):
        page.table(table, view.stem(name), searchable=len(table.frame) > 25)
    if members := sorted(each for each in view.metrics if overall_rate(each) == name):
        title = f"{title}, by the item's true model"
        with page.folded(f"Table: {title}"):
            table = stacked(view, members, name + UNDER, "True model", f"{title}.")
            page.table(table, f"{view.stem(name)}-by-model", searchable=len(table.frame) > 25)
