"""This module reads the file of published figures that a study is compared with."""

from typing import TYPE_CHECKING, Any

from dcm.data.cell_values import text
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.messages import listing, suggestion
from dcm.study.measures.catalogue import METRICS
from dcm.study.spec.plan import Plan

if TYPE_CHECKING:
    import pandas as pd

_NEEDED = ("estimator", "metric", "value")


def read_published(plan: Plan) -> "pd.DataFrame":
    """Read the published values that a study is compared with, as a table with a row for each value.

    Its columns are the estimator, metric, value and source table, and any factors, with their levels as text.
    """
    import pandas as pd

    assert plan.study.published is not None
    path = plan.source / plan.study.published.file
    allowed = [*plan.factors, *_NEEDED, "table"]
    table = read_file(path, allowed)
    figures = pd.DataFrame({name: list(map(text, table.column(i))) for i, name in enumerate(table.names)}, dtype=str)
    figures = figures[(figures != "").any(axis=1)]
    if absent := [name for name in _NEEDED if name not in figures]:
        raise InputError(f"{path} needs the columns {listing(absent)}.")
    if unknown := [name for name in figures if name not in allowed]:
        raise InputError(f"{path}: column {unknown[0]!r} is not a factor. {suggestion(unknown[0], allowed)}")
    figures = figures.assign(table=figures.get("table", ""), value=pd.to_numeric(figures["value"], errors="coerce"))
    figures = figures.assign(**{name: figures[name].map(level_key) for name in plan.factors if name in figures})
    figures["table"] = figures["table"].str.removesuffix(".0")
    figures["metric"] = [name.lower() if name.lower() in METRICS else name for name in figures["metric"]]
    faults = {
        "the value is not a number such as 0.975": figures["value"].isna(),
        "this figure was given before": figures.drop(columns="value").duplicated(),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise InputError(f"{path}, {table.row(rows.idxmax())}: {cause}.")
    if not figures["estimator"].isin(plan.estimators).any():
        raise InputError(f"{path} names none of the study's estimators: {listing(plan.estimators)}.")
    return figures


def level_key(level: Any) -> str:
    """Return a factor's level as text, such that 0, 0.0 and "0" are the same."""
    try:
        return repr(float(str(level)))
    except ValueError:
        return str(level)
