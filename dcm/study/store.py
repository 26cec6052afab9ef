"""The Parquet store: every data set and every fit that a study has computed, by what determines its numbers.

    store/v1/data/<condition key>/000001-000050.parquet
    store/v1/estimates/<condition key>/<estimator key>/000001-000050.parquet

A part holds a row per replication and is never changed. Its name alone tells that it holds a whole range of
replications, all successful. A part with gaps or failures has a digest in its name, and is opened to see what it holds.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dcm.study import records
from dcm.study.identity import FORMAT_VERSION, digest, provenance
from dcm.writing import write_atomically

if TYPE_CHECKING:
    from dcm.study.plan import Cell, Condition

Row = dict[str, Any]

FAILED = "failed"

_OWN_FIELDS = pa.schema(
    {
        "replication": pa.int64(),
        "seed": pa.int64(),
        "status": pa.string(),
        "message": pa.string(),
        "version": pa.string(),
        "cpu": pa.string(),
    }
)
_PART_NAME = re.compile(r"(\d+)-(\d+)(-[0-9a-f]+)?\.parquet")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "store" / f"v{FORMAT_VERSION}"

    def data(self, condition: Condition) -> Shelf:
        return Shelf(self.folder / "data" / condition.key)

    def fits(self, cell: Cell) -> Shelf:
        return Shelf(self.folder / "estimates" / cell.condition.key / cell.key)


class Shelf:
    """The parts of one condition's data sets, or of one estimator's fits to them, as they were when first looked at."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def done(self) -> dict[int, str]:
        """The name of the part that holds each successful replication."""
        return self._contents[0]

    @property
    def failed(self) -> dict[int, str]:
        """The name of the part that holds the latest failure of each replication that never succeeded."""
        return self._contents[1]

    def missing(self, last: int, first: int = 1) -> list[int]:
        done = self.done
        return [replication for replication in range(first, last + 1) if replication not in done]

    def parts(self, replications: int | Iterable[int]) -> dict[Path, list[int]]:
        """Where to read these replications (or the first so many), as far as they are stored."""
        wanted = range(1, replications + 1) if isinstance(replications, int) else replications
        located = self.failed | self.done
        parts: dict[str, list[int]] = {}
        for replication in wanted:
            if replication in located:
                parts.setdefault(located[replication], []).append(replication)
        return {self.folder / name: held for name, held in parts.items()}

    def tables(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield these replications a part at a time, each once, failures included."""
        for path, held in self.parts(replications).items():
            yield read_part(path, held, columns)

    def rows(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[Row]:
        for table in self.tables(replications, columns):
            yield from records.rows(table)

    def write(self, rows: list[Row], schema: pa.Schema) -> None:
        """Store rows, in order of `replication`, as one part. Absent fields are null."""
        outcomes = [(row["replication"], row.get("status") == FAILED) for row in rows]
        first, last = outcomes[0][0], outcomes[-1][0]
        whole = outcomes == [(replication, False) for replication in range(first, last + 1)]
        name = f"{first:06d}-{last:06d}" + ("" if whole else f"-{digest(outcomes)}")
        with write_atomically(self.folder / f"{name}.parquet") as temporary:
            pq.write_table(
                to_table(rows, schema),
                temporary,
                compression="zstd",
                use_dictionary=False,
                write_statistics=False,
                write_page_checksum=True,
            )

    @cached_property
    def _contents(self) -> tuple[dict[int, str], dict[int, str]]:
        done: dict[int, str] = {}
        irregular = []
        for path in sorted(self.folder.glob("*.parquet")):
            match = _PART_NAME.fullmatch(path.name)
            if not match or not _is_whole(path):
                continue
            if match[3]:
                irregular.append(path)
            else:
                done.update(dict.fromkeys(range(int(match[1]), int(match[2]) + 1), path.name))
        failed: dict[int, str] = {}
        for path in sorted(irregular, key=lambda path: path.stat().st_mtime_ns):
            for row in read_part(path, None, ["replication", "status"]).to_pylist():
                (failed if row["status"] == FAILED else done)[row["replication"]] = path.name
        return done, {replication: name for replication, name in failed.items() if replication not in done}


def to_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    fields = [*_OWN_FIELDS, *(field for field in schema if field.name not in _OWN_FIELDS.names)]
    stamped = [provenance() | row for row in rows]
    return pa.Table.from_pylist(stamped, pa.schema(fields, metadata={"dcm_format": str(FORMAT_VERSION)}))


def read_part(path: Path, replications: Sequence[int] | None, columns: Sequence[str] | None = None) -> pa.Table:
    """Read some rows of a part. One that fails its checksums is set aside, so that the next run computes it again."""
    names = None if columns is None else list(dict.fromkeys(["replication", *columns]))
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(names, use_threads=False)
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None):
            raise
        path.replace(path.with_suffix(".damaged"))
        raise OSError(f"{path} was damaged and has been set aside. Run the study again to replace it.") from error
    if replications is None or len(replications) == len(table):
        return table
    return table.filter(np.isin(table["replication"].to_numpy(), replications))


def _is_whole(path: Path) -> bool:
    """A Parquet file ends with its magic number, which a truncated one has lost."""
    with path.open("rb", buffering=0) as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return file.read() == b"PAR1"
