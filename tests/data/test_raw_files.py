"""Letters with a key, a row per answer, lists of skills and chosen items give the plain tables' result."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from dcm.data import MISSING, read_data, read_q
from dcm.errors import InputError

ITEMS = ["t1", "t2", "t3", "t4"]
Q = pd.DataFrame([[1, 0], [0, 1], [1, 1], [1, 0]], ITEMS, ["add", "carry"])
ANSWERS = [[1, 0, 1, 2], [0, 0, 1, 1], [1, 1, 0, 0]]
KEY = dict(zip(ITEMS, "BDAB", strict=True))
LETTERS = pd.DataFrame([["B", "a", "a", None], ["C", "E", "A", "b"], [" b", "D", "AB", "D"]], columns=ITEMS)
WIDE = pd.DataFrame(ANSWERS, pd.Index(["007", "x", "12"], name="who"), ITEMS).replace(MISSING, np.nan)
LOG = WIDE.reset_index().melt("who", var_name="task", value_name="score").dropna().reset_index(drop=True)
LONG = ("who", "task", "score")

SAVED = {
    "clean": lambda frame: frame.to_csv(index=False),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "title": lambda frame: "Spring term, class 4\n\n" + frame.to_csv(index=False),
    "upper case": lambda frame: frame.rename(columns=str.upper).to_csv(index=False),
    "write.csv": lambda frame: frame.rename(lambda row: row + 1).to_csv(quoting=2, na_rep="NA"),
    "empty rows": lambda frame: frame.to_csv(index=False) + ("," * (frame.shape[1] - 1) + "\n") * 2,
    "no header": lambda frame: frame.to_csv(index=False, header=False),
}


@pytest.fixture(params=SAVED)
def saved(request, tmp_path):
    def save(frame, name):
        (tmp_path / name).write_text(SAVED[request.param](frame))
        return tmp_path / name

    save.has_header = request.param != "no header"
    return save


def test_letters_and_their_key_as_files(saved):
    for key in (pd.DataFrame({"item": ITEMS, "key": KEY.values()}), pd.DataFrame([KEY])):
        assert read_data(saved(LETTERS, "data.csv"), Q, key=saved(key, "key.csv"))[0].answers.tolist() == ANSWERS


@pytest.mark.parametrize(
    "key", [KEY, "BDAB", pd.Series(KEY).iloc[::-1], list("bdab"), pd.Series(KEY).to_frame("answer")]
)
def test_keys_in_memory(key):
    assert read_data(LETTERS, Q, key=key)[0].answers.tolist() == ANSWERS


def test_digits_words_two_right_options_and_scored_items():
    data = pd.DataFrame({"t1": [2, 1, 0], "t2": ["a", "B", "c"], "t3": ["Paris", "Rome", "-"], "t4": [1, 0, 9]})
    responses, _ = read_data(data, Q, key={"t1": 2, "t2": "A|C", "t3": "paris"}, missing=["-", 9], wrong=0)
    assert responses.answers.tolist() == [[1, 1, 1, 1], [0, 0, 0, 0], [0, 1, MISSING, MISSING]]


@pytest.mark.parametrize(
    ("data", "key", "message"),
    [
        (LETTERS.assign(t2=["A", "*", "D"]), KEY, r"row 2, column 't2': found '\*'.*`missing`"),
        (LETTERS.assign(t2=["A", "X", "D"]), KEY, "found 'X'"),
        (LETTERS.assign(t2=[1, 9, 4]), KEY | {"t2": 4}, "found '9'"),
        (LETTERS.iloc[:2], KEY | {"t1": "B, C"}, "If either is right"),
        (pd.DataFrame([list("TFMT")]), "TFTF", "found 'M'"),
        (LETTERS, [2, 4, 1, 2], "as the answers do"),
        (WIDE, KEY, "already scored"),
        (LETTERS, KEY | {"t3": ""}, "column 't3'.*no option for this item"),
        (LETTERS, list("BDA"), "3 options"),
        (LETTERS, {"x": "A"}, "names 'x'"),
        (LETTERS, pd.Series(list("AB"), ["t1", "t1"]), "two keys"),
    ],
)
def test_what_a_key_cannot_score_is_refused(data, key, message):
    with pytest.raises(InputError, match=message):
        read_data(data, Q, key=key)


def test_several_marks_in_any_order():
    responses, _ = read_data(LETTERS, Q, key=KEY | {"t3": "B, A"}, letter_order="ignored")
    assert responses.answers[:, 2].tolist() == [0, 0, 1]


def test_codes_that_count_as_wrong():
    assert read_data(WIDE.fillna(9), Q, wrong=9)[0].answers[0].tolist() == [1, 0, 1, 0]
    assert read_data(WIDE, Q, wrong="NA")[0].answers[0].tolist() == [1, 0, 1, 0]


def test_a_row_per_answer(saved):
    responses, _ = read_data(saved(LOG, "log.csv"), Q, long=LONG if saved.has_header else ("V1", "V2", "V3"))
    assert (responses.answers.tolist(), responses.ids.tolist()) == (ANSWERS, ["007", "x", "12"])


def test_columns_about_persons_in_a_log():
    log = LOG.assign(w=LOG["who"].map({"007": 1, "x": 2, "12": 3}), task=LOG["task"].where(LOG.index != 1, "T1"))
    responses, _ = read_data(log, Q, long=LONG, weights="w", group={"12": "b", "x": "a", "007": "b"})
    assert (responses.answers.tolist(), responses.groups.tolist()) == (ANSWERS, [1, 0, 1])
    assert responses.weights == pytest.approx([0.5, 1, 1.5])
    with pytest.raises(InputError, match="row 5, column 'w': found '7', but '2' in row 2"):
        read_data(log.assign(w=log["w"].where(log.index != 4, 7)), Q, long=LONG, weights="w")


@pytest.mark.parametrize(("rule", "expected"), [("first", [0, 1]), ("last", [0, 0]), ("best", [1, 1])])
def test_repeated_pairs_need_a_rule(rule, expected):
    log = pd.DataFrame({"who": 1, "task": ["t1"] * 4 + ["t2"] * 3, "score": [None, 0, 1, 0, 1, 0, None]})
    assert read_data(log, Q, long=LONG, repeated=rule)[0].answers[0, :2].tolist() == expected
    with pytest.raises(InputError, match=r"row 2: .*also in row 1.*`repeated`"):
        read_data(log, Q, long=LONG)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": "t22"}, "row 4, column 'task': Q has no item 't22'"),
        ({"who": None}, "row 4, column 'who': the row has no person"),
        ({"score": 2}, "row 4, column 'score': found '2'.*partial credit"),
    ],
)
def test_a_bad_row_of_a_log(change, message):
    log = LOG.assign(**{name: LOG[name].where(LOG.index != 3, value) for name, value in change.items()})
    with pytest.raises(InputError, match=message):
        read_data(log, Q, long=LONG)


def test_ids_and_items_that_pandas_wrote_as_floats():
    log = pd.DataFrame({"who": ["4.0", "4", "5.0"], "task": ["7.0", "8.0", "7"], "score": [1, 0, 0]})
    responses, _ = read_data(log, {7: "add", 8: "add"}, long=LONG)
    assert (responses.ids.tolist(), responses.answers.tolist()) == ([4, 5], [[1, 0], [0, MISSING]])


def test_a_log_meets_a_q_without_names_only_by_a_full_set_of_numbers():
    for first in (0, 1):
        log = LOG.assign(task=LOG["task"].map(ITEMS.index) + first)
        assert read_data(log, Q.to_numpy(), long=LONG)[0].answers.tolist() == ANSWERS
        with pytest.raises(InputError, match="Q does not name its items"):
            read_data(log[log["task"] != first], Q.to_numpy(), long=LONG)


def test_a_sparse_log_takes_less_than_a_byte_for_each_person_and_item():
    items = np.arange(2, 2002)
    q, log = read_q(pd.DataFrame({"add": 1}, items)), pd.DataFrame({"who": items, "task": items, "score": 1})
    tracemalloc.start()
    answers = read_data(log, q, long=LONG)[0].answers
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (np.diagonal(answers) == 1).all() and peak < 0.5 * answers.size


@pytest.mark.parametrize("both", ["add;carry", "carry, Add", "['add', 'carry']", "add|carry", "add carry", None])
def test_lists_and_pairs_of_skills(both, saved):
    third = [("t3", both)] if both else [("t3", "carry"), ("t3", "add")]
    frame = pd.DataFrame([("t1", "add"), ("t2", "carry"), *third, ("t4", "add")], columns=["item", "skill"])
    assert read_q(saved(frame, "q.csv")) == read_q(Q)


def test_numbered_skills(saved):
    frame = pd.DataFrame({"item_id": [7, 8, 9, 3], "knowledge_code": ["[2]", "[10]", "[10, 2, 2]", "[2]"]})
    assert read_q(saved(frame, "q.csv")) == read_q(Q.set_axis([7, 8, 9, 3]).set_axis([2, 10], axis=1))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Title\nitem,skills\nt1,a;b;c\nt2,b;c;d\n", [[1, 1, 1, 0], [0, 1, 1, 1]]),
        ("skill,items\na,t1;t2\nb,t2\n", [[1, 0], [1, 1]]),
        ("problem_id,skill_id,skill_name\n11,5,a\n12,6,b\n12,5,a\n", [[1, 0], [1, 1]]),
        ("item,skills\nt1,a,b\nt2,b,c\n", "quotation marks"),
        ("item,q\nt1,10\nt2,01\nt3,11\n", "0 (and|or) 1"),
    ],
)
def test_other_lists_are_read_or_refused(content, expected, tmp_path):
    (tmp_path / "q.csv").write_text(content)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_q(tmp_path / "q.csv")
    else:
        assert read_q(tmp_path / "q.csv").entries.tolist() == expected


def test_lists_of_skills_in_memory():
    lists = {"t1": ["add"], "t2": ["carry"], "t3": ["carry", "add"], "t4": ["add"]}
    frame = pd.DataFrame({"skills": lists.values(), "item": ITEMS, "text": "Compute"})
    pairs = [(item, skill) for item, skills in lists.items() for skill in skills]
    for source in (lists, pd.Series(lists), frame, pairs, Q.reset_index().to_dict("list")):
        assert read_q(source) == read_q(Q)
    with pytest.raises(InputError, match="'t2': the item has no skill"):
        read_q(lists | {"t2": []})
    with pytest.raises(InputError, match=r"'t2': the skills 'add' and 'add\.' look like one"):
        read_q(lists | {"t2": ["add."]})
    with pytest.raises(InputError, match="become a number"):
        read_q(frame.assign(skills=[1, 2, 1.2, 1]))
    with pytest.raises(InputError, match="no column of attributes"):
        read_q(frame[["item"]])
    with pytest.raises(InputError, match="only the columns item and skill"):
        read_q(pd.DataFrame(pairs, columns=["item", "skill"]).assign(needed=[1, 1, 0, 1, 1]))


@pytest.mark.parametrize("items", ["x_t1:x_t4", "X_*", [f"x_{item}" for item in ITEMS]])
def test_chosen_columns_with_other_names_go_by_position(items):
    responses, _ = read_data(WIDE.add_prefix("x_").assign(female=1), Q, items=items)
    assert (responses.answers.tolist(), responses.unused_columns) == (ANSWERS, ("who", "female"))


@pytest.mark.parametrize(("data", "long"), [(WIDE, None), (LOG, LONG)])
def test_choosing_some_of_qs_items(data, long):
    responses, q = read_data(data, Q, items=["t4", "t1"], long=long)
    assert (q.items, q.attributes, responses.answers.tolist()) == (("t1", "t4"), ("add",), [[1, 2], [0, 1], [1, 0]])
