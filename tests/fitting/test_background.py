"""A person's result rests on their answers alone, unless the background is asked for."""

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.api.fitted_model import parts_of
from dcm.api.persons.common_population import one_regression
from dcm.data import all_profiles

BACKGROUNDS = {"group": {"group": "sex"}, "covariates": {"covariates": "ses"}}
BACKGROUNDS["both"] = BACKGROUNDS["group"] | BACKGROUNDS["covariates"]


def pupils(k, n=300, seed=0, items_each=3):
    """Sex and income both predict mastery. The last 40 answer as the first 40 do, with the other background."""
    rng = np.random.default_rng(seed)
    q = pd.DataFrame(np.tile(np.eye(k, dtype=int), (items_each, 1)), [f"I{j}" for j in range(items_each * k)])
    boy, ses = rng.random(n) < 0.4, rng.normal(size=n)
    profiles = rng.normal(size=(n, k)) + (rng.normal(size=n) + boy + 0.7 * ses - 0.5)[:, None] > 0
    answers = (rng.random((n, len(q))) < 0.2 + 0.6 * (profiles @ q.to_numpy().T)).astype(int)
    answers[-40:], boy[-40:], ses[-40:] = answers[:40], ~boy[:40], -ses[:40]
    frame = pd.DataFrame(answers, columns=q.index).assign(sex=np.where(boy, "m", "f"), ses=ses)
    return frame, q.add_prefix("A")


@pytest.mark.parametrize(
    ("k", "background", "options"),
    [
        *((2, name, options) for name in BACKGROUNDS for options in ({"kept": 20}, {"method": "em"})),
        (12, "both", {"kept": 20, "burn_in": 30}),
    ],
)
def test_the_same_answers_get_the_same_result(k, background, options, tmp_path):
    (frame, q), reading = pupils(k), BACKGROUNDS[background]
    fit = dcm.fit(frame, q, **reading, **options)
    fit.save(tmp_path / "model")
    mastery, modes = fit.mastery(), [fit.classify("map")] if k == 2 else []
    for table in (mastery, fit.classify(), *modes):
        np.testing.assert_allclose(table.head(40), table.tail(40), atol=1e-12)
    for model in (fit, dcm.load(tmp_path / "model")):
        np.testing.assert_allclose(model.score(frame, **reading), mastery, atol=1e-12)
        np.testing.assert_allclose(model.score(frame[q.index]), mastery, atol=1e-12)
    informed = fit.mastery(background=True).to_numpy()
    assert np.abs(informed[:40] - informed[-40:]).max() > 0.1
    assert np.abs(informed.mean(axis=0) - mastery.mean()).max() < 0.04


def test_the_prior_is_the_mixture_of_the_groups_and_accuracy_follows_it():
    frame, q = pupils(3)
    fit, profiles = dcm.fit(frame, q, group="sex", method="em"), all_profiles(3)
    right, success = frame[q.index].to_numpy()[:, None], fit.eta[fit.q.groups_of(profiles)]
    prior = frame["sex"].value_counts(normalize=True).sort_index().to_numpy() @ fit.pi
    posterior = np.where(right, success, 1 - success).prod(axis=2) * prior
    posterior /= posterior.sum(axis=1, keepdims=True)
    mastery = posterior @ profiles
    np.testing.assert_allclose(fit.mastery(), mastery, atol=1e-6)
    np.testing.assert_array_equal(fit.classify("map"), profiles[posterior.argmax(axis=1)])
    claimed = fit.accuracy()["accuracy"]
    np.testing.assert_allclose(claimed[:3], np.maximum(mastery, 1 - mastery).mean(axis=0), atol=1e-6)
    assert claimed.iloc[-1] != pytest.approx(fit.accuracy(background=True)["accuracy"].iloc[-1], abs=1e-4)


@pytest.mark.parametrize(("attributes", "tolerance"), [("higher_order", 0.02), ("pairwise", 0.03)])
def test_one_regression_gives_nearly_the_rates_of_the_mixture(attributes, tolerance):
    frame, q = pupils(6, n=1000, items_each=5)
    fit = dcm.fit(frame, q, method="em", attributes=attributes, tolerance=1e-3, **BACKGROUNDS["both"])
    parts, profiles = parts_of(fit), all_profiles(6)
    shares = parts.facts.group_sizes / fit.n_persons
    plain = fit.options.model_for(fit.q, fit.n_persons, ()).structure
    approximate, exact = plain.class_probabilities(one_regression(fit.model, fit.parameters, shares)), shares @ fit.pi
    np.testing.assert_allclose(approximate @ profiles, exact @ profiles, atol=tolerance)
    if attributes == "higher_order":
        assert np.abs(approximate - exact).sum() / 2 < 0.04


@pytest.mark.parametrize("options", [{"kept": 20}, {"method": "em"}, {"method": "em", "group": "sex"}])
def test_persons_of_weight_0_are_not_classified_by_items_that_were_never_estimated(options):
    frame, q = pupils(2)
    weights = np.arange(300) >= 30
    frame.loc[weights, ["I0", "I1"]] = np.nan
    fit = dcm.fit(frame, q, weights=weights * 1.0, **options)
    others = frame.assign(I0=np.nan, I1=np.nan)
    for asked in ({}, {"background": True}):
        expected = fit.score(others, group=options.get("group"), **asked)
        np.testing.assert_allclose(fit.mastery(**asked), expected, atol=1e-9)
    same_otherwise = dcm.fit(others, q, weights=weights * 1.0, **options)
    pd.testing.assert_frame_equal(fit.classify("mle"), same_otherwise.classify("mle"))
