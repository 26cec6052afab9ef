"""Summaries against plain NumPy on the stored rows."""

import numpy as np
import pytest

from dcm.data import all_profiles
from dcm.errors import InputError
from dcm.study.results import load_results
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store.data_rows import data_from_record
from dcm.study.store.store import Store

STUDY = """
name: exact
replications: 12
design:
  q: k3
  n: 60
  case:
    plain: {correlation: 0.3}
    drawn: {quality: {low: 0.4, high: 0.8}, hierarchy: [[A1, A2]]}
    wrong: {q_errors: 0.1, groups: 2, dif: 0.1}
estimators:
  a: {function: "own.py:guess"}
  b: {function: "own.py:guess", flaky: true, replications: 10}
measures: {first: "own.py:first", aar: "own.py:accuracy", broken: "own.py:broken"}
"""

CODE = """
import os
import numpy as np

def guess(responses, q, seed, flaky=False):
    rng = np.random.default_rng([seed, flaky])
    if flaky and rng.random() < 0.25:
        raise RuntimeError("no luck")
    size, groups = q.offsets[-1], len(responses.group_names) or 1
    return {
        "eta": rng.random(size), "se": np.where(np.arange(size) == 3, np.nan, 0.2 + 0.1 * rng.random(size)),
        "pi": rng.dirichlet(np.ones(8), groups), "mastery": responses.answers[:, :3], "loglik": -rng.random() * 9,
        "n_parameters": 5 + flaky, "converged": rng.random() < 0.8, "p_dif": rng.random(40) / 4,
        "p_m2": rng.random() / 10, "suggested_q": q.entries, "selected_models": ["gdina", "A-CDM"] * 20,
    }

def first(fit, data):
    return {"error": fit.eta[0] - data.eta[0]}

def accuracy(fit, data):
    return (fit.classified == data.profiles).mean()

def broken(fit, data):
    if fit.replication == 2 and data.focal_eta is not None and fit.n_parameters == 5:
        os._exit(3)
    return 1 / (fit.replication - 1)
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exact")
    (folder / "study.yaml").write_text(STUDY)
    (folder / "own.py").write_text(CODE)
    compute(plan_study(folder / "study.yaml", folder, {"replications": 5}))  # so that cells have several parts
    plan = plan_study(folder / "study.yaml", folder)
    compute(plan)
    summarise(plan)
    return plan, load_results(plan.folder)


def stored(study, case, estimator):
    """The successful fits' rows, their data sets, and the cell's summary by metric."""
    plan, results = study
    cell = next(c for c in plan.cells if c.condition.factors["case"] == case and c.estimator == estimator)
    fits = [row for row in Store(plan.folder).fits(cell).rows(cell.replications) if row["status"] != "failed"]
    data = {row["replication"]: row for row in Store(plan.folder).data(cell.condition).rows(12)}
    summary = results.summary.query("case == @case and estimator == @estimator").set_index("metric")
    return fits, [data_from_record(data[row["replication"]]) for row in fits], summary


@pytest.mark.parametrize(("case", "estimator"), [("plain", "a"), ("plain", "b"), ("drawn", "a"), ("drawn", "b")])
def test_recovery(study, case, estimator):
    fits, data, summary = stored(study, case, estimator)
    possible = np.ones(len(data[0].eta), bool) if data[0].possible is None else data[0].possible
    errors = {
        "item": np.array([fit["eta"] - each.eta for fit, each in zip(fits, data, strict=True)])[:, possible],
        "class": np.array([fit["pi"] - each.pi[0] for fit, each in zip(fits, data, strict=True)]),
    }
    errors["mastery"] = errors["class"] @ all_profiles(3)
    parameters = study[1].parameters.query("case == @case and estimator == @estimator and replications > 0")
    for kind, error in errors.items():
        rmse, n = np.sqrt((error**2).mean(axis=0)), len(error)
        assert summary.value[f"{kind}_bias"] == pytest.approx(np.abs(error.mean(axis=0)).mean())
        assert summary.value[f"{kind}_rmse"] == pytest.approx(rmse.mean())
        assert summary.mcse[f"{kind}_rmse"] == pytest.approx((error**2 / (2 * rmse)).mean(axis=1).std(ddof=1) / n**0.5)
        rows = parameters[parameters.kind == kind]
        assert rows.bias.to_numpy() == pytest.approx(error.mean(axis=0))
        assert rows.bias_mcse.to_numpy() == pytest.approx(error.std(axis=0, ddof=1) / n**0.5)
    by_item = parameters[parameters.kind == "item"].groupby("name", sort=False).rmse.mean()
    items = study[1].items.query("case == @case and estimator == @estimator")
    assert items.rmse.to_numpy() == pytest.approx(by_item.to_numpy())
    se = np.array([fit["se"] for fit in fits])[:, possible]
    se, error = np.delete(se, 3, axis=1), np.delete(errors["item"], 3, axis=1)
    assert summary.value["coverage"] == pytest.approx((np.abs(error) <= 1.959964 * se).mean())
    assert summary.value["se_ratio"] == pytest.approx(np.sqrt((se**2).mean(0)).sum() / error.std(0, ddof=1).sum())


def test_under_a_wrong_q_items_are_compared_class_by_class(study):
    fits, data, summary = stored(study, "wrong", "a")
    profiles, squares = all_profiles(3), []
    for fit, each in zip(fits, data, strict=True):
        true = each.q.groups_of(profiles).ravel()
        error = fit["eta"][each.fitted_q.groups_of(profiles).ravel()] - each.eta[true]
        squares.append(np.bincount(true, error**2) / np.bincount(true))
    assert summary.value["item_rmse"] == pytest.approx(np.sqrt(np.mean(squares, axis=0)).mean())
    assert "coverage" not in summary.index


def test_decisions(study):
    fits, data, summary = stored(study, "wrong", "a")
    rejected = np.array([dict(fit["statistics"])["p_dif"] for fit in fits]) < 0.05
    has_dif = np.arange(40) % 5 == 4
    assert summary.value["dif_power"] == pytest.approx(rejected[:, has_dif].mean())
    assert summary.value["dif_false_rejection"] == pytest.approx(rejected[:, ~has_dif].mean())
    assert summary.value["m2_rejection"] == np.mean([dict(fit["statistics"])["p_m2"][0] < 0.05 for fit in fits])
    assert summary.value[["q_recovery", "q_errors_corrected", "q_entries_kept"]].tolist() == pytest.approx([0.9, 0, 1])
    contested = np.flatnonzero(data[0].q.entries.sum(axis=1) > 1)  # and additive, as equal effects make them
    assert stored(study, "plain", "a")[2].value["model_recovery"] == pytest.approx(np.mean(contested % 2 == 1))


def test_comparisons_are_paired_on_the_data_sets_that_both_fitted(study):
    results = study[1]
    loglik = results.fits.query("case == 'plain'").pivot(index="replication", columns="estimator", values="loglik")
    gain = (loglik.b - loglik.a).dropna()
    assert 2 < len(gain) < 10
    row = results.differences.query("case == 'plain' and metric == 'loglik'").iloc[0]
    assert (row.against, row.replications) == ("a", len(gain))
    assert [row.value, row.mcse] == pytest.approx([gain.mean(), gain.sem()])
    summary = stored(study, "plain", "b")[2]
    assert summary.value["best_loglik_rate"] == pytest.approx((gain > 0).mean())
    assert summary.value["aic_selected"] == pytest.approx((gain > 1).mean())
    assert summary.value["bic_selected"] == pytest.approx((gain > np.log(60) / 2).mean())
    assert summary.value["loglik_sd"] == pytest.approx(loglik.b.std())


def test_failures_count_against_convergence_and_are_listed(study):
    fits, _, summary = stored(study, "plain", "b")
    assert summary.value["failure_rate"] == pytest.approx(1 - len(fits) / 10)
    assert summary.value["convergence_rate"] == pytest.approx(sum(fit["status"] == "converged" for fit in fits) / 10)
    assert summary.replications["aar"] == len(fits)
    problems = study[1].problems.query("case == 'plain' and kind == 'failed'")
    assert problems[["message", "fits"]].to_numpy().tolist() == [["RuntimeError: no luck", 10 - len(fits)]]


def test_own_measures_see_the_estimates_and_a_fault_costs_one_value(study):
    fits, _, summary = stored(study, "wrong", "a")
    assert summary.value["first_error"] == pytest.approx(np.mean([fit["eta"][0] - 0.2 for fit in fits]))
    assert summary.value["own_aar"] == pytest.approx(summary.value["aar"])
    assert summary.replications["broken"] == 10
    messages = " ".join(study[1].problems.query("case == 'wrong' and kind == 'measure'").message)
    assert "ZeroDivisionError" in messages and "exit code 3" in messages


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no summary\.parquet"):
        load_results(tmp_path)
