"""This module adds fits that were computed elsewhere to a study's stored results.

Results are matched by hashes of everything that decides their numbers. A stored fit is never replaced, and a fit comes
in only if it was made on the data set that is stored here.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dcm.errors import InputError
from dcm.study.run.job_list import forget_summaries
from dcm.study.run.missing_work import cells_by_key
from dcm.study.run.study_lock import exclusive
from dcm.study.sharing.archive import opened_archive
from dcm.study.spec.plan import Cell, Plan
from dcm.study.spec.planner import plan_study
from dcm.study.spec.study_keys import MAX_REPLICATIONS
from dcm.study.store import merging
from dcm.study.store.data_rows import data_digest
from dcm.study.store.part_folder import PartFolder
from dcm.study.store.status import study_status
from dcm.study.store.store import Store


def merge_results(study_file: Path, other: Path) -> list[str]:
    """Copy the fits that the study lacks from other results or an archive, and return what to tell the user."""
    plan = plan_study(study_file)
    with _other_results(other, plan) as folder:
        theirs = Store(folder)
        cells = [cell for cell in plan.cells if _is_current(cell, plan, theirs)]
        if not any(len(_successes(theirs.fits(cell).estimates)) for cell in cells):
            raise InputError(
                f"{other} holds no fit of {study_file}. The seed, a condition's settings, an estimator's options and "
                "the files that they use have to be the same in both places."
            )
        taken = of_other_data = 0
        with exclusive(plan.folder):
            for same in cells_by_key(plan.model_copy(update={"cells": cells})).values():
                counts = _merge_condition(plan, same, theirs)
                taken, of_other_data = taken + counts[0], of_other_data + counts[1]
    pending = sum(status.pending for status in study_status(plan))
    lines = [f"Took in {taken:,} fits, and {pending:,} are still to do. `dcm run` brings the report up to date."]
    if of_other_data:
        lines.append(f"{of_other_data:,} fits were left out, as they were made on other data sets than those here.")
    return lines


@contextmanager
def _other_results(other: Path, plan: Plan) -> Iterator[Path]:
    """Give, for a `with` block, the folder of results from which fits are to be merged into this study.

    `other` may be that folder, a folder above it, or an archive, which is unpacked.
    """
    if other.is_file():
        with opened_archive(other) as archive:
            if archive.changed:
                raise InputError(f"{archive.changed[0].name} in {other} was changed after the archive was made.")
            yield next((archive.study_file.parent / "results").iterdir())
        return
    for folder in (other, other / plan.study.name, other / "results" / plan.study.name):
        if (folder / "store").is_dir():
            yield folder
            return
    raise InputError(f"{other} is no folder of a study's results. Name one such as results/{plan.study.name}.")


def _is_current(cell: Cell, plan: Plan, theirs: Store) -> bool:
    """Say whether another copy of a study (`theirs`) still trusts its fits of one estimator in one condition.

    It does not if a run there found that the user's generator or estimator no longer gives its stored results.
    """
    versions = [version for version in (cell.condition.version, cell.fitter.version) if version]
    marks = (theirs.results / x.folder.relative_to(plan.folder) / f"{x.key}.retired" for x in versions)
    return not any(mark.exists() for mark in marks)


def _merge_condition(plan: Plan, cells: Sequence[Cell], theirs: Store) -> tuple[int, int]:
    """Copy one condition's missing data sets and fits from another copy of the study (`theirs`).

    Return how many fits came in, and how many were left out because they were made on other data than those here.
    """
    ours, condition = Store(plan.folder), cells[0].condition
    # The rows get the latest generation, so that they count before any failure that is stored here.
    parts = [part for folder in ours.folders(condition, cells) for part in folder.holdings.parts]
    generation = max((part.generation for part in parts), default=0)
    our_data, their_data = ours.data(condition), theirs.data(condition)
    offered = _successes(their_data)
    shared = np.intersect1d(offered, _successes(our_data))
    pairs = zip(our_data.rows(shared), their_data.rows(shared), strict=True)
    unlike = [mine["replication"] for mine, other in pairs if data_digest(mine) != data_digest(other)]
    _copy(their_data, our_data, np.setdiff1d(offered, shared), generation)
    taken = left_out = 0
    for cell in cells:
        source, target = theirs.fits(cell), Store(plan.folder).fits(cell)
        valid = np.setdiff1d(_successes(source.estimates), np.flatnonzero(source.of_other_data(MAX_REPLICATIONS)) + 1)
        new = np.setdiff1d(np.intersect1d(valid, offered), _successes(target.estimates))
        numbers = np.setdiff1d(new, unlike)
        taken, left_out = taken + len(numbers), left_out + len(new) - len(numbers)
        if len(numbers):
            forget_summaries(plan)
            fitted = source.estimates.generations(numbers[-1])[numbers - 1]
            for name, folder in source.folders.items():
                belongs_to_fit = folder.generations(numbers[-1])[numbers - 1] >= fitted
                _copy(folder, target.folders[name], numbers[belongs_to_fit], generation)
    return taken, left_out


def _successes(folder: PartFolder) -> np.ndarray:
    return np.flatnonzero(folder.holdings.generation >= 0)


def _copy(source: PartFolder, target: PartFolder, numbers: np.ndarray, generation: int) -> None:
    source.copy_to(target, numbers, generation)
    merging.merge(target)
