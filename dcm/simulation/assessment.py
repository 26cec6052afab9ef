"""Simulate what real assessments add: schools, covariates, later occasions, steps of partial credit, and routing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from dcm.data import MISSING, QMatrix
from dcm.simulation import wrong_options
from dcm.simulation.population import Traits
from dcm.simulation.streams import Streams

if TYPE_CHECKING:
    from dcm.simulation.scenario import Scenario

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
_WEIGHTS /= _WEIGHTS.sum()


def cluster_of(scenario: Scenario) -> np.ndarray:
    return np.arange(scenario.n) * max(scenario.clusters, 1) // scenario.n


def _standard_normal(scenario: Scenario, width: int, streams: Streams, stage: str) -> np.ndarray:
    """(N, width) independent columns, whose share `icc` of variance lies between any clusters."""

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((n, width))

    own = np.vstack([streams.persons(stage, group, draw) for group in range(scenario.groups)])
    icc, rng = scenario.icc if scenario.clusters else 0, streams.stage(f"{stage} of clusters")
    shared = rng.standard_normal((max(scenario.clusters, 1), width))[cluster_of(scenario)]
    return np.sqrt(1 - icc) * own + np.sqrt(icc) * shared


def _intercepts(traits: Traits) -> np.ndarray:
    """The log odds of mastery where the covariates are 0."""
    return scipy.special.logit(scipy.special.ndtr(-np.array(traits.difficulty)))


def draw_persons(scenario: Scenario, traits: list[Traits], streams: Streams) -> tuple[np.ndarray, np.ndarray]:
    """First profiles, and covariates. These move the traits' thresholds so that each attribute is logistic in them."""
    if (correlations := scenario.calibration.correlations) is None:
        block = np.repeat(np.arange(len(scenario.block_sizes)), scenario.block_sizes)
        correlations = np.where(block[:, None] == block, scenario.correlation, scenario.between)
        np.fill_diagonal(correlations, 1)
    theta = _standard_normal(scenario, scenario.k, streams, "traits") @ np.linalg.cholesky(correlations).T
    covariates = _standard_normal(scenario, scenario.covariates, streams, "covariates")
    intercepts = np.array([_intercepts(own) for own in traits])[streams.groups]
    logits = intercepts + scenario.effect * covariates.sum(1, keepdims=True)
    return (scipy.special.ndtr(-theta) < scipy.special.expit(logits)).astype(np.uint8), covariates


def over_time(scenario: Scenario, first: np.ndarray, moves: np.ndarray, streams: Streams) -> list[np.ndarray]:
    """The profiles at each occasion. `moves` (2, K) holds the gains and losses."""
    profiles = [first]
    for occasion in range(1, scenario.occasions):
        chance = streams.uniform(f"moves {occasion}", scenario.k)
        profiles.append(profiles[-1] ^ (chance < np.where(profiles[-1], moves[1], moves[0])))
    return profiles


def route(answers: np.ndarray, share: float) -> None:
    """After the first items, the better half of the persons get every other item, and the rest get the others."""
    first = max(round(share * answers.shape[1]), 1)
    right = (answers[:, :first] == 1).sum(axis=1)
    for start, persons in enumerate((right > np.median(right), right <= np.median(right))):
        answers[persons, first + start :: 2] = MISSING


def expanded_truth(
    scenario: Scenario, truth: dict[str, Any], traits: list[Traits], moves: np.ndarray
) -> dict[str, Any]:
    """The fields of SimulatedData, from those for one step at one occasion without covariates."""
    q, truth = truth["q"], dict(truth)
    if (whole := scenario.with_options(q)).coding.options:
        given = scenario.calibration.distractors
        chances = wrong_options.distractor_chances(whole, scenario.distractors) if given is None else given
        for name, own in (("eta", chances), ("focal_eta", chances), ("possible", None)):
            truth[name] = None if truth[name] is None else wrong_options.with_distractors(whole, truth[name], own)
        q, truth["q"], truth["fitted_q"] = whole, whole, scenario.with_options(truth["fitted_q"])
    places = [np.tile(np.arange(*q.offsets[j : j + 2]), scenario.steps) for j in range(q.n_items)]
    for name in ("eta", "focal_eta", "possible"):
        truth[name] = None if truth[name] is None else np.tile(truth[name][np.concatenate(places)], scenario.occasions)
    truth["q"], truth["fitted_q"] = (_expanded(scenario, truth[name]) for name in ("q", "fitted_q"))
    if scenario.occasions == 1 and not scenario.covariates:
        return truth
    mastery = truth["mastery_rates"][:, :, None].repeat(len(_NODES), axis=2)  # (G, K, nodes of the covariates' sum)
    if scenario.covariates:
        spread = scenario.effect * scenario.covariates**0.5
        mastery = scipy.special.expit(np.array([_intercepts(own) for own in traits])[:, :, None] + spread * _NODES)
    by_occasion, (gain, loss) = [mastery], moves[:, :, None]
    for _ in range(1, scenario.occasions):
        by_occasion.append(gain + (1 - gain - loss) * by_occasion[-1])
    mastery = np.concatenate(by_occasion, axis=1)
    truth |= {"pi": None, "correlations": None, "mastery_rates": mastery @ _WEIGHTS}
    if scenario.covariates:
        truth["effects"] = (_logistic_slopes(mastery) / scenario.covariates**0.5).repeat(scenario.covariates, axis=1)
    if scenario.occasions > 1:
        truth["transitions"] = np.tile(np.tile(moves, scenario.occasions - 1).ravel(), (len(mastery), 1))
    return truth


def _expanded(scenario: Scenario, q: QMatrix) -> QMatrix:
    q = QMatrix.from_coding(q.coding.with_top_scores(np.full(q.n_items, scenario.steps))) if scenario.steps > 1 else q
    return q.changed(occasions=[str(t + 1) for t in range(scenario.occasions)]) if scenario.occasions > 1 else q


def _logistic_slopes(chances: np.ndarray) -> np.ndarray:
    """Of the logistic regressions on a standard normal variable, given the chances at its nodes."""
    x, coefficients = np.column_stack([np.ones(len(_NODES)), _NODES]), np.zeros((*chances.shape[:-1], 2, 1))
    for _ in range(30):
        p = scipy.special.expit(x @ coefficients)
        coefficients += np.linalg.solve(x.T * _WEIGHTS @ (p * (1 - p) * x), x.T * _WEIGHTS @ (chances[..., None] - p))
    return coefficients[..., 1, 0]
