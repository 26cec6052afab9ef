"""`dcm.trend`: the mastery rates of several linked models, and their changes from the first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.api.fitted_model import FittedModel, parts_of
from dcm.api.fitting import load
from dcm.api.parts.calibration_errors import errors_of
from dcm.api.value_readers import model_path, values_of
from dcm.arguments import fraction
from dcm.assessment.linking.deviations import N_DRAWS, standard_errors
from dcm.errors import InputError
from dcm.inference.errors.uncertainty import Uncertainty
from dcm.messages import listing
from dcm.model.given_values import Values

_SAME_THRESHOLD = 1e-4


def trend(models: Mapping[Any, FittedModel | str | Path], *, level: float = 0.95) -> pd.DataFrame:
    """Give the mastery rates of several years, and each rate's change from the first year that has it.

    Each model must be linked to the others, by `fixed=` an earlier one. Binary models of the very same items need no
    link. The errors include those of the samples, the calibrations and the links, and take the samples as independent.

    Parameters
    ----------
    models : dict
        Fits, saved models or their files, in order of time, each under a label such as its year.
    level : float
        The confidence level of the limits.

    Returns
    -------
    DataFrame
        A row for each `label`, any `group`, and `attribute`. The `rate` has `rate_se`, `rate_lower` and `rate_upper`.
        The `change` has `se`, `lower`, `upper` and `p_value`. In the first year the change and its error are 0.

    Examples
    --------
    >>> import dcm
    >>> answers = dcm.simulate("k3", n=1000, seed=1).responses.to_frame()
    >>> first = dcm.fit(answers[:500], "k3", method="em")
    >>> second = dcm.fit(answers[500:], "k3", fixed=first, method="em")
    >>> dcm.trend({2025: first, 2026: second}).query("label == 2026").eval("lower < 0 < upper").tolist()
    [True, True, True]
    """
    fraction("level", level)
    if not isinstance(models, Mapping) or not models:
        raise InputError("trend takes models by their labels, in order of time, as in {2025: first, 2026: second}.")
    opened = {label: _opened(label, own) for label, own in models.items()}
    tables, errors = zip(*(_rates_with_errors(label, own) for label, own in opened.items()), strict=True)
    _check_comparable(opened)
    table, all_errors = pd.concat(tables, ignore_index=True), np.hstack(errors)
    keys = [name for name in ("group", "attribute") if name in table]
    rates, dof = table["rate"].to_numpy(), table["dof"].to_numpy()
    rows = pd.Series(table.index).where(table["rate"].notna())
    firsts = rows.groupby([table[name] for name in keys]).transform("min").fillna(table.index.to_series()).astype(int)
    of_rates = Uncertainty.from_errors(rates, standard_errors(all_errors), dof)
    is_first = firsts.to_numpy() == table.index
    se = np.where(is_first & ~np.isnan(rates), 0, standard_errors(all_errors - all_errors[:, firsts]))
    changes = Uncertainty.from_errors(rates - rates[firsts], se, np.minimum(dof, dof[firsts]))
    of_rate = {f"rate_{name}": own for name, own in of_rates.limits(level, (0, 1))._asdict().items()}
    return table[["label", *keys, "rate"]].assign(
        change=changes.estimate,
        **changes.limits(level, (-1, 1))._asdict(),
        p_value=changes.only(se > 0).p_values(),
        **of_rate,
    )


def _opened(label: Any, model: Any) -> FittedModel:
    if isinstance(model, str | Path):
        return load(model_path(Path(model)))
    if not isinstance(model, FittedModel):
        raise InputError(f"trend, {label}: expected a fit, a saved model or its file, not a {type(model).__name__}.")
    return model


def _rates_with_errors(label: Any, model: FittedModel) -> tuple[pd.DataFrame, np.ndarray]:
    """Give a model's rates with their degrees of freedom, and their (D, rows) errors. Unknown values are NaN."""
    parts = parts_of(model)
    if (errors := errors_of(parts)) is None:
        raise InputError(
            f"trend, {label}: this model does not know its errors. It needs a method with a likelihood, and a file "
            "of an earlier release needs to be fitted and saved again."
        )
    table, dof = model.mastery_rates(), parts.facts.group_dof
    table["rate"] = table["rate"].where(parts.facts.determined.ravel())
    of_rates, own = errors.rates.reshape(N_DRAWS, -1), parts.facts.own_errors or errors
    is_known = own.rates.any(axis=0).ravel() & table["rate"].notna().to_numpy()
    table = table.assign(label=[label] * len(table), dof=np.inf if dof is None else dof.repeat(parts.q.n_attributes))
    return table, np.where(is_known, of_rates, np.nan)


def _check_comparable(models: dict[Any, FittedModel]) -> None:
    """Refuse models whose rates differ for other reasons than their persons."""
    labels, first = list(models), next(iter(models.values()))
    for label, model in models.items():
        if model.latent != first.latent:
            raise InputError(
                f"trend: the skills of {labels[0]} are {first.latent} and those of {label} are {model.latent}, so "
                "their rates cannot be compared. Fit every year by one method, with fixed= the year before."
            )
        if bool(model.model.groups) != bool(first.model.groups):
            raise InputError(f"trend: only one of {labels[0]} and {label} has groups. Give `group` to both or neither.")
    values = [values_of(parts_of(model), with_errors=False) for model in models.values()]
    marks = [_marks(own, model) for own, model in zip(values, models.values(), strict=True)]
    is_linked = np.array([[not ours.isdisjoint(theirs) for theirs in marks] for ours in marks])
    families = scipy.sparse.csgraph.connected_components(is_linked)[1]
    if apart := [str(label) for label, own in zip(labels, families, strict=True) if own != families[0]]:
        raise InputError(
            f"trend: no fixed item links {listing(apart)} to {labels[0]}, so a harder form would look like a fall. "
            "Fit each year with fixed= the year before."
        )
    standards: dict[str, float] = {}
    for label, own in zip(labels, values, strict=True):
        for name, threshold in own.thresholds:
            if abs(standards.setdefault(name, threshold) - threshold) > _SAME_THRESHOLD:
                raise InputError(
                    f"trend: {label} has another standard of mastery for {name} than the years before it. "
                    "Give `cuts` only to the first year, from which the linked ones inherit it."
                )


def _marks(values: Values, model: FittedModel) -> set[Any]:
    """Give a set that overlaps another model's set if the two models are on one scale.

    It holds the values of each item. For a binary model it also holds the set of all its items' names.
    """
    bank = parts_of(model).estimates.bank
    items = (*values.items, *(bank.items if bank else ()))
    if values.thresholds:
        return {own.degrees for own in items if own.degrees}
    return {(own.item, own.probabilities) for own in items} | {frozenset(model.q.once.items)}
