"""Where classes are too many to sum over, draws of profiles stand in. At small K both ways must agree."""

from copy import copy

import numpy as np
import pytest

import dcm
from dcm.errors import InputError
from dcm.inference.fitted import Sampled


def test_draws_agree_with_sums():
    data = dcm.simulate(
        "k3", n=1500, correlation=0.4, groups=2, dif=0.15, missing=0.3, hierarchy=[("A1", "A2")], seed=1
    )
    exact = dcm.fit(data.responses, data.q, method="em", hierarchy=[("A1", "A2")])
    drawn = copy(exact)
    drawn._fitted = Sampled(exact.model, exact.parameters, exact.responses, exact._draw_profiles)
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


def test_what_needs_every_class_says_so():
    data = dcm.simulate("random", k=22, n_items=66, n=300, model="dina", seed=1)
    fit = dcm.fit(data.responses, data.q, model="dina")
    assert fit.pi is None
    test = fit.model_fit()
    assert np.isnan(test.m2) and "2^22 classes" in test.note and 0.03 < test.srmsr < 0.08
    with pytest.raises(InputError, match="Use method='eap'"):
        fit.classify("map")
    right = fit.classify().to_numpy() == np.asarray(data.profiles)
    assert fit.accuracy()["accuracy"].iloc[:-1].mean() == pytest.approx(right.mean(), abs=0.03)
