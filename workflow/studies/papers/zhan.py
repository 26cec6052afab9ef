"""These are the generators of the two studies by Zhan. Each takes a test from dcm, and draws persons of its own."""

import numpy as np
from scipy.special import expit

import dcm


def answered(test, log_odds, rng):
    """Draw profiles with these log odds of mastery, and their answers to the items that `test` gives."""
    profiles = (rng.random(log_odds.shape) < expit(log_odds)).astype(np.uint8)
    right = rng.random(test.responses.answers.shape) < test.eta[test.q.groups_of(profiles)]
    answers = np.where(test.responses.answers == 2, 2, right).astype(np.uint8)
    return {"responses": answers, "q": test.q, "model": "dina", "eta": test.eta, "profiles": profiles}


def three_orders(seed, n):
    rng, logit = np.random.default_rng(seed), {"mean": -2.197, "sd": 1, "high": -0.01, "scale": "logit"}
    items = {"model": "dina", "guess": logit, "slip": logit, "guess_slip_correlation": -0.6}
    test = dcm.simulate("random", n, k=9, n_items=30, **items, seed=rng)
    traits = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 3))
    return answered(test, 1.5 * traits.repeat(3, axis=1) - np.tile([-1, 0, 1], 3), rng)


def growing_ability(seed, n, occasions, length, anchors):
    rng, n_items = np.random.default_rng(seed), anchors + (length - anchors) * occasions
    logits = rng.multivariate_normal([-2.197, 4.394], [[1, -0.6], [-0.6, 1]], n_items)
    logits[:anchors] = -2.197, 4.394
    items = {"model": "dina", "intercept": logits[:, 0].tolist(), "main_effect": logits[:, 1].clip(0.1).tolist()}
    test = dcm.simulate("random", n, k=4, n_items=n_items, **items, occasions=occasions, anchors=anchors, seed=rng)
    time = np.arange(occasions)
    standard = np.sqrt(0.9) * rng.normal(size=(n, 1)) + np.sqrt(0.1) * rng.normal(size=(n, occasions))
    ability = 0.5 * time + 1.25 ** (time / 2) * standard
    return answered(test, (1.5 * ability[:, :, None] - [-1, -0.5, 0.5, 1]).reshape(n, -1), rng)
