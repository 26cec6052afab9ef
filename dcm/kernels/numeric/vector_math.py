"""Take logarithms and exponentials of vectors, to the precision of their type.

log x = e log 2 + 2 (z + z³/3 + z⁵/5 + ...)      where x = m 2^e with m near 1, and z = (m − 1) / (m + 1)
exp x = 2^n (1 + r + r²/2 + ... + r⁶/720)        where n = round(x / log 2), and r = x − n log 2
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import inlined_step
from dcm.kernels.numeric.simd import convert, fma, select, view

LN2 = 0.6931471805599453


@inlined_step
def log64(x: Any) -> Any:
    """Return the logarithm of each element of a float64 SIMD vector. They must be positive and not subnormal."""
    bits = view(x, np.uint64) + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)
    exponent = view((bits >> 52) | 0x4330000000000000, np.float64) - (2.0**52 + 1023)
    m = view((bits & 0x000FFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD, np.float64)
    z = (m - 1.0) / (m + 1.0)
    square = z * z
    series = fma(fma(fma(square * (2 / 21) + 2 / 19, square, 2 / 17), square, 2 / 15), square, 2 / 13)
    series = fma(fma(fma(series, square, 2 / 11), square, 2 / 9), square, 2 / 7)
    series = fma(fma(fma(series, square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(exponent, LN2, series * z)


@inlined_step
def log32(x: Any) -> Any:
    """Return the logarithm of each element of a float32 SIMD vector. They must be positive and not subnormal."""
    bits = view(x, np.uint32) + (0x3F800000 - 0x3F3504F3)
    exponent = convert(bits >> 23, np.float32) - 127.0
    m = view((bits & 0x007FFFFF) + 0x3F3504F3, np.float32)
    z = (m - 1.0) / (m + 1.0)
    square = z * z
    return fma(exponent, LN2, fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2.0) * z)


@inlined_step
def exp32(x: Any) -> Any:
    """Return the exponential of a float32 SIMD vector, held within [e^-60, e^60] so that products stay finite."""
    x = select(x > 60.0, 60.0, select(x < -60.0, -60.0, x))
    shifted = fma(x, 1 / LN2, 1.5 * 2**23)  # the low bits now hold round(x / ln 2)
    rest = fma(shifted - 1.5 * 2**23, -LN2, x)
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    series = fma(fma(fma(series, rest, 1 / 2), rest, 1.0), rest, 1.0)
    return view(view(series, np.uint32) + (view(shifted, np.uint32) << 23), np.float32)
