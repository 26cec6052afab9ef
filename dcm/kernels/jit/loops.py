"""Emit loops with running values for intrinsics, through numba's interface for extensions."""

from contextlib import AbstractContextManager
from typing import Any

from numba.core import cgutils


def running_value(builder: Any, start: Any) -> Any:
    """Emit a variable that a loop may load and store, and give its address. LLVM keeps it in a register."""
    return cgutils.alloca_once_value(builder, start)


def counting_loop(builder: Any, count: Any) -> AbstractContextManager[Any]:
    """Emit an LLVM loop around the code that a `with` block emits. Its `index` runs from 0 to `count` − 1."""
    return cgutils.for_range(builder, count)
