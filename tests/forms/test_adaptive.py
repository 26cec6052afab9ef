"""Adaptive tests: their rules, their ends, their constraints, and sittings that are stored and resumed."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy

import dcm
from dcm.data import Responses


def worth(rule, chances, posterior):
    """Each rule by its definition, for the (scores, classes) chances of one item."""
    mean, divergences = chances @ posterior, scipy.special.rel_entr(chances[:, :, None], chances[:, None]).sum(axis=0)
    return {
        "gdi": ((chances - mean[:, None]) ** 2 @ posterior).sum(),
        "jsd": scipy.stats.entropy(mean) - scipy.stats.entropy(chances) @ posterior,
        "mpwkl": posterior @ divergences @ posterior,
        "pwkl": divergences[posterior.argmax()] @ posterior,
        "shannon": -mean @ scipy.stats.entropy(chances * posterior, axis=1),
    }[rule]


def sit(test, answers, resuming=False):
    sitting = test.start()
    while (item := sitting.next_item()) is not None:
        sitting = test.resume(sitting.to_json()) if resuming else sitting
        sitting.answer(item, answers[item])
        sitting = test.resume(sitting.to_json()) if resuming else sitting
    return sitting


@pytest.mark.parametrize("design", [{}, {"steps": 3}])
@pytest.mark.parametrize("rule", ["gdi", "jsd", "mpwkl", "pwkl", "shannon"])
def test_each_rule_chooses_by_its_definition(known, rule, design):
    bank = known(difficulty=0.2, **design)
    frame = bank.data.to_frame()
    found, answers = bank.model.adaptive(rule, max_items=4).replay(frame[:3]), {}
    for chosen in found.items[2]:
        posterior, left = bank.posterior(answers), [item for item in bank.items if item not in answers]
        assert chosen == max(left, key=lambda item: worth(rule, bank.outcomes(item), posterior))
        answers[chosen] = frame[chosen][2]
    assert found.mastery.iloc[2].tolist() == pytest.approx(bank.posterior(answers) @ bank.classes)
    assert found.persons["certainty"][2] == pytest.approx(bank.posterior(answers).max())


def test_a_test_stops_as_soon_as_the_profile_is_sure(known):
    bank, frame = known(), known().data.to_frame()
    found = bank.model.adaptive(max_items=12, stop=0.9).replay(frame[:20])
    for person, items in enumerate(found.items):
        sure = [bank.posterior(frame.loc[person, items[:n]]).max() >= 0.9 for n in range(1, len(items) + 1)]
        assert not any(sure[:-1]) and (sure[-1] or len(items) == 12)
    assert found.persons["length"].nunique() > 1


@pytest.mark.parametrize("settings", [{"rule": "random"}, {"stop": 0.9, "max_exposure": 0.5}, {"counts": {"A1": 5}}])
def test_stored_sittings_get_the_items_of_a_replay(known, settings):
    frame, test = known().data.to_frame()[:12], known().model.adaptive(max_items=6, **settings)
    found = test.replay(frame)
    sittings = [sit(test, answers, resuming=True) for _, answers in frame.iterrows()]
    assert [list(sitting.answers) for sitting in sittings] == found.items
    assert np.allclose([sitting.mastery() for sitting in sittings], found.mastery)
    assert len(sittings[0].to_json()) < 200 and test.resume(json.loads(sittings[0].to_json())).next_item() is None


@pytest.mark.parametrize("n", [7, 50])
def test_no_item_passes_the_cap(known, n):
    frame, test = known().data.to_frame()[:n], known().model.adaptive(max_items=4, max_exposure=0.25)
    live = [list(sit(test, answers).answers) for _, answers in frame.iterrows()]
    for lists in (test.replay(frame).items, live):
        assert pd.Series(np.concatenate(lists)).value_counts().max() <= 0.25 * n and set(map(len, lists)) == {4}
    later = known().model.adaptive(max_items=4, max_exposure=0.25)
    later.usage = json.loads(json.dumps(test.usage))
    assert later.start().next_item() == test.start().next_item()


def test_a_tight_cap_leaves_the_last_persons_enough_items(known):
    found = known().model.adaptive(max_items=11, max_exposure=0.4).replay(known().data.to_frame()[:43])
    assert found.exposure.max() <= 0.4 and (found.persons["length"] == 11).all()


@pytest.mark.parametrize("stop", [None, 0.6])
def test_every_sitting_meets_the_constraints(known, item_table, stop):
    bank, table = known(), item_table.set_index("item")
    counts, enemies = {"A1": (5, None), "A2": (None, 3), "topic": {"sums": (3, 4)}}, [["I2", "I5", "I3"]]
    constraints = {"counts": counts, "enemies": enemies, "required": ["I30"], "excluded": ["I4"], "max_time": 11}
    found = bank.model.adaptive("jsd", 7, stop, item_table=item_table, **constraints).replay(bank.data.to_frame()[:15])
    for items in found.items:
        needs = bank.data.q.to_frame().loc[items].sum()
        assert needs["A1"] >= 5 and needs["A2"] <= 3 and 3 <= (table["topic"][items] == "sums").sum() <= 4
        assert "I30" in items and "I4" not in items and len(set(items) & set(enemies[0])) <= 1
        assert table["time"][items].sum() <= 11 and len(items) <= 7
    assert found.persons["meet_constraints"].all()


def test_a_replay_gives_only_items_that_were_answered(known):
    frame = known().data.to_frame()[:3].astype(float).assign(id=["x", "y", "z"])
    frame.iloc[0, 2:30] = frame.iloc[1, :30] = np.nan
    found = known().model.adaptive(max_items=5).replay(frame, id="id")
    assert sorted(found.items[0]) == ["I1", "I2"] and found.persons["length"].to_dict() == {"x": 2, "y": 0, "z": 5}


def test_a_sitting_refuses_what_would_spoil_it(known):
    model = known().model
    sitting = model.adaptive(max_items=2).start()
    item = sitting.next_item()
    for arguments, message in [((item, 2), "takes '0', '1', not 2"), (("I30", 1), "waits for"), (("x", 1), "no item")]:
        with pytest.raises(dcm.InputError, match=message):
            sitting.answer(*arguments)
    sitting.answer(item, True)
    with pytest.raises(dcm.InputError, match="answered already"):
        sitting.answer(item, 0)
    before = sitting.mastery()
    sitting.answer(sitting.next_item(), None)
    assert sitting.next_item() is None and sitting.mastery().equals(before) and sitting.answers[item] == 1
    with pytest.raises(dcm.InputError, match="another test"):
        model.adaptive(max_items=3).resume(sitting.to_json())
    with pytest.raises(dcm.InputError, match="no saved sitting"):
        model.adaptive(max_items=2).resume(sitting.to_json()[:-5])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_items": None}, "Say when a test ends"),
        ({"rule": "gid"}, "Did you mean 'gdi'"),
        ({"stop": 90}, "between 0 and 1"),
        ({"max_exposure": 0.2}, "at least 0.333 of the persons"),
        ({"max_exposure": 0.5, "required": ["I1"]}, "cannot be capped"),
        ({"counts": {"A1": 11}}, "under the count of 'A1'"),
    ],
)
def test_bad_settings_are_refused(known, keywords, message):
    with pytest.raises(dcm.InputError, match=message):
        known().model.adaptive(**{"max_items": 10} | keywords)


@pytest.mark.parametrize(
    ("design", "keywords"),
    [
        ({"options": 4}, {"key": "ABCD" * 10, "options": True, "method": "em"}),
        ({"groups": 2}, {"group": "group", "latent": "binary", "kept": 32}),
        ({"steps": 2}, {"partial_credit": True, "latent": "continuous", "kept": 32}),
    ],
)
def test_any_model_gives_tests_whose_results_are_its_scores(design, keywords):
    frame = dcm.simulate("k3", 200, seed=1, **design).to_frame()
    fit = dcm.fit(frame, "k3", **keywords)
    test = fit.adaptive("jsd", max_items=6)
    sitting = sit(test, frame.iloc[0], resuming=True)
    assert sitting.answers == frame.iloc[0][test.replay(frame[:1]).items[0]].to_dict()
    assert sitting.mastery().tolist() == pytest.approx(fit.score(sitting.answers).iloc[0].tolist())
    assert fit.assemble(length=4).accuracy["accuracy"].between(0.2, 1).all()


def test_a_model_of_occasions_tests_its_last_population():
    frame = dcm.simulate("k3", 300, occasions=2, seed=1).to_frame()
    fit = dcm.fit(frame, "k3", id="id", time="time", method="em")
    assert fit.adaptive(max_items=3).start().mastery().tolist() == pytest.approx(
        fit.mastery_rates()["rate"][3:].tolist(), abs=0.005
    )
    assert fit.assemble(length=3).accuracy["attribute"].tolist() == ["A1", "A2", "A3", "(profile)"]
    saved, own = fit.without_persons().accuracy(), fit.accuracy()
    assert saved["attribute"].equals(own["attribute"]) and np.allclose(saved["accuracy"], own["accuracy"], atol=0.03)


@pytest.mark.parametrize("design", [{}, {"steps": 2}])
def test_the_method_for_many_attributes_tests_as_well_as_enumeration(known, without_listing, design):
    bank = known(k=6, n_items=60, n=600, correlation=0.6, **design)
    exact = bank.model.adaptive(max_items=12).replay(bank.data.responses)
    without_listing()
    found = bank.model.adaptive(max_items=12).replay(bank.data.responses)
    accuracies = [np.maximum(own.mastery, 1 - own.mastery).mean(axis=None) for own in (exact, found)]
    assert found.items != exact.items and accuracies[1] == pytest.approx(accuracies[0], abs=0.004)
    assert found.persons["certainty"].mean() == pytest.approx(exact.persons["certainty"].mean(), abs=0.02)


def test_thirty_attributes_get_forms_and_adaptive_tests():
    data = dcm.simulate("random", 30, k=30, n_items=270, quality=0.8, seed=1)
    model = dcm.from_table(data.success_probabilities().rename(columns={"true": "estimate"}), data.q)
    found = model.adaptive(max_items=60).replay(Responses(data.responses.answers))
    assert ((found.mastery > 0.5) == data.profiles).mean(axis=None) > 0.92
    assert model.assemble(length=30).accuracy["accuracy"][:30].tolist() == pytest.approx([0.9] * 30, abs=0.01)


@pytest.mark.parametrize("rule", ["gdi", "jsd", "mpwkl"])
def test_the_items_are_those_of_cdcatr(bank180, rule):
    model, folder = bank180
    chosen = pd.read_csv(folder / "chosen.csv").query("rule == @rule").groupby("person")["item"].agg(list).tolist()
    assert model.adaptive(rule, max_items=15).replay(folder / "responses.csv").items[: len(chosen)] == chosen
