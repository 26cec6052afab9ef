"""Draw the priors that a test's items share (see item_shapes), given the items. Every step is conjugate.

    easiness, discrimination    Student's t, so that one odd item is not pulled in, around a learnt level and spread
    bend                        a mixture of three normals with learnt shares: DINA, DINO, and a learnt one between
    steepness                   normal
    residuals                   normal around 0, with a variance for each item around a learnt one

An item's bend moves its partial masters toward DINA or DINO, the steepness is their gain from mastering more of its
attributes, and the residuals are what is left. Under monotonicity the joint prior of all this is restricted to
monotone items.
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import kernel, step
from dcm.kernels.numeric.keyed_random import gamma, mix, normal, uniform
from dcm.kernels.sampler.item_shapes import (
    BEND,
    DISCRIMINATION,
    EASINESS,
    EASINESS_PRECISION,
    FIRST_CELL,
    FIRST_KIND,
    FREE_CELLS,
    GUESS,
    KIND,
    LAST_CELL,
    LEARNT,
    LEVEL,
    LINK,
    N_ATTRIBUTES,
    N_KINDS,
    RESIDUAL_VARIANCE,
    RESIDUALS,
    SHARE,
    TOP,
    VARIANCE,
    Shapes,
)

MIDDLE = FIRST_KIND + 1
# Each row of the shared priors has a row here. A level is normal, and a variance is scaled inverse chi-squared.
# The columns are the level's mean and variance, the variance's scale and freedom, and a kind's Dirichlet shape.
HYPERPRIORS = np.array(
    [
        [0.0, 2.0, 0.06, 1.0, 0.0],  # easiness
        [1.3, 1.0, 0.06, 1.0, 0.0],  # discrimination
        [0.8, 0.09, 0.02, 2.0, 0.0],  # the steepness; the residuals' common variance, which is scaled chi-squared
        [-1.2, 0.0, 0.04, 0.0, 0.5],  # DINA
        [0.0, 0.06, 0.02, 2.0, 1.0],  # between
        [1.2, 0.0, 0.04, 0.0, 0.3],  # DINO
    ]
)
_TAILS = 4.0  # the degrees of freedom of Student's t
_LEAST_VARIANCE = 2e-3  # a chain would hardly leave a smaller variance of the residuals


@step
def _draw_normal(priors: np.ndarray, row: int, n: int, sums: Any, random: Any) -> Any:
    """Draw the variance and the mean of a normal prior that n items share, into priors[row].

    `sums` holds the total weight, the weighted sum and the weighted sum of squares of these items' values. The random
    stream's state is returned.
    """
    weight, total, squares = sums
    level, prior = priors[row, LEVEL], HYPERPRIORS[row]
    half_chi, random = gamma((n + prior[3]) / 2, random)
    variance = (prior[2] * prior[3] + squares - 2 * level * total + level**2 * weight) / (2 * half_chi)
    precision = weight / variance + 1 / prior[1]
    z, random = normal(random)
    priors[row, LEVEL] = (total / variance + prior[0] / prior[1]) / precision + z / np.sqrt(precision)
    priors[row, VARIANCE] = variance
    return random


@step
def _draw_ends_prior(shapes: Shapes, row: int, random: Any) -> Any:
    """Draw the Student's t prior that the items share for their easiness or discrimination, as `row` says.

    Student's t is taken as a normal distribution whose precision has a gamma weight for each item.
    """
    state, priors, column = shapes.state, shapes.priors, EASINESS_PRECISION + row - EASINESS
    n, weights, total, squares = 0, 0.0, 0.0, 0.0
    for j in range(len(state)):
        if shapes.layout[j, LEARNT]:
            value = (state[j, TOP] + (state[j, GUESS] if row == EASINESS else -state[j, GUESS])) / 2
            weight, random = gamma((_TAILS + 1) / 2, random)
            weight *= 2 / (_TAILS + (value - priors[row, LEVEL]) ** 2 / priors[row, VARIANCE])
            n, weights, total, squares = n + 1, weights + weight, total + weight * value, squares + weight * value**2
            state[j, column] = weight
    random = _draw_normal(priors, row, n, (weights, total, squares), random)
    for j in range(len(state)):
        if shapes.layout[j, LEARNT]:
            state[j, column] /= priors[row, VARIANCE]
    return random


@step
def _draw_bend(shapes: Shapes, j: int, random: Any) -> Any:
    """Draw item j's bend, which says how near it is to DINA or to DINO, and the bend's mixture component.

    The item's success probabilities stay as they are, so its residuals take up the change.
    """
    state, priors = shapes.state, shapes.priors
    first, last = shapes.layout[j, FIRST_CELL] + 1, shapes.layout[j, LAST_CELL]
    mean, noise = state[j, BEND], state[j, RESIDUAL_VARIANCE] / (last - first)
    for cell in range(first, last):
        mean += shapes.residuals[cell] / (last - first)
    kind, summed = FIRST_KIND + int(state[j, KIND]), 0.0
    for row in range(FIRST_KIND, FIRST_KIND + N_KINDS):
        spread = priors[row, VARIANCE] + noise
        weight = priors[row, SHARE] * np.exp(-((mean - priors[row, LEVEL]) ** 2) / spread / 2) / np.sqrt(spread)
        chance, random = uniform(random)
        summed += weight
        if chance * summed < weight:
            kind = row
    precision = 1 / noise + 1 / priors[kind, VARIANCE]
    z, random = normal(random)
    bend = (mean / noise + priors[kind, LEVEL] / priors[kind, VARIANCE]) / precision + z / np.sqrt(precision)
    for cell in range(first, last):
        shapes.residuals[cell] += state[j, BEND] - bend
    state[j, KIND], state[j, BEND] = kind - FIRST_KIND, bend
    return random


@step
def _has_shape(shapes: Shapes, j: int) -> bool:
    """Return whether item j has a learnt prior, and free success probabilities for partial mastery."""
    layout = shapes.layout
    return layout[j, LEARNT] != 0 and layout[j, LINK] == FREE_CELLS and layout[j, LAST_CELL] > layout[j, FIRST_CELL] + 1


@step
def _draw_steepness(shapes: Shapes, random: Any) -> Any:
    """Draw the slope, common to all items, by which success rises with the share of needed attributes mastered.

    The success probabilities stay as they are, so the items' residuals take up the change.
    """
    precision = 1 / HYPERPRIORS[RESIDUALS, 1]
    pull = (HYPERPRIORS[RESIDUALS, 0] - shapes.priors[RESIDUALS, LEVEL]) * precision
    for j in range(len(shapes.layout)):
        for cell in range(shapes.layout[j, FIRST_CELL] + 1, shapes.layout[j, LAST_CELL] * _has_shape(shapes, j)):
            weighted = (shapes.heights[cell] - 0.5) / shapes.state[j, RESIDUAL_VARIANCE]
            pull, precision = (
                pull + weighted * shapes.residuals[cell],
                precision + weighted * (shapes.heights[cell] - 0.5),
            )
    z, random = normal(random)
    change = pull / precision + z / np.sqrt(precision)
    shapes.priors[RESIDUALS, LEVEL] += change
    for j in range(len(shapes.layout)):
        for cell in range(shapes.layout[j, FIRST_CELL] + 1, shapes.layout[j, LAST_CELL] * _has_shape(shapes, j)):
            shapes.residuals[cell] -= change * (shapes.heights[cell] - 0.5)
    return random


@kernel
def draw_priors(shapes: Shapes, key: int) -> None:
    """Draw once, in place, every prior that the items share, and each item's own values under those priors.

    An item's own values are its bend toward DINA or DINO, the bend's mixture component, and its residual variance.
    """
    state, priors, layout, random = shapes.state, shapes.priors, shapes.layout, mix(key, 0)
    for row in range(EASINESS, DISCRIMINATION + 1):
        random = _draw_ends_prior(shapes, row, random)
    random = _draw_steepness(shapes, random)
    n, precisions, total, squares, lowest, highest = 0, 0.0, 0.0, 0.0, 0, 0
    for j in range(len(state)):
        first, last = layout[j, FIRST_CELL] + 1, layout[j, LAST_CELL]
        if not _has_shape(shapes, j):
            continue
        random = _draw_bend(shapes, j, random)
        unit = 4 / layout[j, N_ATTRIBUTES] ** 2  # a wide item's cells lie closer together
        scatter = _TAILS * priors[RESIDUALS, VARIANCE] * unit
        for cell in range(first, last):
            scatter += shapes.residuals[cell] ** 2
        half_chi, random = gamma((_TAILS + last - first) / 2, random)
        state[j, RESIDUAL_VARIANCE] = scatter / (2 * half_chi)
        n, precisions = n + 1, precisions + unit / state[j, RESIDUAL_VARIANCE]
        lowest, highest = lowest + (state[j, KIND] == 0), highest + (state[j, KIND] == 2)
        if state[j, KIND] == 1:
            total, squares = total + state[j, BEND], squares + state[j, BEND] ** 2
    between = n - lowest - highest
    random = _draw_normal(priors, MIDDLE, between, (float(between), total, squares), random)
    scale, freedom = HYPERPRIORS[RESIDUALS, 2], HYPERPRIORS[RESIDUALS, 3]
    variance, random = gamma((freedom + n * _TAILS) / 2, random)
    variance *= 2 / (freedom / scale + _TAILS * precisions)
    if variance > _LEAST_VARIANCE:  # a Metropolis step under the truncated prior
        priors[RESIDUALS, VARIANCE] = variance
    summed = 0.0
    for row, members in ((FIRST_KIND, lowest), (MIDDLE, between), (MIDDLE + 1, highest)):
        priors[row, SHARE], random = gamma(HYPERPRIORS[row, 4] + members, random)
        summed += priors[row, SHARE]
    for row in range(FIRST_KIND, FIRST_KIND + N_KINDS):
        priors[row, SHARE] /= summed
