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
    place: tuple[int | str, ...]  # keys and positions, from the outside in
    cause: str  # without a capital or a full stop of its own
    wrong_type: str | None  # what was given, if its type is the fault

    def sentence(self, *within: str) -> str:
        return ": ".join([*within, *map(str, self.place[:1]), self.cause]) + "." * (self.cause[-1] not in ".?")


def fault_of(error: ValidationError, keys: Iterable[str] = ()) -> Fault:
    """The most telling of pydantic's findings, in our words. `keys` are those that an unknown one may stand for."""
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
    return 0 if finding["type"].endswith("_type") else len(finding["loc"])


def choice(option: str, value: str, known: tuple[str, ...]) -> str:
    """The known name that `value` spells, in any case."""
    if str(value).lower() not in known:
        raise InputError(f"{option}: {value!r} is not known. {suggestion(str(value), known)}")
    return value.lower()


def fraction(option: str, value: float) -> float:
    if not 0 < value < 1:
        raise InputError(f"{option} must lie between 0 and 1, not {value!r}.")
    return value
