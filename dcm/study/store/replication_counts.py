"""This module stores how many replications each condition needs under the study's `until`, as last decided.

store/v2/counts/<digest of the condition's estimators and the rule>.json
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dcm.study.measures.catalogue import own_labels
from dcm.study.spec.keys_and_seeds import digest
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store.store import Store
from dcm.writing import write_text


class Decision(NamedTuple):
    """This records one decision on how many replications a condition needs to reach the study's target precision.

    After `made` replications, whose stored results have the hash `rows`, the condition needs `following` in all.
    """

    made: int
    rows: str
    following: int


def read_decisions(plan: Plan, cells: Sequence[Cell]) -> list[Decision]:
    """Return the decisions so far on how many replications a condition needs, the earliest first.

    `cells` has an entry for each estimator in that condition.
    """
    path = _path(plan, cells)
    return [Decision(*each) for each in json.loads(path.read_bytes())] if path.exists() else []


def write_decisions(plan: Plan, cells: Sequence[Cell], decisions: list[Decision]) -> None:
    """Store the decisions on how many replications a condition needs. `cells` has an entry for each estimator."""
    write_text(_path(plan, cells), json.dumps(decisions))


def with_count(cells: Sequence[Cell], count: int) -> list[Cell]:
    """Return these pairs of condition and estimator with `count` replications, unless a pair has a fixed number."""
    return [cell.model_copy(update={"replications": count}) if cell.is_open_ended else cell for cell in cells]


def with_decided_counts(plan: Plan) -> Plan:
    """Return the plan with the number of replications that was last decided for each condition."""
    if not (rule := plan.study.precision):
        return plan
    decided: dict[int, Cell] = {}
    for cells in filter(None, plan.cells_by_condition()):
        decisions = read_decisions(plan, cells)
        count = decisions[-1].following if decisions else rule.min
        decided |= dict(zip(map(id, cells), with_count(cells, count), strict=True))
    return plan.model_copy(update={"cells": [decided[id(cell)] for cell in plan.cells]})


def with_needed_measures(plan: Plan) -> Plan:
    """Return the plan with only those of the user's measures for which the study sets a target precision (`until`)."""
    names = plan.study.precision.until if plan.study.precision else ()
    labels = [label for name in names for label in own_labels(name, plan.measures)]
    return plan.model_copy(update={"measures": {label: plan.measures[label] for label in labels}})


def _path(plan: Plan, cells: Sequence[Cell]) -> Path:
    assert plan.study.precision
    estimators = sorted([x.key, x.fitter.outputs, 0 if x.is_open_ended else x.replications] for x in cells)
    measures = {label: plan.measure_versions[label].key for label in with_needed_measures(plan).measures}
    content = [cells[0].condition.key, estimators, plan.study.precision.model_dump(), measures]
    return Store(plan.folder).folder / "counts" / f"{digest(content)}.json"
