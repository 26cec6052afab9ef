"""Fits of real data against the values that R's packages give."""

import json

import numpy as np
import pytest

import dcm
from dcm.api.fitted_model import parts_of
from dcm.data import MISSING, Responses, read_data
from dcm.engines.posterior.mastery import draws

SATURATED = {"attributes": "saturated", "monotone": False}


@pytest.fixture
def load(reference_data):
    def read(name, **columns):
        folder = reference_data / name
        reference = json.loads(path.read_text()) if (path := folder / "reference.json").exists() else None
        return *read_data(folder / "responses.csv", folder / "q.csv", **columns), reference

    return read


def flat(q, by_item):
    items = np.repeat(q.items, np.diff(q.offsets))
    return np.array([by_item[item][f"P({group})"] for item, group in zip(items, q.group_labels, strict=True)])


@pytest.mark.parametrize("method", ["em", "auto"])
@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("gdina", {}),
        ("dina", {"model": "DINA"}),
        ("gdina_monotone", {"monotone": True}),
        ("gdina_hierarchy_3_2_1", {"hierarchy": [("skill3", "skill2"), ("skill2", "skill1")]}),
        ("gdina_independent", {"attributes": "independent"}),
    ],
)
def test_ecpe(load, key, options, method):
    responses, q, reference = load("ecpe")
    fit = dcm.fit(responses, q, method=method, **SATURATED | options)
    assert fit.loglik == pytest.approx(reference[key]["loglik"], abs=0.01)
    assert fit.n_parameters == reference[key]["n_parameters"]


@pytest.mark.parametrize("method", ["emhrm", "mh"])
def test_samplers_land_within_a_standard_error_of_em_on_ecpe(load, method):
    responses, q, reference = load("ecpe")
    se = np.concatenate(list(reference["gdina"]["success_probability_se_full_outer_product"].values()))
    error = dcm.fit(responses, q, method=method).eta - dcm.fit(responses, q, method="em").eta
    assert (np.abs(error) < se)[se < 0.05].all()


def test_timss07(load):
    responses, q, reference = load("timss07")
    assert dcm.fit(responses, q, model="dina", method="em", **SATURATED).loglik >= reference["dina"]["loglik"]
    assert dcm.fit(responses, q, model="dina", method="emhrm").converged


def test_timss11_with_weights(load):
    responses, q, reference = load("timss11", weights="TOTWGT")
    fit = dcm.fit(responses, q, model="dina", method="em", **SATURATED)
    assert fit.loglik >= reference["dina_weighted"]["loglik"]


def test_the_default_finds_the_good_optima_of_fraction(load):
    responses, q, _ = load("fraction")
    search = SATURATED | {"method": "search"}  # which gives the default its loglik
    assert sum(dcm.fit(responses, q, seed=seed, **search).loglik >= -4145 for seed in range(10)) >= 9
    assert parts_of(dcm.fit(responses, q, attributes="saturated")).facts.best_loglik > -4217.9


@pytest.mark.parametrize(
    ("name", "options"), [("sim_k15", {"method": "emhrm", "attributes": "saturated"}), ("sim_k20", {})]
)
def test_recovery_at_large_k(load, name, options):
    responses, q, reference = load(name)
    error = dcm.fit(responses, q, **options).eta - flat(q, reference["true_success_probabilities"])
    assert np.sqrt(np.mean(error**2)) <= 0.03


def test_ipip_shows_five_blocks_and_predicts_better_than_one_trait(load):
    responses, q, _ = load("ipip")
    held = (np.random.default_rng(0).random(responses.answers.shape) < 0.1) & (responses.answers != MISSING)
    rest = Responses(np.where(held, MISSING, responses.answers).astype(np.uint8))
    default, one_trait = dcm.fit(rest, q), dcm.fit(rest, q, attributes="higher_order")

    def log_loss(fit):
        p = np.mean(
            [
                fit.eta[q.groups_of(drawn)][held]
                for drawn in draws(parts_of(fit).sample.problem, [fit.parameters], 40)[0]
            ],
            axis=0,
        )
        return -np.log(np.where(responses.answers[held] == 1, p, 1 - p)).mean()

    assert log_loss(default) < log_loss(one_trait) - 0.004
    between = (default.attribute_correlations().to_numpy() - np.eye(30)).reshape(5, 6, 5, 6).mean(axis=(1, 3))
    assert (between.argmax(axis=1) == np.arange(5)).all()
