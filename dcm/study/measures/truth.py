"""The true values of a condition's data sets, read without their answers."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from dcm.data import all_profiles
from dcm.simulation import SimulatedData
from dcm.study import records
from dcm.study.store import Shelf, read_part

_COLUMNS = [name for name in records.DATA_SCHEMA.names if name not in ("answers", "weights", "groups", "profiles")]


class Truth:
    def __init__(self, data: SimulatedData) -> None:
        self.data = data
        self.wrong_q = data.fitted_q != data.q
        # A latent group without members has no true value to recover.
        self.eta = data.eta if data.eta is None or data.possible is None else np.where(data.possible, data.eta, np.nan)

    def errors_under_wrong_q(self, estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean error and mean squared error, for each true latent group, over the fitted groups that overlap it."""
        assert self.eta is not None
        true, fitted = self._overlaps
        errors, sizes = estimate[fitted] - self.eta[true], np.bincount(true)
        return np.bincount(true, errors) / sizes, np.bincount(true, errors**2) / sizes

    @cached_property
    def _overlaps(self) -> np.ndarray:
        """Two rows: positions in the true η and in the fitted η of groups that share persons."""
        both = (self.data.q, self.data.fitted_q)
        pairs = []
        for j, row in enumerate(both[0].entries | both[1].entries):
            union = np.flatnonzero(row)
            patterns = all_profiles(len(union))
            own = [patterns[:, q.entries[j, union] == 1] for q in both]
            pairs.append([q.offsets[j] + p @ (1 << np.arange(p.shape[1])) for q, p in zip(both, own, strict=True)])
        return np.hstack(pairs)


class Truths:
    """Most conditions have one truth, which is read once. Drawn truths are read again, so that they never pile up."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._constant: dict[Path, Truth] = {}
        self._latest: tuple[Path | None, dict[int, Truth]] = (None, {})

    def of(self, replications: Iterable[int]) -> dict[int, Truth]:
        """Data sets that are no longer stored are left out."""
        found: dict[int, Truth] = {}
        for path, held in self._shelf.parts(r for r in replications if r in self._shelf.done).items():
            if path not in self._constant and path != self._latest[0]:
                self._read(path)
            found |= {r: self._constant.get(path) or self._latest[1][r] for r in held}
        return found

    def _read(self, path: Path) -> None:
        table = read_part(path, None, _COLUMNS)
        values = table.drop_columns("replication")
        if values.slice(1).equals(values.slice(0, len(values) - 1)):
            self._constant[path] = Truth(records.data_from_record(next(records.rows(table.slice(0, 1)))))
        else:
            rows = (row for row in records.rows(table) if row["n"] is not None)
            self._latest = (path, {row["replication"]: Truth(records.data_from_record(row)) for row in rows})
