"""The tables of transitions between occasions, and of the effects of covariates."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.error_sources import ErrorSources
from dcm.api.tables.attribute_distribution import PopulationView
from dcm.errors import InputError
from dcm.inference.errors.population_statistics import Effects, GroupValues, PopulationStatistic, Transitions
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE, USUAL_LEVEL, Uncertainty


def with_errors(groups: PopulationView, errors: ErrorSources) -> dict[str, Any]:
    """Compute the binary model's transitions and effects of covariates with their errors, as plain lists.

    If no errors can be had, they are NaN and the entry "reason" says why.
    """
    reasons = {}

    def estimated(kind: type[GroupValues]) -> Uncertainty:
        statistic = PopulationStatistic(kind, groups.model, groups.solution)
        try:
            return errors.choose().of(statistic)
        except InputError as error:
            reasons["reason"] = str(error)
            return Uncertainty.from_errors(statistic.estimate, np.full(len(statistic.estimate), np.nan))

    return derived_from(groups, estimated) | reasons


def derived_from(groups: PopulationView, estimated: Callable[[type[GroupValues]], Uncertainty]) -> dict[str, Any]:
    """Compute what the tables here need, as plain lists that a saved model can keep.

    "transitions" and "effects" each hold the (groups, values) estimates and their errors, where the model has them.
    "dof" holds each group's degrees of freedom.
    """
    model, kinds = groups.model, dict[str, type[GroupValues]]()
    if model.q.coding.has_past:
        kinds["transitions"] = Transitions
    if model.covariates is not None:
        kinds["effects"] = Effects
    derived: dict[str, Any] = {}
    for name, kind in kinds.items():
        found = estimated(kind)
        by_group = np.reshape([found.estimate, found.se], (2, model.n_groups, -1))
        derived["dof"] = found.dof.reshape(model.n_groups, -1)[:, 0].tolist()
        derived[name] = np.where(groups.withheld[:, None], np.nan, by_group).tolist()
    return derived


def _by_group(derived: dict[str, Any], name: str, asked: np.ndarray) -> Iterator[Uncertainty]:
    """Yield each group's transitions or effects of covariates, as `name` says, with their errors from `derived`.

    They are NaN outside the (groups, values) mask `asked`.
    """
    for values, errors, dof, own in zip(*derived[name], derived["dof"], asked, strict=True):
        values = np.where(own, values, np.nan)
        yield Uncertainty.from_errors(values, np.where(np.isnan(values), np.nan, errors), dof)


def _notes(derived: dict[str, Any], errors: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(errors), derived.get("reason", NOT_ESTIMABLE), "")


def covariate_effects(groups: PopulationView, derived: dict[str, Any], level: float) -> pd.DataFrame:
    """Return a row per attribute and covariate, with the change in the log odds of mastery for one unit."""
    if groups.model.covariates is None:
        raise InputError("This fit has no covariates. Fit with covariates=, naming the columns that predict mastery.")
    names, attributes, tables = groups.model.covariates.names, groups.model.q.attributes, []
    labels = {"attribute": np.repeat(attributes, len(names)), "covariate": np.tile(names, len(attributes))}
    for found in _by_group(derived, "effects", groups.measured.repeat(len(names), axis=1)):
        numbers = {"estimate": found.estimate, **found.limits(level)._asdict(), "p_value": found.p_values()}
        tables.append(labels | numbers | {"note": _notes(derived, found.se)})
    return groups.table(tables)


def transitions(groups: PopulationView, derived: dict[str, Any], level: float) -> pd.DataFrame:
    """Return a row per attribute and pair of successive occasions, with the shares who gain and who lose it."""
    coding, tables = groups.model.q.coding, []
    if not coding.has_past:
        raise InputError("This fit has one occasion. Fit with time=, naming the column of occasions.")
    asked = groups.measured[:, coding.past >= 0] & groups.measured[:, coding.past[coding.past >= 0]]
    for found, is_asked in zip(_by_group(derived, "transitions", np.tile(asked, 2)), asked, strict=True):
        table = coding.label_transitions()
        gains, losses = np.hsplit(np.array([found.estimate, *found.probability_limits(level)]), 2)
        for name, columns in (("gain", gains), ("loss", losses)):
            table |= dict(zip((name, f"{name}_se", f"{name}_lower", f"{name}_upper"), columns, strict=True))
        notes = _notes(derived, table["gain_se"] + table["loss_se"])
        tables.append(table | {"note": np.where(is_asked, notes, "not measured at both occasions")})
    return groups.table(tables)


def population_lines(groups: PopulationView, derived: dict[str, Any]) -> list[list[str]]:
    """Return the summary's sections on transitions and effects, each as a title and the text of its table."""
    tables = {}
    if groups.model.q.coding.has_past:
        tables["Transitions"] = transitions(groups, derived, USUAL_LEVEL)
    if groups.model.covariates is not None:
        tables["Effects of covariates, in log odds"] = covariate_effects(groups, derived, USUAL_LEVEL)
    shown = {title: groups.shown(table).filter(regex="^(?!.*(lower|upper|note))") for title, table in tables.items()}
    return [
        [title, table.to_string(index=False, float_format="{:.3f}".format, na_rep="-")]
        for title, table in shown.items()
        if len(table)
    ]
