"""Helpers that word messages: they list names, suggest a near one, and round durations."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache


@lru_cache(maxsize=64)
def numbered(prefix: str, count: int) -> tuple[str, ...]:
    """Make up names such as A1, A2, A3."""
    return tuple(f"{prefix}{index + 1}" for index in range(count))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    shown = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Sequence[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists the known ones."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"There are {listing(known)}."


def duration(seconds: float) -> str:
    """Word a time in seconds, minutes or hours, whichever reads best."""
    size, unit = (3600, "h") if seconds >= 5400 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:.1f} {unit}"
