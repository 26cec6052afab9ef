"""The fits and the study that dcm 0.3.0 stored open whole, and today's code extends them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import dcm
from dcm.study.run.spot_checks import plan_run
from dcm.study.run.steps import compute, summarise

RELEASED = Path(__file__).parent / "v3"
BEFORE = RELEASED / "study_results"
RECORDED = json.loads((RELEASED / "fits.json").read_text("utf-8"))


def assert_begins_with(table, recorded, name):
    """Compare the recorded rows and columns. A later version may add columns."""
    now = json.loads(table[recorded["columns"]].head(len(recorded["data"])).to_json(orient="split"))
    assert now["index"] == recorded["index"], name
    assert now["data"] == [pytest.approx(row, abs=1e-6) for row in recorded["data"]], name


@pytest.mark.parametrize("persons", [True, False], ids=["with_persons", "without_persons"])
@pytest.mark.parametrize("name", RECORDED)
def test_a_fit_opens_whole_and_survives_saving_again(name, persons, tmp_path):
    case = RECORDED[name]
    recorded = case["with_persons" if persons else "without_persons"]
    opened = dcm.load(RELEASED / (f"{name}.dcm" if persons else f"{name}_model.dcm"))
    opened.save(tmp_path / "again.dcm", persons=persons)
    for fit in (opened, dcm.load(tmp_path / "again.dcm")):
        assert {figure: getattr(fit, figure) for figure in recorded["figures"]} == recorded["figures"]
        for call, table in recorded["tables"].items():
            assert_begins_with(getattr(fit, call)(), table, call)
        scores = fit.score(RELEASED / case["responses"], flags=True, **case["scoring"])
        assert_begins_with(scores, recorded["score"], "score")


@pytest.mark.parametrize("name", [name for name, case in RECORDED.items() if "trend" in case])
def test_linked_models_keep_their_trend(name):
    models = {1: RELEASED / RECORDED[name]["options"]["fixed"], 2: RELEASED / f"{name}_model.dcm"}
    assert_begins_with(dcm.trend(models), RECORDED[name]["trend"], "trend")


def test_a_bank_anchors_items_that_its_last_form_lacked():
    bank = RELEASED / "drifted_model.dcm"
    fit = dcm.fit(RELEASED / "binary.csv", RELEASED / "q.csv", id="id", fixed=bank, method="em")
    assert set(fit.anchors()["item"]) - set(dcm.load(bank).q.items) == {"I1", "I2", "I3", "I4"}


def test_the_studys_results_open_whole():
    results = dcm.load_results(BEFORE)
    for path in BEFORE.glob("*.parquet"):
        assert len(getattr(results, path.stem)) == pq.read_metadata(path).num_rows
    assert len(results.fits) == 12 and len(results.contrasts)
    assert {"claimed_aar", "coverage", "share_rmse"} <= set(results.summary["metric"])


def test_the_study_is_extended_without_a_refit(tmp_path):
    shutil.copytree(BEFORE, tmp_path / "released")
    for name in ("study.yaml", "mine.py"):
        shutil.copy(RELEASED / name, tmp_path)
    plan, _ = plan_run(tmp_path / "study.yaml", tmp_path, {"replications": 3})
    jobs = compute(plan)
    assert sum(job.fits for job in jobs.pending.values()) == 6
    summarise(jobs.plan)
    now, before = dcm.load_results(plan.folder).fits, dcm.load_results(BEFORE).fits
    assert len(now) == 18 and "failed" not in set(now["status"])
    pd.testing.assert_frame_equal(now.query("replication <= 2")[before.columns].reset_index(drop=True), before)
