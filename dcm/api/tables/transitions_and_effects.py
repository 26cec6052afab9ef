"""The tables of transitions and of the effects of covariates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from dcm.api.tables.labels import by_group, shown_groups
from dcm.errors import InputError
from dcm.inference.checks.chi_squared import critical_value
from dcm.inference.errors import population_statistics
from dcm.inference.errors.item_estimates import NOT_ESTIMABLE

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

_KINDS: dict[str, type[population_statistics.Derived]] = {
    "transitions": population_statistics.Transitions,
    "effects": population_statistics.Effects,
}


def with_errors(fit: Fit) -> dict[str, Any]:
    """Plain lists, which a saved model keeps: (G, values) estimates and errors of each kind, and the groups' `dof`."""
    if not fit.q.occasions and fit.model.covariates is None:
        return {}
    model, points, design = fit.model, fit.solution.points(fit.model), fit.design
    found: dict[str, Any] = {"dof": [np.inf] * model.n_groups if design is None else design.group_dof.tolist()}
    for name, applies in zip(_KINDS, (model.q.occasions, model.covariates), strict=True):
        if applies:
            own = population_statistics.estimates(_KINDS[name], model, points)
            values = np.array([group.values for group in own])
            try:
                errors = _errors(fit, _KINDS[name], own)
            except InputError as error:
                errors, found["reason"] = np.full_like(values, np.nan), str(error)
            found[name] = np.where(fit.withheld[:, None], np.nan, [values, errors]).tolist()
    return found


def _errors(
    fit: Fit, kind: type[population_statistics.Derived], own: list[population_statistics.Derived]
) -> np.ndarray:
    if fit.refits is not None:
        return population_statistics.errors_by_refits(kind, fit.refits)
    if fit.solution.draws is not None and fit.information == "posterior":
        return population_statistics.errors_by_draws(kind, fit.model, fit.solution.points(fit.model))
    return population_statistics.errors_by_slopes(own, fit.covariance())


def _notes(fit: Fit, errors: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(errors), fit.derived.get("reason", NOT_ESTIMABLE), "")


def covariate_effects(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """A row per attribute and covariate: the log odds of mastery per unit, with se, lower, upper and p_value."""
    if fit.model.covariates is None:
        raise InputError("This fit has no covariates. Fit with covariates=, naming the columns that predict mastery.")
    names, attributes, tables = fit.model.covariates.names, fit.q.attributes, []
    for values, errors, dof, measured in zip(*fit.derived["effects"], fit.derived["dof"], fit.measured, strict=True):
        values = np.where(measured.repeat(len(names)), values, np.nan)
        se = np.where(np.isnan(values), np.nan, errors)
        half = critical_value(level, dof) * se
        tables.append(
            {"attribute": np.repeat(attributes, len(names)), "covariate": np.tile(names, len(attributes))}
            | {"estimate": values, "se": se, "lower": values - half, "upper": values + half}
            | {"p_value": 2 * scipy.special.stdtr(dof, -np.abs(values / se)), "note": _notes(fit, se)}
        )
    return by_group(fit, tables)


def transitions(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """A row per attribute and pair of occasions `from` and `to`, with errors and limits of `gain` and `loss`.

    `gain` is the share of non-masters who become masters, and `loss` that of masters who do not stay so.
    """
    occasions, attributes, tables = fit.q.occasions, fit.q.once.attributes, []
    if not occasions:
        raise InputError("This fit has one occasion. Fit with time=, naming the column of occasions.")
    k = len(attributes)
    for values, errors, dof, measured in zip(
        *fit.derived["transitions"], fit.derived["dof"], fit.measured, strict=True
    ):
        table = {"attribute": np.tile(attributes, len(occasions) - 1)}
        table |= {"from": np.repeat(occasions[:-1], k), "to": np.repeat(occasions[1:], k)}
        asked = measured[:-k] & measured[k:]
        values, errors = (np.where(asked, np.reshape(own, (2, -1)), np.nan) for own in (values, errors))
        for name, p, se in zip(("gain", "loss"), values, errors, strict=True):
            lower, upper = _wilson(p, se, critical_value(level, dof))
            table |= {name: p, f"{name}_se": se, f"{name}_lower": lower, f"{name}_upper": upper}
        table["note"] = np.where(asked, _notes(fit, errors.sum(axis=0)), "not measured at both occasions")
        tables.append(table)
    return by_group(fit, tables)


def population_lines(fit: Fit) -> list[list[str]]:
    """The summary's sections."""
    tables = {"Transitions": transitions(fit)} if fit.q.occasions else {}
    tables |= {"Effects of covariates, in log odds": covariate_effects(fit)} if fit.model.covariates else {}
    shown = {
        title: shown_groups(fit, table).filter(regex="^(?!.*(lower|upper|note))") for title, table in tables.items()
    }
    return [
        [title, own.to_string(index=False, float_format="{:.3f}".format, na_rep="-")]
        for title, own in shown.items()
        if len(own)
    ]


def _wilson(p: np.ndarray, se: np.ndarray, z: float) -> np.ndarray:
    """Wilson's limits, for the number of persons that would give this error."""
    a = (z * se) ** 2 / np.maximum(p * (1 - p), 1e-12)
    return ((p + a / 2 + np.sqrt(a * p * (1 - p) + a**2 / 4) * [[-1], [1]]) / (1 + a)).clip(0, 1)
