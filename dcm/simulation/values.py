"""Settings that are one number, one number per item or attribute, or a range to draw from."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError, WrapValidator, model_validator


class Range(BaseModel):
    """A uniform distribution, written `{low: 0.1, high: 0.3}`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    low: FiniteFloat
    high: FiniteFloat

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


def _one_message(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            f"{value!r} is not a number, a list of numbers or a range {{low: a, high: b}}, a ≤ b"
        ) from None


Values = Annotated[FiniteFloat | Range | tuple[FiniteFloat, ...], WrapValidator(_one_message)]


def draw_values(values: Values, size: int, rng: np.random.Generator) -> np.ndarray:
    """One number for each of `size` items or attributes."""
    if isinstance(values, Range):
        return rng.uniform(values.low, values.high, size)
    return np.full(size, values, dtype=np.float64)


def limits(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value that each item or attribute can get."""
    if isinstance(values, Range):
        return np.asarray(values.low), np.asarray(values.high)
    return np.asarray(values), np.asarray(values)
