"""The likely number of masters in a class, whose own rate of mastery may differ from the population's.

Student i has the probability P_i of mastery, which was computed under the population's rate p. If the class's rate is
r, that probability becomes P_i(r), with

    logit P_i(r) = logit P_i - logit p + logit r.

Given r, the students are independent, so the number of masters M has a Poisson-binomial distribution f(m; r). The
class's rate is unknown, and gets Jeffreys's prior Beta(1/2, 1/2). Integrating it out gives, for any fixed r,

    Pr(M = m | answers)  is proportional to  f(m; r) B(m + 1/2, n - m + 1/2) / (r^m (1 - r)^(n - m)),

where B is the beta function. Taking every class to have the rate p would pull strong and weak classes toward the
middle, and their ranges would miss.
"""

import numpy as np
import scipy

_PRIOR = 0.5
_TAIL = 0.025
_TRIED_LOGITS = np.linspace(-8, 8, 65)


def likely_masters(chances: np.ndarray, population_rate: float) -> tuple[int, int]:
    """Give the ends of a range that holds a class's number of masters with a probability of at least 95%.

    `chances` are the probabilities of mastery of the students who were tested, and `population_rate` is the rate that
    they were computed under.
    """
    n, expit, logit = len(chances), scipy.special.expit, scipy.special.logit
    population = np.clip(population_rate, 1e-6, 1 - 1e-6)
    evidence = logit(np.clip(chances, 1e-12, 1 - 1e-12)) - logit(population)
    # Any r gives the same result. The most likely one keeps f(m; r) from underflowing where it matters.
    own = max(_TRIED_LOGITS, key=lambda x: np.logaddexp(0, evidence + x).sum() - n * np.logaddexp(0, x))
    given_rate = np.ones(1)
    for chance in expit(evidence + own):
        given_rate = np.convolve(given_rate, [1 - chance, chance])
    m = np.arange(n + 1)
    with np.errstate(divide="ignore"):
        logs = np.log(given_rate) + scipy.special.betaln(m + _PRIOR, n - m + _PRIOR) - m * own
    low, high = np.searchsorted(scipy.special.softmax(logs).cumsum(), [_TAIL, 1 - _TAIL])
    return int(low), int(high)
