"""Templates whose reports answer a question."""

import shutil

import pandas as pd
import pytest

import dcm
from dcm.report.study import write_report
from dcm.study.run.steps import compute, summarise
from dcm.study.run.templates import write_template
from dcm.study.spec.planner import plan_study


def run(template, folder, **changes):
    plan = plan_study(write_template(template, folder)[0], folder, changes)
    compute(plan)
    summarise(plan)
    write_report(plan.folder)
    return plan.folder


def test_the_dina_study_has_the_standard_errors_of_gdina(tmp_path):
    table = pd.read_csv(run("dina_2009", tmp_path, replications=10) / "tables" / "guess-slip-means.csv")
    assert table["Attributes"].tolist() == [1, 2, 3] * 2
    assert table["Mean SE"].tolist() == pytest.approx([0.0155, 0.0113, 0.0100, 0.0153, 0.0219, 0.0300], rel=0.04)


def test_planning_names_the_fewest_persons_for_each_length(tmp_path):
    folder = run("planning", tmp_path, replications=2, exclude=[{"n_items": 20}, {"n": 250}])
    value = dcm.load_results(folder).summary.pivot(index=["n_items", "n"], columns="metric", values="value")
    reached = (value.aar >= 0.9) & (value.guess_rmse <= 0.05)
    assert not reached[12].any() and reached[32].tolist() == [False, True, True]
    table = pd.read_csv(folder / "tables" / "persons-and-items.csv")
    assert table[["Items", "Persons"]].to_numpy().tolist() == [[12, 1000], [32, 500]]
    assert table["Reached"].eq("no").tolist() == [True, False]
    assert "Reached with 32 items and 500 persons." in (folder / "report.html").read_text("utf-8")


def test_a_target_needs_a_direction(tmp_path):
    with pytest.raises(dcm.InputError, match="more, or less, is better"):
        run("planning", tmp_path, target={"coverage": 0.9})


@pytest.mark.parametrize(
    ("template", "parameter", "most"),
    [("response_times", "gain", 0.1), ("partial_mastery", "profiles", 0.2), ("r", "slope", 0.4)],
)
def test_a_model_of_ones_own_takes_under_40_lines_and_has_its_parameters_scored(tmp_path, template, parameter, most):
    if template == "r" and not shutil.which("Rscript"):
        pytest.skip("Rscript is not on the PATH")
    small = {"n": {"r": 200}.get(template, 300)}
    results = dcm.load_results(run(template, tmp_path, replications=2, exclude=[small]))
    assert sum(len(path.read_text("utf-8").splitlines()) for path in tmp_path.glob("*.[pR]*")) < 40
    rmse = results.summary[results.summary["metric"] == f"{parameter}_pooled_rmse"]
    assert 0 < rmse.groupby("condition")["value"].min().max() < most and results.problems.empty
    assert f"{parameter} RMSE" in (results.folder / "report.html").read_text("utf-8")
