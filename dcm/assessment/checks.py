"""These functions check the numbers that are given to the calls of this package."""

from numbers import Integral, Real
from typing import Any

from dcm.errors import InputError


def whole_number(option: str, value: Any, lowest: int = 1) -> int:
    """Give back a whole number of at least `lowest`. Any other value is refused."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < lowest:
        raise InputError(f"{option} must be a whole number of at least {lowest}, not {value!r}.")
    return int(value)


def real_number(option: str, value: Any) -> float:
    """Give back a number as a float. Any other value is refused."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{option} must be a number, not {value!r}.")
    return float(value)
