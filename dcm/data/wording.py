"""Pieces of the readers' messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    shown = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"There are {listing(known)}."
