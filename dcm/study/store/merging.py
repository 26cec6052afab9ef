"""Keeping the store small: a shelf's parts are merged into a few.

The merged part is on the disk under its name before any of its sources is removed. A kill, or a second merge at the
same time, so leaves at worst some rows in two parts, and the next merge removes the surplus.
"""

import itertools

import pyarrow as pa

from dcm.study.store.part_folder import Holdings, Shelf, unless_taken_away
from dcm.study.store.parts import GROUP_BYTES, Part, list_parts, part_name, writing_part

_SMALL_BYTES = 4_000_000
_FULL_BYTES = 128_000_000  # larger parts are left alone, so that damage to one file costs only so much


def merge_new_parts(shelf: Shelf) -> None:
    """While a shelf is being filled: merge only what has not been merged yet."""
    with unless_taken_away():
        for parts in _by_generation([part for part in list_parts(shelf.folder) if not part.merged]):
            _merge(shelf, parts)


def merge(shelf: Shelf) -> None:
    """Merge parts of like size, and remove those whose rows have all been replaced by a higher generation."""
    with unless_taken_away():
        parts = list_parts(shelf.folder)
        if len(parts) < 2:
            return
        newest = Holdings.of(parts).generation
        replaced = [part for part in parts if (newest[part.outcomes[0]] > part.generation).all()]
        for same in _by_generation([part for part in parts if part not in replaced and part.size < _FULL_BYTES]):
            for chosen in _runs(_worth_merging(same)):
                _merge(shelf, chosen)
        for part in replaced:
            part.path.unlink(missing_ok=True)


def remove_leftovers(shelf: Shelf) -> None:
    """Remove what killed writers left. Call it only when no job is running."""
    for path in shelf.folder.glob(".*.tmp"):
        path.unlink(missing_ok=True)


def _by_generation(parts: list[Part]) -> list[list[Part]]:
    ordered = sorted(parts, key=lambda part: part.generation)
    return [list(same) for _, same in itertools.groupby(ordered, key=lambda part: part.generation)]


def _worth_merging(parts: list[Part]) -> list[Part]:
    """A large part is written again only together with half as much again, so that no row is copied often."""
    parts = sorted(parts, key=lambda part: part.size)
    while len(parts) > 1 and parts[-1].size > max(_SMALL_BYTES, 2 * sum(part.size for part in parts[:-1])):
        parts.pop()
    return sorted(parts, key=lambda part: part.path)


def _runs(parts: list[Part]) -> list[list[Part]]:
    """Neighbours, cut where they make a full part."""
    runs: list[list[Part]] = [[]]
    size = 0
    for part in parts:
        if size > 1.25 * _FULL_BYTES:
            runs, size = [*runs, []], 0
        runs[-1].append(part)
        size += part.size
    return runs


def _merge(shelf: Shelf, parts: list[Part]) -> None:
    if len(parts) < 2:
        return
    holdings = Holdings.of(parts)
    stored = holdings.stored(len(holdings.holder))
    path = shelf.folder / part_name(stored, holdings.failed[stored], parts[0].generation, merged=True)
    with writing_part(path, shelf.schema, durable=True) as writer:
        waiting: list[pa.Table] = []
        size = 0
        for table in holdings.tables(stored, shelf.schema):
            if waiting and size + table.nbytes > GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
            waiting.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(waiting))
    for part in parts:
        if part.path != path:
            part.path.unlink(missing_ok=True)
