"""Continuous skills, further abilities, testlets and random responders follow their formulas."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.special import expit, logit

import dcm
from dcm.data import MISSING
from dcm.simulation import Scenario, as_data, generate

Q = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [1, 1]])
SLOPE, LOCATION, CUTS = np.array([1.2, 2.2, 1.5, 2, 1.8]), np.array([-1, 0.5, 0, 1, 0.3]), np.array([-0.4, 0.4])
LOGISTIC = {"latent": "continuous", "slope": list(SLOPE), "location": list(LOCATION)}
BENT = {"guess": 0.1, "slip": 0.2, "exponent": 2}
N = 40_000


def two_pl(theta):
    return expit(SLOPE * (theta @ Q.T / Q.sum(1) - LOCATION))


def product(theta):
    return np.prod([expit(SLOPE * (theta[:, [k]] - LOCATION + 0.6 * (Q.sum(1) - 1))) ** Q[:, k] for k in (0, 1)], 0)


def bent(degrees):
    return 0.1 + 0.7 * (degrees @ Q.T / Q.sum(1)) ** 2


def assert_follows(answers, chances):
    """Residuals must average 0 among the weaker and among the stronger half of the persons, on every item."""
    is_high = chances > np.median(chances, axis=0)
    for part in (is_high, ~is_high):
        spread = np.sqrt((chances * (1 - chances) * part).sum(0))
        assert (np.abs(((answers - chances) * part).sum(0)) <= 4 * spread).all()


@pytest.mark.parametrize(
    ("design", "chances"),
    [
        (LOGISTIC, two_pl),
        (LOGISTIC | {"guess": 0.2}, lambda theta: 0.2 + 0.8 * two_pl(theta)),
        (LOGISTIC | {"form": "product"}, product),
        (BENT | {"latent": "continuous", "form": "partial", "slope": 3}, lambda theta: bent(expit(3 * (theta - CUTS)))),
    ],
)
def test_continuous_items_follow_their_curves(design, chances):
    data = dcm.simulate(Q, N, correlation=0.6, difficulty=list(CUTS), **design)
    assert_follows(data.responses.answers, chances(data.skills))
    assert np.allclose(np.cov(data.skills.T), [[1, 0.6], [0.6, 1]], atol=0.03)
    assert np.array_equal(data.profiles, data.skills >= CUTS) and np.array_equal(data.cuts, CUTS)
    assert data.eta is None and data.pi is None and data.mastery_rates is None


def test_a_correlation_of_one_is_one_ability():
    skills = dcm.simulate("k3", 2000, latent="continuous", correlation=1).skills
    assert np.allclose(skills, skills[:, :1]) and skills.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("design", "spread", "linked"),
    [
        ({}, [0] * 5, []),
        ({"ability": 0.8}, [0.8] * 5, [(a, b) for a in range(5) for b in range(a + 1, 5)]),
        ({"testlet_effect": 1.2}, [1.2] * 4 + [0], [(0, 1), (2, 3)]),
        ({"testlet_effect": 1.2, "testlets": 2}, [1.2] * 5, [(0, 1), (0, 2), (1, 2), (3, 4)]),
        ({"testlet_effect": 1.2, "testlets": [7, 0, 7, 0, 0]}, [1.2, 0, 1.2, 0, 0], [(0, 2)]),
    ],
)
def test_abilities_and_testlets_link_the_right_items(design, spread, linked):
    data = dcm.simulate(Q, N, **BENT, **design)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    chances = expit(logit(bent(data.profiles))[..., None] + np.outer(spread, nodes)) @ weights / weights.sum()
    assert np.allclose(data.eta[data.q.groups_of(data.profiles)], chances)
    assert_follows(data.responses.answers, chances)
    related = np.triu(np.corrcoef((data.responses.answers - chances).T), 1) > 0.03
    assert list(zip(*np.nonzero(related), strict=True)) == linked


def test_random_responders_ignore_their_attributes():
    data = dcm.simulate(Q, N, **BENT, random_responders=0.1, random_chance=0.5)
    assert data.is_random.mean() == pytest.approx(0.1, abs=0.01)
    for persons, chances in ((data.is_random, np.full((N, 5), 0.5)), (~data.is_random, bent(data.profiles))):
        assert_follows(data.responses.answers[persons], chances[persons])


def test_impact_and_dif_in_logits():
    data = dcm.simulate(Q, N, **LOGISTIC, groups=2, impact=0.7, dif=1.5)
    is_focal = data.responses.groups == 1
    assert data.skills[is_focal].mean() == pytest.approx(-0.7, abs=0.03)
    assert data.has_dif.tolist() == [False] * 4 + [True]
    assert_follows(data.responses.answers, expit(logit(two_pl(data.skills)) - 1.5 * np.outer(is_focal, data.has_dif)))
    binary = dcm.simulate(Q, 10, groups=2, dif=0.5, dif_scale="logit")
    assert np.allclose(logit(binary.eta) - logit(binary.focal_eta), [0] * 8 + [0.5] * 4)


def test_skills_grow_and_follow_covariates():
    data = dcm.simulate(Q, N, **LOGISTIC, covariates=1, effect=0.4, occasions=2, growth=[0.2, 0.6], stability=0.5)
    rest = data.skills - 0.4 * data.responses.covariates
    assert np.allclose(rest.mean(0), [0, 0, 0.2, 0.6], atol=0.03)
    assert np.allclose(np.cov(rest.T), np.kron([[1, 0.5], [0.5, 1]], np.eye(2)), atol=0.03)
    assert_follows(data.responses.answers[:, 5:], two_pl(data.skills[:, 2:]))


def test_partial_credit_with_missing_answers_and_dif():
    data = dcm.simulate(Q, N, **LOGISTIC, steps=2, missing=0.2, groups=2, dif=0.5)
    answers = data.responses.answers
    assert (answers[:, ::2] == MISSING).mean() == pytest.approx(0.2, abs=0.01)
    assert_follows(answers[answers[:, 0] == 1, 1:2], two_pl(data.skills)[answers[:, 0] == 1, :1])
    assert data.has_dif.tolist() == [False] * 8 + [True] * 2


def test_calls_are_judged_at_their_own_rate():
    data = dcm.simulate(Q, 500, **LOGISTIC)
    calls = data.skills > [1, -0.5]
    assert np.array_equal(data.profiles_for(calls), calls) and not np.array_equal(data.profiles, calls)
    binary = dcm.simulate(Q, 500)
    assert np.array_equal(binary.profiles_for(calls), binary.profiles)
    own = as_data({"responses": data.responses, "q": Q, "skills": data.skills, "cuts": [1, -0.5]})
    assert np.array_equal(own.profiles, calls)


def test_common_numbers_share_the_skills():
    small = generate(Scenario(q=Q, n=50, latent="continuous"), 3, common=True)
    design = {"form": "product", "ability": 0.5, "random_responders": 0.1, "location": {"mean": 0, "sd": 1}}
    assert np.allclose(generate(Scenario(q=Q, n=90, latent="continuous", **design), 3, True).skills[:50], small.skills)


def test_every_truth_of_the_shipped_study_can_be_drawn():
    design = yaml.safe_load((Path(__file__).parents[2] / "workflow/studies/degrees.yaml").read_text("utf-8"))["design"]
    drawn = [dcm.simulate("random", 20, **design["test"]["K4"], **truth) for truth in design["truth"].values()]
    assert [data.skills is None for data in drawn] == [True] + [False] * 5 + [True] * 2
    assert np.bincount(drawn[0].q.entries.sum(1)).tolist() == [0, 23, 9]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"slope": 2}, "latent: continuous is needed for slope"),
        ({"correlation": 1}, "at most 0.99"),
        ({"latent": "continuous", "model": "dina"}, "form: partial is needed for model"),
        ({"latent": "continuous", "higher_order": 1}, "latent: binary is needed for higher_order"),
        ({"latent": "continuous", "slope": {"mean": 1, "sd": 1}}, "slope must be above 0"),
        ({"testlets": 3}, "testlets needs testlet_effect"),
        ({"exponent": 2, "model": "acdm"}, "exponent"),
        ({"groups": 2, "dif": 1.5}, "between -1 and 1"),
    ],
)
def test_keywords_that_would_do_nothing_or_harm_are_refused(design, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.simulate(Q, **design)
