"""EM's stopping rules (Liu, Chen, Wang and Jiang, 2023). Each compares two successive plain iterations."""

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from dcm.model.options import plain

# The changes that must all be below the tolerance: in δ and π, in η and π, in the log-likelihood, and that relative.
CRITERIA = {"dp": ("dp",), "ip": ("ip",), "ll": ("ll",), "rl": ("rl",), "comp": ("dp", "ip", "ll")}

if TYPE_CHECKING:
    Criterion = str
else:
    _HELP = f"EM's stopping rule: {', '.join(CRITERIA)}."
    Criterion = Annotated[Literal[tuple(CRITERIA)], BeforeValidator(plain), Field(description=_HELP)]


class Rule(NamedTuple):
    criterion: str
    tolerance: float

    def limits(self, changes: Sequence[str]) -> list[float]:
        return [self.tolerance if name in CRITERIA[self.criterion] else inf for name in changes]
