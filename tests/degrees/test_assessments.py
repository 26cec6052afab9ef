"""Skills in degrees with all that real assessments add: groups, anchors, covariates, occasions, designs and files."""

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.degrees import rivals


@pytest.fixture(scope="module")
def grouped(make_test):
    """Two groups 0.7 SD apart, with DIF in one item, and a group of one."""
    test, group = make_test(2), np.array(["ref", "focal"] * 1000, dtype=object)
    focal = (group == "focal")[:, None]
    answers = test.answers(test.skills(2000) - 0.7 * focal, shift=-0.8 * focal * (np.arange(24) == 4))
    group[0] = "alone"
    return answers, group, dcm.fit(answers, test.q, group=group)


def test_dif_is_found_and_fair_items_pass(grouped):
    table = grouped[2].dif().set_index("item")
    assert table.index[table["flagged"]].tolist() == ["I5"] and table["favours"]["I5"] == "ref"
    assert (table["p_value"].drop("I5") < 0.05).sum() <= 3
    assert 0.05 < table["effect"]["I5"] < 0.2
    assert (grouped[2].without_small_groups().compare_groups()["highest"] == "ref").all()


def test_a_result_rests_on_the_answers_and_a_saved_model_gives_the_same(grouped, tmp_path):
    answers, group, fit = grouped
    fit.save(tmp_path / "model.dcm")
    saved, some = dcm.load(tmp_path / "model.dcm"), answers[:40]
    assert saved.latent == "continuous"
    for model in (fit, saved):
        np.testing.assert_array_equal(model.score(some, group=group[:40][::-1]), fit.mastery()[:40])
    with_group = saved.score(some, group=group[:40], background=True)
    np.testing.assert_array_equal(with_group, fit.mastery(background=True)[:40])
    assert (with_group - fit.mastery()[:40])[1::2].mean(axis=None) < -0.005
    rates = saved.mastery_rate_intervals()
    assert rates["rate"].isna().tolist() == (rates["group"] == "alone").tolist()
    pd.testing.assert_frame_equal(rates, fit.without_small_groups().mastery_rate_intervals())


def test_a_saved_model_holds_nothing_of_a_group_of_one(grouped, tmp_path):
    grouped[2].save(tmp_path / "model.dcm")
    with np.load(tmp_path / "model.dcm") as stored:
        alone = grouped[2].model.groups.index("alone")
        assert not stored["degrees.offsets"][:, alone].any()
        np.testing.assert_allclose(
            stored["degrees.offsets"].sum(axis=1), 0, atol=1e-3
        )  # The others are about as large.
        np.testing.assert_allclose(stored["degrees.rates"][:, alone], stored["degrees.rates"].mean(axis=1), atol=1e-3)


def test_a_harder_form_with_anchors_leaves_the_rates_where_they_are(make_test):
    test = make_test(3, per_attribute=14)
    rank = pd.Series(test.places).groupby(np.arange(42) % 3).rank().to_numpy()
    theta, easy, hard = test.skills(2000), rank <= 8, rank >= 6
    first = dcm.fit(test.answers(theta).loc[:, easy], test.q[easy])
    second = dcm.fit(test.answers(theta).loc[:, hard], test.q[hard], fixed=first.without_persons())
    assert second.latent == "continuous" and (second.cuts()["cut"] < first.cuts()["cut"] - 0.1).all()
    assert abs((second.mastery_rates()["rate"] - first.mastery_rates()["rate"]).mean()) < 0.025
    shared = test.q.index[easy & hard]
    locations = [fit.item_curves().set_index("item")["location"][shared] for fit in (first, second)]
    np.testing.assert_allclose(*locations, atol=1e-5)


def test_each_group_has_its_own_effects_of_covariates(make_test):
    test, group = make_test(4), np.arange(1600) % 2
    income = 30_000 + 8000 * test.rng.normal(size=1600)
    theta = test.skills(1600) + ((income - 30_000) / 8000 * np.where(group, 0.6, -0.3))[:, None]
    fit = dcm.fit(test.answers(theta).assign(income=income, g=group), test.q, group="g", covariates=["income"])
    table = fit.covariate_effects()
    truth = 1.7 * np.where(table["group"] == "1", 0.6, -0.3) / 8000  # A logistic slope is about 1.7 normal ones.
    assert fit.latent == "continuous" and (np.abs(table["estimate"] - truth) < 3.5 * table["se"]).all()
    assert (table["se"] < 0.2 / 8000).all()


def test_occasions_share_their_items_and_their_standard(make_test):
    test = make_test(5, k=2)
    before = test.skills(1000)
    after = 0.9 * before + 0.5 + np.sqrt(0.19) * test.skills(1000)
    waves = [test.answers(own).assign(id=range(1000), wave=t) for t, own in ((1, before), (2, after))]
    fit = dcm.fit(pd.concat(waves), test.q, id="id", time="wave")
    rates, table = fit.mastery_rates()["rate"].to_numpy(), fit.transitions()
    was, now = (own > np.diag(np.quantile(before, 1 - rates[:2], axis=0)) for own in (before, after))
    np.testing.assert_allclose(rates[2:], now.mean(axis=0), atol=0.04)
    np.testing.assert_allclose(table["gain"], (now & ~was).sum(axis=0) / (~was).sum(axis=0), atol=0.07)
    assert fit.latent == "continuous" and len(fit.item_curves()) == 16 and len(fit.added_value()) == 4


def test_weights_shift_the_rates_and_clusters_widen_their_errors(make_test):
    test, school = make_test(6), np.arange(1200) // 30
    theta = 0.85 * test.skills(1200) + 0.53 * test.rng.normal(size=(40, 1))[school]
    answers, weights = test.answers(theta), np.where(school % 2, 3.0, 1.0)
    keywords = {"cuts": 0.55, "weights": weights, "kept": 32}
    plain, alone, by_school = (
        dcm.fit(answers, test.q, cluster=own, **keywords) for own in (None, np.arange(1200), school)
    )
    errors = [fit.mastery_rate_intervals()["se"].to_numpy() for fit in (plain, alone, by_school)]
    np.testing.assert_allclose(errors[1], errors[0], rtol=0.02)
    assert (errors[2] > 1.7 * errors[0]).all()
    repeated = dcm.fit(answers.loc[answers.index.repeat(weights)], test.q, cuts=0.55, kept=32)
    np.testing.assert_allclose(plain.mastery_rates()["rate"], repeated.mastery_rates()["rate"], atol=0.012)


def test_partial_credit_in_a_sparse_log(make_test):
    test = make_test(7, per_attribute=40)
    theta = test.skills(900)
    scores = test.answers(theta) * (1 + test.answers(theta, shift=-0.5))
    log = scores.reset_index().melt("index", var_name="task").sample(frac=0.11, random_state=0)
    fit = dcm.fit(log, test.q, long=("index", "task", "value"), partial_credit=True)
    skills = fit.skills()
    assert fit.latent == "continuous" and fit.responses.log is not None
    assert np.corrcoef(skills["a"], theta[skills.index.astype(int), 0])[0, 1] > 0.78


def test_a_huge_sample_starts_from_a_subsample(continuous, monkeypatch):
    monkeypatch.setattr(rivals, "MOST_ANSWERS", 8000)
    fit = dcm.fit(continuous.answers, continuous.test.q, cuts=continuous.fit.cuts()["cut"].tolist())
    np.testing.assert_allclose(fit.mastery_rates()["rate"], continuous.fit.mastery_rates()["rate"], atol=0.015)
    assert np.abs(fit.mastery() - continuous.fit.mastery()).mean(axis=None) < 0.025


def test_threads_change_no_result(continuous):
    again = dcm.fit(continuous.answers, continuous.test.q, threads=2)
    pd.testing.assert_frame_equal(again.mastery(), continuous.fit.mastery(), check_exact=True)
