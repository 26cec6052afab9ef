"""This module compares two attribute distributions by their likelihood ratio, which is seldom chi-squared.

Classes are thin, the smaller model often lies on the larger one's edge, and a pooling prior keeps a fit from its
maximum. So both models climb on without that prior, and the statistic is referred to a scaled chi-square whose mean
(Bartlett's correction) and variance come from samples of the smaller model. With their mean m and variance v,

    statistic / m  follows  F(d, samples · d),    where d = 2 m² / v.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data.sparse_log import Answers
from dcm.engines.exact.em_run import EmTasks
from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.posterior.choice import exact_posterior
from dcm.engines.problem import Problem
from dcm.engines.runner import no_tick
from dcm.inference.checks.smoothed_estimates import smoothed_estimates
from dcm.model.parameters import Parameters

_RULE, _MOST_ITERATIONS = Rule("ll", 1e-3), 2000
_FEWEST_SAMPLES, _MOST_SAMPLES = 12, 60
_WORK = 2e7  # This limits samples × the cost of an iteration, to some seconds in all.
_BEYOND_DOUBT = 1e-12  # Where half the statistic has so small a p-value, no correction would change the verdict.


class Maximum(NamedTuple):
    """This holds a model with its data, and its maximum-likelihood estimates."""

    problem: Problem
    parameters: Parameters


class RatioTest(NamedTuple):
    """This is the result of a likelihood-ratio test, with the number of simulated samples behind its p-value."""

    statistic: float
    p_value: float
    samples: int


def _unpooled_em(problem: Problem, answers: Answers) -> EmTasks:
    """Prepare plain maximum-likelihood EM for these answers, without any prior on the attribute distribution."""
    model = replace(problem.model, structure=problem.model.structure.unpooled())
    responses = replace(problem.responses, answers=np.ascontiguousarray(answers))
    return EmTasks(replace(problem, model=model, responses=responses), _MOST_ITERATIONS, accelerate=True)


def _loglik(problem: Problem, answers: Answers, start: Parameters) -> float:
    """Return the log-likelihood of these answers at the maximum that EM reaches from `start`."""
    return _unpooled_em(problem, answers).from_point([_RULE], no_tick, start)[_RULE].loglik


def ratio_test(
    small: Maximum, large: Maximum, order: np.ndarray, df: int, design_effect: float, of_weights: float
) -> RatioTest:
    """Test a smaller model against a larger one by their likelihood ratio, with a p-value calibrated by simulation.

    `order` says where the larger one's items are in the smaller. The observed ratio is divided by `design_effect`.
    Simulated samples have weights but no clusters, so their ratios are divided by the effect `of_weights` alone.
    """

    def ratio(answers: Answers, inner: Parameters, outer: Parameters, effect: float = of_weights) -> float:
        gain = _loglik(large.problem, answers[:, order], outer) - _loglik(small.problem, answers, inner)
        return max(2 * gain / effect, 0.0)

    answers = small.problem.responses.answers
    statistic = ratio(answers, small.parameters, large.parameters, design_effect)
    if scipy.special.chdtrc(df, statistic / 2) < _BEYOND_DOUBT:
        return RatioTest(statistic, float(scipy.special.chdtrc(df, statistic)), 0)
    count = int(np.clip(_WORK / _unpooled_em(large.problem, answers[:, order]).cost, _FEWEST_SAMPLES, _MOST_SAMPLES))
    starts = smoothed_estimates(*small), smoothed_estimates(*large)
    truth = exact_posterior(small.problem, starts[0])
    ratios = np.array([ratio(truth.simulate(1, seed, anew=True).answers, *starts) for seed in range(count)])
    mean = max(ratios.mean(), 1e-3)
    shape = np.clip(2 * mean**2 / max(ratios.var(ddof=1), 1e-9), 0.5, df)
    # F in place of chi-square allows for the noise in the mean.
    return RatioTest(statistic, float(scipy.special.fdtrc(shape, count * shape, statistic / mean)), count)
