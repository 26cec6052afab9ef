"""This module checks and stores the arrays that a user's generator or estimator returns under names of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from dcm.errors import InputError

# `content` holds the array's bytes in row order, and `dtype` is NumPy's name for their type, such as "<f8".
NAMED_ARRAYS = pa.list_(
    pa.struct(
        [("name", pa.string()), ("dtype", pa.string()), ("shape", pa.list_(pa.int64())), ("content", pa.large_binary())]
    )
)


def checked_arrays(given: Any, what: str, numbers_only: bool) -> dict[str, np.ndarray]:
    """Return a user's dict as arrays. With `numbers_only` they become floats, and otherwise they keep their types.

    `what` names the dict in messages, as in "The generator's truth".
    """
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
        raise InputError(f"{what} must be a dict of arrays by their names, not {given!r:.60}.")
    arrays = {}
    for name, value in given.items():
        try:
            if np.ma.isMaskedArray(value):
                value = np.ma.filled(value.astype(float), np.nan)
            array = np.asarray(value, dtype=float if numbers_only else None)
            if array.dtype.hasobject:
                array = array.astype(str if all(isinstance(each, str) for each in array.flat) else float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what}[{name!r}] is not an array of numbers: {error}") from None
        arrays[name] = array
    return arrays


def packed_arrays(arrays: Mapping[str, np.ndarray]) -> list[dict[str, Any]] | None:
    """Convert named arrays into a value for one Parquet column, which has each array's name, type, shape and bytes."""
    return [
        {"name": name, "dtype": array.dtype.str, "shape": list(array.shape), "content": array.tobytes()}
        for name, array in arrays.items()
    ] or None


def unpacked_arrays(stored: list[dict[str, Any]] | None) -> dict[str, np.ndarray]:
    """Rebuild a dict of writable arrays from a stored list of their names, types, shapes and bytes."""
    return {
        each["name"]: np.frombuffer(bytearray(each["content"]), each["dtype"]).reshape(each["shape"])
        for each in stored or ()
    }
