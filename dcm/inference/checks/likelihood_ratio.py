"""The likelihood-ratio test between two attribute distributions, which seldom has its chi-squared distribution.

Classes are thin, the smaller model often lies on the larger one's edge, and a pooling prior keeps a fit from its
maximum. So both models climb on without that prior, and the statistic is referred to a scaled chi-square whose mean
(Bartlett's correction) and variance come from samples of the smaller model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data.sparse_log import Answers
from dcm.engines.exact.em_run import Climb
from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.problem import Problem
from dcm.engines.runner import no_tick
from dcm.inference.checks.smoothed_estimates import steadied
from dcm.model.parameters import Parameters

_RULE, _MOST_ITERATIONS = Rule("ll", 1e-3), 2000
_FEWEST_SAMPLES, _MOST_SAMPLES = 12, 60
_WORK = 2e7  # samples times the cost of an iteration: some seconds
_PLAIN = 1e-12  # a p-value, with the statistic halved, that no correction would change


class Maximum(NamedTuple):
    problem: Problem
    parameters: Parameters


class RatioTest(NamedTuple):
    statistic: float
    p_value: float
    samples: int


def _climb(problem: Problem, answers: Answers) -> Climb:
    model = replace(problem.model, structure=problem.model.structure.unpooled())
    responses = replace(problem.responses, answers=np.ascontiguousarray(answers))
    return Climb(replace(problem, model=model, responses=responses), _MOST_ITERATIONS, accelerate=True)


def _loglik(problem: Problem, answers: Answers, start: Parameters) -> float:
    return _climb(problem, answers).from_point([_RULE], no_tick, start)[_RULE].loglik


def ratio_test(
    small: Maximum, large: Maximum, order: np.ndarray, df: int, design_effect: float, of_weights: float
) -> RatioTest:
    """`order` says where the larger fit's items are in the smaller one. Simulated samples have no clusters."""

    def ratio(answers: Answers, inner: Parameters, outer: Parameters, effect: float = of_weights) -> float:
        gain = _loglik(large.problem, answers[:, order], outer) - _loglik(small.problem, answers, inner)
        return max(2 * gain / effect, 0.0)

    answers = small.problem.responses.answers
    statistic = ratio(answers, small.parameters, large.parameters, design_effect)
    if scipy.special.chdtrc(df, statistic / 2) < _PLAIN:
        return RatioTest(statistic, float(scipy.special.chdtrc(df, statistic)), 0)
    count = int(np.clip(_WORK / _climb(large.problem, answers[:, order]).cost, _FEWEST_SAMPLES, _MOST_SAMPLES))
    starts = steadied(*small), steadied(*large)
    truth = Enumerated(small.problem, starts[0])
    ratios = np.array([ratio(truth.simulate(1, seed, anew=True).answers, *starts) for seed in range(count)])
    mean = max(ratios.mean(), 1e-3)
    shape = np.clip(2 * mean**2 / max(ratios.var(ddof=1), 1e-9), 0.5, df)
    # F in place of chi-square allows for the noise in the mean.
    return RatioTest(statistic, float(scipy.special.fdtrc(shape, count * shape, statistic / mean)), count)
