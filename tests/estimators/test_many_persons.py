"""What the default does differently for very many persons must leave its results as they are."""

import numpy as np
import pytest

import dcm
from dcm.data import Responses
from dcm.data.sparse_log import Log
from dcm.degrees.random_answers import random_probabilities
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.posterior import mastery
from dcm.engines.problem import Problem
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.estimators import bayes
from dcm.model.population import Population


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k7", n=20_000, correlation=0.3, seed=1)


@pytest.fixture(scope="module")
def fit(data):
    return dcm.fit(data.responses, data.q, latent="binary", chains=2)


def test_a_burn_in_on_a_subsample_leads_to_the_same_posterior(data, fit, monkeypatch):
    monkeypatch.setattr(bayes, "LONG_SWEEP", 0)
    monkeypatch.setattr(bayes, "_MANY_PERSONS", 0)
    quick = dcm.fit(data.responses, data.q, latent="binary")
    spreads, quick_spreads = (own.solution.draws[:, : len(fit.eta)].std(axis=0) for own in (fit, quick))
    assert quick.converged and quick.iterations < fit.iterations
    assert np.sqrt(np.mean(((quick.eta - fit.eta) / spreads) ** 2)) < 0.3
    assert np.mean(quick_spreads / spreads) == pytest.approx(1, abs=0.05)


def test_a_chain_that_takes_over_is_at_the_posterior_from_its_first_draw(data, fit):
    ahead, chain = (ProfileChain(Problem(fit.model, data.responses), number) for number in range(2))
    ahead.run(150)
    chain.take_over(ahead)
    chain.run(1)
    spreads = fit.solution.draws[:, : len(fit.eta)].std(axis=0)
    assert np.sqrt(np.mean(((chain.theta[: len(fit.eta)] - fit.eta) / spreads) ** 2)) < 1.3


def exact_mastery(fit, responses):
    points = [(point.eta, fit.model.class_probabilities(point)) for point in fit.solution.points(fit.model)]
    return Likelihood(fit.q, responses).mean_mastery(points)


def test_only_a_narrow_posterior_is_scored_at_its_mean(data, fit):
    some, points = data.responses.take(np.arange(500)), fit.solution.points(fit.model)
    eta, pi = np.array([own.eta for own in points]), np.array([fit.model.class_probabilities(own) for own in points])
    assert mastery._is_narrow(fit.q, eta, pi)
    assert np.abs(fit.score(some).to_numpy() - exact_mastery(fit, some)).max() < 0.01
    eta[::2, 0] /= 2  # One item that few persons answered is enough.
    assert not mastery._is_narrow(fit.q, eta, pi)


def test_one_sweep_for_each_draw_gives_the_exact_mastery_even_after_a_small_calibration(data, monkeypatch):
    small = dcm.fit(data.responses.take(np.arange(100)), data.q, latent="binary")
    some = data.responses.take(np.arange(100, 1100))
    monkeypatch.setattr(mastery, "_SWEEP_WORK", 0)
    drawn = mastery.mastery(Problem(small.model, some), small.solution.points(small.model), exact=False)
    exact = exact_mastery(small, some)
    assert np.sqrt(np.mean((drawn - exact) ** 2)) < 0.01
    assert np.abs(drawn - 0.5).mean() == pytest.approx(np.abs(exact - 0.5).mean(), abs=0.002)


def test_random_answers_are_judged_alike_in_a_matrix_and_in_a_log(fit):
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=(5000, fit.q.n_items), dtype=np.uint8)
    persons, columns = np.nonzero(answers < 2)
    log = Log.of(persons, columns, answers[persons, columns], answers.shape)
    population = Population(fit.model, [fit.solution.parameters], listed=True).groups[0]
    scores = fit.score(Responses(answers)).to_numpy()
    dense, listed = (random_probabilities(fit.q, fit.eta, population, own, scores, 2) for own in (answers, log))
    assert dense == pytest.approx(listed, rel=1e-9) and dense.min() < 0.01 < 0.1 < dense.max()
