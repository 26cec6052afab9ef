"""Put the names of persons, groups, items and parameters on arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcm.data import QMatrix, Responses
from dcm.engines.sampling.convergence import SETTLED_R_HAT, effective_size, r_hat
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.model.model import Model

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

WITHHELD = "the group is too small to show"


def by_person(values: np.ndarray, q: QMatrix, responses: Responses) -> pd.DataFrame:
    table = pd.DataFrame(values, index=responses.ids, columns=list(q.attributes))
    return table if responses.ids is None else table.rename_axis("id")


def by_group(fit: Fit, tables: list[dict[str, Any]]) -> pd.DataFrame:
    """Stack one table for each group, with a first column that names it if there are groups."""
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    if groups := fit.model.groups:
        columns = {"group": np.repeat(groups, [len(next(iter(table.values()))) for table in tables])} | columns
    return blanked(fit, pd.DataFrame(columns))


def _is_withheld(fit: Fit, table: pd.DataFrame) -> pd.Series:
    return table["group"].isin(np.array(fit.model.groups)[fit.withheld])


def blanked(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """A table by group, with no number in the rows of a group that is withheld."""
    if fit.withheld.any():
        rows = _is_withheld(fit, table)
        table.loc[rows, table.select_dtypes("floating").columns] = np.nan
        table.loc[rows, table.columns.intersection(["note"])] = WITHHELD
    return table


def shown_groups(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """For display, without those rows."""
    return table[~_is_withheld(fit, table)] if fit.withheld.any() else table


def by_latent_group(model: Model, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """A row per item and possible latent group, from arrays like eta."""
    q, items = model.q, model.items
    names = {"item": np.array(q.items, dtype=object)[items.item_of], "group": np.array(q.group_labels, dtype=object)}
    table = pd.DataFrame({name: column[items.possible] for name, column in (names | columns).items()})
    table.attrs["attributes"] = q.once.attributes  # the order of a group's digits, for `fixed`
    return table


# OLD NAMES, until their users have switched to `q.coding`.
def by_step(q: QMatrix, table: pd.DataFrame, each_occasion: bool = False) -> pd.DataFrame:
    return q.coding.label_items(table, each_occasion)


def by_row(q: QMatrix, table: pd.DataFrame) -> pd.DataFrame:
    return q.coding.name_columns(table)


def _moving(model: Model, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """The trace and its names, without what never moves: fixed items, and classes that a hierarchy rules out."""
    if solution.trace is None:
        raise InputError("Only a sampler's fit has draws to diagnose. For EM, see starts().")
    q, items = model.q, model.items
    names = [f"{q.items[items.item_of[g]]}, group {q.group_labels[g]}" for g in np.flatnonzero(items.counted)]
    if solution.trace.shape[2] > len(names):
        groups = [f" in group {name}" for name in model.groups] or [""]
        names += [label + group for group in groups for label in model.structure.labels()]
    moves = np.ptp(solution.trace, axis=(0, 1)) > 0
    return solution.trace[:, :, moves], np.array(names, dtype=object)[moves]


def diagnostics(model: Model, solution: Solution) -> pd.DataFrame:
    trace, names = _moving(model, solution)
    trace = trace[:, solution.burn_in :]
    sd, size, factors = trace.std(axis=(0, 1), dtype=float), effective_size(trace), r_hat(trace)
    table = {"parameter": names, "sd": sd, "r_hat": factors, "ess": size, "mcse": sd / np.sqrt(size)}
    return pd.DataFrame(table | {"settled": factors < SETTLED_R_HAT})


def traces(model: Model, solution: Solution) -> pd.DataFrame:
    trace, names = _moving(model, solution)
    chain, iteration = np.indices(trace.shape[:2]).reshape(2, -1) + 1
    about = pd.DataFrame({"chain": chain, "iteration": iteration, "kept": iteration > solution.burn_in})
    return pd.concat([about, pd.DataFrame(trace.reshape(len(about), -1), columns=names)], axis=1)
