"""What a fit may tell to those who must not see its persons.

The results of a tiny group are its members' results. So its parameters are replaced first, and whatever is saved or
shown is derived from the fit that remains.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dcm.api.saving import model_file
from dcm.engines.counted_persons import groups_of
from dcm.engines.solution import Solution, traced
from dcm.limits import SMALLEST_GROUP
from dcm.model.model import Model

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

# What a fit works out from its persons, and still knows when it is saved without them.
_OF_ALL = ("n_persons", "n_parameters", "marginal", "maximum_attributes", "estimable", "is_weighted", "has_design")
_BY_GROUP = ("notes", "withheld", "group_sizes", "measured", "determined", "derived")


def save(fit: Fit, path: str | Path, persons: bool = False) -> None:
    """Write a versioned file that `dcm.load` reads. It holds nobody's answers, id or weight, unless `persons`.

    Without them, it saves `without_small_groups()`.
    """
    fit = fit if persons else fit.without_small_groups()
    known = {} if persons else {name: getattr(fit, name) for name in _OF_ALL + _BY_GROUP}
    saved = fit.model, fit.solution, fit.options, fit.automatic, fit.responses if persons else None, known
    model_file.write(model_file.Saved(*saved), Path(path))


def without_small_groups(fit: Fit) -> Fit:
    """This fit, as it may be passed on: no table has a number for a group of under 5 persons.

    New persons of such a group are scored against the other groups together.
    """
    if not fit.model.groups or not fit.has_persons or fit.withheld.any():
        return fit
    if not (small := np.bincount(groups_of(fit.problem.responses)) < SMALLEST_GROUP).any():
        return fit
    sizes = fit.group_sizes * (~small | small.all())
    known = {name: getattr(fit, name) for name in (*_OF_ALL, "problem", "other_maximum", "mastery_array", "refits")}
    known |= {"analysis": fit.analysis} if fit.options.has_likelihood else {}
    known |= {name: getattr(fit, name) & ~small[:, None] for name in ("measured", "determined")}
    known |= {"withheld": small, "group_sizes": sizes / sizes.sum(), "notes": [*fit.notes, withheld_note(small)]}
    solution = _pooled(fit.model, fit.solution, small, known["group_sizes"])
    return type(fit)(fit.model, solution, fit.options, fit.automatic, fit.responses, known, fit.threads)


def withheld_note(withheld: np.ndarray) -> str:
    count = int(withheld.sum())
    groups = f"{count:,} group{'s' * (count != 1)}"
    return (
        f"The results of {groups} with fewer than {SMALLEST_GROUP} persons are left out, since they would show single "
        "persons. persons=True, or --persons, keeps them."
    )


def _pooled(model: Model, solution: Solution, small: np.ndarray, shares: np.ndarray) -> Solution:
    """The small groups take the values of the others together. Their traces stand still, and so are not diagnosed."""

    def pooled(by_group: np.ndarray, shares: np.ndarray = shares) -> np.ndarray:
        return np.where(small[:, None], (shares @ by_group)[..., None, :], by_group).astype(by_group.dtype)

    def flat(theta: np.ndarray, n_items: int, shares: np.ndarray = shares) -> np.ndarray:
        items, attributes = np.split(theta, [n_items], axis=-1)
        by_group = attributes.reshape(*theta.shape[:-1], model.n_groups, attributes.shape[-1] // model.n_groups)
        return np.concatenate([items, pooled(by_group, shares).reshape(attributes.shape)], axis=-1)

    n_eta, draws, trace, rates = len(solution.parameters.eta), solution.draws, solution.trace, solution.rates
    return replace(
        solution,
        parameters=model.unflatten(flat(solution.parameters.flat(), n_eta)),
        draws=None if draws is None else flat(draws, n_eta),
        trace=None if trace is None else flat(trace, int((traced(model) < n_eta).sum()), 0 * shares),
        rates=None if rates is None else pooled(rates),
    )
