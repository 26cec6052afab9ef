"""Draw items as two ends and a shape between them, by slice sampling (Neal, 2003).

The ends are the logits of `guess` and of `top`, the chance of success with none of an item's attributes and with all.
A cell between them, whose groups hold a share s of the attributes, has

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
    """The present state of all items that are drawn by their shapes, and of the priors that they share."""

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
    """Return the log-likelihood of the cells first to last, or −inf if a probability is out of bounds."""
    summed, outside, row = splat(0, np.float64, 8), splat(0, np.float64, 8), work.shape[1]
    for cell in range(first, last + 1, 8):
        own = load8(_LANES, 0) < last + 1 - cell
        p = select(own, load8(work, 2 * row + cell), 0.5)
        outside += select((p < bound) | (p > 1 - bound), splat(1, np.float64, 8), 0.0)
        summed += select(own, load8(work, cell) * log64(p) + load8(work, row + cell) * log64(p * -1.0 + 1.0), 0.0)
    return total(select(outside > 0.0, -np.inf, summed))


@inlined_step
def _between(shapes: Shapes, work: np.ndarray, j: int, cell: int) -> float:
    """Return the success probability of a cell between item j's ends, by the formula at the top of this module."""
    guess, top = work[2, shapes.layout[j, FIRST_CELL]], work[2, shapes.layout[j, LAST_CELL]]
    rise = shapes.priors[RESIDUALS, LEVEL] * (shapes.heights[cell] - 0.5)
    latent = 0.5 + rise + shapes.state[j, BEND] + shapes.residuals[cell]
    share = min(max(latent, 0.0), 1.0)
    return (top if share == 1 else guess + (top - guess) * share) + (latent - share) * _OVERSHOOT * (
        not shapes.monotone
    )


@inlined_step
def _is_in_order(order: Order, work: np.ndarray, cell: int, sides: int) -> bool:
    """Return whether a cell lies above its lower neighbours, and with `sides` = 2 also below its upper ones."""
    ordered = True
    for e in range(order.first[2 * cell], order.first[2 * cell + sides]):
        gap = work[2, cell] - work[2, order.neighbours[e]]
        ordered &= (gap if e < order.first[2 * cell + 1] else -gap) >= 0
    return ordered


@inlined_step
def _loglik(shapes: Shapes, order: Order, work: np.ndarray, j: int, checking: bool) -> float:
    """Set all of item j's probabilities from its state, and return its log-likelihood, or −inf if they are not allowed.

    `checking` asks for a test of the cells' order. A move of the two ends cannot upset that order, and needs none.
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
    """Change one value of item j's state by an amount.

    The moves up to BEND change the value of that name. A later move changes one cell's residual, or for an additive
    item shifts a residual from one attribute to the next.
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
    """Return the log posterior of item j's state, apart from terms that this move cannot change."""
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
    """Guess the precision of a move's conditional distribution, without looking at the value that moves."""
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
    """Propose a new kind and bend from their prior, since DINA and DINO lie too far from the middle for short moves."""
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
    """Make one move of item j by slice sampling. Return the new state's log density, and the random stream's state.

    `density` is the log density of the present state, or NaN if the caller does not know it.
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
    """Move every value of every shaped item once, and write all success probabilities into `out`.

    `work` is as `item_draws.draw_items` leaves it, with 8 spare columns, since vectors read past the last cell.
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
