"""The study that dcm 0.1.0 stored opens whole, and today's code extends it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import dcm
from dcm.api import fit_keywords
from dcm.estimators import registry
from dcm.report.study import write_report
from dcm.study.measures.outputs import OUTPUTS
from dcm.study.run import replication
from dcm.study.run.job_list import Force, JobList
from dcm.study.run.rerun_reasons import rerun_reasons
from dcm.study.run.spot_checks import plan_run
from dcm.study.run.steps import compute, estimate, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store.status import study_status

RELEASED = Path(__file__).parent / "v1"
TABLES = ("conditions", "summary", "differences", "fits", "measures", "items", "parameters", "problems")
FIT = ["condition", "estimator", "replication"]
OLD_DEFAULT = {"method": "search"}


@pytest.fixture
def study(tmp_path):
    shutil.copytree(RELEASED / "study_results", tmp_path / "released")
    for name in ("study.yaml", "mine.py"):
        shutil.copy(RELEASED / name, tmp_path)
    return lambda **changes: plan_study(tmp_path / "study.yaml", tmp_path, changes)


def estimators(plan, **changes):
    return {label: entry.model_dump() for label, entry in plan.study.estimators.items()} | changes


def pending(plan):
    counts = pd.Series([x.pending for x in study_status(plan)], [cell.estimator for cell in plan.cells])
    return counts.groupby(level=0).sum().to_dict()


def stored_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("store/v1/**/*") if path.is_file()}


def test_its_results_open_whole(study):
    folder = study().folder
    results = dcm.load_results(folder)
    for name in TABLES:
        assert len(getattr(results, name)) == pq.read_metadata(folder / f"{name}.parquet").num_rows
    assert len(results.fits) == 30 and "aar" in set(results.summary_converged["metric"])
    assert "subscores" in write_report(folder).read_text("utf-8")


def test_it_is_extended_without_a_refit_and_nothing_is_deleted(study, monkeypatch):
    monkeypatch.setitem(OUTPUTS, "se", replace(OUTPUTS["se"], revision=1))  # so that all that is stored is valid
    before = dcm.load_results(RELEASED / "study_results")
    named = estimators(study(), default=OLD_DEFAULT)
    plan = study(estimators=named)
    assert not JobList(plan).pending
    summarise(plan)
    now = dcm.load_results(plan.folder)
    assert {"guess_rmse", "slip_bias", "delta_rmse"} <= set(now.summary["metric"])
    accuracy = now.attributes.groupby(FIT[:2], sort=False)["accuracy"].mean()
    assert accuracy.tolist() == pytest.approx(before.summary.query("metric == 'aar'")["value"].tolist())
    same = before.summary.merge(now.summary, on=[*FIT[:2], "metric"], how="left")
    assert same["value_y"].tolist() == pytest.approx(same["value_x"].tolist())

    plan = study(estimators=named, replications=4)
    assert [job.fits for job in compute(plan).pending.values()] == [10]
    summarise(plan)
    fits = dcm.load_results(plan.folder).fits
    pd.testing.assert_frame_equal(
        fits.query("replication <= 3")[before.fits.columns].reset_index(drop=True), before.fits
    )
    assert len(fits) == 40 and stored_files(plan.folder) == stored_files(RELEASED / "study_results")


def test_an_output_with_new_numbers_is_computed_again_and_the_estimates_stay(study, monkeypatch):
    monkeypatch.setattr(replication, "run_fitters", lambda *_: pytest.fail("EM ran again"))
    plan = study(estimators={"em": {"method": "em", "outputs": ["se"]}})
    assert pending(plan) == {"em": 6}
    reason, _ = rerun_reasons(plan)
    assert "output se, and so coverage" in reason and "6 fits of 'em': this version of dcm" in reason
    summarise(compute(plan).plan)
    results, before = dcm.load_results(plan.folder), dcm.load_results(RELEASED / "study_results")
    assert results.fits["seconds"].tolist() == before.fits.query("estimator == 'em'")["seconds"].tolist()
    assert "coverage" in set(results.summary["metric"]) and not list(plan.folder.glob("store/v2/estimates"))


def test_named_methods_keep_their_seeds_and_numbers(study):
    plan = study(estimators=estimators(study(), default=OLD_DEFAULT), replications=1)
    jobs = JobList(plan, force=Force(fits=True, data=True))
    for job in jobs.pending.values():
        estimate(plan, job, None)
    summarise(plan)
    now = dcm.load_results(plan.folder).fits
    then = dcm.load_results(RELEASED / "study_results").fits.query("replication == 1")
    assert set(now["version"]).isdisjoint(then["version"]) and now["seed"].tolist() == then["seed"].tolist()
    for name in ("loglik", "par"):
        assert now[name].tolist() == pytest.approx(then[name].tolist(), rel=1e-6, nan_ok=True)
    assert stored_files(plan.folder) == stored_files(RELEASED / "study_results")


def test_fits_count_only_for_their_own_seed_and_whatever_their_outputs(study):
    chosen = {
        "seed 0": {"method": "emhrm", "seed": 0},
        "plain": {"method": "em"},
        "seeded": {"method": "em", "seed": 0},
    }
    plan = study(estimators=chosen | {"se": {"method": "em", "seed": 0, "outputs": ["se"]}})
    assert pending(plan) == {"seed 0": 6, "plain": 0, "seeded": 0, "se": 6}
    summarise(plan)
    results = dcm.load_results(plan.folder)
    assert results.fits.query("estimator in ['plain', 'seeded']")["seed"].nunique() == 12
    assert "coverage" not in set(results.summary["metric"])


def test_fits_of_other_numbers_are_never_mixed_in(study, monkeypatch):
    monkeypatch.setattr(fit_keywords, "DEFAULTS", ("mh",))
    monkeypatch.setattr(registry.named("emhrm"), "revision", 2)
    plan = study(estimators=estimators(study(), em={"method": "em"}))
    assert pending(plan) == {"default": 6, "em": 0, "seeded": 0, "emhrm": 6, "subscores": 0}


def test_the_users_estimator_passes_its_spot_checks_and_keeps_its_fits(study):
    source = study().source
    plan, told = plan_run(source / "study.yaml", source)
    assert pending(plan)["subscores"] == 0 and not any("subscores" in note for note in told)
    assert "'default': dcm's default estimator is another" in told[0]
