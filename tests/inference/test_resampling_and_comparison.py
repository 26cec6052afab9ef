from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dcm
from dcm.data import MISSING, QMatrix
from dcm.errors import InputError


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k3", n=1000, model="dina", groups=2, impact=0.5, missing=0.1, seed=1)


def test_the_bootstrap_agrees_with_the_sandwich_under_weights(data):
    weights, answers = np.random.default_rng(0).gamma(2, 1, 1000), data.responses.answers.copy()
    answers[:, -1] = MISSING
    responses = replace(data.responses, answers=answers, weights=weights / weights.mean())
    fit = dcm.fit(responses, data.q, model="dina", method="em")
    result = fit.bootstrap(150)
    for ours, analytic in [
        (result.success_probabilities, fit.success_probabilities(se=True)),
        (result.mastery_rates, fit.mastery_rate_intervals()),
    ]:
        assert (ours["se"].isna() == analytic["se"].isna()).all()
        assert (ours["se"] / analytic["se"]).median() == pytest.approx(1, abs=0.08)
        assert (ours["lower"] - analytic["lower"]).abs().median() < 0.006
    assert result.converged.all() and result.success_probabilities["note"].iloc[-1] == "not estimable"
    with pytest.raises(InputError, match="replications must be from 2"):
        fit.bootstrap(1)


def test_groups_are_compared_on_their_rates(data):
    fit = dcm.fit(data.responses, data.q, model="dina", method="em")
    table, rates = fit.compare_groups(), fit.mastery_rate_intervals()
    assert (table["p_adjusted"] < 0.01).all() and set(table["highest"]) == {data.responses.group_names[0]}
    # Known profiles would give binomial errors, and here they are almost known.
    assert (rates["se"] / np.sqrt(rates["rate"] * (1 - rates["rate"]) / 500)).between(1, 1.15).all()
    first, second = np.split(rates[["rate", "se"]].to_numpy(), 2)
    z = (first[:, 0] - second[:, 0]) / np.hypot(first[:, 1], second[:, 1])
    assert table["statistic"].to_numpy() == pytest.approx(z**2, rel=0.05)


def test_compare_tests_nested_fits_only(data):
    def fit(responses=data.responses, q=data.q, **options):
        return dcm.fit(responses, q, **{"method": "em", "monotone": False} | options)

    full, dina, llm, acdm = (fit(model=model) for model in ("gdina", "dina", "llm", "acdm"))
    table = dcm.compare(dina, llm, saturated=full).set_index("fit")
    assert table["against"].tolist() == ["saturated", "saturated", ""]
    df, statistic = full.n_parameters - dina.n_parameters, 2 * (full.loglik - dina.loglik)
    assert table.loc["dina", ["df", "p_value", "bic"]].tolist() == pytest.approx(
        [df, stats.chi2.sf(statistic, df), dina.bic]
    )
    assert table.loc["dina", "p_value"] > 0.01 and table.loc["llm", "p_value"] < 1e-6

    def is_tested(small, large):
        return dcm.compare(small, large)["against"].iloc[0] != ""

    fewer = data.q.entries.copy()
    fewer[-1, fewer[-1].argmax()] = 0
    fewer = QMatrix.of(fewer, data.q.items, data.q.attributes)
    assert is_tested(fit(q=fewer, model="acdm"), acdm) and is_tested(fit(model="dina", attributes="independent"), dina)
    assert is_tested(fit(replace(data.responses, groups=None, group_names=())), full)
    assert is_tested(fit(hierarchy=[("A1", "A2")]), full)
    assert not is_tested(dina, acdm) and not is_tested(dina, fit(monotone=True))
    assert not is_tested(fit(q=fewer, model="llm"), acdm) and not is_tested(dina, fit(q=fewer))
    assert "maximum likelihood" in dcm.compare(dina, fit(prior=(2, 2)))["note"].iloc[0]
    with pytest.raises(InputError, match="different answers"):
        dcm.compare(dina, fit(replace(data.responses, answers=data.responses.answers[::-1].copy())))


def test_the_weighted_likelihood_ratio_has_the_mean_of_its_chi_square():
    ratios = []
    for seed in range(12):
        data = dcm.simulate("k3", n=3000, model="dina", seed=seed)
        weights = np.random.default_rng(seed).gamma(1, 1, 3000)
        responses = replace(data.responses, weights=weights / weights.mean())
        fits = [dcm.fit(responses, data.q, model=model, method="em", monotone=False) for model in ("dina", "gdina")]
        row = dcm.compare(*fits).iloc[0]
        ratios.append(row["statistic"] / row["df"])
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)
