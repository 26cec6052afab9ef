"""This module finds parameters near the estimates but with less noise, at which tests of single items are made.

A score test with the other scores regressed out (Neyman's C(α)) holds at any point near the truth. At the maximum
itself, thin latent groups have been fitted to their noise, the posteriors follow them, and a probability at a bound
claims to have no variance. So a few EM steps first pull each item toward the nearest of three shapes with two
parameters, as far as its answers allow (after James and Stein), and keep all probabilities off their bounds. With
χ² the distance of an item's expected counts from the shape, they move toward it by the share min(1, 2 df / χ²).
"""

import numpy as np

from dcm.engines.counted_persons import kish_factor, weights_of
from dcm.engines.posterior.choice import scores_need_draws
from dcm.engines.problem import Problem
from dcm.model.items.items import Items
from dcm.model.parameters import Parameters

_STEPS = 8
_PULL = 2.0  # An item takes a shape whose chi-square is within this many times its degrees of freedom.
_ADDED = 0.22  # So many right and wrong answers are added to each probability, and persons to each class.
_MOST_ADDED = 0.02  # At most this share of the persons is added to the classes.


def _pulled(items: Items, right: np.ndarray, total: np.ndarray, design_effect: float) -> np.ndarray:
    """Shrink each item's expected counts of right answers toward the simple model that fits them best.

    The models are DINA, DINO, and an even rise with the number of attributes. The worse the fit, the less is shrunk.
    """

    def summed(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, items.q.offsets[:-1], axis=-1)[..., items.item_of]

    total = total + 1e-9
    shapes = np.array([items.height, items.height == 1, items.height > 0])
    shapes -= summed(total * shapes) / summed(total)
    slopes = summed(right * shapes) / (summed(total * shapes**2) + 1e-12)
    fits = (summed(right) / summed(total) + slopes * shapes).clip(0, 1)
    misfits = summed((right - total * fits) ** 2 / (total * fits * (1 - fits) + 0.25)) / design_effect
    best = misfits.argmin(axis=0), np.arange(len(total))
    allowed = _PULL * np.maximum(summed(items.counted.astype(float)) - 2, 0)
    return right + np.minimum(allowed / (misfits[best] + 1e-12), 1) * (total * fits[best] - right)


def smoothed_estimates(problem: Problem, point: Parameters) -> Parameters:
    """Return less noisy parameters near the estimates `point`, at which single items can be tested.

    They come from a few EM steps that shrink each item toward a simple model and keep probabilities off 0 and 1.
    """
    model, items, weights = problem.model, problem.model.items, weights_of(problem.responses)
    design_effect, work = kish_factor(weights), items.work_space()
    added = _ADDED * items.counted
    # Regressions leave no class empty. With covariates or many classes, refitting them would take most of the time.
    keeps_population = not model.structure.n_shares and scores_need_draws(problem, point)
    permitted = model.structure.class_probabilities(model.structure.start()) > 0
    priors = problem.likelihood.priors(model, point)
    for _ in range(_STEPS):
        _, right, total, classes = problem.likelihood.expect(point.eta, priors)
        counts = np.concatenate([_pulled(items, right, total, design_effect) + added, total + 2 * added])
        eta = np.empty(len(right))
        items.maximise(counts, point.eta, eta, work)
        if keeps_population:
            point = Parameters(eta, point.attributes)
            continue
        classes += permitted * np.minimum(_ADDED, _MOST_ADDED * classes.sum(axis=1, keepdims=True) / permitted.sum())
        point = Parameters(eta, np.array(list(map(model.structure.maximise, point.attributes, classes))))
        priors = problem.likelihood.priors(model, point)
    return point
