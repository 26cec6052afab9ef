"""Checks of the arguments of public calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from dcm.errors import InputError
from dcm.messages import suggestion

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails


class Fault(NamedTuple):
    """What is wrong with some nested input, and where."""

    place: tuple[int | str, ...]  # keys and positions, from the outside in
    cause: str  # without a capital or a full stop of its own
    wrong_type: str | None  # what was given, if its type is the fault

    def sentence(self, *within: str) -> str:
        """Give the whole message. `within` names the places that enclose this one, such as a file."""
        ending = "" if self.cause.endswith((".", "?")) else "."
        return ": ".join([*within, *map(str, self.place[:1]), self.cause]) + ending


def fault_of(error: ValidationError, keys: Iterable[str] = ()) -> Fault:
    """Put the most telling of pydantic's findings in our words. `keys` are suggested for a misspelt key."""
    # A misspelt key also shows as a missing one. Of a union's members, the one that got furthest is meant.
    first = max(
        error.errors(),
        key=lambda x: (x["type"] == "extra_forbidden", x["loc"][:1] == error.errors()[0]["loc"][:1], _reach(x)),
    )
    name, known = str(first["loc"][-1]) if first["loc"] else "", list(keys)
    cause = f"{first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r:.80}"
    if first["type"] == "extra_forbidden":
        cause = f"unknown key {name!r}. {suggestion(name, known) if known else 'None is taken here.'}"
    elif first["type"] == "missing":
        cause = f"{first['input']!r:.80} lacks a value" if name.isdigit() else f"the key {name!r} is needed"
    elif first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    return Fault(first["loc"], cause, repr(first["input"]) if first["type"].endswith("_type") else None)


def _reach(finding: ErrorDetails) -> int:
    """Return the depth within nested input at which a pydantic check failed, or 0 if it refused a value's type."""
    return 0 if finding["type"].endswith("_type") else len(finding["loc"])


def choice(option: str, value: str, known: tuple[str, ...]) -> str:
    """Give the known name that `value` spells in upper or lower case. Any other value is refused."""
    if str(value).lower() not in known:
        raise InputError(f"{option}: {value!r} is not known. {suggestion(str(value), known)}")
    return value.lower()


def fraction(option: str, value: float) -> float:
    """Give back a value that lies strictly between 0 and 1. Any other value is refused."""
    if not 0 < value < 1:
        raise InputError(f"{option} must lie between 0 and 1, not {value!r}.")
    return value
