"""The store holds every data set, fit and output that a study has computed, under keys of what decides its numbers.

    store/v2/data/<condition key>/
    store/v2/estimates/<condition key>/<estimator key>/
    store/v2/outputs/<condition key>/<estimator key>/<output with its options>-<revision>/

A fit counts only while its data set is the stored one, and an output only while its fit is the stored one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcm.study.measures.outputs import output_named
from dcm.study.spec.keys_and_seeds import store_folder
from dcm.study.spec.plan import Cell, Condition
from dcm.study.store import format1, records
from dcm.study.store.part_folder import PartFolder

ESTIMATES = "estimates"

_FROM_OUTPUTS = [name for name in records.OUTPUT_SCHEMA.names if name not in records.COMMON_SCHEMA.names]
_OF_A_FIT = [name for name in records.FIT_SCHEMA.names if name != "solution"]  # Only outputs need that large column.


class Store:
    """This gives access to the stored data sets and fits of the study whose results lie in the folder `results`."""

    def __init__(self, results: Path) -> None:
        self.results, self.folder = results, store_folder(results)
        self._digests: dict[str, np.ndarray] = {}

    def data(self, condition: Condition) -> PartFolder:
        """Return the folder of a condition's data sets."""
        inherited = partial(format1.data_parts, self.results, condition)
        return PartFolder(self.folder / "data" / condition.key, records.DATA_SCHEMA, inherited)

    def fits(self, cell: Cell) -> "Fits":
        """Return the fits of one estimator in one condition."""
        keys = Path(cell.condition.key, cell.key)
        inherited = partial(format1.fit_parts, self.results, cell)
        folders = {ESTIMATES: PartFolder(self.folder / ESTIMATES / keys, records.FIT_SCHEMA, inherited)}
        for name in cell.fitter.outputs:
            path = self.folder / "outputs" / keys / f"{name}-{output_named(name).revision}"
            folders[name] = PartFolder(path, records.OUTPUT_SCHEMA, partial(inherited, name))
        return Fits(folders, partial(self._data_digests, cell.condition), bool(cell.condition.generator))

    def folders(self, condition: Condition, cells: Sequence[Cell]) -> list[PartFolder]:
        """Return the folders that store a condition's data sets, and the fits and follow-up analyses of its estimators.

        `cells` has an entry for each estimator whose folders are wanted.
        """
        return [self.data(condition), *(x for cell in cells for x in self.fits(cell).folders.values())]

    def _data_digests(self, condition: Condition) -> np.ndarray:
        if condition.key not in self._digests:
            self._digests[condition.key] = self.data(condition).texts("digest")
        return self._digests[condition.key]


@dataclass(frozen=True)
class Fits:
    """These are one estimator's stored fits in one condition. A method's `last` means replications 1 to `last`."""

    folders: dict[str, PartFolder]  # The estimates have one, and so has each output that the study asks for.
    data_digests: Callable[[], np.ndarray]  # This gives the digests of the stored data sets, indexed by replication.
    has_user_generator: bool

    @property
    def estimates(self) -> PartFolder:
        """This folder stores the fits themselves, as opposed to follow-up analyses such as standard errors."""
        return self.folders[ESTIMATES]

    def of_other_data(self, last: int) -> np.ndarray:
        """Say for replications 1 to `last` whether the stored fit was made on another data set than is stored now."""
        return np.isin(np.arange(1, last + 1), self._of_other_data)

    def lacking(self, last: int, generation: int = 0) -> dict[str, np.ndarray]:
        """Say for the fit and for each follow-up analysis, by name, which of replications 1 to `last` must be computed.

        A fit must be if it is missing, belongs to other data, failed at its latest attempt, or is from before the
        recomputation numbered `generation`. An analysis must be if it is missing, or if its fit is newer or must be
        computed too.
        """
        fitted = self.estimates.generations(last)
        needs_fit = (fitted < generation) | self.estimates.failed_refits(last) | self.of_other_data(last)
        return {name: needs_fit | (folder.generations(last) < fitted) for name, folder in self.folders.items()}

    def failures(self, last: int) -> np.ndarray:
        """Say for replications 1 to `last` whether the latest attempt failed, in the fit or in a follow-up analysis."""
        return np.any([x.failures(last) | x.failed_refits(last) for x in self.folders.values()], axis=0)

    def untried(self, last: int) -> np.ndarray:
        """Say for replications 1 to `last` whether a result is still to be computed although nothing has failed."""
        return np.any(list(self.lacking(last).values()), axis=0) & ~self.failures(last)

    @cached_property
    def _of_other_data(self) -> np.ndarray:
        """These are the replications whose stored fit was made on other data than are stored now, by their hashes.

        Rows of dcm 0.1 and 0.2 have no hashes. If such a fit's data set has been drawn again, it is taken to be the
        same under dcm's own generator, but not under a user's, which may ignore its seed.
        """
        fitted = np.flatnonzero(self.estimates.holdings.generation >= 0)
        if not len(fitted):
            return fitted
        stored, own = self.data_digests(), self.estimates.texts("data_digest")
        fitted = fitted[fitted < len(stored)]
        is_known = (stored[fitted] != "") & ((own[fitted] != "") | self.has_user_generator)
        return fitted[is_known & (stored[fitted] != own[fitted])]

    def tables(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield the valid stored fits as a series of tables, with the columns that their follow-up analyses add.

        The column `skipped` says why an analysis is missing for a fit.
        """
        valid = np.setdiff1d(self.estimates.holdings.stored(replications), self._of_other_data)
        for table in self.estimates.tables(valid, _OF_A_FIT if columns is None else columns):
            numbers = table["replication"].to_numpy()
            added = [name for name in _FROM_OUTPUTS if name in table.column_names]
            skipped: dict[int, list[str]] = {}
            for name, folder in self.folders.items():
                if name != ESTIMATES:
                    last = int(numbers.max())
                    current = (folder.generations(last) >= self.estimates.generations(last)) | folder.failures(last)
                    output = folder.read(numbers[current[numbers - 1]], ["message", "warnings", *added])
                    output = output.take(pc.index_in(table["replication"], output["replication"].combine_chunks()))
                    table = _with_output(table, output, output_named(name).replaces)
                    for row, message in enumerate(output["message"].to_pylist()):
                        if message:
                            skipped.setdefault(row, []).append(f"No {name}: {message}")
            reasons = pa.array(map(skipped.get, range(len(table))), pa.list_(pa.string()), size=len(table))
            yield table.append_column("skipped", reasons)

    def rows(self, replications: int | Iterable[int], columns: Sequence[str] | None = None) -> Iterator[records.Row]:
        """Yield each valid stored fit of these replications as a dict, with the results of its follow-up analyses."""
        for table in self.tables(replications, columns):
            yield from records.rows(table)


def _with_output(table: pa.Table, output: pa.Table, replaced: Sequence[str]) -> pa.Table:
    """Add the results of a follow-up analysis (`output`) to a table of fits.

    The columns named in `replaced` lose the fits' own values, even where the analysis has none.
    """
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
