"""A folder of parts, read as one table with a row per replication, also while others write and merge in it."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dcm.study.store import records
from dcm.study.store.parts import GROUP_BYTES, Part, are_failures, list_parts, part_name, writing_part
from dcm.study.store.records import Row

Result = TypeVar("Result")

_TRIES = 20
_FEW_ROWS = 16


class Holdings(NamedTuple):
    """Arrays indexed by replication: the part whose row counts (-1 for none), and what that row is."""

    parts: list[Part]
    holder: np.ndarray
    failed: np.ndarray
    generation: np.ndarray  # of a successful row, or -1

    @classmethod
    def of(cls, parts: list[Part]) -> Holdings:
        """A success counts before a failure, then the higher generation, the later failure and the larger part."""
        size = 1 + max((part.outcomes[0].max(initial=0) for part in parts), default=0)
        holder, generation = np.full(size, -1, np.int32), np.full(size, -1, np.int32)
        with_failures = [index for index, part in enumerate(parts) if part.outcomes[1].any()]
        for index in sorted(with_failures, key=lambda index: parts[index].path.stat().st_mtime_ns):
            holder[parts[index].outcomes[0]] = index
        for index, part in sorted(enumerate(parts), key=lambda x: (x[1].generation, len(x[1].outcomes[0]))):
            done = part.outcomes[0][~part.outcomes[1]]
            holder[done], generation[done] = index, part.generation
        return cls(parts, holder, (holder >= 0) & (generation < 0), generation)

    def stored(self, replications: int | Iterable[int]) -> np.ndarray:
        """Those of these replications, or of the first so many, that have a row."""
        if isinstance(replications, int):
            return np.flatnonzero(self.holder[: replications + 1] >= 0)
        wanted = np.unique(replications if isinstance(replications, np.ndarray) else np.fromiter(replications, int))
        wanted = wanted[wanted < len(self.holder)]
        return wanted[self.holder[wanted] >= 0]

    def tables(self, stored: np.ndarray, schema: pa.Schema) -> Iterator[pa.Table]:
        holders = self.holder[stored]
        for index in np.unique(holders):
            yield from self.parts[index].tables(stored[holders == index], schema)


class Shelf:
    """The rows as they were when first looked at. `inherited` lists parts of an earlier format, which are only read."""

    def __init__(self, folder: Path, schema: pa.Schema, inherited: Callable[[], list[Part]] = list) -> None:
        self.folder, self.schema, self._inherited = folder, schema, inherited

    @cached_property
    def holdings(self) -> Holdings:
        return self._despite_merges(lambda: Holdings.of([*self._inherited(), *list_parts(self.folder)]))

    def generations(self, last: int) -> np.ndarray:
        """For replications 1 to `last`, the generation of the successful row, or -1."""
        return _padded(self.holdings.generation, last, -1)

    def failures(self, last: int) -> np.ndarray:
        """For replications 1 to `last`, whether each was tried and never succeeded."""
        return _padded(self.holdings.failed, last, False)

    def read(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> pa.Table:
        """These replications (or the first so many) in order, as far as they are stored, failures included."""
        names = self.schema.names if columns is None else dict.fromkeys(["replication", *columns])
        schema, stored = pa.schema(map(self.schema.field, names)), self.holdings.stored(replications)
        tables = self._despite_merges(lambda: list(self.holdings.tables(self.holdings.stored(stored), schema)))
        table = pa.concat_tables(tables) if tables else schema.empty_table()
        numbers = table["replication"].to_numpy()
        return table.take(np.argsort(numbers)) if (np.diff(numbers) < 0).any() else table

    def tables(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """`read` in pieces that fit into memory. Where they are cut does not depend on how the rows lie in parts."""
        stored = self.holdings.stored(replications)
        step = _FEW_ROWS
        if len(stored) > step:
            done = stored[~self.holdings.failed[stored]]
            first = next(records.rows(self.read(done[:1], columns)), {})
            step = min(max(2 * GROUP_BYTES // (1 + records.size_of(first)), 1), 20_000)
        for start in range(0, len(stored), step):
            yield self.read(stored[start : start + step], columns)

    def rows(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[Row]:
        for table in self.tables(replications, columns):
            yield from records.rows(table)

    def write(self, rows: list[Row], generation: int = 0) -> None:
        """Store rows as one part. Absent fields are null."""
        table = records.to_table(rows, self.schema)
        name = part_name(table["replication"].to_numpy(), are_failures(table), generation)
        with writing_part(self.folder / name, self.schema) as writer:
            writer.write_table(table)

    def _despite_merges(self, look: Callable[[], Result]) -> Result:
        """A merge removes parts only after their rows are in a new one, so a second look finds them."""
        for _ in range(_TRIES):
            with unless_taken_away():
                return look()
            vars(self).pop("holdings", None)
        return look()


@contextmanager
def unless_taken_away() -> Iterator[None]:
    """Ends the block where another process has removed a file. A network file system calls an open one stale."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise


def _padded(by_replication: np.ndarray, last: int, absent: int) -> np.ndarray:
    values = np.full(last, absent, by_replication.dtype)
    known = by_replication[1 : last + 1]
    values[: len(known)] = known
    return values
