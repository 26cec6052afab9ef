"""Words in a report: users' text made printable, counts, shares and lists."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dcm.errors import InputError
from dcm.messages import suggestion

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Put a space in the place of each character that XML, LaTeX or UTF-8 cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


def counted(count: int, noun: str) -> str:
    """Give a count with its noun, such as "1 item" and "1,200 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Write a share in percent. It is an estimate, so it is never rounded to certainty."""
    return "over 99%" if share >= 0.995 else "under 1%" if share <= 0.005 else f"{share:.0%}"


def quoted(name: object) -> str:
    """Put a user's name in quotation marks."""
    return f"“{name}”"


def joined(parts: Iterable[str], most: int = 6) -> str:
    """Join names into a phrase, such as "a, b and c" or "a, b and 9 more"."""
    shown = list(parts)
    if len(shown) > most + 1:
        shown = [*shown[:most], f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def checked_descriptions(descriptions: Any, attributes: Sequence[str]) -> dict[str, str]:
    """Give the user's descriptions by attribute, and refuse one whose name is not an attribute's."""
    if not (descriptions is None or isinstance(descriptions, Mapping | pd.Series)):
        raise InputError("descriptions: give a dict from each attribute's name to its description.")
    given = {} if descriptions is None else {str(name): text for name, text in descriptions.items()}
    for name in given:
        if name not in attributes:
            raise InputError(f"descriptions: there is no attribute {name!r}. {suggestion(name, attributes)}")
    return {name: str(text) for name, text in given.items() if not pd.isna(text)}
