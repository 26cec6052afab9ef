import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.data import all_profiles, read_data

EM = {"method": "em", "model": "dina"}


@pytest.fixture(scope="module")
def data(survey):
    return survey(1, waves=["once"], top=3).filter(like="I")


@pytest.fixture(scope="module")
def fit(data, q):
    return dcm.fit(data, q, partial_credit=True, **EM)


def test_the_likelihood_is_that_of_the_scores(fit, data):
    table, likelihood = fit.success_probabilities().set_index(["item", "step", "group"])["estimate"], 1.0
    for item, needed in zip(data, fit.q.by_item.required, strict=True):
        by_class = []
        for profile in all_profiles(2):
            passing = table[item].xs("".join(map(str, profile[needed])), level="group").to_numpy()
            by_class.append(np.r_[1, passing.cumprod()] * np.r_[1 - passing, 1])
        likelihood = likelihood * np.array(by_class).T[data[item]]
    assert np.log(likelihood @ fit.pi[0]).sum() == pytest.approx(fit.loglik, abs=1e-6)
    assert fit.n_parameters == 2 * 16 + 3


def test_moments_of_a_score(fit):
    success = np.random.default_rng(0).random((1, fit.q.n_items))
    mean, variance, slopes = fit.q.coding.chains.score_moments(success)
    chances = np.r_[1, success[0, :3].cumprod()] * np.r_[1 - success[0, :3], 1]
    assert mean[0, 0] == pytest.approx(chances @ np.arange(4))
    assert variance[0, 0] == pytest.approx(chances @ np.arange(4) ** 2 - mean[0, 0] ** 2)
    moved = fit.q.coding.chains.score_moments(success + 1e-6 * np.eye(fit.q.n_items)[:3])[0][:, 0]
    assert (moved - mean[0, 0]) / 1e-6 == pytest.approx(slopes[0, :3], rel=1e-4)


def test_fit_is_judged_on_scores_in_any_order(fit, data, q):
    test = fit.model_fit()
    assert test.p_value > 0.01 and test.srmsr < 0.03 and "missing" not in test.note + " ".join(fit.notes)
    assert (fit.item_fit()["p_adjusted"] > 0.01).all()
    assert dcm.fit(data, q[::-1], partial_credit=True, **EM).model_fit().m2 == pytest.approx(test.m2, rel=1e-3)
    copied = data.assign(I2=np.where(np.arange(len(data)) % 2, data["I1"], data["I2"]))
    assert dcm.fit(copied, q, partial_credit=True, **EM).model_fit().p_value < 1e-6


def test_every_form_of_the_files_gives_the_same_steps(fit, data, q, tmp_path):
    steps = fit.q.to_frame().reset_index()
    steps.sample(frac=1, random_state=0).rename(columns={"step": "Cat"}).to_csv(
        tmp_path / "q.csv", sep=";", index=False
    )
    data.astype(float).to_csv(tmp_path / "scores.csv", index=False)
    skills = steps[["item", "step"]].assign(skills=[";".join(q.columns[own]) for own in fit.q.required])
    long = data.reset_index().melt("index")
    twice = pd.concat([long.assign(value=np.minimum(long["value"], 1)), long])
    for source, rows, options in (
        (tmp_path / "scores.csv", tmp_path / "q.csv", {}),
        (data, skills, {}),
        (data.to_numpy(), q.to_numpy(), {"partial_credit": True}),
        (twice, q, {"long": ("index", "variable", "value"), "repeated": "best", "partial_credit": True}),
    ):
        responses, read = read_data(source, rows, **options)
        order = [read.items.index(name) for name in fit.q.items]
        assert np.array_equal(responses.answers[:, order], fit.responses.answers)
        assert np.array_equal(read.entries[order], fit.q.entries)
    assert read_data(data, steps, items=["I2", "I5"])[1].items == ("I2 step 1", "I2 step 2", "I2 step 3", "I5")


def test_stray_scores_are_refused(fit, data, q):
    for changed, rows, options, message in (
        (data, q, {}, "give `partial_credit`"),
        (data.assign(I1=data["I1"].mask(data.index == 4, 9)), q, {"partial_credit": True}, "row 5, column 'I1'.*'9'"),
        (data.assign(I4=2), fit.q, {}, "scores up to 1"),
        (data.assign(I1=0.5), q, {"partial_credit": True}, "whole number"),
    ):
        with pytest.raises(dcm.InputError, match=message):
            read_data(changed, rows, **options)
    coded = data.assign(I1=data["I1"].mask(data.index == 4, 9))
    assert read_data(coded, q, partial_credit=True, missing=9)[0].answers[4, :3].tolist() == [2, 2, 2]


def test_tables_by_step_go_back_in(fit, data, q, tmp_path):
    fit.save(tmp_path / "model.dcm")
    assert np.allclose(dcm.load(tmp_path / "model.dcm").score(data), fit.mastery())
    held = dcm.fit(data, q, partial_credit=True, fixed=fit.success_probabilities(), **EM)
    assert held.n_parameters == 3 and np.allclose(held.eta, fit.eta)
    chosen = dcm.fit(data, fit.q, method="em").select_models()
    assert dcm.fit(data, fit.suggested_q(), method="em", model=chosen).q.coding.steps == fit.q.coding.steps
    tied = dcm.fit(data, fit.q, tied=[("I1", "I3")], prior={"I2": (2, 2)}, **EM)
    assert tied.n_parameters == fit.n_parameters - 6


@pytest.mark.skipif("DCM_REFERENCE_DATA" not in os.environ, reason="needs the reference data")
def test_sim20seq():
    folder = Path(os.environ["DCM_REFERENCE_DATA"]) / "sim20seq"
    reference = json.loads((folder / "reference.json").read_text())["gdina"]
    fit = dcm.fit(folder / "responses.csv", folder / "q.csv", method="em", monotone=False)
    assert fit.loglik == pytest.approx(reference["loglik"], abs=0.01) and fit.n_parameters == 121
    assert fit.model_fit().srmsr == pytest.approx(reference["srmsr"], rel=1e-4)
    # R GDINA finds the same rank of 106, and then drops 15 more directions, which depend on the items' order.
    assert fit.model_fit().df == 210 - 106
