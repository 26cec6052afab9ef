"""The study that dcm 0.2.0 stored opens whole, and today's code extends it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

import dcm
from dcm.report.study import write_report
from dcm.study.run.repeating import Repeater
from dcm.study.run.rerun_reasons import rerun_reasons
from dcm.study.run.spot_checks import plan_run
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.plan import Plan
from dcm.study.spec.planner import plan_study

RELEASED = Path(__file__).parent / "v2"
BEFORE = RELEASED / "study_results"
# The default of 0.2.0 took every attribute to be binary.
AS_STORED = yaml.safe_load((RELEASED / "study.yaml").read_text("utf-8"))["estimators"]
AS_STORED["default"]["latent"] = "binary"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(BEFORE, tmp_path / "released")
    for name in ("study.yaml", "mine.py"):
        shutil.copy(RELEASED / name, tmp_path)
    return tmp_path


def run(folder, **changes):
    plan, notes = plan_run(folder / "study.yaml", folder, changes)
    summarise(compute(plan).plan)
    return dcm.load_results(plan.folder), " ".join(notes)


def edit(folder, old, new):
    (folder / "mine.py").write_text((folder / "mine.py").read_text().replace(old, new))


def test_its_results_open_whole(folder):
    results = dcm.load_results(folder / "released")
    for path in BEFORE.glob("*.parquet"):
        assert len(getattr(results, path.stem)) == pq.read_metadata(path).num_rows
    assert len(results.fits) == 12 and results.contrasts.empty
    assert {"aar", "item_rmse"} <= set(results.summary_shared["metric"]) & set(results.variance_shares["metric"])
    assert "subscores" in write_report(results.folder).read_text("utf-8")


def test_it_keeps_its_keys_and_seeds(folder):
    stored = json.loads((BEFORE / "plan.json").read_text("utf-8"))["cells"]
    cells = plan_study(folder / "study.yaml", folder, {"estimators": AS_STORED}).cells
    assert [(x.key, x.condition.key, x.condition.seed_key) for x in cells] == [
        (x["key"], x["condition"]["key"], x["condition"]["generator_seed"]) for x in stored
    ]


def test_it_is_extended_without_a_refit_also_after_its_plan_is_replaced(folder):
    before = dcm.load_results(BEFORE)
    now, _ = run(folder, estimators={"em": {"method": "em"}})
    same = before.summary.query("estimator == 'em'").merge(now.summary, on=["condition", "estimator", "metric"])
    same = same[~same["metric"].str.contains("gap|best|selected")]
    assert len(same) > 20 and same["value_y"].tolist() == pytest.approx(same["value_x"].tolist())
    now, told = run(folder, replications=3, estimators=AS_STORED)
    assert len(now.fits) == 18 and "failed" not in set(now.fits["status"]) and "no longer gives" not in told
    old = now.fits.query("replication <= 2")[before.fits.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(old, before.fits)


def test_a_run_says_what_an_update_makes_it_compute_again(folder):
    told = rerun_reasons(plan_study(folder / "study.yaml", folder))
    assert "4 fits of 'default': dcm's default now chooses" in told[0] and "latent: binary" in told[0]
    assert "the output se, and so coverage and se_ratio, for 4 fits of 'em'" in told[1]


def test_an_edit_before_the_first_run_is_found_by_repeating_fits(folder):
    edit(folder, "right > cut", "right <= cut")
    estimators = {"em": {"method": "em"}, "subscores": {"function": "mine.py:subscores", "cut": 0.6}}
    now, told = run(folder, estimators=estimators)
    before, fits = dcm.load_results(BEFORE).fits.set_index("estimator"), now.fits.set_index("estimator")
    assert fits.loc["subscores", "aar"].tolist() == pytest.approx((1 - before.loc["subscores", "aar"]).tolist())
    assert fits.loc["em", "seconds"].equals(before.loc["em", "seconds"]) and "subscores no longer gives" in told


def test_a_later_edit_keeps_the_seeds_and_the_fits_of_the_same_data(folder):
    run(folder, estimators={"em": {"method": "em"}})
    edit(folder, "import dcm\n", "import dcm\n\nUNUSED = 1\n")
    fits, before = run(folder, estimators={"em": {"method": "em"}})[0].fits, dcm.load_results(BEFORE).fits
    for column in ("seed", "seconds"):
        assert fits[column].tolist() == before.query("estimator == 'em'")[column].tolist()


def test_its_rows_can_be_repeated_from_the_stored_plan(folder):
    plan = Plan.load(folder / "released").moved(folder, folder / "released")
    cell = plan.cells[-1]
    with Repeater(plan) as repeater:
        assert repeater.data_set(cell.condition, 1) is None and repeater.fit(cell, 2) is None
    edit(folder, "right > cut", "right >= 0 * cut")
    with Repeater(plan) as repeater:
        assert "aar differs from the stored value by up to" in repeater.fit(cell, 2)


def test_a_log_that_a_function_writes_costs_no_refit(folder):
    edit(folder, "    right = ", "    open(__file__.replace('mine.py', 'calls'), 'a').write('x')\n    right = ")
    (folder / "calls").write_text("earlier")
    changes = {"estimators": {"subscores": {"function": "mine.py:subscores", "cut": 0.6}}}
    keys = [plan_run(folder / "study.yaml", folder, changes)[0].cells[0].key for _ in range(2)]
    assert keys == [Plan.load(BEFORE).cells[-1].key] * 2 and (folder / "calls").read_text().endswith("x")
