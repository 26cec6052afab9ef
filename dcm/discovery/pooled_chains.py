"""Learn Q for a given number of attributes, by running a chain from each of several starts.

Chains that do not predict the answers clearly worse than the best one are pooled, after their attributes have been
matched to the best chain's.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data import Responses
from dcm.discovery.factor_starts import Factors
from dcm.discovery.q_chain import Draws, QChain, RowPrior
from dcm.engines.runner import Runner

_WORSE_START = 3.0  # a chain is not pooled if it is so many standard errors behind the best
_SMALL = 1e6  # persons × entries of Q, up to which a third start is affordable


class Settings(NamedTuple):
    """The user's options for learning Q."""

    most: int = 4  # no item gets more attributes than this
    starts: int | None = None
    burn_in: int = 80
    kept: int = 80
    seed: int = 0
    threads: int = 1


class PooledStarts(NamedTuple):
    """The merged draws of the chains that learnt Q at one number of attributes.

    `starts` counts the chains that were run, and `pooled` those that predicted well enough to be merged.
    """

    draws: Draws
    starts: int
    pooled: int
    disagreement: float  # the share of rows with an entry that one pooled chain is sure of, and another denies


@dataclass(frozen=True)
class Learner:
    """A sample and the settings with which Q is learnt from it.

    `responses` must have been prepared for sampling by `for_chains`. `fixed` (J, K) holds 0 or 1 for an entry of Q that
    is known, and NaN for one that is to be learnt.
    """

    responses: Responses
    factors: Factors
    settings: Settings
    runner: Runner
    fixed: np.ndarray | None = None

    def at(self, ks: list[int]) -> dict[int, PooledStarts]:
        """Learn Q at each of the numbers of attributes `ks`, running all their chains as one list of parallel tasks."""
        tasks = [(k, number) for k in ks for number in range(self._n_starts(k))]
        settings = self.settings if self.runner.at_once == 1 else self.settings._replace(threads=1)
        self.runner.tick(f"K = {', '.join(map(str, ks))}")
        starts = [(number, *self._start(k, number)) for k, number in tasks]
        chains = self.runner.spread(partial(_run, self.responses, settings), starts)
        return {k: _pool([c for c, task in zip(chains, tasks, strict=True) if task[0] == k], self._held(k)) for k in ks}

    def _n_starts(self, k: int) -> int:
        return self.settings.starts or (3 if self.responses.answers.size * k <= _SMALL else 2)

    def _held(self, k: int) -> np.ndarray:
        """Return the (J, k) entries of Q that the user has fixed, with NaN for those that are to be learnt."""
        return np.full((self.responses.shape[1], k), np.nan) if self.fixed is None else self.fixed

    def _start(self, k: int, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the first Q of the chain with this number, and two masks.

        One mask marks the entries to be learnt. The other marks the items whose answers set the persons' first
        profiles, and is None where all items do.
        """
        rng = np.random.default_rng((self.settings.seed, k, number)) if number else None
        start, held = self.factors.start(k, self.settings.most, rng), self._held(k)
        free = np.isnan(held)
        if free.all():
            return start, free, None
        start = np.where(free, start[:, matching(start, np.where(free, 0.5, held))], held).astype(np.uint8)
        for j in np.flatnonzero(start.sum(axis=1) > self.settings.most):
            start[j] &= ~free[j]
        for j in np.flatnonzero(~start.any(axis=1)):
            start[j, free[j].argmax()] = 1
        anchored = (held == 1).any(axis=0).all() and number % 2 == 0
        return start, free, (held == 1).any(axis=1) if anchored else None


def _run(
    responses: Responses, settings: Settings, task: tuple[int, np.ndarray, np.ndarray, np.ndarray | None]
) -> Draws:
    """Run one chain that learns Q from the starting Q in `task`, and return its draws after the burn-in."""
    number, start, free, trusted = task
    rng = np.random.default_rng((settings.seed, start.shape[1], number, 1))
    chain = QChain(responses, start, RowPrior(free, settings.most), rng, settings.threads, trusted)
    chain.settle(settings.burn_in)
    return chain.keep(settings.kept)


def matching(entries: np.ndarray, target: np.ndarray, barred: np.ndarray | None = None) -> np.ndarray:
    """Find for each column of `target` the column of `entries` that makes the two agree best, or −1 if none is left.

    Both have a row for each item and hold 0 and 1, or probabilities. `barred` marks the pairs that may not be matched,
    with a row for each column of `target`.
    """
    agreement = (target - 0.5).T @ (entries - 0.5) + (0 if barred is None else -len(target) * barred)
    columns, (own, other) = np.full(target.shape[1], -1), scipy.optimize.linear_sum_assignment(-agreement)
    columns[own] = other
    return columns


def gap(better: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Return by how much one model's summed log-probability exceeds another's, and the standard error of that.

    Both arrays hold a predictive log-probability for each person.
    """
    differences = better - other
    return float(differences.sum()), float(differences.std() * np.sqrt(len(differences)))


def is_clearly_worse(scores: np.ndarray, best: np.ndarray, errors: float) -> bool:
    """Return whether a model predicts worse than the best one by more than `errors` standard errors.

    `scores` and `best` hold each person's predictive log-probability under the two models.
    """
    difference, error = gap(best, scores)
    return difference > errors * error


def _pool(chains: list[Draws], held: np.ndarray) -> PooledStarts:
    """Merge the draws of those chains that predict the answers about as well as the best chain.

    Each chain's attributes are first matched to the best one's. Two may change places only if the user fixed the same
    entries of Q for both, which `held` gives.
    """
    best, stated = max(chains, key=lambda chain: chain.scores.sum()), np.nan_to_num(held, nan=2)
    kinds = np.unique(stated, axis=1, return_inverse=True)[1].ravel()
    good = [
        chain.reordered(matching(chain.probabilities, best.probabilities, kinds != kinds[:, None]))
        for chain in chains
        if not is_clearly_worse(chain.scores, best.scores, _WORSE_START)
    ]
    entries, *others = zip(*good, strict=True)
    draws = Draws(np.concatenate(entries), *(np.mean(own, axis=0) for own in others))
    apart = np.ptp([chain.probabilities for chain in good], axis=0).max(axis=1) > 0.8
    return PooledStarts(draws, len(chains), len(good), float(apart.mean()))
