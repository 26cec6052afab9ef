"""A Markov chain over the persons' profiles α and the parameters θ, which can also move by stochastic approximation.

One iteration makes M draws at the present θ, and moves toward their mean by a gain γ (Liu, 2022):

    α⁽ᵐ⁾ ~ p(α | answers, θ),    θ⁽ᵐ⁾ ~ p(θ | answers, α⁽ᵐ⁾),    θ ← θ + γ (mean of θ⁽ᵐ⁾ − θ)

With M = 1 and γ = 1 this is an ordinary sampler of the posterior.
"""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Tick, no_tick
from dcm.engines.sampling.convergence import has_settled
from dcm.engines.sampling.markov_chain import MarkovChain, Mean, Snapshots
from dcm.engines.sampling.sampler import EVERYONE, NO_MASTERY, Sampler, Stretch
from dcm.engines.solution import Solution, traced
from dcm.model.model import Model
from dcm.model.parameters import Parameters

_MOST_TRACE_CELLS = 4_000_000  # iterations × parameters
_MOST_EXTENSIONS = 4
_ADAPTING_SWEEPS = 16
_PATH_CELLS = 1 << 15  # iterations × parameters of one compiled call, whose draws then stay in the CPU's cache
_LONGEST_PATH = 128  # iterations, so that Ctrl-C and reports of progress get their turn


def estimates(model: Model, mean: np.ndarray) -> Parameters:
    """Turn a flat mean of draws into parameters that satisfy the constraints of the model's items."""
    parameters = model.unflatten(mean)
    model.items.project(parameters.eta)
    return parameters


class ProfileChain(MarkovChain):
    """A chain for a problem with binary attributes.

    It begins at the problem's start of this `number`, and its random numbers depend on that number too. `draws` is M.
    If `gains` is set, it yields γ for each further iteration. With the `memory` of an earlier chain it goes on where
    that stopped, and then needs a new `rng`.
    """

    replaces_draw: ClassVar[bool] = False  # a subclass with its own `draw` cannot use the compiled loop

    def __init__(
        self,
        problem: Problem,
        number: int = 0,
        tick: Tick = no_tick,
        *,
        draws: int = 1,
        rng: np.random.Generator | None = None,
        memory: list[np.ndarray] | None = None,
    ) -> None:
        super().__init__(tick)
        self.model, self.draws = problem.model, draws
        self.gains: Iterator[float] | None = None
        start = problem.start(number).flat() if memory is None else memory[0]
        # Each flat vector has a view of itself as Parameters. A draw writes into the mean, or into the spare one.
        self.theta, self._mean, self._spare = vectors = [start.copy() for _ in range(3)]
        self._at, self._mean_view, self._spare_view = map(self.model.unflatten, vectors)
        rng, memory = rng or problem.rng(1, number), memory[1:] if memory else None
        self.sampler = Sampler(self.model, problem.responses, self._at, rng, problem.threads, memory)
        self._traced, self._mastery_sums = traced(self.model), NO_MASTERY
        self._stretch: Stretch | None = None  # It is None unless the latest stretch was one compiled call.

    def draw(self, at: Parameters, out: Parameters) -> None:
        """Move the profiles at the parameters `at`, and write new parameters into `out`. Subclasses replace this."""
        self.sampler.draw(at, out, self._mastery_sums)

    def iterate(self) -> None:
        self.draw(self._at, self._mean_view)
        if self.draws > 1:
            for _ in range(self.draws - 1):
                self.draw(self._at, self._spare_view)
                self._mean += self._spare
            self._mean /= self.draws
        if self.gains is None or (gain := next(self.gains)) == 1:  # an exchange saves copying
            self.theta, self._mean, self._at, self._mean_view = self._mean, self.theta, self._mean_view, self._at
        else:
            self.theta += gain * (self._mean - self.theta)

    def advance(self, most: int) -> int:
        """Make many iterations in one compiled call where the sampler can, and else one."""
        n, self._stretch = min(most, _PATH_CELLS // len(self.theta), _LONGEST_PATH), None
        if n > 1 and self.gains is None and not self.replaces_draw:
            self._stretch = self.sampler.draw_path(self.theta, n, self.draws, self._mastery_sums)
        if self._stretch is None:
            return super().advance(most)
        self.theta[:] = self._stretch.path[-1]
        return n

    @property
    def path(self) -> np.ndarray:
        """The flat parameters after each iteration of the latest stretch, as rows."""
        return self.theta[None] if self._stretch is None else self._stretch.path

    def memory(self) -> list[np.ndarray]:
        """Return the whole state, from which another chain can go on, also in another process."""
        return [self.theta, *self.sampler.memory()]

    def take_over(self, other: "ProfileChain") -> None:
        """Go on from the parameters of a chain that ran on other persons, and let the profiles adapt to them."""
        self.theta[:] = other.theta
        for own, theirs in zip(self.sampler.parameter_memory(), other.sampler.parameter_memory(), strict=True):
            own[...] = theirs
        self.sampler.sweep(self._at, _ADAPTING_SWEEPS)

    def masters(self) -> np.ndarray:
        """Return the (G, K) summed weights of each attribute's masters, after each iteration of the latest stretch."""
        return self.sampler.masters()[None] if self._stretch is None else self._stretch.masters

    def begin_summing_mastery(self) -> None:
        """From now on, add up each person's conditional probability of mastery over the iterations."""
        self._mastery_sums = self.sampler.new_sums()

    def summed_mastery(self, persons: slice = EVERYONE) -> np.ndarray:
        """Return these persons' probabilities of mastery, summed over the iterations since `begin_summing_mastery`."""
        return self.sampler.by_person(self._mastery_sums, persons)

    def thinning(self, n: int) -> int:
        """Return the least distance between traced iterations at which the trace of n iterations stays small."""
        return -(-n * len(self._traced) // _MOST_TRACE_CELLS)

    def new_trace(self, n: int, thin: int = 1) -> Snapshots:
        """Return a recorder of the traced parameters at every `thin`-th of n iterations."""
        return Snapshots(lambda: self.path.take(self._traced, axis=1), range(0, n, thin), np.float32)


class Average(NamedTuple):
    """This is a chain's mean after its burn-in, with its trace and whether it has stopped drifting."""

    mean: np.ndarray  # the mean of the flat parameters over the last stage
    trace: np.ndarray  # (rows, traced parameters) of all stages
    burn_in: int  # the number of the trace's rows before the last stage
    has_settled: bool

    def solution(self, chain: ProfileChain, estimate: np.ndarray, notes: list[str]) -> Solution:
        """Return the solution with this trace and a flat estimate. It counts as converged if there are no notes."""
        parameters, trace = estimates(chain.model, estimate), self.trace[None]
        return Solution(parameters, not notes, chain.iterations, notes=notes, trace=trace, burn_in=self.burn_in)


def average_after_burn_in(chain: ProfileChain, burn_in: int, kept: int, *, extend: bool, thin: int = 1) -> Average:
    """Discard `burn_in` iterations, and average the next `kept` ones.

    With `extend`, a stage whose estimates still drift becomes burn-in too, and one twice as long follows it, up to four
    times. The items and the attribute distribution are judged apart, so that neither can hide the other's drift.
    """
    n_cells, traces = chain.model.items.counted.sum(), [chain.new_trace(burn_in, thin)]
    chain.run(burn_in, traces[0])
    for extension in range(1 + _MOST_EXTENSIONS if extend else 1):
        mean, trace = Mean(lambda: chain.path), chain.new_trace(kept << extension, thin)
        chain.run(kept << extension, mean, trace)
        traces.append(trace)
        if is_settled := all(has_settled(part[None]) for part in np.hsplit(trace.values, [n_cells]) if part.size):
            break
    whole = np.concatenate([stage.values for stage in traces])
    return Average(mean.value, whole, len(whole) - len(trace.values), is_settled)
