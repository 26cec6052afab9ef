"""M2, SRMSR and pair statistics against sums over every answer pattern."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import linalg, stats
from test_information import EXACT, derivatives, plain_model

import dcm
from dcm.data import MISSING, all_profiles
from dcm.inference.checks.chi_squared import adjust

Q = np.array([[1, 0], [0, 1]] * 3 + [[1, 1]] * 2)


def plain_m2(fit):
    answers, weights, groups = fit.responses.answers, fit.responses.weights, fit.responses.groups
    patterns = all_profiles(len(Q))
    every = type("Every", (), {name: getattr(fit, name) for name in ("model", "q", "eta", "pi", "parameters")})
    residuals, covariances, slopes = [], [], []
    for group in range(2):
        every.responses = replace(fit.responses, answers=patterns, groups=np.full(len(patterns), group))
        theta, _, logliks = plain_model(every)
        y, w = answers[groups == group], weights[groups == group]
        pairs = [p for p in combinations_with_replacement(range(len(Q)), 2) if (y[:, p] != MISSING).all(1).any()]
        counted = np.array([(y[:, p] != MISSING).all(1) * w for p in pairs])
        counted /= counted.sum(1, keepdims=True)
        holds, chance = np.array([patterns[:, p].all(1) for p in pairs]), np.exp(logliks(theta))
        residuals.append((counted * np.array([(y[:, p] == 1).all(1) for p in pairs])).sum(1) - holds @ chance)
        covariances.append(np.cov(holds, aweights=chance, ddof=0) * (counted @ counted.T))
        slopes.append((holds * chance) @ derivatives(logliks, theta))
    free = linalg.null_space(np.vstack(slopes).T, rcond=1e-7)
    contrast = free.T @ np.concatenate(residuals)
    return contrast @ np.linalg.solve(free.T @ linalg.block_diag(*covariances) @ free, contrast), len(contrast)


@pytest.mark.parametrize("hierarchy", [[], [("A1", "A2")]])
def test_m2_with_booklets_weights_groups_and_mixed_models(hierarchy):
    data = dcm.simulate(Q, n=1500, groups=2, impact=0.5, hierarchy=hierarchy, seed=1)
    answers, weights = data.responses.answers.copy(), np.random.default_rng(0).gamma(3, 1, 1500)
    answers[::2, 0], answers[1::2, 1], answers[::3, 7] = MISSING, MISSING, MISSING
    responses = replace(data.responses, answers=answers, weights=weights / weights.mean())
    fit = dcm.fit(responses, data.q, **EXACT, model=["gdina"] * 7 + ["llm"], hierarchy=hierarchy)
    test = fit.model_fit()
    assert (test.m2, test.df) == pytest.approx(plain_m2(fit), rel=1e-5)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.m2, test.df))
    assert "27 of the 28 item pairs" in test.note and len(fit.pair_fit()) == 27


def test_a_copied_item_is_found():
    data = dcm.simulate(np.vstack([Q, Q]), n=1000, seed=2)
    answers = data.responses.answers.copy()
    answers[:500, 3] = answers[:500, 1]
    answers[::7, 1] = MISSING
    fit = dcm.fit(replace(data.responses, answers=answers), data.q, method="em")
    pairs, test = fit.pair_fit(), fit.model_fit()
    worst = pairs.loc[pairs["z_r"].idxmax()]
    assert (worst["item"], worst["other"]) == ("I2", "I4") and worst["p_adjusted"] < 1e-4
    both = answers[answers[:, 1] != MISSING][:, [1, 3]]
    table = np.histogram2d(*both.T, bins=2)[0]
    assert worst["observed_r"] == pytest.approx(np.corrcoef(both.T)[0, 1])
    assert worst["observed_log_or"] == pytest.approx(
        np.log(stats.contingency.odds_ratio(table.astype(int), kind="sample").statistic)
    )
    assert fit.item_fit().query("p_adjusted < 0.01")["item"].tolist() == ["I2", "I4"]
    assert test.srmsr == pytest.approx(np.sqrt(np.mean((pairs["observed_r"] - pairs["expected_r"]) ** 2)))
    assert test.p_value < 1e-4 and 0 < test.rmsea2_lower < test.rmsea2 < test.rmsea2_upper


def test_m2_says_why_it_is_not_defined():
    data = dcm.simulate(Q[4:], n=500, seed=1)
    test = dcm.fit(data.responses, data.q, method="em", attributes="saturated").model_fit()
    assert np.isnan(test.m2) and "15 parameters" in test.note and "10 moments" in test.note and test.srmsr < 0.05


def test_adjusted_p_values():
    p = np.array([0.04, np.nan, 0.01, 0.03, 0.5])
    assert adjust(p, "holm") == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.5], nan_ok=True)
    assert adjust(p, "bonferroni") == pytest.approx([0.16, np.nan, 0.04, 0.12, 1], nan_ok=True)
    assert np.delete(adjust(p, "BH"), 1) == pytest.approx(stats.false_discovery_control(np.delete(p, 1)))
