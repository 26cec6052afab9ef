"""A study's results arranged for display."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.study.measures.catalogue import METRICS, OWN_TOPIC, TOPICS, describe
from dcm.study.results import Results
from dcm.study.spec.plan import Plan
from dcm.study.spec.planner import RULE_KEYS

ROUNDING = 1e-9
_CELL = ["condition", "estimator"]
_MOST_CHARTED_VALUES = 4  # of one measure of the user's
_RESERVED_STEMS = ("overview", "differences", "results", "converged")


class StudyView:
    """`summary` and `differences` have, for the factors that vary, columns of level numbers named as in `factors`.

    Listed stopping rules are shown as further factors, and an estimator's family is its `series`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = Plan.load(folder)
        self.results = Results(folder)
        self.estimators = self.plan.estimators
        self.baseline = self.plan.study.baseline or self.estimators[0]
        self.names: dict[str, str] = {}  # by factor; a user's name is never used as a column's
        self.levels: dict[str, list[str]] = {}
        self.rules: list[str] = []
        self.cells = self._cells()
        self.series = list(self.cells["series"].unique())
        self.factors = list(self.names)
        self.design_factors = [factor for factor in self.factors if factor not in self.rules]
        self.summary = self._arranged(self.results.summary)
        self.differences = self._arranged(self.results.differences)
        self._stems: dict[str, str] = {}

    @cached_property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """The summary's rows of each measure, in the report's order."""
        rows = dict(list(self.summary.groupby("metric", sort=False)))
        names = [*(name for name in METRICS if name in rows), *(name for name in rows if name not in METRICS)]
        return {name: rows[name] for name in sorted(names, key=lambda name: TOPICS.index(describe(name).topic))}

    @cached_property
    def converged(self) -> pd.DataFrame:
        """Like `summary`, over the converged fits alone."""
        return self._arranged(self.results.summary_converged).assign(unconverged=0.0)

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """The user's measures that have many values, with the names of those values."""
        members = {label: self._values_of(label) for label in self.plan.study.measures}
        return {label: names for label, names in members.items() if len(names) > _MOST_CHARTED_VALUES}

    @cached_property
    def lead(self) -> list[str]:
        """The measures that the study file puts first. A measure with many values leads as one table instead."""
        chosen = [name for name in self.plan.study.lead if name not in self.families]
        names = [name for each in chosen for name in ([each] if each in self.metrics else self._values_of(each))]
        return list(dict.fromkeys(names))

    def _values_of(self, label: str) -> list[str]:
        """A name belongs to the longest label that it starts with."""
        labels = sorted(self.plan.study.measures, key=len, reverse=True)
        own = [name for name in self.metrics if describe(name).topic == OWN_TOPIC and name not in labels]
        return [name for name in own if next((each for each in labels if name.startswith(f"{each}_")), None) == label]

    def labels(self, rows: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
        """The levels of these factors, as the study file names them."""
        return pd.DataFrame({self.names[f]: np.array(self.levels[f], dtype=object)[rows[f]] for f in factors})

    def places(self, rows: pd.DataFrame, factors: Sequence[str]) -> list[str]:
        """For each row a phrase such as "dina, k3, n = 500"."""
        prefixes = {f: "" if self.names[f] in ("model", "q") else f"{self.names[f]} = " for f in factors}
        phrases = [[prefixes[f] + self.levels[f][level] for level in rows[f]] for f in factors]
        return [", ".join(parts) for parts in zip(*phrases, strict=True)] or [""] * len(rows)

    def stem(self, name: str) -> str:
        """A file name for a measure or a published table, whatever the user called it."""
        if name not in self._stems:
            stem = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:60].strip("_") or "measure"
            self._stems[name] = stem if stem == name and name not in _RESERVED_STEMS else f"{stem}-{len(self._stems)}"
        return self._stems[name]

    def _cells(self) -> pd.DataFrame:
        plan = self.plan
        numbers = {tuple(condition.factors.values()): i for i, condition in enumerate(plan.conditions, 1)}
        cells = pd.DataFrame(
            [(numbers[tuple(c.condition.factors.values())], c.estimator, c.family, c.replications) for c in plan.cells],
            columns=[*_CELL, "series", "planned"],
        )
        for name in plan.factors:
            order = [str(condition.factors[name]) for condition in plan.conditions]
            self._add_factor(cells, name, order, [order[number - 1] for number in cells["condition"]])
        for name in RULE_KEYS:
            values = pd.Series([str(cell.fitter.options.get(name, "default")) for cell in plan.cells])
            if values.groupby([cells["condition"], cells["series"]]).nunique().max() > 1:
                self.rules.append(self._add_factor(cells, name, list(values), list(values)))
        return cells

    def _add_factor(self, cells: pd.DataFrame, name: str, order: list[str], values: list[str]) -> str:
        factor, levels = f"factor{len(self.names)}", list(dict.fromkeys(order))
        if len(levels) > 1:
            self.names[factor], self.levels[factor] = name, levels
            cells[factor] = pd.Index(levels).get_indexer(values)
        return factor

    def _arranged(self, table: pd.DataFrame) -> pd.DataFrame:
        """Adds to each row the share of its cell's fits that failed, and that did not converge."""
        summary = self.results.summary
        rates = summary[summary["metric"].isin(["convergence_rate", "failure_rate"])]
        rates = rates.pivot(index=_CELL, columns="metric", values="value")
        rates = rates.reindex(columns=["convergence_rate", "failure_rate"])
        cells: Any = (
            self.cells.join(rates, on=_CELL) if len(rates) else self.cells.assign(**dict.fromkeys(rates, np.nan))
        )
        cells["failed"] = cells.pop("failure_rate")
        cells["unconverged"] = (1 - cells.pop("convergence_rate") - cells["failed"]).round(9)
        return cells.merge(table[[*_CELL, "metric", "value", "mcse", "replications"]], on=_CELL)


def averaged(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Means over conditions. Their data sets are independent, so their variances add."""
    groups = rows.assign(variance=rows["mcse"] ** 2).groupby(by, sort=False)
    means = groups[["value", "failed", "unconverged"]].mean()
    means["conditions"] = groups.size()
    means["mcse"] = np.sqrt(groups["variance"].sum()).where(groups["variance"].count() == means["conditions"])
    means["mcse"] /= means["conditions"]
    return means.reset_index()


def is_clear(rows: Any, level: Any) -> Any:
    """Whether a t test finds each `value`, given its `mcse` and degrees of `freedom`."""
    margin = scipy.special.stdtrit(rows["freedom"], 1 - level / 2) * rows["mcse"] + ROUNDING
    # A few differences in a rate can be equal by chance, and then have an SE of 0.
    return (abs(rows["value"]) > margin) & ((rows["mcse"] > ROUNDING) | (rows["freedom"] >= 10))
