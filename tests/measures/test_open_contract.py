"""Users' own parameters, and the statistics that referees ask for, against plain NumPy."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.study import call_r
from dcm.study.measures.catalogue import OWN_PARAMETERS_TOPIC, describe
from dcm.study.measures.montecarlo import mean_of
from dcm.study.measures.variance_shares import variance_shares
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store import records
from dcm.study.store.data_rows import data_digest, data_from_record, data_record
from dcm.study.store.data_set import from_generator
from dcm.study.store.named_arrays import unpacked_arrays
from dcm.study.store.recording import fit_record
from dcm.study.store.store import Store

STUDY = """
name: open
replications: 30
design: {generator: "own.py:draw", n: [5, 20]}
common: [n]
alpha: [0.2]
estimators:
  mean: {function: "own.py:mean"}
  flaky: {function: "own.py:mean", shift: -0.3, fails: true}
  oracle: {function: "own.py:oracle"}
measures: {first: "own.py:first"}
"""

CODE = """
import numpy as np

def draw(seed, n):
    rng = np.random.default_rng(seed)
    mu, ragged = rng.normal(size=(2, 3)), np.zeros(1 + seed % 3)
    return {"extra": {"y": mu + rng.normal(size=(n, 2, 3))}, "truth": {"mu": mu, "ragged": ragged}}

def mean(extra, truth, seed, shift=0, fails=False):
    if fails and seed % 4 == 0:
        raise RuntimeError("no luck")
    y = extra["y"]
    estimates = {"mu": y.mean(axis=0) + shift, "ragged": y[: truth["ragged"].size, 0, 0]}
    truth["mu"][:] = 0
    return {"estimates": estimates, "errors": {"mu": len(y) ** -0.5}, "p_test": seed % 100 / 100}

def oracle(truth):
    mu = truth.truth["mu"]
    return {"estimates": {"mu": mu, "unknown": 1}, "intervals": {"mu": (mu + [[-1], [1]], mu + 2)}}

def first(fit, data):
    return fit.estimates["mu"][0, 0] - data.truth["mu"][0, 0]
"""


def run(folder, study, code=""):
    (folder / "study.yaml").write_text(study)
    (folder / "own.py").write_text(code)
    plan = plan_study(folder / "study.yaml", folder)
    summarise(compute(plan).plan)
    return plan, dcm.load_results(plan.folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("open"), STUDY, CODE)


def errors_of(study, n, estimator, name="mu"):
    """The flat errors of each successful fit, by replication."""
    plan = study[0]
    cell = next(x for x in plan.cells if x.condition.factors["n"] == n and x.estimator == estimator)
    truth = {
        x["replication"]: unpacked_arrays(x["truth"])[name] for x in Store(plan.folder).data(cell.condition).rows(30)
    }
    fits = [row for row in Store(plan.folder).fits(cell).rows(30) if row["status"] != "failed"]
    return {x["replication"]: (unpacked_arrays(x["estimates"])[name] - truth[x["replication"]]).ravel() for x in fits}


def rows_of(table, n, estimator):
    return table[(table["n"] == n) & (table["estimator"] == estimator)]


def rmse(errors, replications):
    return np.sqrt(np.mean([errors[number] ** 2 for number in replications], axis=0)).mean()


def test_named_estimates_are_scored_by_element_and_pooled(study):
    error = np.array(list(errors_of(study, 20, "flaky").values()))
    summary, count = rows_of(study[1].summary, 20, "flaky").set_index("metric"), len(error)
    holds, squares = np.abs(error) <= 1.959964 / 20**0.5, (error**2).mean(axis=1)
    expected = {
        "mu_bias": np.abs(error.mean(axis=0)).mean(),
        "mu_signed_bias": error.mean(),
        "mu_rmse": np.sqrt((error**2).mean(axis=0)).mean(),
        "mu_pooled_rmse": np.sqrt(squares.mean()),
        "mu_coverage": holds.mean(),
        "mu_se_ratio": 20**-0.5 / error.std(axis=0, ddof=1).mean(),
        "first": error[:, 0].mean(),
    }
    assert summary["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert error.mean() == pytest.approx(-0.3, abs=0.05) and 15 < count < 30
    per_fit = [error.mean(axis=1), squares / (2 * expected["mu_pooled_rmse"]), holds.mean(axis=1)]
    errors = summary["mcse"][["mu_signed_bias", "mu_pooled_rmse", "mu_coverage"]]
    assert errors.tolist() == pytest.approx([x.std(ddof=1) / count**0.5 for x in per_fit])
    assert summary["median"]["first"] == pytest.approx(np.median(error[:, 0]))
    elements = rows_of(study[1].parameters, 20, "flaky").query("kind == 'mu'")
    assert elements["name"].tolist() == ["1, 1", "1, 2", "1, 3", "2, 1", "2, 2", "2, 3"]
    by_element = np.array([error.mean(axis=0), np.median(error, axis=0), holds.mean(axis=0)])
    assert pytest.approx(by_element) == elements[["bias", "median_bias", "coverage"]].to_numpy().T
    assert describe("mu_coverage").ideal == 0.95 and describe("mu_pooled_rmse").topic == OWN_PARAMETERS_TOPIC


def test_an_estimator_may_take_the_truth_and_give_its_own_intervals(study):
    summary = rows_of(study[1].summary, 5, "oracle").set_index("metric")["value"]
    assert summary[["mu_rmse", "mu_coverage"]].tolist() == [0, 0.5]
    assert "'unknown' are not scored" in rows_of(study[1].problems, 5, "oracle")["message"].item()


def test_parameters_that_differ_between_replications_are_pooled(study):
    squares = [np.mean(error**2) for error in errors_of(study, 5, "mean", "ragged").values()]
    summary = rows_of(study[1].summary, 5, "mean").set_index("metric")["value"]
    assert summary["ragged_rmse"] == pytest.approx(np.sqrt(np.mean(squares)))


def test_estimators_are_compared_on_the_replications_that_all_have(study):
    errors = {name: errors_of(study, 5, name) for name in ("mean", "flaky")}
    shared = rows_of(study[1].summary_shared, 5, "mean").set_index("metric")
    assert shared["replications"][["mu_rmse", "first", "failure_rate"]].tolist() == [len(errors["flaky"])] * 2 + [30]
    assert shared["value"]["mu_rmse"] == pytest.approx(rmse(errors["mean"], errors["flaky"]))
    assert shared["value"]["first"] == pytest.approx(np.mean([errors["mean"][x][0] for x in errors["flaky"]]))
    differences = rows_of(study[1].differences, 5, "flaky").set_index("metric")
    assert differences.loc["mu_signed_bias", ["value", "mcse"]].tolist() == pytest.approx([-0.3, 0], abs=1e-9)


def test_conditions_with_common_seeds_are_compared_in_pairs(study):
    small, large = (errors_of(study, n, "mean") for n in (5, 20))
    gaps = pd.Series([large[number][0] - small[number][0] for number in small])
    contrasts = rows_of(study[1].contrasts, 20, "mean").set_index("metric")
    assert contrasts.loc["first", ["value", "mcse"]].tolist() == pytest.approx([gaps.mean(), gaps.sem()])
    assert contrasts["value"]["mu_rmse"] == pytest.approx(rmse(large, large) - rmse(small, small))
    assert set(zip(study[1].contrasts["condition"], study[1].contrasts["against"], strict=True)) == {(2, 1)}


def test_rejection_rates_at_any_level(study):
    p_values = rows_of(study[1].fits, 5, "mean")["seed"] % 2**31 % 100 / 100
    summary = rows_of(study[1].summary, 5, "mean").set_index("metric")["value"]
    assert summary[["test_rejection", "test_rejection_at_0.2"]].tolist() == pytest.approx(
        [(p_values < 0.05).mean(), (p_values < 0.2).mean()]
    )
    assert describe("dif_false_rejection_at_0.01").ideal == describe("m2_rejection_at_0.01_under_dina").nominal == 0.01


def test_each_fit_records_its_software(study):
    software = json.loads(study[1].fits["software"][0])
    assert software["numpy"] == np.__version__ and software["python"].startswith("3.")


def test_with_a_q_for_each_replication_there_is_an_item_rmse_and_kappa(tmp_path):
    code = "import dcm\ndef draw(seed):\n    return dcm.simulate('random', 80, k=2, n_items=6 + seed % 3, seed=seed)\n"
    study = "{name: q, replications: 6, design: {generator: 'own.py:draw'}, estimators: {em: {method: em}}}"
    plan, results = run(tmp_path, study, code)
    store, summary = Store(plan.folder), results.summary.set_index("metric")["value"]
    pairs = list(zip(store.fits(plan.cells[0]).rows(6), store.data(plan.conditions[0]).rows(6), strict=True))
    assert len({len(fit["eta"]) for fit, _ in pairs}) > 1
    assert summary["item_rmse"] == pytest.approx(
        np.sqrt(np.mean([np.mean((x["eta"] - y["eta"]) ** 2) for x, y in pairs]))
    )
    kappas = []
    for fit, data in pairs:
        called = np.unpackbits(np.frombuffer(fit["classified"], np.uint8), count=160).reshape(80, 2)
        for ours, true in zip(called.T, records.matrix(data["profiles"], 80).T, strict=True):
            kappas.append(1 - np.mean(ours != true) / np.mean(ours[:, None] != true))
    assert summary["kappa"] == pytest.approx(np.mean(kappas)) == results.attributes["kappa"].mean()


def test_variance_shares_are_those_of_an_analysis_of_the_single_fits():
    rng = np.random.default_rng(29)
    fits = pd.MultiIndex.from_product([range(3), range(2), ["x", "y"], range(7)], names=["a", "b", "estimator", "r"])
    fits = fits.to_frame(index=False)
    fits["y"] = fits["a"] + fits["a"] * fits["b"] + rng.normal(size=len(fits))

    def shares(fits):
        cells = fits.groupby(["a", "b", "estimator"])["y"].agg(value="mean", mcse="sem", replications="size")
        return variance_shares(cells.reset_index().assign(metric="y"), ["a", "b"]).set_index("term")["share"]

    def explained(*factors):
        return fits.groupby(list(factors))["y"].transform("mean").var() / fits["y"].var()

    expected = [
        explained("a"),
        explained("a", "b") - explained("a") - explained("b"),
        1 - explained("a", "b", "estimator"),
    ]
    assert shares(fits)[["a", "a × b", "residual"]].tolist() == pytest.approx(expected)
    unbalanced = shares(fits.query("not (a == 0 and b == 0) and not (r > 3 and estimator == 'x')"))
    assert unbalanced.sum() == pytest.approx(1) and (unbalanced >= 0).all()


def test_the_error_of_a_median_matches_its_spread():
    medians = np.array([mean_of(x).median for x in np.random.default_rng(0).exponential(size=(1000, 100))])
    assert medians[:, 1].mean() == pytest.approx(medians[:, 0].std(), rel=0.08)


Q = np.tile(np.eye(2, dtype=int), (2, 1))
SCORES = np.arange(48).reshape(12, 4) % 3


@pytest.mark.parametrize(
    "result",
    [
        {"responses": SCORES, "q": Q, "partial_credit": True, "profiles": SCORES[:, :2] % 2},
        {"responses": SCORES % 2, "q": Q, "profiles": SCORES[:, :2] / 2},
        {"responses": SCORES.astype(np.uint8), "extra": {"names": ["a", "ß"], "index": np.arange(3), "flag": True}},
        {"q": Q, "truth": {"tau": [[0.1, np.nan]]}},
        dcm.simulate("k3", 12, steps=2, occasions=2, groups=2, covariates=1, missing=0.1),
    ],
)
def test_any_data_set_survives_storage_with_its_digest(result):
    data = from_generator(result)
    row = data_record(data)
    (stored,) = records.rows(records.to_table([row], records.DATA_SCHEMA))
    back = data_from_record(stored)
    assert data_digest(stored | {"digest": None}) == row["digest"] == data_record(back)["digest"]
    np.testing.assert_equal([back.extra, back.truth], [data.extra, data.truth])
    assert [x.dtype for x in back.extra.values()] == [x.dtype for x in data.extra.values()]
    assert data_digest(stored | {"digest": None, "n": 13}) != row["digest"]


def test_a_two_is_a_score_or_a_missing_answer_only_where_that_is_clear():
    scored = from_generator({"responses": SCORES, "q": Q, "partial_credit": True})
    assert np.array_equal(scored.to_frame(), SCORES)
    blank = from_generator({"responses": SCORES.astype(np.uint8), "q": Q})
    assert np.array_equal(blank.to_frame().isna(), SCORES == 2)
    steps = dcm.simulate("k3", 12, steps=2, missing=0.1)
    for answers in (steps.responses.answers.copy(), steps.to_frame()):
        assert np.array_equal(
            from_generator({"responses": answers, "q": steps.q}).responses.answers, steps.responses.answers
        )
    with pytest.raises(InputError, match="partial_credit: True"):
        from_generator({"responses": SCORES, "q": Q})


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"estimates": {"mu": np.zeros((3, 2))}}, r"estimates\['mu'\] has shape \(3, 2\)"),
        ({"estimates": {"mu": "high"}}, "not an array of numbers"),
        ({"errors": {"mu": 1}}, "not among its estimates"),
        ({"estimates": {"mu": np.zeros((2, 3))}, "errors": {"mu": -1}}, "negative"),
        ({"eta": [0.5]}, "needs a data set with answers and Q"),
    ],
)
def test_bad_estimates_are_refused(result, message):
    with pytest.raises(InputError, match=message):
        fit_record(result, from_generator({"truth": {"mu": np.zeros((2, 3))}}))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")
def test_values_go_to_r_and_come_back(tmp_path):
    script = tmp_path / "it's here.R"
    script.write_text("f <- function(x, ...) list(sums = apply(x, 3, sum), ...)\ng <- function() stop('on purpose')\n")
    cube, text, data = np.arange(24.0).reshape(2, 3, 4) / 7, 'é "); stop("\\\n', dcm.simulate("k3", 9, missing=0.2)
    table = pd.DataFrame({"a b": [1.5, np.inf], "c": ["x", "y"]})
    plain = {"text": text, "none": None, "flag": True, "nested": {"n": 2.0}}
    back = call_r(script, "f", x=cube, cube=cube, table=table, answers=data.responses, q=data.q, plain=plain)
    assert back["plain"] == plain and back["table"].to_dict() == table.to_dict()
    assert np.array_equal(back["cube"], cube) and back["sums"] == pytest.approx(cube.sum(axis=(0, 1)))
    assert np.array_equal(back["answers"], data.responses, equal_nan=True)
    assert back["q"].to_dict() == data.q.to_frame().to_dict()
    with pytest.raises(RuntimeError, match="on purpose"):
        call_r(script, "g")
