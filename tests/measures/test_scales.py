"""Results on the scales of papers, against what each fit itself reports."""

import csv

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.report.study import write_report
from dcm.study.run.replication import data_for, run_fitters
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store.store import Store

STUDY = """
name: scales
report: {exports: all}
replications: 4
design: {q: k4_j16, n: 800, model: dina+dino, guess: 0.15, slip: 0.25, q_errors: 0.05}
estimators:
  reduced: {method: em, true_q: true, outputs: [se, coefficients]}
  saturated: {method: em, model: gdina, true_q: true, tolerance: 1.0e-4, outputs: [coefficients, select_models]}
  wrong: {method: em, tolerance: 1.0e-4}
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scales")
    (folder / "study.yaml").write_text(STUDY)
    plan = plan_study(folder / "study.yaml", folder)
    compute(plan)
    summarise(plan)
    return plan


def refitted(plan, label):
    cell = next(cell for cell in plan.cells if cell.estimator == label)
    rows = list(Store(plan.folder).data(cell.condition).rows(4))
    data = [data_for(cell.fitter, row) for row in rows]
    seeds = [cell.seed(row["replication"]) for row in rows]
    return [run_fitters([cell.fitter], each, seed)[0][0] for each, seed in zip(data, seeds, strict=True)], data


def of(plan, table, label):
    return getattr(dcm.load_results(plan.folder), table).query("estimator == @label")


@pytest.mark.parametrize("label", ["reduced", "wrong"])
def test_guess_and_slip_count_once_an_item(plan, label):
    fits, _ = refitted(plan, label)
    summary = of(plan, "summary", label).set_index("metric")["value"]
    for kind, true in (("guess", 0.15), ("slip", 0.25)):
        errors = np.array([fit.guess_slip()[kind] for fit in fits]) - true
        rows = of(plan, "parameters", label).query("kind == @kind")
        assert summary[f"{kind}_rmse"] == pytest.approx(np.sqrt((errors**2).mean(axis=0)).mean())
        assert summary[f"{kind}_bias"] == pytest.approx(np.abs(errors.mean(axis=0)).mean())
        assert rows.bias.to_numpy() == pytest.approx(errors.mean(axis=0))
        assert rows.sd.to_numpy() == pytest.approx(errors.std(axis=0, ddof=1), abs=1e-8)
    assert ("delta_rmse" in summary) == (label == "reduced")


def test_the_intervals_of_slip_are_those_of_the_last_group(plan):
    fits, _ = refitted(plan, "reduced")
    rows = of(plan, "parameters", "reduced").query("kind == 'slip'")
    last = pd.concat([fit.success_probabilities(se=True).groupby("item", sort=False).tail(1) for fit in fits])
    last = last.assign(covered=(last.lower <= 0.75) & (last.upper >= 0.75)).groupby("item", sort=False)
    assert rows.mean_se.to_numpy() == pytest.approx(last.se.mean().to_numpy())
    assert rows.coverage.to_numpy() == pytest.approx(last.covered.mean().to_numpy())


@pytest.mark.parametrize(("kind", "link"), [("delta", "identity"), ("logit", "logit")])
def test_effects_are_the_fits_coefficients(plan, kind, link):
    fits, _ = refitted(plan, "saturated")
    theirs = pd.concat([fit.coefficients(link, se=True) for fit in fits]).groupby(["item", "term"])
    rows, q = of(plan, "parameters", "saturated").query("kind == @kind"), fits[0].q
    needed = {item: [q.attributes[k] for k in own] for item, own in zip(q.items, q.required, strict=True)}
    terms = [
        (item, ":".join(name for name, bit in zip(needed[item], group, strict=True) if bit == "1") or "(intercept)")
        for item, group in zip(rows.name, rows.group, strict=True)
    ]
    assert len(terms) == q.offsets[-1]
    assert (rows.true + rows.bias).to_numpy() == pytest.approx(theirs.estimate.mean()[terms].to_numpy(), abs=1e-6)
    assert rows.mean_se.to_numpy() == pytest.approx(theirs.se.mean()[terms].to_numpy(), nan_ok=True)


def test_effects_that_a_model_lacks_do_not_thin_the_mean(plan):
    rows = of(plan, "parameters", "reduced").query("kind == 'delta'")
    assert set(rows.true.abs().round(9)) == {0.15, 0.6} and rows.mean_se.notna().all()
    assert of(plan, "summary", "reduced").set_index("metric").value["delta_rmse"] == pytest.approx(rows.rmse.mean())


def test_accuracy_by_attribute(plan):
    fits, data = refitted(plan, "wrong")
    true = np.array([each.profiles for each in data])
    right = np.array([fit.classify().to_numpy() for fit in fits]) == true
    rows = of(plan, "attributes", "wrong")
    assert rows.accuracy.to_numpy() == pytest.approx(right.mean(axis=(0, 1)))
    assert rows.sensitivity.to_numpy() == pytest.approx(((right * true).sum(axis=1) / true.sum(axis=1)).mean(axis=0))
    assert rows.accuracy_mcse.to_numpy() == pytest.approx(right.mean(axis=1).std(axis=0, ddof=1) / 2)


def test_tests_by_true_model(plan):
    fits, data = refitted(plan, "saturated")
    tests = pd.concat([fit.wald_tests(["dina"]) for fit in fits])
    is_dino = tests["item"].isin(data[0].q.items[1::2])
    value = of(plan, "summary", "saturated").set_index("metric")["value"]
    assert value["wald_dina_rejection_under_dino"] == pytest.approx((tests.p_value[is_dino] < 0.05).mean())
    assert value["wald_dina_rejection_under_dina"] == pytest.approx((tests.p_value[~is_dino] < 0.05).mean())


def test_the_report_has_their_tables(plan):
    write_report(plan.folder)

    def table(name):
        return list(csv.DictReader((plan.folder / "tables" / f"{name}.csv").open(encoding="utf-8")))

    first, ours = table("guess-slip")[1], of(plan, "parameters", "reduced").query("kind == 'slip'").iloc[0]
    shown = [float(first[name]) for name in ("True", "Bias", "SD", "Mean SE", "Coverage")]
    assert shown == pytest.approx([0.25, ours.bias, ours.sd, ours.mean_se, ours.coverage])
    assert [row["True model"] for row in table("wald_dina_rejection-by-model")] == ["dina", "dino"]
    assert len(table("per-attribute")) == 12 and table("per-delta") and table("per-logit")
