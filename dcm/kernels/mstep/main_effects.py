"""Make the exact M-step of items with main effects only: A-CDM, LLM and R-RUM.

    η = link⁻¹(Xβ),    maximise Σ r log η + (n − r) log(1 − η)    over the item's latent groups

A row of X holds a 1 and the attributes of one latent group, which has r expected right answers among n. The sum is
concave in β under all three links, and the constraints are linear: bounds on Xβ, and β_k ≥ 0 for monotonicity. Newton's
method with an active set of constraints finds the maximum (Nocedal and Wright, 2006, section 16.5).
"""

import math

import numpy as np

from dcm.kernels.jit.decorators import empty, kernel, step

IDENTITY, LOGIT, LOG = range(3)
LINK_CODES = {"identity": IDENTITY, "logit": LOGIT, "log": LOG}

# These apply to the log-likelihood per answer.
_RIDGE = 1e-9  # keeps effects that no member informs at their previous values
_VISIBLE = 1e-12
_SETTLED = 1e-15  # the gain of a Newton step after which the next one is rounding error


@step
def apply_link(link: int, p: float) -> float:
    """Move a probability to the scale on which an item's effects add up."""
    if link == IDENTITY:
        return p
    return math.log(p if link == LOG else p / (1.0 - p))


@step
def invert_link(link: int, x: float) -> float:
    """Turn a sum of an item's effects back into a probability."""
    if link == IDENTITY:
        return x
    return math.exp(x) if link == LOG else 1.0 / (1.0 + math.exp(-x))


@step
def _dot(rows: np.ndarray, row: int, vector: np.ndarray, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += rows[row, i] * vector[i]
    return result


@step
def _solve(system: np.ndarray, size: int, solution: np.ndarray) -> None:
    """Solve a linear system by Gaussian elimination, in place. Column `size` holds the right-hand side."""
    for i in range(size):
        pivot = i
        for row in range(i + 1, size):
            if abs(system[row, i]) > abs(system[pivot, i]):
                pivot = row
        for column in range(i, size + 1):
            system[i, column], system[pivot, column] = system[pivot, column], system[i, column]
        for row in range(i + 1, size):
            factor = system[row, i] / system[i, i]
            for column in range(i, size + 1):
                system[row, column] -= factor * system[i, column]
    for i in range(size - 1, -1, -1):
        rest = system[i, size]
        for column in range(i + 1, size):
            rest -= system[i, column] * solution[column]
        solution[i] = rest / system[i, i]


@step
def _clear(system: np.ndarray, size: int) -> None:
    for row in range(size):
        for column in range(size + 1):
            system[row, column] = 0.0


@step
def _add_group(system: np.ndarray, size: int, rows: np.ndarray, row: int, p: int, weight: float, target: float) -> None:
    """Add row `row` of the design `rows`, which has `p` columns of 0 and 1, to the normal equations `system`.

    The matrix gains the row's outer product times `weight`, and column `size` gains the row times `target`.
    """
    for a in range(p):
        if rows[row, a] != 0.0:
            system[a, size] += target
            for b in range(p):
                system[a, b] += weight * rows[row, b]


@step
def _remove_span(basis: np.ndarray, count: int, vector: np.ndarray, p: int) -> None:
    """Make `vector` orthogonal to the first rows of `basis`, so that rounding never moves it off a constraint."""
    for i in range(count):
        squared = 0.0
        for a in range(p):
            squared += basis[i, a] * basis[i, a]
        share = _dot(basis, i, vector, p) / squared
        for a in range(p):
            vector[a] -= share * basis[i, a]
        for later in range(i + 1, count):
            share = 0.0
            for a in range(p):
                share += basis[i, a] * basis[later, a] / squared
            for a in range(p):
                basis[later, a] -= share * basis[i, a]


@kernel
def maximise_additive(
    rows: np.ndarray,
    positions: np.ndarray,
    layout: np.ndarray,
    bound: float,
    right: np.ndarray,
    total: np.ndarray,
    eta: np.ndarray,
) -> None:
    """Make the M-step of items with main effects only, replacing their success probabilities in `eta`.

    The old `eta` is only a start, and may break the constraints. `rows` holds each item's design matrix, and then a
    unit row for each effect that must not be negative. `positions` gives the place in `eta` of each design row's latent
    group. `layout` (items, 5) gives an item's first row, the end of its design, the end of its rows, its number of
    coefficients, and its link function.
    """
    widest = rows.shape[1]
    system = empty((2 * widest, 2 * widest + 1), np.float64)
    basis = empty((widest, widest), np.float64)
    move = empty(2 * widest, np.float64)  # a Newton step, then the multipliers of the active constraints
    beta = empty(widest, np.float64)
    lower, upper, weights = empty(len(rows), np.float64), empty(len(rows), np.float64), empty(len(rows), np.float64)
    side = empty(len(rows), np.float64)  # +1 for a row held at its lower limit, -1 at its upper limit, else 0

    for item in range(len(layout)):
        first, groups_end, end = layout[item, 0], layout[item, 1], layout[item, 2]
        p, link = layout[item, 3], layout[item, 4]
        answers = 1e-300
        for row in range(first, groups_end):
            answers += total[positions[row]]

        # Where the likelihood has a pole at 0 or 1, the maximum keeps a distance of about half the group's share of
        # opposing answers. Limits at an eighth never bind there, and they keep the curvature moderate on the way.
        for row in range(first, end):
            side[row], lower[row], upper[row] = 0.0, 0.0, math.inf
        for row in range(first, groups_end):
            r = right[positions[row]] / answers
            w = total[positions[row]] / answers - r
            lower[row] = apply_link(link, max(bound, r / 8.0 if link == IDENTITY else 0.0))
            upper[row] = apply_link(link, 1.0 - max(bound, 0.0 if link == LOGIT else w / 8.0))

        # Start from the least-squares projection of eta, drawn toward a flat item until it is feasible.
        _clear(system, p)
        for row in range(first, groups_end):
            _add_group(
                system, p, rows, row, p, 1.0, apply_link(link, min(max(eta[positions[row]], bound), 1.0 - bound))
            )
        _solve(system, p, beta)
        for i in range(1, 1 + end - groups_end):
            beta[i] = max(beta[i], 0.0)
        middle, keep = apply_link(link, 0.5), 1.0
        for row in range(first, groups_end):
            x = _dot(rows, row, beta, p)
            if x < lower[row] or x > upper[row]:
                keep = min(keep, (min(max(x, lower[row]), upper[row]) - middle) / (x - middle))
        for i in range(p):
            beta[i] *= keep
        beta[0] += (1.0 - keep) * middle

        for _ in range(100 + 20 * p):
            size = p
            for row in range(first, end):
                size += side[row] != 0.0
            _clear(system, size)
            for row in range(first, groups_end):
                r = right[positions[row]] / answers
                w = total[positions[row]] / answers - r
                u = invert_link(link, _dot(rows, row, beta, p))
                v = 1.0 - u
                if link == IDENTITY:
                    slope, curvature = r / u - w / v, r / (u * u) + w / (v * v)
                elif link == LOGIT:
                    slope, curvature = r * v - w * u, (r + w) * u * v
                else:
                    slope, curvature = r - w * u / v, w * u / (v * v)
                weights[row] = max(curvature, 0.0) + _RIDGE
                _add_group(system, size, rows, row, p, weights[row], slope)
            for i in range(p):
                system[i, i] *= 1.0 + 1e-13  # beside a group near 0 or 1, the ridge is lost in rounding
            held = p
            for row in range(first, end):
                if side[row] != 0.0:
                    for i in range(p):
                        system[held, i] = system[i, held] = basis[held - p, i] = rows[row, i]
                    held += 1
            _solve(system, size, move)
            _remove_span(basis, size - p, move, p)

            # Go no further than the first constraint in the way.
            length, blocking, blocked_side, longest, promised = 1.0, -1, 0.0, 0.0, 0.0
            for i in range(p):
                longest = max(longest, abs(move[i]))
            for row in range(first, end if size < 2 * p else first):
                change = _dot(rows, row, move, p)
                if row < groups_end:
                    promised += weights[row] * change * change
                if abs(change) > 1e-13 * longest + 1e-16:
                    room = max(((lower[row] if change < 0.0 else upper[row]) - _dot(rows, row, beta, p)) / change, 0.0)
                    if room < length:
                        length, blocking, blocked_side = room, row, 1.0 if change < 0.0 else -1.0

            # Halve the step until it gains, unless it is too short for rounding to show that.
            while length * promised > _VISIBLE:
                gain = 0.0
                for row in range(first, groups_end):
                    x = _dot(rows, row, beta, p)
                    u = invert_link(link, x)
                    change = invert_link(link, x + length * _dot(rows, row, move, p)) - u
                    r = right[positions[row]]
                    gain += r * math.log1p(change / u) + (total[positions[row]] - r) * math.log1p(-change / (1.0 - u))
                if gain > 1e-4 * length * promised * answers:
                    break
                length, blocking = 0.5 * length, -1
            for i in range(p):
                beta[i] += length * move[i]

            if blocking >= 0:
                side[blocking] = blocked_side
            elif promised < _SETTLED:
                # The maximum on this face. Release the constraint that holds it back the most, if any does.
                released, pull, held = -1, 1e-12, p
                for row in range(first, end):
                    if side[row] != 0.0:
                        if side[row] * move[held] > pull:
                            released, pull = row, side[row] * move[held]
                        held += 1
                if released < 0:
                    break
                side[released] = 0.0

        for i in range(1, 1 + end - groups_end):
            beta[i] = max(beta[i], 0.0)
        for row in range(first, groups_end):
            eta[positions[row]] = min(max(invert_link(link, _dot(rows, row, beta, p)), bound), 1.0 - bound)
