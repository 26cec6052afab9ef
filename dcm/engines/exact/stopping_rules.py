"""Define EM's stopping rules (Liu, Chen, Wang and Jiang, 2023). Each compares two successive plain iterations.

    dp     the largest change of an item's effect δ or of an attribute parameter
    ip     the largest change of a success probability η or of an attribute parameter
    ll     the change of the log-likelihood
    rl     that change, divided by the size of the log-likelihood
    comp   all of dp, ip and ll

EM stops when the changes of its rule are below the tolerance.
"""

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from dcm.model.options import plain

# Each rule lists the changes that must all be below the tolerance.
CRITERIA = {"dp": ("dp",), "ip": ("ip",), "ll": ("ll",), "rl": ("rl",), "comp": ("dp", "ip", "ll")}

if TYPE_CHECKING:
    Criterion = str
else:
    _HELP = f"EM's stopping rule: {', '.join(CRITERIA)}."
    Criterion = Annotated[Literal[tuple(CRITERIA)], BeforeValidator(plain), Field(description=_HELP)]


class Rule(NamedTuple):
    """A stopping rule with its tolerance."""

    criterion: str
    tolerance: float

    def limits(self, changes: Sequence[str]) -> list[float]:
        """Return a limit for each named measure of change between EM iterations, such as "ll" for the log-likelihood.

        The limit is the tolerance for the measures that this rule tests, and infinite for the others.
        """
        return [self.tolerance if name in CRITERIA[self.criterion] else inf for name in changes]
