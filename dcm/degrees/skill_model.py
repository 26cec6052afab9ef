"""The model of skills in degrees is kept as draws from its posterior, which hold nothing about any one person.

A person has a skill θ_k for each attribute. The skills are normal, with a mean that depends on the person's group and
covariates, and with correlations that come from a few shared factors. An item sees attribute k to the degree

    d_k = logistic(slope · (θ_k − location)),

and is answered rightly with probability

    p = guess + (top − guess) · (strictness · Π d_k + (1 − strictness) · (1 − Π (1 − d_k))).

With steep slopes and one location for all items, the degrees are 0 or 1 and this is a binary model: DINA where the
strictness is 1, and DINO where it is 0. So the answers say how sharp mastery is, as in the partial mastery of Shang,
Erosheva and Xu (2021). A master is a person whose skill lies above the attribute's threshold (see `standards`).

A small share of the persons may answer at random. Their answers say nothing of their skills.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import scipy

from dcm.data import QMatrix
from dcm.data.sparse_log import counting_up

# An item has five values: the logits of its guess, top and strictness, the log of its slope, and its location.
GUESS, TOP, STRICTNESS, SLOPE, LOCATION = range(5)
_MOST_EFFECTS = 64


@dataclass(frozen=True, eq=False)
class SkillTest:
    """A test says which skills each column of answers needs, and which columns and skills repeat earlier ones.

    `entries` is the Q-matrix of 0 and 1. Columns with the same number in `item_of` are one item, as on several
    occasions, and share its values. Skills with the same number in `standard_of` share their threshold of mastery.
    """

    entries: np.ndarray  # (J, K)
    item_of: np.ndarray  # (J,)
    standard_of: np.ndarray  # (K,)

    @staticmethod
    def of(q: QMatrix) -> "SkillTest":
        """Build the test that has a column for each row of Q, and a skill for each of its attributes."""
        return SkillTest(q.entries, q.coding.original_column, np.arange(q.n_attributes) % np.sum(q.coding.period == 0))

    def with_one_skill(self) -> "SkillTest":
        """Return a test in which all these columns measure a single ability, with one skill for each occasion."""
        periods = np.arange(len(self.standard_of)) // (self.standard_of.max() + 1)
        entries = np.eye(periods.max() + 1, dtype=np.uint8)[periods[self.entries.argmax(axis=1)]]
        return SkillTest(entries, self.item_of, np.zeros(entries.shape[1], dtype=int))

    def needs_of(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """List each pair of one of these columns and a skill that it needs, column after column.

        The three arrays give each pair's index into `columns`, each pair's skill, and the index of each column's first
        pair.
        """
        sizes = np.diff(self.first_need)[columns]
        skills = self.needs[1][counting_up(self.first_need[columns], sizes)]
        return np.repeat(np.arange(len(columns)), sizes), skills, sizes.cumsum() - sizes

    @property
    def n_items(self) -> int:
        return int(self.item_of.max()) + 1

    @cached_property
    def needs(self) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays give the column of answers and the skill for each 1 in the Q-matrix, in order of the columns."""
        columns, skills = np.nonzero(self.entries)
        return columns, np.ascontiguousarray(skills)

    @cached_property
    def first_need(self) -> np.ndarray:
        """The skills that column j needs are the entries of `needs` from `first_need[j]` up to `first_need[j + 1]`."""
        return np.searchsorted(self.needs[0], np.arange(len(self.entries) + 1))


@dataclass(frozen=True, eq=False)
class SkillModel:
    """A calibrated model of continuous skills consists of D posterior draws of its parameters.

    `items` has each item's guess, top, strictness, slope and location. For each skill, `coefficients` has the
    intercept, the covariates' effects, the factor loadings and the residual SD. `offsets` is what each group adds to
    the intercept, and G is 0 without groups. `coding` has the centres and scales that standardise the covariates.

    `centres` are the mean skills of all persons together, and the skills have an SD of about 1. `background` has
    further loadings, for the variance that groups and covariates explain. `random_answers` has the share of persons who
    answer at random, and their chance of being right. Mastery begins at the `thresholds`.
    """

    test: SkillTest
    items: np.ndarray  # (D, items, 5)
    coefficients: np.ndarray  # (D, K, terms)
    offsets: np.ndarray  # (D, G, K)
    coding: np.ndarray  # (2, covariates)
    centres: np.ndarray  # (D, K)
    background: np.ndarray  # (K, E)
    random_answers: np.ndarray  # (D, 2)
    thresholds: np.ndarray  # (D, K)

    @property
    def n_draws(self) -> int:
        return len(self.items)

    @property
    def n_covariates(self) -> int:
        """This many of each skill's coefficients are effects of covariates."""
        return covariate_terms(np.zeros((1, self.coding.shape[1])), np.zeros(1, int), self.offsets.shape[1]).shape[1]

    def terms_of(self, covariates: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Turn persons' covariates, in their own units, into the standardised terms that the effects multiply."""
        return covariate_terms((covariates - self.coding[0]) / self.coding[1], groups, self.offsets.shape[1])

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the model's arrays by name, which are all of its fields but `test`."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "test"}

    def in_single_precision(self) -> "SkillModel":
        """Return the model with its draws rounded as a file stores them, so that saving it changes no result."""
        rounded = {name: own.astype(np.float32).astype(float) for name, own in self.arrays().items()}
        return SkillModel(self.test, **rounded | {"coding": self.coding})

    @cached_property
    def pooled_coefficients(self) -> np.ndarray:
        """These coefficients give the distribution of skills for a person whose group and covariates are unknown.

        For each draw and skill, they are the overall mean, the factor loadings and the residual SD.
        """
        explained = np.broadcast_to(self.background, (self.n_draws, *self.background.shape))
        return np.concatenate([self.centres[..., None], explained, self.coefficients[..., 1 + self.n_covariates :]], 2)

    @cached_property
    def offsets_with_unknown_group(self) -> np.ndarray:
        """These are the groups' offsets to the mean skills, followed by their average for an unknown group."""
        return np.concatenate([self.offsets, self.offsets.mean(axis=1, keepdims=True)], axis=1)

    def spaced_draws(self, most: int) -> np.ndarray:
        """Return the indices of at most `most` posterior draws, evenly spaced so that all chains have a part."""
        n = min(most, self.n_draws)
        return ((np.arange(n) + 0.5) * self.n_draws / n).astype(int)

    def covariance(self, draw: int) -> np.ndarray:
        """Return the (K, K) covariance matrix of the skills in the whole population, under one posterior draw."""
        loadings, residuals = self.pooled_coefficients[draw, :, 1:-1], self.pooled_coefficients[draw, :, -1]
        return loadings @ loadings.T + np.diag(residuals**2)

    @cached_property
    def spreads(self) -> np.ndarray:
        """This (D, K) array has each skill's standard deviation in the whole population, under each posterior draw."""
        return np.linalg.norm(self.pooled_coefficients[..., 1:], axis=2)

    @cached_property
    def sharpness(self) -> float:
        """Sharpness is the typical slope of an item, in logits for one SD of a skill. A binary model's is infinite."""
        return float(np.exp(self.items[..., SLOPE].mean()) * self.spreads.mean())

    def draw_skills(self, draw: int, n: int, rng: np.random.Generator) -> np.ndarray:
        """Simulate the (n, K) skills of n persons from the whole population, under one posterior draw."""
        own = self.pooled_coefficients[draw]
        shared = rng.standard_normal((n, own.shape[1] - 2)) @ own[:, 1:-1].T
        return own[:, 0] + shared + rng.standard_normal((n, len(own))) * own[:, -1]

    def chances(self, draw: int, skills: np.ndarray) -> np.ndarray:
        """Return the (n, J) probabilities that persons with these (n, K) skills answer rightly, under one draw."""
        values, (columns, needed) = self.items[draw, self.test.item_of], self.test.needs
        degrees = degree(values[columns], skills[:, needed])
        return chance(values, degrees, self.test.first_need[:-1])


def covariate_terms(standardised: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the terms by which the skills are regressed on the persons' standardised covariates.

    Each group gets its own copy of the columns, and so its own effects, unless that would make too many. A person in
    the unknown group -1 gets the mean of all groups' effects.
    """
    if not 0 < n_groups * standardised.shape[1] <= _MOST_EFFECTS:
        return standardised
    members = np.vstack([np.eye(n_groups), np.full(n_groups, 1 / n_groups)])[groups]
    return (members[:, :, None] * standardised[:, None]).reshape(len(groups), -1)


def degree(values: np.ndarray, skills: np.ndarray) -> np.ndarray:
    """Return how far, from 0 to 1, each skill meets an item's demand: logistic(slope · (skill − location)).

    The last axis of `values` holds the item's five parameters.
    """
    return logistic(np.exp(values[..., SLOPE]) * (skills - values[..., LOCATION]))


def logistic(x: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(−x)). On large arrays this is several times as quick as SciPy's `expit`."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-x)))


def chance(values: np.ndarray, degrees: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the probability of a right answer to each item, given how far a person masters the skills that it needs.

    `values` has each item's five parameters. The last axis of `degrees` lists those masteries, from 0 to 1, item after
    item, and those of item j begin at `starts[j]`.
    """
    guess, top, strictness = (scipy.special.expit(values[..., i]) for i in (GUESS, TOP, STRICTNESS))
    has_all, has_none = (np.multiply.reduceat(own, starts, axis=-1) for own in (degrees, 1 - degrees))
    return guess + (top - guess) * (strictness * has_all + (1 - strictness) * (1 - has_none))
