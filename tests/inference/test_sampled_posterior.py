"""Where classes are too many to sum over, draws of profiles stand in. At small K both ways must agree."""

from dataclasses import replace

import numpy as np
import pytest

import dcm
from dcm.api.fit_result import fit_of
from dcm.api.fitted_model import parts_of
from dcm.api.parts.sample import FittedSample
from dcm.engines.posterior.drawn import Drawn
from dcm.engines.posterior.enumerated import Enumerated
from dcm.errors import InputError


def with_draws(fit):
    """Return a second fit at the same estimates, in which every posterior is one by draws."""
    sample = parts_of(fit).sample
    drawn = FittedSample(sample.estimates, sample.responses, sample.problem)
    drawn.analysis.posterior = Drawn(sample.problem, fit.parameters)
    drawn.analysis._scores_need_draws = True
    return fit_of(drawn)


def test_draws_agree_with_sums():
    data = dcm.simulate(
        "k3", n=1500, correlation=0.4, groups=2, dif=0.15, missing=0.3, hierarchy=[("A1", "A2")], seed=1
    )
    exact = dcm.fit(data.responses, data.q, method="em", hierarchy=[("A1", "A2")])
    drawn = with_draws(exact)
    assert drawn.intervals(information="outer_product").se == pytest.approx(
        exact.intervals(information="outer_product").se, rel=0.05, nan_ok=True
    )
    for step, column, tolerance in [
        ("accuracy", "accuracy", 0.005),
        ("accuracy", "consistency", 0.005),
        ("mastery_rate_intervals", "se", 0.001),
        ("pair_fit", "expected_r", 0.01),
        ("validate_q", "pvaf", 0.04),
        ("dif", "effect", 0.01),
    ]:
        ours, theirs = (getattr(fit, step)()[column].to_numpy() for fit in (drawn, exact))
        assert ours == pytest.approx(theirs, abs=tolerance), step


@pytest.mark.parametrize(
    ("attributes", "model"),
    [("pairwise", "gdina"), ("higher_order", "llm"), ("independent", "dina"), ("saturated", "dina")],
)
def test_louis_over_draws_agrees_with_the_exact_observed_information(attributes, model):
    correlation = 0.5 * (attributes != "independent")
    data = dcm.simulate("k3", n=1200, model=model, correlation=correlation, quality=0.5, groups=2, missing=0.3, seed=2)
    responses = replace(data.responses, weights=np.resize([0.5, 1.5], 1200) if model == "dina" else None)
    exact = dcm.fit(responses, data.q, method="em", model=model, attributes=attributes)
    drawn = with_draws(exact)
    steps = ["success_probabilities"] + ["attribute_parameters"] * (attributes != "saturated")
    for step in steps:
        ours, theirs = (getattr(fit, step)(se=True, information="observed")["se"].to_numpy() for fit in (drawn, exact))
        assert ours == pytest.approx(theirs, rel=0.08) and np.median(ours / theirs) == pytest.approx(1, abs=0.02)


def test_what_needs_every_class_says_so():
    data = dcm.simulate("random", k=22, n_items=66, n=300, model="dina", seed=1)
    fit = dcm.fit(data.responses, data.q, model="dina", burn_in=100, kept=100, chains=2)
    assert fit.pi is None
    test = fit.model_fit()
    assert np.isnan(test.m2) and "2^22 classes" in test.note and 0.03 < test.srmsr < 0.08
    with pytest.raises(InputError, match="Use method='eap'"):
        fit.classify("map")
    right = fit.classify().to_numpy() == np.asarray(data.profiles)
    assert fit.accuracy()["accuracy"].iloc[:-1].mean() == pytest.approx(right.mean(), abs=0.03)


def test_logliks_by_scores_agree_with_the_exact_ones_near_the_estimates():
    data = dcm.simulate("k3", n=400, correlation=0.4, groups=2, missing=0.3, seed=1)
    fit = dcm.fit(data.responses, data.q, method="em", model="dina", attributes="higher_order")
    problem, rng = parts_of(fit).sample.problem, np.random.default_rng(0)
    moved_items = replace(fit.parameters, eta=fit.eta + 0.05 * fit.eta * (1 - fit.eta))
    shape = fit.parameters.attributes.shape
    moved_attributes = replace(fit.parameters, attributes=fit.parameters.attributes + rng.normal(0, 0.05, shape))
    changes = np.empty((2, 400, 2))
    for own, kind in zip(changes, (Drawn, Enumerated), strict=True):
        for persons, logliks in kind(problem, fit.parameters).logliks_at(
            [fit.parameters, moved_items, moved_attributes]
        ):
            own[persons] = logliks[:, 1:] - logliks[:, :1]
    assert (np.std(changes[0] - changes[1], axis=0) < 0.25 * changes[1].std(axis=0)).all()
