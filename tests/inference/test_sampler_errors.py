from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import dcm
from dcm.engines.sampling.convergence import effective_size
from dcm.errors import InputError


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k3", n=2000, correlation=0.3, seed=1)


@pytest.mark.parametrize(("method", "kind"), [("emhrm", "observed"), ("mh", "posterior")])
@pytest.mark.parametrize("attributes", ["saturated", "pairwise"])
def test_the_samplers_errors_agree_with_those_of_em(data, method, kind, attributes):
    em = dcm.fit(data.responses, data.q, method="em", attributes=attributes)
    fit = dcm.fit(data.responses, data.q, method=method, attributes=attributes, burn_in=200, kept=600)
    assert fit.information == kind
    for step in ("success_probabilities", "coefficients", "attribute_parameters"):
        ours, theirs = (getattr(one, step)(se=True) for one in (fit, em))
        assert (ours["se"] / theirs["se"]).median() == pytest.approx(1, abs=0.1), step
        assert ((ours["lower"] - theirs["lower"]).abs() / theirs["se"]).median() < 0.4, step
    table = fit.diagnostics()
    assert len(table) == len(fit.eta) + fit.parameters.attributes.size
    assert table["r_hat"].max() < 1.15 and table["ess"].between(15, 1200).all()


def test_under_weights_mh_gets_the_sandwich(data):
    responses = replace(data.responses, weights=np.resize([0.2, 1.8], 2000))
    fit = dcm.fit(responses, data.q, method="mh", burn_in=20, kept=40)
    assert fit.information == "sandwich"
    with pytest.raises(InputError, match="without weights"):
        fit.intervals(information="posterior")


def test_the_effective_size_of_autoregressive_chains():
    noise = np.random.default_rng(0).standard_normal((2, 4001, 30))
    for rho in (0, 0.8):
        sizes = effective_size(lfilter([1], [1, -rho], noise, axis=1))
        assert sizes.mean() == pytest.approx(8002 * (1 - rho) / (1 + rho), rel=0.06)
    noise[1] += 3
    assert effective_size(noise).max() < 5
