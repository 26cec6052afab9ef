"""Draw items as two ends and a shape between them, by slice sampling (Neal, 2003).

The ends are the logits of `guess` and of `top`, the chance of success with none of an item's attributes and with all.
A cell is a set of latent groups that share one probability. One between the ends, with a share s of the attributes, has

    η = guess + (top − guess) · clip(1/2 + steepness · (s − 1/2) + bend + residual, 0, 1)

so a low bend is exactly DINA, and a high one DINO. All items share the steepness, which is the level of the row
RESIDUALS. An additive item instead has a residual for each attribute, on the scale of its link; these sum to 0 and
have a flat prior. item_priors draws the priors of the rest.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import inlined_step, kernel
from dcm.kernels.mstep.main_effects import apply_link, invert_link
from dcm.kernels.numeric.keyed_random import mix, normal, uniform
from dcm.kernels.numeric.simd import load8, select, splat, total
from dcm.kernels.numeric.vector_math import log64
from dcm.kernels.sampler.item_draws import Order

# The columns of an item's state. The first three are drawn here, and the others are their priors.
GUESS, TOP, BEND, KIND, RESIDUAL_VARIANCE, EASINESS_PRECISION, DISCRIMINATION_PRECISION = range(7)
# The rows of the shared priors. Easiness and discrimination are the ends' mean and half their difference.
EASINESS, DISCRIMINATION, RESIDUALS, FIRST_KIND = range(4)
LEVEL, VARIANCE, SHARE = range(3)
N_KINDS = 3
# The columns of the layout.
FIRST_CELL, LAST_CELL, N_ATTRIBUTES, LINK, LEARNT, DRAWN = range(6)
FREE_CELLS = -1  # this stands in place of a link, for an item that is not additive
_LANES = np.arange(8.0)
_OVERSHOOT = 0.5  # without monotonicity, the slope of η beyond the ends
_WIDTH = 7.0  # a slice's first bracket spans about so many standard deviations


class Shapes(NamedTuple):
    """The present state of the items that are drawn by slice sampling, and of the priors that they share.

    An item has success probabilities for no mastery and for full mastery, and a shape that places the others between
    these. A cell is a set of its latent groups that share one probability.
    """

    layout: np.ndarray  # (items, 6)
    state: np.ndarray  # (items, 7)
    priors: np.ndarray  # (6, 3)
    heights: np.ndarray  # each cell's share s of the item's attributes
    masks: np.ndarray  # each cell's attributes, as bits
    residuals: np.ndarray  # one for each cell, of which an additive item uses its first few
    bound: float
    monotone: bool


@inlined_step
def _sum_cells(work: np.ndarray, first: int, last: int, bound: float) -> float:
    """Return the binomial log-likelihood of the columns `first` to `last` of `work`, both included.

    Its rows hold right answers, wrong answers and success probabilities. The result is −inf if a probability is nearer
    than `bound` to 0 or 1.
    """
    summed, outside, row = splat(0, np.float64, 8), splat(0, np.float64, 8), work.shape[1]
    for cell in range(first, last + 1, 8):
        own = load8(_LANES, 0) < last + 1 - cell
        p = select(own, load8(work, 2 * row + cell), 0.5)
        outside += select((p < bound) | (p > 1 - bound), splat(1, np.float64, 8), 0.0)
        summed += select(own, load8(work, cell) * log64(p) + load8(work, row + cell) * log64(p * -1.0 + 1.0), 0.0)
    return total(select(outside > 0.0, -np.inf, summed))


@inlined_step
def _between(shapes: Shapes, work: np.ndarray, j: int, cell: int) -> float:
    """Return item j's success probability in a cell, a set of latent groups, that has only some of its attributes.

    It lies between the probabilities for no mastery and for full mastery. Its place there follows from the share of
    attributes mastered, the item's bend toward DINA or DINO, and the cell's residual.
    """
    guess, top = work[2, shapes.layout[j, FIRST_CELL]], work[2, shapes.layout[j, LAST_CELL]]
    rise = shapes.priors[RESIDUALS, LEVEL] * (shapes.heights[cell] - 0.5)
    latent = 0.5 + rise + shapes.state[j, BEND] + shapes.residuals[cell]
    share = min(max(latent, 0.0), 1.0)
    return (top if share == 1 else guess + (top - guess) * share) + (latent - share) * _OVERSHOOT * (
        not shapes.monotone
    )


@inlined_step
def _is_in_order(order: Order, work: np.ndarray, cell: int, sides: int) -> bool:
    """Return whether the success probability work[2, cell] is at least those that monotonicity puts below it.

    With `sides` = 2 it must also be at most those that belong above it.
    """
    ordered = True
    for e in range(order.first[2 * cell], order.first[2 * cell + sides]):
        gap = work[2, cell] - work[2, order.neighbours[e]]
        ordered &= (gap if e < order.first[2 * cell + 1] else -gap) >= 0
    return ordered


@inlined_step
def _loglik(shapes: Shapes, order: Order, work: np.ndarray, j: int, checking: bool) -> float:
    """Compute item j's success probabilities from its parameters into work[2], and return its log-likelihood.

    The result is −inf if they are not allowed. `checking` asks for a test of monotonicity among the partial masters,
    which is needless if only the lowest or highest probability has moved.
    """
    first, last, link = shapes.layout[j, FIRST_CELL], shapes.layout[j, LAST_CELL], shapes.layout[j, LINK]
    guess, top = 1 / (1 + np.exp(-shapes.state[j, GUESS])), 1 / (1 + np.exp(-shapes.state[j, TOP]))
    if shapes.monotone and top < guess:
        return -np.inf
    work[2, first], work[2, last] = guess, top
    if link == FREE_CELLS:
        for cell in range(first + 1, last):
            work[2, cell] = _between(shapes, work, j, cell)
            if checking and not _is_in_order(order, work, cell, 1):
                return -np.inf
        return _sum_cells(work, first, last, shapes.bound)
    low, n = apply_link(link, guess), shapes.layout[j, N_ATTRIBUTES]
    span = apply_link(link, top) - low
    for cell in range(first + 1, last):
        residual = 0.0
        for k in range(n):
            residual += shapes.residuals[first + k] * (shapes.masks[cell] >> k & 1)
            if shapes.monotone and shapes.residuals[first + k] < -1 / n:
                return -np.inf
        linked = low + span * shapes.heights[cell] + residual * (span if shapes.monotone else 1.0)
        work[2, cell] = invert_link(link, linked)
    return _sum_cells(work, first, last, shapes.bound)


@inlined_step
def _shift(shapes: Shapes, j: int, move: int, by: float) -> None:
    """Add `by` to the parameter of item j that has the number `move`.

    The first three are the logits of success with no and with full mastery, and the bend toward DINA or DINO. A later
    one is a residual. For an additive item, the amount is taken from the next attribute's residual.
    """
    first, n = shapes.layout[j, FIRST_CELL], shapes.layout[j, N_ATTRIBUTES]
    if move <= BEND:
        shapes.state[j, move] += by
    elif shapes.layout[j, LINK] == FREE_CELLS:
        shapes.residuals[first + move - BEND] += by
    else:
        shapes.residuals[first + move - BEND - 1] += by
        shapes.residuals[first + (move - BEND) % n] -= by


@inlined_step
def _log_density(shapes: Shapes, order: Order, work: np.ndarray, j: int, move: int) -> float:
    """Return the log posterior of item j's parameters, without terms that do not depend on parameter number `move`."""
    state, priors, first = shapes.state, shapes.priors, shapes.layout[j, FIRST_CELL]
    if move > BEND and shapes.layout[j, LINK] == FREE_CELLS:
        cell = first + move - BEND
        p = work[2, cell] = _between(shapes, work, j, cell)
        if not (shapes.bound <= p <= 1 - shapes.bound and _is_in_order(order, work, cell, 2)):
            return -np.inf
        density = -(shapes.residuals[cell] ** 2) / state[j, RESIDUAL_VARIANCE] / 2
        if work[0, cell] + work[1, cell] > 0:
            density += work[0, cell] * np.log(p) + work[1, cell] * np.log(1 - p)
        return density
    loglik = _loglik(shapes, order, work, j, move == BEND)
    if move == BEND:
        kind = FIRST_KIND + int(state[j, KIND])
        return loglik - (state[j, BEND] - priors[kind, LEVEL]) ** 2 / priors[kind, VARIANCE] / 2
    if move > BEND:
        return loglik
    if not shapes.layout[j, LEARNT]:  # uniform on the probability
        return loglik + state[j, move] - 2 * np.log1p(np.exp(state[j, move]))
    easiness = (state[j, TOP] + state[j, GUESS]) / 2 - priors[EASINESS, LEVEL]
    discrimination = (state[j, TOP] - state[j, GUESS]) / 2 - priors[DISCRIMINATION, LEVEL]
    squares = easiness**2 * state[j, EASINESS_PRECISION] + discrimination**2 * state[j, DISCRIMINATION_PRECISION]
    return loglik - squares / 2


@inlined_step
def _precision(shapes: Shapes, work: np.ndarray, j: int, move: int) -> float:
    """Guess the conditional posterior precision of item j's parameter number `move`, to size a slice sampler's step.

    The guess does not use that parameter's present value.
    """
    first, last = shapes.layout[j, FIRST_CELL], shapes.layout[j, LAST_CELL]
    if move < BEND:
        cell = first if move == GUESS else last
        prior = (shapes.state[j, EASINESS_PRECISION] + shapes.state[j, DISCRIMINATION_PRECISION]) / 4
        return (work[0, cell] + 1) * (work[1, cell] + 1) / (work[0, cell] + work[1, cell] + 2) + prior
    if move > BEND and shapes.layout[j, LINK] == FREE_CELLS:
        cell = first + move - BEND
        answers, prior = work[0, cell] + work[1, cell], 1 / shapes.state[j, RESIDUAL_VARIANCE]
    else:
        answers, prior = 0.0, 10.0
        for cell in range(first + 1, last):
            answers += work[0, cell] + work[1, cell]
    return 4 * answers * (work[2, last] - work[2, first]) ** 2 + prior


@inlined_step
def _jump(shapes: Shapes, order: Order, work: np.ndarray, j: int, random: Any) -> Any:
    """Make a Metropolis step that proposes item j's bend toward DINA or DINO afresh from its mixture prior.

    Short steps would seldom get from an item between these models to either of them.
    """
    old_kind, old_bend = shapes.state[j, KIND], shapes.state[j, BEND]
    before = _sum_cells(work, shapes.layout[j, FIRST_CELL], shapes.layout[j, LAST_CELL], shapes.bound)
    chance, random = uniform(random)
    kind = FIRST_KIND
    while kind < FIRST_KIND + N_KINDS - 1 and chance > shapes.priors[kind, SHARE]:
        chance, kind = chance - shapes.priors[kind, SHARE], kind + 1
    z, random = normal(random)
    shapes.state[j, KIND] = kind - FIRST_KIND
    shapes.state[j, BEND] = shapes.priors[kind, LEVEL] + z * np.sqrt(shapes.priors[kind, VARIANCE])
    chance, random = uniform(random)
    if not np.log(chance) < _loglik(shapes, order, work, j, True) - before:
        shapes.state[j, KIND], shapes.state[j, BEND] = old_kind, old_bend
        for cell in range(shapes.layout[j, FIRST_CELL] + 1, shapes.layout[j, LAST_CELL]):
            work[2, cell] = _between(shapes, work, j, cell)
    return random


@inlined_step
def _slice(shapes: Shapes, order: Order, work: np.ndarray, j: int, move: int, density: float, random: Any) -> Any:
    """Draw item j's parameter number `move` by slice sampling. Return the new log density and the random state.

    `density` is the log density at the present parameters, or NaN if the caller does not know it.
    """
    width = _WIDTH / np.sqrt(_precision(shapes, work, j, move))
    share, random = uniform(random)
    depth, random = uniform(random)
    low, high, at, level = -width * share, width * (1 - share), 0.0, density + np.log(depth)
    is_known = not np.isnan(density)
    while True:
        if is_known:
            share, random = uniform(random)
            to = low + share * (high - low) if high - low > 1e-9 else 0.0
            _shift(shapes, j, move, to - at)
            at = to
        density = _log_density(shapes, order, work, j, move)
        if not is_known:
            level, is_known = density + np.log(depth), True
        elif density > level or at == 0:
            return density, random
        else:
            low, high = (at, high) if at < 0 else (low, at)


@kernel
def draw_shapes(shapes: Shapes, order: Order, work: np.ndarray, out: np.ndarray, key: int) -> None:
    """Draw each parameter of the items marked in `shapes` by slice sampling, and write all probabilities into `out`.

    The rows of `work` hold the right answers, the wrong answers and the value of each distinct success probability. It
    needs 8 spare columns, since SIMD vectors read past the last one.
    """
    random = mix(key, 0)
    for j in range(len(shapes.layout)):
        if not shapes.layout[j, DRAWN]:
            continue
        middle = shapes.layout[j, LAST_CELL] - shapes.layout[j, FIRST_CELL] - 1
        is_free, density = shapes.layout[j, LINK] == FREE_CELLS, np.nan
        n_moves = BEND + (middle > 0) + (middle if is_free else shapes.layout[j, N_ATTRIBUTES])
        for turn in range(n_moves * (1 + order.both_ways)):
            move = min(turn, 2 * n_moves - 1 - turn)
            if move == BEND:
                chance, random = uniform(random)
                if is_free and chance < 0.5:
                    random = _jump(shapes, order, work, j, random)
                if not is_free or chance < 0.5:
                    continue
            is_shared = turn == TOP and shapes.layout[j, LEARNT]  # both ends have one density
            density, random = _slice(shapes, order, work, j, move, density if is_shared else np.nan, random)
    for g in range(len(order.cell_of)):
        out[g] = work[2, order.cell_of[g]]
