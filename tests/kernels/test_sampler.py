"""The sampler's steps against exact distributions."""

from itertools import pairwise

import numpy as np
import pytest
import twins
from scipy import stats

from dcm.data import MISSING, QMatrix, Responses, all_profiles
from dcm.engines.problem import Problem
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.engines.sampling.sampler import Sampler
from dcm.kernels.jit.decorators import kernel
from dcm.kernels.numeric.keyed_random import mix, truncated_beta, uniforms
from dcm.kernels.numeric.simd import load8, load16, store
from dcm.kernels.numeric.vector_math import exp32, log32, log64
from dcm.model.items.priors import PriorRule
from dcm.model.model import build_model
from dcm.model.parameters import Parameters

HIERARCHY = (("A3", "A1"), ("A1", "A2"), ("A4", "A2"))


@kernel
def beta_draws(successes, failures, low, high, out):
    state = mix(1, 2)
    for i in range(len(out)):
        out[i], state = truncated_beta(successes, failures, low, high, state)


@kernel
def vector_functions(doubles, singles, exponents, randoms):
    for i in range(0, len(doubles), 16):
        store(doubles, i, log64(load8(doubles, i)))
        store(doubles, i + 8, log64(load8(doubles, i + 8)))
        store(singles, i, log32(load16(singles, i)))
        store(exponents, i, exp32(load16(exponents, i)))
        store(randoms, i, uniforms(mix(3, i // 4096), i % 4096))


def test_vector_functions_equal_numpy():
    rng, n = np.random.default_rng(0), 1 << 16
    doubles = np.concatenate([np.exp(rng.uniform(-660, 50, n // 2)), rng.uniform(0.5, 2, n // 2)])
    singles, exponents = np.exp(rng.uniform(-60, 60, n)).astype("f4"), rng.uniform(-60, 60, n).astype("f4")
    results = doubles.copy(), singles.copy(), exponents.copy(), np.empty(n, "f4")
    vector_functions(*results)
    np.testing.assert_allclose(results[0], np.log(doubles), rtol=1e-15)
    np.testing.assert_allclose(results[1], np.log(singles.astype(float)), rtol=5e-7)
    np.testing.assert_allclose(results[2], np.exp(exponents.astype(float)), rtol=1e-6)
    assert stats.kstest(results[3], "uniform").pvalue > 1e-3
    for lag in (1, 16, 256, 4096):
        assert abs(np.corrcoef(results[3][lag:], results[3][:-lag])[0, 1]) < 4 / np.sqrt(n)


@pytest.mark.parametrize(
    ("successes", "failures", "low", "high"),
    [
        (0.05, 0.05, 1e-4, 1 - 1e-4),
        (0.0, 0.0, 0.2, 0.3),
        (3.05, 7.05, 1e-4, 1 - 1e-4),
        (0.05, 900.05, 1e-4, 1 - 1e-4),
        (12.0, 0.0, 0.1, 0.9999),
        (300.05, 700.05, 0.29, 0.5),
        (2000.05, 8000.05, 0.8, 0.95),  # 150 standard deviations out, where the distribution function is 1
        (90000.05, 10.05, 0.01, 0.3),
        (50.05, 50.05, 0.7, 0.7000001),
    ],
)
def test_truncated_beta_is_exact(successes, failures, low, high):
    beta_draws(successes, failures, low, high, draws := np.empty(100_000))
    assert low <= draws.min() <= draws.max() <= high
    grid = np.linspace(low, high, 2_000_001)
    log_density = successes * np.log(grid) + failures * np.log1p(-grid)
    density = np.exp(log_density - log_density.max())
    cumulative = np.append(0, np.cumsum(density[1:] + density[:-1]))
    assert stats.kstest(np.interp(draws, grid, cumulative / cumulative[-1]), "uniform").pvalue > 1e-3


def assert_profiles_follow_posterior(model, parameters, patterns, copies=3000):
    responses = Responses(np.repeat(patterns, copies, axis=0))
    # Everyone starts in the first class, so that a chain that cycles shows.
    empty = np.eye(1, model.structure.size) if model.structure.n_shares else -30.0 * ~model.structure.is_slope[None]
    sampler = Sampler(model, responses, Parameters(parameters.eta, empty), np.random.default_rng(1))
    sampler.sweep(parameters, 200)
    k = model.q.n_attributes
    classes = (sampler.profiles() @ (1 << np.arange(k))).reshape(len(patterns), copies)
    exact = twins.posterior(model.q, Responses(patterns), parameters.eta, model.class_probabilities(parameters))[1]
    for drawn, probabilities in zip(classes, exact, strict=True):
        counts, common = np.bincount(drawn, minlength=1 << k), probabilities * copies > 5
        assert not counts[probabilities == 0].any()
        observed, expected = (np.append(x[common], x[~common].sum()) for x in (counts, probabilities * copies))
        assert stats.chi2.sf(((observed - expected) ** 2 / np.maximum(expected, 5)).sum(), common.sum()) > 1e-4
    mastery = sampler.mastery([parameters], 50).reshape(len(patterns), copies, k).mean(axis=1)
    np.testing.assert_allclose(mastery, exact @ all_profiles(k), atol=0.015)


@pytest.mark.parametrize("hierarchy", [(), HIERARCHY])
@pytest.mark.parametrize("attributes", ["saturated", "independent", "higher_order", "pairwise", "combined"])
@pytest.mark.parametrize("k", [4, 6])
def test_profiles_follow_the_exact_posterior(k, attributes, hierarchy):
    rng = np.random.default_rng(k)
    q = QMatrix.of(np.vstack([twins.random_q(rng, k, 7).entries, np.tri(k, dtype=int)]))
    model = build_model(q, "gdina", attributes, hierarchy=hierarchy)
    p = model.structure.start(rng) if attributes == "saturated" else rng.normal(0.3, 0.8, model.structure.size)
    patterns = twins.random_responses(rng, q, 4, missing=0.3).answers
    patterns[0] = MISSING
    assert_profiles_follow_posterior(model, Parameters(model.items.start(rng, 0.4), p[None]), patterns)


@pytest.mark.parametrize("attributes", ["saturated", "independent"])
def test_equally_likely_profiles_do_not_cycle(attributes):
    model = build_model(QMatrix.of(np.eye(3, dtype=int)), "gdina", attributes)
    patterns = np.array([[MISSING] * 3, [1, MISSING, MISSING]], dtype=np.uint8)
    assert_profiles_follow_posterior(model, Parameters(np.tile([0.2, 0.8], 3), model.structure.start()[None]), patterns)


def posterior_moments(log_weights, values):
    weights = np.exp(log_weights - log_weights.max())
    mean = weights @ values / weights.sum()
    return mean, np.sqrt(weights @ (values - mean) ** 2 / weights.sum())


@pytest.mark.parametrize("weighted", [False, True])
def test_chain_has_the_joint_posterior(weighted):
    """Against importance sampling from the prior. Weights of 1 take the kernels' weighted path."""
    rng, q = np.random.default_rng(0), QMatrix.of(np.array([[1, 0], [0, 1], [1, 1]]))
    answers = twins.random_responses(rng, q, 10, missing=0.15).answers
    eta, pi = rng.beta(1.5, 2, (1_500_000, 8)), rng.dirichlet(np.ones(4), 1_500_000)
    ordered = np.all([eta[:, a] < eta[:, b] for a, b in [(0, 1), (2, 3), (4, 5), (4, 6), (5, 7), (6, 7)]], axis=0)
    eta, pi = eta[ordered], pi[ordered]
    p = eta[:, twins.class_groups(q)]
    logliks = sum(np.log((np.choose(row, [1 - p, p, 1]).prod(axis=2) * pi).sum(axis=1)) for row in answers)
    mean, sd = posterior_moments(logliks, np.column_stack([eta, pi]))
    responses = Responses(answers, weights=np.ones(10) if weighted else None)
    chain = ProfileChain(Problem(build_model(q, prior=(PriorRule(1.5, 2),)), responses))
    chain.run(30_000, recorder := chain.new_trace(30_000))
    trace = recorder.values
    np.testing.assert_allclose(trace.mean(axis=0), mean, atol=0.01)
    np.testing.assert_allclose(trace.std(axis=0), sd, atol=0.01)


def test_regression_draws_have_the_posterior_given_profiles():
    """With profiles held, against importance sampling from the stated hierarchical prior."""
    rng, q = np.random.default_rng(1), QMatrix.of(np.eye(2, dtype=int))
    model = build_model(q, "gdina", "pairwise")
    at = Parameters(np.tile([0.2, 0.8], 2), np.array([[0.5, 0.0, 1.0]]))
    sampler = Sampler(model, Responses(np.full((60, 2), MISSING, np.uint8)), at, rng)
    profiles, members = np.unique(sampler.profiles(), axis=0, return_counts=True)
    first, second = profiles.T.astype(float)
    chain = np.repeat(at.attributes[None], 40_000, axis=0)
    for before, after in pairwise(chain):
        sampler.structure.summarise(before, 0)
        sampler.structure.draw(before, after)
    draws = rng.uniform([-1.5, -2, -2.5], [2.5, 2, 4.5], (100_000, 3))
    logits = draws[:, :1] + 0 * first, draws[:, 1:2] + draws[:, 2:] * (first - 0.5)
    log_weights = sum((y * x - np.logaddexp(0, x)) @ members for y, x in zip((first, second), logits, strict=True))
    log_weights += stats.norm.logpdf(draws[:, :2], scale=5).sum(axis=1) + stats.t.logpdf(
        draws[:, 2], 1, scale=9.01**0.5
    )
    mean, sd = posterior_moments(log_weights, draws)
    np.testing.assert_allclose(chain[:, 0].mean(axis=0), mean, atol=0.06)
    np.testing.assert_allclose(chain[:, 0].std(axis=0), sd, rtol=0.07)
