"""Draws the truth of a scenario, then persons and their answers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from dcm.arguments import fault_of
from dcm.data import MISSING, QMatrix, Responses
from dcm.errors import InputError
from dcm.simulation import assessment, wrong_options
from dcm.simulation.dataset import SimulatedData
from dcm.simulation.items import possible_groups, success_probabilities
from dcm.simulation.population import ClassPopulation, FactorPopulation, Traits, correlations, population
from dcm.simulation.qmatrix import random_q, with_errors
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import CommonStreams, Seed, Streams
from dcm.simulation.values import draw_values

_ANSWERS_PER_BLOCK = 12_000  # temporaries this small are reused by the allocator, and stay in the cache
_DIF_BOUND = 0.01  # keeps shifted probabilities off 0 and 1


class _Truth(NamedTuple):
    populations: list[ClassPopulation | FactorPopulation]  # by group
    traits: list[Traits]
    moves: np.ndarray  # (2, K) gains and losses
    plain: dict[str, Any]  # `fields`, for one step at one occasion
    fields: dict[str, Any]  # of SimulatedData


_latest: list[tuple[Scenario, type[Streams], _Truth]] = []


def simulate(q: Any = None, n: int = 1000, *, seed: Seed = 0, **design: Any) -> SimulatedData:
    """Simulates one data set. The keywords are the fields of `Scenario`; docs/simulation.md describes them."""
    try:
        scenario = Scenario.model_validate({"n": n, **design} | ({} if q is None else {"q": q}))
    except ValidationError as error:
        raise InputError(fault_of(error, Scenario.model_fields).sentence("dcm.simulate")) from None
    return generate(scenario, seed)


def generate(scenario: Scenario, seed: Seed, common: bool = False) -> SimulatedData:
    """Simulate one data set of a scenario that is already checked.

    With `common`, the data sets of one seed share all that their scenarios do not differ in: see `streams`.
    """
    groups, about = np.arange(scenario.groups).repeat(scenario.group_sizes), dict[str, Any]()
    streams = (CommonStreams if common else Streams)(seed, groups)
    populations, traits, moves, plain, truth = _truth(scenario, streams)
    if scenario.clusters or scenario.covariates:
        first, covariates = assessment.draw_persons(scenario, traits, streams)
        about["clusters"] = assessment.cluster_of(scenario) if scenario.clusters else None
        about["covariates"] = covariates if scenario.covariates else None
        about["covariate_terms"] = tuple((f"X{d + 1}", "") for d in range(scenario.covariates))
    else:
        first = np.vstack([streams.persons("profiles", g, each.draw) for g, each in enumerate(populations)])
    eta = np.stack([plain["eta"], plain["eta" if plain["focal_eta"] is None else "focal_eta"]])
    over_time = assessment.over_time(scenario, first, moves, streams)
    by_occasion = [_steps(scenario, plain["q"], own, eta, streams, t) for t, own in enumerate(over_time)]
    if truth["q"].coding.options:
        pairs = enumerate(zip(over_time, by_occasion, strict=True))
        by_occasion = [wrong_options.draw_options(truth["q"].once, truth["eta"], *own, streams, t) for t, own in pairs]
    profiles, answers = (parts[0] if len(parts) == 1 else np.hstack(parts) for parts in (over_time, by_occasion))
    truth["q"].coding.chains.hide_unreached(answers)
    responses = Responses(answers, items=truth["q"].items if truth["q"].names_items else None, **about)
    if scenario.groups > 1:
        responses = replace(responses, groups=groups, group_names=tuple(f"G{g + 1}" for g in range(scenario.groups)))
    copies: Any = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in truth.items()}
    return SimulatedData(responses, profiles=profiles, **copies)


def _truth(scenario: Scenario, streams: Streams) -> _Truth:
    """Working out a truth takes longer than drawing a small sample, so one that took no random number is kept."""
    kind = type(streams)
    for known, known_kind, truth in _latest:
        if known is scenario and known_kind is kind:
            return truth
    state = streams.state()
    truth = _draw_truth(scenario, streams if scenario.truth_seed is None else kind(scenario.truth_seed, streams.groups))
    if streams.state() == state:
        _latest[:] = [(scenario, kind, truth)]
    return truth


def _draw_truth(scenario: Scenario, streams: Streams) -> _Truth:
    q = scenario.fixed_q or random_q(scenario.k, scenario.n_items, scenario.max_attributes, streams.stage("q"))
    prerequisites = q.coding.prerequisites(scenario.hierarchy) if scenario.has_prerequisites else None
    eta = _items(scenario, q, streams.stage("items"))
    populations, traits = _populations(scenario, prerequisites, streams.stage("population"))
    moments = np.stack([each.moments for each in populations])
    rng = streams.stage("q errors")
    plain = {
        "q": q,
        "fitted_q": with_errors(q, scenario.q_errors, scenario.q_error_kind, rng) if scenario.q_errors else q,
        "model": scenario.item_models,
        "eta": eta,
        "pi": None if populations[0].pi is None else np.array([each.pi for each in populations]),
        "mastery_rates": np.diagonal(moments, axis1=1, axis2=2),
        "correlations": correlations(moments),
        "possible": None if prerequisites is None else possible_groups(q, prerequisites),
        "focal_eta": _with_dif(scenario, q, eta) if scenario.has_dif else None,
    }
    moves = np.array([draw_values(own, scenario.k, streams.stage("moves")) for own in (scenario.gain, scenario.loss)])
    return _Truth(populations, traits, moves, plain, assessment.expanded_truth(scenario, plain, traits, moves))


def _items(scenario: Scenario, q: QMatrix, rng: np.random.Generator) -> np.ndarray:
    if scenario.calibration.eta is not None:
        return scenario.calibration.eta.copy()
    noise = (1 - draw_values(scenario.quality, scenario.n_items, rng)) / 2
    guess, slip = (noise if v is None else draw_values(v, len(noise), rng) for v in (scenario.guess, scenario.slip))
    models = scenario.item_models
    models = (models,) * scenario.n_items if isinstance(models, str) else models
    eta = success_probabilities(q, models, guess, 1 - slip, rng if scenario.effects == "random" else None)
    whole = scenario.with_options(q)
    return wrong_options.by_the_key(whole, eta) if whole.coding.row_options else eta


def _with_dif(scenario: Scenario, q: QMatrix, eta: np.ndarray) -> np.ndarray:
    """Uniform DIF lowers every probability of an item; nonuniform DIF raises both its guess and its slip."""
    focal, shifts = eta.copy(), scenario.calibration.shifts
    if shifts is None:
        shifts, count = np.zeros(scenario.n_items), max(round(scenario.dif_items * scenario.n_items), 1)
        shifts[np.arange(1, count + 1) * scenario.n_items // count - 1] = scenario.dif
    for j in np.flatnonzero(shifts):
        item = focal[q.offsets[j] : q.offsets[j + 1]]
        ends = (-shifts[j] if scenario.dif_kind == "uniform" else shifts[j], -shifts[j])
        item[:] = np.clip(item + np.interp(item, (item.min(), item.max()), ends), _DIF_BOUND, 1 - _DIF_BOUND)
    return focal


def _populations(
    scenario: Scenario, prerequisites: np.ndarray | None, rng: np.random.Generator
) -> tuple[list[ClassPopulation | FactorPopulation], list[Traits]]:
    if scenario.calibration.pi is not None:
        return [ClassPopulation(pi) for pi in scenario.calibration.pi], []
    difficulty = draw_values(scenario.difficulty, scenario.k, rng)
    slope = None if scenario.higher_order is None else tuple(draw_values(scenario.higher_order, scenario.k, rng))
    pairs = () if prerequisites is None else tuple((a, b) for a, b in np.argwhere(prerequisites).tolist())
    matrix = () if scenario.calibration.correlations is None else tuple(scenario.calibration.correlations.flat)
    shared = (slope, scenario.correlation, scenario.between, scenario.block_sizes, pairs, matrix)
    traits = [Traits(tuple(difficulty + g * scenario.impact), *shared) for g in range(scenario.groups)]
    return list(map(population, traits)), traits


def _steps(
    scenario: Scenario, q: QMatrix, profiles: np.ndarray, eta: np.ndarray, streams: Streams, occasion: int
) -> np.ndarray:
    """Draw one occasion's answers to every step, also to those after a failed one."""
    first = _answers(scenario, q, profiles, eta, streams, f"{occasion}, 0")
    if scenario.routing:
        assessment.route(first, scenario.routing)
    if scenario.steps == 1:
        return first
    whole = scenario.model_copy(update={"missing": 0, "booklets": 0})
    later = [_answers(whole, q, profiles, eta, streams, f"{occasion}, {step}") for step in range(1, scenario.steps)]
    return np.stack([first, *later], axis=2).reshape(scenario.n, -1)


def _answers(
    scenario: Scenario, q: QMatrix, profiles: np.ndarray, eta: np.ndarray, streams: Streams, stage: str
) -> np.ndarray:
    """Draw everyone's answers. `eta` has a row for the first group and a row for the others."""
    answers = np.empty((scenario.n, scenario.n_items), dtype=np.uint8)
    step = max(_ANSWERS_PER_BLOCK // scenario.n_items, 1)
    for start in range(0, scenario.n, step):
        rows = slice(start, start + step)
        positions = q.groups_of(profiles[rows])
        if scenario.has_dif:
            positions = positions + eta.shape[1] * (streams.groups[rows, None] > 0)
        answers[rows] = streams.uniform(f"answers {stage}", scenario.n_items, rows) < eta.take(positions)
        if scenario.missing and not scenario.booklets:
            answers[rows][streams.uniform(f"missing {stage}", scenario.n_items, rows) < scenario.missing] = MISSING
    # Booklets are overlapping windows on a ring of the items, shuffled once so that each has all kinds of item.
    for booklet in range(scenario.booklets):
        ring = np.random.default_rng(0).permutation(scenario.n_items)
        window = np.roll(ring, -(booklet * scenario.n_items // scenario.booklets))
        persons = np.flatnonzero(streams.places() % scenario.booklets == booklet)
        answers[np.ix_(persons, window[round(scenario.n_items * (1 - scenario.missing)) :])] = MISSING
    return answers
