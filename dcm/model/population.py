"""This module gives the distribution of profiles that a fitted model implies for each group, and summaries of it.

Over the D draws θ_d of a posterior it is their mixture, π(α) = Σ_d π(α | θ_d) / D. Where K is small, all profiles are
listed with their probabilities. Otherwise a seeded sample of profiles stands for them.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcm.data import all_profiles, permitted
from dcm.model.made_up_points import covariance_of
from dcm.model.model import Model
from dcm.model.parameters import Parameters

SIMULATED_PERSONS = 50_000
_LISTING_COST = 3e8  # This much may be spent on listing classes, in the units of `Structure.cost`.


class Profiles(NamedTuple):
    """This holds some attribute profiles, each with its share of a population."""

    rows: np.ndarray  # The shape is (R, K), and the values are 0 and 1.
    shares: np.ndarray  # The shape is (R,).


def spaced(points: Sequence[Parameters], most: float) -> Sequence[Parameters]:
    """Thin the draws of a posterior to at most so many, which are evenly spaced and so come from all chains."""
    if most >= len(points):
        return points
    return [points[int((i + 0.5) * len(points) / int(most))] for i in range(int(most))]


class Population:
    """A population is the distribution of mastery profiles that a fitted model implies for each of G groups.

    `points` are the model's estimates alone, or the draws of its posterior. Under `listed`, all 2^K classes are gone
    through. Otherwise `n` profiles are drawn for each group, from `seed`. A sampler may give its own (draws, G, K)
    mastery rates as `rate_draws`, which are then used for `rates()`.
    """

    def __init__(
        self,
        model: Model,
        points: Sequence[Parameters],
        listed: bool,
        seed: int = 0,
        n: int = SIMULATED_PERSONS,
        rate_draws: np.ndarray | None = None,
    ) -> None:
        self.model, self.points, self.listed, self.seed, self.n = model, points, listed, seed, n
        self._rate_draws = rate_draws

    @cached_property
    def pi(self) -> np.ndarray | None:
        """These are the groups' class probabilities as (groups, 2^K), or None where profiles are only sampled."""
        if not self.listed:
            return None
        points = spaced(self.points, max(_LISTING_COST / self.model.listing_cost, 16))
        return np.asarray(sum(map(self.model.class_probabilities, points))) / len(points)

    @cached_property
    def groups(self) -> list[Profiles]:
        """These are each group's profiles with their shares: all that are permitted, or else a random sample."""
        structure = self.model.structure
        if self.pi is not None:
            profiles = all_profiles(structure.k)
            allowed = permitted(profiles, structure.prerequisites)
            return [Profiles(profiles[allowed], pi[allowed]) for pi in self.pi]
        points, rng = spaced(self.points, 50), np.random.default_rng((self.seed, 3))
        each = self.n // len(points)
        shares, groups = np.full(each * len(points), 1 / (each * len(points))), []
        for g in range(self.model.n_groups):
            drawn = [self.model.structure_of(g).draw_profiles(point.attributes[g], each, rng) for point in points]
            groups.append(Profiles(np.stack(drawn, axis=1).reshape(len(shares), -1), shares))
        return groups

    def rates(self) -> np.ndarray:
        """Give the (G, K) share of each group that masters each attribute."""
        if self._rate_draws is not None:
            return self._rate_draws.mean(axis=0)
        return np.array([shares @ rows for rows, shares in self.groups])

    def rates_by_point(self) -> np.ndarray:
        """Give the groups' exact mastery rates under each draw of the parameters, as (draws, G, K)."""
        pi = np.array([self.model.class_probabilities(point) for point in self.points])
        return pi @ all_profiles(self.model.structure.k)

    def correlations(self) -> np.ndarray:
        """Give each group's (K, K) correlations between the attributes, taken as 0 and 1."""
        return np.array([correlations(*profiles) for profiles in self.groups])

    def commonest(self, group: int, n: int) -> Profiles:
        """Give the n most frequent profiles of a group, in falling order of their shares."""
        rows, shares = self.groups[group]
        if not self.listed:
            keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
            _, first, counts = np.unique(keys, return_index=True, return_counts=True)
            rows, shares = rows[first], counts / len(keys)
        top = np.argsort(-shares, kind="stable")[:n]
        return Profiles(rows[top], shares[top])


def correlations(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give the (K, K) correlations between the attributes, in a population of these profiles with these shares."""
    covariance = covariance_of(rows, shares)
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    result = covariance / np.outer(spread, spread)
    np.fill_diagonal(result, 1)
    return result
