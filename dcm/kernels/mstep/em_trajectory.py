"""Steer EM between its steps: test the stopping rules, and extrapolate by SQUAREM (Varadhan and Roland, 2008).

θ is eta followed by the attribute parameters. From three successive iterates θ₀, θ₁ and θ₂, their scheme 3 takes

    r = θ₁ − θ₀,    v = θ₂ − 2θ₁ + θ₀,    s = ‖r‖ / ‖v‖,    θ′ = θ₀ + 2 s r + s² v

The caller evaluates the point theta[POINT], writes its M-step into theta[MAPPED], and calls `advance`, which chooses
the next point. θ′ need only hold probabilities: the EM step from it satisfies every constraint, and is accepted only if
its objective is no lower than that of theta[CURRENT], the last accepted point.
"""

from typing import NamedTuple

import numpy as np

from dcm.kernels.estep.expectation import expect
from dcm.kernels.estep.memory_layout import Encoding
from dcm.kernels.jit.decorators import kernel, step
from dcm.kernels.mstep.closed_form import Pools, maximise_pools, normalise

POINT, MAPPED, CURRENT, FALLBACK = range(4)
PHASE, E_STEPS, LOGLIK, OBJECTIVE, LONGEST_STEP, CHANGES = range(6)
CHANGE_NAMES = ("dp", "ip", "ll", "rl")
_TRIAL, _CHECK, _PLAIN = range(3)  # the point is extrapolated or a start; follows such a one; follows θ[CURRENT]
_KEEP = 0.05  # an extrapolation leaves at least this share of the distance to 0 or 1


class Trajectory(NamedTuple):
    """The state of one run of EM, which the kernels change in place."""

    theta: np.ndarray  # (4, P) the rows POINT, MAPPED, CURRENT and FALLBACK
    state: np.ndarray  # indexed by PHASE and the rest, then the last plain iteration's changes
    counts: np.ndarray  # as expectation.expect fills them
    reals: np.ndarray  # work space
    integers: np.ndarray
    n_classes: int  # 0 where the attribute parameters are not class probabilities
    accelerate: bool


@step
def _to_effects(values: np.ndarray) -> None:
    """Turn the values of one item's latent groups, in place, into an intercept, main effects and interactions."""
    bit = 1
    while bit < len(values):
        for h in range(len(values)):
            if h & bit:
                values[h] -= values[h ^ bit]
        bit *= 2


@kernel
def count_extreme(offsets: np.ndarray, eta: np.ndarray) -> int:
    """Count the items' intercepts, main effects and interactions that exceed 1 in size. This overwrites eta."""
    for j in range(len(offsets) - 1):
        _to_effects(eta[offsets[j] : offsets[j + 1]])
    extreme = 0
    for effect in eta:
        extreme += abs(effect) > 1
    return extreme


@step
def _copy(theta: np.ndarray, source: int, target: int) -> None:
    for i in range(theta.shape[1]):
        theta[target, i] = theta[source, i]


@step
def _measure_changes(run: Trajectory, offsets: np.ndarray, loglik: float) -> None:
    """Store in `run.state` four measures of how far EM has moved since the parameters that it last accepted.

    They are the largest change of an item's effect or an attribute parameter, the largest of a success probability or
    an attribute parameter, the change of the log-likelihood, and that change relative to the log-likelihood.
    """
    theta, effects, probabilities, attributes = run.theta, 0.0, 0.0, 0.0
    for j in range(len(offsets) - 1):
        change = run.reals[: offsets[j + 1] - offsets[j]]
        for h in range(len(change)):
            change[h] = theta[POINT, offsets[j] + h] - theta[CURRENT, offsets[j] + h]
            probabilities = max(probabilities, abs(change[h]))
        _to_effects(change)
        for h in range(len(change)):
            effects = max(effects, abs(change[h]))
    for i in range(np.uint64(offsets[-1]), np.uint64(theta.shape[1])):
        attributes = max(attributes, abs(theta[POINT, i] - theta[CURRENT, i]))
    gain = abs(loglik - run.state[LOGLIK])
    run.state[CHANGES], run.state[CHANGES + 1] = max(effects, attributes), max(probabilities, attributes)
    run.state[CHANGES + 2], run.state[CHANGES + 3] = gain, gain / max(abs(loglik), 1e-300)


@step
def _extrapolate(run: Trajectory, n_eta: int) -> bool:
    """Extrapolate from EM's last three iterates by SQUAREM, and return whether the result is worth trying.

    The iterates are the rows CURRENT, POINT and MAPPED of `run.theta`, and the result goes into its row FALLBACK.
    """
    theta, speed, bend = run.theta, 0.0, 0.0
    for i in range(theta.shape[1]):
        first = theta[POINT, i] - theta[CURRENT, i]
        second = theta[MAPPED, i] - theta[POINT, i] - first
        speed, bend = speed + first * first, bend + second * second
    length = np.sqrt(speed / bend)
    if length >= run.state[LONGEST_STEP]:
        length = run.state[LONGEST_STEP]
        run.state[LONGEST_STEP] *= 4
    if not length > 1.05:
        return False
    for i in range(theta.shape[1]):
        first, last = theta[POINT, i] - theta[CURRENT, i], theta[MAPPED, i]
        far = theta[CURRENT, i] + length * (2 * first + length * (last - theta[POINT, i] - first))
        if i < n_eta or run.n_classes:
            far = min(max(far, _KEEP * last), 1 - _KEEP * (1 - last))
        theta[FALLBACK, i] = far
    if run.n_classes:
        normalise(theta[FALLBACK, n_eta:], theta[FALLBACK, n_eta:], run.n_classes)
    return True


@kernel
def advance(run: Trajectory, offsets: np.ndarray, loglik: float, objective: float, limits: np.ndarray) -> bool:
    """Choose the parameters for EM's next E-step, and return whether a stopping rule is met.

    `loglik` and `objective` belong to the parameters just evaluated. Each row of `limits` is a rule, with a limit for
    each measure of change in CHANGE_NAMES. It is met if all changes are below their limits.
    """
    theta, state = run.theta, run.state
    state[E_STEPS] += 1
    phase, met, extrapolated = state[PHASE], False, False
    if phase == _TRIAL:
        _copy(theta, MAPPED, POINT)
        state[PHASE] = _CHECK
        return False
    state[PHASE] = _PLAIN
    if phase == _CHECK and not objective >= state[OBJECTIVE] - 1e-15 * abs(objective):
        _copy(theta, FALLBACK, POINT)
        state[LONGEST_STEP] = max(state[LONGEST_STEP] / 4, 1.0)
        return False
    if phase == _PLAIN:
        _measure_changes(run, offsets, loglik)
        for rule in range(len(limits)):
            below = 0
            for i in range(4):
                below += state[CHANGES + i] < limits[rule, i]
            met |= below == 4
        extrapolated = run.accelerate and _extrapolate(run, offsets[-1])
    _copy(theta, POINT, CURRENT)
    state[LOGLIK], state[OBJECTIVE] = loglik, objective
    _copy(theta, FALLBACK if extrapolated else MAPPED, POINT)
    if extrapolated:
        _copy(theta, MAPPED, FALLBACK)
        state[PHASE] = _TRIAL
    return met


@kernel
def iterate(
    run: Trajectory,
    pools: Pools,
    plan: Encoding,
    memory: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    limits: np.ndarray,
    n_steps: int,
) -> bool:
    """Run up to `n_steps` whole EM iterations in compiled code, and return whether a stopping rule was met.

    This serves models whose M-steps have a closed form. At small sizes a loop in Python would be most of their cost.
    """
    n_eta, point, mapped = len(pools.pool_of), run.theta[POINT], run.theta[MAPPED]
    for _ in range(n_steps):
        loglik = expect(plan, memory, rows, weights, bounds, point[:n_eta], point[n_eta:], run.counts)
        log_prior = maximise_pools(pools, run.counts, point, mapped, run.reals, run.integers)
        normalise(run.counts[2 * n_eta :], mapped[n_eta:], run.n_classes)
        if advance(run, pools.offsets, loglik, loglik + log_prior, limits):
            return True
    return False
