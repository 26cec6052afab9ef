"""Forms and adaptive tests as a step of studies."""

import pytest

import dcm
from dcm.study.measures.outputs import output_named, spelt
from dcm.study.run.steps import compute, summarise
from dcm.study.run.templates import write_template
from dcm.study.spec.planner import plan_study


def test_the_template_compares_rules(tmp_path):
    study = write_template("adaptive", tmp_path)[0]
    study.write_text(study.read_text("utf-8").replace("length:", "persons: 150, length:"), "utf-8")
    compute(plan := plan_study(study, tmp_path, {"replications": 2, "exclude": [{"n": 1000}]}))
    summarise(plan)
    results = dcm.load_results(plan.folder)
    value = results.summary.pivot(index="estimator", columns="metric", values="value")
    assert value.test_par[["GDI", "fixed form"]].min() > value.test_par["random"] + 0.1
    assert value.test_exposure["GDI capped"] <= 0.3 and value.test_length["GDI"] == 12
    assert (value.test_claimed_aar - value.test_aar).abs().max() < 0.05
    assert "output" not in set(results.problems["kind"])


def test_all_rules_meet_the_same_persons():
    data = dcm.simulate("k4_j16", 300, seed=1)
    fit = dcm.fit(data.responses, data.q, method="em")
    whole_bank = (spelt("next_test", {"rule": rule, "length": 16}) for rule in ("fixed", "gdi", "random"))
    assert len({output_named(name).compute(fit, data)["statistics"]["test_aar"][0] for name in whole_bank}) == 1


def test_continuous_truths_need_stored_answers():
    data = dcm.simulate("k4_j16", 300, latent="continuous", seed=1)
    fit = dcm.fit(data.responses, data.q, method="em")
    with pytest.raises(dcm.InputError, match="answers: stored"):
        output_named("next_test,length=16").compute(fit, data)
    found = output_named("next_test,answers=stored,length=16").compute(fit, data)["statistics"]
    assert found["test_aar"] == [((fit.mastery() > 0.5) == data.profiles_for(fit.mastery())).mean(axis=None)]
