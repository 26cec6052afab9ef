"""Bring the header and arrays of a saved fit from each released format to the next."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np

from dcm.estimators.registry import named


def _from_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Format 1 always held the persons, and every method had the options of all."""
    options, requested = header["options"], header.pop("requested")
    own = named(options["method"]).model_fields
    options["extend"] = requested["method"] == "auto"
    header["options"] = {name: value for name, value in options.items() if name in own and value is not None}
    header["automatic"] = [name for name in ("method", "attributes") if requested[name] == "auto"]
    header["groups"], header["known"] = header["responses"]["group_names"], {}
    header["n_persons"] = len(arrays["responses.answers"])
    if "responses.weights" in arrays:  # persons who bear on nothing had a share in the weights' scale
        header["solution"]["loglik"] = nan


MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, np.ndarray]], None]] = {1: _from_1}
