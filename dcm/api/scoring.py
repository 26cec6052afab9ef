"""New persons under a fitted model: which of its groups each belongs to."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data import Responses
from dcm.data.cell_values import loose
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.io.response_reader import read_responses
from dcm.messages import listing
from dcm.model.model import Model

_POOLED = "(all)"


def read(model: Model, source: Any, reading: dict[str, Any]) -> Responses:
    """The model's covariates are looked for under their own names."""
    if model.covariates is not None and not isinstance(source, Responses) and reading.get("covariates") is None:
        reading = reading | {"covariates": model.covariates.columns}
    if model.covariates is None and reading.get("covariates") is not None:
        raise InputError("covariates: this model has none, so they would have no effect. Leave them out.")
    return read_responses(source, model.q, short_form=True, **reading)


def placed(model: Model, solution: Solution, sizes: np.ndarray, data: Responses) -> tuple[Model, Solution, Responses]:
    """A group that the model does not know, such as next term's, starts from all groups pooled by their `sizes`."""
    bare = Responses(data.answers, covariates=data.covariates, covariate_terms=data.covariate_terms)
    if not model.groups:
        return model, solution, bare
    if data.groups is None:
        raise InputError(
            f"This model has the groups {listing(model.groups)}: give group. "
            "Persons of any other group are scored against these pooled."
        )
    known = {name: g for names in (model.group_codes, model.groups) for g, name in enumerate(names)}
    codes = data.group_codes or data.group_names
    places = [
        known.get(name, known.get(code, model.n_groups)) for name, code in zip(data.group_names, codes, strict=True)
    ]
    if new := [name for name, place in zip(data.group_names, places, strict=True) if place == model.n_groups]:
        for name, own in ((name, own) for name in new for own in known if loose(name) == loose(own)):
            raise InputError(f"group: the model has no group {name!r}, but one named {own!r}. Spell them alike.")
        warnings.warn(f"The model has no group {listing(new)}, so all its groups are pooled for it.", stacklevel=3)
        model, solution = _with_pooled_group(model, solution, sizes / sizes.sum())
    return model, solution, replace(bare, groups=np.array(places)[data.groups], group_names=model.groups)


def _with_pooled_group(model: Model, solution: Solution, shares: np.ndarray) -> tuple[Model, Solution]:
    def extended(theta: np.ndarray) -> np.ndarray:
        return np.concatenate([theta, shares @ model.unflatten(theta).attributes])

    draws = None if solution.draws is None else np.array([extended(row) for row in solution.draws])
    parameters = model.unflatten(extended(solution.parameters.flat()))
    return replace(model, groups=(*model.groups, _POOLED)), replace(solution, parameters=parameters, draws=draws)
