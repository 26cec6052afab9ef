"""This module lists the parameters that stored fits estimate, beside their true values.

Every kind of parameter has a name, such as "guess" or "class", and so has each array in a user's `estimates`. All are
scored alike. A user's `truth` of the same name takes the place of the true values that dcm would derive.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dcm.data import all_profiles, profile_labels
from dcm.simulation.population import class_moments, correlations
from dcm.simulation.wrong_options import in_distractor
from dcm.study.measures.errors import Columns
from dcm.study.measures.scales import SCALES
from dcm.study.measures.truth import TrueValues
from dcm.study.store.named_arrays import unpacked_arrays

_POPULATION_COLUMNS = {"class": "pi", "mastery": "mastery_rates", "correlation": "correlations"}
_ROUNDING = 1e-7


class EstimateBlock(NamedTuple):
    """These are some fits' estimates of one kind of parameter. Each array has a row per fit."""

    kind: str
    rows: list[int]  # These are the positions of the fits among those given.
    true: np.ndarray | None  # This is None where a user's estimate has no true value of its name and size.
    values: np.ndarray
    reported: tuple[np.ndarray, ...] = ()  # These are the standard errors and the lower and upper limits, if any.
    squared: np.ndarray | None = None  # These are the squared errors, where they are not those of `values`.


def all_estimates(fits: Columns, truths: list[TrueValues]) -> Iterator[EstimateBlock]:
    """Yield all that these successful fits estimate. `fits` holds a list for each stored column, and the fitted Q."""
    named = [unpacked_arrays(stored) for stored in fits["estimates"]]
    yield from _of_users(fits, truths, named)
    for estimates in (*_of_items(fits, truths), *_of_population(fits, truths)):
        if estimates.true is not None and estimates.kind not in named[estimates.rows[0]]:
            yield estimates


def is_always_zero(kind: str, true: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """Return which parameters are effects that the item model lacks, such as main effects under DINA."""
    is_effect = kind in SCALES and not SCALES[kind].is_per_item
    return is_effect & (np.abs(true) <= _ROUNDING) & (squared <= _ROUNDING**2)


def parameter_labels(kind: str, truth: TrueValues) -> Columns:
    """Return the columns `name` and `group` for the parameters of one kind.

    The name is an item, a class, an attribute, a pair of attributes, or a position in a user's array from 1. The group
    is a latent group of an item, or a group of persons.
    """
    data, q = truth.data, truth.data.q
    if kind in data.truth:
        positions = np.ndindex(data.truth[kind].shape)
        return {"name": [", ".join(str(i + 1) for i in position) or kind for position in positions], "group": ""}
    if kind in SCALES and SCALES[kind].is_per_item:
        return {"name": q.items, "group": ""}
    if kind == "item" or kind in SCALES:
        return {"name": np.repeat(q.items, np.diff(q.offsets)).tolist(), "group": q.group_labels}
    if kind == "class":
        names = _class_labels(q.n_attributes)
    elif kind == "mastery":
        names = list(q.attributes)
    else:
        names = [f"{a} & {b}" for i, a in enumerate(q.attributes) for b in q.attributes[i + 1 :]]
    groups = data.responses.group_names or ("",)
    return {"name": names * len(groups), "group": [group for group in groups for _ in names]}


def grouped(rows: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Return the rows in groups that have the same key, so that each group's arrays can be stacked."""
    groups: dict[Hashable, list[int]] = {}
    for i in rows:
        groups.setdefault(key(i), []).append(i)
    return list(groups.values())


def stacked(arrays: list[Any], rows: list[int]) -> np.ndarray:
    """Return the arrays in these positions as the rows of a matrix."""
    return np.array([arrays[i] for i in rows]).reshape(len(rows), -1)


def _of_users(fits: Columns, truths: list[TrueValues], named: list[dict[str, np.ndarray]]) -> Iterator[EstimateBlock]:
    """Yield the arrays that a user's estimator has returned under `estimates`, with any errors and intervals."""
    errors, intervals = ([unpacked_arrays(stored) for stored in fits[name]] for name in ("errors", "intervals"))
    for kind in dict.fromkeys(kind for arrays in named for kind in arrays):
        values = [arrays.get(kind) for arrays in named]
        sizes = {i: (arrays[kind].size, truths[i].layout) for i, arrays in enumerate(named) if kind in arrays}
        for rows in grouped(sizes, sizes.get):
            estimates, reported = stacked(values, rows), tuple[np.ndarray, ...]()
            size = estimates.shape[1]
            if any(kind in errors[i] or kind in intervals[i] for i in rows):
                limits = _or_blank([each.get(kind) for each in intervals], rows, 2 * size)
                reported = (
                    _or_blank([each.get(kind) for each in errors], rows, size),
                    limits[:, :size],
                    limits[:, size:],
                )
            yield EstimateBlock(kind, rows, _true_values(kind, truths, rows, size), estimates, reported)


def _of_items(fits: Columns, truths: list[TrueValues]) -> Iterator[EstimateBlock]:
    """Yield the fits' estimates of the success probabilities, and of guess, slip and effects, with the true values."""

    def layout(i: int) -> Hashable:
        is_right_q = fits["q"][i].entries.tobytes() == truths[i].data.q.entries.tobytes()
        return is_right_q, fits["q"][i].offsets.tobytes(), truths[i].layout

    for rows in grouped((i for i, eta in enumerate(fits["eta"]) if eta is not None), layout):
        fitted, eta, first = fits["q"][rows[0]], stacked(fits["eta"], rows), truths[rows[0]]
        is_right_q = fitted.entries.tobytes() == first.data.q.entries.tobytes()
        if is_right_q:
            reported = _stored(fits, ("se", "lower", "upper"), rows, eta.shape[1])
            yield EstimateBlock("item", rows, _true_values("item", truths, rows, eta.shape[1]), eta, reported)
        elif first.eta is not None:
            error, squared = np.stack([truths[i].errors_under(fits["q"][i], fits["eta"][i]) for i in rows], axis=1)
            true = np.array([truths[i].eta for i in rows])
            yield EstimateBlock("item", rows, true, true + error, squared=squared)
        for kind, scale in SCALES.items():
            if is_right_q or scale.is_per_item:
                values, stored = scale.values(fitted, eta), _stored(fits, scale.columns, rows, eta.shape[1])
                true_values = _true_values(kind, truths, rows, values.shape[1])
                yield EstimateBlock(kind, rows, true_values, values, scale.reported(fitted, *stored) if stored else ())


def _of_population(fits: Columns, truths: list[TrueValues]) -> Iterator[EstimateBlock]:
    """Yield the fits' estimates of class probabilities, mastery rates and correlations, with the true values.

    Where a fit has class probabilities, its rates and correlations are derived from them.
    """
    estimates = {name: list(fits[name]) for name in _POPULATION_COLUMNS.values()}
    for rows in grouped((i for i, pi in enumerate(fits["pi"]) if pi is not None), lambda i: len(fits["pi"][i])):
        classes = 2 ** truths[rows[0]].data.q.n_attributes
        moments = class_moments(stacked(fits["pi"], rows).reshape(len(rows), -1, classes))
        derived = {"mastery_rates": np.diagonal(moments, axis1=-2, axis2=-1), "correlations": correlations(moments)}
        for name, values in derived.items():
            for i, value in zip(rows, values.reshape(len(rows), -1), strict=True):
                estimates[name][i] = value
    for kind, name in _POPULATION_COLUMNS.items():
        sizes = {i: (x.size, truths[i].layout) for i, x in enumerate(estimates[name]) if x is not None and x.size}
        for rows in grouped(sizes, sizes.get):
            values = stacked(estimates[name], rows)
            yield EstimateBlock(kind, rows, _true_values(kind, truths, rows, values.shape[1]), values)


def _true_values(kind: str, truths: list[TrueValues], rows: list[int], size: int) -> np.ndarray | None:
    """Return the true values of one kind of parameter, with a row for each of the fits at the positions `rows`.

    Those fits' data sets must have true values of the same shapes. The result is None unless each has `size` of them.
    """
    first, own = truths[rows[0]], [truths[i] for i in rows]
    if kind in first.data.truth:
        true = np.array([truth.data.truth[kind] for truth in own])
    elif kind in _POPULATION_COLUMNS and getattr(first.data, _POPULATION_COLUMNS[kind]) is not None:
        true = np.array([getattr(truth.data, _POPULATION_COLUMNS[kind]) for truth in own])
    elif (kind == "item" or kind in SCALES) and first.eta is not None:
        true = np.array([truth.eta for truth in own])
        if kind in SCALES:  # A wrong option has no guess, slip or effects to recover.
            true = SCALES[kind].values(first.data.q, np.where(in_distractor(first.data.q), np.nan, true))
    else:
        return None
    return true.reshape(len(rows), size) if size and true.size == len(rows) * size else None


def _stored(fits: Columns, names: tuple[str, ...], rows: list[int], size: int) -> tuple[np.ndarray, ...]:
    """Return a matrix for each named column of the stored fits, with a row for each fit at the positions `rows`.

    A fit that lacks the column gets NaN. The result is empty if all those fits lack all the columns.
    """
    if all(fits[name][i] is None for name in names for i in rows):
        return ()
    return tuple(_or_blank(fits[name], rows, size) for name in names)


def _or_blank(arrays: list[Any], rows: list[int], size: int) -> np.ndarray:
    blank = np.full(size, np.nan)
    return np.array([blank if arrays[i] is None else arrays[i].ravel() for i in rows])


@cache
def _class_labels(k: int) -> list[str]:
    return profile_labels(all_profiles(k))
