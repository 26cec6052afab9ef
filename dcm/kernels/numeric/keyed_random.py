"""Draw random numbers from a key, so that a draw depends neither on threads nor on the order of the work.

`mix(key, part)` gives each part of the work a stream of its own. A scalar function takes the stream's state, and
returns a variate together with the next state. The stream is SplitMix64 (Steele, Lea and Flood, 2014):

    state ← state + 0x9E3779B97F4A7C15 (mod 2^64),    uniform = (top 52 bits of hash(state) + 1/2) / 2^52

Vectors of variates instead hash a key together with a counter.
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import inlined_step, step
from dcm.kernels.numeric.simd import convert, fma, load16

_LANE_COUNTERS = np.arange(16, dtype=np.uint32) * np.uint32(0x9E3779B9)


@inlined_step
def mix(key: Any, part: Any) -> Any:
    """Hash a random key with the number `part` into a new key, which seeds a random stream of its own."""
    z = np.uint64(key) + np.uint64(part) * np.uint64(0xD1342543DE82EF95)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined_step
def uniform(state: Any) -> Any:
    """Return a uniform variate in (0, 1), and the stream's next state."""
    state += np.uint64(0x9E3779B97F4A7C15)
    return (np.int64(mix(state, 0) >> np.uint64(12)) + 0.5) * 2.0**-52, state


@inlined_step
def normal(state: Any) -> Any:
    """Return a standard normal variate, by Box and Muller's method, and the stream's next state."""
    radius, state = uniform(state)
    angle, state = uniform(state)
    return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle), state


@inlined_step
def uniforms(key: Any, counter: int) -> Any:
    """Return 16 uniform float32 variates in (0, 1), by hashing `key` with each of 16 integers from `counter` on."""
    x = load16(_LANE_COUNTERS, 0) + (np.uint64(counter) * np.uint64(0x9E3779B9) + key)
    x = (x ^ (x >> 16)) * 0x21F0AAAD ^ (key >> np.uint64(32))
    x = (x ^ (x >> 15)) * 0x735A2D97
    return fma(convert((x ^ (x >> 15)) >> 9, np.float32), 2.0**-23, 2.0**-24)


@inlined_step
def _tail(a: float, b: float, mode: float, point: float, end: float) -> Any:
    """Build one side of the envelope for rejection sampling from a Beta density, from its mode toward `end`.

    The log of the envelope is flat up to a corner, and then follows the tangent at `point`. The results are the corner,
    the tangent's slope, and the mass beyond the corner as a share of an endless tail's.
    """
    if (end - point) * (point - mode) <= 0:
        return end, 1.0, 0.0
    slope = a / point - b / (1 - point)
    corner = point - (a * np.log(point / mode) + b * np.log((1 - point) / (1 - mode))) / slope
    return corner, slope, 1 - np.exp(slope * (end - corner))


@inlined_step
def truncated_beta(successes: float, failures: float, low: float, high: float, state: Any) -> Any:
    """Draw from Beta(1 + successes, 1 + failures) restricted to [low, high], and return the stream's next state too.

    The draw is exact however far in a tail the interval lies. It is made by rejection: the density is log-concave, so
    it lies below its highest value and below its tangents.
    """
    if high - low < 1e-14:
        return low, state
    a, b = successes, failures
    if a + b < 1e-9:
        share, state = uniform(state)
        return low + share * (high - low), state
    mode = min(max(a / (a + b), low), high)
    width = 1.4 / np.sqrt((a / mode - b / (1 - mode)) ** 2 + a / mode**2 + b / (1 - mode) ** 2)
    left, left_slope, left_share = _tail(a, b, mode, mode - width, low)
    right, right_slope, right_share = _tail(a, b, mode, mode + width, high)
    left_mass, right_mass = left_share / abs(left_slope), right_share / abs(right_slope)
    while True:
        place, state = uniform(state)
        place = place * (left_mass + right - left + right_mass) - left_mass
        x, log_envelope = left + place, 0.0
        if place < 0:
            log_envelope = np.log(1 + place * left_slope)
            x = left + log_envelope / left_slope
        elif x > right:
            log_envelope = np.log(1 + (x - right) * right_slope)
            x = right + log_envelope / right_slope
        height, state = uniform(state)
        if low <= x <= high and np.log(height) + log_envelope <= a * np.log(x / mode) + b * np.log(
            (1 - x) / (1 - mode)
        ):
            return x, state


@step
def gamma(shape: float, state: Any) -> Any:
    """Return a Gamma(shape, 1) variate, by Marsaglia and Tsang's (2000) method, and the stream's next state."""
    factor = 1.0
    if shape < 1:
        share, state = uniform(state)
        factor, shape = share ** (1 / shape), shape + 1
    d = shape - 1 / 3
    while True:
        z, state = normal(state)
        height, state = uniform(state)
        cube = (1 + z / np.sqrt(9 * d)) ** 3
        if cube > 0 and (height < 1 - 0.0331 * z**4 or np.log(height) < z * z / 2 + d * (1 - cube + np.log(cube))):
            return factor * d * cube, state
