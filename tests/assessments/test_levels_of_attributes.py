"""Attributes with ordered levels, against sums over the levels themselves."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.data import read_data, read_q

NEEDS = np.array([[1, 0], [2, 0], [0, 1], [0, 3], [2, 1], [1, 3]] * 3)
Q = pd.DataFrame(NEEDS, pd.Index([f"I{j + 1}" for j in range(len(NEEDS))], name="item"), ["add", "carry"])
PROFILES = np.array(list(product([0, 1, 2], [0, 1, 3])))


@pytest.fixture(scope="module")
def persons():
    rng = np.random.default_rng(0)
    levels = PROFILES[rng.choice(len(PROFILES), 900)]
    right = rng.random((len(levels), len(NEEDS))) < np.where((levels[:, None] >= NEEDS).all(axis=2), 0.9, 0.1)
    return levels, pd.DataFrame(right.astype(int), columns=Q.index).mask(rng.random(right.shape) < 0.1)


@pytest.fixture(scope="module")
def fit(persons):
    return dcm.fit(persons[1], Q, levels=True, method="em", attributes="saturated")


def test_the_likelihood_and_mastery_are_those_of_the_levels(fit, persons):
    eta = fit.success_probabilities().set_index(["item", "group"])["estimate"]
    shares = fit.class_probabilities().set_index("profile")["probability"]
    joint = []
    for profile in PROFILES:
        groups = [
            "".join(str(int(has >= need)) for has, need in zip(profile, row, strict=True) if need) for row in NEEDS
        ]
        p = eta[list(zip(Q.index, groups, strict=True))].to_numpy()
        joint.append(shares["".join(map(str, profile))] * np.nanprod(np.abs(persons[1].to_numpy() + p - 1), axis=1))
    assert np.log(np.sum(joint, axis=0)).sum() == pytest.approx(fit.loglik, abs=1e-6)
    assert fit.n_parameters == 3 * (4 * 2 + 2 * 4) + 8
    assert list(fit.mastery()) == ["add>=1", "add>=2", "carry>=1", "carry>=3"]
    assert np.allclose(fit.mastery()["add>=2"], (PROFILES[:, 0] >= 2) @ (joint / np.sum(joint, axis=0)), atol=1e-5)


def test_the_default_finds_the_levels_by_group_and_a_saved_model_scores_them(persons, tmp_path):
    levels, answers = persons
    fitted = dcm.fit(answers, Q, levels=True, group=np.arange(len(levels)) % 2, threads=1)
    assert ((fitted.classify() == (levels[:, [0, 0, 1, 1]] >= [1, 2, 1, 3])).mean() > 0.9).all()
    assert set(fitted.accuracy(by="profile")["profile"]) == {"".join(map(str, own)) for own in PROFILES}
    fitted.save(tmp_path / "model.dcm")
    assert np.allclose(dcm.load(tmp_path / "model.dcm").score(answers), fitted.mastery(), atol=0.02)


def test_tables_of_levels_go_back_in(fit, persons):
    published = dcm.from_table(fit.success_probabilities(), fit.q, population=fit.class_probabilities())
    assert np.allclose(published.score(persons[1]), fit.mastery(), atol=1e-5)
    assert read_q(fit.q.to_frame(), levels=True) == fit.q


def test_a_hierarchy_names_a_level_or_a_whole_attribute():
    coding = read_q(Q, levels=True).coding
    assert np.argwhere(coding.prerequisites([("add>=2", "carry")])).tolist() == [
        [0, 1],
        [0, 2],
        [0, 3],
        [1, 2],
        [1, 3],
        [2, 3],
    ]
    assert np.argwhere(coding.prerequisites([("add", "carry>=3")])).tolist() == [[0, 1], [0, 3], [2, 3]]


def test_every_form_of_q_gives_the_same_levels(tmp_path):
    numbered = Q[:6].reset_index(drop=True).rename(index=lambda row: row + 1)
    numbered.rename_axis("number").to_csv(tmp_path / "numbered.csv")
    Q[:6].replace(0, "").to_csv(tmp_path / "blank.csv", sep=";")
    for source in (NEEDS[:6], NEEDS[:6].tolist(), numbered, tmp_path / "numbered.csv", tmp_path / "blank.csv"):
        assert np.array_equal(read_q(source, levels=True).coding.entries, NEEDS[:6])
    steps = pd.DataFrame({"item": "sum", "step": [1, 2], "add": [1, 2]})
    assert read_data({"sum": [0, 1, 2]}, steps, levels=True)[1].entries.tolist() == [[1, 0], [0, 1]]


def test_refusals(fit):
    for source, levels, message in (
        (Q, False, "found '2', but Q holds only 0 and 1. If it is the level of the attribute, give `levels`"),
        (NEEDS, False, "give `levels`"),
        (Q.replace(3, 2.5), True, "row 4.*'2.5', but a level is a whole number"),
        (NEEDS * 5, True, "found 10, but a level"),
    ):
        with pytest.raises(dcm.InputError, match=message):
            read_q(source, levels=levels)
    with pytest.raises(dcm.InputError, match="these have levels"):
        fit.validate_q()


def test_simulated_levels_are_recovered():
    data = dcm.simulate(Q, 3000, levels=True, seed=1)
    assert (data.profiles[:, 0] >= data.profiles[:, 1]).all() and len(data.class_probabilities()) == len(PROFILES)
    assert np.abs(dcm.fit(data.responses, data.q, method="em").eta - data.eta).mean() < 0.03


def test_sim30levels(reference_data):
    folder = reference_data / "sim30levels"
    reference = json.loads((folder / "reference.json").read_text())["gdina"]
    as_in_gdina = {"monotone": False, "attributes": "saturated", "criterion": "ip", "tolerance": 1e-4}
    fitted = dcm.fit(folder / "responses.csv", folder / "q.csv", levels=True, method="em", **as_in_gdina)
    assert fitted.loglik == pytest.approx(reference["loglik"], abs=0.05)
    assert fitted.n_parameters == reference["n_parameters"]
