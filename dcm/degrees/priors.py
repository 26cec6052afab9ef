"""These are the priors of the model of skills in degrees.

Parameters of one kind, such as all items' slopes, form a pool, whose mean and SD are estimated with them.

A parameter in a pool is normal(mean, SD²). The pool's mean is normal(`centre`, `leeway`²), and its variance is scaled
inverse chi-squared around `spread`², with `freedom` degrees of freedom.
"""

from typing import NamedTuple

import numpy as np


class Hyperprior(NamedTuple):
    """This is the prior of the mean and the SD that all parameters of one kind share, such as all items' slopes.

    The mean is normal(`centre`, `leeway`²) and at most `highest`. The variance is scaled inverse chi-squared around
    `spread`², with `freedom` degrees of freedom, and the SD is at most `widest`.
    """

    centre: float
    leeway: float
    spread: float
    freedom: float
    widest: float = 1.5
    highest: float = np.inf


POOLS = {
    "guess": Hyperprior(-1.7, 0.7, 0.4, 4),
    "top": Hyperprior(2.0, 0.8, 0.45, 4),
    "strictness": Hyperprior(0.7, 1.0, 1.0, 6),
    "slope": Hyperprior(1.1, 0.6, 0.2, 6, widest=0.4, highest=2.6),
    "location": Hyperprior(0.0, 0.05, 0.2, 2),  # This prior sets the origin of the scale.
    "intercept": Hyperprior(0.0, 1.0, 0.5, 4),
    "effect": Hyperprior(0.0, 0.0, 0.4, 8),
    "general loading": Hyperprior(0.75, 0.15, 0.1, 6),  # With the residuals, these set the unit of the scale.
    "further loading": Hyperprior(0.0, 0.0, 0.1, 3),
    "residual": Hyperprior(0.5, 0.25, 0.1, 6),
    "offset": Hyperprior(0.0, 0.0, 0.5, 4),
}
# Anchors set the scale in place of the priors, and a new form may be harder or easier than they are.
POOLS_WITH_ANCHORS = POOLS | {"location": POOLS["location"]._replace(leeway=1.0)}

RANDOM_SHARE = (0.5, 25.0)  # By this Beta prior, few persons answer at random.
# These chances of a lucky answer, from five options to two, are equally likely.
RANDOM_CHANCES = np.linspace(0.2, 0.5, 13)

_MOST_FACTORS, _MOST_FACTORS_OF_MANY_SKILLS, _MANY_SKILLS = 8, 4, 64


def n_factors(k: int) -> int:
    """Return how many shared factors model the correlations of k skills.

    One factor serves up to three skills. More skills get further factors, whose loadings are shrunk toward 0.
    """
    return 1 if k <= 3 else min((k + 1) // 2, _MOST_FACTORS if k <= _MANY_SKILLS else _MOST_FACTORS_OF_MANY_SKILLS)
