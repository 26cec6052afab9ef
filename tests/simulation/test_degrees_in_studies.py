"""A study judges calls on continuous skills at each fit's own mastery rate, and scores nothing that has no truth."""

import pytest

import dcm

STUDY = """
name: cuts
replications: 2
spot_checks: false
design: {q: k3, n: 300, latent: continuous, correlation: 0.5, groups: 2, dif: 2}
estimators:
  strict: {function: "mine.py:strict"}
  em: {method: em, outputs: [dif]}
"""
ESTIMATOR = """
def strict(truth):
    return {"mastery": truth.skills > 1}
"""


def test_a_perfect_ranking_is_right_at_any_cut(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text(STUDY)
    (tmp_path / "mine.py").write_text(ESTIMATOR)
    results = dcm.load_results(dcm.run_study("study.yaml"))
    values = results.summary.set_index(["estimator", "metric"])["value"]
    assert values["strict"][["aar", "par", "kappa"]].tolist() == pytest.approx([1, 1, 1])
    assert 0.8 < values["em", "aar"] < 1 and values["em", "dif_power"] > 0.7
    assert not {"item_rmse", "class_rmse", "mastery_rmse"} & set(values["em"].dropna().index)
