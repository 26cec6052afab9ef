"""The E-step of a sparse log, against the NumPy twin."""

import numpy as np
import pytest
import twins

from dcm.engines.exact.likelihood import Likelihood


def check(q, responses, rng):
    eta = rng.uniform(0.02, 0.98, q.offsets[-1])
    pi = rng.dirichlet(np.ones(1 << q.n_attributes), max(1, len(responses.group_names)))
    likelihood = Likelihood(q, responses)
    assert len(likelihood.counting.plan.runs)
    for ours, theirs in zip(likelihood.expect(eta, pi), twins.expect(q, responses, eta, pi), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)
    logliks = twins.posterior(q, responses, eta, pi)[0]
    np.testing.assert_allclose(likelihood.person_logliks(eta, pi), logliks, rtol=1e-12, atol=1e-12)
    return likelihood, logliks


@pytest.mark.parametrize("k", range(1, 11))
@pytest.mark.parametrize("most", [1, 5])
def test_logs_of_every_width_are_exact(k, most):
    rng = np.random.default_rng(k)
    q = twins.random_q(rng, k, 300, most)
    likelihood, _ = check(q, twins.random_responses(rng, q, 70, 0.96, True, 1 + k % 3), rng)
    assert (likelihood.counting.split.n_b > 1) == (most == 1 and k >= 7)


@pytest.mark.parametrize(("k", "most"), [(4, 2), (7, 3), (8, 1)])
def test_persons_with_very_many_answers_do_not_underflow(k, most):
    rng = np.random.default_rng(k)
    q = twins.random_q(rng, k, 18_000, most)
    _, logliks = check(q, twins.random_responses(rng, q, 5, 0.945), rng)
    assert logliks.max() < np.log(1e-308)
