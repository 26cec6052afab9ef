"""What the default claims of persons and items holds when skills come in degrees."""

import numpy as np
import pandas as pd
import pytest

import dcm


def true_masters(fit, theta):
    return theta > np.diag(np.quantile(theta, 1 - fit.mastery_rates()["rate"].to_numpy(), axis=0))


def test_claimed_accuracy_is_the_true_one(continuous):
    fit, table = continuous.fit, continuous.fit.accuracy()
    right = fit.classify().to_numpy() == true_masters(fit, continuous.theta)
    assert fit.latent == "continuous" and fit.converged
    assert table["accuracy"][:-1].mean() == pytest.approx(right.mean(), abs=0.025)
    assert table["accuracy"].iloc[-1] == pytest.approx(right.all(axis=1).mean(), abs=0.05)
    assert table["accuracy_map"].iloc[-1] >= table["accuracy"].iloc[-1]
    assert (~right[np.abs(fit.mastery().to_numpy() - 0.5) > 0.49]).mean() < 0.01
    again = fit.score(continuous.test.answers(continuous.theta)).to_numpy() > 0.5
    assert table["consistency"][:-1].mean() == pytest.approx((again == fit.classify().to_numpy()).mean(), abs=0.025)


def test_a_named_method_and_binary_attributes_stay_as_they_were(continuous):
    named, binary = (
        dcm.fit(continuous.answers, continuous.test.q, **own) for own in ({"method": "bayes"}, {"latent": "binary"})
    )
    assert named.latent == binary.latent == "binary"
    pd.testing.assert_frame_equal(named.mastery(), binary.mastery())
    np.testing.assert_array_equal(binary.eta, continuous.fit.eta)
    np.testing.assert_allclose(continuous.fit.mastery_rates()["rate"], binary.mastery_rates()["rate"], atol=0.015)
    right = binary.classify().to_numpy() == true_masters(binary, continuous.theta)
    assert binary.accuracy()["accuracy"][:-1].mean() > right.mean() + 0.04


def test_binary_answers_keep_binary_attributes():
    data = dcm.simulate("k3", n=500, correlation=0.5, seed=3)
    fit = dcm.fit(data.responses, data.q)
    table = fit.compare_latent().set_index("model")
    assert fit.latent == table["loss"].idxmin() == "binary"
    assert table["gap"]["one ability"] > 4 * table["se"]["one ability"] > 0 == table["se"]["binary"]
    assert fit.added_value()["adds"].all()
    assert (np.corrcoef(fit.skills().T, data.profiles.T).diagonal(3) > 0.75).all()


def test_the_losses_are_those_of_held_out_answers(continuous):
    """Each person hides one answer, so that the others are nearly all there."""
    answers, rows = continuous.answers.to_numpy(float), np.arange(1000)
    table, fresh = (
        continuous.fit.compare_latent().set_index("model"),
        continuous.test.answers(continuous.theta).to_numpy(),
    )
    assert table["loss"].idxmin() == "continuous" and table["gap"]["binary"] > 4 * table["se"]["binary"]
    hidden = answers.copy()
    hidden[rows, rows % 24] = np.nan
    for latent in ("binary", "continuous"):
        chances = dcm.fit(hidden, continuous.test.q, latent=latent).predict().to_numpy()
        loss = -np.log(np.where(fresh, chances, 1 - chances)).mean()  # New answers have seen one answer more.
        assert table["loss"][latent] - 0.02 < loss < table["loss"][latent] + 0.005


def test_the_diagnosis_adds_nothing_to_one_ability(make_test):
    test = make_test(1, correlation=1)
    fit = dcm.fit(test.answers(test.skills(800)), test.q)
    assert not fit.added_value()["adds"].any()
    assert fit.learn_hierarchy().pairs == []


def test_skills_have_honest_errors(continuous):
    table = continuous.fit.skills(se=True)
    z = (table[list("abc")].to_numpy() - continuous.theta) / table[["a_se", "b_se", "c_se"]].to_numpy()
    assert 0.92 < (np.abs(z) < 1.96).mean() < 0.98


def test_predictions_follow_the_true_chances(continuous):
    fit, predicted = continuous.fit, continuous.fit.predict()
    truth = continuous.test.chances(continuous.theta)
    assert np.polyfit(predicted.to_numpy().ravel(), truth.ravel(), 1) == pytest.approx([1, 0], abs=0.03)
    np.testing.assert_allclose(fit.predict([7, 0], ["I2", "I24"]), [predicted["I2"][7], predicted["I24"][0]])
    for persons, items, words in (
        ([1000], ["I1"], "no person"),
        ([0], ["X"], "no item"),
        ([0, 1], ["I1"], "each item"),
    ):
        with pytest.raises(dcm.InputError, match=words):
            fit.predict(persons, items)


def test_binary_predictions_match_exact_enumeration():
    data = dcm.simulate("k3", n=100, missing=0.5, seed=1)
    fit = dcm.fit(data.responses, data.q, method="em")
    chances, answers = fit.eta[fit.q.groups_of(dcm.data.all_profiles(3))], data.responses.answers
    joint = fit.pi[0] * np.exp((answers == 1) @ np.log(chances).T + (answers == 0) @ np.log1p(-chances).T)
    np.testing.assert_allclose(fit.predict(), joint / joint.sum(axis=1, keepdims=True) @ chances, atol=0.02)


@pytest.mark.parametrize("latent", ["binary", "continuous"])
def test_plausible_values_are_draws_from_the_posterior(continuous, latent):
    fit = continuous.fit if latent == "continuous" else dcm.fit(continuous.answers, continuous.test.q, method="em")
    values, mastery = fit.plausible_values(20), fit.mastery().to_numpy()
    by_draw = values.to_numpy().reshape(20, 1000, 3)
    np.testing.assert_allclose(by_draw.mean(axis=1), np.tile(mastery.mean(axis=0), (20, 1)), atol=0.05)
    assert np.mean((by_draw - mastery) ** 2) == pytest.approx(np.mean(mastery * (1 - mastery)), abs=0.01)


def test_cuts_set_the_standard(continuous):
    test, cuts = continuous.test, {"a": 0.7, "B": 0.35}
    fit = dcm.fit(continuous.answers, test.q, cuts=cuts)
    theta = test.skills(100_000)
    for k, cut in enumerate(cuts.values()):
        shares = test.chances(theta)[:, test.q.iloc[:, k] == 1].mean(axis=1)
        curve = pd.Series(shares).groupby(np.argsort(np.argsort(theta[:, k])) // 500).mean()
        row = fit.mastery_rate_intervals(0.99).iloc[k]
        assert row["lower"] < (curve > cut).mean() < row["upper"] < row["lower"] + 0.15
    assert fit.cuts()["cut"].tolist() == [0.7, 0.35, continuous.fit.cuts()["cut"][2]]
    classes = fit.class_probabilities()
    assert classes["probability"][classes["profile"].str[0] == "1"].sum() == pytest.approx(
        fit.mastery_rates()["rate"][0], abs=0.015
    )


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"cuts": {"d": 0.5}}, "no attribute 'd'"),
        ({"cuts": [0.5, 0.5]}, "2 numbers"),
        ({"cuts": 70}, "cuts"),
        ({"cuts": 0.9999, "kept": 8}, "nobody can expect"),
        ({"cuts": 0.5, "latent": "binary"}, "latent='continuous'"),
        ({"latent": "continuous", "hierarchy": [("a", "b")]}, "hierarchy"),
        ({"latent": "continuous", "method": "em"}, "no effect under method em"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(continuous, keywords, words):
    with pytest.raises(dcm.InputError, match=words):
        dcm.fit(continuous.answers[:100], continuous.test.q, **keywords)


def test_validation_mends_wrong_rows_and_keeps_the_others(continuous):
    right, wrong = continuous.test.q, continuous.test.q.copy()
    wrong.loc["I1"], wrong.loc["I5"] = [0, 1, 0], [1, 1, 0]
    assert continuous.fit.validate_q()["changed"].sum() <= 1
    suggested = dcm.fit(continuous.answers, wrong).suggested_q().to_frame()
    assert (suggested.loc[["I1", "I5"]] == right.loc[["I1", "I5"]]).all(axis=None)
    assert (suggested != right).any(axis=1).sum() <= 1


_EXPECTS_TOO_FEW = pytest.mark.xfail(
    reason="a binary calibration expects 1% of guessers, so it finds only half where there are 10%",
    strict=True,
)


@pytest.mark.parametrize("first_calibrated", [0, pytest.param(150, marks=_EXPECTS_TOO_FEW)])
def test_persons_who_answer_at_random_neither_bias_the_rates_nor_get_sure_results(first_calibrated):
    data = dcm.simulate("k3", n=1500, correlation=0.5, difficulty=-0.8, quality=0.7, seed=2)
    answers = data.responses.answers.copy()
    answers[:150] = np.random.default_rng(0).random((150, 40)) < 0.5
    fit = dcm.fit(answers[first_calibrated:], data.q)
    np.testing.assert_allclose(fit.mastery_rates()["rate"], data.profiles[150:].mean(axis=0), atol=0.015)
    table = fit.score(answers, flags=True)
    caught, accused = table["flagged"][:150].sum(), table["flagged"][150:].sum()
    assert caught > 0.7 * 150 and caught > 2 * accused
    assert (np.abs(table.iloc[:150, :3] - 0.5) > 0.49).mean(axis=None) < 0.05


def test_a_simulation_from_a_fit_keeps_its_skills_continuous(continuous):
    fit, real = continuous.fit, continuous.answers.to_numpy()
    data = dcm.simulate(from_fit=fit, n=4000, seed=1)
    answers = data.responses.answers
    assert answers.sum(axis=1).std() == pytest.approx(real.sum(axis=1).std(), rel=0.03)
    np.testing.assert_allclose(answers.mean(axis=0), real.mean(axis=0), atol=0.035)
    right = (fit.score(answers).to_numpy() > 0.5) == data.profiles
    assert right.mean() == pytest.approx(fit.accuracy()["accuracy"][:-1].mean(), abs=0.02)
    assert dcm.simulate(from_fit=fit, latent="binary", n=10).skills is None
