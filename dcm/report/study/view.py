"""This module arranges a study's results for display."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcm.study.measures.catalogue import (
    METRICS,
    OWN_PARAMETERS_TOPIC,
    OWN_TOPIC,
    TOPICS,
    Metric,
    describe,
    overall_rate,
)
from dcm.study.results import Results
from dcm.study.spec.plan import Plan
from dcm.study.spec.study_keys import RULE_KEYS

CELL = ["condition", "estimator"]
_MOST_CHARTED_VALUES = 4  # A user's measure with more values than this gets one table, and no chart for each.
_RESULT_COLUMNS = ["metric", "value", "mcse", "replications", "median", "median_mcse", "factor", "against"]
_MOST_MAIN_MEASURES = 4
_HEADLINES = (
    *("aar", "par", "item_rmse", "class_rmse", "coverage", "model_recovery", "q_recovery", "dif_power"),
    *("bic_selected", "seconds"),
)
_HEADLINES_OF_OPTIMISERS = ("best_loglik_rate", "extreme_rate")
_RESERVED_STEMS = ("overview", "differences", "results", "converged", "medians")


class StudyView:
    """This holds the result tables of a study, with all that the report needs to name and to arrange their rows.

    Each factor that varies is known here as "factor0", "factor1" and so on, so that no name of the user's can collide
    with a column of ours. The tables have a column of level numbers under each of these. Listed stopping rules count
    as further factors, and the entry of the study file that an estimator comes from is its `series`.

    Attributes
    ----------
    keys, names : dict
        By factor, its name in the study file and its display name.
    levels : dict
        By factor, the display names of its levels.
    numbers : dict
        The values of the levels, for each factor whose levels are all numbers.
    cells : DataFrame
        A row for each estimator in each condition.
    summary : DataFrame
        A row for each of those and each measure. `shared_value`, `shared_mcse` and `shared_replications` use only the
        replications that all estimators of the condition have, and `is_narrowed` says that some of them have more.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = Plan.load(folder)
        self.options = self.plan.study.report
        self.results = Results(folder)
        self.estimators = self.plan.estimators
        self.baseline = self.plan.study.baseline or self.estimators[0]
        self.keys: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.levels: dict[str, list[str]] = {}
        self.numbers: dict[str, list[float]] = {}
        self.rules: list[str] = []
        self.cells = self._cells()
        self.series = list(self.cells["series"].unique())
        self.factors = list(self.names)
        self.design_factors = [factor for factor in self.factors if factor not in self.rules]
        self.summary = self._with_shared(self.arranged(self.results.summary))
        self.differences = self.arranged(self.results.differences)
        self.baseline_name = self.estimator_name(self.baseline)
        self._stems: dict[str, str] = {}

    @cached_property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """This maps each measure's name to its results by condition and estimator, in the report's order."""
        rows = dict(list(self.summary.groupby("metric", sort=False)))
        names = [*(name for name in METRICS if name in rows), *(name for name in rows if name not in METRICS)]
        return {name: rows[name] for name in sorted(names, key=lambda name: TOPICS.index(self.describe(name).topic))}

    @cached_property
    def converged(self) -> pd.DataFrame:
        """These are the study's measures by condition and estimator, computed over the converged fits alone."""
        return self.arranged(self.results.summary_converged).assign(unconverged=0.0)

    @cached_property
    def medians(self) -> pd.DataFrame:
        """These are the study's results as medians over replications, for the measures that single fits have."""
        rows = self.summary.dropna(subset="median")
        return rows.assign(value=rows["median"], mcse=rows["median_mcse"])

    @cached_property
    def own_parameters(self) -> list[str]:
        """These are the names of the user's own parameters, which their generator gave and an estimator estimated."""
        pooled = [name for name in self.summary["metric"].unique() if name.endswith("_pooled_rmse")]
        return [name.removesuffix("_pooled_rmse") for name in pooled if describe(name).topic == OWN_PARAMETERS_TOPIC]

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """This maps each of the user's own measures that returns more than four values to those values' names."""
        members = {label: self.values_of(label) for label in self.plan.study.measures}
        return {label: names for label, names in members.items() if len(names) > _MOST_CHARTED_VALUES}

    @cached_property
    def lead(self) -> list[str]:
        """These are the measures that the study file's `lead` puts first, apart from any that return many values."""
        chosen = [name for name in self.plan.study.lead if name not in self.families]
        return self.measures_named(chosen)

    @cached_property
    def headlines(self) -> list[str]:
        """These are the measures that open the report: those in the study file's `lead`, or else the usual ones.

        A number that a user's estimator merely returned is among them only if the study has no other result.
        """
        if self.lead:
            return self.lead
        usual = [name for name in self.metrics if self._is_usual_headline(name)]
        declared = self.measures_named([label for label in self.plan.study.measures if label not in self.families])
        first = ("Optimum", "Classification", OWN_PARAMETERS_TOPIC)
        usual.sort(key=lambda name: first.index(topic) if (topic := self.describe(name).topic) in first else len(first))
        names = [name for name in (*usual, *declared) if name != "seconds"]
        if not names and not self.families:
            names = [name for name in self.metrics if self.describe(name).topic == OWN_TOPIC]
        return [*names, "seconds"] if "seconds" in self.metrics else names

    @cached_property
    def main_measures(self) -> list[str]:
        """These are the names of the few measures that stand side by side in the report's main table."""
        results = [name for name in self.headlines if name != "seconds"]
        return self.lead or results[:_MOST_MAIN_MEASURES] or self.headlines

    def rows_of(self, table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
        """Give the rows of a result table that belong to the measures with these names, in the order of the names."""
        place = pd.Index(names).get_indexer(table["metric"])
        return table[place >= 0].iloc[np.argsort(place[place >= 0], kind="stable")]

    def measures_named(self, names: Sequence[str]) -> list[str]:
        """List the measures that these names of the study file stand for. A user's measure may have several values."""
        found = [name for each in names for name in ([each] if each in self.metrics else self.values_of(each))]
        return list(dict.fromkeys(found))

    def values_of(self, label: str) -> list[str]:
        """List the names of the results that the user's measure with this label returns, such as "label_x".

        A name that begins with several measures' labels belongs to the longest.
        """
        labels = sorted(self.plan.study.measures, key=len, reverse=True)
        own = [name for name in self.metrics if self.describe(name).topic == OWN_TOPIC and name not in labels]
        return [name for name in own if next((each for each in labels if name.startswith(f"{each}_")), None) == label]

    def describe(self, name: str) -> Metric:
        """Give a measure's title, topic and ideal value, with any display name that the study file gives it."""
        metric, names = describe(name), self.options.names
        if metric.topic == OWN_PARAMETERS_TOPIC:
            parameter = max((own for own in self.own_parameters if name.startswith(f"{own}_")), key=len, default=None)
            if parameter is None:  # A user's number may merely end like a parameter's measure.
                metric = Metric(name, OWN_TOPIC)
            else:
                metric = replace(metric, title=metric.title.replace(parameter, names.get(parameter, parameter), 1))
        return replace(metric, title=names[name]) if name in names else metric

    def estimator_name(self, estimator: str) -> str:
        """Give the display name of an estimator."""
        return self._estimator_names.get(estimator, estimator)

    def labels(self, rows: pd.DataFrame, factors: Sequence[str]) -> dict[Any, np.ndarray]:
        """Give a table's first columns, which hold the display names of each row's levels of these factors."""
        return {self.names[f]: np.array(self.levels[f], dtype=object)[rows[f]] for f in factors}

    def places(self, rows: pd.DataFrame, factors: Sequence[str]) -> list[str]:
        """Describe each result row's condition by its levels of these factors, as in "dina, k3, n = 500"."""
        phrases = [[self.phrase(factor, level) for level in rows[factor]] for factor in factors]
        return [", ".join(parts) for parts in zip(*phrases, strict=True)] or [""] * len(rows)

    def phrase(self, factor: str, level: int) -> str:
        """Name a level together with its factor, as in "n = 500", unless the level speaks for itself."""
        name = self.levels[factor][level]
        return name if self.keys[factor] in ("model", "q") or "=" in name[1:] else f"{self.names[factor]} = {name}"

    def stem(self, name: str) -> str:
        """Give a safe and distinct file name for a measure or a table, whatever the user called it."""
        if name not in self._stems:
            stem = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:60].strip("_") or "measure"
            is_free = stem == name and name not in _RESERVED_STEMS
            self._stems[name] = stem if is_free else f"{stem}-{len(self._stems)}"
        return self._stems[name]

    def arranged(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add to each row of a result table its factors' levels, and its shares of failed and unconverged fits."""
        return self._cells_with_trouble.merge(table[[*CELL, *table.columns.intersection(_RESULT_COLUMNS)]], on=CELL)

    def _with_shared(self, summary: pd.DataFrame) -> pd.DataFrame:
        parts = {name: f"shared_{name}" for name in ("value", "mcse", "replications")}
        shared = self.results.summary_shared[[*CELL, "metric", *parts]].rename(columns=parts)
        rows = summary.merge(shared, how="left", on=[*CELL, "metric"])
        most = rows.groupby(["condition", "metric"])["replications"].transform("max")
        return rows.assign(is_narrowed=~(rows["shared_replications"] >= most))

    def _is_usual_headline(self, name: str) -> bool:
        metric = self.describe(name)
        if name in _HEADLINES_OF_OPTIMISERS:
            return bool(self.rules)
        if metric.is_detail or overall_rate(name) or any(name in members for members in self.families.values()):
            return False
        if metric.topic == OWN_PARAMETERS_TOPIC:
            return name.endswith("_rmse")
        return name in _HEADLINES or metric.nominal is not None

    @cached_property
    def _estimator_names(self) -> dict[str, str]:
        """This maps each estimator's label to its name in the report.

        Estimators that come from one entry of the study file, with several stopping rules, begin with that entry's
        name.
        """
        families = {cell.estimator: cell.family for cell in self.plan.cells}
        given = self.options.names
        names = [given.get(own, given.get(entry, entry) + own.removeprefix(entry)) for own, entry in families.items()]
        return dict(zip(families, _distinct(list(families), names), strict=True))

    @cached_property
    def _cells_with_trouble(self) -> pd.DataFrame:
        summary, cells = self.results.summary, self.cells.copy()
        converged, failed = (
            cells[CELL].merge(summary[summary["metric"] == name], how="left", on=CELL)["value"].to_numpy(float)
            for name in ("convergence_rate", "failure_rate")
        )
        return cells.assign(failed=failed, unconverged=(1 - converged - failed).round(9))

    def _cells(self) -> pd.DataFrame:
        plan = self.plan
        numbers = {tuple(condition.factors.values()): i for i, condition in enumerate(plan.conditions, 1)}
        cells = pd.DataFrame(
            [(numbers[tuple(c.condition.factors.values())], c.estimator, c.family, c.replications) for c in plan.cells],
            columns=[*CELL, "series", "planned"],
        )
        entries = list(cells["series"].unique())
        names = _distinct(entries, [self.options.names.get(entry, entry) for entry in entries])
        cells["series"] = cells["series"].map(dict(zip(entries, names, strict=True)))
        # Conditions that draw from the same seeds have the same source, and their results are not independent.
        cells["source"] = pd.factorize(pd.Series([cell.condition.seed(1) for cell in plan.cells]))[0]
        for key in plan.factors:
            labels = [str(condition.factors[key]) for condition in plan.conditions]
            # Where conditions are excluded, the levels do not first occur in the order that the study file gives them.
            written = plan.study.design[key] if len(set(labels)) > 1 else ()
            order = [*(level for level in map(str, written) if level in labels), *labels]
            self._add_factor(cells, key, order, [labels[number - 1] for number in cells["condition"]])
        for key in RULE_KEYS:
            values = pd.Series([str(cell.fitter.options.get(key, "default")) for cell in plan.cells])
            if values.groupby([cells["condition"], cells["series"]]).nunique().max() > 1:
                self.rules.append(self._add_factor(cells, key, list(values), list(values)))
        self.names = dict(zip(self.keys, _distinct(list(self.keys.values()), list(self.names.values())), strict=True))
        return cells

    def _add_factor(self, cells: pd.DataFrame, key: str, order: list[str], values: list[str]) -> str:
        factor, levels, given = f"factor{len(self.names)}", list(dict.fromkeys(order)), self.options.names
        if len(levels) > 1:
            self.keys[factor], self.names[factor] = key, given.get(key, key)
            names = [given.get(f"{key}={level}", given.get(level, level)) for level in levels]
            self.levels[factor] = _distinct(levels, names)
            with suppress(ValueError):
                self.numbers[factor] = [float(level) for level in levels]
            cells[factor] = pd.Index(levels).get_indexer(values)
        return factor


def _distinct(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """Add its key to each display name that two things share, so that a reader can tell them apart."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({key})" for key, name in zip(keys, names, strict=True)]
