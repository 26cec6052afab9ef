"""Tests keep their level and their power under routing, in thin groups, and between attribute distributions."""

from dataclasses import replace

import numpy as np
import pytest

import dcm
from dcm.api.fitted_model import parts_of
from dcm.data import MISSING, all_profiles
from dcm.inference.checks.m2_with_routing import CompletedMoments

Q = np.vstack([np.eye(3, dtype=int)] * 2 + [all_profiles(3)[1:]] * 2)
EM = {"method": "em", "tolerance": 1e-4}


def routed(answers):
    """The first six answers decide which seven items follow."""
    answers, high = answers.copy(), np.nansum(answers[:, :6], axis=1) > 3
    answers[high, 6:13] = answers[~high, 13:] = np.nan
    return answers


def answers_of(seed, n=1000, q=Q, **scenario):
    return np.asarray(dcm.simulate(q, n=n, **{"correlation": 0.5} | scenario, seed=seed).responses)


def test_completed_moments_are_means_over_the_answers_not_seen():
    data = dcm.simulate(Q[:8], n=60, missing=0.4, seed=1)
    fit = dcm.fit(data.responses, data.q, **EM)
    patterns, p = all_profiles(8), fit.eta[fit.q.groups_of(all_profiles(3))]
    chances = np.exp(patterns @ np.log(p).T + (1 - patterns) @ np.log(1 - p).T) @ fit.pi[0]
    sample = parts_of(fit).sample
    seen = sample.problem.responses.answers[:, None]
    weights, (first, second) = ((seen == patterns) | (seen == MISSING)).all(axis=2) * chances, np.triu_indices(8)
    expected = (weights / weights.sum(axis=1, keepdims=True) - chances) @ (patterns[:, first] * patterns[:, second])
    ((_, _, ours),) = CompletedMoments(sample.analysis.posterior, [(first, second)])._deviations(
        sample.problem.responses
    )
    np.testing.assert_allclose(ours.T, expected, atol=1e-8)


@pytest.mark.parametrize("grouped", [False, True])
def test_routing_misleads_no_test_of_fit(grouped):
    more = {"group": np.arange(1000) % 2, "weights": np.resize([1, 1, 3], 1000)} if grouped else {}
    fits = [dcm.fit(routed(answers_of(seed)), Q, **EM, **more) for seed in range(8)]
    z = [(fit.model_fit().m2 - fit.model_fit().df) / np.sqrt(2 * fit.model_fit().df) for fit in fits]
    assert abs(np.mean(z)) < 0.8 and 0.5 < np.std(z) < 1.6
    for fit in fits:
        items = fit.item_fit()
        assert fit.pair_fit()["p_adjusted"].min() > 0.01 and fit.model_fit().srmsr < 0.04
        assert (items["observed"] - items["expected"]).abs().max() < 0.02
        assert not any("by chance" in note for note in fit.notes)


def test_a_copied_item_is_found_under_routing():
    answers = answers_of(1, 2000)
    answers[::3, 9] = answers[::3, 6]
    fit = dcm.fit(routed(answers), Q, **EM)
    assert fit.model_fit().p_value < 1e-4
    assert fit.item_fit().query("p_adjusted < 0.01")["item"].tolist() == ["I7", "I10"]


def test_omissions_that_follow_the_attributes_are_pointed_out():
    data = dcm.simulate(Q, n=600, correlation=0.5, seed=1)
    answers, lacking = np.asarray(data.responses), 3 - np.asarray(data.profiles).sum(axis=1, keepdims=True)
    answers[np.arange(20) >= 20 - np.random.default_rng(0).binomial(8, lacking / 4)] = np.nan
    fit = dcm.fit(answers, Q, **EM)
    assert "depend on the attributes" in fit.model_fit().note and "more missing answers do worse" in fit.summary()
    booklets = dcm.simulate(Q, n=600, booklets=4, missing=0.5, groups=2, impact=1, seed=1)
    assert "success" not in dcm.fit(booklets.responses, Q, **EM).model_fit().note


def test_wald_tests_keep_their_level_in_thin_groups():
    fits = [dcm.fit(routed(answers_of(seed, 300, model="acdm")), Q, **EM) for seed in range(25)]
    ours, textbook = (
        np.concatenate([fit.wald_tests("acdm", information=kind)["p_value"] for fit in fits]) < 0.05
        for kind in ("auto", "expected")
    )
    assert 0.015 < ours.mean() < 0.085 < textbook.mean()


def test_dif_is_not_flagged_for_a_few_slips_on_nearly_flawless_items():
    fits = [dcm.fit(answers_of(seed, 400, quality=0.96), Q, group=np.arange(400) % 2, **EM) for seed in range(15)]
    assert sum(fit.dif()["flagged"].any() for fit in fits) <= 2


def test_attribute_distributions_are_compared_without_their_prior():
    q = np.vstack([np.eye(4, dtype=int)] * 4)

    def row(answers):
        return dcm.compare(*(dcm.fit(answers, q, attributes=name, **EM) for name in ("pairwise", "saturated"))).iloc[0]

    rows = [row(answers_of(seed, 400, q)) for seed in range(4)]
    assert 0.2 < np.mean([own["p_value"] for own in rows]) < 0.8 and "simulated" in rows[0]["note"]
    rng = np.random.default_rng(0)
    profiles = rng.integers(2, size=(400, 4))
    profiles[:300, 3] = profiles[:300, 0] ^ profiles[:300, 1]
    assert row((rng.random((400, 16)) < 0.15 + 0.7 * profiles @ q.T) * 1.0)["p_value"] < 1e-3


def test_groups_that_switch_the_attribute_distribution_still_get_a_test():
    data = dcm.simulate("k4_j16", n=500, groups=2, impact=1.5, seed=1)
    one = dcm.fit(replace(data.responses, groups=None, group_names=()), data.q, **EM)
    two = dcm.fit(data.responses, data.q, **EM)
    row = dcm.compare(one, two).iloc[0]
    assert one.options.attributes != two.options.attributes
    assert row["p_value"] < 1e-3 and row["df"] == 10 and row["loglik"] == one.loglik
