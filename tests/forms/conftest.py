"""Small banks with known values, and plain NumPy twins that go through every class and every pattern of answers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.data import all_profiles


class Known:
    """A simulated bank as a model from a table, with its chances of success by class and item."""

    def __init__(self, k, n_items, n, **design):
        spread = {"low": 0.05, "high": 0.3}
        self.data = data = dcm.simulate("random", n, k=k, n_items=n_items, guess=spread, slip=spread, seed=1, **design)
        items = data.success_probabilities().rename(columns={"true": "estimate"})
        population = data.class_probabilities().rename(columns={"true": "probability"})
        self.model = dcm.from_table(items, data.q, population=population)
        self.items, self.classes, self.pi = list(data.q.coding.items), all_profiles(k), data.pi[0]
        self.success = pd.DataFrame(data.eta[data.q.groups_of(self.classes)], columns=data.q.items)

    def outcomes(self, item):
        """The (scores, classes) chances of one item's scores."""
        steps = [self.success[name].to_numpy() for name in self.success if name.split(" step")[0] == item]
        passed = np.cumprod([np.ones(len(self.pi)), *steps, np.zeros(len(self.pi))], axis=0)
        return -np.diff(passed, axis=0)

    def joint(self, form):
        """The (patterns, classes) probabilities of each class together with each pattern of answers."""
        joint = self.pi[None]
        for item in form:
            joint = (self.outcomes(item)[:, None] * joint).reshape(-1, len(self.pi))
        return joint

    def accuracy(self, form):
        """The accuracy of each attribute, and last that of the most probable profile."""
        joint = self.joint(form)
        by_attribute = np.maximum(joint @ self.classes, joint @ (1 - self.classes)).sum(axis=0)
        return np.append(by_attribute, joint.max(axis=1).sum())

    def posterior(self, answers):
        joint = self.pi * np.prod([np.ones_like(self.pi), *(self.outcomes(i)[s] for i, s in answers.items())], axis=0)
        return joint / joint.sum()


@pytest.fixture(scope="session")
def known():
    return cache(lambda k=3, n_items=30, n=200, **design: Known(k, n_items, n, **{"correlation": 0.3} | design))


@pytest.fixture(scope="session")
def item_table(known):
    items = known().items
    return pd.DataFrame(
        {"item": items, "topic": np.resize(["sums", "shapes"], 30), "time": np.resize([5, 3, 1, 1], 30)}
    )


@pytest.fixture
def without_listing(monkeypatch):
    """Calling it makes all later banks use the approximation that serves many attributes."""

    def switch():
        monkeypatch.setattr("dcm.assessment.beliefs.choice.believer_for.__defaults__", (0,))
        monkeypatch.setattr("dcm.assessment.forms.search.MOST_CLASSES", 0)

    return switch


@pytest.fixture(scope="session")
def bank180(reference_data):
    folder = reference_data / "bank180"
    return dcm.from_table(folder / "items.csv", folder / "q.csv"), folder
