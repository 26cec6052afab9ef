"""The default: the posterior of all parameters, under priors that are learnt from the test itself.

Items share priors for their easiness, discrimination and shape (item_priors), and the profiles' distribution
is shrunk toward one trait (structure/shrunk, or the `combined` regressions). Chains start apart and run in rounds, each
twice as long as the last, until another seed would give the same rates and calls. Their last two rounds are pooled.
Where they no longer drift but still disagree, more batches of chains follow, since no chain sees another's mode.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data import Responses
from dcm.engines.counted_persons import groups_of, kish_factor, measured, members_by_group, weights_of
from dcm.engines.posterior.mastery import MOST_ATTRIBUTES_FOR_EXACT_DRAWS
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.convergence import drift
from dcm.engines.sampling.markov_chain import estimates
from dcm.engines.sampling.sampler import Sampler
from dcm.engines.solution import Solution, traced
from dcm.estimators.base import BurnIn, Chains, Estimator, Kept, Size
from dcm.estimators.search import Search, em_is_affordable
from dcm.messages import listing
from dcm.model.model import Model
from dcm.model.population import Population

_MOST_SATURATED = 5  # attributes
_MANY_LINKS = 1000
_WORK = 2.8e7  # persons × items × iterations that a chain's first round is worth
_SHORTEST_ROUND, _LONGEST_FIRST_ROUND = 128, 512
_MOST_SECONDS = 5.0  # by a forecast, so that no clock decides a result
_ALWAYS_AFFORDABLE, _MOST_BATCHES = 2500, 6  # iterations of a chain, short of huge data
_DRAWS, _DRAWN_CELLS, _FEWEST_DRAWS = 512, 1e6, 64  # of a round, over all chains
_WATCHED_PERSONS = 4000
_LONG_SWEEP = 0.01  # seconds; such chains are large, and each can keep all threads busy
_WORTH_A_THREAD = 4e-4  # seconds; of a shorter iteration, Python takes too much

# Settled: the most that Monte Carlo errors and a common drift may be, also in posterior standard deviations.
_RATE_ERROR, _RATE_ERROR_IN_SDS = 0.005, 0.15
_ERROR_IN_SDS, _DRIFT_IN_SDS = 0.3, 0.5  # as root mean squares over the items, and over the rates
_CALLS_THAT_DIFFER = 0.03


class _Round(NamedTuple):
    """What one chain did in one round."""

    draws: np.ndarray  # (D, flat parameters)
    masters: np.ndarray  # (D, G, K) their weight among the persons
    mean: np.ndarray  # of all its iterations
    mastery: np.ndarray  # (watched persons, K)
    memory: list[np.ndarray]  # from which the next round goes on
    iterations: int  # so far


class Bayes(Estimator):
    """`kept`, if given, fixes the length of the run."""

    name = "bayes"
    takes_covariates = True
    learns_priors = True

    burn_in: BurnIn | None = None
    kept: Kept | None = None
    chains: Chains | None = None

    def structure_for(self, size: Size) -> str:
        if size.k <= _MOST_SATURATED:
            return "saturated"
        # In a log few persons show both of two attributes, so many links would cost most of the time and add nothing.
        return "higher_order" if size.n_logged and size.k**2 / 2 > max(size.n, _MANY_LINKS) else "combined"

    def resolved(self, size: Size) -> Estimator:
        return super().resolved(size).changed(chains=self.chains or (4 if size.sweep_seconds < _LONG_SWEEP else 2))

    def maximiser(self, size: Size) -> Estimator | None:
        """Its structure is chosen by all persons together, so that fits with and without groups are nested."""
        if not em_is_affordable(size):
            return None
        return self.as_method(Search, burn_in=None, kept=None).resolved(size._replace(n_groups=1))

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        """One short chain from the estimates, whose noise averages out over the refits."""
        short = self.changed(chains=1, burn_in=_SHORTEST_ROUND, kept=_LONGEST_FIRST_ROUND)
        again = short.run(replace(problem, first=solution.parameters), Runner())
        assert again.trace is not None
        return replace(again, converged=drift(again.trace[0]) < 1)

    def has_posterior(self, weighted: bool) -> bool:
        return True

    def prior_notes(self, model: Model) -> list[str]:
        learnt = "The items share priors, learnt from this test, for their easiness, discrimination and shape."
        return [learnt] * bool(model.items.learnt.any()) + super().prior_notes(model)

    def stopping(self) -> str:
        return "in each chain"

    def seconds(self, size: Size) -> float:
        burn_in, first = self._first_round(size)
        return (self.chains or 4) * (burn_in + (self.kept or 3 * first)) * _iteration_seconds(size)

    def _first_round(self, size: Size) -> tuple[int, int]:
        """The lengths of its burn-in and of its kept part."""
        first = int(np.clip(_WORK / max(size.cells, 1), _SHORTEST_ROUND, _LONGEST_FIRST_ROUND))
        return max(first // 2, _SHORTEST_ROUND) if self.burn_in is None else self.burn_in, self.kept or first

    def _rounds(self, problem: Problem, runner: Runner, batch: int, n_draws: int) -> Iterator[list[_Round]]:
        """A batch of chains after each further round."""
        n_chains, size = self.chains or 1, Size.of(problem.model.q, problem.responses)
        burn_in, first = self._first_round(size)
        if _iteration_seconds(size) > _WORTH_A_THREAD and size.sweep_seconds < _LONG_SWEEP:
            runner, problem = runner.on_threads(problem, n_chains)
        last: list[_Round | None] = [None] * n_chains
        for number in count():
            draws = min(max(n_draws // n_chains, 4), first)
            walk = partial(_walk, problem, number, burn_in * (number == 0), first << number, draws, runner.tick)
            rounds = runner.spread(walk, list(enumerate(last, batch * n_chains)))
            yield [_joined(*pair) for pair in zip(last, rounds, strict=True)]
            last = rounds

    def run(self, problem: Problem, runner: Runner) -> Solution:
        problem, size = (
            replace(problem, responses=_at_effective_size(problem.responses)),
            Size.of(problem.model.q, problem.responses),
        )
        n_draws = int(np.clip(_DRAWN_CELLS / len(problem.start(0).flat()), _FEWEST_DRAWS, _DRAWS))
        affordable = _MOST_SECONDS / (self.chains or 1) / _iteration_seconds(size)  # iterations of each chain
        for number, chains in enumerate(self._rounds(problem, runner, 0, n_draws)):
            pooled, length = _Pooled(problem, chains), chains[0].iterations
            can_go_on = 2 * length < max(affordable, _ALWAYS_AFFORDABLE * (size.sweep_seconds < _LONG_SWEEP))
            if pooled.is_settled or self.kept or (number and not (pooled.drifts and can_go_on)):
                break
        for batch in range(1, 0 if self.kept else min(int(affordable / length), _MOST_BATCHES)):
            if not pooled.is_settled:
                more = next(islice(self._rounds(problem, runner, batch, n_draws), number, None))
                pooled = _Pooled(problem, pooled.chains + more)
        return pooled.solution(n_draws, is_short=bool(self.kept))


def _iteration_seconds(size: Size) -> float:
    return size.sweep_seconds + 1e-6 * size.n_items + 4e-6 * size.k * size.n_groups


def _at_effective_size(responses: Responses) -> Responses:
    """Unequal weights are worth fewer persons. At that size the posterior is as wide as it should be."""
    if responses.weights is None:
        return responses
    factors = np.array([kish_factor(responses.weights[own]) for own in members_by_group(responses)])
    return replace(responses, weights=responses.weights / factors[groups_of(responses)])


def _walk(
    problem: Problem, number: int, burn_in: int, length: int, n_draws: int, tick: Tick, task: tuple[int, _Round | None]
) -> _Round:
    (chain, before), model = task, problem.model
    theta = problem.start(chain).flat() if before is None else before.memory[0].copy()
    vectors = [theta, theta.copy()]
    views = [model.unflatten(vector) for vector in vectors]
    memory = before.memory[1:] if before else []
    sampler = Sampler(model, problem.responses, views[0], problem.rng(6, chain, number), problem.threads, memory)
    sums, total = sampler.new_sums(), np.zeros(len(theta))
    draws: list[np.ndarray] = []
    masters = []
    for i in range(-burn_in, length):
        if i == 0:
            sums[:] = total[:] = 0
        sampler.draw(views[0], views[1], sums)
        vectors, views = vectors[::-1], views[::-1]
        total += vectors[0]
        if i >= 0 and (i + 1) * n_draws // length > len(draws):
            draws.append(vectors[0].astype(np.float32))
            masters.append(sampler.masters())
        if i % 8 == 0:
            tick(f"round {number + 1}, chain {chain + 1}, iteration {burn_in + i}")
    watched = sampler.by_person(sums)[:: 1 + problem.responses.n_persons // _WATCHED_PERSONS] / length
    memory, iterations = [vectors[0], *sampler.memory()], (before.iterations if before else burn_in) + length
    return _Round(np.array(draws), np.array(masters), total / length, watched, memory, iterations)


def _joined(earlier: _Round | None, later: _Round) -> _Round:
    """The later round was twice as long."""
    if earlier is None:
        return later
    draws, masters = (np.concatenate([a[1::2], b]) for a, b in zip(earlier[:2], later[:2], strict=True))
    mean, mastery = ((a + 2 * b) / 3 for a, b in zip(earlier[2:4], later[2:4], strict=True))
    return _Round(draws, masters, mean, mastery, [], later.iterations)


def _spreads(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of (chains, D, ...) draws: their SD, their mean's Monte Carlo error, and its change between the halves."""
    halves = np.array([half.mean(axis=1, dtype=float) for half in np.array_split(draws, 2, axis=1)])
    error = halves.std(axis=(0, 1), ddof=1) / np.sqrt(2 * len(draws))
    return draws.std(axis=(0, 1), dtype=float) + 1e-6, error, np.subtract(*halves.mean(axis=1))


class _Pooled:
    """All chains together, and what they leave undetermined."""

    def __init__(self, problem: Problem, chains: list[_Round]) -> None:
        self.problem, self.model, self.chains = problem, problem.model, chains
        self.draws = np.array([chain.draws for chain in chains])
        self.rates, calls = self._sampled_rates(), self._calls_that_differ()
        asked = measured(problem.responses, self.model.q).any(axis=0)  # not at every occasion
        calls *= asked
        spreads = _spreads(self.rates * asked), _spreads(self.draws[:, :, np.flatnonzero(self.model.items.counted)])
        self.drifts = max(np.mean((change / sd) ** 2) for sd, _, change in spreads) > _DRIFT_IN_SDS**2
        is_noisy = max(np.mean((error / sd) ** 2) for sd, error, _ in spreads) > _ERROR_IN_SDS**2
        sd, error, _ = spreads[0]
        self.unsure = (error > np.maximum(_RATE_ERROR, _RATE_ERROR_IN_SDS * sd)).mean(axis=0) > 0.25  # of the groups
        if self.unsure.any() or calls.max() > _CALLS_THAT_DIFFER:
            self.unsure |= calls > _CALLS_THAT_DIFFER / 2  # where there are modes, some may not have been seen
        self.is_settled = not (self.drifts or is_noisy or self.unsure.any())

    def _sampled_rates(self) -> np.ndarray:
        """(chains, D, G, K) draws of the population's rates, given how many of the sample were masters."""
        responses, masters = self.problem.responses, np.array([chain.masters for chain in self.chains])
        sizes = np.bincount(groups_of(responses), weights_of(responses))[:, None]
        return self.problem.rng(7).beta(masters + 0.5, np.maximum(sizes - masters, 0) + 0.5)

    def _calls_that_differ(self) -> np.ndarray:
        """(K,) the share of persons whom a run from another seed is expected to call otherwise."""
        mastery = np.array([chain.mastery for chain in self.chains], dtype=float)
        error = mastery.std(axis=0, ddof=min(len(mastery) - 1, 1)) / np.sqrt(len(mastery))
        above = scipy.special.ndtr((mastery.mean(axis=0) - 0.5) / (error + 1e-9))
        return (2 * above * (1 - above)).mean(axis=0)

    def solution(self, n_draws: int, is_short: bool) -> Solution:
        kept = self.draws[:, :: max(self.draws.shape[0] * self.draws.shape[1] // n_draws, 1)]
        model, notes, draws = self.model, [], np.concatenate(kept)
        if self.unsure.any():
            names = listing(np.array(model.q.attributes)[self.unsure], most=len(self.unsure))
            notes.append(
                f"{'This run leaves' if is_short else 'The data leave'} {names} undetermined: "
                "the chains disagree there, and are pooled. Another seed would give other rates or calls."
                + " Raise kept, or leave it out."
                * is_short
            )
        elif not self.is_settled:
            notes.append("The chains had not settled, so another seed would give other estimates. Raise kept.")
        mean = np.mean([chain.mean for chain in self.chains], axis=0)
        solution = Solution(estimates(model, mean), not notes, self.chains[0].iterations, notes=notes, draws=draws)
        solution.trace, solution.rates = self.draws[:, :, traced(model)], np.concatenate(self.rates)
        if model.q.n_attributes <= MOST_ATTRIBUTES_FOR_EXACT_DRAWS and model.covariates is None:
            solution.rates = Population(model, solution.points(model), listed=True).rates_by_point()
        return solution
