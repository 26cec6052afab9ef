"""The default's draws against importance sampling from its stated priors, and what users read from it."""

import numpy as np
import pytest
from scipy import special

import dcm
from dcm.api.fit_result import fit_of
from dcm.api.fitted_model import parts_of
from dcm.data import QMatrix, Responses, all_profiles
from dcm.engines.sampling.sampler import Sampler
from dcm.estimators.search import Search
from dcm.kernels.keys import Keys
from dcm.model.items.draws import ItemDraws
from dcm.model.model import build_model
from dcm.model.parameters import Parameters

SHORT = {"burn_in": 100, "kept": 300, "chains": 2}


def assert_same_moments(chain, values, log_weights, tolerance):
    weights = special.softmax(log_weights)
    mean = weights @ values
    np.testing.assert_allclose(chain.mean(axis=0), mean, atol=tolerance)
    np.testing.assert_allclose(chain.std(axis=0), np.sqrt(weights @ (values - mean) ** 2), atol=tolerance)


def prior_of_items(rng, n, monotone):
    """Of two items that need two and three attributes, as (n, 12) probabilities."""

    def inverse_chi2(scale, freedom, *shape):
        return scale * freedom / rng.chisquare(freedom, (n, *shape))

    def shared(mean, variance):
        return rng.normal(mean, variance**0.5, (n, 1)) + inverse_chi2(0.06, 1, 1) ** 0.5 * rng.standard_t(4, (n, 2))

    easiness, discrimination = shared(0, 2), shared(1.3, 1)
    guess, top = special.expit([easiness - discrimination, easiness + discrimination])[..., None]
    kind = (rng.random((n, 2, 1)) > rng.dirichlet([0.5, 1, 0.3], n).cumsum(axis=1)[:, None, :2]).sum(axis=2)
    z = rng.standard_normal((n, 2))
    between = rng.normal(0, 0.06**0.5, (n, 1)) + inverse_chi2(0.02, 2, 1) ** 0.5 * z
    bend = np.choose(kind, [-1.2 + 0.2 * z, between, 1.2 + 0.2 * z])
    common, steepness, eta, kept = 2e-3 + rng.exponential(0.02, (n, 1)), rng.normal(0.8, 0.3, (n, 1)), [], True
    for j, k in enumerate((2, 3)):
        groups = all_profiles(k)
        residuals = inverse_chi2(common * 4 / k**2, 4, 1) ** 0.5 * rng.standard_normal((n, len(groups) - 2))
        latent = 0.5 + steepness * (groups[1:-1].mean(axis=1) - 0.5) + bend[:, j, None] + residuals
        share, low, high = latent.clip(0, 1), guess[:, j], top[:, j]
        eta.append(np.hstack([low, low + (high - low) * share + 0.5 * (latent - share) * (not monotone), high]))
        below, above = np.nonzero((groups[:, None] <= groups).all(axis=2) & monotone)
        kept &= (eta[j][:, below] <= eta[j][:, above] + 1e-12).all(axis=1) & (np.abs(eta[j] - 0.5) <= 0.4999).all(
            axis=1
        )
    return np.hstack(eta)[kept]


@pytest.mark.parametrize("monotone", [True, False])
def test_item_draws_have_the_posterior_of_the_learnt_prior(monotone):
    items = build_model(QMatrix.of(np.array([[1, 1, 0], [1, 1, 1]])), monotone=monotone, learnt=True).items
    answers = np.array([[5, 3, 1, 1, 2, 1, 0, 1, 0, 0, 2, 0], [1, 0, 2, 4, 1, 2, 0, 0, 1, 0, 1, 3]])  # wrong, right
    draws, counts = ItemDraws(items, items.start(np.random.default_rng(0)), Keys(1)), np.zeros((1, 36))
    chain = np.tile(items.start(np.random.default_rng(0)), (40_000, 1))
    for i in range(1, len(chain)):
        counts[0, draws.places] = answers
        draws.draw(counts, chain[i - 1], chain[i])
    eta = prior_of_items(np.random.default_rng(1), 600_000, monotone)
    assert_same_moments(chain[100:], eta, np.log(1 - eta) @ answers[0] + np.log(eta) @ answers[1], 0.01)


def test_shrunk_classes_have_their_posterior_given_profiles():
    rng, n = np.random.default_rng(0), 100_000
    model = build_model(QMatrix.of(np.eye(2, dtype=int)), learnt=True)
    at = Parameters(np.tile([0.2, 0.8], 2), np.array([[0.1, 0.4, 0.3, 0.2]]))
    sampler = Sampler(model, Responses(np.ones((20, 2), np.uint8)), at, rng)
    members, chain = np.bincount(sampler.profiles() @ [1, 2], minlength=4), np.empty((30_000, 1, 4))
    for out in chain:
        sampler.structure.summarise(at.attributes, 0)
        sampler.structure.draw(at.attributes, out)
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    slope = np.exp(rng.standard_normal((n, 1, 1)))
    logits = rng.normal(0, 3**0.5, (n, 1, 2)) * np.sqrt(1 + 0.35 * slope**2) + slope * nodes[:, None]
    joint = np.exp(logits @ all_profiles(2).T - np.logaddexp(0, logits).sum(axis=2, keepdims=True))
    gammas = rng.gamma(np.exp(rng.normal(5, 2, (n, 1))) * (weights / weights.sum() @ joint)) + 1e-300
    pi = gammas / gammas.sum(axis=1, keepdims=True)
    assert_same_moments(chain[:, 0], pi, np.log(pi) @ members, 0.005)


def test_small_lopsided_samples_are_classified_better_and_claims_hold():
    rows = []
    for seed in range(8):
        noise = {"guess": {"low": 0.1, "high": 0.3}, "slip": {"low": 0.1, "high": 0.3}}
        data = dcm.simulate("k4_j16", n=80, difficulty=[1, 0.3, -0.3, -1], correlation=0.5, seed=seed, **noise)
        fit = dcm.fit(data.responses, data.q, **SHORT)
        both = fit, fit_of(parts_of(fit).sample.best_maximum)
        right = [(own.classify().to_numpy() == data.profiles).all(axis=1).mean() for own in both]
        errors = [np.mean((own.eta - data.eta) ** 2) ** 0.5 for own in both]
        rows.append([*right, fit.accuracy()["accuracy"].iloc[-1], *errors])
    par, par_at_maximum, claimed, rmse, rmse_at_maximum = np.mean(rows, axis=0)
    assert par > par_at_maximum + 0.08 and rmse < rmse_at_maximum / 2
    assert claimed == pytest.approx(par, abs=0.05)


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k4_j32", n=1200, correlation=0.4, groups=2, impact=0.5, missing=0.2, seed=1)


def test_the_search_for_the_maximum_waits_until_it_is_needed(data, monkeypatch):
    runs, search = [], Search.run
    monkeypatch.setattr(Search, "run", lambda *arguments: runs.append(1) or search(*arguments))
    fit = dcm.fit(data.responses, data.q, **SHORT)
    assert fit.notes and fit.n_parameters and len(fit.mastery()) and not runs
    assert fit.loglik < 0 < fit.bic and len(runs) == 1


def test_likelihood_and_tests_refer_to_the_best_maximum(data):
    fit, searched = dcm.fit(data.responses, data.q, **SHORT), dcm.fit(data.responses, data.q, method="search")
    assert (fit.loglik, fit.bic, fit.model_fit()) == (searched.loglik, searched.bic, searched.model_fit())
    assert dcm.fit(data.responses, data.q, tolerance=1e-3).method == "search"


@pytest.mark.parametrize("model", ["gdina", "dina", "dino", "acdm", "llm", "rrum"])
@pytest.mark.parametrize("attributes", ["auto", "combined"])
def test_every_item_model_is_recovered_with_groups_weights_and_a_hierarchy(model, attributes):
    options = {"model": model, "hierarchy": [("A2", "A1")]}
    data = dcm.simulate("k4_j32", n=3000, correlation=0.4, groups=2, impact=0.5, missing=0.2, seed=2, **options)
    weights = np.random.default_rng(0).uniform(0.2, 2, 3000)
    fit = dcm.fit(data.responses, data.q, weights=weights, attributes=attributes, **options, **SHORT | {"chains": 1})
    possible, limits = fit.model.items.possible, fit.intervals(0.99)
    assert np.mean((fit.eta - data.eta)[possible] ** 2) ** 0.5 < 0.025
    assert ((limits.lower <= data.eta) & (data.eta <= limits.upper))[possible].mean() > 0.9
    np.testing.assert_allclose(fit.mastery_rates()["rate"], data.mastery_rates.ravel(), atol=0.06)
    assert not fit.classify("map").eval("A1 > A2").any()


def test_unequal_weights_widen_the_intervals_as_the_sandwich_does(data):
    weights = np.random.default_rng(0).exponential(size=1200)
    fit = dcm.fit(data.responses, data.q, weights=weights, kept=1000)
    ratios = fit.mastery_rate_intervals()["se"] / fit.maximum.mastery_rate_intervals()["se"]
    assert ratios.mean() == pytest.approx(1, abs=0.15)


def test_an_attribute_on_which_chains_disagree_is_named():
    data = dcm.simulate("k3", n=2000, seed=1)
    entries = np.column_stack([data.q.entries, np.arange(40) == 0])  # no answer depends on the fourth
    fit = dcm.fit(data.responses, entries, burn_in=50, kept=100)
    assert not fit.converged and "'A4' undetermined" in fit.notes[0]
    assert dcm.fit(data.responses, data.q).converged


def test_the_order_of_qs_columns_does_not_change_the_model():
    data = dcm.simulate("k7", n=300, correlation=0.5, seed=1)
    frames = data.q.to_frame(), data.q.to_frame().iloc[:, ::-1]
    labels = [dcm.fit(data.responses, q, burn_in=0, kept=4).attribute_parameters()["parameter"] for q in frames]
    assert labels[0].equals(labels[1])
