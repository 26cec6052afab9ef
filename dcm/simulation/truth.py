"""This module draws all that holds for a whole population: Q and its errors, the items, and the attributes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dcm.data import QMatrix, all_profiles
from dcm.simulation import dif, disturbances, logit_items, true_values, wrong_options
from dcm.simulation.classes import draw_classes
from dcm.simulation.curves import FittedCurves, SkillCurves
from dcm.simulation.items import bent, possible_groups, success_probabilities
from dcm.simulation.keywords import CLASSES
from dcm.simulation.population import ClassPopulation, Population, TraitModel, correlations, population
from dcm.simulation.qmatrix import random_q, with_errors
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams
from dcm.simulation.values import draw_values, quantiles

_MOST_TABULATED = 100_000  # A larger table of chances by class and item would not stay in the cache.


@dataclass(frozen=True, eq=False)
class PopulationTruth:
    """This holds the true Q, items and attribute distributions from which persons and their answers are simulated.

    Its Q has one row for each item, whatever steps the item has.
    """

    q: QMatrix
    reported: dict[str, Any]  # These are the fields of `SimulatedData` that do not depend on the sample.

    # Binary attributes have these. The lists have an entry for each group.
    eta: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))  # The second row holds outside the first group.
    populations: list[Population] = field(default_factory=list)
    traits: list[TraitModel] = field(default_factory=list)
    moves: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))  # The rows are the chances of gain and loss.

    # Continuous skills have these.
    curves: SkillCurves | FittedCurves | None = None
    cuts: np.ndarray | float = 0
    growth: np.ndarray | float = 0

    def chances(self, profiles: np.ndarray, is_focal: np.ndarray | None, n_persons: int) -> np.ndarray:
        """Give the (n, J) chances of success of some binary profiles, out of a sample of `n_persons`.

        Under DIF, `is_focal` marks those outside the first group. Where classes are fewer than persons, each class's
        chances are worked out once.
        """
        n_classes = 2**self.q.n_attributes
        if n_classes > min(n_persons // 2, _MOST_TABULATED // self.q.n_items):
            positions = self.q.groups_of(profiles)
            return self.eta.take(positions if is_focal is None else positions + self.eta.shape[1] * is_focal[:, None])
        classes = profiles @ (1 << np.arange(self.q.n_attributes))
        return self._chances_by_class.take(classes if is_focal is None else classes + n_classes * is_focal, axis=0)

    @cached_property
    def _chances_by_class(self) -> np.ndarray:
        """This has a row for each class in the first group, and then one for each class in the other groups."""
        return self.eta.take(self.q.groups_of(all_profiles(self.q.n_attributes)), axis=1).reshape(-1, self.q.n_items)


_latest: list[tuple[Scenario, type[Streams], PopulationTruth]] = []


def truth_of(scenario: Scenario, streams: Streams) -> PopulationTruth:
    """Give the truth of one data set.

    Working it out takes longer than drawing a small sample. So the latest one is kept, if it took no random number.
    """
    kind = type(streams)
    for known, known_kind, truth in _latest:
        if known is scenario and known_kind is kind:
            return truth
    state = streams.state()
    own = streams if scenario.truth_seed is None else kind(scenario.truth_seed, streams.groups)
    q = scenario.fixed_q or random_q(scenario, own.stage("q"))
    truth = (_draw_continuous if scenario.is_continuous else _draw_binary)(scenario, q, own)
    if streams.state() == state:
        _latest[:] = [(scenario, kind, truth)]
    return truth


def _draw_binary(scenario: Scenario, q: QMatrix, streams: Streams) -> PopulationTruth:
    prerequisites = q.coding.prerequisites(scenario.hierarchy)
    eta = bent(q, _draw_eta(scenario, q, streams.stage("items")), scenario.exponent)
    focal = dif.focal_eta(scenario, q, eta)
    populations, traits = _draw_populations(scenario, prerequisites, streams.stage("population"))
    moments = np.stack([each.moments for each in populations])
    rates = np.diagonal(moments, axis1=1, axis2=2)
    plain = _of_the_test(scenario, q, streams) | {
        "eta": disturbances.averaged(scenario, q, eta),
        "pi": None if populations[0].pi is None else np.array([each.pi for each in populations]),
        "mastery_rates": rates,
        "correlations": correlations(moments),
        "possible": possible_groups(q, prerequisites) if prerequisites.any() else None,
        "focal_eta": disturbances.averaged(scenario, q, focal) if scenario.has_dif else None,
    }
    moves = np.array([draw_values(own, scenario.k, streams.stage("moves")) for own in (scenario.gain, scenario.loss)])
    reported = true_values.for_all_columns(scenario, plain)
    reported |= true_values.with_covariates_and_occasions(scenario, rates, traits, moves)
    return PopulationTruth(q, reported, np.stack([eta, focal]), populations, traits, moves)


def _draw_continuous(scenario: Scenario, q: QMatrix, streams: Streams) -> PopulationTruth:
    eta = _draw_eta(scenario, q, streams.stage("items"))
    slope, location = (draw_values(getattr(scenario, x), q.n_items, streams.stage(x)) for x in ("slope", "location"))
    fitted = scenario.calibration.curves
    cuts = fitted.cuts if fitted else draw_values(scenario.difficulty, scenario.k, streams.stage("population"))
    growth = draw_values(scenario.growth, scenario.k, streams.stage("moves"))
    plain = _of_the_test(scenario, q, streams)
    plain["has_dif"] = dif.item_shifts(scenario) != 0 if scenario.has_dif else None
    reported = true_values.for_all_columns(scenario, plain) | {"cuts": np.tile(cuts, scenario.occasions)}
    curves = fitted or SkillCurves(q, scenario.form, slope, location, cuts, eta, scenario.exponent)
    return PopulationTruth(q, reported, curves=curves, cuts=cuts, growth=growth)


def _of_the_test(scenario: Scenario, q: QMatrix, streams: Streams) -> dict[str, Any]:
    """Give the true Q, the Q with errors that estimators get, and the item models."""
    fitted = with_errors(scenario, q, streams.stage("q errors"))
    return {"q": q, "fitted_q": fitted, "model": scenario.item_models}


def _draw_eta(scenario: Scenario, q: QMatrix, rng: np.random.Generator) -> np.ndarray:
    """Draw the success probabilities of the latent groups, before `exponent` bends them."""
    if scenario.calibration.eta is not None:
        return scenario.calibration.eta.copy()
    models = scenario.item_models
    models = (models,) * q.n_items if isinstance(models, str) else models
    if scenario.intercept is not None:
        eta = logit_items.draw_eta(scenario, q, models, rng)
    else:
        guess, slip = _draw_guess_and_slip(scenario, rng)
        eta = success_probabilities(q, models, guess, 1 - slip, scenario.effects, rng)
    whole = scenario.with_options(q)
    return wrong_options.by_the_key(whole, eta) if whole.coding.row_options else eta


def _draw_guess_and_slip(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw each item's guess and slip. Where they are correlated, a normal copula joins their distributions."""
    guess, slip, size, correlation = scenario.guess, scenario.slip, scenario.n_items, scenario.guess_slip_correlation
    if correlation and guess is not None and slip is not None:
        first, own = rng.standard_normal((2, size))
        second = correlation * first + np.sqrt(1 - correlation**2) * own
        return quantiles(guess, scipy.special.ndtr(first)), quantiles(slip, scipy.special.ndtr(second))
    noise = (1 - draw_values(1.0 if scenario.has_logistic_items else scenario.quality, size, rng)) / 2
    guesses, slips = (noise if values is None else draw_values(values, size, rng) for values in (guess, slip))
    return guesses, slips


def _draw_populations(
    scenario: Scenario, prerequisites: np.ndarray, rng: np.random.Generator
) -> tuple[list[Population], list[TraitModel]]:
    """Draw each group's distribution of profiles, and give the traits behind it if it has any."""
    if scenario.calibration.pi is not None:
        return [ClassPopulation(pi) for pi in scenario.calibration.pi], []
    if scenario.in_use(CLASSES):
        return [ClassPopulation(draw_classes(scenario, prerequisites, rng))] * scenario.groups, []
    difficulty = draw_values(scenario.difficulty, scenario.k, rng)
    slope = None if scenario.higher_order is None else tuple(draw_values(scenario.higher_order, scenario.k, rng))
    pairs = tuple((a, b) for a, b in np.argwhere(prerequisites).tolist())
    matrix = () if scenario.calibration.correlations is None else tuple(scenario.calibration.correlations.flat)
    shared = (slope, scenario.correlation, scenario.between, scenario.block_sizes, pairs, matrix)
    traits = [TraitModel(tuple(difficulty + g * scenario.impact), *shared) for g in range(scenario.groups)]
    return list(map(population, traits)), traits
