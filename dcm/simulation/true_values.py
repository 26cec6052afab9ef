"""This module restates a truth in the terms of a fit, which has columns for steps, options and occasions.

Let m(x) be an attribute's chance of mastery where the covariates add up to x. From one occasion to the next it becomes

    gain + (1 - gain - loss) · m(x)

The true mastery rate is the mean of m(x), and the true effect is the slope of the logistic curve that is nearest to m.
Both come from Gauss-Hermite quadrature over x.
"""

from typing import Any

import numpy as np
import scipy

from dcm.data import QMatrix
from dcm.simulation import wrong_options
from dcm.simulation.population import TraitModel
from dcm.simulation.scenario import Scenario

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
_WEIGHTS /= _WEIGHTS.sum()
_LIKE_ETA = ("eta", "focal_eta", "possible")


def for_all_columns(scenario: Scenario, plain: dict[str, Any]) -> dict[str, Any]:
    """Give fields of `SimulatedData` for all steps, options and occasions, from those with a column for each item."""
    q, fields = plain["q"], {name: value for name, value in plain.items() if value is not None}
    like_eta = fields.keys() & _LIKE_ETA
    if (whole := scenario.with_options(q)).coding.options:
        given = scenario.calibration.distractors
        chances = wrong_options.distractor_chances(whole, scenario.distractors) if given is None else given
        for name in like_eta:
            fields[name] = wrong_options.with_distractors(whole, fields[name], None if name == "possible" else chances)
        q, fields["q"], fields["fitted_q"] = whole, whole, scenario.with_options(fields["fitted_q"])
    places = np.concatenate([np.tile(np.arange(*q.offsets[j : j + 2]), scenario.steps) for j in range(q.n_items)])
    fields |= {name: np.tile(fields[name][places], scenario.occasions) for name in like_eta}
    if "has_dif" in fields:
        fields["has_dif"] = np.tile(fields["has_dif"].repeat(scenario.steps), scenario.occasions)
    return fields | {name: _with_steps_and_occasions(scenario, fields[name]) for name in ("q", "fitted_q")}


def with_covariates_and_occasions(
    scenario: Scenario, first_rates: np.ndarray, traits: list[TraitModel], moves: np.ndarray
) -> dict[str, Any]:
    """Give the fields of `SimulatedData` that covariates and occasions change or add.

    `first_rates` holds each group's mastery rates without either, and `moves` holds the chances of gain and of loss.
    """
    if scenario.occasions == 1 and not scenario.covariates:
        return {}
    mastery = first_rates[:, :, None].repeat(len(_NODES), axis=2)  # The axes are groups, attributes and nodes.
    if scenario.covariates:
        spread = scenario.effect * scenario.covariates**0.5
        mastery = scipy.special.expit(np.array([own.log_odds for own in traits])[:, :, None] + spread * _NODES)
    by_occasion, (gain, loss) = [mastery], moves[:, :, None]
    for _ in range(1, scenario.occasions):
        by_occasion.append(gain + (1 - gain - loss) * by_occasion[-1])
    mastery = np.concatenate(by_occasion, axis=1)
    fields = {"pi": None, "correlations": None, "mastery_rates": mastery @ _WEIGHTS}
    if scenario.covariates:
        fields["effects"] = (_logistic_slopes(mastery) / scenario.covariates**0.5).repeat(scenario.covariates, axis=1)
    if scenario.occasions > 1:
        fields["transitions"] = np.tile(np.tile(moves, scenario.occasions - 1).ravel(), (len(mastery), 1))
    return fields


def _with_steps_and_occasions(scenario: Scenario, q: QMatrix) -> QMatrix:
    q = QMatrix.from_coding(q.coding.with_top_scores(np.full(q.n_items, scenario.steps))) if scenario.steps > 1 else q
    return q.changed(occasions=[str(t + 1) for t in range(scenario.occasions)]) if scenario.occasions > 1 else q


def _logistic_slopes(chances: np.ndarray) -> np.ndarray:
    """Give the slopes of logistic regressions on a standard normal variable, from the chances at its nodes."""
    x, coefficients = np.column_stack([np.ones(len(_NODES)), _NODES]), np.zeros((*chances.shape[:-1], 2, 1))
    for _ in range(30):
        p = scipy.special.expit(x @ coefficients)
        coefficients += np.linalg.solve(x.T * _WEIGHTS @ (p * (1 - p) * x), x.T * _WEIGHTS @ (chances[..., None] - p))
    return coefficients[..., 1, 0]
