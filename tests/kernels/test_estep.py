from dataclasses import replace

import numpy as np
import pytest
import twins

from dcm.data import all_profiles, read_q
from dcm.engines.exact.attribute_split import split_attributes
from dcm.engines.exact.cohort_depth import _FEWEST_CELLS
from dcm.engines.exact.likelihood import Likelihood


def check(q, responses, rng, threads=1):
    eta = rng.uniform(0.02, 0.98, q.offsets[-1])
    pi = rng.dirichlet(np.ones(1 << q.n_attributes), max(1, len(responses.group_names)))
    likelihood = Likelihood(q, responses, threads)
    for ours, theirs in zip(likelihood.expect(eta, pi), twins.expect(q, responses, eta, pi), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)
    logliks, posterior = twins.posterior(q, responses, eta, pi)
    np.testing.assert_allclose(likelihood.person_logliks(eta, pi), logliks, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(likelihood.mastery(eta, pi), posterior @ all_profiles(q.n_attributes), atol=1e-11)
    ours = np.full_like(posterior, np.nan)
    for persons, block in likelihood.posteriors([(eta, pi)]):
        ours[persons] = block
    np.testing.assert_allclose(ours, posterior, atol=1e-11)
    return likelihood


@pytest.mark.parametrize("seed", range(40))
def test_estep_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    k = 1 + seed % 11
    q = twins.random_q(rng, k, rng.integers(k, 3 * k + 4), most=rng.integers(1, 6))
    n = rng.choice([3, 41, 300])
    check(q, twins.random_responses(rng, q, n, rng.choice([0, 0.2, 0.9]), seed % 2, 1 + seed % 3), rng)


def test_k15_is_split_and_exact():
    q, rng = read_q("k15"), np.random.default_rng(1)
    assert min(split_attributes(q, 0).n_a, split_attributes(q, 0).n_b) >= 32
    check(q, twins.random_responses(rng, q, 50, 0.1), rng)


@pytest.mark.parametrize("seed", range(24))
def test_cohorts_are_exact(seed):
    rng = np.random.default_rng(seed)
    k = 8 + seed % 5
    q = twins.random_q(rng, k, rng.integers(k, 2 * k), most=rng.integers(1, 4))
    responses = twins.random_responses(rng, q, 3 << 18 - k, rng.choice([0, 0.1]), seed % 2, 1 + seed % 3)
    assert check(q, responses, rng).counting.split.n_summed > 1


@pytest.mark.parametrize("k", range(1, 7))
def test_many_patterns_of_few_attributes_are_exact(k):
    rng = np.random.default_rng(k)
    q = twins.random_q(rng, k, 40)
    likelihood = check(q, twins.random_responses(rng, q, 3 << 17 - k, 0.1), rng)
    assert len(likelihood.counting.rows) << k >= _FEWEST_CELLS


def test_cohorts_are_chosen_by_the_distinct_patterns():
    rng = np.random.default_rng(4)
    q = twins.random_q(rng, 10, 20)
    few = twins.random_responses(rng, q, 300)
    many = replace(few, answers=np.tile(few.answers, (100, 1)))
    assert Likelihood(q, many).counting.split.n_summed == Likelihood(q, few).counting.split.n_summed > 1


def test_cohorts_in_a_long_test_do_not_underflow():
    rng = np.random.default_rng(3)
    entries = np.zeros((1503, 10), dtype=int)
    entries[:1500, :8], entries[1500:, 7:] = twins.random_q(rng, 8, 1500, 2).entries, np.tri(3)
    q = read_q(entries)
    assert check(q, twins.random_responses(rng, q, 600), rng).counting.split.n_summed == 4


@pytest.mark.parametrize("free", [0, 2])
def test_a_dense_q_with_wide_sides_is_exact(free, monkeypatch):
    monkeypatch.setattr("dcm.engines.exact.likelihood.cheapest_cohorts", lambda *_: None)  # they would narrow the sides
    rng = np.random.default_rng(free)
    entries = np.zeros((130, 11 + free), dtype=int)
    entries[:, :11] = rng.permuted(np.tile(np.arange(11) < 4, (130, 1)), axis=1)
    entries[:free] = np.eye(11 + free)[11:]
    q = read_q(entries)
    likelihood = check(q, twins.random_responses(rng, q, 90, 0.1, True), rng)
    assert likelihood.counting.plan.stages[:, 2].max() > 64
    assert (likelihood.counting.plan.layout.n_b > 1) == bool(free)


@pytest.mark.parametrize(("k", "most"), [(2, 2), (8, 1)])
def test_long_tests_do_not_underflow(k, most):
    rng = np.random.default_rng(k)
    q = twins.random_q(rng, k, 2000, most)
    check(q, twins.random_responses(rng, q, 30), rng)


@pytest.mark.parametrize("k", [7, 10])
def test_shards_are_exact_and_do_not_depend_on_threads(k):
    rng = np.random.default_rng(2)
    q = read_q("k7") if k == 7 else twins.random_q(rng, k, 30)
    responses = twins.random_responses(rng, q, 30_000 if k == 7 else 22_000, 0.1, True, 3)
    likelihood = check(q, responses, rng, threads=2)
    assert len(likelihood.shards) > 2
    assert (likelihood.counting.split.n_summed > 1) == (k == 10)
    eta, pi = rng.random(q.offsets[-1]), rng.dirichlet(np.ones(1 << k), 3)
    for two, one in zip(likelihood.expect(eta, pi), Likelihood(q, responses).expect(eta, pi), strict=True):
        np.testing.assert_array_equal(two, one)
