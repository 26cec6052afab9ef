"""The E-step's single pass must give exactly what its two passes give, since the CPU decides which of them runs."""

import numpy as np
import pytest
import twins

from dcm.data import MISSING
from dcm.engines.exact.likelihood import Likelihood


def in_two_passes(q, responses):
    """Give a likelihood whose blocks are followed by an empty stage, which rules the single pass out."""
    likelihood = Likelihood(q, responses)
    plan = likelihood.counting.plan
    (_, end, _), *others = plan.stages
    assert not others
    stages = np.vstack([plan.stages, [end, end, 1]])
    likelihood.counting.plan = plan._replace(stages=stages, layout=plan.layout._replace(first_side=2))
    return likelihood


@pytest.mark.parametrize("k", range(2, 8))
def test_one_pass_and_two_give_the_same_bits(k):
    rng = np.random.default_rng(k)
    q = twins.random_q(rng, k, 40, most=4)
    responses = twins.random_responses(rng, q, 300, 0.1, True, 2)
    eta, pi = rng.uniform(0.02, 0.98, q.offsets[-1]), rng.dirichlet(np.ones(1 << k), 2)
    once, twice = Likelihood(q, responses).expect(eta, pi), in_two_passes(q, responses).expect(eta, pi)
    for ours, theirs in zip(once, twice, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_an_underflow_in_the_last_group_leaves_nothing_of_the_first_attempt():
    rng = np.random.default_rng(0)
    q = twins.random_q(rng, 4, 1500)
    responses = twins.random_responses(rng, q, 200, n_groups=2)
    responses.answers[responses.groups == 0, 50:] = MISSING
    eta, pi = rng.uniform(0.02, 0.98, q.offsets[-1]), rng.dirichlet(np.ones(16), 2)
    for ours, theirs in zip(Likelihood(q, responses).expect(eta, pi), twins.expect(q, responses, eta, pi), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)
