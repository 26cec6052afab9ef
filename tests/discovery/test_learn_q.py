"""Learning Q and K, from Python and from the command line."""

import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.cli import main
from dcm.discovery.pooled_chains import matching

QUICK = {"starts": 1, "burn_in": 30, "kept": 30}


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("random", 1000, k=3, n_items=15, model="dina+dino+gdina", quality=0.7, correlation=0.3, seed=1)


def rows_right(learnt, true):
    entries = learnt.q.entries
    return (entries[:, matching(entries, true.entries)] == true.entries).all(axis=1).mean()


def test_q_and_k_are_found_and_the_fit_has_that_q(data):
    learnt = dcm.learn_q(data.responses, method="em")
    assert learnt.k == 3 and rows_right(learnt, data.q) == 1 and learnt.determined
    assert {2, 3, 4} <= set(learnt.evidence["k"]) and learnt.evidence.query("chosen")["k"].tolist() == [3]
    assert ((learnt.probabilities > 0.5) == learnt.q.to_frame()).all(axis=None)
    assert learnt.fit.q == learnt.q and learnt.fit.method == "em"


def test_many_attributes_in_booklets_with_any_number_of_threads():
    data = dcm.simulate("random", 3000, k=24, n_items=120, quality=0.8, missing=0.3, booklets=5, seed=2)
    one, two = (dcm.learn_q(data.responses, 24, threads=threads, **QUICK) for threads in (1, 2))
    assert rows_right(one, data.q) > 0.95 and one.probabilities.equals(two.probabilities)


def test_weights_say_whose_q_it_is(data):
    order = np.random.default_rng(0).permutation(15)
    answers = np.vstack([data.responses.answers, data.responses.answers[:, order]])
    first, second = (
        dcm.learn_q(answers, 3, weights=np.repeat(weights, 1000), **QUICK) for weights in ([1, 0.01], [0.01, 1])
    )
    assert rows_right(first, data.q) == 1 == rows_right(second, dcm.data.QMatrix.of(data.q.entries[order]))


def test_held_entries_stay_and_new_items_are_learnt(data):
    known = data.q.to_frame().astype(float).iloc[:9, ::-1].set_axis(["c", "b", "a"], axis=1)
    known.loc["I1"], known.loc["I2"] = [1, np.nan, np.nan], np.nan  # I1 has only a
    learnt = dcm.learn_q(data.responses, fixed=known, **QUICK | {"starts": 2})
    assert learnt.q.attributes == ("c", "b", "a") and learnt.probabilities.loc["I1", "c"] == 1
    assert (learnt.q.entries[1:, ::-1] == data.q.entries[1:]).all() and learnt.q.entries[0].tolist() == [1, 0, 1]


def test_an_expert_names_the_attributes_and_moves_no_entry(data):
    expert = data.q.to_frame().iloc[:, [2, 0]].set_axis(["z", "x"], axis=1).query("z + x > 0")
    expert.loc["I1", "z"] = 1
    learnt = dcm.learn_q(data.responses, 3, expert=expert, **QUICK)
    assert learnt.q.attributes == ("z", "x", "New1") and (learnt.q.entries == data.q.entries[:, [2, 0, 1]]).all()


def test_it_says_when_the_answers_do_not_determine_q(data):
    rng, answers = np.random.default_rng(0), np.asarray(data.responses)
    unlinked = answers.copy()
    unlinked[:500, ::2] = unlinked[500:, 1::2] = np.nan
    one_ability = rng.logistic(size=(3000, 20)) < rng.normal(0, 1.5, (3000, 1)) + np.linspace(-1, 1, 20)
    for given, k, words in [
        (rng.integers(2, size=(300, 12)), 2, "without any attribute"),
        (answers[:60], 3, "probability under"),
        (answers, 5, "K may be too large"),
        (unlinked, 3, "share no persons"),
        (one_ability, 2, "levels of one ability"),
    ]:
        learnt = dcm.learn_q(given, k, starts=1)
        assert not learnt.determined and words in " ".join(learnt.doubts), words


def test_tables_of_every_form_give_the_same(data, tmp_path):
    wide, plain = data.responses.to_frame(), dcm.learn_q(data.responses.answers, 3, **QUICK)
    named = wide.assign(pupil=[f"p{i}" for i in range(1000)])
    named.to_csv(tmp_path / "wide.csv", sep=";", index=False)
    named.assign(girl=1).to_csv(tmp_path / "more.csv", index=False)
    wide.replace({0: "B", 1: "C"}).to_csv(tmp_path / "letters.csv", index=False)
    for source, reading in [
        (tmp_path / "wide.csv", {}),
        (tmp_path / "more.csv", {"items": "I1:I15"}),
        (tmp_path / "letters.csv", {"key": dict.fromkeys(wide, "C")}),
        (named.melt("pupil"), {"long": ("pupil", "variable", "value")}),
    ]:
        assert dcm.learn_q(source, 3, **QUICK, **reading).probabilities.equals(plain.probabilities), reading


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"k": 16}, "k must be a whole number from 1 to 15"),
        ({"k": 2.5}, "whole number"),
        ({"modle": "dina"}, "Did you mean 'model'"),
        ({"k": 3, "fixed": {"I1": ["a"], "I2": ["b"]}}, "`fixed` has 2 attributes"),
        ({"fixed": {"I1": ["a"], "I99": ["b"]}}, "no item 'I99'"),
        ({"fixed": np.eye(3)}, "3 rows for 15 items"),
        ({"fixed": pd.DataFrame({"a": [0, 1], "b": [0, 1]}, ["I1", "I2"])}, "'I1' is all 0"),
        ({"fixed": pd.DataFrame({"a": [1, 1], "b": [0, 7]}, ["I1", "I2"])}, "row 2, column 'b': found '7'"),
        ({"items": ["I1", "I2"]}, "needs 3 to"),
    ],
)
def test_bad_input_is_refused(data, keywords, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.learn_q(data.responses.to_frame(), **keywords)


def test_the_command_writes_a_q_that_fit_reads_and_a_report(tmp_path, monkeypatch, capsys):
    data = dcm.simulate("random", 600, k=3, n_items=15, quality=0.8, hierarchy=[("A1", "A2")], seed=3)
    answers, expert, out = tmp_path / "answers.csv", tmp_path / "expert.csv", tmp_path / "out"
    data.responses.to_frame().to_csv(answers, index=False)
    data.q.to_frame().set_axis(["<b>add", "carry", "borrow"], axis=1).to_csv(expert)
    command = ["dcm", "learn", answers, "--out", out, "--expert", expert, "--k", 2, "--k", 3, "--starts", 1]
    monkeypatch.setattr(sys, "argv", list(map(str, command)))
    with pytest.raises(SystemExit, match=r"^0$"):
        main()
    assert dcm.fit(answers, out / "q.csv", method="em").q == dcm.load(out / "model.dcm").q
    assert pd.read_csv(out / "hierarchy.csv").iloc[:, :2].to_numpy().tolist() == [["<b>add", "carry"]]
    page = (out / "report.html").read_text()
    assert page.count("<svg") == 3 and "Expert: carry" in page and "<b>add" not in page
    (out / "q.csv").write_text("edited by hand")
    with pytest.raises(SystemExit, match=r"^2$"):
        main()
    assert (out / "q.csv").read_text() == "edited by hand" and "would be replaced" in capsys.readouterr().err
