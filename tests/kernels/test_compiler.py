"""What the compiler makes of a function. CI runs this file under the short cut and under plain numba."""

import inspect
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dcm.kernels.jit.decorators import empty, inlined_step, kernel, step, zeros
from dcm.kernels.jit.settings import CHECKS_BOUNDS, SHORTCUT_IS_ALLOWED, TESTED_WITH_SHORTCUT, compiler_fingerprint
from dcm.kernels.numeric.lookups import gather, lookup, lookup_or_zero
from dcm.kernels.numeric.simd import convert, load16, load32, splat, store, store_where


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


@pytest.mark.skipif(not SHORTCUT_IS_ALLOWED, reason="plain numba takes its work space from NumPy")
def test_scratch_is_cleared_aligned_freed_and_refused():
    # Kept, these would take more addresses than a process has.
    assert {use_scratch(1 << 26) for _ in range(100_000)} == {(0, 8, 0)}
    with pytest.raises(MemoryError):
        use_scratch(1 << 55)


@step
def _checked(value):
    if value < 0:
        raise ValueError("negative")
    return value


@inlined_step
def _doubled(value):
    return 2 * _checked(value)


@kernel
def doubled(value, n):
    space = empty(n, np.float64)
    space[0] = _doubled(value)
    return space[0], space.ctypes.data  # the address keeps LLVM from removing the allocation


@kernel
def doubled_by_another_kernel(value, n):
    return doubled(value, n)


def test_an_error_in_a_step_reaches_python_and_frees_the_work_space():
    assert doubled_by_another_kernel(1.5, 1)[0] == 3
    for _ in range(100_000 if SHORTCUT_IS_ALLOWED else 1):  # kept, these would take more addresses than a process has
        try:
            doubled_by_another_kernel(-1.0, 1 << 28 if SHORTCUT_IS_ALLOWED else 1)
        except ValueError as error:
            assert str(error) == "negative"
        else:
            pytest.fail("The error was lost.")


@kernel
def reach(values, element, vector, gathered):
    store(values, 0, load16(values, vector) + gather(values, gathered, splat(1, np.uint32, 16)) + values[element])


@pytest.mark.skipif(not CHECKS_BOUNDS, reason="needs NUMBA_BOUNDSCHECK=1")
@pytest.mark.parametrize("places", [(20, 0, 0), (0, 5, 0), (0, -1, 0), (0, 0, 19)])
def test_bounds_checks_cover_elements_and_vectors(places):
    reach(np.zeros(20, "f4"), 19, 4, 18)
    with pytest.raises(IndexError):
        reach(np.zeros(20, "f4"), *places)


@pytest.mark.parametrize(
    ("variables", "version", "is_allowed"),
    [
        ({}, "0.68.1", True),
        ({}, "0.68.2", False),
        ({"NUMBA_BOUNDSCHECK": "1"}, "0.68.1", False),
        ({"DCM_PLAIN_NUMBA": "1"}, "0.68.1", False),
    ],
)
def test_the_short_cut_runs_only_behind_its_gate(monkeypatch, variables, version, is_allowed):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(numba, "__version__", version)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", None)
    assert runpy.run_path(inspect.getfile(compiler_fingerprint))["SHORTCUT_IS_ALLOWED"] == is_allowed


FITS = """
import dcm
data = dcm.simulate("k3", n=200, missing=0.1, seed=1)
short = {"burn_in": 20, "kept": 20}
for options in (
    {"method": "em"},
    {"method": "mh", "attributes": "saturated", **short},
    {"method": "bayes", **short},
    {"method": "bayes", "model": "acdm", "attributes": "combined", **short},
):
    fit = dcm.fit(data.responses, data.q, **options)
    print(fit.solution.parameters.flat().tolist(), fit.mastery().to_numpy().tolist())
"""


@pytest.mark.skipif(SHORTCUT_IS_ALLOWED, reason="plain numba compiles slowly, so its own run compares the two")
def test_plain_numba_and_the_short_cut_give_identical_estimates():
    if numba.__version__ not in TESTED_WITH_SHORTCUT:
        pytest.skip("the short cut does not run on this version")
    usual = {name: value for name, value in os.environ.items() if name not in ("NUMBA_BOUNDSCHECK", "DCM_PLAIN_NUMBA")}
    plain, shortcut = (subprocess.check_output([sys.executable, "-c", FITS], env=env) for env in (os.environ, usual))
    assert plain == shortcut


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
