"""Every table of an applied analysis that is defined for a fit, and why the others are not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from dcm.data import MISSING, profile_labels
from dcm.errors import InputError

if TYPE_CHECKING:
    from dcm.fitting.result import Fit


class FitTables(NamedTuple):
    tables: dict[str, pd.DataFrame]
    reasons: dict[str, str]  # by the name of a table that is absent; under "se", why there are no standard errors


def persons(fit: Fit) -> pd.DataFrame:
    """A row per person: the answers counted, the EAP profile, and the probability of mastering each attribute."""
    responses, classified = fit.responses, fit.classify(ties=True).to_numpy(np.uint8)
    about = {"id": np.arange(1, responses.n_persons + 1) if responses.ids is None else responses.ids}
    if responses.groups is not None:
        about["group"] = np.array(responses.group_names, dtype=object)[responses.groups]
    about["answered"] = np.count_nonzero(responses.answers != MISSING, axis=1)
    about["right"] = np.count_nonzero(responses.answers == 1, axis=1)
    about |= {"profile": np.array(profile_labels(classified[:, :-1])), "tied": classified[:, -1].astype(bool)}
    mastery = fit.mastery().reset_index(drop=True).rename(columns=lambda name: f"P({name})")
    return pd.concat([pd.DataFrame(about), mastery], axis=1)


# Each step is given the fit, and whether standard errors can be had.
_STEPS: dict[str, Callable[[Fit, bool], pd.DataFrame]] = {
    "success_probabilities": lambda fit, se: fit.success_probabilities(se=se),
    "coefficients": lambda fit, se: fit.coefficients(se=se),
    "guess_slip": lambda fit, se: fit.guess_slip(se=se),
    "mastery_rates": lambda fit, se: fit.mastery_rate_intervals() if se else fit.mastery_rates(),
    "class_probabilities": lambda fit, _: fit.class_probabilities(),
    "attribute_parameters": lambda fit, se: fit.attribute_parameters(se=se),
    "accuracy": lambda fit, _: fit.accuracy(),
    "model_fit": lambda fit, _: pd.DataFrame([asdict(fit.model_fit())]),
    "item_fit": lambda fit, _: fit.item_fit(),
    "pair_fit": lambda fit, _: fit.pair_fit(),
    "select_models": lambda fit, _: fit.select_models(),
    "validate_q": lambda fit, _: fit.validate_q(),
    "compare_groups": lambda fit, _: fit.compare_groups(),
    "dif": lambda fit, _: fit.dif(),
    "diagnostics": lambda fit, _: fit.diagnostics(),
    "persons": lambda fit, _: persons(fit),
}
TABLES = tuple(_STEPS)


def fit_tables(fit: Fit) -> FitTables:
    """The fit keeps what is costly, so that a second call, as by the report, is quick."""
    result = FitTables({}, {})
    try:
        fit.covariance()
    except InputError as error:
        result.reasons["se"] = str(error)
    for name, step in _STEPS.items():
        try:
            result.tables[name] = step(fit, "se" not in result.reasons)
        except InputError as error:
            result.reasons[name] = str(error)
    return result
