"""This module keeps a study's stored results compact, by merging the many Parquet files ("parts") of a folder.

The merged file is on the disk under its name before any of its sources is removed. A kill, or a second merge at the
same time, so leaves at worst some rows in two files, and the next merge removes the surplus.
"""

import itertools
from contextlib import suppress

import pyarrow as pa

from dcm.study.store.part_folder import Holdings, PartFolder, unless_taken_away
from dcm.study.store.parts import GROUP_BYTES, Part, list_parts, part_name, writing_part

_SMALL_BYTES = 4_000_000
_FULL_BYTES = 128_000_000  # Larger parts are left alone, so that damage to one file costs only so much.


def merge_new_parts(folder: PartFolder) -> None:
    """Merge those of a folder's result files that no merge has produced. This suits a folder that is still filling."""
    with unless_taken_away():
        for parts in _by_generation([part for part in list_parts(folder.path) if not part.merged]):
            _merge(folder, parts)


def merge(folder: PartFolder) -> None:
    """Merge a folder's result files of like size, and remove those whose rows have all been recomputed since."""
    with unless_taken_away():
        parts = list_parts(folder.path)
        if len(parts) < 2:
            return
        newest = Holdings.of(parts).generation
        replaced = [part for part in parts if (newest[part.outcomes[0]] > part.generation).all()]
        for same in _by_generation([part for part in parts if part not in replaced and part.size < _FULL_BYTES]):
            for chosen in _runs(_worth_merging(same)):
                _merge(folder, chosen)
        _remove(replaced)


def remove_leftovers(folder: PartFolder) -> None:
    """Remove the temporary files that killed processes left in a folder of results. No job may be running meanwhile."""
    for path in folder.path.glob(".*.tmp"):
        path.unlink(missing_ok=True)


def _by_generation(parts: list[Part]) -> list[list[Part]]:
    ordered = sorted(parts, key=lambda part: part.generation)
    return [list(same) for _, same in itertools.groupby(ordered, key=lambda part: part.generation)]


def _worth_merging(parts: list[Part]) -> list[Part]:
    """Choose the result files to merge, leaving out each large one that would grow by less than half.

    This keeps any row from being copied often.
    """
    parts = sorted(parts, key=lambda part: part.size)
    while len(parts) > 1 and parts[-1].size > max(_SMALL_BYTES, 2 * sum(part.size for part in parts[:-1])):
        parts.pop()
    return sorted(parts, key=lambda part: part.path)


def _runs(parts: list[Part]) -> list[list[Part]]:
    """Split a list of result files into consecutive groups, each of which is enough for about one full-sized file."""
    runs: list[list[Part]] = [[]]
    size = 0
    for part in parts:
        if size > 1.25 * _FULL_BYTES:
            runs, size = [*runs, []], 0
        runs[-1].append(part)
        size += part.size
    return runs


def _merge(folder: PartFolder, parts: list[Part]) -> None:
    """Copy the valid row of each replication from these result files into one new file, and remove the old files."""
    if len(parts) < 2:
        return
    holdings = Holdings.of(parts)
    stored = holdings.stored(len(holdings.holder))
    path = folder.path / part_name(stored, holdings.failed[stored], parts[0].generation, merged=True)
    with writing_part(path, folder.schema, durable=True) as writer:
        waiting: list[pa.Table] = []
        size = 0
        for table in holdings.tables(stored, folder.schema):
            if waiting and size + table.nbytes > GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
            waiting.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(waiting))
    _remove([part for part in parts if part.path != path])


def _remove(parts: list[Part]) -> None:
    for part in parts:
        with suppress(PermissionError):  # Windows keeps a file that is being read, and the next merge removes it.
            part.path.unlink(missing_ok=True)
