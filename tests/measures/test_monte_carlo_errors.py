"""The reported Monte Carlo SEs against the spread that the summaries really have."""

import numpy as np
import pandas as pd
import pytest

from dcm.study.measures.montecarlo import Means, absolute_draws
from dcm.study.results import load_results
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study

STUDY = """
name: repeated
replications: 25
design: {q: k4_j16, n: 200, model: dina, correlation: 0.3}
estimators:
  dina: {method: em, attributes: saturated, tolerance: 1.0e-3}
  gdina: {method: em, attributes: saturated, tolerance: 1.0e-3, model: gdina}
"""
METRICS = ["aar", "par", "item_bias", "item_rmse", "class_bias", "class_rmse", "mastery_rmse", "iterations", "loglik"]


def test_they_agree_with_the_spread_over_thirty_repeats_of_a_study(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    repeats = []
    for seed in range(30):
        plan = plan_study(tmp_path / "study.yaml", tmp_path, {"seed": seed})
        compute(plan)
        summarise(plan)
        results = load_results(plan.folder)
        repeats += [results.summary, results.differences.assign(estimator="difference")]
    groups = pd.concat(repeats).query("metric in @METRICS").groupby(["metric", "estimator"])
    ratios = groups["mcse"].agg(lambda mcse: np.sqrt(np.mean(mcse**2))) / groups["value"].std()
    print(ratios.unstack().round(2))
    # An SD of 30 values is itself uncertain by 13%: these are the 0.05% and 99.95% points of the ratio.
    assert len(ratios) == 27 and ratios.between(0.69, 1.68).all()
    assert np.exp(np.log(ratios).mean()) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("bias", [0, 0.1, 1])
def test_an_absolute_bias_has_the_right_se_near_zero_and_far_from_it(bias):
    rng = np.random.default_rng(1)
    values, errors = [], []
    for _ in range(400):
        means = Means(30)
        means.add(np.arange(1, 121), rng.normal(bias, 1, (120, 30)))
        values.append(np.abs(means.mean).mean())
        errors.append(absolute_draws(means).mean(axis=1).std())
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.12)
