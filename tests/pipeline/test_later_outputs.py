"""An output that is added later runs no estimator, and has the numbers that it would have had from the start."""

from collections import Counter

import numpy as np
import pytest

import dcm
from dcm.estimators import registry
from dcm.study.measures.outputs import OUTPUTS
from dcm.study.run import replication
from dcm.study.run.steps import compute
from dcm.study.store.store import Store

N = 210  # which no warm-up has
SMALL = {"q": "random", "k": 2, "n_items": 8, "n": N, "model": "gdina+dina"}
SHORT = {"burn_in": 20, "kept": 40}
OF_THE_FIT = ["se", "coefficients", "rates", "accuracy", {"classify": {"method": "map"}}, "oracle"]
EVERY_OUTPUT = [{name: {"length": 4, "persons": 20}} if name == "next_test" else name for name in OUTPUTS]
OTHER_OPTIONS = [{"se": {"information": "outer_product"}}, {"classify": {"cutoff": 0.7}}]


@pytest.fixture
def runs(monkeypatch):
    """How often each method has run on a study's data."""
    counts = Counter()

    def counted(run):
        def wrapper(self, problem, *arguments):
            counts[self.name] += problem.responses.n_persons == N
            return run(self, problem, *arguments)

        return wrapper

    for kind in registry.estimators().values():
        for name in {"run", "run_rules"} & vars(kind).keys():
            monkeypatch.setattr(kind, name, counted(vars(kind)[name]))
    monkeypatch.setattr(replication, "warm_up", lambda *_: None)
    return counts


def run(project, design, estimator, outputs, results="results", **keys):
    count = 1 if "groups" in design or "learn" in estimator else 2  # these are slow
    project.write(replications=count, design=design, estimators={"one": estimator | {"outputs": outputs}}, **keys)
    compute(project.plan(results))
    rows = project.rows(results)
    assert {row["status"] for row in rows.values()} <= {"converged", "not_converged"}
    return {key: row | {"seconds": None, "cost": None} for key, row in rows.items()}


@pytest.mark.parametrize(
    ("design", "estimator", "outputs"),
    [
        (SMALL | {"groups": 2}, {"method": "em"}, EVERY_OUTPUT),
        (SMALL, {"method": "em", "attributes": "pairwise", "tolerance": [1e-2, 1e-5]}, OF_THE_FIT),
        (SMALL | {"hierarchy": {"chain": [["A1", "A2"]]}}, {"method": "em", "hierarchy": "generating"}, OF_THE_FIT),
        (SMALL | {"groups": 2}, {}, EVERY_OUTPUT),
        (SMALL | {"covariates": 1}, SHORT, [*OF_THE_FIT, "effects"]),
        (SMALL, {"method": "gibbs"} | SHORT, OF_THE_FIT),
        (SMALL, {"method": "mh"} | SHORT, [*OF_THE_FIT, "loglik"]),
        (SMALL, {"method": "emhrm"} | SHORT, OF_THE_FIT),
        (SMALL, {"method": "vb"}, OF_THE_FIT),
        (SMALL, {"method": "gnpc"}, [{"classify": {"cutoff": 0.7}}]),
        (SMALL | {"model": "dina"}, {"method": "em", "learn": "q"}, OF_THE_FIT),
    ],
)
def test_a_later_output_is_the_same_and_runs_no_estimator(project, runs, design, estimator, outputs):
    method = estimator.get("method", "bayes")
    expected = run(project, design, estimator, outputs, "from the start")
    run(project, design, estimator, [])
    assert runs.pop(method) >= 2
    np.testing.assert_equal(run(project, design, estimator, outputs), expected)
    changed = run(project, design, estimator, OTHER_OPTIONS)
    assert not runs[method]
    np.testing.assert_equal(changed, run(project, design, estimator, OTHER_OPTIONS, "changed from the start"))


def test_the_summary_of_a_trace_gives_the_errors_of_the_fit_itself(project):
    estimator = {"method": "mh", "model": "gdina", "burn_in": 20, "kept": 2000}
    run(project, SMALL, estimator, [])
    row = next(iter(run(project, SMALL, estimator, ["se", "coefficients"]).values()))
    cell = project.plan().cells[0]
    data = replication.data_for(cell.fitter, next(Store(project.results).data(cell.condition).rows(1)))
    fit = dcm.fit(data.responses, data.q, seed=row["seed"], **estimator)
    np.testing.assert_equal([row["se"], row["lower"], row["upper"]], list(fit.intervals()))
    assert sorted(row["logit_se"]) == pytest.approx(sorted(fit.coefficients("logit", se=True)["se"]), rel=1e-10)
    (stored,) = Store(project.results).fits(cell).estimates.rows(1)
    assert len(stored["solution"]) < fit.solution.trace.nbytes / 100


def test_em_stores_nothing_more_for_it(project):
    run(project, SMALL, {"method": "em"}, [])
    assert Store(project.results).fits(project.plan().cells[0]).estimates.read(2)["solution"].null_count == 2


def test_without_its_draws_a_fit_is_repeated_from_its_seed(project, runs):
    expected = run(project, SMALL, SHORT, OF_THE_FIT, "from the start")
    run(project, SMALL, SHORT, [], keep_draws=False)
    runs.clear()
    np.testing.assert_equal(run(project, SMALL, SHORT, OF_THE_FIT), expected)
    assert runs["bayes"] == 2
