"""Four rules keep input from being misread in silence. Each is tested on seeded random tables.

1. Every format reaches one table with the same meaning.
2. A cell is scored only if its own item gives it a meaning.
3. A row becomes a person only if it looks like one.
4. A name means exactly one column, or it is refused.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

from dcm.data import MISSING, read_data, read_q, read_responses
from dcm.errors import InputError

FILES = Path(__file__).parent / "files"
ABC = dict.fromkeys("abc", "add")


def q_for(items):
    return pd.DataFrame({"add": 1}, pd.Index(list(items), name="item"))


def write_with_code_9(frame, path):
    """Save a table in which 9 means omitted. Formats that can declare such a code do so. Return the code's name."""
    pyreadstat = pytest.importorskip("pyreadstat")
    if path.suffix == ".sav":
        pyreadstat.write_sav(frame, str(path), missing_ranges={item: [9] for item in "abc"})
    elif path.suffix == ".dta":
        tagged = frame.astype(dict.fromkeys("abc", object)).replace(9, "a")
        pyreadstat.write_dta(tagged, str(path), missing_user_values={item: ["a"] for item in "abc"})
        return ".a"
    elif path.suffix == ".xpt":
        pyreadstat.write_xport(frame, str(path))
    elif path.suffix == ".rds":
        pytest.importorskip("rdata").write_rds(path, frame.astype({"who": object}))
    else:
        getattr(frame, {".xlsx": "to_excel", ".parquet": "to_parquet"}.get(path.suffix, "to_csv"))(path, index=False)
    return 9


@pytest.mark.parametrize(
    "suffix", ["csv", "csv.gz", "csv.bz2", "csv.xz", "xlsx", "parquet", "sav", "dta", "xpt", "rds"]
)
def test_every_format_gives_a_code_the_same_meaning(suffix, tmp_path):
    cells = np.random.default_rng(0).choice([0, 1, 9, np.nan], (30, 3))
    frame, path = pd.DataFrame(cells, columns=list("abc")), tmp_path / f"data.{suffix}"
    code = write_with_code_9(frame.assign(who=[f"p{i}" for i in range(30)]), path)
    for options, answer in [({"wrong": code}, 0), ({"missing": code}, MISSING), ({"scores": {code: 1, 1: 1}}, 1)]:
        responses, _ = read_data(path, ABC, id="who", **options)
        assert (responses.answers == np.where(cells == 9, answer, np.nan_to_num(cells, nan=MISSING))).all()
        assert responses.notes == ()


@pytest.mark.parametrize("suffix", ["csv", "sav", "dta"])
def test_every_format_keeps_a_covariate_of_numbers_as_numbers(suffix, tmp_path):
    path = tmp_path / f"data.{suffix}"
    write_with_code_9(pd.DataFrame({"a": [1.0, 9, 1], "b": 0.0, "c": 1.0, "age": [11, 13, 12]}), path)
    assert read_data(path, ABC, covariates="age", wrong=9)[0].covariates.tolist() == [[11], [13], [12]]


def test_width_and_spaces_do_not_make_a_right_answer_wrong():
    frame = pd.DataFrame(
        {"a": ["\N{FULLWIDTH LATIN CAPITAL LETTER B}"], "b": "New\N{NO-BREAK SPACE}York", "c": "a  cat"}
    )
    assert read_data(frame, ABC, key=["B", "New York", "a cat"])[0].answers.tolist() == [[1, 1, 1]]


def test_a_code_that_no_cell_has_is_noted():
    frame = pd.DataFrame({"a": [1, 9], "b": 0, "c": 1})
    assert read_data(frame.to_numpy(">i4"), ABC, wrong=9)[0].answers[1, 0] == 0
    assert read_data(frame, ABC, missing=9, wrong=[8, "NA"])[0].notes == ("`wrong` lists '8', which no answer has.",)
    assert read_responses(frame, read_q(ABC), short_form=True, missing=[8, 9]).notes == ()


def test_an_r_file_keeps_what_haven_declared():
    pytest.importorskip("rdata")
    responses, _ = read_data(FILES / "labelled.RData", ABC, covariates=["income", "m.y"], group="sex")
    assert responses.answers.T.tolist() == [[1, 0, 2, 1, 0], [0, 0, 1, 2, 1], [1, 2, 0, 0, 1]]
    assert responses.covariates.T.tolist() == [[10, 25, 30, 20, 20], [6, 7, 8, 9, 10]]  # 25 is the other girls' mean.
    assert responses.group_names == ("girl", "boy")
    answers = read_data(FILES / "labelled.RData", ABC, wrong=[9, ".a"])[0].answers
    assert answers.T.tolist() == [[1, 0, 0, 1, 0], [0, 0, 1, 2, 1], [1, 0, 0, 0, 1]]


def test_special_missing_values_of_sas(tmp_path):
    pytest.importorskip("pyreadstat")
    path = tmp_path / "data.sas7bdat"
    path.write_bytes(gzip.decompress((FILES / "special_missing.sas7bdat.gz").read_bytes()))
    assert [read_data(path, ABC, wrong=code)[0].answers[1, 0] for code in (None, ".A")] == [MISSING, 0]


def test_only_the_used_columns_of_an_spss_file_are_loaded(tmp_path, monkeypatch):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame(1.0, range(8), [*(f"other{i}" for i in range(20)), *"abc", "w", "x", "y"])
    pyreadstat.write_sav(frame.assign(x=range(8), y=[0, 1] * 4), str(tmp_path / "data.sav"))
    read_sav, loads = pyreadstat.read_sav, []

    def recorded(*arguments, **keywords):
        loaded, about = read_sav(*arguments, **keywords)
        loads.extend([set(loaded)] if len(loaded) else [])
        return loaded, about

    monkeypatch.setattr(pyreadstat, "read_sav", recorded)
    read_data(tmp_path / "data.sav", ABC, weights="w", covariates=["x", "y"])
    assert loads == [set("wxy"), set("abc")]


MASKED = np.ma.masked_equal([[1, 0, 1], [0, 1, 1]], 0)


@pytest.mark.parametrize(
    "source",
    [
        list(MASKED),
        tuple(MASKED),
        [list(row) for row in MASKED],
        dict(zip("abc", MASKED.T, strict=True)),
        MASKED.copy().view([(item, MASKED.dtype) for item in "abc"])[:, 0],
        [pd.Series({"c": 1, "a": 1}), pd.Series({"b": 1, "c": 1})],
    ],
)
def test_every_container_keeps_its_masks_and_labels(source):
    assert read_data(source, ABC)[0].answers.tolist() == [[1, MISSING, 1], [MISSING, 1, 1]]


# Each kind of item has its key, its wrong answers, and codes that are no answers to it.
KINDS = [
    ("B", ["A", "C", "D"], ["X", "9", "*", "H", "-"]),
    ("H", list("ABCDEFG"), ["X", "9", "*"]),
    ("X", ["W", "V"], ["9", "-"]),
    ("T", ["F"], ["X", "B", "9"]),
    ("2", ["1", "3", "4"], ["6", "8", "9", "99", "-1", "X"]),
    ("9", list("12345678"), ["99", "-1"]),
    ("10|11", ["70", "79"], ["96", "99", "9", "-"]),
    ("0.75", ["0.5", "1.25"], ["-99", "999", "omitted"]),
    ("twelve", ["ten", "nine"], ["-", "?", "99", "not reached", "#REF!"]),
    ("", ["0"], ["9", "X", "2"]),
]


@pytest.mark.parametrize("seed", range(40))
def test_no_item_lets_a_code_pass_in_another(seed):
    rng = np.random.default_rng(seed)
    kinds = [KINDS[index] for index in rng.permutation(len(KINDS))[:4]]
    items, is_right = list("pqrs"), rng.random((12, 4)) < 0.5
    columns = [
        np.where(own, key.split("|")[0] or "1", rng.choice(wrong, 12))
        for (key, wrong, _), own in zip(kinds, is_right.T, strict=True)
    ]
    frame = pd.DataFrame(dict(zip(items, columns, strict=True)))
    key = {item: kind[0] for item, kind in zip(items, kinds, strict=True)}
    assert (read_data(frame, q_for(items), key=key)[0].answers == is_right).all()
    for code in kinds[0][2]:
        frame.loc[5, "p"] = code
        with pytest.raises(InputError, match="row 6, column 'p'"):
            read_data(frame, q_for(items), key=key)
        answers = read_data(frame, q_for(items), key=key, missing={"p": code})[0].answers
        assert answers[5, 0] == MISSING and (answers[:, 1:] == is_right[:, 1:]).all()


def test_a_sixth_digit_is_an_option_only_where_a_key_is_that_high():
    frame = pd.DataFrame({"a": range(1, 7), "b": range(1, 7), "c": 1})
    with pytest.raises(InputError, match="found '6'"):
        read_data(frame, ABC, key="221")
    assert "'6' counted as a wrong option of 'a'" in read_data(frame, ABC, key="261")[0].notes[-1]
    assert read_data(frame, ABC, key="261", wrong=6)[0].answers[5].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("key", "same", "reordered"),
    [
        ("CAB", "c, a, b", "ABC"),
        ("AC", "A;C", "CA"),
        ("BED", "bed", "DEB"),
        ("AJ", "aj", "JA"),
        ("red; blue", "red, blue", "blue; red"),
        ("3 1 2", "3;1;2", "1 2 3"),
    ],
)
def test_the_user_says_whether_order_matters(key, same, reordered):
    frame, q = pd.DataFrame({"a": [same, reordered], "b": [key, reordered]}), q_for("ab")
    assert read_data(frame[:1], q, key=[key, key])[0].answers.tolist() == [[1, 1]]
    with pytest.raises(InputError, match=r"row 2, column 'a'.*`letter_order`"):
        read_data(frame, q, key=[key, key], wrong="else")
    for order in ({"a": "matters", "b": "ignored"}, ["ignored", "a=matters"]):
        assert read_data(frame, q, key=[key, key], letter_order=order)[0].answers.tolist() == [[1, 1], [0, 1]]


ITEMS = [f"Task {j}" for j in range(1, 7)]
WORDS, POINTS = ["twelve", "nine", "forty", "square", "circle", "cone"], [0.75, 1.5, 2.25, 0.75, 1.5, 2.25]
SCORINGS = {
    "ones": ([1] * 6, 0, {}),
    "words": (WORDS, "other", {"key": WORDS}),
    "points": (POINTS, 0, {"key": POINTS}),
}


def class_list(scoring, rng, size=25):
    right, wrong, options = SCORINGS[scoring]
    is_right = rng.random((size, 6)) < 0.7
    rows = [
        [f"p{i}", *(r if ok else wrong for r, ok in zip(right, own, strict=True))] for i, own in enumerate(is_right)
    ]
    return rows, is_right, options


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("in_memory", [False, True])
def test_a_row_that_is_no_person_is_named_and_can_be_skipped(scoring, in_memory, tmp_path):
    rows, is_right, options = class_list(scoring, np.random.default_rng(1))
    right, means = SCORINGS[scoring][0], [0.51, 1.05, 1.38, 0.45, 0.84, 1.21]
    strangers = [
        (0, ["Who", *(f"What is {j} + {j}?" for j in range(6))]),
        (0, ["    Points Possible", *right]),
        (0, ["", *right]),
        (0, ["", *["Response"] * 6]),
        (25, ["Total possible (6)", *right]),
        (0, ["Musterlösung", *right]),
        (12, ["Class total", *right]),
        (12, ["who", *ITEMS]),
        (25, ["Overall average", *means]),
        (25, ["x1", *means]),
    ]
    for place, stranger in strangers:
        source = pd.DataFrame([*rows[:place], stranger, *rows[place:]], columns=["who", *ITEMS])
        number = place + 1
        if not in_memory:
            source.to_csv(tmp_path / "data.csv", index=False)
            source, number = tmp_path / "data.csv", place + 2
        with pytest.raises(
            InputError, match=f"{number}: this row does not look like a person.*--skip-rows {number}\\."
        ):
            read_data(source, q_for(ITEMS), **options)
        responses, _ = read_data(source, q_for(ITEMS), id="who", skip_rows=number, **options)
        assert (responses.answers == is_right).all() and responses.ids[-1] == "p24"


@pytest.mark.parametrize("scoring", SCORINGS)
def test_persons_pass_as_persons(scoring):
    rng = np.random.default_rng(2)
    for size in rng.integers(1, 30, 25):
        rows, is_right, options = class_list(scoring, rng, size)
        band = rng.choice(["low", "average", "high"], size) if size > 6 else "low"
        frame = pd.DataFrame(rows, columns=["who", *ITEMS]).assign(band=band)
        assert (read_data(frame, q_for(ITEMS), **options)[0].answers == is_right).all()


def test_further_headers_are_found_in_a_class_of_one():
    frame = pd.DataFrame([["What is a?", "What is b?"], ['{"id": 1}', '{"id": 2}'], ["cat", "dog"]], columns=list("ab"))
    with pytest.raises(InputError, match="--skip-rows 1,2"):
        read_data(frame, q_for("ab"), key=["cat", "cow"])


def test_a_surname_among_the_persons_is_no_label():
    frame = pd.DataFrame({"who": [f"Name{i}" if i != 10 else "Key" for i in range(20)], "a": 1, "b": 0, "c": 1})
    assert len(read_data(frame, ABC, id="who")[0]) == 20


def test_rows_are_skipped_by_label_or_from_the_end_or_all_kept():
    frame = pd.DataFrame({"who": ["Max", "Ann", "Key"], "a": [1, 0, 1], "b": 1, "c": 0})
    for skipped, ids in [("key", ["Max", "Ann"]), ([1, -1], ["Ann"]), ("none", ["Max", "Ann", "Key"])]:
        assert read_data(frame, ABC, id="who", skip_rows=skipped)[0].ids.tolist() == ids
    with pytest.raises(InputError, match="has no row '4'"):
        read_data(frame, ABC, skip_rows=4)
    with pytest.raises(InputError, match=r"row 3: .*labelled 'Key'.*--skip-rows 3,6,9"):
        read_data(frame.melt("who"), ABC, long=("who", "variable", "value"))


def test_a_header_that_holds_each_items_points_is_no_person(tmp_path):
    rows = [f"p{i},{5000 + i},x,{i % 2}.0,y,1.0,{i % 2 + 1},{i % 2 + 1}.0\n" for i in range(8)]
    (tmp_path / "data.csv").write_text("name,id,701: One?,1.0,702: Two?,1.0,n correct,score\n" + "".join(rows))
    for items in (["V4", "V6"], "1.0*"):
        responses, q = read_data(tmp_path / "data.csv", q_for([701, 702]), id="id", items=items)
        assert responses.answers.tolist() == [[0, 1], [1, 1]] * 4 and q.items == ("701", "702")


STEMS = ["add", "carry", "borrow", "halve", "round", "share"]
NAMINGS = [
    (lambda j: f"Q{j + 1}", lambda j: f"Points{j + 1}"),
    (lambda j: f"item_{j + 1:02}", lambda j: f"Points. {j + 1} /{0.75 * (j % 3 + 1):.2f}"),
    (lambda j: j + 1, lambda j: f"Points {j + 1} /{j % 2 + 1}"),
    (lambda j: f"T{j // 2 + 1}{'ab'[j % 2]}", lambda j: f"Points_{j // 2 + 1}{'ab'[j % 2]}"),
    (lambda j: STEMS[j], lambda j: f"Points_{STEMS[j]}_pre"),
]


@pytest.mark.parametrize(("in_q", "in_header"), NAMINGS)
def test_columns_meet_their_own_items_in_any_order(in_q, in_header):
    rng, truth = np.random.default_rng(3), np.tril(np.ones((6, 6), dtype=int))
    for _ in range(10):
        rows, columns = rng.permutation(6), rng.permutation(6)
        frame, q = pd.DataFrame({in_header(j): truth[:, j] for j in columns}), q_for(map(in_q, rows))
        assert (read_data(frame, q, items="Points*")[0].answers == truth[:, rows]).all()
        assert (read_data(frame, q, items=[in_header(j) for j in rows])[0].answers == truth[:, rows]).all()


@pytest.mark.parametrize(
    ("columns", "items", "options", "message"),
    [
        (["P1", "P2", "P3"], ["Q1", "Q3", "Q2"], {"items": ["P1", "P2", "P3"]}, "'P2' is Q's item 'Q3'"),
        (["P1", "P2", "P3"], ["Q1", "Q3", "Q4"], {"items": "P*"}, "'P3' is Q's item 'Q4'"),
        (["x_7", "X_07", "x_8"], [7, 8], {}, "may be any of 'x_7', 'X_07'"),
        (["a.b", "c"], ["a_b", "a-b", "c"], {}, "may be 'a_b' or 'a-b'"),
        (["a", "ses", "SES"], ["a"], {"covariates": ["ses", "SES"]}, "'ses' and 'SES' look like one"),
        (["a1", "a2", "b1"], ["a1", "a2"], {"items": "a*:b1"}, "cannot end a range"),
    ],
)
def test_a_name_with_two_readings_is_refused(columns, items, options, message):
    with pytest.raises(InputError, match=message):
        read_data(pd.DataFrame(np.eye(3, len(columns)), columns=columns), q_for(items), **options)


def test_a_name_that_repeats_in_an_r_file_is_refused():
    pytest.importorskip("rdata")
    with pytest.raises(InputError, match="columns 1 and 2 are all named 'a'"):
        read_data(FILES / "repeated_name.rds", ABC)


def test_a_key_typed_in_the_order_of_the_columns_is_refused():
    frame = pd.DataFrame(
        np.where(np.random.default_rng(5).random((40, 3)) < 0.7, list("ABC"), "D"), columns=list("abc")
    )
    assert (read_data(frame, q_for("bca"), key="BCA")[0].answers == (frame[list("bca")] != "D")).all(axis=None)
    with pytest.raises(InputError, match="Name the items in the key"):
        read_data(frame, q_for("bca"), key="ABC")


def test_a_numbered_key_meets_numbered_items():
    frame = pd.DataFrame({"Q1": ["A"], "Q2": "B", "Q3": "C"})
    responses, _ = read_data(frame, q_for(["Q3", "Q1", "Q2"]), key={1: "A", 2: "B", 3: "C"})
    assert responses.answers.tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("design", ["fay", "jackknife", "bootstrap"])
def test_replicates_must_belong_to_each_persons_weight(design):
    rng, stratum, half = np.random.default_rng(4), np.arange(320) // 2 % 16, np.arange(320) % 2 * 2 - 1
    factors, options = {
        "fay": (1 + 0.5 * hadamard(32)[stratum] * half[:, None], {}),
        "jackknife": (1 + np.eye(16)[stratum] * half[:, None], {"replicate_factor": 1}),
        "bootstrap": (rng.poisson(1, (320, 200)), {"replicate_factor": 1 / 200}),
    }[design]
    weights, answers = rng.uniform(1, 9, 320), rng.integers(0, 2, (320, 3))
    options |= {"replicate_weights": factors * weights[:, None] * rng.normal(1, 0.02, factors.shape)}
    assert read_data(answers, ABC, weights=3 * weights, **options)[0].replicates == pytest.approx(factors, rel=0.12)
    senate = weights * np.where(np.arange(320) < 160, 0.8, 1.25)
    with pytest.raises(InputError, match="do not belong to these `weights`"):
        read_data(answers, ABC, weights=senate, **options)
