"""Item information, the accuracy of forms, and their assembly."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy

import dcm
from dcm.data import MISSING, Responses


def test_information_is_the_conditional_mutual_information(known):
    bank = known(steps=2)
    found = bank.model.item_information()
    for item in bank.items[::4]:
        needed, joint = np.flatnonzero(bank.data.q.by_item.entries[bank.items.index(item)]), bank.joint([item]).T

        def entropy_given(attributes, joint=joint):
            cells = pd.DataFrame(joint).groupby(bank.classes[:, attributes] @ 2**attributes).sum().to_numpy()
            return cells.sum(axis=1) @ scipy.stats.entropy(cells, base=2, axis=1)

        expected = [entropy_given(needed[needed != k]) - entropy_given(needed) for k in range(3)]
        assert found.loc[item].tolist() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("design", [{}, {"steps": 2}])
def test_a_forms_accuracy_is_that_of_exact_enumeration(known, design):
    bank, form = known(**design), ["I1", "I2", "I9", "I12", "I20"]
    table, joint = bank.model.form_accuracy(form), bank.joint(form)
    assert [*table["accuracy"][:3], table["accuracy_map"][3]] == pytest.approx(bank.accuracy(form), abs=0.003)
    called = (joint @ bank.classes > joint @ (1 - bank.classes)).T @ joint / bank.pi
    assert table["consistency"][:3].tolist() == pytest.approx((called**2 + (1 - called) ** 2) @ bank.pi, abs=0.006)
    assert table.equals(bank.model.form_accuracy(form[::-1]))


def test_a_saved_model_has_the_accuracy_of_its_fit(tmp_path):
    data = dcm.simulate("k4_j16", 2000, seed=2)
    fit = dcm.fit(data.responses, data.q, method="em")
    fit.save(tmp_path / "model.dcm")
    saved, own = dcm.load(tmp_path / "model.dcm"), fit.accuracy()
    assert saved.accuracy().columns.tolist() == own.columns.tolist()
    assert saved.accuracy()["accuracy"].tolist() == pytest.approx(own["accuracy"].tolist(), abs=0.015)
    assert saved.accuracy("map", by="profile")["share"].sum() == pytest.approx(1)
    assert saved.assemble(length=6).forms == fit.assemble(length=6).forms


def test_a_small_calibration_by_em_is_not_taken_as_exact():
    data = dcm.simulate("k3", 60, seed=3)
    fit = dcm.fit(data.responses, data.q, method="em")
    population = fit.class_probabilities()
    [form] = (as_exact := dcm.from_table(fit.success_probabilities(), data.q, population=population)).assemble(6).forms
    assert fit.form_accuracy(form)["accuracy"][3] < as_exact.form_accuracy(form)["accuracy"][3] - 0.03


def test_the_form_of_a_length_is_the_best_of_all(known):
    bank = known(n_items=12)
    best = max(bank.accuracy(form)[-1] for form in combinations(bank.items, 5))
    assert bank.accuracy(bank.model.assemble(length=5).forms[0])[-1] > best - 0.002


def test_the_form_for_a_target_is_the_shortest_of_all(known):
    bank = known(n_items=12)
    [form] = bank.model.assemble(accuracy=0.85).forms
    assert bank.accuracy(form)[:-1].min() > 0.849
    assert max(bank.accuracy(own)[:-1].min() for own in combinations(bank.items, len(form) - 1)) < 0.85


@pytest.mark.parametrize("goal", [{"length": 8}, {"accuracy": 0.8}])
def test_parallel_forms_meet_every_constraint(known, item_table, goal):
    bank, table = known(), item_table.set_index("item")
    free = bank.model.assemble(length=8).forms[0]
    constraints = {"required": ["I30"], "excluded": free[0], "enemies": [free[1:4]], "max_time": 18}
    counts = {"A1": (4, None), "A2": (None, 4), "topic": {"sums": 2}}
    found = bank.model.assemble(**goal, forms=3, overlap=1, item_table=item_table, counts=counts, **constraints)
    for form in found.forms:
        needs = bank.data.q.to_frame().loc[form].sum()
        assert len(set(form)) == goal.get("length", len(found.forms[0])) and needs["A1"] >= 4 >= needs["A2"]
        assert "I30" in form and free[0] not in form and len(set(form) & set(free[1:4])) <= 1
        assert table["time"][form].sum() <= 18 and (table["topic"][form] == "sums").sum() == 2
        assert bank.accuracy(form)[:-1].min() > goal.get("accuracy", 0) - 0.002
    assert all(len(set(a) & set(b)) <= 2 for a, b in combinations(found.forms, 2))


def test_parallel_forms_share_nothing_and_are_about_as_accurate(known):
    forms = known().model.assemble(length=7, forms=3).forms
    assert len(set().union(*forms)) == 21
    assert np.ptp([known().accuracy(form)[-1] for form in forms]) < 0.025


def test_a_target_out_of_reach_names_what_is_lacking():
    def bank(n_weak):
        names = [f"I{j}" for j in range(2 + n_weak)]
        items = pd.DataFrame({"item": names, "guess": [0.02] * 2 + [0.2] * n_weak}).eval("slip = guess")
        return dcm.from_table(items, {name: ["strong" if j < 2 else "weak"] for j, name in enumerate(names)})

    # The majority of 3, 5 and 7 such items is right for 89.6%, 94.2% and 96.7% of the persons.
    with pytest.raises(dcm.InputError, match=r"'weak' reaches 0\.89\d of 0\.95 and lacks 4 more items") as caught:
        bank(3).assemble(accuracy=0.95)
    assert caught.value.lacking == {"weak": 4}
    assert len(bank(7).assemble(accuracy=0.95).forms[0]) == 8
    with pytest.raises(dcm.InputError, match="'weak' reaches"):
        bank(7).assemble(accuracy=0.95, length=6)
    with pytest.raises(dcm.InputError, match="'weak' reaches"):
        bank(7).assemble(accuracy=0.95, forms=2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"length": None}, "Give the length"),
        ({"length": 2.5}, "length must be a whole number"),
        ({"accuracy": 95}, "between 0 and 1"),
        ({"length": 31}, "30 usable items cannot give 31 items"),
        ({"forms": 7}, "7 forms of 5 items under overlap=0"),
        ({"required": ["I99"]}, "required: the model has no item 'I99'"),
        ({"required": ["I1", "I2"], "enemies": [["I1", "I2"]], "counts": {"A3": 1}}, "items together with the enemies"),
        ({"counts": {"a1": 2}}, "Did you mean 'A1'"),
        ({"max_time": 9}, "needs item_table"),
        ({"maxtime": 9}, "Did you mean 'max_time'"),
        ({"item_table": {"item": ["I1"], "time": [1]}}, "has no row for 'I2'"),
        ({"item_table": {"item": [f"I{j + 1}" for j in range(30)], "time": [-1] * 30}, "max_time": 9}, "row 1, column"),
    ],
)
def test_bad_requests_are_refused(known, keywords, message):
    with pytest.raises(dcm.InputError, match=message):
        known().model.assemble(**{"length": 5} | keywords)


def test_an_item_that_nobody_answered_is_never_chosen():
    data = dcm.simulate("k4_j16", 200, seed=1)
    answers = data.responses.to_frame().assign(I1=np.nan)
    fit = dcm.fit(answers, data.q, method="em")
    assert fit.item_information().loc["I1"].isna().all() and "I1" not in fit.assemble(length=15).forms[0]
    with pytest.raises(dcm.InputError, match="nobody answered 'I1'"):
        fit.form_accuracy(["I1", "I2"])


def test_the_method_for_many_attributes_agrees_with_enumeration(known, without_listing):
    bank = known(k=6, n_items=60, correlation=0.6)
    best = bank.accuracy(bank.model.assemble(length=12).forms[0])
    without_listing()
    found = bank.model.assemble(length=12)
    exact = bank.accuracy(found.forms[0])
    assert "accuracy_map" not in found.accuracy and exact[-1] > best[-1] - 0.01
    assert found.accuracy["accuracy"][:6].tolist() == pytest.approx(exact[:6], abs=0.005)


def test_claims_hold_where_skills_are_continuous():
    data = dcm.simulate("random", 2500, k=2, n_items=20, latent="continuous", correlation=0.5, seed=4)
    fit = dcm.fit(Responses(data.responses.answers[:400]), data.q, latent="continuous", kept=64)
    found = fit.assemble(length=8)
    given = np.where(np.isin(data.q.items, found.forms[0]), data.responses.answers, np.uint8(MISSING))
    for mastery, claimed in [
        (fit.score(Responses(given)).to_numpy(), found.accuracy["accuracy"][:2].mean()),
        (own := fit.adaptive(max_items=8).replay(data.responses).mastery.to_numpy(), np.maximum(own, 1 - own).mean()),
    ]:
        assert claimed == pytest.approx(((mastery > 0.5) == data.profiles_for(mastery)).mean(), abs=0.025)
    assert ((fit.item_information() > 0) == data.q.entries).all(axis=None)


@pytest.mark.parametrize(("length", "least"), [(5, 0.853), (10, 0.944), (15, 0.970)])
def test_the_forms_of_the_reference_bank(bank180, length, least):
    model, joint = bank180[0], np.full((1, 32), 1 / 32)
    success = model.eta[model.q.groups_of(dcm.data.all_profiles(5))]
    for own in success.T[np.isin(model.q.items, model.assemble(length=length).forms[0])]:
        joint = np.concatenate([joint * own, joint * (1 - own)])
    assert joint.max(axis=1).sum() >= least


def test_the_items_of_earlier_years_can_be_chosen():
    data = dcm.simulate("k4_j32", 1000, seed=1)
    answers, q = data.to_frame(), data.q.to_frame()
    first = dcm.fit(answers.iloc[:500, :20], q[:20], method="em")
    second = dcm.fit(answers.iloc[500:, 12:], q[12:], fixed=first, method="em")
    assert set(second.item_information().index) == set(q.index)
    assert "I1" in second.assemble(length=6, required=["I1"]).forms[0]
    found = second.adaptive(max_items=32).replay(answers[:5])
    assert np.allclose(found.mastery, second.score(answers[:5])) and len(found.items[0]) == 32
