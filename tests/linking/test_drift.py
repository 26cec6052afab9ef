"""Fixed items are tested against their given values, and the default frees those that have drifted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import dcm
from dcm.api.fit_keywords import checked
from dcm.assessment.linking.drift import AnchorScores, DriftRegression


def values(model, item):
    return model.success_probabilities().query("item == @item")["estimate"].tolist()


def freed(model):
    return model.anchors().query("freed")["item"].tolist()


def test_a_drifted_anchor_does_not_move_the_defaults_rate(years, first_by_em):
    short = years.new[:11].assign(guess=years.new["guess"][:11] + np.r_[np.zeros(8), [0.15] * 3])
    data = years.answers(short, 3000, 5, mean=0.2, drift={"a2": 0.35})
    fit = dcm.fit(data, years.q_new[:11], fixed=first_by_em)
    assert abs(fit.mastery_rates()["rate"][2] - ndtr(0.2)) < 0.04
    assert freed(fit) == ["a2"] and "'a2' has drifted" in fit.notes[0] and "freed" in fit.notes[0]
    assert values(fit, "a5") == values(first_by_em, "a5") and values(fit, "a2") != values(first_by_em, "a2")
    kept = dcm.fit(data, years.q_new[:11], fixed=first_by_em, drift="keep")
    assert kept.mastery_rates()["rate"][2] > ndtr(0.2) + 0.06
    assert not freed(kept) and kept.anchors().query("drifted")["item"].tolist() == ["a2"]


@pytest.mark.parametrize("method", ["em", "mcdm", "vb", "gibbs", "stem"])
def test_a_named_method_tests_its_anchors_and_frees_them_on_request(method, years, first_by_em):
    data = years.answers(years.new, 600, 6, mean=0.4, drift={"a0": -0.25, "a4": 0.25})
    held = dcm.fit(data, years.q_new, fixed=first_by_em, method=method)
    assert values(held, "a0") == pytest.approx(values(first_by_em, "a0")) and "drift='free'" in held.notes[0]
    table = dcm.fit(data, years.q_new, fixed=first_by_em, method=method, drift="free").anchors().set_index("item")
    assert table.index[table["freed"]].tolist() == ["a0", "a4"] and len(table) == 8
    assert table["shift"]["a0"] < -0.15 and table["shift"]["a4"] > 0.15
    assert (table["freed"] == (table["p_adjusted"] < 0.02)).all()


def test_continuous_skills_free_only_the_drifted_anchor(first_in_degrees, second_in_degrees):
    assert second_in_degrees.latent == "continuous" and freed(second_in_degrees) == ["a1"]
    before, after = (own.item_curves().set_index("item")["location"] for own in (first_in_degrees, second_in_degrees))
    assert after["a1"] < before["a1"] - 0.2 and after["a2"] == pytest.approx(before["a2"], abs=1e-5)


def test_the_error_of_a_small_calibration_is_not_taken_for_drift(years):
    data, counts = years.answers(years.new, 5000, 7), np.zeros(2)
    for seed in range(4):
        first = dcm.fit(years.answers(years.old, 120, 10 + seed), years.q_old, method="em", model="dina")
        for i, given in enumerate([first, first.success_probabilities()]):
            counts[i] += dcm.fit(data, years.q_new, fixed=given, method="em").anchors()["drifted"].sum()
    assert counts[0] <= 1 and counts[1] >= 8  # A table does not know its errors.


def test_an_anchor_is_not_blamed_for_the_pull_of_another():
    """Three anchors share an unknown level, so the drift of one gives the others half its score with the other sign."""
    information = 2000 * (np.eye(3) - 1 / 3)
    gradient, zeros = information @ [0.3, 0, 0], np.zeros(3)
    scores = AnchorScores(
        gradient, information, zeros, np.zeros((128, 3)), zeros, np.arange(3), np.eye(3), zeros + 1, 1
    )
    regression = DriftRegression([scores], 3)
    assert regression.tests(np.zeros(3, dtype=bool)).drifted.all()
    chosen = regression.drifted(3)
    assert chosen.tolist() == [True, False, False]
    np.testing.assert_allclose(regression.tests(chosen).shifts, [0.3, 0, 0], atol=1e-9)


def test_an_item_with_steps_is_freed_whole():
    data = dcm.simulate([[1, 0], [0, 1]] * 5, n=2400, seed=1).responses.to_frame().astype(int)
    data = data.assign(I1=data["I1"] + data["I1"] * data["I3"]).drop(columns="I3")
    q = pd.DataFrame([[1, 0], [0, 1]] * 5, [f"I{j + 1}" for j in range(10)]).drop("I3").set_axis(["A", "B"], axis=1)
    options = {"method": "em", "partial_credit": True}
    first, later = dcm.fit(data[:1200], q, **options), data[1200:].copy()
    later.loc[(later["I1"] == 1) & (later.index % 3 > 0), "I1"] = 2
    fit = dcm.fit(later, q, fixed=first, drift="free", **options)
    assert freed(fit) == ["I1"] and fit.anchors()["df"][0] == 4
    assert fit.model.items.constraints.free.tolist() == [True] * 2 + [False] * 8


@pytest.mark.parametrize("persons", [False, True])
def test_a_saved_model_keeps_its_tests(persons, second_in_degrees, tmp_path):
    second_in_degrees.save(tmp_path / "model.dcm", persons=persons)
    model = dcm.load(tmp_path / "model.dcm")
    pd.testing.assert_frame_equal(model.anchors(), second_in_degrees.anchors())
    pd.testing.assert_frame_equal(model.mastery_rate_intervals(), second_in_degrees.mastery_rate_intervals())
    assert model.notes[0] == second_in_degrees.notes[0]


def test_stopping_rules_are_compared_on_the_freed_model(years, first_by_em):
    data = years.answers(years.new, 600, 6, drift={"a4": 0.3})
    fits = dcm.fit_rules(data, years.q_new, criteria=["ll"], tolerances=[1e-6], fixed=first_by_em, drift="free")
    assert freed(fits["ll", 1e-6]) == ["a4"] and values(fits["ll", 1e-6], "a4") != values(first_by_em, "a4")


def test_a_study_keys_a_named_method_by_the_given_values_alone(first_by_em):
    def content(**options):
        return checked({"fixed": first_by_em, **options}).model_dump(mode="json", exclude_defaults=True)

    held = content(method="em")
    assert held.keys() == {"method", "fixed"} and held["fixed"].keys() == {"items", "labels", "population"}
    assert held["fixed"]["items"][0].keys() == {"item", "probabilities", "groups", "attributes"}
    assert checked(content()).fixed == checked({"fixed": first_by_em}).fixed  # The default's jobs get the errors too.


def test_fits_without_anchors_or_a_likelihood(years, first_by_em):
    assert first_by_em.anchors().empty
    with pytest.raises(dcm.InputError, match="drift: method npc has no likelihood"):
        dcm.fit(years.answers(years.new, 50, 1), years.q_new, method="npc", drift="free")


def test_a_study_frees_anchors_and_rebuilds_its_fits(tmp_path):
    values = dcm.fit(dcm.simulate("k3", n=2000, seed=1).responses, "k3", method="em").success_probabilities()[:12]
    values.loc[0, "estimate"] += 0.4
    values.to_csv(tmp_path / "anchors.csv", index=False)

    def items(outputs):
        estimator = f"{{method: em, fixed: anchors.csv, drift: free, outputs: {outputs}}}"
        text = f"{{name: s, replications: 2, design: {{q: k3, n: 500}}, estimators: {{em: {estimator}}}}}"
        (tmp_path / "study.yaml").write_text(text)
        return dcm.load_results(dcm.run_study(tmp_path / "study.yaml", results=tmp_path)).parameters

    before, after = items("[]"), items("[se]")
    assert abs(before["bias"][0]) < 0.1 and after["bias"][0] == before["bias"][0]
    assert after["mean_se"][0] > 0.01 and after["mean_se"][2] == 0
