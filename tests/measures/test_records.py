import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dcm.errors import InputError
from dcm.simulation import simulate
from dcm.study.store import records
from dcm.study.store.data_rows import data_from_record, data_record
from dcm.study.store.data_set import from_generator
from dcm.study.store.recording import fit_record, output_record


def stored(record, schema, path):
    pq.write_table(pa.Table.from_pylist([record, record], schema), path / "part.parquet")
    return list(records.rows(pq.read_table(path / "part.parquet").slice(1)))[-1]


@pytest.mark.parametrize(
    "design",
    [
        {"q": "k3", "groups": 2, "dif": 0.1, "missing": 0.2, "q_errors": 0.1, "hierarchy": [("A1", "A2")]},
        {"q": "random", "k": 20, "n_items": 60, "model": "dina+gdina"},
        {"q": "random", "k": 1, "n_items": 3},
    ],
)
def test_data_survive_storage(design, tmp_path):
    data = simulate(n=30, **design)
    back = data_from_record(stored(data_record(data), records.DATA_SCHEMA, tmp_path))
    for name in vars(data).keys() - {"responses"}:
        np.testing.assert_array_equal(getattr(back, name), getattr(data, name), name)
    for name in ("answers", "groups", "group_names"):
        np.testing.assert_array_equal(getattr(back.responses, name), getattr(data.responses, name))


def test_a_users_result_is_scored_and_stored(tmp_path):
    data = from_generator(simulate("k3", 10))
    mastery = data.profiles.astype(float)
    mastery[0, :2] = 1 - mastery[0, :2]
    result = {"eta": data.eta, "mastery": mastery, "converged": False, "p_mine": [0.1, 0.2], "score": 3}
    row = stored(fit_record(result, data), records.FIT_SCHEMA, tmp_path)
    assert (row["status"], row["brier"], row["aar"], row["par"]) == ("not_converged", 2 / 30, 1 - 2 / 30, 0.9)
    assert dict(row["statistics"]) == {"p_mine": [0.1, 0.2], "score": [3]}
    assert "needs the result of dcm.fit" in output_record("se", result, data)["message"]


def test_calibration_compares_each_bin_with_its_share_of_masters():
    data = from_generator(simulate("k3", 200))
    share, true = data.profiles.mean(), data.profiles.astype(bool)
    for mastery, expected in ((share + 0 * true, 0), (1.0 + 0 * true, 1 - share), (np.where(true, 0.75, 0.25), 0.25)):
        assert fit_record({"mastery": mastery}, data)["calibration_error"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("result", "message"), [({"eta": [0.5]}, "eta has shape"), ({"note": "x"}, "note is not"), (None, "NoneType")]
)
def test_a_bad_result_names_its_fault(result, message):
    with pytest.raises(InputError, match=message):
        fit_record(result, from_generator(simulate("k3", 10)))
