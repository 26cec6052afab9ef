"""Run several chains until another seed would give the same results, or until going on would cost too much.

The chains start apart and run in rounds, each twice as long as the one before. After each round, their last two rounds
are pooled and judged (see `pooled_rounds`). Where they no longer drift but still disagree, they lie in different modes,
and longer chains would not help. Further batches of chains follow then, and all are pooled.

With very many persons, most of the burn-in is made on a subsample. Its posterior lies within a few of the whole
sample's standard deviations, and a short burn-in on everybody does the rest.

Any sampler can be run so. It needs a chain with the methods of `ResumableChain`, and then calls `sample_in_rounds`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from typing import NamedTuple, Protocol, Self

import numpy as np

from dcm.engines.counted_persons import thinned_rows
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick
from dcm.engines.sampling.markov_chain import Mean, Recorder, Snapshots, evenly_spaced
from dcm.engines.sampling.pooled_rounds import ChainRound, PooledRounds

LONG_SWEEP = 0.01  # seconds; with a longer sweep the data count as huge, and one chain keeps all threads busy
_MOST_SECONDS = 5.0  # this is compared with a forecast, so that no clock decides a result
_ALWAYS_AFFORDABLE = 2500  # a chain may always make so many iterations, unless the data are huge
_MOST_BATCHES = 6
_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_CELLS = 512, 64, 1e6  # these limit the draws that all chains keep in a round
_WATCHED_PERSONS = 4000
_SUBSAMPLE = 1 / 16  # of the persons
_WORTH_A_THREAD = 4e-4  # seconds; Python, which holds its lock, takes too much of a shorter call


class ResumableChain(Protocol):
    """What the rounds ask of a `MarkovChain`. `ProfileChain` is an example."""

    @property
    def path(self) -> np.ndarray:
        """The flat parameters after each iteration of the latest stretch, as rows."""

    def run(self, n: int, *recorders: Recorder) -> None:
        """Make n iterations, and show them to the recorders."""

    def masters(self) -> np.ndarray:
        """Return the (G, K) summed weights of each attribute's masters, after each iteration of the latest stretch."""

    def begin_summing_mastery(self) -> None:
        """From now on, add up each person's probability of mastery over the iterations."""

    def summed_mastery(self, persons: slice) -> np.ndarray:
        """Return these persons' probabilities of mastery, summed over the iterations since `begin_summing_mastery`."""

    def take_over(self, other: Self) -> None:
        """Go on from the parameters of a chain that has run on other persons."""

    def memory(self) -> list[np.ndarray]:
        """Return the whole state, from which a new chain can go on."""


# It is called as open_chain(problem, chain's number, tick, rng=..., memory=...), where the memory is None at first.
# It travels to Dask's workers, so it must be a class or a function of a module.
OpenChain = Callable[..., ResumableChain]


class Schedule(NamedTuple):
    """How many chains run, for how long, and what an iteration is expected to cost."""

    n_chains: int  # the number of chains in one batch
    burn_in: int
    first_round: int  # iterations after the burn-in
    has_fixed_length: bool  # if so, the first round is the only one
    iteration_seconds: float
    is_huge: bool  # whether a sweep takes LONG_SWEEP or more
    n_draws: int  # the number of draws that all chains together keep in a round
    makes_stretches: bool = False  # whether one compiled call makes many iterations
    subsample_burn_in: int = 0  # iterations on a subsample, before the burn-in


def draws_to_keep(n_parameters: int) -> int:
    """Return how many whole draws a fit keeps, which is fewer for a large model."""
    return int(np.clip(_DRAWN_CELLS / n_parameters, _FEWEST_DRAWS, _MOST_DRAWS))


def sample_in_rounds(
    problem: Problem, runner: Runner, schedule: Schedule, open_chain: OpenChain, item_places: np.ndarray
) -> PooledRounds:
    """Run chains in ever longer rounds until they settle or cost too much, and pool their last rounds.

    `item_places` are the places in a flat draw of the parameters that are judged beside the mastery rates.
    """
    if (schedule.makes_stretches or schedule.iteration_seconds > _WORTH_A_THREAD) and not schedule.is_huge:
        runner, problem = runner.on_threads(problem, schedule.n_chains)
    rounds_of_batch = partial(_rounds_of_batch, problem, runner, schedule, open_chain)
    affordable = _MOST_SECONDS / schedule.n_chains / schedule.iteration_seconds  # iterations of each chain
    longest = affordable if schedule.is_huge else max(affordable, _ALWAYS_AFFORDABLE)
    for number, rounds in enumerate(rounds_of_batch(0)):
        pooled = PooledRounds(problem, rounds, item_places)
        if pooled.is_settled or schedule.has_fixed_length:
            return pooled
        if number > 0 and not (pooled.drifts and 2 * pooled.iterations < longest):
            break
    for batch in range(1, min(int(affordable / pooled.iterations), _MOST_BATCHES)):
        more = next(islice(rounds_of_batch(batch), number, None))  # as long as the first batch's
        pooled = PooledRounds(problem, pooled.rounds + more, item_places)
        if pooled.is_settled:
            break
    return pooled


def _rounds_of_batch(
    problem: Problem, runner: Runner, schedule: Schedule, open_chain: OpenChain, batch: int
) -> Iterator[list[ChainRound]]:
    """Run a batch of chains one round further at a time, and yield each chain's last two rounds, joined."""
    earlier: list[ChainRound | None] = [None] * schedule.n_chains
    for number in count():
        run = partial(_run_round, problem, schedule, open_chain, runner.tick, number)
        latest = runner.spread(run, list(enumerate(earlier, batch * schedule.n_chains)))
        yield [own.after(before) for own, before in zip(latest, earlier, strict=True)]
        earlier = latest


def _run_round(
    problem: Problem,
    schedule: Schedule,
    open_chain: OpenChain,
    tick: Tick,
    number: int,
    task: tuple[int, ChainRound | None],
) -> ChainRound:
    """Run the round of this number for one chain. The task holds the chain's number and its previous round."""
    chain_number, before = task

    def report(status: str) -> None:
        tick(f"round {number + 1}, chain {chain_number + 1}, {status}")

    rng, memory = problem.rng(6, chain_number, number), before.memory if before else None
    chain = open_chain(problem, chain_number, report, rng=rng, memory=memory)
    if before is None:
        if schedule.subsample_burn_in:
            rows = thinned_rows(problem.responses, _SUBSAMPLE * problem.responses.n_persons, np.inf, problem.seed)
            ahead = open_chain(problem.of_rows(rows), chain_number, report, rng=rng, memory=None)
            ahead.run(schedule.subsample_burn_in)
            chain.take_over(ahead)
        chain.run(schedule.burn_in)
    length = schedule.first_round << number
    kept = evenly_spaced(length, min(max(schedule.n_draws // schedule.n_chains, 4), schedule.first_round))
    mean, draws = Mean(lambda: chain.path), Snapshots(lambda: chain.path, kept, np.float32)
    masters = Snapshots(chain.masters, kept)
    chain.begin_summing_mastery()
    chain.run(length, mean, draws, masters)
    mastery = chain.summed_mastery(slice(0, None, 1 + problem.responses.n_persons // _WATCHED_PERSONS)) / length
    iterations = (before.iterations if before else schedule.burn_in) + length
    return ChainRound(draws.values, masters.values, mean.value, mastery, chain.memory(), iterations)
