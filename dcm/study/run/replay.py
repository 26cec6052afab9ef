"""This module repeats one fit in the foreground, where its errors and debuggers reach the user. It stores nothing."""

from pathlib import Path

import numpy as np
import pandas as pd

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.study.run import replication
from dcm.study.spec.factors import describe
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store import records
from dcm.study.store.data_set import DataSet
from dcm.study.store.recording import fit_record, output_record
from dcm.study.store.store import Store

_SHOWN = ("status", "message", "loglik", "iterations", "aar", "par", "seconds")


def choose_fit(
    plan: Plan, condition: int | None, where: list[str], estimator: str | None, number: int | None
) -> tuple[Cell, int]:
    """Choose the fit for `dcm replay`: the first failed one that matches the filters, or else the first that matches.

    The result is its pair of condition and estimator, and the number of its replication.
    """
    if estimator is not None and estimator not in plan.estimators:
        raise InputError(f"There is no estimator {estimator!r}. {suggestion(estimator, plan.estimators)}")
    if condition is not None and condition > len(plan.conditions):
        raise InputError(f"The study has {len(plan.conditions)} conditions, so there is no condition {condition}.")
    levels = {name: level for name, _, level in (text.partition("=") for text in where)}
    for name in levels:
        if name not in plan.factors:
            raise InputError(f"There is no factor {name!r}. {suggestion(name, plan.factors)}")
    cells = [
        cell
        for cell in plan.cells
        if estimator in (None, cell.estimator)
        and (condition is None or cell.condition is plan.conditions[condition - 1])
        and all(str(cell.condition.factors[name]) == level for name, level in levels.items())
        and (number or 1) <= cell.replications
    ]
    if not cells:
        raise InputError("The study has no such fit. `dcm plan` lists its conditions.")
    for cell in cells:
        for failed in np.flatnonzero(Store(plan.folder).fits(cell).failures(cell.replications)) + 1:
            if number in (None, failed):
                return cell, int(failed)
    return cells[0], number or 1


def replay_fit(plan: Plan, cell: Cell, number: int, out: Path | None) -> None:
    """Repeat one fit, and print it beside the stored one. If `out` is a folder, the data set is written there."""
    store, condition = Store(plan.folder), cell.condition
    print(f"{cell.estimator} with {describe(condition.factors)}, replication {number}")
    data_row = next(store.data(condition).rows([number]), None)
    if data_row is None or data_row["status"] == records.FAILED:
        data_row = next(records.rows(records.to_table([replication.draw_data(condition, number)], records.DATA_SCHEMA)))
    print(f"Seeds: {condition.seed(number)} for the data, {cell.seed(number)} for the fit", flush=True)
    data = replication.data_for(cell.fitter, data_row)
    if out:
        _save(data, out)
    replication.warm_up(cell.fitter, condition)
    (result,), seconds = replication.run_fitters([cell.fitter], data, cell.seed(number))
    if hasattr(result, "summary"):
        print(result.summary())
    result, learnt = replication.as_recorded(cell.fitter, result, data)
    is_own = bool(cell.fitter.function or learnt)
    rows = {"now": fit_record(result, data, is_own) | ({"seconds": seconds} if seconds else {})}
    for name in cell.fitter.outputs:
        if message := output_record(name, result, data).get("message"):
            print(f"No {name}: {message}")
    if stored := next(store.fits(cell).rows([number]), None):
        rows["stored"] = stored
    print(pd.DataFrame({name: {key: row.get(key) for key in _SHOWN} for name, row in rows.items()}).to_string())
    if stored and all(row.get("eta") is not None for row in rows.values()):
        difference = np.nanmax(np.abs(rows["now"]["eta"] - rows["stored"]["eta"]))
        print(f"Largest difference from the stored success probabilities: {difference:g}")


def _save(data: DataSet, folder: Path) -> None:
    """Write the answers and Q as CSV files, and the generator's own arrays as NumPy files. No file is replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    if data.responses is not None:
        table = data.to_frame() if data.has_answers_and_q else data.responses.to_frame()
        table.to_csv(folder / "responses.csv", index=False, mode="x")
    if data.q is not None:
        data.fitted_q.to_frame().to_csv(folder / "q.csv", mode="x")
    for name, arrays in {"extra.npz": data.extra, "truth.npz": data.truth}.items():
        if arrays:
            with (folder / name).open("xb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
