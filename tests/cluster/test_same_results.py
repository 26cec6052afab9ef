"""Work that is spread over Dask gives the numbers that one process gives. One cluster serves all these tests."""

from contextlib import nullcontext

import numpy as np
import pytest

import dcm
from dcm.cluster import local_cluster

pytestmark = pytest.mark.usefixtures("usual_blas_threads")


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def workers(client, monkeypatch):
    """The keyword's value. The test fails unless it asks for so many."""
    asked = []
    monkeypatch.setattr("dcm.cluster.local_cluster", lambda count: asked.append(count) or nullcontext(client))
    yield 2
    assert asked == [2]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "em", "starts": 5, "tolerance": 1e-4},
        {"tolerance": 1e-4},
        {"method": "mcdm", "tolerance": 1e-4},
        {"method": "mh", "burn_in": 20, "kept": 20},
    ],
)
def test_starts_and_chains(client, options):
    data = dcm.simulate("k4_j16", n=300, hierarchy=(("A1", "A2"), ("A2", "A3")), quality=0.5, seed=3)
    options = options | {"attributes": "saturated", "monotone": False}
    here, there = (dcm.fit(data.responses, data.q, client=where, **options) for where in (None, client))
    np.testing.assert_array_equal(here.eta, there.eta)
    assert here.solution.starts == there.solution.starts


def test_the_defaults_chains_go_on_across_rounds(workers):
    data = dcm.simulate("k4_j16", n=100, quality=0.4, seed=1)
    alone, shared = (dcm.fit(data.responses, data.q, chains=2, **running) for running in ({}, {"workers": workers}))
    assert alone.iterations > 1000
    np.testing.assert_array_equal(alone.solution.draws, shared.solution.draws)


def test_the_starts_that_learn_q(workers):
    data = dcm.simulate("random", 1000, k=3, n_items=15, model="dina+dino+gdina", quality=0.7, correlation=0.3, seed=1)
    quick = {"starts": 2, "burn_in": 30, "kept": 30}
    spread = dcm.learn_q(data.responses, 3, workers=workers, **quick)
    assert spread.probabilities.equals(dcm.learn_q(data.responses, 3, **quick).probabilities)


def test_the_bootstrap(workers):
    data = dcm.simulate("k3", n=1000, model="dina", groups=2, impact=0.5, missing=0.1, seed=1)
    fit = dcm.fit(data.responses, data.q, model="acdm", method="em")
    alone = fit.bootstrap(12, seed=3).eta
    assert np.array_equal(fit.bootstrap(12, seed=3, workers=workers).eta, alone)
    assert not np.array_equal(fit.bootstrap(12, seed=4).eta, alone)
