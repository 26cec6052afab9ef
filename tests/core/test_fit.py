"""`dcm.fit` and its result, as a user meets them."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import twins

import dcm
from dcm.api.fitted_model import parts_of
from dcm.data import Responses, all_profiles
from dcm.engines.sampling.path_sampling import marginal_loglik

QUICK = {
    "em": {},
    "search": {},
    "auto": {"kept": 512},
    "mcdm": {"restarts": 2},
    "emhrm": {},
    "mh": {"burn_in": 100, "kept": 300},
}


@pytest.fixture(scope="module")
def small():
    return dcm.simulate("k3", n=400, correlation=0.3, seed=1)


def as_floats(data):
    return np.where(data.responses.answers == 2, np.nan, data.responses.answers)


@pytest.mark.parametrize("attributes", ["saturated", "independent", "higher_order", "pairwise"])
@pytest.mark.parametrize("method", ["em", "emhrm", "mh"])
def test_every_estimator_recovers_a_model_with_a_hierarchy_groups_and_missing_answers(method, attributes):
    hierarchy = [("A3", "A1")]
    # A trait's slopes are not identified where attributes are independent, and the chains would say so.
    design = {"correlation": 0.5 * (attributes == "higher_order"), "groups": 2, "impact": 0.8, "missing": 0.2}
    data = dcm.simulate("k4_j32", n=6000, hierarchy=hierarchy, seed=2, **design)
    length = 2000 if attributes == "higher_order" else 700  # a trait's slopes mix slowly
    stages = {} if method == "em" else {"burn_in": length // 4, "kept": length}
    fit = dcm.fit(data.responses, data.q, method=method, attributes=attributes, hierarchy=hierarchy, **stages)
    assert fit.converged
    assert np.sqrt(np.mean((fit.eta - data.eta)[fit.model.items.possible] ** 2)) < 0.03
    np.testing.assert_allclose(fit.pi, data.pi, atol=0.03)
    np.testing.assert_allclose(fit.mastery_rates()["rate"], data.mastery_rates.ravel(), atol=0.04)
    assert fit.loglik == pytest.approx(twins.expect(data.q, data.responses, fit.eta, fit.pi)[0])


@pytest.mark.parametrize("method", QUICK)
def test_a_fit_repeats_and_its_tables_agree(small, method):
    fit, again = (dcm.fit(small.responses, small.q, method=method.upper(), **QUICK[method]) for _ in range(2))
    np.testing.assert_array_equal(fit.eta, again.eta)
    classes = fit.class_probabilities().set_index("profile")["probability"]
    assert fit.mastery_rates()["rate"][0] == pytest.approx(classes[classes.index.str.startswith("1")].sum())
    assert list(fit.common_profiles(3)["profile"]) == list(classes.nlargest(3).index)
    np.testing.assert_allclose(fit.attribute_correlations(), np.corrcoef(small.profiles.T), atol=0.1)
    assert (fit.classify().to_numpy() == small.profiles).mean() > 0.94
    pd.testing.assert_frame_equal(fit.score(as_floats(small)), fit.mastery())
    assert fit.bic - fit.aic == pytest.approx(fit.n_parameters * (np.log(400) - 2))
    assert fit.summary().startswith("Converged")
    assert ("(chosen by auto); attributes" in fit.summary()) == (method == "auto")


def test_whole_weights_are_repeated_persons(small):
    times = np.random.default_rng(0).integers(0, 4, 400)
    weighted = dcm.fit(as_floats(small), small.q, weights=times, method="em")
    repeated = dcm.fit(np.repeat(as_floats(small), times, axis=0), small.q, method="em")
    np.testing.assert_allclose(weighted.eta, repeated.eta, atol=1e-6)
    assert weighted.loglik * times[times > 0].mean() == pytest.approx(repeated.loglik)


def test_new_persons_are_scored_in_their_own_group():
    data = dcm.simulate("k3", n=900, groups=3, impact=1, seed=1)
    fit, last = dcm.fit(data.responses, data.q, method="em"), data.responses.groups == 2
    np.testing.assert_allclose(
        fit.score(as_floats(data)[last], group=["G3"] * 300, background=True), fit.mastery(background=True)[last]
    )
    with pytest.raises(dcm.InputError, match="has the groups 'G1', 'G2', 'G3'"):
        fit.score(as_floats(data), background=True)
    with pytest.raises(dcm.InputError, match="no group 'g1', but one named 'G1'"):
        fit.score(as_floats(data)[:1], group=["g1"], background=True)
    with pytest.warns(UserWarning, match="no group 'next term', so all its groups are pooled"):
        pooled = fit.score(as_floats(data), group=["next term"] * 900, background=True)
    posterior = twins.posterior(data.q, Responses(data.responses.answers), fit.eta, fit.pi.mean(axis=0)[None])[1]
    np.testing.assert_allclose(pooled, posterior @ all_profiles(3), atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"method": "em", "burn_in": None, "kept": None}, {"attributes": "saturated"}, {"attributes": "pairwise"}],
)
def test_threads_change_no_estimate(options):
    data = dcm.simulate("k7", n=40_000, seed=1)
    options = {"method": "emhrm", "burn_in": 5, "kept": 5, "max_iterations": 5} | options
    one, two = (dcm.fit(data.responses, data.q, threads=threads, **options) for threads in (1, 2))
    np.testing.assert_array_equal(one.parameters.flat(), two.parameters.flat())


@pytest.mark.parametrize("attributes", ["pairwise", "higher_order"])
def test_sampled_loglik_agrees_with_the_exact_one_within_its_error(attributes):
    data = dcm.simulate("k7", n=500, correlation=0.5, missing=0.2, seed=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    fit = dcm.fit(as_floats(data), data.q, method="emhrm", attributes=attributes, weights=weights)
    scores = []
    for seed in range(8):
        estimate, error = marginal_loglik(replace(parts_of(fit).sample.problem, seed=seed), fit.parameters)
        scores.append((estimate - fit.loglik) / error)
    assert error < 6
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.8


def test_nothing_of_size_two_to_the_k_at_large_k(tmp_path):
    data = dcm.simulate("random", k=40, n_items=240, n=1000, correlation=0.5, blocks=4, quality=0.8, seed=1)
    tracemalloc.start()
    fit = dcm.fit(data.responses, data.q, chains=2, burn_in=40, kept=40)
    fit.save(tmp_path / "fit.dcm")
    summary, peak = fit.summary(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert "method bayes (chosen by auto); attributes combined (chosen by auto)" in summary
    assert "±" in summary
    assert (fit.classify().to_numpy() == data.profiles).mean() > 0.95
    assert len(fit.common_profiles()) == 10
    with pytest.raises(dcm.InputError, match="too many classes"):
        fit.class_probabilities()


@pytest.mark.parametrize(("method", "note"), [("emhrm", "had not settled"), ("mh", "chains disagree")])
def test_an_unsettled_sampler_says_so(method, note):
    data = dcm.simulate("k7", n=20_000, quality=0.35, seed=1)
    fit = dcm.fit(data.responses, data.q, method=method, burn_in=0, kept=20)
    assert not fit.converged
    assert note in fit.notes[0]


@pytest.mark.parametrize("method", QUICK)
def test_degenerate_items_and_persons_are_fitted_and_named(small, method):
    answers = as_floats(small)
    answers[:, 0], answers[:, 1], answers[10:, 2], answers[20:23] = 1, np.nan, np.nan, np.nan
    fit = dcm.fit(answers, small.q, method=method, **QUICK[method])
    notes = " ".join(fit.notes)
    for expected in ("same answer to 'I1'", "Nobody answered 'I2'", "30 persons answered 'I3'", "3 persons gave no"):
        assert expected in notes
    assert fit.eta[:2].min() > 0.97
    assert np.isfinite(fit.loglik)
    np.testing.assert_allclose(fit.mastery().iloc[20], fit.mastery_rates()["rate"], atol=1e-9)


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize(("k", "n_items", "n"), [(1, 8, 200), (5, 30, 20), (2, 1000, 100)])
def test_extreme_shapes(k, n_items, n, method):
    data = dcm.simulate("random", k=k, n_items=n_items, max_attributes=min(k, 2), n=n, quality=0.7, seed=1)
    short = {name: {"burn_in": 50, "kept": 100, "chains": 2} for name in ("auto", "mh")}
    fit = dcm.fit(data.responses, data.q, method=method, **(QUICK | short)[method])
    tested = parts_of(fit).sample.maximum.estimates
    expected = twins.expect(data.q, data.responses, tested.solution.parameters.eta, tested.population.pi)[0]
    assert fit.loglik == pytest.approx(expected)
    assert ((fit.mastery().to_numpy() > 0.5) == data.profiles).mean() > (0.999 if n_items == 1000 else 0.8)


def test_attributes_that_q_cannot_identify_are_named():
    entries = np.array([[1, 0, 0, 0]] * 3 + [[0, 1, 1, 0]] * 3 + [[1, 0, 0, 1]] * 2)
    answers = np.random.default_rng(0).integers(2, size=(100, 8))
    notes = " ".join(dcm.fit(answers, entries, model="dina", method="em").notes)
    assert "identify 'A4': fewer than 3" in notes
    assert "identify 'A2', 'A3': they are measured by exactly the same items" in notes
    assert "identify 'A2', 'A3', 'A4': no item measures each alone" in notes
    data = dcm.simulate("k7", n=500, model="dina", seed=1)
    assert "identify" not in " ".join(dcm.fit(data.responses, data.q, model="dina", method="em").notes)


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (30, {"method": "em"}, "K = 30 is too large for method em.*Use method emhrm"),
        (30, {"attributes": "saturated"}, "too large for saturated attributes"),
        (3, {"metod": "em"}, "Did you mean 'method'"),
        (3, {"model": "dinna"}, "model: .*'dina'.*not 'dinna'"),
        (3, {"model": ["dina", "gdina"]}, "2 names for 3 items"),
        (3, {"tolerance": 0}, "tolerance: .*greater than 0"),
        (3, {"method": "mh", "starts": 3}, "options are burn_in, kept, chains"),
        (3, {"method": "em", "burn_in": 10}, "burn_in has no effect under method em, only under bayes, emhrm"),
        (3, {"method": "mh", "tolerance": 1e-3}, "tolerance has no effect under method mh"),
        (3, {"restarts": 4}, "restarts has no effect under method search .* only under mcdm"),
        (3, {"hierarchy": [("A1", "B")]}, "no attribute 'B'"),
    ],
)
def test_bad_options_get_a_clear_message(k, options, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.fit(Responses(np.zeros((5, k), np.uint8)), np.eye(k), **options)


def test_rules_are_compared_on_one_data_set(small):
    table = dcm.compare_rules(small.responses, small.q).set_index(["framework", "criterion", "tolerance"])
    assert len(table) == 30
    assert table.loc[("mcdm", "comp", 1e-8), "gap"] < 1e-6 < table.loc[("single start", "rl", 1e-4), "gap"]


def test_progress_shows_when_a_fit_is_slow(small, monkeypatch, capsys):
    monkeypatch.setattr("dcm.api.status_line._QUIET_SECONDS", 0)
    dcm.fit(small.responses, small.q, method="emhrm", progress=True)
    assert "dcm: iteration " in capsys.readouterr().err


def test_simulated_answers_follow_their_items_into_another_q(small):
    q = small.q.to_frame().rename(index=lambda name: f"item {name}")
    data = dcm.simulate(q, n=300, seed=1)
    frame = data.responses.to_frame()
    assert list(frame) == list(q.index)
    other = q.sort_index()[1:]
    fit = dcm.fit(data.responses, other, method="em")
    np.testing.assert_array_equal(fit.responses.answers, frame[other.index])
    assert fit.responses.unused_columns == ("item I1",)
    with pytest.raises(dcm.InputError, match="no column for 40 of Q's 40 items"):
        dcm.fit(data.responses, small.q)


def test_item_models_go_by_name_where_they_have_names(small):
    names = ["dina", "dino", "gdina", "gdina"] * 10
    table = pd.DataFrame({"item": small.q.items, "model": names})
    shuffled = table.sort_values("item")
    by_name = shuffled.set_index("item")["model"]
    for model in (table["model"], shuffled, by_name, dict(by_name)):
        assert dcm.fit(small.responses, small.q, model=model, method="em").options.model == tuple(names)
    fits = dcm.fit_rules(small.responses, small.q, criteria=["ll"], tolerances=[1e-3], model=shuffled)
    assert fits["ll", 1e-3].options.model == tuple(names)
    for model, cause in ((shuffled["model"], "reordered"), (by_name[1:], "none for 1 of Q's 40 items: 'I1'")):
        with pytest.raises(dcm.InputError, match=cause):
            dcm.fit(small.responses, small.q, model=model)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"encodng": "gbk"}, "Did you mean 'encoding'"),
        ({"hierarchy": ("A1", "A2")}, "a list of pairs"),
        ({"prior": 2}, "a pair"),
    ],
)
def test_a_malformed_keyword_says_what_is_expected(small, keywords, cause):
    with pytest.raises(dcm.InputError, match=cause):
        dcm.fit(small.responses, small.q, **keywords)
