"""The M-step of main-effect items against a general-purpose optimiser and the optimality conditions."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import expit, logit

from dcm.data import all_profiles, permitted
from dcm.kernels.mstep.main_effects import LINK_CODES, maximise_additive

LINKS = {
    "identity": (lambda p: p, lambda x: x, lambda p: np.ones_like(p)),
    "logit": (logit, expit, lambda p: p * (1 - p)),
    "log": (np.log, np.exp, lambda p: p),
}


def step(design, link, monotone, bound, right, total, start):
    h, p = design.shape
    rows = np.vstack([design, np.eye(p)[1:]]) if monotone else design
    layout = np.array([[0, h, len(rows), p, LINK_CODES[link]]])
    eta = start.copy()
    maximise_additive(rows, np.arange(len(rows)), layout, bound, right, total, eta)
    return eta


def random_item(rng):
    k = rng.integers(1, 6)
    groups = all_profiles(k)
    if rng.random() < 0.3:
        groups = groups[permitted(groups, np.triu(rng.random((k, k)) < 0.4, 1))]
    h = len(groups)
    total = rng.gamma(0.7, 50, h) * (rng.random(h) > rng.choice([0, 0.4]))
    share = np.clip(rng.uniform(-0.3, 1.3, h) if rng.random() < 0.5 else groups.mean(1) * 1.4 - 0.2, 0, 1)
    return np.c_[np.ones(h), groups], share * total, total


@pytest.mark.parametrize("bound", [1e-4, 1e-8])
@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("link", LINKS)
def test_the_result_is_feasible_and_meets_the_optimality_conditions(link, monotone, bound):
    apply, invert, slope = LINKS[link]
    rng = np.random.default_rng(1)
    for _ in range(300):
        design, right, total = random_item(rng)
        eta = step(design, link, monotone, bound, right, total, rng.uniform(-0.2, 1.2, len(total)))
        beta = np.linalg.lstsq(design, apply(eta))[0]
        assert invert(design @ beta) == pytest.approx(eta, abs=1e-7)
        assert bound <= eta.min() and eta.max() <= 1 - bound
        # The problem is concave, so it is solved where the gradient lies in the cone of the active constraints.
        normals = [np.zeros((1, len(beta))), -design[eta < bound * 1.001], design[1 - eta < bound * 1.001]]
        if monotone:
            assert beta[1:].min() > -1e-7
            normals.append(-np.eye(len(beta))[1:][beta[1:] < 1e-7])
        gradient = design.T @ ((right / eta - (total - right) / (1 - eta)) * slope(eta))
        assert nnls(np.vstack(normals).T, gradient)[1] < 1e-5 * (1 + total.sum())


@pytest.mark.parametrize("link", LINKS)
def test_counts_on_the_model_give_their_own_probabilities(link):
    apply, invert, _ = LINKS[link]
    design = np.c_[np.ones(8), all_profiles(3)]
    truth = invert(design @ np.r_[apply(0.2), (apply(0.9) - apply(0.2)) * np.array([0.5, 0.3, 0.2])])
    total = np.arange(1.0, 9.0)
    assert step(design, link, True, 1e-4, truth * total, total, np.full(8, 0.5)) == pytest.approx(truth, abs=1e-11)


def test_an_effect_without_members_keeps_its_value():
    design, start = np.c_[np.ones(4), all_profiles(2)], np.array([0.1, 0.3, 0.5, 0.7])
    total = np.array([10.0, 10, 0, 0])
    assert step(design, "identity", True, 1e-4, total * start, total, start) == pytest.approx(start)
    assert step(design, "identity", True, 1e-4, total * 0, total * 0, start) == pytest.approx(start)
