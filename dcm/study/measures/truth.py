"""The true values of a condition's data sets, read without their answers."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from dcm.data import QMatrix, all_profiles
from dcm.simulation import SimulatedData
from dcm.simulation.items import simplest_models
from dcm.study.store import records
from dcm.study.store.part_folder import Shelf

_PER_PERSON = ("answers", "weights", "groups", "profiles", "clusters", "strata", "replicates", "covariates")
_COLUMNS = [name for name in records.DATA_SCHEMA.names if name not in (*_PER_PERSON, *records.COMMON_SCHEMA.names)]


class Truth:
    def __init__(self, data: SimulatedData, is_own: bool) -> None:
        self.data, self._is_own = data, is_own
        self.eta = self._where_possible(data.eta)

    @cached_property
    def has_dif(self) -> np.ndarray | None:
        """By item. None where a user's generator does not tell."""
        data = self.data
        if data.focal_eta is None:
            return None if self._is_own else np.zeros(data.q.n_items, dtype=bool)
        if self.eta is None:
            return None
        return np.logical_or.reduceat(np.abs(data.focal_eta - self.eta) > 1e-9, data.q.offsets[:-1])

    @cached_property
    def models(self) -> list[frozenset[str]]:
        """For each item, the simplest models that hold. None at all where that is unknown, or differs by group."""
        data, cuts = self.data, self.data.q.offsets[1:-1]
        if self.eta is None:  # a saturated model's name leaves open whether a simpler one holds
            names = [data.model] * data.q.n_items if isinstance(data.model, str) else data.model
            return [frozenset({name.lower()} - {"gdina", "lcdm"}) for name in names]
        by_group = [eta for eta in (self.eta, self._where_possible(data.focal_eta)) if eta is not None]
        found = [[simplest_models(tuple(item.tolist())) for item in np.split(eta, cuts)] for eta in by_group]
        return [frozenset.intersection(*sets) for sets in zip(*found, strict=True)]

    def errors_under(self, fitted: QMatrix, estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean error and mean squared error, for each true latent group, over the fitted groups that overlap it."""
        assert self.eta is not None
        true, own = _overlaps(self.data.q, fitted)
        errors, sizes = estimate[own] - self.eta[true], np.bincount(true)
        return np.bincount(true, errors) / sizes, np.bincount(true, errors**2) / sizes

    def _where_possible(self, eta: np.ndarray | None) -> np.ndarray | None:
        """A latent group without members has no true value to recover."""
        return eta if eta is None or self.data.possible is None else np.where(self.data.possible, eta, np.nan)


@lru_cache(maxsize=16)
def _overlaps(*both: QMatrix) -> np.ndarray:
    """Two rows: positions in the true η and in the fitted η of groups that share persons."""
    pairs = []
    for j, row in enumerate(both[0].entries | both[1].entries):
        union = np.flatnonzero(row)
        patterns = all_profiles(len(union))
        own = [patterns[:, q.entries[j, union] == 1] for q in both]
        pairs.append([q.offsets[j] + p @ (1 << np.arange(p.shape[1])) for q, p in zip(both, own, strict=True)])
    return np.hstack(pairs)


class Truths:
    """Most conditions have one truth, which is read once. Drawn truths are read again, so that they never pile up."""

    def __init__(self, shelf: Shelf, is_own: bool) -> None:
        self._shelf, self._is_own = shelf, is_own
        self._constant: dict[int, Truth] = {}

    def of(self, replications: list[int]) -> dict[int, Truth]:
        """Data sets that are no longer stored are left out."""
        found = {number: self._constant[number] for number in replications if number in self._constant}
        for table in self._shelf.tables([number for number in replications if number not in found], _COLUMNS):
            table = table.filter(table["n"].is_valid()) if table["n"].null_count else table
            values = table.drop_columns("replication")
            if len(table) > 1 and values.slice(1).equals(values.slice(0, len(values) - 1)):
                constant = dict.fromkeys(table["replication"].to_pylist(), self._truth(next(records.rows(table[:1]))))
                self._constant |= constant
                found |= constant
            else:
                found |= {row["replication"]: self._truth(row) for row in records.rows(table)}
        return found

    def profiles(self, replications: list[int]) -> Iterator[tuple[int, np.ndarray]]:
        """The true profiles of those data sets that have them, one at a time."""
        for table in self._shelf.tables(replications, ["n", "profiles"]):
            for row in records.rows(table):
                if row["profiles"] is not None:
                    yield row["replication"], records.matrix(row["profiles"], row["n"])

    def _truth(self, row: records.Row) -> Truth:
        return Truth(records.data_from_record(row), self._is_own)
