"""Read the options `missing`, `wrong`, `scores` and `letter_order`, each of which holds for all items or for some.

In Python, a dict goes by item: `missing={"T1:T5": 6}` or `scores={"T1": {20: 2}}`. Flags spell the same as text:
`--missing T1:T5=6` or `--scores T1:20=2`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dcm.data.cell_values import MISSING, Code, code_of, is_absent, number, several, text
from dcm.data.steps import HIGHER_SCORES, MAX_SCORE
from dcm.errors import InputError
from dcm.io.name_lookup import find_matching
from dcm.messages import suggestion

EMPTY = ""  # This code stands for every empty cell.
ELSE = "else"  # This code stands for every value that has no other meaning.
_LETTER_ORDERS = ("matters", "ignored")


class StatedCode(NamedTuple):
    """This records what the user said that one value in the data means, through `missing`, `wrong` or `scores`."""

    option: str
    items: str | None  # This is a name, range or pattern of items, or None for all items.
    code: Code
    answer: int  # This is the value that the code gets in an array of answers; see `dcm.data.steps`.


def read_stated_codes(options: Mapping[str, Any]) -> list[StatedCode]:
    """List the values in the data to which the user's options `missing`, `wrong` and `scores` give a meaning."""
    if options.keys().isdisjoint(("missing", "wrong", "scores")):
        return []
    stated = [
        StatedCode("missing", items, _code(code), MISSING)
        for items, code in _by_item(options.get("missing"))
        if items is not None or not is_absent(code)
    ]
    stated += [
        StatedCode("wrong", items, _code(code), 0)
        for items, code in _by_item(options.get("wrong"))
        if isinstance(code, str) or not is_absent(code)
    ]
    stated += [
        StatedCode("scores", items, _code(code), _answer_for(code, score))
        for items, code, score in _scores(options.get("scores", ()))
    ]
    return stated


def read_letter_orders(given: Any) -> list[tuple[str | None, str]]:
    """Read the option `letter_order`, which says whether the order within an answer such as CAB matters.

    Each pair has some items and their rule, "matters" or "ignored". The rule for all items comes first, with None.
    """
    pairs = sorted(_by_item(given), key=lambda pair: pair[0] is not None)
    if unknown := [rule for _, rule in pairs if rule not in _LETTER_ORDERS]:
        raise InputError(f"letter_order: expected matters or ignored, not {unknown[0]!r}.")
    return pairs


def named_items(option: str, wanted: str, namings: Sequence[Sequence[str]], order: Sequence[int]) -> list[int]:
    """Find the items that a name, range or pattern means.

    Each of the `namings` is one way to name all items. A range runs through the items in the given `order`.
    """
    for names in namings:
        if found := find_matching(wanted, [names[item] for item in order], "the items", option):
            return [order[position] for position in found]
    raise InputError(f"{option}: there is no item {wanted!r}. {suggestion(wanted, namings[0])}")


def by_code(stated: Iterable[StatedCode]) -> dict[Code, StatedCode]:
    """Index the user's statements of what values in the data mean by those values, and refuse any that disagree."""
    found: dict[Code, StatedCode] = {}
    for new in stated:
        if (old := found.setdefault(new.code, new)).answer != new.answer:
            both = "have two `scores`" if old.option == new.option else f"be both `{old.option}` and `{new.option}`"
            raise InputError(f"{text(new.code)!r} cannot {both}.")
    return found


def _code(given: Any) -> Code:
    return EMPTY if is_absent(given) else code_of(given)


def _by_item(given: Any) -> Iterator[tuple[str | None, Any]]:
    """Yield each value of a reading option such as `missing`, after the items it is for, or None for all items."""
    if isinstance(given, Mapping):
        yield from ((text(items), value) for items, values in given.items() for value in several(values))
    elif given is not None:
        for value in several(given):
            items, _, rest = value.rpartition("=") if isinstance(value, str) else ("", "", "")
            if isinstance(value, Mapping):
                yield from _by_item(value)
            else:
                yield (items.strip(), rest.strip()) if items and rest else (None, value)


def _scores(given: Any) -> Iterator[tuple[str | None, Any, Any]]:
    """Yield the items, the value in the data and its score, for each entry of the user's option `scores`.

    The items are None where an entry holds for all.
    """
    if hasattr(given, "items"):
        for name, value in given.items():
            if hasattr(value, "items"):
                yield from ((text(name), code, score) for code, score in value.items())
            else:
                yield None, name, value
        return
    for entry in given.split(",") if isinstance(given, str) else several(given):
        coded, _, score = text(entry).rpartition("=")
        if not coded or not score:
            raise InputError(
                f"scores: expected a dict from codes to scores, or text such as 20=2 or ITEM:20=2, not {entry!r}."
            )
        items, _, code = coded.rpartition(":")
        yield items.strip() or None, code, score


def _answer_for(code: Any, score: Any) -> int:
    if is_absent(score):
        return MISSING
    points = number(score)
    if points is None or points not in range(MAX_SCORE + 1):
        raise InputError(
            f"scores: {text(code)!r} has the score {text(score)!r}, but a score is a whole number from 0 to "
            f"{MAX_SCORE}, or NA for no answer."
        )
    return HIGHER_SCORES.get(points, int(points))
