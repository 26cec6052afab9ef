"""A model keeps the items of the calibrations that it was given, with their errors."""

import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.api.fitted_model import parts_of
from dcm.api.parts.calibration_errors import errors_of
from dcm.assessment.linking.deviations import standard_errors
from dcm.cli import main


@pytest.fixture(scope="module")
def second(years, first_by_em):
    return dcm.fit(years.answers(years.new, 600, 8, mean=0.3), years.q_new, fixed=first_by_em, method="em")


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.dcm")
    return dcm.load(tmp_path / "model.dcm")


def test_answers_to_an_earlier_form_are_scored_as_by_enumeration(years, first_by_em, second, tmp_path):
    data = years.answers(years.old, 20, 9)
    chances = first_by_em.eta[first_by_em.q.groups_of(profiles := (np.arange(8)[:, None] >> np.arange(3)) & 1)]
    joint = second.pi * np.exp(data.to_numpy() @ np.log(chances).T + (1 - data.to_numpy()) @ np.log1p(-chances).T)
    for model in (second, reloaded(second, tmp_path)):
        np.testing.assert_allclose(model.score(data), joint @ profiles / joint.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_models_own_items_are_still_read_by_position(years, second):
    data = years.answers(years.new, 5, 9)
    np.testing.assert_array_equal(second.score(data.to_numpy()), second.score(data))
    with pytest.raises(dcm.InputError, match="a12"):
        second.score(data.assign(a12=7))


def test_a_bank_is_handed_down_through_files(years, first_by_em, second, tmp_path):
    third_form = pd.concat([years.new[-6:], years.old[-2:], years.form("c", 9, 2)])
    data, q = years.answers(third_form, 600, 10).assign(sex=["f", "m"] * 300), third_form[list(years.q_old)]
    third = dcm.fit(data, q, fixed=reloaded(second, tmp_path), group="sex", method="em")
    assert len(third.anchors()) == 8  # Two of them were last given in the first year.
    bank = reloaded(third, tmp_path).bank()
    assert bank["item"].nunique() == 15 + 12 + 9 and bank.query("in_form")["item"].nunique() == 17
    then, now = first_by_em.success_probabilities(se=True).query("item == 'a10'"), bank.query("item == 'a10'")
    np.testing.assert_allclose(now[["estimate", "se"]], then[["estimate", "se"]], rtol=0.01)
    assert third.score({"a10": 1})["carry"].item() > third.score({"a10": 0})["carry"].item() + 0.2


def test_several_calibrations_are_joined_and_the_later_counts(years, first_by_em):
    other_form = pd.concat([years.old[:1], years.form("c", 9, 2)])
    other = dcm.fit(years.answers(other_form, 600, 11), other_form[list(years.q_old)], method="em")
    both = pd.concat([years.old[:4], other_form[1:5]])
    fit = dcm.fit(years.answers(both, 300, 12), both[list(years.q_old)], fixed=[first_by_em, other], method="em")
    assert len(fit.anchors()) == 8 and fit.bank()["item"].nunique() == 24
    np.testing.assert_array_equal(fit.eta[:4], [*other.eta[:2], *first_by_em.eta[2:4]])
    with pytest.raises(dcm.InputError, match="fixed: the list is empty"):
        dcm.fit(years.answers(both, 30, 12), both[list(years.q_old)], fixed=[])


def test_a_bank_of_curves_scores_an_earlier_form_as_its_own_model_does(years, first_in_degrees, second_in_degrees):
    data = years.answers(years.old, 200, 13, continuous=True)[years.old.index[8:]]
    assert np.abs(second_in_degrees.score(data) - first_in_degrees.score(data)).mean(axis=None) < 0.04


def test_a_bank_keeps_items_with_steps():
    data = dcm.simulate([[1, 0], [0, 1]] * 5, n=1200, seed=1).responses.to_frame().astype(int)
    q = pd.DataFrame([[1, 0], [0, 1]] * 5, data.columns, ["A", "B"])
    first = dcm.fit(data.assign(I1=data["I1"] + data["I3"])[:600], q.drop("I3"), method="em", partial_credit=True)
    later = dcm.fit(data[600:], q[3:], fixed=first, method="em")
    low, middle, high = later.score(pd.DataFrame({"I1": [0, 1, 2]}))["A"]
    assert low < middle < high


def test_the_inherited_error_is_what_refits_under_the_calibrations_errors_show(years):
    """Refitting with the anchors moved by a fifth of each simulated error gives the slopes by finite differences."""
    options = {"method": "em", "model": "dina", "tolerance": 1e-9}
    first = dcm.fit(years.answers(years.old, 300, 14), years.q_old, **options)
    data, q = years.answers(years.new[:11], 8000, 15), years.q_new[:11]
    fit, table = dcm.fit(data, q, fixed=first, **options), first.success_probabilities()
    refits = [
        dcm.fit(
            data, q, fixed=table.assign(estimate=(first.eta + own / 5).clip(0.001, 0.999)), **options
        ).mastery_rates()["rate"]
        for own in errors_of(parts_of(first)).eta[:8]
    ]
    moves, inherited = 5 * (np.array(refits) - fit.mastery_rates()["rate"].to_numpy()), parts_of(fit).facts.link_errors
    assert np.abs(moves - inherited.rates[:8, 0]).mean() < 0.25 * np.abs(moves).mean()
    alone = dcm.fit(data, q, fixed=table, **options).mastery_rate_intervals()["se"]
    expected = np.hypot(alone, standard_errors(inherited.rates)[0])
    np.testing.assert_allclose(fit.mastery_rate_intervals()["se"], expected, rtol=1e-3)
    assert (expected > 2 * alone).all()


def test_the_commands_take_several_calibrations_and_score_their_items(years, first_by_em, tmp_path, monkeypatch):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["dcm", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0

    monkeypatch.chdir(tmp_path)
    first_by_em.save("first.dcm")
    years.new[8:9][["guess", "slip"]].rename_axis("item").to_csv("more.csv")
    years.q_new[:11].to_csv("q.csv")
    years.answers(years.new[:11], 500, 16, drift={"a3": 0.3}).to_csv("new.csv", index=False)
    (earlier := years.answers(years.old, 5, 17)).to_csv("old.csv", index=False)
    run("fit new.csv q.csv --out out --method em --fixed first.dcm --fixed more.csv --drift free")
    run("score out old.csv --out scores.csv")
    model, scores = dcm.load("out/model.dcm"), pd.read_csv("scores.csv")
    assert len(model.anchors()) == 9 and model.anchors()["freed"][3] and (scores["answered"] == 15).all()
    np.testing.assert_allclose(scores[list(years.q_old)], model.score(earlier), atol=1e-3)
