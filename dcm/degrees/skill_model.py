"""The model of skills in degrees, as draws from its posterior. It holds no person.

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

GUESS, TOP, STRICTNESS, SLOPE, LOCATION = range(5)  # an item's values: three logits, a logarithm, and the location
_MOST_EFFECTS = 64


@dataclass(frozen=True, eq=False)
class SkillTest:
    """Which skills each column of answers needs, and which columns and skills are one thing measured again."""

    entries: np.ndarray  # (J, K) of 0 and 1
    item_of: np.ndarray  # (J,) columns with the same number share their item's values
    standard_of: np.ndarray  # (K,) skills with the same number share their threshold

    @staticmethod
    def of(q: QMatrix) -> "SkillTest":
        """The test of Q's binary columns and attributes."""
        return SkillTest(q.entries, q.coding.original_column, np.arange(q.n_attributes) % np.sum(q.coding.period == 0))

    def with_one_skill(self) -> "SkillTest":
        """The same columns, if they all measured one ability. An ability that is measured again may change."""
        periods = np.arange(len(self.standard_of)) // (self.standard_of.max() + 1)
        entries = np.eye(periods.max() + 1, dtype=np.uint8)[periods[self.entries.argmax(axis=1)]]
        return SkillTest(entries, self.item_of, np.zeros(entries.shape[1], dtype=int))

    def needs_of(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a list of columns: each need's place in that list, its skill, and where each column's needs start."""
        sizes = np.diff(self.first_need)[columns]
        skills = self.needs[1][counting_up(self.first_need[columns], sizes)]
        return np.repeat(np.arange(len(columns)), sizes), skills, sizes.cumsum() - sizes

    @property
    def n_items(self) -> int:
        return int(self.item_of.max()) + 1

    @cached_property
    def needs(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and the skill of each 1 in `entries`, in order of the columns."""
        columns, skills = np.nonzero(self.entries)
        return columns, np.ascontiguousarray(skills)

    @cached_property
    def first_need(self) -> np.ndarray:
        """(J + 1,) where each column's entries start in `needs`."""
        return np.searchsorted(self.needs[0], np.arange(len(self.entries) + 1))


@dataclass(frozen=True, eq=False)
class SkillModel:
    """Each array but `coding` and `background` has D draws along its first axis. Skills have an SD of about 1."""

    test: SkillTest
    items: np.ndarray  # (D, items, 5)
    coefficients: np.ndarray  # (D, K, terms) the intercept, covariates' effects, loadings and residual SD
    offsets: np.ndarray  # (D, G, K) what each group adds to the intercept; G is 0 without groups
    coding: np.ndarray  # (2, covariates) the centres and scales by which the covariates are standardised
    centres: np.ndarray  # (D, K) the mean skills of all persons together
    background: np.ndarray  # (K, E) further loadings, for the variance that groups and covariates explain
    random_answers: np.ndarray  # (D, 2) the share of persons who answer at random, and their chance of being right
    thresholds: np.ndarray  # (D, K) of mastery

    @property
    def n_draws(self) -> int:
        return len(self.items)

    @property
    def n_covariates(self) -> int:
        """How many coefficients of each skill belong to covariates."""
        return covariate_terms(np.zeros((1, self.coding.shape[1])), np.zeros(1, int), self.offsets.shape[1]).shape[1]

    def terms_of(self, covariates: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(n, `n_covariates`) what the coefficients multiply, for (n, D) covariates in their own units."""
        return covariate_terms((covariates - self.coding[0]) / self.coding[1], groups, self.offsets.shape[1])

    def arrays(self) -> dict[str, np.ndarray]:
        """All fields but `test`, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "test"}

    def in_single_precision(self) -> "SkillModel":
        """The model with its draws rounded as a file stores them, so that a saved model gives the very same results."""
        rounded = {name: own.astype(np.float32).astype(float) for name, own in self.arrays().items()}
        return SkillModel(self.test, **rounded | {"coding": self.coding})

    @cached_property
    def pooled_coefficients(self) -> np.ndarray:
        """Like `coefficients`, for a person of whom neither the group nor the covariates are known."""
        explained = np.broadcast_to(self.background, (self.n_draws, *self.background.shape))
        return np.concatenate([self.centres[..., None], explained, self.coefficients[..., 1 + self.n_covariates :]], 2)

    @cached_property
    def offsets_with_unknown_group(self) -> np.ndarray:
        """Like `offsets`, with a last group that has the mean of the others."""
        return np.concatenate([self.offsets, self.offsets.mean(axis=1, keepdims=True)], axis=1)

    def spaced_draws(self, most: int) -> np.ndarray:
        """The numbers of at most so many draws, evenly from all chains."""
        n = min(most, self.n_draws)
        return ((np.arange(n) + 0.5) * self.n_draws / n).astype(int)

    def covariance(self, draw: int) -> np.ndarray:
        """(K, K) of the skills of all persons together."""
        loadings, residuals = self.pooled_coefficients[draw, :, 1:-1], self.pooled_coefficients[draw, :, -1]
        return loadings @ loadings.T + np.diag(residuals**2)

    @cached_property
    def spreads(self) -> np.ndarray:
        """(D, K) the standard deviations of the skills of all persons together."""
        return np.linalg.norm(self.pooled_coefficients[..., 1:], axis=2)

    @cached_property
    def sharpness(self) -> float:
        """The typical slope of an item, in logits for one SD of a skill. A binary model's would be infinite."""
        return float(np.exp(self.items[..., SLOPE].mean()) * self.spreads.mean())

    def draw_skills(self, draw: int, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, K) the skills of made-up persons from the whole population."""
        own = self.pooled_coefficients[draw]
        shared = rng.standard_normal((n, own.shape[1] - 2)) @ own[:, 1:-1].T
        return own[:, 0] + shared + rng.standard_normal((n, len(own))) * own[:, -1]

    def chances(self, draw: int, skills: np.ndarray) -> np.ndarray:
        """(n, J) the probabilities of right answers for (n, K) skills."""
        values, (columns, needed) = self.items[draw, self.test.item_of], self.test.needs
        degrees = degree(values[columns], skills[:, needed])
        return chance(values, degrees, self.test.first_need[:-1])


def covariate_terms(standardised: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Give each group its own effects, unless the groups are very many. The group -1 gets the mean of all effects."""
    if not 0 < n_groups * standardised.shape[1] <= _MOST_EFFECTS:
        return standardised
    members = np.vstack([np.eye(n_groups), np.full(n_groups, 1 / n_groups)])[groups]
    return (members[:, :, None] * standardised[:, None]).reshape(len(groups), -1)


def degree(values: np.ndarray, skills: np.ndarray) -> np.ndarray:
    """How far items with these (..., 5) values see skills as mastered."""
    return scipy.special.expit(np.exp(values[..., SLOPE]) * (skills - values[..., LOCATION]))


def chance(values: np.ndarray, degrees: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The probability of a right answer to each item. Its degrees begin at `starts` along their last axis."""
    guess, top, strictness = (scipy.special.expit(values[..., i]) for i in (GUESS, TOP, STRICTNESS))
    has_all, has_none = (np.multiply.reduceat(own, starts, axis=-1) for own in (degrees, 1 - degrees))
    return guess + (top - guess) * (strictness * has_all + (1 - strictness) * (1 - has_none))
