"""This module decides how many replications a condition needs to reach the Monte Carlo SE that `until` asks for.

A condition is looked at only at fixed counts, each a quarter above the one before, and then over exactly its first so
many replications. So the count that it ends with depends on the fits alone: not on cores, job sizes or kills.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence

import numpy as np

from dcm.study.measures.cell import CellMeasures
from dcm.study.measures.condition import ConditionMeasures
from dcm.study.measures.montecarlo import Summary
from dcm.study.spec.plan import Cell, Plan
from dcm.study.spec.study_keys import Precision
from dcm.study.store import replication_counts
from dcm.study.store.store import Store
from dcm.study.user_code.isolation import Children

_GROWTH = 1.25
_CAUTION = 0.85  # An SE is an estimate too, so a step goes to less than the count that it foretells.


def decide(plan: Plan) -> None:
    """Decide from the stored fits how many replications each condition needs for the study's precision.

    The decisions are written to the store.
    """
    rule, plan = plan.study.precision, replication_counts.with_needed_measures(plan)
    assert rule
    with Children() as children, np.errstate(divide="ignore", invalid="ignore"):
        for cells in plan.cells_by_condition():
            if any(cell.is_open_ended for cell in cells):
                replication_counts.write_decisions(plan, cells, _decisions(plan, rule, cells, children))


def shortfalls(plan: Plan, measured: Mapping[str, CellMeasures]) -> dict[str, dict[tuple[str, str], int]]:
    """Report the measures of one condition whose Monte Carlo SE is still above the study's target.

    For each estimator, the result maps a kind of problem and its message to the number of replications.
    """
    problems: dict[str, dict[tuple[str, str], int]] = {label: {} for label in measured}
    rule = plan.study.precision
    governed = {label: measures for label, measures in measured.items() if measures.cell.is_open_ended}
    for name, target in rule.until.items() if rule else ():
        for label, measures in governed.items():
            count, summary = measures.cell.replications, measures.summaries.get(name)
            if not any(name in other.summaries for other in governed.values()):
                problems[label]["precision", f"No estimator gave {name}, so its SE decided nothing."] = count
            elif summary and _error(summary) > target:
                text = f"After {count:,} replications the SE of {name} is {_error(summary):.2g}, not yet {target:g}."
                problems[label]["precision", text] = count
    return problems


def _decisions(
    plan: Plan, rule: Precision, cells: Sequence[Cell], children: Children
) -> list[replication_counts.Decision]:
    """Decide whether a condition needs more replications, at each checkpoint that its stored fits have reached.

    A checkpoint is a number of replications. An earlier decision is reused if the fits behind it are unchanged.
    """
    earlier = {(each.made, each.rows): each.following for each in replication_counts.read_decisions(plan, cells)}
    decisions: list[replication_counts.Decision] = []
    count = rule.min
    while rows := _rows_digest(Store(plan.folder), replication_counts.with_count(cells, count)):
        following = earlier.get((count, rows))
        if following is None:
            measured = ConditionMeasures(
                plan, replication_counts.with_count(cells, count), children
            ).by_estimator.values()
            following = _following(rule, count, [x.summaries for x in measured if x.cell.is_open_ended])
        decisions.append(replication_counts.Decision(count, rows, following))
        if following == count:
            break
        count = following
    return decisions


def _rows_digest(store: Store, cells: Sequence[Cell]) -> str | None:
    """Return a hash that changes when any stored fit of these estimators in their condition is replaced.

    It is None while some of the planned fits have not been tried.
    """
    content = hashlib.sha256()
    for cell in sorted(cells, key=lambda cell: (cell.key, cell.fitter.outputs, cell.replications)):
        fits = store.fits(cell)
        if fits.untried(cell.replications).any():
            return None
        for folder in fits.folders.values():
            content.update(folder.path.name.encode() + folder.generations(cell.replications).tobytes())
    return content.hexdigest()[:16]


def _following(rule: Precision, count: int, summaries: list[dict[str, Summary]]) -> int:
    """Return the number of replications at which a condition's Monte Carlo SEs are to be checked next.

    It is the present `count` if all the SEs already meet their targets.
    """
    ratios = [_error(each[name]) / target for each in summaries for name, target in rule.until.items() if name in each]
    if max(ratios, default=0) <= 1:
        return count
    foretold = count * max((ratio for ratio in ratios if math.isfinite(ratio)), default=1) ** 2
    following = _next_count(count)
    while following < rule.max and _next_count(following) <= _CAUTION * foretold:
        following = _next_count(following)
    return min(following, rule.max)


def _next_count(count: int) -> int:
    return 10 * math.ceil(count * _GROWTH / 10)


def _error(summary: Summary) -> float:
    if summary.mcse == 0 and summary.value in (0, 1):  # A rate that has not moved yet may move with the next fit.
        return 1 / summary.replications
    return math.inf if math.isnan(summary.mcse) else summary.mcse
