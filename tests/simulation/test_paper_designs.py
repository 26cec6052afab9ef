"""The designs that papers use: gaps with causes, items in logits, drawn classes, and Qs of a given make."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy
from scipy.special import expit, logit

import dcm
from dcm.data import MISSING, all_profiles
from dcm.simulation import Scenario, generate

SMALL = {"q": "random", "k": 3, "n_items": 10, "correlation": 0.5, "covariates": 1}
CAUSES = ["score", "covariate", "skills", "answer"]
LOGITS = {"intercept": {"low": -3, "high": 3}, "main_effect": {"low": 0, "high": 5}}
LOG_LINEAR = {"loglinear_main": {"mean": 0, "sd": 2}, "loglinear_interaction": {"mean": 0, "sd": 2}}


def common(**design):
    return generate(Scenario(**design), 7, common=True)


def logistic_slopes(outcome, *predictors):
    x, beta = np.column_stack([np.ones(len(outcome)), *predictors]), np.zeros(len(predictors) + 1)
    for _ in range(8):
        p = expit(x @ beta)
        beta += np.linalg.solve(x.T * (p * (1 - p)) @ x, x.T @ (outcome - p))
    return beta[1:]


def possible_causes(whole):
    answers, standard = whole.responses.answers, scipy.stats.zscore
    mastered = standard(whole.profiles.mean(axis=1))
    return standard(answers[:, :2].sum(axis=1)), whole.responses.covariates[:, 0], mastered, answers[:, -1]


@pytest.mark.parametrize("cause", CAUSES)
def test_gaps_depend_on_their_cause_alone(cause):
    whole = common(n=30_000, **SMALL)
    answers = common(n=30_000, missing=0.2, missing_by=cause, missing_effect=1.2, **SMALL).responses.answers
    gaps = answers == MISSING
    assert np.array_equal(answers[~gaps], whole.responses.answers[~gaps])
    assert gaps.mean() == pytest.approx(0.2, abs=0.007) and gaps[:, :2].any() == (cause != "score")
    expected = [-1.2 * (name == cause) for name in CAUSES]
    assert logistic_slopes(gaps[:, -1], *possible_causes(whole)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("cause", ["chance", "skills"])
def test_unreached_items_are_the_last_ones(cause):
    data = common(n=30_000, not_reached=0.3, not_reached_items=0.4, missing_by=cause, **SMALL)
    gaps = (data.responses.answers == MISSING).astype(int)
    assert (np.diff(gaps, axis=1) >= 0).all()
    assert np.bincount(gaps.sum(axis=1)) / len(gaps) == pytest.approx([0.7] + [0.075] * 4, abs=0.01)
    slopes = logistic_slopes(gaps[:, -1], possible_causes(data)[2])
    assert slopes == pytest.approx([-1.0 * (cause == "skills")], abs=0.06)


def test_only_anchors_are_given_on_every_occasion():
    answers = dcm.simulate("random", 50, k=2, n_items=8, occasions=3, anchors=2).responses.answers
    given = [np.flatnonzero(own).tolist() for own in (answers != MISSING).any(axis=0).reshape(3, 8)]
    assert given == [[0, 1, 2, 5], [0, 1, 3, 6], [0, 1, 4, 7]]


@pytest.mark.parametrize(
    "design",
    [
        *({"missing": 0.2, "not_reached": 0.2, "missing_by": cause, "covariates": 1} for cause in CAUSES),
        {"latent": "continuous", "missing": 0.1, "missing_by": "skills", "occasions": 2, "anchors": 3, "steps": 2},
        {"ability": 0.5, "testlet_effect": 1, "random_responders": 0.1, "options": 3},
        LOGITS | LOG_LINEAR | {"composition": [2, 1], "balanced": False, "q_errors": 0.1, "spared_identities": 1},
        {"dirichlet": 1},
    ],
)
def test_a_larger_sample_begins_with_the_smaller_one(design):
    small, large = (common(q="random", k=3, n_items=12, n=n, **design) for n in (90, 1300))
    assert np.array_equal(small.responses.answers, large.responses.answers[:90])
    assert np.array_equal(small.fitted_q.entries, large.fitted_q.entries)


def test_items_from_logits():
    models, values = ["lcdm", "llm", "dina", "dino"], {"intercept": [-1, -2, -3, 0], "main_effect": [2, 2, 4, 1]}
    eta = dcm.simulate(np.ones((4, 2)), 5, model=models, interaction=0.5, **values).eta
    assert np.allclose(logit(eta), [-1, 1, 1, 3.5, -2, 0, 0, 2, -3, -3, -3, 1, 0, 1, 1, 1])


def test_an_interaction_is_uniform_above_minus_the_smaller_main_effect():
    eta = dcm.simulate(np.ones((600, 2)), 5, interaction={"low": -5, "high": 2}, **LOGITS).eta
    none, first, second, both = logit(eta).reshape(-1, 4).T
    least = -np.minimum(first, second) + none
    shares = [(none + 3) / 6, (first - none) / 5, (both - first - second + none - least) / (2 - least)]
    assert min(scipy.stats.kstest(own, "uniform").pvalue for own in shares) > 0.001


@pytest.mark.parametrize("interaction", [-9, {"mean": -1, "sd": 2}, {"low": -6, "high": 1}])
def test_items_from_logits_are_monotone(interaction):
    eta = dcm.simulate(np.ones((15, 4)), 5, interaction=interaction, **LOGITS).eta.reshape(15, 2, 2, 2, 2)
    assert all((np.diff(eta, axis=axis) >= 0).all() for axis in range(1, 5))


def test_guess_and_slip_may_be_bivariate_normal_in_logits():
    normal = {"mean": -2.2, "sd": 0.5, "high": -0.1, "scale": "logit"}
    eta = dcm.simulate(np.ones((2000, 1)), 5, guess=normal, slip=normal, guess_slip_correlation=-0.6).eta
    logits = logit([eta[::2], 1 - eta[1::2]])
    assert logits.mean(axis=1) == pytest.approx([-2.2, -2.2], abs=0.04)
    assert np.allclose(np.cov(logits), [[0.25, -0.15], [-0.15, 0.25]], atol=0.03)


def test_equal_terms():
    assert np.allclose(dcm.simulate(np.ones((1, 2)), 5, effects="equal_terms").eta, [0.2, 0.4, 0.4, 0.8])


@pytest.mark.parametrize("order", [2, 3])
def test_log_linear_classes(order):
    design = {"loglinear_main": [-1, 0, 0.5], "loglinear_interaction": 0.7, "loglinear_order": order}
    data, classes = dcm.simulate("k3", 20_000, **design), all_profiles(3)
    sets = [own for size in range(2, order + 1) for own in itertools.combinations(range(3), size)]
    weights = np.exp(classes @ [-1, 0, 0.5] + sum(0.7 * classes[:, own].prod(axis=1) for own in sets))
    assert np.allclose(data.pi, weights / weights.sum())
    assert np.allclose(np.bincount(data.profiles @ [1, 2, 4]) / 20_000, data.pi, atol=0.015)


def test_dirichlet_classes_keep_to_a_hierarchy():
    pi = dcm.simulate("random", 5, k=10, n_items=30, dirichlet=3, hierarchy=[("A1", "A2")]).pi[0]
    is_barred = all_profiles(10)[:, 1] > all_profiles(10)[:, 0]
    assert not pi[is_barred].any() and scipy.stats.kstest(pi[~is_barred] * 3 * 768, "gamma", (3,)).pvalue > 0.001


def test_a_random_q_of_a_given_make():
    q = dcm.simulate("random", 5, k=4, n_items=16, composition=[2, 1, 1], identities=1).q.entries
    assert np.array_equal(q[:4], np.eye(4)) and np.bincount(q.sum(axis=1)).tolist() == [0, 8, 4, 4]
    free = {"k": 4, "n_items": 14, "composition": [1], "identities": 0, "balanced": False}
    uses = np.array([dcm.simulate("random", 5, seed=seed, **free).q.entries.sum(axis=0) for seed in range(12)])
    assert uses.min() == 3 and uses.max() == 5


def test_errors_spare_identity_rows_wherever_they_stand():
    q = np.vstack([np.ones((4, 3)), np.tile(np.eye(3), (3, 1))])
    wrong = np.array(
        [dcm.simulate(q, 5, q_errors=0.2, spared_identities=2, seed=s).fitted_q.entries != q for s in range(20)]
    )
    assert (wrong.sum(axis=(1, 2)) == 8).all()
    assert wrong.any(axis=(0, 2)).tolist() == [True] * 4 + [False] * 6 + [True] * 3


def test_errors_in_a_q_with_steps_keep_the_steps():
    q = pd.DataFrame({"item": list("aabbc"), "step": [1, 2, 1, 2, 1], "A": [1, 0, 0, 1, 1], "B": [0, 1, 1, 0, 1]})
    data = dcm.simulate(q, 5, q_errors=0.1)
    assert data.fitted_q.to_frame().index.equals(data.q.to_frame().index)
    assert data.fitted_q.coding.steps and (data.fitted_q.entries != data.q.entries).sum() == 1


def test_a_random_responder_chooses_evenly_among_wrong_options():
    data = dcm.simulate(np.ones((1, 1)), 20_000, options=4, random_responders=0.5)
    chosen = data.to_frame().iloc[:, 0][data.is_random]
    assert chosen.value_counts(normalize=True).tolist() == pytest.approx([0.25] * 4, abs=0.015)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"missing_by": "answer"}, "missing_by needs missing or not_reached"),
        ({"missing": 0.1, "missing_by": "covariate"}, "needs covariates"),
        ({"missing": 0.85, "missing_by": "score"}, "below 0.8"),
        ({"intercept": -1}, "intercept needs main_effect"),
        (LOGITS | {"guess": 0.1}, "take the place of guess"),
        (LOGITS | {"model": "rrum"}, "not linear in the logit"),
        (LOG_LINEAR | {"correlation": 0.3}, "cannot go with correlation"),
        ({"dirichlet": 1, "covariates": 1}, "normal traits"),
        ({"composition": [1, 9]}, "identities needs 6"),
        ({"composition": [6, 1, 1, 1]}, "more than the 3 attributes"),
        ({"q_errors": 0.1, "spared_identities": 9}, "spared_identities is 9"),
        ({"guess_slip_correlation": -0.5}, "needs a distribution"),
    ],
)
def test_designs_that_make_no_sense_are_refused(design, message):
    with pytest.raises(dcm.InputError, match=message):
        dcm.simulate("random", k=3, n_items=20, **design)
