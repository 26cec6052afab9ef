"""What rests on no information changes nothing, and mastery points toward success."""

import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import dcm


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k4_j16", n=300, correlation=0.3, seed=1)


@pytest.mark.parametrize("options", [{"method": "em"}, {"method": "emhrm", "attributes": "pairwise"}, {"kept": 100}])
@pytest.mark.parametrize("idle", ["no answers", "no weight"])
def test_persons_without_answers_or_weight_change_nothing(data, idle, options):
    answers = np.asarray(data.responses)
    more = np.vstack([answers[:100] * (np.nan if idle == "no answers" else 0), answers])
    weights = np.repeat([0, 1], [100, 300]) if idle == "no weight" else None
    fit, clean = dcm.fit(more, data.q, weights=weights, **options), dcm.fit(answers, data.q, **options)
    assert (fit.loglik, fit.bic) == pytest.approx((clean.loglik, clean.bic))
    assert len(fit.classify("map")) == 400
    np.testing.assert_allclose(fit.mastery()[100:], clean.mastery(), atol=1e-9)
    for table in ("accuracy", "mastery_rate_intervals", "item_fit"):
        pd.testing.assert_frame_equal(getattr(fit, table)(), getattr(clean, table)())


@pytest.mark.parametrize("attributes", ["saturated", "pairwise", "higher_order"])
@pytest.mark.parametrize(("method", "options"), [("em", {}), ("mh", {"chains": 1, "burn_in": 50, "kept": 200})])
def test_an_attribute_that_is_fitted_upside_down_is_turned_over(method, options, attributes):
    data = dcm.simulate("k3", n=500, correlation=0.5, seed=1)
    options = options | {"method": method, "monotone": False, "attributes": attributes}
    upright = dcm.fit(data.responses, data.q, **options)
    start = upright.success_probabilities().assign(estimate=upright.eta[upright.model.items.opposite(1)])
    turned = dcm.fit(data.responses, data.q, start=start, **options)
    np.testing.assert_allclose(turned.eta, upright.eta, atol=0.04)
    np.testing.assert_allclose(turned.pi, upright.pi, atol=0.03)
    np.testing.assert_allclose(turned.intervals().lower, upright.intervals().lower, atol=0.1)


def test_ctrl_c_is_heeded_within_one_long_e_step():
    code = """
import signal, numpy as np, dcm
from dcm.engines.exact.likelihood import Likelihood
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
data = dcm.simulate("random", k=20, n_items=80, max_attributes=5, n=60_000, seed=1)
likelihood, pi = Likelihood(data.q, data.responses, threads=2), np.full(1 << 20, 2.0**-20)
Likelihood(data.q, type(data.responses)(data.responses.answers[:8].copy())).expect(data.eta, pi)
print(flush=True)
likelihood.expect(data.eta, pi)
"""
    import psutil

    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        child.stdout.readline()
        time.sleep(0.3)
        process = psutil.Process(child.pid)
        before = sum(process.cpu_times()[:2])
        child.send_signal(signal.SIGINT)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
        assert sum(process.cpu_times()[:2]) - before < 2  # CPU seconds of two threads; the step takes over a minute
    assert child.returncode == -signal.SIGINT
