"""A part is one Parquet file of the store, with a row per replication. It never changes once it has its name.

    000001-000050[-<digest>][.g<generation>][.merged].parquet

The name alone tells that a part holds a whole range of replications, all successful. One with gaps or failures has a
digest, and is opened to see what it holds. A forced run writes a higher generation, whose rows replace the lower ones.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dcm.study.spec.keys_and_seeds import digest
from dcm.study.store.records import FAILED
from dcm.writing import write_atomically

GROUP_BYTES = 8_000_000  # Rows are written, and read, in groups of about this size.

_NAME = re.compile(r"(\d+)-(\d+)(-[0-9a-f]+)?(?:\.g(\d+))?(\.merged)?\.parquet")


@dataclass(eq=False)
class Part:
    """This is one Parquet file of a study's stored results, with a row per replication."""

    path: Path
    whole: range | None  # It holds exactly these replications, all successful. If None, the name does not tell.
    generation: int  # This rises when results are computed again, and the highest one counts.
    merged: bool
    size: int

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """These are the replications that the file holds, and for each of them whether it failed."""
        if self.whole:
            return np.arange(self.whole.start, self.whole.stop), np.zeros(len(self.whole), bool)
        with self.opened() as file:
            table = file.read(["replication", "status"], use_threads=False)
        return table["replication"].to_numpy(), are_failures(table)

    def tables(self, wanted: np.ndarray, schema: pa.Schema) -> Iterator[pa.Table]:
        """Yield the rows of the wanted replications, a row group at a time. A column that the file lacks is null."""
        with self.opened() as file:
            held = set(file.schema_arrow.names)
            names, chosen = [name for name in schema.names if name in held], [np.ones(1, bool)] * file.num_row_groups
            if not self.whole or len(wanted) < len(self.whole):
                numbers, ends = self._index(file)
                chosen = np.split(np.isin(numbers, wanted), ends[:-1])
            for group, rows in enumerate(chosen):
                if rows.any():
                    table = file.read_row_group(group, names, use_threads=False)
                    yield conformed(table if rows.all() else table.filter(rows), schema)

    @contextmanager
    def opened(self) -> Iterator[pq.ParquetFile]:
        """Open the file. If it fails its checksums it is set aside, so that the next run computes its rows again."""
        try:
            with pq.ParquetFile(self.path, page_checksum_verification=True) as file:
                yield file
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None):
                raise
            self.path.replace(self.path.with_suffix(".damaged"))
            raise OSError(f"{self.path} was damaged and has been set aside. The next run replaces it.") from error

    def _index(self, file: pq.ParquetFile) -> tuple[np.ndarray, np.ndarray]:
        """Return the replication of each row, and the row at which each row group ends."""
        if "_rows" not in vars(self):
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            self._rows = file.read(["replication"], use_threads=False)["replication"].to_numpy(), np.cumsum(sizes)
        return self._rows


def list_parts(folder: Path) -> list[Part]:
    """Return the completely written result files in a folder. An OSError is raised if a merge removes one meanwhile."""
    parts = []
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if (match := _NAME.fullmatch(path.name)) and (size := _size_if_complete(path)):
            whole = None if match[3] else range(int(match[1]), int(match[2]) + 1)
            parts.append(Part(path, whole, int(match[4] or 0), bool(match[5]), size))
    return parts


def part_name(replications: np.ndarray, failed: np.ndarray, generation: int, merged: bool = False) -> str:
    """Return the name for a result file that holds these replications.

    Files of the same name hold the same replications, so either may replace the other.

    The name also records which of them `failed`, their `generation`, and whether the file was `merged` from others.
    """
    first, last = replications.min(), replications.max()
    name = f"{first:06d}-{last:06d}"
    if failed.any() or len(replications) != last - first + 1:
        name += "-" + digest([np.sort(rows).tolist() for rows in (replications, replications[failed])])
    return name + (f".g{generation}" if generation else "") + (".merged" if merged else "") + ".parquet"


@contextmanager
def writing_part(path: Path, schema: pa.Schema, durable: bool = False) -> Iterator[pq.ParquetWriter]:
    """Yield a writer whose file gets its name only when it is complete, and if `durable`, when it is on the disk."""
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        settings = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
        with pq.ParquetWriter(file, schema, compression="zstd", **settings) as writer:
            yield writer
        if durable:
            file.flush()
            os.fsync(file.fileno())


def are_failures(table: pa.Table) -> np.ndarray:
    """Return for each row of a stored table whether it records a failure."""
    return pc.equal(table["status"], FAILED).fill_null(False).to_numpy()


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the table with exactly the schema's columns. Those that it lacks are null."""
    held = set(table.column_names)
    columns = [table[field.name] if field.name in held else pa.nulls(len(table), field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _size_if_complete(path: Path) -> int:
    """Return a file's size, or 0 if it was cut short and so lacks the four letters that end a Parquet file."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 4, 0))
        return size if file.read() == b"PAR1" else 0
