"""This module reads a folder of Parquet files as one table with a row per replication, even as others write in it."""

from __future__ import annotations

import errno
import sys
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
# A network file system calls a removed file stale, and Windows denies access to one that is being removed.
_REMOVED = (errno.ENOENT, errno.EACCES if sys.platform == "win32" else errno.ESTALE)


class Holdings(NamedTuple):
    """This says for each replication which stored file holds its valid row. The arrays are by replication."""

    parts: list[Part]
    holder: np.ndarray  # This is an index into `parts`, or -1 where no part has the replication.
    failed: np.ndarray  # This is true where the replication was tried and never succeeded.
    generation: np.ndarray  # This is the generation of the successful row, or -1 where there is none.
    latest_failure: np.ndarray  # This is the index of the part with a failure that no success has followed, or -1.

    @classmethod
    def of(cls, parts: list[Part]) -> Holdings:
        """Choose the file that supplies each replication's row: a success beats a failure, and then the newer wins."""
        size = 1 + max((part.outcomes[0].max(initial=0) for part in parts), default=0)
        holder, generation = np.full(size, -1, np.int32), np.full(size, -1, np.int32)
        with_failures = [index for index, part in enumerate(parts) if part.outcomes[1].any()]
        failed_in = generation.copy()
        for index in sorted(with_failures, key=lambda i: (parts[i].generation, parts[i].path.stat().st_mtime_ns)):
            failures = parts[index].outcomes[0][parts[index].outcomes[1]]
            holder[failures], failed_in[failures] = index, parts[index].generation
        failure_holder = holder.copy()
        for index, part in sorted(enumerate(parts), key=lambda x: (x[1].generation, len(x[1].outcomes[0]))):
            done = part.outcomes[0][~part.outcomes[1]]
            holder[done], generation[done] = index, part.generation
        latest_failure = np.where(failed_in > generation, failure_holder, -1)
        return cls(parts, holder, (holder >= 0) & (generation < 0), generation, latest_failure)

    def stored(self, replications: int | Iterable[int]) -> np.ndarray:
        """Return the given replications that have a row. A single number n stands for replications 1 to n."""
        if isinstance(replications, int):
            return np.flatnonzero(self.holder[: replications + 1] >= 0)
        wanted = np.unique(replications if isinstance(replications, np.ndarray) else np.fromiter(replications, int))
        wanted = wanted[wanted < len(self.holder)]
        return wanted[self.holder[wanted] >= 0]

    def tables(self, stored: np.ndarray, schema: pa.Schema) -> Iterator[pa.Table]:
        """Yield the rows of the replications numbered in `stored`, reading one result file after another."""
        holders = self.holder[stored]
        for index in np.unique(holders):
            yield from self.parts[index].tables(stored[holders == index], schema)


class PartFolder:
    """This is one folder of a study's stored results, read as a table with a row for each replication.

    It shows the rows that the folder held when it was first looked at. `inherited` lists further files that an earlier
    dcm wrote, which lie elsewhere and are only read. Wherever a method takes `replications`, a single number n stands
    for replications 1 to n.
    """

    def __init__(self, path: Path, schema: pa.Schema, inherited: Callable[[], list[Part]] = list) -> None:
        self.path, self.schema, self._inherited = path, schema, inherited

    @cached_property
    def holdings(self) -> Holdings:
        """This says for each replication which of the folder's files holds its valid row."""
        return self._despite_merges(lambda: Holdings.of([*self._inherited(), *list_parts(self.path)]))

    def generations(self, last: int) -> np.ndarray:
        """Return for replications 1 to `last` the generation of each one's successful row, or -1 if it has none.

        A generation starts at 0 and rises when results are computed again, so that the newer row can be told.
        """
        return _padded(self.holdings.generation, last, -1)

    def failures(self, last: int) -> np.ndarray:
        """Return for each of replications 1 to `last` whether it was tried and never succeeded."""
        return _padded(self.holdings.failed, last, False)

    def failed_refits(self, last: int) -> np.ndarray:
        """Return for each of replications 1 to `last` whether it has a successful row, and a later attempt failed."""
        return (_padded(self.holdings.latest_failure, last, -1) >= 0) & ~self.failures(last)

    def failure_messages(self, last: int) -> dict[int, str]:
        """Return the message of each of replications 1 to `last` whose latest attempt failed."""

        def read() -> dict[int, str]:
            failures = self.holdings._replace(holder=self.holdings.latest_failure)
            tables = failures.tables(
                failures.stored(last), pa.schema(map(self.schema.field, ["replication", "message"]))
            )
            return {row["replication"]: row["message"] for table in tables for row in records.rows(table)}

        return self._despite_merges(read)

    def texts(self, column: str) -> np.ndarray:
        """Return one column of text, indexed by replication, with "" where there is no row or no value."""
        texts = np.full(len(self.holdings.holder), "", dtype=object)
        table = self.read(len(texts), [column])
        texts[table["replication"].to_numpy()] = table[column].fill_null("").to_pylist()
        return texts

    def read(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows of those of these replications that are stored, in order. Failures are included."""
        names = self.schema.names if columns is None else dict.fromkeys(["replication", *columns])
        schema, stored = pa.schema(map(self.schema.field, names)), self.holdings.stored(replications)
        tables = self._despite_merges(lambda: list(self.holdings.tables(self.holdings.stored(stored), schema)))
        table = pa.concat_tables(tables) if tables else schema.empty_table()
        numbers = table["replication"].to_numpy()
        return table.take(np.argsort(numbers)) if (np.diff(numbers) < 0).any() else table

    def tables(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield the stored rows of these replications in order, as tables small enough to fit into memory.

        Where the tables are cut does not depend on how the rows lie in files.
        """
        stored = self.holdings.stored(replications)
        step = _FEW_ROWS
        if len(stored) > step:
            done = stored[~self.holdings.failed[stored]]
            first = next(records.rows(self.read(done[:1], columns)), {})
            step = min(max(2 * GROUP_BYTES // (1 + records.size_of(first)), 1), 20_000)
        for start in range(0, len(stored), step):
            yield self.read(stored[start : start + step], columns)

    def rows(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[Row]:
        """Yield the stored rows of these replications in order, each as a dict. Failures are included."""
        for table in self.tables(replications, columns):
            yield from records.rows(table)

    def write(self, rows: list[Row], generation: int = 0) -> None:
        """Store rows as a new Parquet file, with null for absent fields. They replace rows of a lower `generation`."""
        table = records.to_table(rows, self.schema)
        name = part_name(table["replication"].to_numpy(), are_failures(table), generation)
        with writing_part(self.path / name, self.schema) as writer:
            writer.write_table(table)

    def copy_to(self, target: PartFolder, replications: np.ndarray, generation: int) -> None:
        """Store the rows of these replications in another folder too, in one new file for each file here."""

        def copy() -> None:
            holdings = self.holdings
            stored = holdings.stored(replications)
            for index in np.unique(holdings.holder[stored]):
                own = stored[holdings.holder[stored] == index]
                with writing_part(target.path / part_name(own, holdings.failed[own], generation), self.schema) as file:
                    for table in holdings.tables(own, self.schema):
                        file.write_table(table)

        self._despite_merges(copy)

    def _despite_merges(self, look: Callable[[], Result]) -> Result:
        """Call `look`, and repeat it if another process removes a file that it reads by merging the folder's files."""
        for _ in range(_TRIES):
            with unless_taken_away():
                return look()
            vars(self).pop("holdings", None)
        return look()


@contextmanager
def unless_taken_away() -> Iterator[None]:
    """End the block quietly if another process has removed a file that it uses."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REMOVED:
            raise


def _padded(by_replication: np.ndarray, last: int, absent: int) -> np.ndarray:
    values = np.full(last, absent, by_replication.dtype)
    known = by_replication[1 : last + 1]
    values[: len(known)] = known
    return values
