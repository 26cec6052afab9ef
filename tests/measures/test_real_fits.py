"""Rows and measures of dcm.fit's own results."""

import numpy as np
import pytest

import dcm
from dcm.data import all_profiles
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store.data_set import from_generator
from dcm.study.store.recording import fit_record, output_record

STUDY = """
name: outputs
replications: 4
design: {q: k4_j16, n: 2000, model: dina, quality: 0.8, groups: 2, dif: 0.2, dif_kind: nonuniform}
estimators:
  em: {method: em, model: gdina, tolerance: 1.0e-4,
       outputs: [se, rates, accuracy, model_fit, item_fit, select_models, validate_q, dif]}
"""


def test_every_output_gives_its_measures(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    plan = plan_study(tmp_path / "study.yaml", tmp_path)
    compute(plan)
    summarise(plan)
    results = dcm.load_results(plan.folder)
    value = results.summary.set_index("metric")["value"]
    assert results.problems.message.tolist() == []
    assert value["dif_power"] > 0.9 and value["dif_false_rejection"] < 0.3
    assert value["q_recovery"] > 0.9 and value["model_recovery"] > 0.5
    assert value["wald_dino_rejection"] == 1 and value["wald_dina_rejection"] < 0.3
    assert 0.5 < value["coverage"] < 0.95  # the items with DIF miss the first group's values
    assert value["claimed_par"] == pytest.approx(value["par"], abs=0.03) and 0.8 < value["rate_coverage"] <= 1
    assert 0 < value["sure_wrong_rate"] < 0.01
    assert {"se_ratio", "m2_rejection", "rmsea2", "srmsr", "item_fit_rejection"} <= set(value.index)


def test_the_oracle_is_bayes_rule_with_each_groups_true_values():
    data = dcm.simulate("k4_j16", 400, groups=2, dif=0.15, impact=0.5, correlation=0.4)
    profiles, groups, answers = all_profiles(4), data.responses.groups, data.responses.answers[:, None]
    chance = np.array([data.eta, data.focal_eta])[:, data.q.groups_of(profiles)][groups]
    joint = data.pi[groups] * np.where(answers, chance, 1 - chance).prod(axis=2)
    right = (joint @ profiles > joint.sum(axis=1, keepdims=True) / 2) == data.profiles
    statistics = dict(output_record("oracle", {}, from_generator(data))["statistics"])
    assert statistics["oracle_aar"] + statistics["oracle_par"] == pytest.approx(
        [right.mean(), right.all(axis=1).mean()]
    )


def test_at_large_k_a_row_holds_nothing_of_size_two_to_the_k():
    data = dcm.simulate("random", 1000, k=24, n_items=96, correlation=0.6, blocks=2, quality=0.8)
    record = fit_record(dcm.fit(data.responses, data.q, method="emhrm"), from_generator(data))
    assert "pi" not in record
    assert np.abs(record["mastery_rates"] - data.mastery_rates[0]).max() < 0.08
    assert np.corrcoef(record["correlations"], data.correlations[0])[0, 1] > 0.9


def test_a_saved_fit_gives_the_truth_of_new_data(tmp_path):
    pilot = dcm.simulate("k3", 300, model="dina", correlation=0.5)
    fit = dcm.fit(pilot.responses, pilot.q, model="dina", method="em")
    fit.save(tmp_path / "pilot.dcm")
    data = dcm.simulate(from_fit=tmp_path / "pilot.dcm", n=50)
    assert (data.eta == fit.eta).all() and (data.pi == fit.pi).all() and data.model == "dina"
    assert dcm.simulate(from_fit=fit, correlation=0).pi == pytest.approx(np.full((1, 8), 1 / 8))
    with pytest.raises(dcm.InputError, match="guess cannot be set"):
        dcm.simulate(from_fit=fit, guess=0.1)
