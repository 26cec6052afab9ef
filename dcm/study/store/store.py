"""The store: every data set, fit and output that a study has computed, by what determines its numbers.

store/v2/data/<condition key>/
store/v2/estimates/<condition key>/<estimator key>/
store/v2/outputs/<condition key>/<estimator key>/<output with its options>-<revision>/
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcm.study.measures.outputs import output_named
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION
from dcm.study.store import format1, records
from dcm.study.store.part_folder import Shelf

if TYPE_CHECKING:
    from dcm.study.spec.plan import Cell, Condition

ESTIMATES = "estimates"

_FROM_OUTPUTS = [name for name in records.OUTPUT_SCHEMA.names if name not in records.COMMON_SCHEMA.names]

_OF_A_FIT = [name for name in records.FIT_SCHEMA.names if name != "solution"]  # which is large, and only for outputs


class Store:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.folder = results / "store" / f"v{FORMAT_VERSION}"

    def data(self, condition: Condition) -> Shelf:
        inherited = partial(format1.data_parts, self.results, condition)
        return Shelf(self.folder / "data" / condition.key, records.DATA_SCHEMA, inherited)

    def fits(self, cell: Cell) -> Fits:
        keys = Path(cell.condition.key, cell.key)
        inherited = partial(format1.fit_parts, self.results, cell)
        shelves = {ESTIMATES: Shelf(self.folder / ESTIMATES / keys, records.FIT_SCHEMA, inherited)}
        for name in cell.fitter.outputs:
            folder = self.folder / "outputs" / keys / f"{name}-{output_named(name).revision}"
            shelves[name] = Shelf(folder, records.OUTPUT_SCHEMA, partial(inherited, name))
        return Fits(shelves)

    def shelves(self, condition: Condition, cells: Sequence[Cell]) -> list[Shelf]:
        """Those of a condition's data sets, and of these of its cells."""
        return [self.data(condition), *(x for cell in cells for x in self.fits(cell).shelves.values())]


@dataclass(frozen=True)
class Fits:
    """One estimator's fits in one condition: a shelf of estimates, and one for each output that the study asks for."""

    shelves: dict[str, Shelf]

    @property
    def estimates(self) -> Shelf:
        return self.shelves[ESTIMATES]

    def lacking(self, last: int, generation: int = 0) -> dict[str, np.ndarray]:
        """By shelf, which of replications 1 to `last` have no successful row of `generation` or higher.

        An output belongs to its estimates, and is lacking where they are, or are newer.
        """
        fitted = self.estimates.generations(last)
        return {name: (x.generations(last) < fitted) | (fitted < generation) for name, x in self.shelves.items()}

    def failures(self, last: int) -> np.ndarray:
        """Which of replications 1 to `last` were tried without success, in the fit or in an output."""
        return np.any([shelf.failures(last) for shelf in self.shelves.values()], axis=0)

    def untried(self, last: int) -> np.ndarray:
        return np.any(list(self.lacking(last).values()), axis=0) & ~self.failures(last)

    def tables(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The estimates in pieces, with what the outputs add. The column `skipped` says why an output is missing."""
        for table in self.estimates.tables(replications, _OF_A_FIT if columns is None else columns):
            numbers = table["replication"].to_numpy()
            added = [name for name in _FROM_OUTPUTS if name in table.column_names]
            skipped: dict[int, list[str]] = {}
            for name, shelf in self.shelves.items():
                if name != ESTIMATES:
                    last = int(numbers.max())
                    current = (shelf.generations(last) >= self.estimates.generations(last)) | shelf.failures(last)
                    output = shelf.read(numbers[current[numbers - 1]], ["message", "warnings", *added])
                    output = output.take(pc.index_in(table["replication"], output["replication"].combine_chunks()))
                    table = _with_output(table, output, output_named(name).replaces)
                    for row, message in enumerate(output["message"].to_pylist()):
                        if message:
                            skipped.setdefault(row, []).append(f"No {name}: {message}")
            reasons = pa.array(map(skipped.get, range(len(table))), pa.list_(pa.string()), size=len(table))
            yield table.append_column("skipped", reasons)

    def rows(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[records.Row]:
        for table in self.tables(replications, columns):
            yield from records.rows(table)


def _with_output(table: pa.Table, output: pa.Table, replaced: Sequence[str]) -> pa.Table:
    for name in (*_FROM_OUTPUTS, "warnings"):
        if name in table.column_names and name in replaced:
            table = table.set_column(table.column_names.index(name), name, output[name])
        elif name in table.column_names and output[name].null_count < len(output):
            if name in ("statistics", "warnings") and table[name].null_count < len(table):
                pairs = zip(table[name].to_pylist(), output[name].to_pylist(), strict=True)
                column = pa.array([(a or []) + (b or []) for a, b in pairs], table[name].type)
            else:
                column = pc.coalesce(output[name], table[name].cast(output[name].type))
            table = table.set_column(table.column_names.index(name), name, column)
    return table
