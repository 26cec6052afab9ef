"""Attribute distributions with few parameters: a logistic regression for each attribute.

independent    logit P(α_k) = b_k
higher_order   logit P(α_k | θ) = b_k + a_k θ, with θ standard normal (de la Torre and Douglas, 2004)
pairwise       logit P(α_k | α_1 .. α_k-1) = b_k + Σ_l w_kl (α_l - 1/2)

Unlike an Ising model, the pairwise chain needs no normalising constant, so its likelihood is exact at any K.
An attribute is 0 for those who lack a prerequisite. The slopes are normal around a common level, with a spread
learnt from the data; where attributes are independent, both go toward 0.
"""

from functools import cached_property
from typing import ClassVar

import numpy as np

from dcm.data import all_profiles
from dcm.kernels import logistic
from dcm.kernels.logistic import CONSTANT, FIRST_ATTRIBUTE, TRAIT
from dcm.models.attributes import AttributeDistribution

INTERCEPT_VARIANCE = 25.0
LEVEL_VARIANCE = 9.0
LEAST_SPREAD = 0.01  # a variance
_SLOPE_NOISE = 50.0  # about N times the sampling variance of a slope


class Independent(AttributeDistribution):
    """The base of the family. Row r of the regressions is attribute order[r]."""

    name = "independent"
    has_trait: ClassVar[bool] = False

    def __init__(self, prerequisites: np.ndarray, n_persons: float) -> None:
        super().__init__(prerequisites, n_persons)
        self.order = np.argsort(prerequisites.sum(axis=0), kind="stable")
        needs = np.ascontiguousarray(prerequisites[np.ix_(self.order, self.order)].T)
        uses = np.column_stack([np.ones(self.k, dtype=bool), np.full(self.k, self.has_trait), self._links(needs)])
        self.rows, predictors = np.nonzero(uses)
        self.regressions = logistic.Regressions(np.cumsum([0, *uses.sum(axis=1)]), predictors.copy(), needs)
        self.size = self.n_free = len(predictors)
        self.is_slope = predictors != CONSTANT
        # With equal correlations, a slope falls with the number of predictors beside it.
        self.shape = self.is_slope * 3 / (uses.sum(axis=1)[self.rows] + 1)
        self.traits = np.linspace(-4.8, 4.8, 33) if self.has_trait else np.zeros(1)
        self.trait_weights = np.exp(-(self.traits**2) / 2) / np.exp(-(self.traits**2) / 2).sum()
        self.cost = 20_000 + 2.0**self.k * (5 * len(self.traits) + self.size / 2)

    def _links(self, needs: np.ndarray) -> np.ndarray:
        """(K, K) which earlier attributes each regression uses."""
        return np.zeros_like(needs)

    @cached_property
    def _row_classes(self) -> np.ndarray:
        """Each class's number when its bits are in the order of the rows."""
        return all_profiles(self.k)[:, self.order] @ (1 << np.arange(self.k))

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        if rng is None:
            return self.shape * 0.5
        return self.shape * rng.uniform(0.2, 2) + rng.normal(0, 0.5, self.size) * ~self.is_slope

    def class_probabilities(self, p: np.ndarray) -> np.ndarray:
        return logistic.class_probabilities(self.regressions, p, self.traits, self.trait_weights)[self._row_classes]

    def maximise(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        ratios = np.empty(len(counts))
        ratios[self._row_classes] = counts
        ratios /= logistic.class_probabilities(self.regressions, p, self.traits, self.trait_weights) + 1e-300
        return logistic.improve(self.regressions, p, self.traits, self.trait_weights, ratios, self.prior(p))

    def prior_given(self, level: float, spread: float) -> np.ndarray:
        """(2, size) each coefficient's prior mean and precision."""
        return np.array([level * self.shape, np.where(self.is_slope, 1 / spread, 1 / INTERCEPT_VARIANCE)])

    def _fitted_prior(self, p: np.ndarray) -> tuple[float, float, float]:
        """The slopes' level and spread, and the log prior with both profiled out.

        The spread maximises a Laplace approximation to the marginal likelihood; the joint mode would always be 0.
        """
        slopes, n_slopes = p * self.is_slope, self.size - self.k
        log_density = -(p @ p - slopes @ slopes) / INTERCEPT_VARIANCE / 2
        if not n_slopes:
            return 0.0, 1.0, log_density
        level = slopes @ self.shape / (self.shape @ self.shape)
        squares, noise = max(slopes @ slopes - level * (slopes @ self.shape), 0.0), _SLOPE_NOISE / self.n_persons
        spread = max((squares + (squares**2 + 4 * n_slopes * squares * noise) ** 0.5) / (2 * n_slopes), LEAST_SPREAD)
        log_density -= (squares / spread + n_slopes * np.log(spread + noise) + level**2 / LEVEL_VARIANCE) / 2
        return level, spread, log_density

    def prior(self, p: np.ndarray) -> np.ndarray:
        """A normal prior, as `prior_given`, that bounds `log_prior` from below and touches it at p."""
        level, spread, _ = self._fitted_prior(p)
        mean, precision = prior = self.prior_given(level, spread)
        if self.is_slope.any():
            pull = self.is_slope / (self.shape @ self.shape * LEVEL_VARIANCE)
            mean[:] = (mean * precision + (p - mean) * pull) / (precision + pull)
            precision += pull
        return prior

    def draw_prior(self, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A normal prior, as `prior_given`, whose spread and level are drawn given the coefficients.

        The spread is inverse gamma with 2 degrees of freedom and scale LEAST_SPREAD. Given it, the level is normal
        around 0 with variance spread × LEVEL_VARIANCE / LEAST_SPREAD, which is nearly flat.
        """
        slopes = p * self.is_slope
        weight = self.shape @ self.shape + LEAST_SPREAD / LEVEL_VARIANCE
        level = slopes @ self.shape / weight
        spread = (2 * LEAST_SPREAD + slopes @ slopes - level**2 * weight) / rng.chisquare(2 + self.size - self.k)
        return self.prior_given(level + rng.standard_normal() * (spread / weight) ** 0.5, spread)

    def log_prior(self, p: np.ndarray) -> float:
        return float(self._fitted_prior(p)[2])

    def regress(self, p: np.ndarray, profiles: np.ndarray, traits: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """For (n, K) profiles in the order of the rows: the (n, K + 2) predictors, and each attribute's probability."""
        x = np.empty((len(profiles), self.k + 2))
        x[:, CONSTANT], x[:, TRAIT], x[:, FIRST_ATTRIBUTE:] = 1, traits, profiles - 0.5
        probabilities = 1 / (1 + np.exp(-x @ self.coefficients(p).T))
        if self.prerequisites.any():
            probabilities *= (0.5 - x[:, FIRST_ATTRIBUTE:]) @ self.regressions.needs.T == 0
        return x, probabilities

    def coefficients(self, p: np.ndarray) -> np.ndarray:
        """(K, K + 2) by row and predictor."""
        matrix = np.zeros((self.k, self.k + 2))
        matrix[self.rows, self.regressions.predictors] = p
        return matrix

    def jacobian(self, p: np.ndarray) -> np.ndarray:
        profiles = all_profiles(self.k)[:, self.order]
        derivatives = np.zeros((len(profiles), self.size))
        for trait, weight in zip(self.traits, self.trait_weights, strict=True):
            x, probabilities = self.regress(p, profiles, trait)
            joint = weight * np.where(profiles, probabilities, 1 - probabilities).prod(axis=1, keepdims=True)
            derivatives += (joint * (profiles - probabilities))[:, self.rows] * x[:, self.regressions.predictors]
        return derivatives

    def labels(self, attributes: tuple[str, ...]) -> list[str]:
        names = ["intercept", "trait", *(attributes[k] for k in self.order)]
        pairs = zip(self.rows, self.regressions.predictors, strict=True)
        return [f"{names[FIRST_ATTRIBUTE + row]}: {names[predictor]}" for row, predictor in pairs]

    def draw_profiles(self, p: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        x, profiles = np.zeros((self.k + 2, n)), np.empty((self.k, n), dtype=np.uint8)
        x[CONSTANT], x[TRAIT] = 1, rng.standard_normal(n)
        for row, (coefficients, needs) in enumerate(zip(self.coefficients(p), self.regressions.needs, strict=True)):
            mastered = rng.random(n) * (1 + np.exp(-coefficients @ x)) < 1
            mastered &= (x[FIRST_ATTRIBUTE:][needs] > 0).all(axis=0)
            x[FIRST_ATTRIBUTE + row], profiles[self.order[row]] = mastered - 0.5, mastered
        return profiles.T


class HigherOrder(Independent):
    name = "higher_order"
    has_trait = True


class Pairwise(Independent):
    name = "pairwise"

    def _links(self, needs: np.ndarray) -> np.ndarray:
        return np.tri(self.k, k=-1, dtype=bool) & ~needs
