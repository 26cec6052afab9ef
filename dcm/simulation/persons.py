"""This module draws the persons of a sample: their schools, covariates, and profiles or skills on each occasion.

Each person has standard normal traits z with the scenario's correlations, and independent standard normal covariates x.
In a sample of schools, the share `icc` of the variance of each lies between the schools.

    binary attributes    logit P(α_k = 1 | x) = logit Φ(-difficulty_k) + effect · Σ x, with z as the link between them
    continuous skills    θ_tk = z_tk - impact · group + effect · Σ x + growth_k · t, on the occasions t = 0, 1, ...
                         z_t+1 = stability · z_t + √(1 - stability²) · (new traits)

Between occasions a binary attribute is gained or lost with a fixed chance. Binary profiles without schools and
covariates come straight from the group's population.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.simulation.population import TraitModel
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams
from dcm.simulation.truth import PopulationTruth


class DrawnPersons(NamedTuple):
    """These are the persons of a sample. Each list holds an (N, K) array for each occasion."""

    profiles: list[np.ndarray]
    skills: list[np.ndarray] | None
    covariates: np.ndarray | None

    def only(self, rows: slice) -> "DrawnPersons":
        """Give the persons in these rows."""
        skills = None if self.skills is None else [own[rows] for own in self.skills]
        covariates = None if self.covariates is None else self.covariates[rows]
        return DrawnPersons([own[rows] for own in self.profiles], skills, covariates)


def draw_persons(scenario: Scenario, truth: PopulationTruth, streams: Streams) -> DrawnPersons:
    """Draw the persons of all groups, group after group."""
    covariates: np.ndarray | None = None
    if scenario.is_continuous:
        skills, covariates = _draw_skills(scenario, truth, streams)
        return DrawnPersons([(own >= truth.cuts).astype(np.uint8) for own in skills], skills, covariates)
    if scenario.clusters or scenario.covariates:
        first, covariates = _draw_from_traits(scenario, truth.traits, streams)
    else:
        first = np.vstack([streams.persons("profiles", g, each.draw) for g, each in enumerate(truth.populations)])
    profiles, (gain, loss) = [first], truth.moves
    for occasion in range(1, scenario.occasions):
        chance = streams.uniform(f"moves {occasion}", scenario.k)
        profiles.append(profiles[-1] ^ (chance < np.where(profiles[-1], loss, gain)))
    return DrawnPersons(profiles, None, covariates)


def cluster_of(scenario: Scenario) -> np.ndarray:
    """Give the number of each person's school. Without schools, it is 0 for all."""
    return np.arange(scenario.n) * max(scenario.clusters, 1) // scenario.n


def _draw_from_traits(scenario: Scenario, traits: list[TraitModel], streams: Streams) -> tuple[np.ndarray, np.ndarray]:
    """Draw the persons' covariates, and from normal traits their binary profiles at the first occasion."""
    theta = _clustered_normal(scenario, scenario.k, streams, "traits") @ np.linalg.cholesky(_correlations(scenario)).T
    covariates = _clustered_normal(scenario, scenario.covariates, streams, "covariates")
    intercepts = np.array([own.log_odds for own in traits])[streams.groups]
    logits = intercepts + scenario.effect * covariates.sum(1, keepdims=True)
    return (scipy.special.ndtr(-theta) < scipy.special.expit(logits)).astype(np.uint8), covariates


def _draw_skills(scenario: Scenario, truth: PopulationTruth, streams: Streams) -> tuple[list[np.ndarray], np.ndarray]:
    """Draw the continuous skills of each occasion, and the covariates."""
    # Unlike Cholesky's factor, the symmetric root exists at a correlation of 1 too.
    values, vectors = np.linalg.eigh(_correlations(scenario))
    root = vectors * np.sqrt(np.where(values > 1e-10, values, 0)) @ vectors.T
    traits = [_clustered_normal(scenario, scenario.k, streams, "traits") @ root]
    covariates = _clustered_normal(scenario, scenario.covariates, streams, "covariates")
    for occasion in range(1, scenario.occasions):
        new = _clustered_normal(scenario, scenario.k, streams, f"traits {occasion}") @ root
        traits.append(scenario.stability * traits[-1] + np.sqrt(1 - scenario.stability**2) * new)
    means = scenario.effect * covariates.sum(1) - scenario.impact * streams.groups
    return [own + means[:, None] + truth.growth * t for t, own in enumerate(traits)], covariates


def _correlations(scenario: Scenario) -> np.ndarray:
    if scenario.calibration.correlations is not None:
        return scenario.calibration.correlations
    block = np.repeat(np.arange(len(scenario.block_sizes)), scenario.block_sizes)
    correlations = np.where(block[:, None] == block, scenario.correlation, scenario.between)
    np.fill_diagonal(correlations, 1)
    return correlations


def _clustered_normal(scenario: Scenario, width: int, streams: Streams, stage: str) -> np.ndarray:
    """Draw (N, width) independent standard normal columns, with the share `icc` of variance between any schools."""
    own = streams.normal(stage, width)
    icc, rng = scenario.icc if scenario.clusters else 0, streams.stage(f"{stage} of clusters")
    shared = rng.standard_normal((max(scenario.clusters, 1), width))[cluster_of(scenario)]
    return np.asarray(np.sqrt(1 - icc) * own + np.sqrt(icc) * shared)
