"""This module gives the true distribution of binary profiles, where traits lie behind them.

Attributes are independent given a general factor g and a factor b for their block, which are both standard normal.
With ρ for `correlation` and β for `between`, attribute k is mastered with the chance

    normal traits     Φ((√β g + √(ρ - β) b - difficulty_k) / √(1 - ρ))
    higher order      σ(slope_k (b - difficulty_k))                               (de la Torre and Douglas, 2004)

The trapezoid rule integrates the factors out. Its error falls exponentially for such smooth integrands. Any other
matrix of correlations takes K factors, and Sobol points for them. A hierarchy conditions on the permitted profiles.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy

from dcm.data import all_profiles, permitted
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES

_REACH = 7.5  # A grid reaches this many standard deviations. The normal mass beyond is 6e-14.
_SIDE = 128  # The number of Sobol points is the square of this.


@dataclass(frozen=True)
class TraitModel:
    """This holds the parameters of the traits behind one group's binary attributes.

    Without `slope`, attribute k is mastered where its normal trait reaches `difficulty[k]`. With it, the model is the
    higher-order one.
    """

    difficulty: tuple[float, ...]
    slope: tuple[float, ...] | None
    correlation: float
    between: float
    blocks: tuple[int, ...]
    hierarchy: tuple[tuple[int, int], ...]
    matrix: tuple[float, ...] = ()  # These are all K × K correlations, where they do not come from blocks.

    @property
    def log_odds(self) -> np.ndarray:
        """These are the log odds of mastery of each attribute, where the traits are normal."""
        return np.asarray(scipy.special.logit(scipy.special.ndtr(-np.array(self.difficulty))))


class ClassPopulation:
    """This is a distribution of profiles that lists the probability of each of the 2^K classes."""

    def __init__(self, pi: np.ndarray) -> None:
        self.pi = pi
        self._profiles = all_profiles(len(pi).bit_length() - 1)
        self._cumulative = np.cumsum(pi)

    @cached_property
    def moments(self) -> np.ndarray:
        """These are the chances of mastering both of two attributes. The diagonal holds the mastery rates."""
        return class_moments(self.pi)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the profiles of n persons."""
        classes = self._cumulative.searchsorted(rng.random(n) * self._cumulative[-1], side="right")
        return self._profiles.take(classes, axis=0)


class FactorPopulation:
    """This is a distribution of profiles that works from the factors, and so serves where 2^K is too large."""

    pi = None

    def __init__(self, traits: TraitModel) -> None:
        k = len(traits.difficulty)
        self._general_weights, self._block_weights, self._mastery = (_by_points if traits.matrix else _by_grid)(traits)
        ends = np.cumsum(traits.blocks)
        self._blocks = [slice(end - size, end) for size, end in zip(traits.blocks, ends, strict=True)]
        self._prerequisites = np.zeros((k, k), dtype=bool)
        for pair in traits.hierarchy:
            self._prerequisites[pair] = True

    def class_probabilities(self) -> np.ndarray:
        """Give the probability of each of the 2^K classes."""
        pi = np.zeros(2 ** self._mastery.shape[2])
        for weight, mastery in zip(self._general_weights, self._mastery, strict=True):
            joint = np.array([weight])
            for block in self._blocks:
                joint = np.outer(self._block_weights @ independent_classes(mastery[:, block]), joint).ravel()
            pi += joint
        pi *= permitted(all_profiles(self._mastery.shape[2]), self._prerequisites)
        return pi / pi.sum()

    @cached_property
    def _linked(self) -> tuple[np.ndarray, np.ndarray]:
        """These are the attributes that the hierarchy names, and their permitted patterns."""
        linked = np.flatnonzero((self._prerequisites | self._prerequisites.T).any(axis=0))
        if not len(linked):
            return linked, np.zeros((1, 0), dtype=np.uint8)
        patterns = all_profiles(len(linked))
        return linked, patterns[permitted(patterns, self._prerequisites[np.ix_(linked, linked)])]

    def _given(self, pattern: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """Condition on one pattern of the attributes that the hierarchy names.

        Give the joint chance of the pattern and each general node, the chances of each block's nodes given those two,
        and the chance of mastering each attribute given all three.
        """
        linked = self._linked[0]
        chance = np.ones_like(self._mastery)
        chance[..., linked] = np.where(pattern, self._mastery[..., linked], 1 - self._mastery[..., linked])
        joint, nodes = self._general_weights.copy(), []
        for block in self._blocks:
            weights = self._block_weights * chance[..., block].prod(axis=2) + 1e-300
            joint *= weights.sum(axis=1)
            nodes.append(weights / weights.sum(axis=1, keepdims=True))
        mastery = self._mastery.copy()
        mastery[..., linked] = pattern
        return joint, nodes, mastery

    @cached_property
    def _pattern_probabilities(self) -> np.ndarray:
        mass = np.array([self._given(pattern)[0].sum() for pattern in self._linked[1]])
        return mass / mass.sum()

    @cached_property
    def moments(self) -> np.ndarray:
        """These are the chances of mastering both of two attributes. The diagonal holds the mastery rates."""
        k = self._mastery.shape[2]
        total = np.zeros((k, k))
        for pattern, probability in zip(self._linked[1], self._pattern_probabilities, strict=True):
            joint, nodes, mastery = self._given(pattern)
            joint /= joint.sum()
            blocks = list(zip(self._blocks, nodes, strict=True))
            means = np.hstack([np.einsum("gb,gbk->gk", weights, mastery[..., block]) for block, weights in blocks])
            both = means.T * joint @ means
            for block, weights in blocks:
                inside = mastery[..., block].reshape(weights.size, -1)
                both[block, block] = inside.T * (joint[:, None] * weights).ravel() @ inside
            np.fill_diagonal(both, joint @ means)
            total += probability * both
        return total

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the profiles of n persons."""
        profiles = np.empty((n, self._mastery.shape[2]), dtype=np.uint8)
        patterns = rng.choice(len(self._linked[1]), n, p=self._pattern_probabilities)
        for index in np.unique(patterns):
            joint, nodes, mastery = self._given(self._linked[1][index])
            persons = np.flatnonzero(patterns == index)
            general = rng.choice(len(joint), len(persons), p=joint / joint.sum())
            for g in np.unique(general):
                rows = persons[general == g]
                for block, weights in zip(self._blocks, nodes, strict=True):
                    chance = mastery[g, rng.choice(weights.shape[1], len(rows), p=weights[g]), block]
                    profiles[rows, block] = rng.random(chance.shape) < chance
        return profiles


Population = ClassPopulation | FactorPopulation


@lru_cache(maxsize=8)
def population(traits: TraitModel) -> Population:
    """Give the distribution that these traits imply, with its classes listed if they are few enough."""
    factors = FactorPopulation(traits)
    if len(traits.difficulty) > MAX_ENUMERATED_ATTRIBUTES:
        return factors
    pi = factors.class_probabilities()
    pi.flags.writeable = False
    return ClassPopulation(pi)


def class_moments(pi: np.ndarray) -> np.ndarray:
    """Give the (..., K, K) chances of mastering both of two attributes, from (..., 2^K) class probabilities."""
    k = pi.shape[-1].bit_length() - 1
    # As a matrix over the two halves of the attributes, π needs no table with 2^K rows.
    low, high = (all_profiles(half).astype(np.float64) for half in (k // 2, k - k // 2))
    joint = pi.reshape(*pi.shape[:-1], len(high), len(low))
    across = high.T @ joint @ low
    among_low = low.T * joint.sum(axis=-2)[..., None, :] @ low
    among_high = high.T * joint.sum(axis=-1)[..., None, :] @ high
    return np.block([[among_low, across.swapaxes(-1, -2)], [across, among_high]])


def correlations(moments: np.ndarray) -> np.ndarray:
    """Give the Pearson correlations of the 0/1 attributes, for the pairs above the diagonal in row order."""
    a, b = np.triu_indices(moments.shape[-1], 1)
    rates = np.diagonal(moments, axis1=-2, axis2=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(rates * (1 - rates))
        return (moments[..., a, b] - rates[..., a] * rates[..., b]) / (spread[..., a] * spread[..., b])


def _by_grid(traits: TraitModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the weights of the general and of the block factor's nodes, and the K chances of mastery at each pair."""
    general, specific = _loadings(traits)
    difficulty = np.array(traits.difficulty)
    g, general_weights = normal_grid(general, len(difficulty))
    b, block_weights = normal_grid(specific, max(traits.blocks))
    if traits.slope is None:
        factors = general * g[:, None, None] + specific * b[None, :, None]
        mastery = scipy.special.ndtr(factors - difficulty / np.sqrt(1 - traits.correlation))
    else:
        mastery = scipy.special.expit(np.array(traits.slope) * (b[None, :, None] - difficulty))
    return general_weights, block_weights, mastery


def _by_points(traits: TraitModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give nodes over which traits with any correlations are integrated, with the K chances of mastery at each.

    The nodes are Sobol points, laid out as a square grid. The first two results are the weights along its two sides.
    """
    k = len(traits.difficulty)
    matrix = np.reshape(traits.matrix, (k, k))
    noise = 0.99 * np.linalg.eigvalsh(matrix)[0]
    points = scipy.stats.qmc.Sobol(k, scramble=False).random(_SIDE**2) + 0.5 / _SIDE**2
    shared = scipy.special.ndtri(points) @ np.linalg.cholesky(matrix - noise * np.eye(k)).T
    mastery, weights = scipy.special.ndtr((shared - traits.difficulty) / np.sqrt(noise)), np.full(_SIDE, 1 / _SIDE)
    return weights, weights, mastery.reshape(_SIDE, _SIDE, k)


def _loadings(traits: TraitModel) -> tuple[float, float]:
    """Give the slopes of an attribute on the general and on its block's factor, in units of its own noise."""
    if traits.slope is not None:
        return 0.0, max(map(abs, traits.slope))
    noise = 1 - traits.correlation
    return np.sqrt(traits.between / noise), np.sqrt((traits.correlation - traits.between) / noise)


def normal_grid(slope: float, n_attributes: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the nodes and weights of a standard normal factor, as fine as the narrowest integrand needs."""
    if slope == 0:
        return np.zeros(1), np.ones(1)
    step = 0.8 / np.sqrt(1 + slope**2 * n_attributes)
    half = int(_REACH / step) + 1
    nodes = step * np.arange(-half, half + 1)
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def independent_classes(mastery: np.ndarray) -> np.ndarray:
    """Give each row's 2^K class probabilities, from its K chances of mastering independent attributes."""
    classes = np.ones((len(mastery), 1))
    for chance in mastery.T[:, :, None]:
        classes = np.hstack([classes * (1 - chance), classes * chance])
    return classes
