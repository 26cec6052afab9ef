"""The types of the options that several estimators share, each with its range and its text for `--help`."""

from typing import Annotated

from pydantic import Field

Iterations = Annotated[int, Field(ge=1, le=10_000_000, description="The most iterations of one run or last stage.")]
Tolerance = Annotated[float, Field(gt=0, allow_inf_nan=False, description="The tolerance of the stopping rule.")]
BurnIn = Annotated[int, Field(ge=0, le=1_000_000, description="Iterations that are discarded.")]
Kept = Annotated[int, Field(ge=4, le=1_000_000, description="Iterations that are averaged.")]
Chains = Annotated[int, Field(ge=1, le=64, description="The number of chains.")]
Starts = Annotated[int, Field(ge=1, le=100_000, description="The number of starts.")]
