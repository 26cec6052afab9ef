"""Pool the rounds of several chains, and judge whether another seed would give the same results.

The chains have settled when all of these hold. SD is a posterior standard deviation, and the Monte Carlo error and the
drift are those of `convergence`. A root mean square is taken over the items' parameters, and another over the rates.

    root mean square of drift / SD                  ≤ 0.5
    root mean square of Monte Carlo error / SD      ≤ 0.3
    Monte Carlo error of a mastery rate             ≤ max(0.005, 0.15 SD), in at least three quarters of the groups
    share of calls that another seed would change   ≤ 0.03, for each attribute

Nothing here depends on how a chain moves, so it serves any sampler whose persons do or do not master attributes.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.engines.counted_persons import groups_of, measured, weights_of
from dcm.engines.problem import Problem
from dcm.engines.sampling.convergence import SplitChains
from dcm.messages import listing

_RATE_ERROR, _RATE_ERROR_IN_SDS = 0.005, 0.15
_ERROR_IN_SDS, _DRIFT_IN_SDS = 0.3, 0.5
_CALLS_THAT_DIFFER = 0.03
_UNSURE_GROUPS = 0.25


class ChainRound(NamedTuple):
    """This holds one chain's draws and means from one round of iterations, and the state from which it goes on."""

    draws: np.ndarray  # (D, flat parameters), float32
    masters: np.ndarray  # (D, G, K) the summed weights of the persons who had each attribute at those draws
    mean: np.ndarray  # the mean of the flat parameters over all iterations of the round
    mastery: np.ndarray  # (persons, K) the mean probabilities of mastery, for up to a few thousand persons
    memory: list[np.ndarray]  # the chain's state, from which the next round goes on
    iterations: int  # the chain's iterations in this round and all earlier ones, with the burn-in

    def after(self, earlier: "ChainRound | None") -> "ChainRound":
        """Join a chain's latest round of iterations to its `earlier` one, if there is one.

        The earlier round was half as long, so every second draw of it is kept, and it has half the weight in the means.
        """
        if earlier is None:
            return self
        return self._replace(
            draws=np.concatenate([earlier.draws[1::2], self.draws]),
            masters=np.concatenate([earlier.masters[1::2], self.masters]),
            mean=(earlier.mean + 2 * self.mean) / 3,
            mastery=(earlier.mastery + 2 * self.mastery) / 3,
            memory=[],
        )


class _Precision(NamedTuple):
    """The posterior standard deviation, Monte Carlo error and drift of each of several quantities."""

    sd: np.ndarray
    error: np.ndarray
    drift: np.ndarray

    @staticmethod
    def of(draws: np.ndarray) -> "_Precision":
        split = SplitChains(draws)
        return _Precision(draws.std(axis=(0, 1), dtype=float) + 1e-6, split.monte_carlo_error(), split.drift())


class PooledRounds:
    """The rounds of all chains together, and the verdict on them.

    `item_places` are the places of the items' parameters in a flat draw.

    Attributes
    ----------
    draws : array of shape (chains, D, flat parameters)
    rates : array of shape (chains, D, G, K)
        Draws of the population's mastery rates, given how many persons of the sample were masters.
    drifts : bool
        Whether the chains are still moving in a common direction, so that longer ones would help.
    unsure : array of shape (K,)
        Whether another seed would give other rates or calls for each attribute.
    is_settled : bool
        Whether all the conditions at the top of this module hold.
    """

    def __init__(self, problem: Problem, rounds: list[ChainRound], item_places: np.ndarray) -> None:
        self.rounds, self._attributes = rounds, problem.model.q.attributes
        self.draws, self.rates = np.array([own.draws for own in rounds]), _drawn_rates(problem, rounds)
        is_measured = measured(problem.responses, problem.model.q).any(axis=0)  # the others can never settle
        rates, items = _Precision.of(self.rates * is_measured), _Precision.of(self.draws[:, :, item_places])
        self.drifts = any(np.mean((own.drift / own.sd) ** 2) > _DRIFT_IN_SDS**2 for own in (rates, items))
        is_noisy = any(np.mean((own.error / own.sd) ** 2) > _ERROR_IN_SDS**2 for own in (rates, items))
        is_imprecise = rates.error > np.maximum(_RATE_ERROR, _RATE_ERROR_IN_SDS * rates.sd)
        self.unsure = is_imprecise.mean(axis=0) > _UNSURE_GROUPS
        calls = _calls_that_differ(rounds) * is_measured
        if self.unsure.any() or calls.max() > _CALLS_THAT_DIFFER:
            self.unsure |= calls > _CALLS_THAT_DIFFER / 2  # where there are modes, some may not have been seen
        self.is_settled = not (self.drifts or is_noisy or self.unsure.any())

    @property
    def iterations(self) -> int:
        """The number of iterations that each chain has made."""
        return self.rounds[0].iterations

    def mirror(self, signs: np.ndarray) -> None:
        """Multiply each chain's draws and mean by its row of `signs`, which must leave the model as it is."""
        self.draws *= signs[:, None]
        self.rounds = [own._replace(mean=own.mean * row) for own, row in zip(self.rounds, signs, strict=True)]

    def mean(self) -> np.ndarray:
        """Return the posterior mean of the flat parameters, over every pooled iteration of every chain."""
        return np.mean([own.mean for own in self.rounds], axis=0)

    def thinned_draws(self, wanted: int) -> np.ndarray:
        """Return at least `wanted` draws if there are so many, chain by chain, with shape (draws, flat parameters)."""
        n_chains, n_draws = self.draws.shape[:2]
        return np.concatenate(self.draws[:, :: max(n_chains * n_draws // wanted, 1)])

    def notes(self, has_fixed_length: bool) -> list[str]:
        """Return sentences for the user on where the chains still disagree. The list is empty if they have settled.

        `has_fixed_length` says that the user chose the chains' length, so that a longer run is worth advising.
        """
        if self.is_settled:
            return []
        if not self.unsure.any():
            return ["The chains had not settled, so another seed would give other estimates. Raise kept."]
        names = listing(np.array(self._attributes)[self.unsure], most=len(self.unsure))
        effect = "the chains disagree there, and are pooled. Another seed would give other rates or calls."
        if has_fixed_length:
            return [f"This run leaves {names} undetermined: {effect} Raise kept, or leave it out."]
        return [f"The data leave {names} undetermined: {effect}"]


def _drawn_rates(problem: Problem, rounds: list[ChainRound]) -> np.ndarray:
    """Draw each rate from Beta(masters + 1/2, others + 1/2), its posterior under Jeffreys' prior."""
    responses, masters = problem.responses, np.array([own.masters for own in rounds])
    sizes = np.bincount(groups_of(responses), weights_of(responses))[:, None]
    return problem.rng(7).beta(masters + 0.5, np.maximum(sizes - masters, 0) + 0.5)


def _calls_that_differ(rounds: list[ChainRound]) -> np.ndarray:
    """Estimate for each attribute the share of persons whom two runs from different seeds would call differently."""
    mastery = np.array([own.mastery for own in rounds], dtype=float)
    error = mastery.std(axis=0, ddof=min(len(mastery) - 1, 1)) / np.sqrt(len(mastery))
    above = scipy.special.ndtr((mastery.mean(axis=0) - 0.5) / (error + 1e-9))
    return (2 * above * (1 - above)).mean(axis=0)
