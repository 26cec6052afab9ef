"""Turn arrays by person, by latent group and by draw into tables that name their rows."""

import numpy as np
import pandas as pd

from dcm.data import QMatrix, Responses
from dcm.engines.sampling.convergence import SETTLED_R_HAT, effective_size, r_hat
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.model.model import Model


def by_person(values: np.ndarray, q: QMatrix, responses: Responses) -> pd.DataFrame:
    """Give an (N, K) array the attributes as its columns, and any ids of the persons as its index."""
    table = pd.DataFrame(values, index=responses.ids, columns=list(q.attributes))
    return table if responses.ids is None else table.rename_axis("id")


def by_latent_group(model: Model, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Make a table of arrays that are like eta, with a row for each column of Q and each possible latent group."""
    q, items = model.q, model.items
    names = {"item": np.array(q.items, dtype=object)[items.item_of], "group": np.array(q.group_labels, dtype=object)}
    table = pd.DataFrame({name: column[items.possible] for name, column in (names | columns).items()})
    table.attrs["attributes"] = q.once.attributes  # This tells `fixed` the order of a group's digits.
    return table


def _moving(model: Model, solution: Solution) -> tuple[np.ndarray, np.ndarray, int]:
    """Give a sampler's trace, its parameters' names, and how many of the first ones belong to items.

    Parameters that never move, such as those of fixed items, are left out.
    """
    if solution.trace is None:
        raise InputError("Only a sampler's fit has draws to diagnose. For EM, see starts().")
    q, items = model.q, model.items
    names = [f"{q.items[items.item_of[g]]}, group {q.group_labels[g]}" for g in np.flatnonzero(items.counted)]
    if solution.trace.shape[2] > len(names):
        groups = [f" in group {name}" for name in model.groups] or [""]
        names += [label + group for group in groups for label in model.structure.labels()]
    moves = np.ptp(solution.trace, axis=(0, 1)) > 0
    return solution.trace[:, :, moves], np.array(names, dtype=object)[moves], int(moves[: items.counted.sum()].sum())


def diagnostics(model: Model, solution: Solution) -> pd.DataFrame:
    """Give each traced parameter's posterior SD, split R-hat, effective sample size and Monte Carlo error."""
    trace, names, n_of_items = _moving(model, solution)
    trace = trace[:, solution.burn_in :]
    sd, size, factors = trace.std(axis=(0, 1), dtype=float), effective_size(trace), r_hat(trace)
    columns = {"parameter": names, "sd": sd, "r_hat": factors, "ess": size, "mcse": sd / np.sqrt(size)}
    table = pd.DataFrame(columns | {"settled": factors < SETTLED_R_HAT})
    table.attrs["item_rows"] = n_of_items  # The rows after these belong to the attribute distribution.
    return table


def traces(model: Model, solution: Solution) -> pd.DataFrame:
    """Give a sampler's draws, with a row for each chain and iteration, and a column for each traced parameter."""
    trace, names, _ = _moving(model, solution)
    chain, iteration = np.indices(trace.shape[:2]).reshape(2, -1) + 1
    about = pd.DataFrame({"chain": chain, "iteration": iteration, "kept": iteration > solution.burn_in})
    return pd.concat([about, pd.DataFrame(trace.reshape(len(about), -1), columns=names)], axis=1)
