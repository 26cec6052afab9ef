"""Covariates, survey columns and occasions as people type them give the clean result, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest

from dcm.data import read_data, read_q
from dcm.errors import InputError
from dcm.io.without_q import read_answers, read_partial_q

Q = {"t1": ["add"], "t2": ["add"]}
TABLE = pd.DataFrame({"id": list("abcd"), "t1": [1, 0, 1, 0], "t2": [0, 0, 1, 1]})


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "table.csv", index=False, sep=";")
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    ("income", "ses", "mark"),
    [(["65,342", "950", "1,200", "33,062"], "0.5", "comma"), (["65.342", "950", "1.200", "33.062"], "0,5", "point")],
)
def test_a_mark_of_thousands_is_not_read_as_decimals(income, ses, mark, saved):
    with pytest.raises(InputError, match=f"line 2, column 'income': the {mark} in .* thousands or decimals"):
        read_data(saved(TABLE.assign(income=income, ses=ses)), Q, covariates=["income", "ses"])


@pytest.mark.parametrize("typed", [["3,125", "−0,5", "2", "1,25"], ["3.125", "-0.5", "2", "1.25"]])
def test_decimals_in_either_spelling(typed, saved):
    data = read_data(saved(TABLE.assign(ses=typed)), Q, covariates="ses")[0]
    assert data.covariates[:, 0].tolist() == [3.125, -0.5, 2, 1.25]


def test_a_category_bears_its_commonest_spelling(saved):
    data = read_data(saved(TABLE.assign(track=["Arts.", "arts", "arts", "law"])), Q, covariates="track")[0]
    assert data.covariate_terms == (("track", "arts"), ("track", "law"))


@pytest.mark.parametrize("option", ["cluster", "strata", "time"])
def test_a_slip_in_spelling_makes_no_unit_of_its_own(option, saved):
    with pytest.raises(InputError, match=r"line 4, column 'unit': .* 'north' and 'North' look like one"):
        read_data(saved(TABLE.assign(unit=["north", "south", "North", "south"])), Q, id="id", **{option: "unit"})


def test_dates_that_begin_with_the_year_are_put_in_order(saved):
    table = TABLE.assign(id=list("aabb"), day=["2025/10/1", "2025/2/14"] * 2)
    assert read_data(saved(table), Q, id="id", time="day")[1].coding.occasions == ("2025/2/14", "2025/10/1")


def test_steps_written_with_a_point(saved):
    q = pd.DataFrame({"item": ["t1", "t1", "t2"], "step": [1.0, 2.0, 1.0], "add": 1})
    assert read_q(saved(q)) == read_q(q.astype({"step": int}))


def test_learning_leaves_out_columns_of_words_but_not_of_options(saved):
    data, q = read_answers(saved(TABLE.assign(sex=list("fmfm"))), {"id": "id"})
    assert (q.items, data.unused_columns) == (("t1", "t2"), ("sex",))
    with pytest.raises(InputError, match="unscored options"):
        read_answers(saved(TABLE.assign(t3=list("ABCA"))), {"id": "id"})
    letters = TABLE.assign(t1=list("ABAC"), t2=list("CCBB"))
    assert read_answers(saved(letters), {"id": "id", "key": "AB"})[0].answers.tolist() == data.answers.tolist()


def test_a_partial_q_may_name_its_items_in_any_column(saved):
    known = read_partial_q(saved(pd.DataFrame({"add": [1], "item": ["t2"]})), ["t1", "t2"], "fixed", None)
    np.testing.assert_array_equal(known.entries, [[np.nan], [1]])


def with_covariates(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(t1=np.arange(len(frame)) % 2, t2=1)


@pytest.mark.parametrize(
    ("gap", "missing"), [(np.nan, None), (-99, -99), ("refused", "Refused"), (7, {"x": 7}), (7, ["x=7"])]
)
def test_a_missing_covariate_gets_its_regression_on_the_others(gap, missing):
    rng = np.random.default_rng(0)
    z, group = rng.normal(size=60), np.arange(60) % 2
    x = z + group + rng.normal(size=60)
    frame = with_covariates(x=[gap] * 4 + x[4:].tolist(), z=z, group=group)
    data = read_data(frame, Q, covariates=["x", "z"], group="group", missing=missing)[0]
    predictors = np.column_stack([np.ones(60), z, group])
    expected = predictors[:4] @ np.linalg.lstsq(predictors[4:], x[4:])[0]
    assert data.covariates[:, 0] == pytest.approx([*expected, *x[4:]])
    assert "'x' for 4 of the 60 persons" in data.notes[-1]


def test_a_missing_category_gets_the_shares_of_the_others():
    data = read_data(with_covariates(track=["law", None, "arts", "law", "law"]), Q, covariates="track")[0]
    assert data.covariates[1].tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("values", "missing", "message"),
    [
        ([1, 2, 3, 4, 5, 9], 9, "row 6, column 'x': found 9, while the other values run from 1 to 5"),
        ([1, 2, 3, 4, 5, 999999], None, "add x=999999 to `missing`"),
        ([1, 2, 3, 4, None, None], None, "row 5, column 'x': .* 2 of the 6 persons"),
    ],
)
def test_a_covariate_that_may_hold_a_code_or_lacks_too_much(values, missing, message):
    with pytest.raises(InputError, match=message):
        read_data(with_covariates(x=values), Q, covariates="x", missing=missing)


@pytest.mark.parametrize(("ages", "missing"), [([6, 7, 8, 9], 9), ([1, 2, 3, 4, 999], {"x": "NA"})])
def test_a_real_value_of_a_covariate_is_no_code(ages, missing):
    assert read_data(with_covariates(x=ages), Q, covariates="x", missing=missing)[0].covariates[:, 0].tolist() == ages
