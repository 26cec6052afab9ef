"""Files as testing systems export them give the answers of their clean twin, from Python and from flags."""

import numpy as np
import pandas as pd
import pytest

from dcm.data import MISSING, read_data, read_q, read_responses
from dcm.errors import InputError
from dcm.io.table_reader import Reader
from dcm.io.without_q import read_answers

ITEMS = ["T1", "T2", "T3", "T4"]
Q = pd.DataFrame({"add": [1, 1, 0, 0], "carry": [0, 0, 1, 1]}, pd.Index(ITEMS, name="item"))
RIGHT = np.random.default_rng(0).random((40, 4)) < 0.6
CLEAN = pd.DataFrame(RIGHT.astype(int), columns=ITEMS)
WHO = [f"p{i}" for i in range(40)]
KEYS = {"1": "ABCD", "2": "CADB"}
VERSION = np.array(["1", "2"] * 20)


def coded(right, wrong):
    return pd.DataFrame(np.where(RIGHT, right, wrong), columns=ITEMS)


def as_long(frame):
    return frame.assign(who=WHO).melt(["who", *frame.columns.difference(ITEMS)])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (coded([1, 1, 2, 2], 0), {"scores": {2: 1}}),
        (coded([1, 1, 2, 2], 0), {"scores": ["T3:T4:2=1"]}),
        (coded(2, 1), {"scores": {1: 0, 2: 1}}),
        (coded(2, 1), {"scores": "2=1,else=0"}),
        (coded([0.75, 1.5, 0.75, 1.5], 0), {"scores": ["0.75=1", "1.5=1"]}),
        (coded([1, 1, 1, 0], [0, 0, 0, 1]), {"scores": {"T4": {0: 1, 1: 0}}}),
        (coded("Correct", "Incorrect"), {"scores": pd.Series({"correct": 1, "incorrect": 0})}),
        (coded([2, 2, 10, 11], [1, 3, 70, 79]), {"key": {"T1": 2, "T2": 2}, "scores": {10: 1, 11: 1, "else": 0}}),
        (coded(7, [12, 9, 14, 3]), {"key": "7777", "wrong": "else"}),
        (coded(["1.00 / 1", "2 / 2", "1,00 / 1", "3/3"], "0.00 / 1"), {}),
    ],
)
def test_codes_and_points(frame, options):
    assert (read_data(frame, Q, **options)[0].answers == RIGHT).all()
    assert (read_data(as_long(frame), Q, long=("who", "variable", "value"), **options)[0].answers == RIGHT).all()
    assert (read_answers(frame, options)[0].answers == RIGHT).all()


def test_codes_of_two_digits_give_partial_credit():
    points = CLEAN.assign(T1=CLEAN["T1"] + CLEAN["T2"])
    frame = points.replace({2: 20, 1: 10, 0: 79})
    with pytest.raises(InputError, match="`scores`"):
        read_data(frame, Q, partial_credit=True, wrong=79)
    responses, q = read_data(frame, Q, scores={20: 2, 10: 1, 79: 0})
    twin, twin_q = read_data(points, Q, partial_credit=True)
    assert q == twin_q and q.n_items == 5 and (responses.answers == twin.answers).all()
    assert (read_responses(frame[:1], q, short_form=True, scores="20=2,10=1,79=0").answers == twin.answers[0]).all()


def test_all_or_nothing_points_lead_to_scores_and_not_to_steps():
    with pytest.raises(InputError, match="`scores`: 2=1 if the item is all or nothing"):
        read_data(coded([1, 1, 1, 2], 0), Q, partial_credit=True)
    steps = Q.iloc[[0, 1, 2, 3, 3]].assign(step=[1, 1, 1, 1, 2])
    assert "Nobody has partial credit on 'T4'" in read_data(coded([1, 1, 1, 2], 0), steps)[0].notes[0]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (coded(2, 1), {"scores": {2: 1}}, "found '1'.*Say in `scores`"),
        (coded(10, 70), {"scores": {10: 1}}, "found '70'.*does not say"),
        (coded("1 / 2", "0 / 2"), {}, "partial credit"),
        (CLEAN, {"scores": {2: 0.5}}, "whole number"),
        (CLEAN, {"scores": "2"}, "20=2"),
        (CLEAN, {"scores": {9: 1}, "missing": 9}, "both `missing` and `scores`"),
        (CLEAN, {"missing": {"T9": 6}}, "no item 'T9'"),
        (CLEAN, {"missing": {"T1": 0}}, "0 and 1 are answers"),
        (CLEAN, {"version": VERSION}, "give `key` too"),
        (coded("A", "B"), {"key": "AAAA", "version": VERSION}, "a key for each version"),
        (coded("A", "B"), {"key": {"1": "AAAA"}, "version": VERSION}, "row 2: the key has no version '2'"),
        (coded("A", "B"), {"key": "AAAA", "letter_order": "any"}, "matters or ignored"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(InputError, match=message):
        read_data(frame, Q, **options)


@pytest.mark.parametrize("missing", [{"T1:T3": 6}, {"T3": [6]}, ["T1:T3=6"]])
def test_a_code_that_is_an_option_elsewhere(missing):
    frame = coded([2, 2, 2, 6], [1, 1, 6, 5])
    with pytest.raises(InputError, match=r"right option of 'T4'.*--missing FIRST:LAST=6"):
        read_data(frame, Q, key="2226", missing=6)
    answers = read_data(frame, Q, key="2226", missing=missing)[0].answers
    assert (answers == np.where(RIGHT, 1, [0, 0, MISSING, 0])).all()
    assert (read_data(frame, Q[::-1], key="6222", missing=missing)[0].answers == answers[:, ::-1]).all()


@pytest.mark.parametrize(
    ("key", "version"),
    [
        ("form,T1,T2,T3,T4\n1,A,B,C,D\n2,C,A,D,B\n", None),
        ("set,T4,T3,T2,T1\n1,D,C,B,A\n2,B,D,A,C\n", "form"),
        ("item,1,2\nT1,A,C\nT2,B,A\nT3,C,D\nT4,D,B\n", "form"),
        ("form,key\n1,ABCD\n2,CADB\n", None),
        ("form,item,key\n" + "".join(f"{v},T{j + 1},{k}\n" for v in KEYS for j, k in enumerate(KEYS[v])), None),
        (KEYS, "form"),
        ({int(name): dict(zip(ITEMS, key, strict=True)) for name, key in KEYS.items()}, "form"),
        (pd.DataFrame({name: list(key) for name, key in KEYS.items()}, ITEMS), "form"),
        (pd.DataFrame({name: list(key) for name, key in KEYS.items()}, ITEMS).T, "form"),
    ],
)
def test_a_key_for_each_version(key, version, tmp_path):
    if isinstance(key, str):
        (tmp_path / "key.csv").write_text(key)
        key = tmp_path / "key.csv"
    frame = coded([list(KEYS[name]) for name in VERSION], "E").assign(form=VERSION)
    assert (read_data(frame, Q, key=key, version=version)[0].answers == RIGHT).all()
    long = ("who", "variable", "value")
    assert (read_data(as_long(frame), Q, key=key, version=version, long=long)[0].answers == RIGHT).all()
    assert "differ in 'form'" in read_data(frame, Q, key="ABCD")[0].notes[-1]


@pytest.mark.parametrize(("right", "wrong", "key"), [(list("ABCD"), "E", "ABCD"), ("1", "0", None)])
@pytest.mark.parametrize("header", [True, False])
def test_answer_strings(right, wrong, key, header, tmp_path):
    marks, path = coded(right, wrong).sum(axis=1), tmp_path / "data.csv"
    marks[7] = f" {marks[7][1:3]} "
    pd.DataFrame({"who": WHO, "marks": marks}).to_csv(path, index=False, header=header, quoting=1)
    options = {"id": "who", "answer_string": "marks"} if header else {"id": "V1", "answer_string": "V2"}
    expected = RIGHT.astype(int)
    expected[7, [0, 3]] = MISSING
    assert (read_data(path, Q, key=key, **options)[0].answers == expected).all()
    assert (read_answers(path, options | {"key": key})[0].answers == expected).all()


def test_answer_strings_that_could_be_misread():
    frame = pd.DataFrame({"marks": ["1010", "110"]})
    with pytest.raises(InputError, match="row 2, column 'marks': found 3 answers"):
        read_data(frame, Q, answer_string="marks")
    with pytest.raises(InputError, match="out of order"):
        read_data(frame[:1], Q.iloc[[0, 2, 1, 3]], answer_string="marks")
    with pytest.raises(InputError, match="--answer-string 'marks'"):
        read_data(frame[:1], Q)


@pytest.mark.parametrize(
    ("name", "occasions"),
    [
        ("{t}{item}", ["t1", "t2"]),
        ("{item}_{t}", ["t1", "t2"]),
        ("{t}.{item}", ["t1=t1*", "t2=t2*"]),
        ("{t} {item}", {"t1": "t1*", "t2": "t2*"}),
    ],
)
def test_occasions_side_by_side(name, occasions):
    waves = {"t1": CLEAN, "t2": 1 - CLEAN}
    stacked = pd.concat([own.assign(who=WHO, wave=t) for t, own in waves.items()])
    twin, twin_q = read_data(stacked, Q, id="who", time="wave")
    frame = pd.DataFrame({name.format(t=t, item=item): waves[t][item] for item in ITEMS[::-1] for t in waves})
    responses, q = read_data(frame.assign(who=WHO), Q, id="who", occasions=occasions)
    assert q == twin_q and (responses.answers == twin.answers).all() and responses.unused_columns == ()
    backward = dict(reversed(occasions.items())) if isinstance(occasions, dict) else occasions[::-1]
    assert (read_responses(frame, q, short_form=True, occasions=backward).answers == twin.answers).all()
    with pytest.raises(InputError, match="--occasions t1,t2"):
        read_data(frame, Q)


def test_without_names_in_q_later_occasions_go_by_the_first_ones_names():
    frame = CLEAN.add_prefix("pre_").join(CLEAN.iloc[:, ::-1].add_prefix("post_"))
    assert (read_data(frame, Q.to_numpy(), occasions="pre,post")[0].answers == np.tile(RIGHT, 2)).all()


def test_an_item_may_be_absent_at_one_occasion_but_not_at_all():
    frame = CLEAN.add_prefix("pre_").join(CLEAN[ITEMS[:3]].add_prefix("post_"))
    assert (read_data(frame, Q, occasions=["pre", "post"])[0].answers[:, -1] == MISSING).all()
    with pytest.raises(InputError, match="no column for 'T4' at any occasion"):
        read_data(frame.drop(columns="pre_T4"), Q, occasions=["pre", "post"])
    with pytest.raises(InputError, match="do not show which belong to"):
        read_data(frame, Q, occasions=["fall", "spring"])


def test_brackets_in_a_pattern_stand_for_themselves():
    frame = CLEAN.set_axis([f"What is {x}? [Score]" for x in "uvwx"], axis=1).assign(**{"Total score": 3})
    assert (read_data(frame, Q.to_numpy(), items="*[Score]")[0].answers == RIGHT).all()


def test_the_chosen_options_stay_within_reach():
    frame = pd.DataFrame(
        {"T4": [1, 0, 1], "T1": ["C", "a", None], "T2": ["AB", "9", "D"], "T3": ["Rome", "Paris", "rome"]}
    )
    options = {"key": {"T1": "A|B", "T2": "D", "T3": "paris"}, "wrong": 9}
    for source, long in [(frame, None), (frame.reset_index().melt("index"), ("index", "variable", "value"))]:
        choices = Reader.of(read_q(Q), False, options | {"long": long}).read(source).choices()
        assert choices.options == (("a", "b", "C"), ("D",), ("Paris", "Rome"), ())
        assert choices.right == ((0, 1), (0,), (0,), ())
        assert choices.chosen.tolist() == [[2, -1, 1, -1], [0, -1, 0, -1], [-1, 0, 1, -1]]
