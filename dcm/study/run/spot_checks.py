"""This module plans a run so that it keeps no stale result of a user's function.

Digests of files catch every edit of the code, and of the files that the code names. They cannot see an updated
package, or a file whose name is put together at run time. So before each run a few stored results of each function are
computed again. If one differs, that version of the function is retired, and its results are computed afresh.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dcm.errors import InputError
from dcm.study.measures.user_measures import measure_of_stored_fit
from dcm.study.results import Results
from dcm.study.run.repeating import Repeater, Values, differing
from dcm.study.run.rerun_reasons import rerun_reasons
from dcm.study.spec.factors import describe
from dcm.study.spec.plan import Plan
from dcm.study.spec.planner import plan_study
from dcm.study.store import format2
from dcm.study.store.part_folder import PartFolder
from dcm.study.store.store import Store
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.isolation import CallFailed
from dcm.study.user_code.named_files import file_stamp
from dcm.study.user_code.versions import Version

# Each function gets one check however long it takes, and further ones while their stored times add up to these.
_SECONDS = 10.0
_SECONDS_AFTER_UPDATE = 120.0  # Results of dcm 0.1 and 0.2 have no digests of files, so they are checked more.
_ROWS_AFTER_UPDATE = 10
_LEAST_SECONDS = 0.03  # Reading and comparing one row takes about so long.


class _Check(NamedTuple):
    """This is one stored result of a user's function, which can be repeated to see if the function has changed."""

    version: Version
    subject: str  # These words name the function in a message.
    place: str
    rank: int  # The first result of each condition has rank 0, and is checked before any of a higher rank.
    seconds: float
    stored: Callable[[], Values]
    repeat: Callable[[], Values]


def plan_run(
    path: str | Path, results: str | Path = "results", changes: dict[str, Any] | None = None, forced: bool = False
) -> tuple[Plan, list[str]]:
    """Return the plan of a run that is about to start, and sentences that say what it computes again and why.

    `path` is the study file, and `changes` overrides its top-level keys. Users' functions are run to check a few of
    their stored results, and those that differ are marked as stale. `forced` says that all fits are repeated anyway, so
    that no estimator needs a check.
    """
    plan, notes = plan_study(path, results, changes), []
    format2.keep_released_functions(plan.folder, plan.source)
    retired: set[Path] = set()
    if plan.study.spot_checks:
        inputs = {name: version for _, version in plan.user_functions() if version for name in version.inputs}
        stamps = {name: file_stamp(plan.source / name) for name in inputs}
        with Repeater(plan) as repeater:
            for checks in _checks_by_function(plan, repeater, forced):
                is_stale, note = _run_checks(checks)
                notes += [note] if note else []
                for check in checks if is_stale else ():
                    check.version.retire()
                    retired.add(check.version.folder)
        written = [name for name in inputs if file_stamp(plan.source / name) != stamps[name]]
        for name in written:
            inputs[name].disregard(name)
        if retired or written:
            plan = plan_study(path, results, changes)
    for version in {version.key: version for _, version in plan.user_functions() if version}.values():
        version.remember()
    return plan, notes + rerun_reasons(plan, retired)


def _checks_by_function(plan: Plan, repeater: Repeater, forced: bool) -> Iterator[list[_Check]]:
    """Yield for each user's function a list of its stored results that could be repeated to see if it has changed.

    If the run is `forced` to repeat all fits anyway, the estimators are left out.
    """
    yield from _data_checks(plan, repeater).values()
    if not forced:
        yield from _fit_checks(plan, repeater).values()
        yield from _measure_checks(plan, repeater).values()


def _run_checks(checks: list[_Check]) -> tuple[bool, str]:
    """Repeat some stored results of a user's function. Return whether they are stale, and what to tell the user."""
    seconds = _SECONDS if all(check.version.is_remembered for check in checks) else _SECONDS_AFTER_UPDATE
    spent, note = 0.0, ""
    for check in sorted(checks, key=lambda check: check.rank):
        cost = max(check.seconds, _LEAST_SECONDS)
        if spent and spent + cost > seconds:
            continue
        spent += cost
        try:
            first = check.repeat()
            if not (names := differing(check.stored(), first)):
                continue
            # A function that ignores its seed differs from itself too, which is no sign of an edit.
            unsteady = {name for _ in range(2) for name in differing(first, check.repeat())}
        except CallFailed as error:
            raise InputError(
                f"{check.subject} now fails where it had a result ({check.place}), so its stored results cannot be "
                f"checked: {str(error).strip().rstrip('.')}. Mend it, or keep them by `spot_checks: false`."
            ) from error
        # In such a function a single value, such as its status, may well be the same three times by chance.
        is_random = any(not name.startswith("statistics") for name in unsteady)
        if changed := [x for x in names if x not in unsteady and (not is_random or np.size(first.get(x, 0)) > 1)]:
            return True, (
                f"{check.subject} no longer gives its stored {changed[0]} ({check.place}). A file or package that it "
                "uses has changed, so all its results are computed again."
            )
        if is_random:
            note = (
                f"{check.subject} gives another {min(unsteady)} at each call, so its results cannot be repeated. "
                "Draw its random numbers from its parameter `seed`."
            )
    return False, note


def _data_checks(plan: Plan, repeater: Repeater) -> dict[UserFunction, list[_Check]]:
    """List for each user's generator the stored data sets that could be drawn again to see if it has changed."""
    store, checks = Store(plan.folder), dict[UserFunction, list[_Check]]()
    for condition in plan.conditions:
        if condition.generator and condition.version:
            folder, subject = store.data(condition), f"The generator {condition.generator.name}()"
            stored = np.flatnonzero(folder.holdings.generation >= 0)
            for rank, number, seconds in _sample(folder, stored, condition.version):
                place = f"{describe(condition.factors)}, replication {number}"
                calls = (partial(call, condition, number) for call in (repeater.stored_data, repeater.new_data))
                check = _Check(condition.version, subject, place, rank, seconds, *calls)
                checks.setdefault(condition.generator, []).append(check)
    return checks


def _fit_checks(plan: Plan, repeater: Repeater) -> dict[str, list[_Check]]:
    """List for each user's estimator the stored fits that could be repeated to see if it has changed."""
    store, checks = Store(plan.folder), dict[str, list[_Check]]()
    for cell in plan.cells:
        if version := cell.fitter.version:
            fits = store.fits(cell)
            last = len(fits.estimates.holdings.holder)
            has_both = (fits.estimates.generations(last) >= 0) & (store.data(cell.condition).generations(last) >= 0)
            stored = np.flatnonzero(has_both & ~fits.of_other_data(last)) + 1
            # An output can change with dcm alone, which says nothing about the user's function.
            bare = cell.model_copy(update={"fitter": cell.fitter.model_copy(update={"outputs": ()})})
            for rank, number, seconds in _sample(fits.estimates, stored, version):
                place = f"{describe(cell.condition.factors)}, replication {number}"
                calls = (partial(call, bare, number) for call in (repeater.stored_fit, repeater.new_fit))
                check = _Check(version, f"The estimator {cell.estimator}", place, rank, seconds, *calls)
                checks.setdefault(cell.estimator, []).append(check)
    return checks


def _measure_checks(plan: Plan, repeater: Repeater) -> dict[str, list[_Check]]:
    """List for each user's measure the stored values that could be computed again to see if it has changed.

    There is one for each estimator in each condition.
    """
    checks: dict[str, list[_Check]] = {}
    with suppress(InputError, OSError):  # Without result files, the measures are computed anyway.
        if plan.measures and (summarised := Plan.load(plan.folder)).measures:
            table = Results(plan.folder).measures
            first = table[
                table["replication"] == table.groupby(["condition", "estimator"])["replication"].transform("min")
            ]
            cells = {(i, x.estimator): x for i, own in enumerate(summarised.cells_by_condition(), 1) for x in own}
            for place, rows in first.groupby(["condition", "estimator"]):
                cell, number = cells[place], int(rows["replication"].iloc[0])
                known = dict(zip(rows["metric"], rows["value"], strict=True))
                for label, version in plan.measure_versions.items():
                    if label in summarised.measure_versions and summarised.measure_versions[label].key == version.key:
                        repeat = partial(measure_of_stored_fit, plan, label, cell, number, repeater.children)
                        stored = partial(_same_names, label, known, repeat)
                        where = f"{cell.estimator} with {describe(cell.condition.factors)}, replication {number}"
                        check = _Check(version, f"The measure {label}", where, 0, 0.1, stored, repeat)
                        checks.setdefault(label, []).append(check)
    return checks


def _same_names(label: str, known: Values, repeat: Callable[[], Values]) -> Values:
    """Pick from one fit's stored measures (`known`) those that a user's measure gives when `repeat` calls it again.

    A name that clashes with one of dcm's own measures was stored with the prefix own_.
    """
    names = repeat() or known.keys() & {label}
    return {name: known.get(f"own_{name}", known.get(name)) for name in names}


def _sample(folder: PartFolder, stored: np.ndarray, version: Version) -> Iterator[tuple[int, int, float]]:
    """Choose stored replications of a user's function to repeat, and yield the rank, number and stored time of each.

    They are the first and the last, and more in between if an earlier dcm stored them.
    """
    count = min(len(stored), 2 if version.is_remembered else _ROWS_AFTER_UPDATE)
    numbers = stored[np.linspace(0, len(stored) - 1, count).round().astype(int)]
    for rank, row in enumerate(folder.rows(numbers, ["cost"])):
        yield rank, row["replication"], row["cost"] or 1.0
