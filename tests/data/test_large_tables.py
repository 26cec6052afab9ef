"""Large frames, Parquet files and text files are read column by column, and must give what small ones give."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from dcm import InputError
from dcm.data import MISSING, read_data
from dcm.data.cell_values import texts
from dcm.io import table
from dcm.io.formats import delimited
from dcm.io.formats.opening import read_file

Q = {f"I{j}": [f"A{j % 2}"] for j in range(1, 7)}


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(table, "_MOST_PLAIN_CELLS", 0)


def mixed_frame(n=400):
    """Return a frame whose items have six different types, and the answers that it holds."""
    answers = np.random.default_rng(1).integers(0, 3, (n, 6)).astype(np.uint8)
    answers[:, :2] %= 2
    frame = pd.DataFrame(np.where(answers == MISSING, np.nan, answers), columns=list(Q))
    frame = frame.astype({"I1": "int64", "I2": bool, "I3": "Int8", "I4": "float32", "I5": "category"})
    frame["I6"] = frame["I6"].map({0: "false", 1: "1"})
    return frame, answers


@pytest.mark.parametrize("as_file", [False, True])
def test_columns_of_every_type_give_their_answers(all_are_large, tmp_path, as_file):
    frame, answers = mixed_frame()
    frame = frame[list(Q)[::-1]].set_axis(pd.Index([f"s{n}" for n in range(len(frame))], name="pupil"))
    frame.to_parquet(tmp_path / "answers.parquet")
    responses, _ = read_data(tmp_path / "answers.parquet" if as_file else frame, Q, id="pupil")
    assert np.array_equal(responses.answers, answers)
    assert responses.ids.tolist() == frame.index.tolist()


def test_a_key_scores_more_values_than_a_byte_can_number(all_are_large):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({item: rng.integers(100 * j, 100 * j + 90, 2000) for j, item in enumerate(Q, 1)})
    key = {item: 100 * j + 7 for j, item in enumerate(Q, 1)}
    frame, key = frame.map("word{}".format), {item: f"word{right}" for item, right in key.items()}
    responses, _ = read_data(frame, Q, key=key)
    assert np.array_equal(responses.answers, frame == pd.Series(key))


def test_a_bad_cell_is_named(all_are_large):
    frame, _ = mixed_frame()
    frame.loc[211, "I4"] = 7
    with pytest.raises(InputError, match="row 212, column 'I4': found '7'"):
        read_data(frame, Q)


def test_a_parquet_file_of_doubles_needs_few_bytes_for_each_answer(tmp_path):
    n, q = 40_000, np.eye(3, dtype=int)[np.arange(60) % 3]
    cells = np.random.default_rng(3).choice([0, 1, np.nan], (n, 60))
    pd.DataFrame(cells).add_prefix("T").to_parquet(tmp_path / "answers.parquet")
    tracemalloc.start()
    responses, _ = read_data(tmp_path / "answers.parquet", q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(np.asarray(responses), cells, equal_nan=True)
    assert peak < 4 * cells.size


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1, 41),
        pd.RangeIndex(40, name="pupil"),
        pd.Index([f"s{n}" for n in range(40)]),
        pd.MultiIndex.from_product([range(4), range(10)], names=["school", None]),
        None,
    ],
)
@pytest.mark.parametrize("columns", [list(Q), range(6)])
def test_a_parquet_file_reads_as_the_frame_that_pandas_makes_of_it(tmp_path, index, columns):
    path, frame = tmp_path / "answers.parquet", mixed_frame(40)[0].set_axis(columns, axis=1)
    if index is None:  # Programs other than pandas describe no index.
        parquet.write_table(pa.Table.from_pandas(frame).replace_schema_metadata(), path)
    else:
        frame.set_axis(index).to_parquet(path)
    ours, theirs = read_file(path), table.from_memory(pd.read_parquet(path), "frame")
    assert (ours.names, ours.has_header, ours.n_rows) == (theirs.names, theirs.has_header, 40)
    assert np.array_equal(ours.row_names, theirs.row_names)
    for column in range(len(ours.names)):
        assert texts(ours.column(column)) == texts(theirs.column(column))


ROWS = '"p 1",1,,é\n007, 0,"NA","say ""x"""\n,,,\n  ,1,"",5"\n'


@pytest.mark.parametrize(
    ("body", "is_plain"),
    [
        (ROWS, True),
        (ROWS.replace("\n", "\r\n") + "\r\n", True),
        (ROWS.replace(",", ";").rstrip(), True),
        (ROWS + "\nb,1,0,x\n", False),
        (ROWS + '"Doe, J",1,0,x\n', False),
        (ROWS + 'b,1,0,"x\ny",1,0,z\n', False),
        (ROWS + '"b,1",0,x\n', False),
        (ROWS + '"b"c,1,0,x\n', False),
        (ROWS + "# a remark\n", False),
    ],
)
def test_a_long_text_gives_the_cells_or_the_error_of_a_short_one(monkeypatch, tmp_path, body, is_plain):
    path = tmp_path / "answers.csv"
    header = "pupil;I1;I2;remark\n" if ";" in body else "pupil,I1,I2,remark\n"
    path.write_bytes(f"Résultats\n{header}{body}".encode())

    def outcome():
        try:
            read = read_file(path, ["I1", "I2"])
        except InputError as error:
            return str(error), False
        cells = read.take(range(len(read.names))).tolist()
        return (read.names, cells, read.lines.tolist(), read.empty_rows.tolist()), read.take_one is not None

    expected, _ = outcome()
    monkeypatch.setattr(delimited, "_FEWEST_FOR_ARROW", 0)
    assert outcome() == (expected, is_plain)


def test_a_column_of_lists_is_refused_in_a_small_table_as_in_a_large_one():
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [[1], [1], [0]]})
    with pytest.raises(InputError, match="row 1, column 'b': found"):
        read_data(frame, pd.DataFrame({"A": [1, 1]}, index=["a", "b"]))
