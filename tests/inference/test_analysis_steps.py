"""Classification, accuracy, model selection, Q validation and DIF recover what was simulated."""

from dataclasses import replace

import numpy as np
import pytest

import dcm
from dcm.data import MISSING, QMatrix, all_profiles
from dcm.errors import InputError

SATURATED = {"method": "em", "attributes": "saturated"}
CHAIN = [("A1", "A2")]


def test_classifications_follow_their_definitions():
    data = dcm.simulate("k3", n=300, correlation=0.6, missing=0.8, groups=2, impact=1, seed=1)
    answers = data.responses.answers.copy()
    answers[0] = MISSING
    fit = dcm.fit(replace(data.responses, answers=answers), data.q, model="dina", **SATURATED)
    profiles = all_profiles(3)
    p = fit.eta[fit.q.groups_of(profiles)]
    likelihood = np.exp((answers == 1) @ np.log(p).T + (answers == 0) @ np.log(1 - p).T)
    joint = likelihood * fit.pi[fit.responses.groups]
    for method, merit in (("map", joint), ("mle", likelihood)):
        table = fit.classify(method, ties=True, background=True)
        chosen = table.iloc[:, :3].to_numpy() @ [1, 2, 4]
        assert merit[np.arange(300), chosen] == pytest.approx(merit.max(1))
        assert table["tied"].tolist() == ((merit > merit.max(1, keepdims=True) * (1 - 1e-9)).sum(1) > 1).tolist()
    assert table.iloc[0].tolist() == [0, 0, 0, True]
    assert (fit.classify(background=True).to_numpy() == (joint @ profiles / joint.sum(1, keepdims=True) > 0.5)).all()


def test_accuracy_predicts_the_share_classified_correctly():
    data = dcm.simulate("k3", n=6000, quality=0.4, hierarchy=CHAIN, missing=0.3, seed=2)
    fit = dcm.fit(data.responses, data.q, hierarchy=CHAIN, **SATURATED)
    for method in ("eap", "map", "mle"):
        right = fit.classify(method).to_numpy() == np.asarray(data.profiles)
        expected = [*right.mean(0), right.all(1).mean()]
        assert fit.accuracy(method)["accuracy"].to_numpy() == pytest.approx(expected, abs=0.02)
    table, by_profile = fit.accuracy(), fit.accuracy(by="profile")
    assert table["accuracy_map"].iloc[-1] >= table["accuracy"].iloc[-1] > table["consistency"].iloc[-1]
    assert by_profile["share"] @ by_profile["accuracy"] == pytest.approx(table["accuracy"].iloc[-1])
    assert not by_profile["profile"].str.startswith("01").any()


def test_a_weight_of_two_is_a_person_counted_twice():
    data = dcm.simulate("k3", n=600, missing=0.2, seed=3)
    counts = np.arange(600) % 3
    weighted = dcm.fit(replace(data.responses, weights=counts / counts.mean()), data.q, **SATURATED)
    repeated = dcm.fit(replace(data.responses, answers=data.responses.answers.repeat(counts, 0)), data.q, **SATURATED)
    for step, column in (
        ("accuracy", "accuracy"),
        ("validate_q", "pvaf"),
        ("pair_fit", "observed_r"),
        ("item_fit", "rmsd"),
    ):
        ours, theirs = (getattr(fit, step)()[column].to_numpy() for fit in (weighted, repeated))
        assert ours == pytest.approx(theirs, abs=1e-5)
    simulated = [fit.accuracy()["consistency"].to_numpy() for fit in (weighted, repeated)]
    assert simulated[0] == pytest.approx(simulated[1], abs=0.01)
    # The repeats are not new persons, so the weighted fit must be the less certain one.
    errors = [fit.intervals(information="sandwich").se for fit in (weighted, repeated)]
    assert np.median(errors[0] / errors[1]) == pytest.approx((5 / 3) ** 0.5, rel=0.05)


def test_wald_selection_finds_the_generating_models():
    data = dcm.simulate("k3", n=8000, model="dina+dino+acdm", quality=0.7, seed=4)
    fit = dcm.fit(data.responses, data.q, **SATURATED)
    selected = fit.select_models(["dina", "dino", "acdm"], alpha=1e-4)["model"]
    truth = np.where(fit.q.entries.sum(1) > 1, np.resize(["dina", "dino", "acdm"], 40), "gdina")
    assert selected.tolist() == truth.tolist()
    assert dcm.fit(data.responses, data.q, model=selected, **SATURATED).bic < fit.bic
    with pytest.raises(InputError, match="this fit has none"):
        dcm.fit(data.responses, data.q, model="dina", **SATURATED).select_models()


def test_the_wald_statistic_is_the_textbook_one_without_constraints():
    data = dcm.simulate("k3", n=2000, seed=5)
    fit = dcm.fit(data.responses, data.q, monotone=False, **SATURATED)
    j = np.flatnonzero(fit.q.entries.sum(1) == 2)[0]
    for model, link in (("acdm", "identity"), ("llm", "logit"), ("rrum", "log")):
        interaction = fit.coefficients(link, se=True).query(f"item == '{fit.q.items[j]}'").iloc[-1]
        test = fit.wald_tests(model, information="observed").set_index("item").loc[fit.q.items[j]]
        assert test["statistic"] == pytest.approx((interaction["estimate"] / interaction["se"]) ** 2, rel=1e-4)


def test_a_hierarchy_lowers_the_degrees_of_freedom():
    data = dcm.simulate("k3", n=1000, hierarchy=CHAIN, seed=5)
    fit = dcm.fit(data.responses, data.q, hierarchy=CHAIN, **SATURATED)
    item = fit.q.items[np.flatnonzero((fit.q.entries == [1, 1, 0]).all(1))[0]]
    assert fit.wald_tests().query(f"item == {item!r}").set_index("model")["df"].to_dict() == {"dina": 1, "dino": 1}
    assert fit.coefficients().query(f"item == {item!r}")["term"].tolist() == ["(intercept)", "A1", "A2"]
    assert fit.model_fit().df == 820 - fit.n_parameters


@pytest.mark.parametrize("name", ["k3", "k7"])
def test_q_validation_mends_an_added_and_a_dropped_entry(name):
    data = dcm.simulate(name, n=4000, quality=0.7, missing=0.2, groups=2, seed=6)
    entries = data.q.entries.copy()
    entries[0, entries[0].argmin()] = 1
    entries[-1, entries[-1].argmax()] = 0
    fit = dcm.fit(data.responses, QMatrix.of(entries, data.q.items, data.q.attributes), **SATURATED)
    assert np.flatnonzero(fit.validate_q()["changed"]).tolist() == [0, 39]
    assert (fit.suggested_q().entries == data.q.entries).all()


@pytest.mark.parametrize(("model", "groups"), [("gdina", 2), ("llm", 3)])
def test_dif_is_told_apart_from_a_difference_in_mastery(model, groups):
    data = dcm.simulate(
        "k3", n=6000, model=model, groups=groups, impact=0.5, dif=0.12, booklets=4, missing=0.25, seed=7
    )
    table = dcm.fit(data.responses, data.q, model=model, **SATURATED).dif(alpha=0.01)
    truth = np.add.reduceat(data.focal_eta != data.eta, data.q.offsets[:-1]) > 0
    assert table["flagged"].tolist() == truth.tolist()
    assert table["effect"][truth].mean() == pytest.approx(0.12, abs=0.025)
    assert set(table["favours"][truth]) == {data.responses.group_names[0]}
    assert table["df"].iloc[0] == 2 * (groups - 1) and 0.3 < table["p_value"][~truth].mean() < 0.7


def test_dif_needs_groups_and_names_items_that_one_group_never_saw():
    data = dcm.simulate("k3", n=800, groups=2, seed=8)
    with pytest.raises(InputError, match="group="):
        dcm.fit(replace(data.responses, groups=None, group_names=()), data.q, **SATURATED).dif()
    answers = data.responses.answers.copy()
    answers[data.responses.groups == 1, 4] = MISSING
    table = dcm.fit(replace(data.responses, answers=answers), data.q, **SATURATED).dif()
    assert table.loc[table["p_value"].isna(), ["item", "note"]].to_numpy().tolist() == [
        ["I5", "too few answers in a group"]
    ]
