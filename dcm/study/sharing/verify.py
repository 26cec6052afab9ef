"""This module checks that a study's stored fits are what its files give today, and that its tables follow from them.

All work is done on a temporary copy of the results, so nothing changes. Whatever looks altered (a function's file, a
file of stored results, a table) directs the first repeats to the fits that it concerns, so that the message can name
one.
"""

import itertools
import json
import math
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dcm.errors import InputError
from dcm.study.measures.aggregate import aggregate
from dcm.study.results import FILES
from dcm.study.run import forecast
from dcm.study.run.job_list import summary_receipt
from dcm.study.run.repeating import Repeater
from dcm.study.sharing import software
from dcm.study.sharing.archive import is_archive, opened_archive
from dcm.study.spec.factors import describe
from dcm.study.spec.plan import Cell, Condition, Plan
from dcm.study.spec.planner import plan_study
from dcm.study.store.provenance import provenance
from dcm.study.store.store import Store

_SECONDS_FOR_TABLES = 20
_TABLE_TOLERANCE = 1e-6


class Verification(NamedTuple):
    """This is the outcome of verifying a study: whether all that was checked agrees, and sentences for the user."""

    agrees: bool
    lines: list[str]


class _Fit(NamedTuple):
    cell: Cell
    replication: int


class _Alteration(NamedTuple):
    """This describes a sign that a study's files were changed, and lists the stored fits that may show it."""

    message: str
    fits: list[_Fit]


def verify_study(path: Path, seconds: float) -> Verification:
    """Verify a study file with its results, or an archive.

    One fit of each estimator is repeated in any case, and further ones until `seconds` have passed in all.
    """
    began = time.monotonic()
    with _working_copy(path) as (plan, changed_files):
        stored = _stored_plan(plan)
        cells, alterations = _cells_to_check(plan, stored)
        numbers = [_stored_numbers(plan, cell) for cell in cells]
        total = sum(map(len, numbers))
        if not total:
            raise InputError(f"No fit of {path} is stored, so there is nothing to verify.")
        alterations += [_altered_file(plan, cells, file) for file in changed_files]
        tables = "The tables were not checked, as they are missing, unfinished or from another version of dcm."
        if stored and not alterations and summary_receipt(stored).exists():
            tables = "The tables were not checked, as that takes long. --all checks them."
            if math.isinf(seconds) or forecast.summary_seconds(stored) < _SECONDS_FOR_TABLES:
                tables, alterations = "The tables agree with the stored fits.", list(_altered_tables(stored))
        certain, further = _sample(cells, numbers)
        suspects = [fit for alteration in alterations for fit in alteration.fits]
        in_time = itertools.takewhile(lambda _: time.monotonic() - began < seconds, itertools.chain(suspects, further))
        count, difference = _repeat(plan, itertools.chain(suspects[:1], certain, in_time))
        messages = [alteration.message for alteration in alterations]
        if difference:
            return Verification(False, [difference, *messages, *_other_software(plan)])
        agreement = f"{count:,} of {total:,} stored fits were repeated, and they agree."
        return Verification(False, [*messages, agreement]) if messages else Verification(True, [agreement, tables])


@contextmanager
def _working_copy(path: Path) -> Iterator[tuple[Plan, list[Path]]]:
    """Yield today's plan over a temporary copy of the results, and those files of an archive that were changed."""
    if path.suffix == ".zip" or is_archive(path):
        with opened_archive(path) as archive, chdir(archive.study_file.parent):
            yield plan_study(archive.study_file), archive.changed
        return
    folder = plan_study(path).folder
    with TemporaryDirectory(prefix="dcm-", ignore_cleanup_errors=True) as scratch:
        if folder.is_dir():
            shutil.copytree(folder, Path(scratch, folder.name), copy_function=_link_or_copy)
        yield plan_study(path, scratch), []


def _link_or_copy(source: str, target: str) -> None:
    """Make `target` a symbolic link to `source`, or a copy where links are refused, as they may be on Windows.

    A link is as good as a copy, because dcm replaces files and never writes into them.
    """
    try:
        Path(target).symlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def _stored_plan(plan: Plan) -> Plan | None:
    """Return the plan that the result files were made from, at today's paths."""
    return Plan.load(plan.folder).moved(plan.source, plan.folder) if (plan.folder / "plan.json").exists() else None


def _cells_to_check(plan: Plan, stored: Plan | None) -> tuple[list[Cell], list[_Alteration]]:
    """Return the pairs of condition and estimator whose fits are to be verified, and any sign of an edit.

    Where an edit has left a pair without fits, its counterpart in the `stored` plan, which has them, takes its place.
    """
    if stored is None:
        return plan.cells, []
    earlier = {_label(cell): cell for cell in stored.cells}
    edited = [_label(cell) for cell in plan.cells if _label(cell) in earlier and not len(_stored_numbers(plan, cell))]
    # A plan of format 1 says too little to find its fits, or to repeat them.
    stand_ins = {label: earlier[label] for label in edited if stored.format > 1}
    numbers = {label: _stored_numbers(plan, cell) for label, cell in stand_ins.items()}
    edited = [label for label in edited if label not in numbers or len(numbers[label])]
    cells = [stand_ins.get(_label(cell), cell) for cell in plan.cells]
    if not edited:
        return cells, []
    message = f"The study file, a file that it uses or dcm's estimator has changed since {edited[0]} was fitted."
    return cells, [_Alteration(message, list(_by_turns(list(stand_ins.values()), list(numbers.values()))))]


def _altered_file(plan: Plan, cells: Collection[Cell], file: Path) -> _Alteration:
    """Describe a file of an archive that fails its checksum, and list the fits that rest on the results in it."""
    store, fits = Store(plan.folder), []
    for cell in cells:
        for folder in store.folders(cell.condition, [cell]):
            for part in (part for part in folder.holdings.parts if part.path == file):
                fits += [_Fit(cell, int(x)) for x in np.intersect1d(part.outcomes[0], _stored_numbers(plan, cell))]
    name = file.relative_to(plan.source) if file.is_relative_to(plan.source) else file.name
    return _Alteration(f"{name} was changed, added or removed after the archive was made.", fits)


def _altered_tables(plan: Plan) -> Iterator[_Alteration]:
    """Make the result files again from the store, and yield the first that differs from the stored one."""
    before = {name: pd.read_parquet(plan.folder / name) for name in FILES if (plan.folder / name).exists()}
    try:
        with threadpool_limits(1):  # As in a run. BLAS's threads would cost far more than its small products do.
            aggregate(plan)
    except OSError as error:
        yield _Alteration(f"The tables cannot be made again: {error}", [])
        return
    for name, old in before.items():
        new = pd.read_parquet(plan.folder / name)
        if old.shape != new.shape or list(old.columns) != list(new.columns):
            yield _Alteration(f"{name} has other rows or columns than the stored fits give.", [])
            return
        if (unequal := ~np.all([_equal(old[x], new[x]) for x in old.columns], axis=0)).any():
            row = new[unequal].iloc[0]
            cells = [x for x in plan.cells_by_condition()[row["condition"] - 1] if x.estimator == row.get("estimator")]
            fits = [_Fit(cell, int(number)) for cell in cells for number in _stored_numbers(plan, cell)]
            fits.sort(key=lambda fit: fit.replication != row.get("replication"))
            yield _Alteration(f"Row {np.argmax(unequal) + 1} of {name} is not what the stored fits give.", fits)
            return


def _equal(old: pd.Series, new: pd.Series) -> np.ndarray:
    if old.dtype.kind == new.dtype.kind == "f":
        return np.isclose(old, new, rtol=_TABLE_TOLERANCE, atol=_TABLE_TOLERANCE**2, equal_nan=True)
    return ((old == new) | (old.isna() & new.isna())).to_numpy(bool)


def _sample(cells: list[Cell], numbers: list[np.ndarray]) -> tuple[list[_Fit], Iterator[_Fit]]:
    """Choose fits to repeat: the one on the smallest data for each estimator, and then all, spread over the study."""
    smallest: dict[str, _Fit] = {}
    for cell, own in sorted(zip(cells, numbers, strict=True), key=lambda pair: forecast.worker_mb(pair[0].condition)):
        if len(own):
            smallest.setdefault(cell.family, _Fit(cell, int(own[0])))
    rng = np.random.default_rng(0)
    order = rng.permutation(len(cells))
    return list(smallest.values()), _by_turns([cells[i] for i in order], [rng.permutation(numbers[i]) for i in order])


def _by_turns(cells: list[Cell], numbers: list[np.ndarray]) -> Iterator[_Fit]:
    """Yield one fit of each pair of condition and estimator, then a second of each, and so on.

    `numbers` lists the replications of each pair.
    """
    for turn in itertools.zip_longest(*numbers):
        yield from (_Fit(cell, int(number)) for cell, number in zip(cells, turn, strict=True) if number is not None)


def _repeat(plan: Plan, fits: Iterator[_Fit]) -> tuple[int, str | None]:
    """Repeat fits with their data sets until one differs. Return how many were repeated, and what differs."""
    repeated, drawn = set(), set()
    with Repeater(plan) as repeater:
        for cell, number in fits:
            if (_label(cell), number) in repeated:
                continue
            repeated.add((_label(cell), number))
            place = f"The first fit that differs is {_label(cell)}, replication {number}"
            if (cell.condition.key, number) not in drawn and (found := _redraw(repeater, cell.condition, number)):
                return len(repeated), f"{place}, whose data set is another. {found}"
            drawn.add((cell.condition.key, number))
            if found := repeater.fit(cell, number):
                return len(repeated), f"{place}. {found}"
    return len(repeated), None


def _redraw(repeater: Repeater, condition: Condition, number: int) -> str | None:
    """Draw a stored data set again, and return a sentence on what differs, or None."""
    try:
        _ = condition.scenario
    except InputError:
        return "A file that the design names, such as Q, has changed."
    return repeater.data_set(condition, number)


def _other_software(plan: Plan) -> list[str]:
    """Return a sentence on how this machine differs from those that made the fits, which may explain a difference."""
    here, others = provenance(), set()
    versions = json.loads(here["software"])
    for each in software.used_by(plan):
        others |= {f"dcm {each.code}", each.cpu} - {f"dcm {here['version']}", here["cpu"]}
        others |= {f"{name} {old}" for name, old in each.versions.items() if versions.get(name, old) != old}
    return [f"The stored fits were made with {', '.join(sorted(others))}, unlike these."] if others else []


def _stored_numbers(plan: Plan, cell: Cell) -> np.ndarray:
    return np.flatnonzero(Store(plan.folder).fits(cell).estimates.generations(cell.replications) >= 0) + 1


def _label(cell: Cell) -> str:
    return f"{cell.estimator} with {describe(cell.condition.factors)}"
