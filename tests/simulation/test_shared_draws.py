import numpy as np
import pytest

from dcm.data import MISSING
from dcm.simulation import Scenario
from dcm.simulation.generate import generate

RANDOM = {"q": "random", "k": 3, "n_items": 12, "effects": "random"}
DESIGNS = [
    RANDOM,
    {"q": "k3", "groups": 2, "impact": 0.4, "dif": 0.2, "missing": 0.3, "booklets": 3},
    {"q": "k4_j16", "groups": 2, "covariates": 2, "occasions": 2, "steps": 2, "missing": 0.1},
    {"q": "random", "k": 24, "n_items": 60, "correlation": 0.3},
]


def common(seed=7, **design):
    return generate(Scenario(**design), seed, common=True)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_larger_sample_begins_with_the_persons_of_a_smaller_one(design):
    small, large = common(n=202, **design), common(n=2500, **design)
    first = np.r_[:101, 1250:1351] if "groups" in design else np.r_[:202]
    assert np.array_equal(small.eta, large.eta) and np.array_equal(small.profiles, large.profiles[first])
    assert np.array_equal(small.responses.answers, large.responses.answers[first])
    assert not np.array_equal(small.profiles, common(8, n=202, **design).profiles)


def test_errors_in_q_and_missing_answers_leave_the_rest_alone():
    whole, some, more = (common(n=1500, q_errors=rate / 3, missing=rate, **RANDOM) for rate in (0, 0.2, 0.4))
    gaps, wider = (each.responses.answers == MISSING for each in (some, more))
    assert np.array_equal(whole.q.entries, more.q.entries) and np.array_equal(whole.profiles, more.profiles)
    assert np.array_equal(whole.responses.answers[~wider], more.responses.answers[~wider])
    assert wider[gaps].all() and (gaps.mean(), wider.mean()) == pytest.approx((0.2, 0.4), abs=0.02)
    assert whole.responses.answers[wider].mean() == pytest.approx(whole.responses.answers.mean(), abs=0.02)


def test_each_seed_draws_a_truth_of_its_own():
    scenario = Scenario(n=10, **RANDOM)
    assert not np.array_equal(*(generate(scenario, seed, common=True).eta for seed in (1, 2)))
