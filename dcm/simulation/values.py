"""This module defines the settings that are one number, a number for each item or attribute, or a distribution."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, WrapValidator, model_validator

from dcm.model.items.families import LINKS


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
    """This is a normal distribution, written `{mean: 0, sd: 1}`. With `low` or `high` it is truncated there.

    With `scale: log` or `scale: logit`, it is that function of a value which is normal. All four numbers refer to it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    mean: FiniteFloat
    sd: Annotated[FiniteFloat, Field(gt=0)]
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    scale: Literal["identity", "log", "logit"] = "identity"

    @property
    def ends(self) -> tuple[float, float]:
        """These are the points of truncation, which are infinite where there is none."""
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
    return quantiles(values, rng.random(size)) if isinstance(values, Normal) else np.full(size, values, dtype=float)


def quantiles(values: Values, shares: np.ndarray, at_least: float = -np.inf) -> np.ndarray:
    """Give the quantiles at `shares` of a distribution that is cut off below `at_least`.

    If nothing of it lies above that bound, every quantile is the bound itself.
    """
    low, high = limits(values)
    if (high <= at_least).all():
        return np.full(len(shares), at_least)
    if not isinstance(values, Normal):
        return np.asarray(np.maximum(low, at_least) + (high - np.maximum(low, at_least)) * shares)
    link = LINKS[values.scale]
    start = link.apply(np.asarray(at_least)) if at_least > low else values.ends[0]
    ends = ((end - values.mean) / values.sd for end in (start, values.ends[1]))
    return link.inverse(scipy.stats.truncnorm.ppf(shares, *ends, values.mean, values.sd))


def limits(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Give the least and the greatest value that each item or attribute can get."""
    if isinstance(values, Range):
        return np.asarray(values.low), np.asarray(values.high)
    if isinstance(values, Normal):
        low, high = LINKS[values.scale].inverse(np.array(values.ends))
        return np.asarray(low), np.asarray(high)
    return np.asarray(values), np.asarray(values)
