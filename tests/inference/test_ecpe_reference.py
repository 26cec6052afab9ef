"""Every result that R GDINA 2.11.0 gave on the ECPE data."""

import json
from functools import cache

import numpy as np
import pytest

import dcm
from dcm.data import all_profiles, profile_labels
from dcm.engines.exact.likelihood import Likelihood

FITS = {name: {"model": name} for name in ("gdina", "dina", "dino", "acdm", "llm", "rrum")} | {
    "gdina_monotone": {"monotone": True},
    "gdina_hierarchy_3_2_1": {"hierarchy": [("skill3", "skill2"), ("skill2", "skill1")]},
    "gdina_independent": {"attributes": "independent"},
}


@cache
def fitted(folder, name):
    options = {"method": "em", "attributes": "saturated", "monotone": False, "id": "id"} | FITS[name]
    fit = dcm.fit(folder / "ecpe/responses.csv", folder / "ecpe/q.csv", **options)
    return fit, json.loads((folder / "ecpe/reference.json").read_text())[name]


@pytest.mark.parametrize("name", FITS)
def test_likelihoods_and_estimates(reference_data, name):
    fit, reference = fitted(reference_data, name)
    assert fit.n_parameters == reference["n_parameters"]
    assert fit.loglik == pytest.approx(reference["loglik"], abs=0.01)
    assert (fit.aic, fit.bic) == pytest.approx((reference["aic"], reference["bic"]), abs=0.02)
    if "success_probabilities" in reference:
        table = fit.success_probabilities(se=True).query("se < 0.05")
        theirs = [reference["success_probabilities"][row.item][f"P({row.group})"] for row in table.itertuples()]
        assert len(table) > 60 and table["estimate"].to_numpy() == pytest.approx(theirs, abs=0.002)
        classes = fit.class_probabilities().set_index("profile")["probability"].to_dict()
        assert classes == pytest.approx(reference["class_probabilities"], abs=1e-4)


@pytest.mark.parametrize("name", ["gdina", "dina"])
def test_fit_accuracy_errors_and_mastery(reference_data, name):
    fit, reference = fitted(reference_data, name)
    test, m2 = fit.model_fit(), reference["m2"]
    assert test.df == m2["df"] and test.m2 == pytest.approx(m2["statistic"], abs=0.01)
    assert (test.rmsea2, test.srmsr) == pytest.approx((m2["rmsea2"], m2["srmsr"]), abs=1e-6)
    accuracy = [*reference["accuracy_map"]["attributes"], reference["accuracy_map"]["profile"]]
    assert fit.accuracy("map")["accuracy"].to_numpy() == pytest.approx(accuracy, abs=1e-4)
    errors = np.concatenate(list(reference["success_probability_se_full_outer_product"].values()))
    assert fit.intervals(information="outer_product", empty_classes="free").se == pytest.approx(errors, rel=1e-3)
    mastery = np.array(reference["mastery_probabilities_first_10_persons"])
    # GDINA's DINA fit stops 2e-5 below the maximum, with class 100 at 0.00043 and not 0.00037.
    assert fit.mastery().to_numpy()[:10] == pytest.approx(mastery, abs=2e-3)
    eta = [
        reference["success_probabilities"][r.item][f"P({r.group})"] for r in fit.success_probabilities().itertuples()
    ]
    pi = [reference["class_probabilities"][label] for label in profile_labels(all_profiles(3))]
    at_theirs = Likelihood(fit.q, fit.responses).mastery(np.array(eta), np.array(pi))
    assert at_theirs[:10] == pytest.approx(mastery, abs=1e-5)


def test_pvaf(reference_data):
    fit, reference = fitted(reference_data, "gdina")
    ours = fit.pvaf().pivot(index="item", columns="q", values="pvaf")[reference["pvaf"]["q_vectors"]]
    for item, theirs in reference["pvaf"]["by_item"].items():
        assert ours.loc[item].to_numpy() == pytest.approx(theirs, abs=1e-4)
