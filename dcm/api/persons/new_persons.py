"""Read the answers of new persons for a fitted model, and find the model's group to which each belongs."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.api.parts.estimates import Estimates
from dcm.data import Responses
from dcm.data.cell_values import loose, without_point
from dcm.errors import InputError
from dcm.io.response_reader import read_responses
from dcm.messages import listing
from dcm.model.model import Model

_POOLED_GROUP = "(all)"


def read_new_persons(model: Model, source: Any, reading: dict[str, Any], background: bool) -> Responses:
    """Read answers to any of the model's items. With `background`, its covariates are sought under their own names."""
    names_covariates = reading.get("covariates") is not None
    if model.covariates is None and names_covariates:
        raise InputError("covariates: this model has none, so they would have no effect. Leave them out.")
    if background and model.covariates is not None and not names_covariates and not isinstance(source, Responses):
        reading = reading | {"covariates": model.covariates.columns}
    return read_responses(source, model.q, short_form=True, **reading)


def placed_in_groups(estimates: Estimates, sizes: np.ndarray, data: Responses) -> tuple[Estimates, Responses]:
    """Number the persons' groups as the model does, and keep only these, their answers and their covariates.

    For groups that the model does not know, the returned estimates have one more: the mean of all by their `sizes`.
    """
    model = estimates.model
    placed = Responses(data.answers, covariates=data.covariates, covariate_terms=data.covariate_terms)
    if not model.groups:
        return estimates, placed
    places = group_places(model, data)
    if (places == model.n_groups).any():
        estimates = _with_pooled_group(estimates, sizes / sizes.sum())
    return estimates, replace(placed, groups=places[data.groups], group_names=estimates.model.groups)


def group_places(model: Model, data: Responses) -> np.ndarray:
    """Give the model's number for each group of the data. One that the model does not know gets the next number."""
    if data.groups is None:
        raise InputError(
            f"This model has the groups {listing(model.groups)}, and background=True uses them: give group. "
            "Persons of any other group are scored against these pooled."
        )
    # A model may have been saved with names such as 1.0, which the reader now gives as 1.
    spellings = (without_point(list(model.groups)), model.group_codes, model.groups)
    known = {name: place for names in spellings for place, name in enumerate(names)}
    given = zip(data.group_names, data.group_codes or data.group_names, strict=True)
    places = np.array([known.get(name, known.get(code, model.n_groups)) for name, code in given])
    if unknown := [name for name, place in zip(data.group_names, places, strict=True) if place == model.n_groups]:
        _refuse_misspelt(unknown, list(known))
        warnings.warn(f"The model has no group {listing(unknown)}, so all its groups are pooled for it.", stacklevel=6)
    return places


def _refuse_misspelt(unknown: list[str], known: list[str]) -> None:
    by_spelling = {loose(name): name for name in known}
    for name in unknown:
        if (own := by_spelling.get(loose(name))) is not None:
            raise InputError(f"group: the model has no group {name!r}, but one named {own!r}. Spell them alike.")


def _with_pooled_group(estimates: Estimates, shares: np.ndarray) -> Estimates:
    model, solution = estimates.model, estimates.solution

    def extended(flat: np.ndarray) -> np.ndarray:
        return np.concatenate([flat, shares @ model.unflatten(flat).attributes])

    draws = None if solution.draws is None else np.array([extended(row) for row in solution.draws])
    solution = replace(solution, parameters=model.unflatten(extended(solution.parameters.flat())), draws=draws)
    return replace(estimates, model=replace(model, groups=(*model.groups, _POOLED_GROUP)), solution=solution)
