"""One Markov chain over profiles and parameters, which can also move by stochastic approximation."""

import numpy as np

from dcm.engines.problem import Problem
from dcm.engines.runner import Tick
from dcm.engines.sampling.sampler import Sampler
from dcm.engines.solution import traced
from dcm.model.items.priors import PriorRule
from dcm.model.model import Model
from dcm.model.parameters import Parameters

TRACE_CELLS = 4_000_000
PAPERS_PRIOR = (PriorRule(1.05, 1.05),)  # of Liu (2022)


def estimates(model: Model, mean: np.ndarray) -> Parameters:
    """A flat mean of draws, as parameters of the model."""
    parameters = model.unflatten(mean)
    model.items.project(parameters.eta)
    return parameters


class Chain:
    """An iteration is the mean of `draws` draws, all made at the present parameters θ."""

    def __init__(self, problem: Problem, number: int, draws: int, tick: Tick) -> None:
        self.model, self.draws, self.tick, self.iterations = problem.model, draws, tick, 0
        start = problem.start(number)
        self.sampler = Sampler(self.model, problem.responses, start, problem.rng(1, number), problem.threads)
        self._vectors = [start.flat() for _ in range(3)]  # θ, the mean of the draws, a further draw
        self._views = [self.model.unflatten(vector) for vector in self._vectors]
        self.traced = traced(self.model)
        self.points: list[np.ndarray] = []  # whole draws of θ that `run` has kept

    @property
    def theta(self) -> np.ndarray:
        return self._vectors[0]

    def step(self, at: Parameters, out: Parameters, *sums: np.ndarray) -> None:
        """One draw. Other kinds of chain replace it."""
        self.sampler.draw(at, out, *sums)

    def iterate(self, gain: float = 1.0, *sums: np.ndarray) -> None:
        """The sweep adds to `sums`, if given, which come from `sampler.new_sums`."""
        (theta, mean, further), views = self._vectors, self._views
        self.step(views[0], views[1], *sums)
        if self.draws > 1:
            for _ in range(self.draws - 1):
                self.step(views[0], views[2])
                mean += further
            mean /= self.draws
        if gain == 1:
            self._vectors[:2], views[:2] = (mean, theta), (views[1], views[0])
        else:
            theta += gain * (mean - theta)
        self.iterations += 1
        if self.iterations % 8 == 0:
            self.tick(f"iteration {self.iterations}")

    def run(self, n: int, thin: int = 1, averaging: bool = True, n_points: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """n iterations with gain 1. Returns their mean, if asked for, and the trace of every `thin`-th."""
        summed, trace = np.zeros(len(self.theta)), np.empty((-(-n // thin), len(self.traced)), dtype=np.float32)
        for i in range(n):
            self.iterate()
            if averaging:
                summed += self.theta
            if i % thin == 0:
                trace[i // thin] = self.theta[self.traced]
            if (i + 1) * n_points // n > len(self.points):
                self.points.append(self.theta.copy())
        return summed / max(n, 1), trace
