"""What our own lowering makes of a function, against Python running the same source."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dcm.kernels.jit.decorators import empty, kernel, step, zeros
from dcm.kernels.numeric.lookups import gather, lookup, lookup_or_zero
from dcm.kernels.numeric.simd import convert, load16, load32, store, store_where


@step
def _cell(table, row, column):
    return table[row, column], table[row][column] ** 3


@kernel
def walk(table, flags, start, stop, stride):
    summed, last = 0.0, -1
    for i in range(start, stop, stride):
        if flags[i]:
            later = i  # assigned once, and not on every path to its use
        for j in range(len(table)):
            value, cube = _cell(table, j, i)
            table[-j, -1] += value / 8
            summed += cube + value**2
        if flags[i]:
            last = later
        flags[i] = not flags[i]
    return summed, last


@settings(deadline=None, derandomize=True)
@given(st.integers(-5, 4), st.integers(-6, 5), st.sampled_from([-3, -1, 1, 2]), st.integers(0, 99))
def test_loops_and_indices_mean_what_they_do_in_python(start, stop, stride, seed):
    rng = np.random.default_rng(seed)
    ours = rng.normal(size=(3, 5)), rng.random(5) < 0.5
    theirs = [array.copy() for array in ours]
    assert walk(*ours, start, stop, stride) == pytest.approx(walk.py_func(*theirs, start, stop, stride))
    assert all(map(np.array_equal, ours, theirs))


@kernel
def use_scratch(n):
    cleared, other = zeros((n, 3), np.int64), empty(n, np.uint8)
    before = cleared[n - 1, 2]
    cleared[n - 1, 2], other[n - 1] = 7, 1
    return before, cleared[-1][2] + other[-1], cleared.ctypes.data % 64


def test_scratch_is_cleared_aligned_freed_and_refused():
    # Kept, these would take more addresses than a process has.
    assert {use_scratch(1 << 26) for _ in range(100_000)} == {(0, 8, 0)}
    with pytest.raises(MemoryError):
        use_scratch(1 << 55)


@kernel
def look_up(table, codes, out):
    entries, wide = load16(table, 0), convert(load16(codes, 0), np.uint32)
    store(out, 0, lookup_or_zero(entries, load32(codes, 0)))
    store(out, 32, lookup(entries, wide))
    store_where(wide < 16, out, 48, gather(table, 1, wide & 7))


def test_lookups_equal_indexing():
    rng = np.random.default_rng(0)
    for most in (16, 32, 300, 1 << 15):
        table, out = rng.normal(size=16).astype("f4"), np.ones(64, "f4")
        codes = np.where(rng.random(32) < 0.6, rng.integers(16, size=32), rng.integers(most, size=32)).astype("u2")
        look_up(table, codes, out)
        found, first = table[codes & 15], codes[:16]
        assert np.array_equal(
            out, [*found * (codes < 16), *found[:16], *np.where(first < 16, table[1 + (first & 7)], 1)]
        )


def test_lookups_are_the_same_without_vector_instructions():
    code = "import test_compiler; test_compiler.test_lookups_equal_indexing()"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, check=True)
