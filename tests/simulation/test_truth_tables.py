"""True values from tables, against what the tables say."""

from math import asin, pi

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.simulation import Scenario
from dcm.study.spec.planner import plan_study

Q = pd.DataFrame([[1, 0], [0, 1], [1, 1]], ["a", "b", "c"], ["add", "carry"])
GUESS_SLIP = pd.DataFrame({"item": ["c", "a", "b"], "guess": [0.3, 0.1, 0.2], "slip": [0.05, 0.15, 0.25]})
CLASSES = pd.DataFrame({"profile": ["11", "00", "10"], "probability": [0.5, 0.3, 0.2]})
MATRIX = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])


def test_items_and_classes_are_those_of_the_tables():
    data = dcm.simulate(Q, 20_000, model="dina", item_table=GUESS_SLIP, class_table=CLASSES)
    assert data.eta == pytest.approx([0.1, 0.85, 0.2, 0.75, 0.3, 0.3, 0.3, 0.95])
    assert data.pi == pytest.approx(np.array([[0.3, 0.2, 0, 0.5]]))
    assert data.responses.answers.mean(axis=0) == pytest.approx([0.625, 0.475, 0.625], abs=0.015)
    table = data.success_probabilities().assign(estimate=np.linspace(0.1, 0.8, 8))
    assert dcm.simulate(Q, item_table=table[::-1]).eta == pytest.approx(table["estimate"])


def test_groups_have_their_own_sizes_classes_and_shifts():
    rates = pd.DataFrame({"attribute": ["carry", "add"], "rate": [0.2, 0.6]})
    shifts = {"item": ["c", "a"], "dif": [0.1, -0.05]}
    data = dcm.simulate(Q, 1000, groups=2, group_shares=[4, 1], class_table=[CLASSES, rates], dif_table=shifts)
    assert np.bincount(data.responses.groups).tolist() == [800, 200]
    assert data.mastery_rates == pytest.approx(np.array([[0.7, 0.5], [0.6, 0.2]]))
    assert data.focal_eta - data.eta == pytest.approx([0.05, 0.05, 0, 0, -0.1, -0.1, -0.1, -0.1])


@pytest.mark.parametrize(("k", "more"), [(3, {}), (3, {"clusters": 5000}), (18, {})])
def test_any_correlations_give_the_orthant_formula(k, more):
    matrix = np.kron(np.eye(k // 3), MATRIX)
    data = dcm.simulate("random", 20_000, k=k, n_items=3 * k, correlation_table=matrix, **more)
    expected = [2 * asin(rho) / pi for rho in matrix[np.triu_indices(k, 1)]]
    assert data.correlations[0] == pytest.approx(expected, abs=0.001 if k == 3 else 0.01)
    assert np.corrcoef(data.profiles.T)[np.triu_indices(k, 1)] == pytest.approx(expected, abs=0.035)


def test_a_study_reads_its_tables_and_follows_their_contents(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "{name: s, replications: 1, design: {q: k3, correlation_table: r.csv}, estimators: {em: {method: em}}}"
    )
    texts = [",A3,A1,A2\nA3,1,,\nA1,-0.3,1,\nA2,0.2,0.6,1\n", "1,0.6,-0.3\n0.6,1,0.2\n-0.3,0.2,1\n"]
    keys = []
    for text in (*texts, texts[1].replace("0.2", "0.3")):
        (tmp_path / "r.csv").write_text(text)
        keys.append(plan_study(tmp_path / "study.yaml", tmp_path).conditions[0].key)
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(("n", "groups"), [(10, 3), (11, 4), (7, 7), (1000, 6)])
def test_equal_groups_are_dealt_evenly(n, groups):
    assert Scenario(q="k3", n=n, groups=groups).group_sizes.tolist() == np.bincount(np.arange(n) * groups // n).tolist()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"item_table": GUESS_SLIP}, "Give model dina"),
        ({"item_table": GUESS_SLIP[:2], "model": "dina"}, "no values for 'b'"),
        ({"item_table": GUESS_SLIP, "guess": 0.1}, "takes the place of guess"),
        ({"class_table": CLASSES[:2]}, "sum to 0.800"),
        ({"class_table": CLASSES, "covariates": 1}, "move normal traits"),
        ({"correlation_table": MATRIX}, "each of 2 attributes"),
        ({"correlation_table": [[1, 0.2], [0.3, 1]]}, "symmetric"),
        ({"correlation_table": [[1, 1.2], [1.2, 1]]}, "contradict"),
        ({"correlation_table": [[1, "high"], [0.3, 1]]}, "'high', which is no number"),
        ({"dif_table": {"item": ["d"], "dif": [0.1]}, "groups": 2}, "no item 'd'"),
        ({"dif_table": {"item": ["a"], "dif": [10]}, "groups": 2}, "between -1 and 1"),
        ({"dif_table": {"item": ["a"], "dif": [0.1]}}, "need groups"),
        ({"group_shares": [1, 2]}, "a share for each"),
        ({"group_shares": [1, 1e-6], "groups": 2}, "too small"),
    ],
)
def test_a_table_that_cannot_be_the_truth_is_refused(design, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.simulate(Q, **design)
