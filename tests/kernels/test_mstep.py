import numpy as np
import pytest
import twins
from scipy.optimize import approx_fprime, nnls

from dcm.data import QMatrix, all_profiles
from dcm.model.items.priors import PriorRule
from dcm.model.model import build_model

STRUCTURED = ["independent", "higher_order", "pairwise"]
HIERARCHIES = [(), (("A3", "A1"), ("A1", "A2"))]


def maximise(items, right, total, eta):
    out = np.empty(len(eta))
    items.maximise(np.concatenate([right, total]), eta, out, items.work_space())
    return out


def isotonic_by_dual(right, total, k):
    low, bit = np.nonzero(all_profiles(k) == 0)
    differences = np.eye(1 << k)[low | 1 << bit] - np.eye(1 << k)[low]
    multipliers = nnls(differences.T / np.sqrt(total)[:, None], -right / np.sqrt(total), maxiter=100_000)[0]
    return (right + differences.T @ multipliers) / total


@pytest.mark.parametrize("seed", range(60))
def test_monotone_mstep_is_the_isotonic_regression(seed):
    rng, k = np.random.default_rng(seed), 1 + seed % 6
    items = build_model(QMatrix.of(np.ones((1, k), dtype=int))).items
    total = np.exp(rng.uniform(-5, 6, 1 << k))
    right = total * rng.uniform(0.01, 0.99, 1 << k).round(1 + seed % 3).clip(0.01, 0.99)
    np.testing.assert_allclose(
        maximise(items, right, total, np.full(1 << k, 0.5)), isotonic_by_dual(right, total, k), atol=1e-8
    )


def test_an_empty_group_keeps_its_probability():
    items = build_model(QMatrix.of(np.ones((1, 2), dtype=int))).items
    eta = maximise(items, np.array([1.0, 0, 0, 7]), np.array([10.0, 0, 0, 10]), np.array([0.2, 0.4, 0.9, 0.95]))
    np.testing.assert_allclose(eta, [0.1, 0.4, 0.7, 0.7])


def test_dina_pools_its_groups_and_adds_the_prior_once():
    items = build_model(QMatrix.of(np.ones((1, 2), dtype=int)), "dina", prior=(PriorRule(2, 3),)).items
    eta = maximise(items, np.array([1.0, 2, 3, 9]), np.full(4, 10.0), np.full(4, 0.5))
    np.testing.assert_allclose(eta, [7 / 33] * 3 + [10 / 13])


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
@pytest.mark.parametrize("name", STRUCTURED)
def test_structured_probabilities_derivatives_and_draws_agree(name, hierarchy):
    rng = np.random.default_rng(0)
    family = build_model(twins.random_q(rng, 4, 8), attributes=name, hierarchy=hierarchy).structure
    p = rng.normal(0.3, 1, family.size)
    pi = family.class_probabilities(p)
    assert pi.sum() == pytest.approx(1)
    assert np.count_nonzero(pi) == (8 if hierarchy else 16)
    np.testing.assert_allclose(family.jacobian(p), approx_fprime(p, family.class_probabilities, 1e-7), atol=1e-6)
    drawn = np.bincount(family.draw_profiles(p, 200_000, rng) @ (1 << np.arange(4)), minlength=16)
    np.testing.assert_allclose(drawn / 200_000, pi, atol=0.004)


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
@pytest.mark.parametrize("name", STRUCTURED)
def test_structured_mstep_climbs_to_a_stationary_point(name, hierarchy):
    rng = np.random.default_rng(1)
    family = build_model(twins.random_q(rng, 5, 8), attributes=name, hierarchy=hierarchy, n_persons=300).structure
    counts = 300 * family.class_probabilities(rng.normal(1, 1, family.size))

    def objective(p):
        return counts @ np.log(family.class_probabilities(p) + 1e-300) + family.log_prior(p)

    p = family.start()
    for _ in range(3000):
        before, p = p, family.maximise(p, counts)
        assert objective(p) >= objective(before) - 1e-10
        if np.abs(p - before).max() < 1e-12:
            break
    np.testing.assert_allclose(approx_fprime(p, objective, 1e-7), 0, atol=1e-3)
