"""Validating an expert's Q, learning prerequisites, and both in studies."""

from types import SimpleNamespace

import numpy as np
import pytest

import dcm
from dcm.data import QMatrix
from dcm.study.measures.learning import matched, of_hierarchy
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study

NOISE = {"guess": {"low": 0.1, "high": 0.3}, "slip": {"low": 0.1, "high": 0.3}}
QUICK = {"method": "em", "tolerance": 1e-3}


def simulated(n, seed=0, **design):
    return dcm.simulate("random", n, k=5, n_items=30, seed=seed, **NOISE | design)


def test_a_right_q_is_left_alone_in_a_small_sample_where_pvaf_rewrites_it():
    data = simulated(400, correlation=0.3)
    fit = dcm.fit(data.responses, data.q, attributes="saturated", **QUICK)
    assert fit.validate_q()["changed"].sum() <= 1 and fit.validate_q(threshold=0.95)["changed"].sum() > 8
    assert fit.suggested_q(0.95) != fit.suggested_q()


def test_wrong_rows_are_mended_and_come_with_their_probabilities():
    data = simulated(1000, model="dina+gdina", correlation=0.3)
    entries = data.q.entries.copy()
    entries[0], entries[1, 3], entries[10, entries[10].argmax()] = [0, 0, 1, 0, 0], 1, 0
    fit = dcm.fit(data.responses, QMatrix.of(entries), **QUICK)
    changed = fit.validate_q().query("changed")
    assert changed.index.tolist() == [0, 1, 10] and (fit.suggested_q().entries == data.q.entries).all()
    assert (changed["suggested_probability"] > changed["probability"]).all() and changed["suggested_pvaf"].min() > 0.7
    assert np.abs(fit.q_probabilities().to_numpy() - data.q.entries).mean() < 0.02


def test_an_attribute_that_the_answers_do_not_show_keeps_an_item():
    data = dcm.simulate("random", 3000, k=2, n_items=10, model="dina", seed=1)
    fit = dcm.fit(data.responses, np.column_stack([data.q.entries, np.arange(10) == 0]), **QUICK)
    assert fit.suggested_q().entries.any(axis=0).all()


@pytest.mark.parametrize(
    ("pairs", "design"),
    [
        ([], {"correlation": 0.8}),
        ([], {"correlation": 0.5, "difficulty": [-1, -0.5, 0, 0.5, 1]}),
        ([("A5", "A3"), ("A5", "A4"), ("A3", "A2"), ("A4", "A2"), ("A2", "A1")], {"correlation": 0.3}),
        ([("A1", "A2"), ("A1", "A3")], {"missing": 0.2, "groups": 2}),
    ],
)
def test_prerequisites_are_found_and_told_from_correlation(pairs, design):
    data = simulated(1000, hierarchy=pairs, **design)
    found = dcm.fit(data.responses, data.q, **QUICK).learn_hierarchy()
    assert set(found.pairs) == set(pairs) and len(found.evidence) == len(pairs) and len(found.tried) == 20
    assert dcm.fit(data.responses, data.q, hierarchy=found.pairs, **QUICK).model.prerequisites.sum() >= len(pairs)


def test_ecpe_has_its_published_chain(reference_data):
    fit = dcm.fit(reference_data / "ecpe/responses.csv", reference_data / "ecpe/q.csv", id="id", **QUICK)
    assert set(fit.learn_hierarchy().pairs) == {("skill3", "skill2"), ("skill2", "skill1")}


STUDY = """
name: learning
replications: 2
design: {q: random, k: 3, n_items: 15, n: 800, model: dina, quality: 0.8}
estimators:
  learnt: {learn: k, method: em, model: gdina}
  given: {method: em, model: gdina}
"""


def test_a_study_scores_a_learnt_q_beside_the_given_one(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    plan = plan_study(tmp_path / "study.yaml", tmp_path)
    compute(plan)
    summarise(plan)
    value = dcm.load_results(plan.folder).summary.set_index(["estimator", "metric"])["value"]
    assert value["learnt", "k_recovery"] == value["learnt", "learnt_rows"] == 1
    assert value["learnt", "par"] == pytest.approx(value["given", "par"], abs=0.01)
    assert ("given", "learnt_rows") not in value


def test_learnt_attributes_are_matched_to_the_true_ones():
    data = dcm.simulate(np.tile(np.eye(3)[[2, 0, 1]], (5, 1)), 500, quality=0.8)
    turned = {"learnt_q": data.q.entries[:, [1, 2, 0]], "mastery": data.profiles[:, [1, 2, 0]]}
    scored = matched(turned, data)[0]
    assert scored["learnt_rows"] == [1] and (scored["mastery"] == data.profiles).all()
    assert matched(dcm.learn_q(data.responses, 3, starts=1, method="em"), data)[0].q == data.q
    too_few = matched({"learnt_q": data.q.entries[:, 1:]}, data)[0]
    assert too_few["k_error"] == [-1] and too_few["learnt_rows"] == [2 / 3]


def test_a_hierarchy_is_scored_by_its_direct_pairs():
    data = dcm.simulate("k3", 50, correlation=0.5, hierarchy=[("A3", "A1"), ("A1", "A2")])
    found = SimpleNamespace(pairs=[("A3", "A1"), ("A3", "A2")])
    scored = of_hierarchy(SimpleNamespace(q=data.q, learn_hierarchy=lambda: found), data)["statistics"]
    assert [np.mean(values) for values in scored.values()] == [0, 0.5, 0.5]
