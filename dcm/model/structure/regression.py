"""This module holds the distributions of profiles with few parameters, which have a logistic regression per attribute.

independent    logit P(α_k) = b_k
higher_order   logit P(α_k | θ) = b_k + a_k θ, with θ standard normal (de la Torre and Douglas, 2004)
pairwise       logit P(α_k | α_1 .. α_k-1) = b_k + Σ_l w_kl (α_l - 1/2)
combined       both a trait and these slopes on earlier attributes, which are called links

Unlike an Ising model, the pairwise chain needs no normalising constant, so its likelihood is exact at any K.
An attribute is 0 for those who lack a prerequisite. The slopes are pooled (see shrinkage), so that they go toward 0
where attributes are independent. So are the intercepts beside them, since few items tell little of a mastery rate.

Covariates enter every regression. Over several occasions each attribute also depends on its own last value, as in the
transition model of Madison and Bradshaw (2018), and links reach back one occasion. Neither effect is pooled.
"""

from copy import copy
from functools import cached_property

import numpy as np
import scipy

from dcm import kernels
from dcm.data import all_profiles
from dcm.kernels.predictors import CONSTANT, FIRST_ATTRIBUTE, TRAIT
from dcm.model.made_up_points import Support
from dcm.model.structure.base import Structure, Sweeper, Tiles
from dcm.model.structure.regression_design import RegressionDesign
from dcm.model.structure.regression_scores import RegressionScores
from dcm.model.structure.regression_sweeper import RegressionSweeper
from dcm.model.structure.shrinkage import CoefficientPrior
from dcm.model.structure.structure_scores import ClassScores, DrawnScores


class Regression(RegressionDesign):
    """This distribution of profiles gives each attribute a logistic regression, on a trait or on other attributes.

    A family subclasses it, and sets `has_trait` and `has_links` to choose those predictors.
    """

    @cached_property
    def row_classes(self) -> np.ndarray:
        """This array gives each class the number that the compiled code uses for it.

        The bits of that number follow the order of the attributes' regressions, and not that of Q.
        """
        return all_profiles(self.k)[:, self.order] @ (1 << np.arange(self.k))

    @cached_property
    def _classes_by_rows(self) -> np.ndarray:
        return np.argsort(self.row_classes)

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        if rng is None:
            return self.shape * 0.5
        return self.shape * rng.uniform(0.2, 2) + rng.normal(0, 0.5, self.size) * ~self.is_slope

    def notes(self, sampled: bool) -> list[str]:
        pooled = "The attribute distribution's coefficients have normal priors with a learnt level and spread."
        return [pooled] if self.pooling.pools else []

    def among(self, support: Support) -> Structure:
        placed = copy(self)
        placed.support = support
        return placed

    def _by_rows(self, p: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Give the (U, 2^K) class probabilities at each of U sets of covariate values.

        The bits of a class's number follow the order of the attributes' regressions, and not that of Q.
        """
        pi = np.zeros((len(covariates), 1 << self.k))
        kernels.mstep.logistic.class_probabilities(self.regressions, p, self.traits, self.trait_weights, covariates, pi)
        return pi

    def given(self, p: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return self._by_rows(p, covariates).take(self.row_classes, axis=1)

    def class_probabilities(self, p: np.ndarray) -> np.ndarray:
        pi = self._by_rows(p, self.support.points)
        return (pi[0] if len(pi) == 1 else self.support.shares @ pi)[self.row_classes]

    def opposite(self, p: np.ndarray, attribute: int) -> np.ndarray:
        row = np.argsort(self.order)[attribute]
        return np.where((self.rows == row) | (self.predictors == FIRST_ATTRIBUTE + row), -p, p)

    def trait_slopes(self) -> np.ndarray:
        return np.flatnonzero(self.predictors == TRAIT)

    def contains(self, other: Structure) -> bool:
        # A prerequisite is the limit of a link, and so is no special case of a family without that link.
        if not isinstance(other, Regression) or other.has_trait > self.has_trait:
            return False
        if not set(other.covariates) <= set(self.covariates):
            return False
        own, others = self._depends(), other._depends()
        return bool((other.prerequisites >= self.prerequisites).all() and (own >= others).all()) and (
            # Two or more prerequisites act together, which links cannot.
            np.array_equal(other.prerequisites, self.prerequisites) or other.prerequisites.sum(axis=0).max() <= 1
        )

    def unpooled(self) -> Structure:
        if not self.pooling.pools:
            return self
        plain = copy(self)
        plain.pooling = CoefficientPrior(self.size, [])
        return plain

    def _depends(self) -> np.ndarray:
        """Give the (K, K) matrix that is true at [a, b] where attribute a is a predictor or a prerequisite of b."""
        rows = np.argsort(self.order)
        return self.uses[:, self.attribute_columns][np.ix_(rows, rows)].T | self.prerequisites

    def maximise(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self.maximise_given(p, self.support.points, counts[None])

    def maximise_given(self, p: np.ndarray, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        ratios = counts.take(self._classes_by_rows, axis=1)
        ratios /= self._by_rows(p, covariates) + 1e-300
        nodes = self.traits, self.trait_weights, covariates
        kernels.mstep.logistic.improve(self.regressions, p, *nodes, ratios, self.prior(p), improved := np.empty(len(p)))
        return improved

    def sweeper(self, tiles: Tiles) -> Sweeper:
        return RegressionSweeper(self, tiles)

    def class_scores(self, p: np.ndarray, classes: np.ndarray, shares: np.ndarray, n: int, hold: bool) -> ClassScores:
        values = self.jacobian(p)[classes] / shares[:, None]
        return ClassScores(values, np.arange(self.size), precision=self.prior(p)[1])

    def drawn_scores(self, p: np.ndarray, population: np.ndarray) -> DrawnScores:
        return RegressionScores(self, p)

    def log_probabilities(self, p: np.ndarray, profiles: np.ndarray, traits: np.ndarray) -> np.ndarray:
        ordered = profiles[:, self.order]
        return np.log(np.abs(self.regress(p, ordered, traits)[1] + ordered - 1)).sum(axis=1)

    def jacobian(self, p: np.ndarray) -> np.ndarray:
        attributes, profiles = self.attribute_columns, all_profiles(self.k)  # These are in the order of the rows.
        # A derivative sums a row's residual times a predictor over the nodes. Only the trait and the covariates change
        # from node to node, so the residuals are summed once for each of those, and once for all other predictors.
        sums = np.zeros((2 + len(self.covariates), self.k, len(profiles)))
        for covariates, share in zip(*self.support, strict=True):
            joint, chances = self._at_nodes(p, profiles, covariates)
            factors = np.array([ones := np.ones(len(self.traits)), self.traits, *np.outer(covariates, ones)])
            factors *= share * self.trait_weights
            for row, chance in enumerate(chances):
                residuals = np.hstack([-chance, 1 - chance])[:, None]
                sums[:, row] += factors @ (joint.reshape(len(joint), -1, 2 << row) * residuals).reshape(joint.shape)
        x = np.ones((self.uses.shape[1], len(profiles)))
        x[attributes], sum_of = profiles.T - 0.5, np.zeros(len(x), dtype=np.int64)
        sum_of[[TRAIT, *range(attributes.stop, len(x))]] = np.arange(1, len(sums))
        return np.asarray((sums[sum_of[self.predictors], self.rows] * x[self.predictors]).T[self.row_classes])

    def _at_nodes(
        self, p: np.ndarray, profiles: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give the (nodes, 2^K) probabilities of all `profiles` at each node of the trait, and each row's chances.

        Row r depends only on the rows before it, so its chances of mastery have the shape (nodes, 2^r).
        """
        joint, chances = np.ones((len(self.traits), 1)), []
        for row, coefficients in enumerate(self.coefficients(p)):
            earlier = profiles[: 1 << row]
            logits = (earlier - 0.5) @ coefficients[self.attribute_columns] + coefficients[CONSTANT]
            logits += covariates @ coefficients[self.attribute_columns.stop :]
            chance = scipy.special.expit(coefficients[TRAIT] * self.traits[:, None] + logits)
            chances.append(chance * earlier[:, self.needs[row]].all(axis=1))
            joint = np.hstack([joint * (1 - chances[-1]), joint * chances[-1]])
        return joint, chances

    def labels(self) -> list[str]:
        names = ["intercept", "trait", *(self.q.attributes[k] for k in self.order)]
        names += [f"{name}, standardised" for name in self.covariates]
        pairs = zip(self.rows, self.predictors, strict=True)
        return [f"{names[FIRST_ATTRIBUTE + row]}: {names[predictor]}" for row, predictor in pairs]

    def draw_profiles(self, p: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        points, shares = self.support
        chosen = rng.choice(len(shares), n, p=shares) if self.covariates else np.zeros(n, int)
        return self.draw_given(p, points[chosen], rng)

    def draw_given(self, p: np.ndarray, covariates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n, attributes = len(covariates), self.attribute_columns
        x, profiles = np.zeros((self.uses.shape[1], n)), np.empty((self.k, n), dtype=np.uint8)
        x[CONSTANT], x[TRAIT], x[attributes.stop :] = 1, rng.standard_normal(n), covariates.T
        for row, (coefficients, needs) in enumerate(zip(self.coefficients(p), self.needs, strict=True)):
            mastered = rng.random(n) * (1 + np.exp(-coefficients @ x)) < 1
            mastered &= (x[attributes][needs] > 0).all(axis=0)
            x[FIRST_ATTRIBUTE + row], profiles[self.order[row]] = mastered - 0.5, mastered
        return profiles.T


class Independent(Regression):
    """In this distribution of profiles each attribute has its own mastery rate, and tells nothing of the others."""

    name = "independent"


class HigherOrder(Regression):
    """In this distribution of profiles the attributes are independent given one normal trait."""

    name = "higher_order"
    has_trait = True


class Pairwise(Regression):
    """In this distribution of profiles each attribute has a logistic regression on all attributes before it."""

    name = "pairwise"
    has_links = True


class Combined(Regression):
    """In this distribution of profiles each attribute depends on one normal trait and on the attributes before it.

    The trait takes what all attributes share, so the slopes between attributes are shrunk toward 0.
    """

    name = "combined"
    has_trait = has_links = True
    prior_interval = 4

    def _precedence(self) -> np.ndarray:
        """Rank the attributes by their items, the best measured first, so that Q's order of them does not matter."""
        return np.argsort(np.lexsort((*self.q.entries, -self.q.entries.sum(axis=0, dtype=np.int64))))

    def _slope_shapes(self) -> list[tuple[np.ndarray, bool]]:
        return [((self.predictors == TRAIT) * 1.0, True), ((self.predictors >= FIRST_ATTRIBUTE) * 1.0, False)]
