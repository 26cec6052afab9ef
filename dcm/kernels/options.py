"""numba's options, in one place.

There is no fastmath. Sums run in the order written and fused operations are explicit, so that estimates
do not depend on the CPU's vector width.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from dcm.kernels.cache import KernelCache

_compile: Any = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """A compiled function that Python calls. It is cached on disk."""
    return _cached(_compile()(function))


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so needs no reference counts."""
    return _cached(_compile(_nrt=False)(function))


def step(function: Callable[..., Any]) -> Any:
    """A piece that only kernels call, and that allocates nothing."""
    return _compile(_nrt=False, no_cpython_wrapper=True)(function)


def inlined_step(function: Callable[..., Any]) -> Any:
    """A step that does so little that passing its arguments would show."""
    return _compile(_nrt=False, no_cpython_wrapper=True, forceinline=True)(function)


def _cached(dispatcher: Any) -> Any:
    dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher
