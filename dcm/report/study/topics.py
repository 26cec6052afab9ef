"""A section per topic: charts of its main measures, and a table of every measure."""

import numpy as np
import pandas as pd

from dcm.report.charts import Spec
from dcm.report.page import Page
from dcm.report.study import panels
from dcm.report.study.grids import by_condition
from dcm.report.study.view import StudyView
from dcm.study.measures.catalogue import OWN_TOPIC, TOPICS, describe

_CHARTED = {
    *("aar", "par", "item_rmse", "item_bias", "class_rmse", "coverage", "se_ratio", "dif_power", "model_recovery"),
    *("q_recovery", "bic_selected", "seconds"),
}
_CHARTED_WITH_RULES = {"best_loglik_rate", "extreme_rate", "iterations", "item_rmse", "aar", "seconds"}
_MAX_JOINED_CONDITIONS = 100


def add_topics(page: Page, view: StudyView) -> None:
    for topic in TOPICS:
        names = [name for name in view.metrics if describe(name).topic == topic]
        if not names:
            continue
        page.section(topic)
        charted = [name for name in names if _is_charted(view, name)]
        for name in charted:
            metric = describe(name)
            reference = 0.05 if name.endswith("_rejection") else metric.ideal if metric.ideal in (0.95, 1) else None
            spec, notes = panels.summary_chart(view, view.metrics[name], metric.title, reference)
            page.chart(spec, f"{_caption(name)} {notes}", view.stem(name))
            _add_table(page, view, name)
            if name == "seconds":
                _add_time_against_accuracy(page, view)
        for name in names:
            if name not in charted:
                _add_table(page, view, name)


def _is_charted(view: StudyView, name: str) -> bool:
    if name.endswith("_rejection") or describe(name).topic == OWN_TOPIC:
        return True
    if name in ("mastery_rmse", "correlation_rmse"):
        return "class_rmse" not in view.metrics or len(view.metrics["class_rmse"]) < len(view.metrics[name])
    if name == "convergence_rate":
        return bool(view.metrics[name]["value"].min() < 0.95)
    return name in (_CHARTED_WITH_RULES if view.rules else _CHARTED)


def _caption(name: str) -> str:
    metric = describe(name)
    return f"{metric.title}: {metric.meaning}." if metric.meaning else f"{metric.title}."


def _add_table(page: Page, view: StudyView, name: str) -> None:
    table = by_condition(view, view.metrics[name], _caption(name), describe(name).ideal)
    with page.folded(f"Table: {describe(name).title}"):
        page.table(table, view.stem(name), searchable=len(table.frame) > 25)


def _add_time_against_accuracy(page: Page, view: StudyView) -> None:
    candidates = ("best_loglik_rate",) * bool(view.rules) + ("item_rmse", "aar")
    accuracy = next((name for name in candidates if name in view.metrics), None)
    if accuracy is None:
        return
    seconds = view.metrics["seconds"][["condition", "estimator", "value"]].rename(columns={"value": "seconds"})
    rows = view.metrics[accuracy].merge(seconds[seconds["seconds"] > 0])
    slowest_first = panels.by_influence(rows.assign(value=np.log(rows["seconds"])), view.design_factors)
    facets = [factor for factor in slowest_first if len(view.levels[factor]) <= 6][:1]
    rows = rows.sort_values([*facets, "condition"])
    frame = pd.DataFrame(
        {"panel": view.places(rows, facets), "x": rows["seconds"], "y": rows["value"]}
        | {"series": rows["series"], "condition": rows["condition"]}
    )
    y, own_scales = panels.y_scale(frame, accuracy)
    place = {"x": panels.logarithmic("x", frame["x"]) | {"title": "seconds per fit"}, "y": y}
    is_few = len(view.plan.conditions) <= _MAX_JOINED_CONDITIONS and not view.rules
    point = {"type": "circle", "size": 45 if is_few else 16, "opacity": 0.9 if is_few else 0.55}
    layers: list[Spec] = [{"mark": point, "encoding": place | {"color": panels.colour(view, frame)}}]
    caption = "A point per estimator and condition."
    if is_few and len(view.series) > 1:
        line = {"type": "line", "color": "#c3cad1", "strokeWidth": 1}
        layers.insert(0, {"mark": line, "encoding": place | {"detail": {"field": "condition"}}})
        caption += " Grey lines join the estimators of one condition."
    title = f"{describe(accuracy).title} against time"
    page.chart(panels.faceted(frame, {"layer": layers}, title, 6, own_scales), caption, "time-against-accuracy")
