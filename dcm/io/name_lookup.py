"""Find columns and items by their names. A name means exactly one column, or else it is refused."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any

from dcm.data.cell_values import loose, several, text
from dcm.errors import InputError
from dcm.io.table import Table
from dcm.messages import listing, numbered, suggestion


def spelling(name: str) -> str:
    """Reduce a name to what survives R, SPSS and Excel, which change case and marks, prefix an X and drop zeros."""
    return re.sub(r"^x?0*(?=\d+$)|^x(?=\d)", "", loose(re.sub(r"^(\d+)\.0$", r"\1", name)))


def find_names(names: Sequence[str], among: Sequence[str], source: str) -> list[int | None]:
    """Return each name's position in `among`, or None. Without an exact match, case and punctuation are ignored."""
    exact = _positions(among)
    spare: dict[str, list[int]] = {}
    if not all(name in exact for name in names):
        taken = set(names)
        spare = _positions([None if name in taken else spelling(name) for name in among])
    positions: list[int | None] = []
    claimed_by: dict[int, str] = {}
    for name in names:
        found = exact.get(name) or spare.get(spelling(name))
        if found and len(found) > 1:
            places = " and ".join(str(column + 1) for column in found)
            raise InputError(
                f"{source}: columns {places} are all named {name!r}. Keep one of them, or call one by its place, as "
                f"V{found[0] + 1}."
            )
        if found and claimed_by.setdefault(found[0], name) != name:
            raise InputError(f"{source}: {among[found[0]]!r} may be {claimed_by[found[0]]!r} or {name!r}. Rename it.")
        positions.append(found[0] if found else None)
    return positions


def find_column(table: Table, name: str, option: str) -> int:
    """Return the position of the one column that an option names."""
    column = _find_one(text(name), table.names, table.source)
    if column is None:
        table.check_decoded(table.names)
        raise InputError(f"{option}: {table.source} has no column {name!r}. {suggestion(name, table.names)}")
    return column


def _find_one(name: str, among: Sequence[str], source: str) -> int | None:
    """Return the position of a column's name, or None. Where names repeat or are empty, V1, V2, ... mean positions."""
    [found] = find_names([name], among, source)
    if found is None and len(set(among) - {""}) < len(among) and name in numbered("V", len(among)):
        return int(name[1:]) - 1
    return found


def find_items(items: Sequence[str], among: Sequence[str], source: str) -> list[int | None]:
    """Return the position of each item's name in `among`, or None, allowing for other case and punctuation.

    Items that are numbers are also found in names such as item_731_score.
    """
    found = find_names(items, among, source)
    if not items or found.count(None) < len(found) or not all(map(str.isdecimal, items)):
        return found
    # A pattern is the text before and after a number. It maps each number to the names that have it there.
    patterns: dict[tuple[str, str], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, name in enumerate(among):
        for digits in re.finditer(r"\d+", name):
            patterns[loose(name[: digits.start()]), loose(name[digits.end() :])][int(digits[0])].append(position)
    choices = [[numbers.get(int(item), []) for item in items] for numbers in patterns.values()]
    best: list[list[int]] = min(choices, key=lambda choice: choice.count([]), default=[[] for _ in items])
    rivals = [[choice[0][0] for choice in choices if [] not in choice], *best]
    for item, positions in zip([items[0], *items], rivals, strict=True):
        if len(positions) > 1:
            names = listing(among[position] for position in positions)
            raise InputError(f"{source}: Q's item {item} may be any of {names}. Choose the columns with `items`.")
    return [positions[0] if positions else None for positions in best]


def find_matching(entry: str, among: Sequence[str], source: str, option: str) -> list[int]:
    """Return the positions in `among` that match a name, a pattern with * and ?, or a range such as first:last."""
    if (found := _find_one(entry, among, source)) is not None:
        return [found]
    pattern = entry.casefold().replace("[", "[[]")  # Brackets are common in headers, so they stand for themselves.
    if like := [position for position, name in enumerate(among) if fnmatchcase(name.casefold(), pattern)]:
        return like
    for colon in re.finditer(":", entry):
        ends = [_first_match(end, among, source) for end in (entry[: colon.start()], entry[colon.end() :])]
        if ends[0] is not None and ends[1] is not None:
            if ends[0] > ends[1]:
                raise InputError(f"{option}: in {source}, {among[ends[1]]!r} comes before {among[ends[0]]!r}.")
            return list(range(ends[0], ends[1] + 1))
    return []


def _first_match(end: str, among: Sequence[str], source: str) -> int | None:
    if ":" in end:
        return _find_one(end.strip(), among, source)
    found = find_matching(end.strip(), among, source, "")
    if len(found) > 1:
        raise InputError(f"{source}: {end!r} cannot end a range, since it may be {listing(among[k] for k in found)}.")
    return found[0] if found else None


def choose(wanted: Any, among: Sequence[str], source: str, option: str = "items") -> list[int]:
    """Return the positions in `among` that the user's names, ranges and patterns pick. Each must pick some."""
    entries, chosen = [text(entry) for entry in several(wanted)], []
    for entry, found in zip(entries, find_names(entries, among, source), strict=True):
        if not (positions := find_matching(entry, among, source, option) if found is None else [found]):
            ends = entry.split(":") if entry.count(":") == 1 else []
            absent = next((end for end in ends if not find_matching(end, among, source, option)), entry)
            raise InputError(f"{option}: {source} has no {absent!r}. {suggestion(absent, among)}")
        chosen += positions
    if not chosen:
        raise InputError(f"{option}: give at least one.")
    return list(dict.fromkeys(chosen))


def pair_by_stems(names: Sequence[str], among: Sequence[str]) -> list[int] | None:
    """Pair two lists of names by the part in which the names of each list differ, such as the 3 in Q3 and Points3.

    The result has each name's position in `among`. It is None unless all names are found.
    """
    for own in stems(names):
        for other in stems(among):
            position = {stem: index for index, stem in enumerate(other)}
            if all(stem in position for stem in own):
                return [position[stem] for stem in own]
    return None


def stems(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield lists that shorten each name to what tells it from the others, such as "3" for "Points3".

    One list drops the names' common start and end, and each further one keeps a single number from every name.
    """
    if len(names) < 2:
        return
    words = [re.findall(r"\d+|[^\d\s]", loose(name)) for name in names]  # A number is never cut in two.
    words = [[str(int(word)) if word.isdecimal() else word for word in own] for own in words]
    shared_start = _shared_length(words)
    words = [own[shared_start:] for own in words]
    shared_end = _shared_length([own[::-1] for own in words])
    candidates = [[" ".join(own[: len(own) - shared_end]) for own in words]]
    candidates += map(list, zip(*([word for word in own if word.isdecimal()] for own in words), strict=False))
    yield from (candidate for candidate in candidates if len(set(candidate)) == len(names))


def _shared_length(lists: Sequence[Sequence[str]]) -> int:
    """Count the entries at the start on which all lists agree."""
    return sum(1 for _ in takewhile(lambda entries: len(set(entries)) == 1, zip(*lists, strict=False)))


def _positions(names: Sequence[str | None]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for column, name in enumerate(names):
        if name is not None:
            positions[name].append(column)
    return positions
