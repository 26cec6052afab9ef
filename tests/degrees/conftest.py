"""Answers from continuous skills, by a simulator that shares nothing with the product's."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dcm


def two_parameter_test(seed, k=3, per_attribute=8, correlation=0.6):
    """Q, and the functions that draw persons' skills and their answers."""
    rng, n_items = np.random.default_rng(seed), k * per_attribute
    entries = np.eye(k, dtype=int)[np.arange(n_items) % k]
    entries[-2 * k :] |= np.roll(entries[-2 * k :], 1, axis=1)
    q = pd.DataFrame(entries, pd.Index([f"I{j + 1}" for j in range(n_items)], name="item"), list("abcdefghijkl"[:k]))
    slopes, places = rng.uniform(1.2, 2.2, n_items), rng.normal(0, 0.8, n_items)

    def skills(n):
        return np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.sqrt(1 - correlation) * rng.normal(size=(n, k))

    def chances(theta, shift=0):
        return expit(slopes * (theta @ (entries.T / entries.sum(axis=1)) - places) + shift)

    def answers(theta, shift=0):
        return pd.DataFrame((rng.random((len(theta), n_items)) < chances(theta, shift)) * 1, columns=q.index)

    return SimpleNamespace(q=q, places=places, skills=skills, chances=chances, answers=answers, rng=rng)


@pytest.fixture(scope="session")
def make_test():
    return two_parameter_test


@pytest.fixture(scope="session")
def continuous():
    """A default fit of 1,000 persons, with the truth behind it."""
    test = two_parameter_test(0)
    theta = test.skills(1000)
    answers = test.answers(theta)
    return SimpleNamespace(test=test, theta=theta, answers=answers, fit=dcm.fit(answers, test.q, threads=1))
