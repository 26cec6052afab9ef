"""`Uncertainty` and the infinitesimal jackknife, on statistics whose errors are known in closed form."""

import numpy as np
import pytest
from scipy import stats

from dcm.data import Responses
from dcm.engines.survey_design import design_of
from dcm.inference.errors.posterior_under_design import jackknife_effects
from dcm.inference.errors.uncertainty import Uncertainty


def test_a_share_gets_wilsons_interval():
    p, n = np.array([0, 0.1, 0.6]), 40
    limits = Uncertainty.from_errors(p, np.sqrt(np.maximum(p * (1 - p), 1e-6) / n)).probability_limits(0.9, n)
    expected = [stats.binomtest(round(share * n), n).proportion_ci(0.9, "wilson") for share in p]
    assert np.transpose(limits[1:]) == pytest.approx(np.array(expected), abs=1e-4)


def test_a_difference_of_two_means_is_welchs_test():
    rng = np.random.default_rng(0)
    samples = rng.normal(1, 3, 5), rng.normal(0, 1, 30)
    first, second = (Uncertainty.from_errors([x.mean()], [stats.sem(x)], len(x) - 1) for x in samples)
    welch = stats.ttest_ind(*samples, equal_var=False)
    assert (first - second).p_values() == pytest.approx([welch.pvalue])
    assert np.ravel((first - second).limits(0.95)[1:]) == pytest.approx(welch.confidence_interval())


def test_a_combination_is_unknown_only_if_it_has_an_unknown_term():
    draws = np.random.default_rng(0).normal(size=(50, 3))
    found = Uncertainty.from_draws(draws).with_dof([4, 9, 0]).transformed(np.array([[1, -1, 0], [0, 1, 1]]))
    assert found.se == pytest.approx([np.std(draws[:, 0] - draws[:, 1], ddof=1), np.nan], nan_ok=True)
    assert found.dof.tolist() == [4, 0]


@pytest.mark.parametrize("cluster_size", [1, 10])
def test_the_jackknife_gives_the_design_effect_of_a_normal_mean(cluster_size):
    """It needs only the draws of a statistic and the persons' log-likelihoods, whatever the model is."""
    rng, n = np.random.default_rng(1), 600
    clusters = np.arange(n) // cluster_size
    x = stats.zscore(rng.normal(size=n) + rng.normal(size=n)[clusters])
    means = rng.normal(0, n**-0.5, (4000, 1))
    design = design_of(Responses(np.zeros((n, 1), np.uint8), clusters=clusters))
    blocks = ((persons, -((x[persons, None] - means.T) ** 2) / 2) for persons in np.split(np.arange(n), 3))
    expected = np.var(np.bincount(clusters, x), ddof=1) / cluster_size
    assert jackknife_effects(means, blocks, np.ones(n), design) == pytest.approx([expected], rel=0.06)
