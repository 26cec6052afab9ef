"""This module defines the settings that are one number, a number for each item or attribute, or a distribution."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import scipy
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, WrapValidator, model_validator


class Range(BaseModel):
    """This is a uniform distribution, written `{low: 0.1, high: 0.3}`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    low: FiniteFloat
    high: FiniteFloat

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class Normal(BaseModel):
    """This is a normal distribution, written `{mean: 0, sd: 1}`. With `low` or `high` it is truncated there."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mean: FiniteFloat
    sd: Annotated[FiniteFloat, Field(gt=0)]
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None

    @property
    def ends(self) -> tuple[float, float]:
        """These are the least and the greatest value, which are infinite without truncation."""
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.ends[0] >= self.ends[1]:
            raise ValueError("low is not below high")
        return self


def _one_message(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            f"{value!r} is not a number, a list of numbers or a range {{low: a, high: b}}, a ≤ b, "
            "nor a normal distribution {mean: m, sd: s}, s > 0"
        ) from None


Values = Annotated[FiniteFloat | Range | Normal | tuple[FiniteFloat, ...], WrapValidator(_one_message)]


def is_distribution(value: Mapping[Any, Any]) -> bool:
    """Say whether a mapping in a study file describes a distribution, and so does not name the levels of a factor."""
    return value.keys() == Range.model_fields.keys() or {"mean", "sd"} <= value.keys() <= Normal.model_fields.keys()


def draw_values(values: Values, size: int, rng: np.random.Generator) -> np.ndarray:
    """Give one number for each of `size` items or attributes. Only a distribution takes random numbers."""
    if isinstance(values, Range):
        return rng.uniform(values.low, values.high, size)
    if isinstance(values, Normal):
        low, high = ((end - values.mean) / values.sd for end in values.ends)
        return np.asarray(scipy.stats.truncnorm.ppf(rng.random(size), low, high, values.mean, values.sd))
    return np.full(size, values, dtype=np.float64)


def limits(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Give the least and the greatest value that each item or attribute can get."""
    if isinstance(values, Range):
        return np.asarray(values.low), np.asarray(values.high)
    if isinstance(values, Normal):
        return np.asarray(values.ends[0]), np.asarray(values.ends[1])
    return np.asarray(values), np.asarray(values)
