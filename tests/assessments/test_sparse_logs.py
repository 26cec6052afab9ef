"""A sparse log gives what the same answers give as a matrix, and never becomes one on the way to a result."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.data import MISSING, read_data
from dcm.data.sparse_log import Log
from dcm.engines.exact.attribute_split import split_attributes
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.missingness import missingness
from dcm.engines.problem import Problem
from dcm.engines.sampling.sampler import Sampler
from dcm.inference.checks.faulty_items import _rest_correlations
from dcm.model.model import build_model
from dcm.report.fit import fit_tables

LONG = ("pupil", "task", "score")


def sparse(k, n=300, seed=0, **design):
    """Persons answer from none to hundreds of the items."""
    data, rng = dcm.simulate("random", n, k=k, n_items=400, seed=seed, **design), np.random.default_rng(seed)
    given = rng.random((n, 400)) < rng.random((n, 1)) ** 24
    weights = rng.uniform(0.5, 1.5, n)
    answers = np.where(given, data.responses.answers, np.uint8(MISSING))
    return replace(data.responses, answers=answers, weights=weights / weights.mean()), data.q


def as_matrix(responses):
    """The same persons, whom the engines take cell by cell."""
    twin = replace(responses)
    twin.__dict__["log"] = None
    assert responses.log is not None
    return twin


def long_table(scores, items):
    table = pd.DataFrame(scores, columns=list(items)).rename_axis("pupil").reset_index()
    return table.melt("pupil", var_name="task", value_name="score").dropna().sort_values("pupil", kind="stable")


@pytest.mark.parametrize(("k", "in_halves"), [(2, False), (6, False), (9, True)])
def test_the_e_step_of_a_log_is_that_of_the_matrix(k, in_halves):
    (responses, q), rng = sparse(k, groups=2), np.random.default_rng(k)
    if in_halves:
        halves = np.arange(k) < 4
        entries = q.entries * (halves == halves[q.entries.argmax(axis=1), None])
        q = q.changed(entries=entries)
        assert split_attributes(q, 0).n_b > 1
    eta, pi = rng.uniform(0.001, 0.999, q.offsets[-1]), rng.dirichlet(np.ones(2**k), 2)
    listed, matrix = Likelihood(q, responses), Likelihood(q, as_matrix(responses))
    assert len(listed.counting.plan.runs) > 0 == len(matrix.counting.plan.runs)
    for ours, theirs in zip(listed.expect(eta, pi), matrix.expect(eta, pi), strict=True):
        assert np.allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    assert np.allclose(listed.mastery(eta, pi), matrix.mastery(eta, pi))
    assert np.allclose(listed.person_logliks(eta, pi), matrix.person_logliks(eta, pi))


@pytest.mark.parametrize("attributes", ["saturated", "combined"])
def test_a_sweep_over_a_log_is_that_over_the_matrix(attributes):
    responses, q = sparse(5, groups=2)
    fit = dcm.fit(responses, q, method="emhrm", attributes=attributes, burn_in=4, kept=4, max_iterations=4)
    found = []
    for own in (responses, as_matrix(responses)):
        sampler = Sampler(fit.model, own, fit.parameters, np.random.default_rng(0))
        sampler.sweep(fit.parameters, counting=True, mastery=(sums := sampler.new_sums()))
        found.append((sampler.by_person(sums), sampler.profiles(), sampler.take_counts()))
    for ours, theirs in zip(*found, strict=True):
        assert np.allclose(ours, theirs, atol=1e-4)


def test_the_notes_statistics_are_those_of_the_matrix():
    responses, q = sparse(3, groups=2)
    given = np.where(responses.answers == MISSING, np.nan, responses.answers)
    kept = np.nan_to_num(given).sum(axis=1) % 7 > 0  # so that what is missing follows success
    responses = replace(responses, answers=np.where(kept[:, None], responses.answers, np.uint8(MISSING)))
    assert missingness(q, responses) == pytest.approx(missingness(q, as_matrix(responses)), abs=1e-5)
    listed, matrix = (_rest_correlations(Problem(build_model(q), own)) for own in (responses, as_matrix(responses)))
    assert np.allclose(listed, matrix, atol=1e-4)


def test_a_long_table_gives_the_wide_ones_fit_with_steps_chosen_items_and_a_saved_model(tmp_path):
    data, rng = dcm.simulate("random", 400, k=2, n_items=100, steps=2), np.random.default_rng(0)
    q = data.q.by_item
    scores = data.responses.answers[:, ::2] + (data.responses.answers[:, 1::2] == 1.0)
    scores = np.where((rng.random(scores.shape) < 0.08) | np.eye(100, dtype=bool)[np.arange(400) % 100], scores, np.nan)
    options = {"partial_credit": True, "items": q.items[:90], "method": "em", "max_iterations": 20}
    wide = dcm.fit(pd.DataFrame(scores, columns=q.items), q, **options)
    long = dcm.fit(long_table(scores, q.items), q, long=LONG, **options)
    assert isinstance(log := long.responses.answers, Log)
    assert np.array_equal(log, wide.responses.answers)
    assert np.array_equal(
        long.q.coding.chains.with_unreached(log), long.q.coding.chains.with_unreached(wide.responses.answers)
    )
    assert np.array_equal(long.eta, wide.eta)
    assert long.accuracy().equals(wide.accuracy())
    long.save(tmp_path / "model.dcm", persons=True)
    again = dcm.load(tmp_path / "model.dcm")
    assert isinstance(again.responses.answers, Log)
    assert again.mastery().equals(long.mastery())


def test_occasions_of_a_log_lie_side_by_side():
    q = dcm.simulate("random", 10, k=2, n_items=80).q
    rows = [("a", "I3", 1, "pre"), ("b", "I80", 0, "post"), ("a", "I3", 0, "post")]
    log = read_data(pd.DataFrame(rows, columns=[*LONG, "wave"]), q, long=LONG, time="wave")[0].answers
    assert [*zip(log.persons, log.items, log.values, strict=True)] == [(0, 2, 1), (0, 82, 0), (1, 159, 0)]


@pytest.mark.parametrize("options", [{"method": "em", "max_iterations": 3}, {"burn_in": 2, "kept": 4, "chains": 2}])
def test_memory_follows_the_answers(options, tmp_path):
    n, n_items, rng = 40_000, 5_000, np.random.default_rng(0)
    q = dcm.simulate("random", 10, k=2, n_items=n_items).q
    tasks = (rng.integers(n_items, size=(n, 1)) + np.arange(3)) % n_items
    log = pd.DataFrame({"pupil": np.arange(n).repeat(3), "task": np.take(q.items, tasks.ravel())})
    log["score"] = rng.integers(2, size=len(log))
    dcm.fit(log[:600], q, long=LONG, **options).score(log[:3], long=LONG)  # compiling takes memory too
    tracemalloc.start()
    fit = dcm.fit(log, q, long=LONG, **options)
    scored = fit.score(log[:30], long=LONG)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n_items / 3
    assert scored.shape == (10, 2)


def test_the_report_of_a_wide_log_says_which_steps_it_leaves_out():
    data = dcm.simulate("random", 200, k=2, n_items=1001, missing=0.95)
    found = fit_tables(dcm.fit(data.responses, data.q, burn_in=2, kept=4))
    assert "fit.pair_fit() computes it" in found.reasons["pair_fit"]
    assert len(found.tables["guess_slip"]) == 1001


def test_a_log_is_indexed_as_its_matrix():
    responses = sparse(2)[0]
    some = np.arange(len(responses)) % 3 == 0
    for key in (some, np.s_[5:9], np.s_[:, 7], np.s_[:, -1], np.s_[some, np.int64(7), None], np.s_[:, [3, 1]]):
        assert np.array_equal(responses.log[key], responses.answers[key])
