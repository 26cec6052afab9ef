"""The parts that all samplers share: the loop, its diagnostics, the rule that ends the rounds, and threads."""

import threading

import numpy as np
import pytest

import dcm
from dcm.data import QMatrix, Responses
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.convergence import SplitChains, has_settled, r_hat
from dcm.engines.sampling.markov_chain import MarkovChain, Mean, Snapshots, evenly_spaced
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.engines.sampling.rounds import Schedule, sample_in_rounds
from dcm.engines.threads import run_shards
from dcm.model.model import build_model

N = 100


@pytest.fixture(scope="module")
def problem():
    return Problem(build_model(QMatrix.of(np.eye(2, dtype=int))), Responses(np.ones((N, 2), np.uint8)), threads=4)


class Counter(MarkovChain):
    path = np.zeros((1, 1))

    def iterate(self):
        self.path = self.path + 1


def test_recorders_see_the_iterations_of_their_own_run():
    chain = Counter((ticks := []).append)
    chain.run(7)
    mean, kept = Mean(lambda: chain.path), Snapshots(lambda: chain.path, evenly_spaced(10, 4))
    chain.run(10, mean, kept)
    assert (mean.value[0], kept.values[:, 0].tolist()) == (12.5, [10, 12, 15, 17])
    assert ticks == ["iteration 8", "iteration 16"]


@pytest.mark.parametrize("attributes", ["saturated", "combined"])
@pytest.mark.parametrize(("family", "learnt", "draws"), [("gdina", False, 2), ("gdina", True, 1), ("acdm", False, 1)])
def test_many_iterations_in_one_call_equal_those_made_one_by_one(attributes, family, learnt, draws, monkeypatch):
    data = dcm.simulate("k3", n=300, groups=2, missing=0.1, seed=1)
    groups = data.responses.group_names
    model = build_model(data.q, family, attributes=attributes, n_persons=300, groups=groups, learnt=learnt)
    together, singly = (ProfileChain(Problem(model, data.responses), draws=draws) for _ in range(2))
    monkeypatch.setattr(together, "iterate", lambda: pytest.fail("The compiled loop was not used."))
    monkeypatch.setattr(singly, "replaces_draw", True)
    results = []
    for chain in (together, singly):
        chain.begin_summing_mastery()
        chain.run(7)
        mean, masters = Mean(lambda own=chain: own.path), Snapshots(chain.masters, [6, 14])
        chain.run(15, mean, masters, trace := chain.new_trace(15, thin=2))
        assert np.array_equal(masters.values[-1].sum(axis=0), chain.sampler.profiles().sum(axis=0))
        results.append([mean.value, trace.values, masters.values, chain.summed_mastery(), *chain.memory()])
    assert all(map(np.array_equal, *results))


def test_the_diagnostics_of_independent_draws_have_their_known_values():
    trace = np.random.default_rng(0).normal(size=(4, 200, 2000))
    split = SplitChains(trace)
    assert np.mean(split.monte_carlo_error() ** 2) == pytest.approx(1 / 800, rel=0.05)
    assert split.drift().var() == pytest.approx(4 / 800, rel=0.1)
    assert r_hat(trace).mean() == pytest.approx(1, abs=0.001)
    assert has_settled(trace[:1] + 0.8 * (np.arange(200) < 100)[:, None])
    assert not has_settled(trace[:1] + 1.2 * (np.arange(200) < 100)[:, None])


class NormalChain(MarkovChain):
    """A sampler that shares no code with the binary one. It draws independently around a centre."""

    def __init__(self, problem, number, tick, *, rng, memory):
        super().__init__(tick)
        self.number, self.rng, self.age = number, rng, memory[0] if memory else 0
        self.path, self.rates = np.zeros((1, 3)), np.array([0.8, 0.8])

    def iterate(self):
        self.age += 1
        self.path = self.rng.normal(size=(1, 3))

    def masters(self):
        return N * self.rates[None, None]

    def begin_summing_mastery(self):
        self.began = self.age

    def summed_mastery(self, persons):
        return np.tile(self.rates, (N, 1)) * (self.age - self.began)

    def memory(self):
        return [self.age]


class SlowChain(NormalChain):
    def iterate(self):
        super().iterate()
        self.path += max(300 - self.age, 0) / 10


class TwoModeChain(NormalChain):
    def iterate(self):
        super().iterate()
        self.rates[1] = 0.8 if self.number % 2 else 0.2


@pytest.mark.parametrize(
    ("chain", "iterations", "n_chains", "unsure"),
    [(NormalChain, 100, 4, []), (SlowChain, 1500, 4, []), (TwoModeChain, 300, 24, [1])],
)
def test_rounds_go_on_while_chains_drift_and_add_chains_where_they_disagree(
    problem, chain, iterations, n_chains, unsure
):
    schedule = Schedule(4, 0, 100, False, iteration_seconds=1e-4, is_huge=False, n_draws=400)
    pooled = sample_in_rounds(problem, Runner(), schedule, chain, np.arange(3))
    assert (pooled.iterations, len(pooled.rounds)) == (iterations, n_chains)
    assert np.flatnonzero(pooled.unsure).tolist() == unsure
    assert pooled.is_settled == (not unsure) == (not pooled.notes(False))
    assert np.abs(pooled.mean()).max() < 0.2


def test_tasks_side_by_side_keep_their_order_and_may_share_shards_themselves(problem):
    runner, shared = Runner().on_threads(problem, 2)

    def task(number):
        parts = np.zeros(8)
        run_shards(lambda shard, _: parts.put(shard, number), 8, shared.threads)
        return parts.sum()

    assert (shared.threads, runner.spread(task, range(5))) == (2, [0, 8, 16, 24, 32])


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_task_ends_the_others_and_its_own_error_is_raised(problem, failing):
    runner, both_began = Runner().on_threads(problem, 2)[0], threading.Barrier(2, timeout=60)

    def task(number):
        both_began.wait()
        while number != failing:
            runner.tick("running")
        raise ValueError("the cause")

    with pytest.raises(ValueError, match="the cause"):
        runner.spread(task, range(2))


@pytest.mark.parametrize("method", ["bayes", "gibbs"])
def test_chains_whose_traits_point_opposite_ways_give_the_slopes_of_either(method, monkeypatch):
    data = dcm.simulate("k7", n=400, correlation=0.6, seed=1)
    group = np.arange(400) % 2
    options = {"method": method, "attributes": "higher_order", "group": group, "chains": 2, "kept": 200, "burn_in": 200}
    alike = dcm.fit(data.responses, data.q, **options)
    start = Problem.start

    def mirrored_start(problem, number):
        parameters = start(problem, number)
        if number < 2 and problem.model.structure.name == "higher_order":
            parameters.attributes[number, 1::2] *= -1  # Each chain gets one group the wrong way round.
        return parameters

    monkeypatch.setattr(Problem, "start", mirrored_start)
    opposed = dcm.fit(data.responses, data.q, **options)
    slopes = [fit.parameters.attributes[:, 1::2].mean(axis=1) for fit in (alike, opposed)]
    assert slopes[0].min() > 1
    assert slopes[1] == pytest.approx(slopes[0], abs=0.5)
    assert (opposed.traces().filter(like=": trait").groupby(opposed.traces()["chain"]).mean() > 0).all(axis=None)
    assert opposed.solution.draws[:, -27::2].mean() > 1
