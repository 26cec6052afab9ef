"""Each reported number is what its name says, as judged by something that was computed in another way."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dcm
from dcm.data import MISSING, all_profiles

EM = {"method": "em", "model": "dina"}


def log_joint(fit, answers):
    chances = fit.eta[fit.q.groups_of(all_profiles(fit.q.n_attributes))].T
    with np.errstate(divide="ignore"):
        return (answers == 1) @ np.log(chances) + (answers == 0) @ np.log1p(-chances) + np.log(fit.pi)


def exact_posterior(fit, answers):
    return all_profiles(fit.q.n_attributes), special.softmax(log_joint(fit, answers), axis=1)


def errors(fit):
    tables = (
        fit.mastery_rate_intervals(),
        fit.success_probabilities(se=True),
        fit.coefficients("logit", se=True),
        fit.attribute_parameters(se=True),
    )
    return np.concatenate([table["se"] for table in tables])


@pytest.mark.parametrize(
    "design", [{"q": "k4_j16", "n": 150, "seed": 1}, {"q": "k3", "n": 400, "groups": 2, "missing": 0.6, "seed": 2}]
)
def test_clusters_of_one_person_change_no_error_of_the_default(design):
    data = dcm.simulate(design.pop("q"), **design)
    clustered = replace(data.responses, clusters=np.arange(design["n"]))
    alone, in_clusters = (
        errors(dcm.fit(own, data.q, kept=128, latent="binary")) for own in (data.responses, clustered)
    )
    assert in_clusters == pytest.approx(alone, rel=0.05)


@pytest.mark.parametrize("name", ["melab", "fraction"])
def test_clusters_of_one_person_change_no_error_on_real_data(reference_data, name):
    answers, q = pd.read_csv(reference_data / name / "responses.csv"), reference_data / name / "q.csv"
    alone, in_clusters = (
        errors(dcm.fit(answers, q, cluster=own, kept=128, latent="binary")) for own in (None, np.arange(len(answers)))
    )
    assert in_clusters == pytest.approx(alone, rel=0.25)


@pytest.mark.parametrize("parameter_limit", [8000, 10])
def test_copies_in_a_cluster_add_nothing_to_the_defaults_precision(monkeypatch, parameter_limit):
    """Beyond the limit there is no information matrix, so the design effects come from the draws alone."""
    monkeypatch.setattr("dcm.engines.posterior.parameter_places.MAX_PARAMETERS", parameter_limit)
    data = dcm.simulate("k4_j16", n=500, model="dina", seed=3)
    rows = np.arange(500).repeat(4)
    once = dcm.fit(data.responses, data.q, model="dina", kept=400, latent="binary")
    copied = dcm.fit(replace(data.responses.take(rows), clusters=rows), data.q, model="dina", kept=400, latent="binary")
    ratios = copied.success_probabilities(se=True)["se"] / once.success_probabilities(se=True)["se"]
    assert ratios.median() == pytest.approx(1.1, abs=0.2)


def test_a_gap_within_clusters_has_no_design_effect_though_the_rates_have():
    """Both sexes sit in every school, so a school's level cancels in their gap."""
    rng, school = np.random.default_rng(0), np.arange(2000) // 40
    masters = rng.random(2000) < rng.uniform(0.1, 0.9, 50)[school]
    answers = (rng.random((2000, 8)) < 0.1 + 0.8 * masters[:, None]).astype(int)
    alone, clustered = (
        dcm.fit(answers, np.ones((8, 1)), group=np.arange(2000) % 2, cluster=own, kept=128, latent="binary")
        for own in (None, school)
    )
    assert (clustered.mastery_rate_intervals()["se"] > 1.7 * alone.mastery_rate_intervals()["se"]).all()
    assert clustered.compare_groups()["statistic"][0] == pytest.approx(alone.compare_groups()["statistic"][0], rel=0.5)


@pytest.mark.parametrize("design", [{"cluster": "half", "strata": "zone"}, {"jackknife": ("zone", "half")}])
def test_each_group_has_its_own_degrees_of_freedom(design):
    """R's survey counts a group's clusters less its strata: here 28 - 14 and 4 - 2."""
    data = dcm.simulate("k3", n=960, model="dina", seed=1)
    school = np.arange(960) // 30
    frame = data.responses.to_frame().assign(zone=school // 2, half=school % 2, arm=np.where(school < 28, "a", "b"))
    table = dcm.fit(frame, data.q, group="arm", **design, **EM).mastery_rate_intervals()
    margins = np.maximum(table["upper"] - table["rate"], table["rate"] - table["lower"]) / table["se"]
    assert margins.to_numpy() == pytest.approx(stats.t.ppf(0.975, [14, 2]).repeat(3))


def test_the_tests_and_the_likelihood_belong_to_the_printed_estimates(reference_data):
    answers = pd.read_csv(reference_data / "fraction" / "responses.csv")
    fit = dcm.fit(answers, reference_data / "fraction" / "q.csv", kept=256, latent="binary")
    loglik = special.logsumexp(log_joint(fit, fit.responses.answers), axis=1).sum()
    assert f"Log-likelihood {loglik:.2f}" in fit.summary() and fit.loglik == pytest.approx(loglik)
    implied = fit.pi[0] @ fit.eta[fit.q.groups_of(all_profiles(8))]
    assert fit.item_fit()["expected"].to_numpy() == pytest.approx(implied, abs=0.003)


@pytest.mark.parametrize(("method", "missing"), [("eap", 0), ("eap", 0.5), ("map", 0.3)])
def test_consistency_is_the_agreement_of_parallel_forms(method, missing):
    data = dcm.simulate("k4_j16", n=20_000, model="dina", quality=0.5, missing=missing, seed=1)
    fit, answers = dcm.fit(data.responses, data.q, **EM), data.responses.answers
    chances = data.eta[data.q.groups_of(np.asarray(data.profiles))]
    again = np.where(answers == MISSING, MISSING, np.random.default_rng(0).random(answers.shape) < chances)
    classes, posterior = exact_posterior(fit, again)
    retest = posterior @ classes > 0.5 if method == "eap" else classes[posterior.argmax(axis=1)]
    same = fit.classify(method).to_numpy() == retest
    expected = [*same.mean(axis=0), same.all(axis=1).mean()]
    assert fit.accuracy(method)["consistency"].to_numpy() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("hierarchy", [[], [("A1", "A2")]])
def test_thousands_of_answers_are_scored_exactly(hierarchy):
    """One person has a profile that the hierarchy rules out, and the others contradict their own earlier answers."""
    rng, needs = np.random.default_rng(0), np.arange(3000) % 3
    q = np.eye(3, dtype=int)[needs]
    profiles = np.tril(np.ones((4, 3), int), -1).repeat(10, axis=0)
    answers = rng.random((40, 3000)) < 0.1 + 0.8 * profiles[:, needs]
    fit = dcm.fit(answers.astype(int), q, hierarchy=hierarchy, **EM)
    new = np.array([needs > 0, np.arange(3000) < 1300, np.arange(3000) > 1700, np.arange(3000) < 1700]).astype(int)
    classes, posterior = exact_posterior(fit, new)
    assert fit.score(new).to_numpy() == pytest.approx(posterior @ classes, abs=1e-6)


def test_the_bootstrap_takes_occasions():
    data = dcm.simulate("k3", n=300, model="dina", occasions=2, seed=1)
    fit = dcm.fit(data.responses, data.q, attributes="independent", **EM)
    table, analytic = fit.bootstrap(30).success_probabilities, fit.success_probabilities(se=True)
    assert table[["item", "group", "estimate"]].equals(analytic[["item", "group", "estimate"]])
    assert (table["se"] / analytic["se"]).median() == pytest.approx(1, abs=0.15)


def test_the_bootstrap_gives_no_error_to_a_group_within_one_cluster():
    data = dcm.simulate("k3", n=300, model="dina", seed=1)
    school = np.arange(300) // 30
    fit = dcm.fit(data.responses.to_frame(), data.q, group=np.minimum(school, 1), cluster=school, **EM)
    assert fit.bootstrap(10).mastery_rates["se"].isna().tolist() == [True] * 3 + [False] * 3


def test_dif_between_many_groups_keeps_its_level_in_linear_memory():
    peaks = []
    for n_groups in (15, 45):
        data = dcm.simulate(np.eye(2, dtype=int).repeat(6, axis=0), n=60 * n_groups, seed=1)
        fit = dcm.fit(data.responses.to_frame(), data.q, group=np.arange(60 * n_groups) % n_groups, **EM)
        tracemalloc.start()
        table = fit.dif()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert table["statistic"].sum() / table["df"].sum() == pytest.approx(1, abs=0.15)
    assert peaks[1] < 3.5 * peaks[0]
