from dataclasses import replace

import numpy as np
import pytest
import scipy

import dcm
from dcm.data import all_profiles
from dcm.model.covariates import covariance_of

EM = {"method": "em", "model": "dina"}
COLUMNS = ["ses", "track"]


@pytest.fixture(scope="module")
def data(survey):
    return survey(3, n=800, waves=["once"], top=1)


@pytest.fixture(scope="module")
def fit(data, q):
    return dcm.fit(data, q, covariates=COLUMNS, attributes="independent", **EM)


def test_em_finds_the_maximum_and_its_curvature(fit, data):
    x, profiles = np.column_stack([np.ones(len(data)), data["ses"], data["track"] == "science"]), all_profiles(2)
    answers, high = fit.responses.answers[:, None], profiles @ fit.q.entries.T == fit.q.entries.sum(axis=1)

    def joint(theta):
        success = np.where(high, theta[16:], theta[6:16])
        mastery = scipy.special.expit(x @ theta[:6].reshape(2, 3).T)[:, None]
        return np.where(answers, success, 1 - success).prod(2) * np.where(profiles, mastery, 1 - mastery).prod(2)

    ends = fit.guess_slip()
    start, bounds = np.r_[np.zeros(6), ends["guess"], 1 - ends["slip"]], [(-5, 5)] * 6 + [(0.01, 0.99)] * 20
    best = scipy.optimize.minimize(lambda t: -np.log(joint(t).sum(1)).sum(), start, bounds=bounds, tol=1e-11)
    moves = 1e-6 * np.eye(26)
    scores = np.array([np.log(joint(best.x + h).sum(1) / joint(best.x - h).sum(1)) / 2e-6 for h in moves])
    table, slopes = fit.covariate_effects(), [1, 2, 4, 5]
    assert table["covariate"].tolist() == ["ses", "track=science"] * 2
    assert fit.loglik == pytest.approx(-best.fun, abs=0.01) and fit.n_parameters == 26
    assert table["estimate"].to_numpy() == pytest.approx(best.x[slopes], abs=0.003)
    assert table["se"].to_numpy() == pytest.approx(np.linalg.inv(scores @ scores.T).diagonal()[slopes] ** 0.5, rel=0.08)
    posterior = joint(best.x) / joint(best.x).sum(1, keepdims=True)
    assert np.allclose(fit.mastery(background=True), posterior @ profiles, atol=0.003)
    assert np.mean(fit.classify("map", background=True).to_numpy() == profiles[posterior.argmax(1)]) > 0.997
    rates = scipy.special.expit(x @ best.x[:6].reshape(2, 3).T).mean(axis=0)
    assert fit.mastery_rates()["rate"].to_numpy() == pytest.approx(rates, abs=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {"kept": 300},
        {"method": "emhrm", "attributes": "combined"},
        {"method": "stem"},
        {"method": "gibbs", "kept": 400},
    ],
)
def test_samplers_agree_with_em(fit, data, q, options):
    sampled = dcm.fit(data, q, covariates=COLUMNS, model="dina", **options)
    ours, exact = sampled.covariate_effects(), fit.covariate_effects()
    assert (np.abs(ours["estimate"] - exact["estimate"]) < 0.4 * exact["se"]).all()
    assert ours["se"].to_numpy() == pytest.approx(exact["se"].to_numpy(), rel=0.2)
    assert np.abs(sampled.mastery() - fit.mastery()).to_numpy().mean() < 0.01


def test_errors_of_rates_allow_for_the_sampling_of_covariates(data, q):
    """This one takes up all that the schools differ in."""
    told = data.assign(level=data.groupby("school")["I1"].transform("mean"))
    plain, fit = (dcm.fit(told, q, cluster="school", covariates=own, **EM) for own in (None, ["level"]))
    assert fit.mastery_rate_intervals()["se"][0] == pytest.approx(plain.mastery_rate_intervals()["se"][0], rel=0.1)


def test_a_saved_model_scores_and_holds_nobody(fit, data, tmp_path):
    fit.save(tmp_path / "model.dcm")
    saved = dcm.load(tmp_path / "model.dcm")
    assert saved.covariate_effects().equals(fit.covariate_effects())
    arts = (data["track"] == "arts").to_numpy()
    assert np.allclose(saved.score(data[arts]), fit.mastery()[arts])
    own, values = saved.model.covariates.supports[0], saved.model.covariates_of(fit.responses)
    assert not np.isin(own.points[:, 0], values[:, 0]).any()
    assert np.allclose(covariance_of(*own), np.cov(values.T, bias=True))
    alone = replace(fit.responses, groups=(np.arange(len(data)) == 0) * 1, group_names=("many", "one"))
    many, one = saved.model.over(alone).covariates.supports
    assert np.array_equal(one.points, many.points)
    with pytest.raises(dcm.InputError, match="'sport', but in the model it has 'arts', 'science'"):
        saved.score(data.assign(track="sport"), background=True)
    with pytest.raises(dcm.InputError, match="give them as `covariates`"):
        saved.score(replace(fit.responses, covariates=None, covariate_terms=()), background=True)


def test_comparison_and_groups(fit, data, q):
    test = dcm.compare(dcm.fit(data, q, attributes="independent", **EM), fit).iloc[0]
    assert test["df"] == 4 and test["p_value"] < 1e-6 and fit.model_fit().p_value > 0.01
    table = dcm.fit(data, q, covariates=COLUMNS, group="track", **EM).covariate_effects()
    assert table["estimate"].isna().tolist() == [False, True] * 4


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.astype(object).mask(x.index == 2, "n.a."), {}, "'n.a.' among numbers"),
        (lambda x: 2 * x + 1, {}, "'ses', 'x' follow from each other"),
        (lambda x: 0 * x, {}, "everyone has the same 'x'"),
        (np.abs, {"attributes": "saturated"}, "saturated attributes have no such"),
        (np.abs, {"method": "npc"}, "method npc"),
    ],
)
def test_refusals(data, q, change, options, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.fit(data.assign(x=change(data["ses"])), q, covariates=["ses", "x"], **options)


def test_a_tiny_group_leaves_no_trace_in_the_covariates_distribution():
    """Subtracting the other groups' means from the overall one once gave a lone person's income exactly."""
    data = dcm.simulate("k3", 200, seed=1)
    table, kept = data.to_frame(), []
    for income in (31_000, 987_654):
        table["income"] = [income, *np.random.default_rng(0).normal(30_000, 8000, 199)]
        table["school"] = ["lone", *np.resize(["north", "south"], 199)]
        fitted = dcm.fit(table, data.q, group="school", covariates="income", method="em", max_iterations=2)
        own = fitted.model.covariates
        kept.append(np.concatenate([own.centre, own.scale, *(np.ravel(x) for points in own.supports for x in points)]))
    assert np.array_equal(*kept)
