"""Fixed, tied and starting values, priors by kind and item, and models from published tables."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import dcm
from dcm.engines.exact.likelihood import Likelihood
from dcm.report.fit import fit_tables

SHORT = {"burn_in": 50, "kept": 100}
METHODS = {"em": {}, "mh": SHORT, "emhrm": {}, "auto": SHORT}


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k4_j16", n=800, correlation=0.3, seed=1)


@pytest.fixture(scope="module")
def first(data):
    return dcm.fit(data.responses, data.q, method="em")


def of_items(table, items):
    return table[table["item"].isin(items)].reset_index(drop=True)


@pytest.mark.parametrize("method", METHODS)
def test_fixed_items_keep_their_values_and_have_no_parameters(data, first, method):
    anchors = of_items(first.success_probabilities(), data.q.items[::2])
    later = dcm.simulate("k4_j16", n=500, seed=2)
    fit = dcm.fit(later.responses, later.q, fixed=anchors, method=method, **METHODS[method])
    found = of_items(fit.success_probabilities(se=True), data.q.items[::2])
    np.testing.assert_array_equal(found["estimate"], anchors["estimate"])
    assert (found["se"] == 0).all() and (found["note"] == "fixed").all()
    assert fit.n_parameters == len(first.eta) - len(anchors) + 15
    assert (of_items(fit.success_probabilities(se=True), data.q.items[1::2])["se"] > 0).all()


def test_values_come_from_a_fit_a_saved_model_or_a_spreadsheet(data, first, tmp_path):
    first.save(tmp_path / "model.dcm")
    table = first.success_probabilities()
    table.assign(group=table["group"].astype(int)).to_csv(tmp_path / "items.csv", sep=";", index=False)
    for source in (first, tmp_path / "model.dcm", tmp_path, str(tmp_path / "items.csv"), table[::-1]):
        fit = dcm.fit(data.responses, data.q, fixed=source, method="em")
        np.testing.assert_allclose(fit.eta, first.eta, rtol=1e-14)
        assert (fit.n_parameters, fit.loglik) == (15, pytest.approx(first.loglik, abs=1e-3))
    assert fit.mastery_rate_intervals()["se"].lt(first.mastery_rate_intervals()["se"]).all()
    assert fit.model_fit().df == first.model_fit().df + len(first.eta)
    assert dcm.compare(held=fit, free=first)["df"].tolist() == [len(first.eta), 0]


def test_a_fits_values_follow_their_attributes_into_another_order(data, first):
    q = data.q.to_frame().iloc[:, ::-1]
    file_form = pd.read_csv(io.StringIO(fit_tables(first).tables["success_probabilities"].to_csv(index=False)))
    for source in (first, first.success_probabilities(), file_form.assign(item=file_form["item"].str.lower())):
        fit = dcm.fit(data.responses, q, fixed=source, method="em")
        np.testing.assert_allclose(fit.mastery()[list(data.q.attributes)], first.mastery(), atol=1e-3)
    q.iloc[0] = 1
    with pytest.raises(dcm.InputError, match="fixed, item 'I1': its values are for"):
        dcm.fit(data.responses, q, fixed=first)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table[1:], "item 'I1': there is no value for its latent group '0'"),
        (lambda table: table.assign(item="x" + table["item"]), "none of its items"),
        (lambda table: table.assign(estimate=100 * table["estimate"]), "which is no probability"),
        (lambda table: table.drop(columns="group"), "no column 'group'"),
        (lambda table: pd.concat([table, table[:1]]), "two values"),
    ],
)
def test_a_faulty_table_is_refused(data, first, change, cause):
    with pytest.raises(dcm.InputError, match=cause):
        dcm.fit(data.responses, data.q, fixed=change(first.success_probabilities()))


@pytest.mark.parametrize("model", ["gdina", "llm"])
def test_tied_items_maximise_the_likelihood_with_one_set_of_values(model):
    q = np.array([[1, 0], [0, 1]] * 3 + [[1, 1]] * 2)
    data = dcm.simulate(q, n=600, guess={"low": 0.1, "high": 0.3}, seed=3)
    options = {"model": model, "method": "em", "monotone": False}
    fit = dcm.fit(data.responses, q, tied=[("I1", "I2"), ("I7", "I8")], **options)
    free, size = dcm.fit(data.responses, q, **options), {"gdina": 4, "llm": 3}[model]
    design = np.eye(4) if model == "gdina" else np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])
    likelihood = Likelihood(data.q, data.responses)

    def eta_of(x):
        wide = design @ x[10 : 10 + size]
        return 1 / (1 + np.exp(-np.r_[x[:2], x[:10], wide, wide]))

    def deviance(x):
        shares = np.exp(np.r_[0, x[-3:]])
        return -likelihood.expect(eta_of(x), shares / shares.sum()).loglik

    best = optimize.minimize(deviance, np.r_[[-1, 1] * 5, np.linspace(-1, 1, size), 0, 0, 0], method="BFGS")
    assert (fit.loglik, fit.n_parameters) == (pytest.approx(-best.fun, abs=1e-3), len(best.x))
    steps = 1e-3 * np.eye(len(best.x))
    slopes = [optimize.approx_fprime(best.x + step, deviance, 1e-5) for step in (*steps, *-steps)]
    hessian = np.subtract(*np.split(np.array(slopes), 2)) / 2e-3
    jacobian = optimize.approx_fprime(best.x, eta_of)
    errors = np.sqrt(np.diag(jacobian @ np.linalg.inv(hessian) @ jacobian.T))
    np.testing.assert_allclose(fit.intervals(information="observed").se, errors, rtol=0.02)
    assert dcm.compare(tied=fit, free=free)["df"].tolist() == [2 + size, 0]
    sampled = dcm.fit(
        data.responses, q, model=model, tied=[("I1", "I2"), ("I7", "I8")], method="mh", burn_in=200, kept=800
    )
    np.testing.assert_array_equal(sampled.eta[:2], sampled.eta[2:4])
    np.testing.assert_allclose(sampled.eta, fit.eta, atol=0.03)


def test_a_fit_started_at_its_own_end_stays_there(data, first):
    again = dcm.fit(data.responses, data.q, method="em", start=first)
    assert again.iterations < 10 < first.iterations
    np.testing.assert_allclose(again.eta, first.eta, atol=1e-6)


def test_priors_by_kind_and_item_add_their_counts():
    answers, q = np.tile([[0] * 12, [1] * 12], (20, 1)), np.ones((12, 1), dtype=int)  # classes are certain
    prior = {"guess": (5, 25), "slip": (3, 9), "I2": (2, 2), "I3": {"slip": (11, 11)}}
    table = dcm.fit(answers, q, model="dina", prior=prior, method="em").guess_slip()
    np.testing.assert_allclose(table["guess"][:3], [4 / 48, 1 / 22, 4 / 48], atol=1e-6)
    np.testing.assert_allclose(table["slip"][:3], [2 / 30, 1 / 22, 10 / 40], atol=1e-6)
    with pytest.raises(dcm.InputError, match="prior: Q has no item 'gues'"):
        dcm.fit(answers, q, prior={"gues": (2, 2)})


def test_a_published_table_scores_people_without_any_data(data, first, tmp_path):
    model = dcm.from_table(first.success_probabilities(), data.q, population=first.class_probabilities())
    model.save(tmp_path / "model.dcm")
    np.testing.assert_allclose(dcm.load(tmp_path / "model.dcm").score(data.responses), first.mastery(), atol=1e-9)
    assert "from given values" in model.summary()
    items = pd.DataFrame({"Item": ["a", "b"], "Guess": [0.2, 0.1], "Slip": [0.1, 0.3]})
    q = pd.DataFrame({"skill": [1, 1]}, index=["a", "b"])
    rates = pd.DataFrame({"attribute": ["skill"], "rate": [0.25]})
    scored = dcm.from_table(items, q, model="dina", population=rates).score(pd.DataFrame({"b": [0], "a": [1]}))
    assert scored["skill"][0] == pytest.approx(0.25 * 0.9 * 0.3 / (0.25 * 0.9 * 0.3 + 0.75 * 0.2 * 0.9))


def test_a_later_cohort_is_recovered_on_the_anchors_scale():
    rows = []
    for seed in range(60):
        design = {"q": "k4_j32", "correlation": 0.4, "quality": {"low": 0.4, "high": 0.8}, "truth_seed": 1}
        first, later = (dcm.simulate(n=n, difficulty=d, seed=seed + n, **design) for n, d in ((3000, 0.3), (600, -0.5)))
        calibration = dcm.fit(first.responses, first.q.to_frame()[:20], method="em", tolerance=1e-4)
        rates = dcm.fit(
            later.responses, later.q, fixed=calibration, method="em", tolerance=1e-4
        ).mastery_rate_intervals()
        truth = later.mastery_rates[0]
        rows.append([rates["rate"] - truth, (rates["lower"] < truth) & (truth < rates["upper"])])
    bias, coverage = np.mean(rows, axis=(0, 2))
    assert abs(bias) < 0.006 and 0.91 < coverage < 0.99


def test_groups_are_compared_with_every_item_fixed(data, first, tmp_path):
    fit = dcm.fit(data.responses, data.q, fixed=first, group=["a", "b"] * 400, method="em")
    fit.report(tmp_path / "report.html")
    assert fit.compare_groups()["p_value"].notna().all() and "all are fixed" in fit_tables(fit).reasons["dif"]


def test_a_prior_on_a_tied_item_holds_for_its_set(data):
    options = {"tied": [("I1", "I3")], "method": "em"}
    fits = [dcm.fit(data.responses, data.q, prior={item: {"guess": (500, 500)}}, **options) for item in ("I1", "I3")]
    assert fits[0].eta[0] == fits[1].eta[0] > 0.4


def test_an_item_that_nobody_answered_moves_no_score(data):
    answers = np.asarray(data.responses)
    blanked = np.where(np.arange(16) == 0, np.nan, answers)
    fit = dcm.fit(blanked, data.q, method="em")
    pd.testing.assert_frame_equal(fit.score(answers), fit.score(blanked))


def test_a_table_of_few_classes_scores_rightly_at_large_k():
    q = pd.DataFrame(np.vstack([np.eye(17, dtype=int)] * 2), [f"i{j}" for j in range(34)])
    items = pd.DataFrame({"item": q.index, "guess": 0.2, "slip": 0.2})
    classes = pd.DataFrame({"profile": ["0" * 17, "1" * 17], "probability": 0.5})
    assert dcm.from_table(items, q, model="dina", population=classes).score(np.ones((8, 34))).min(axis=None) > 0.999


@pytest.mark.parametrize("table", ["success_probabilities", "guess_slip"])
def test_a_table_of_anchors_is_refused_for_other_attributes(table, tmp_path):
    q = pd.DataFrame([[1, 0], [0, 1]] * 3, [f"I{j}" for j in range(1, 7)], ["add", "carry"])
    answers = dcm.simulate(q, n=200, seed=1).responses.to_frame()
    anchors = getattr(dcm.fit(answers, q, model="dina", method="em"), table)()
    anchors.to_csv(tmp_path / "anchors.csv", index=False)
    q.loc["I1"] = [0, 1]
    for given in (anchors, tmp_path / "anchors.csv"):
        with pytest.raises(dcm.InputError, match="item 'I1': its values are for 'add', but in Q it needs 'carry'"):
            dcm.fit(answers, q, model="dina", method="em", fixed=given)
