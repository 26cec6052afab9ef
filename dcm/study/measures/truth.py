"""This module reads the true values of a condition's data sets, without their answers."""

from collections.abc import Hashable, Iterator
from functools import cached_property, lru_cache

import numpy as np

from dcm.data import QMatrix, all_profiles
from dcm.simulation.items import simplest_models
from dcm.study.store import records
from dcm.study.store.data_rows import CONTENT_COLUMNS, data_from_record
from dcm.study.store.data_set import DataSet
from dcm.study.store.part_folder import PartFolder
from dcm.study.store.parts import are_failures

_PER_PERSON = ("answers", "weights", "groups", "profiles", "clusters", "strata", "replicates", "covariates")
_COLUMNS = ["status", *(name for name in CONTENT_COLUMNS if name not in (*_PER_PERSON, "skills", "is_random", "extra"))]


class TrueValues:
    """This holds the true values of one data set. `is_own` says that a user's generator drew it."""

    def __init__(self, data: DataSet, is_own: bool) -> None:
        self.data, self._is_own = data, is_own
        self.eta = self._where_possible(data.eta)

    @cached_property
    def layout(self) -> Hashable:
        """This is equal for data sets whose true values have the same names and shapes, and so can be stacked."""
        data = self.data
        arrays = {name: getattr(data, name) for name in ("eta", "pi", "mastery_rates", "correlations")}
        shapes = [(name, x.shape) for name, x in (*arrays.items(), *data.truth.items()) if x is not None]
        return None if data.q is None else data.q.offsets.tobytes(), *shapes

    @cached_property
    def has_dif(self) -> np.ndarray | None:
        """This says for each item whether it has DIF, and is None where a user's generator does not tell."""
        data = self.data
        if data.has_dif is not None:
            return data.has_dif
        if data.focal_eta is None:
            return None if self._is_own else np.zeros(data.q.n_items, dtype=bool)
        if self.eta is None:
            return None
        return np.logical_or.reduceat(np.abs(data.focal_eta - self.eta) > 1e-9, data.q.offsets[:-1])

    @cached_property
    def models(self) -> list[frozenset[str]]:
        """These are the simplest models that hold for each item. The set is empty where that is not known."""
        data, cuts = self.data, self.data.q.offsets[1:-1]
        if self.eta is None:  # A saturated model's name leaves open whether a simpler one holds.
            names = [data.model] * data.q.n_items if isinstance(data.model, str) else data.model
            return [frozenset({name.lower()} - {"gdina", "lcdm"}) for name in names]
        by_group = [eta for eta in (self.eta, self._where_possible(data.focal_eta)) if eta is not None]
        found = [[simplest_models(tuple(item.tolist())) for item in np.split(eta, cuts)] for eta in by_group]
        return [frozenset.intersection(*sets) for sets in zip(*found, strict=True)]

    def errors_under(self, fitted: QMatrix, estimate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean error and mean squared error of success probabilities that were fitted under a wrong Q.

        Each true latent group gets the means over the fitted latent groups that share profiles with it.
        """
        assert self.eta is not None
        true, own = _overlaps(self.data.q, fitted)
        errors, sizes = estimate[own] - self.eta[true], np.bincount(true)
        return np.bincount(true, errors) / sizes, np.bincount(true, errors**2) / sizes

    def _where_possible(self, eta: np.ndarray | None) -> np.ndarray | None:
        """Return η with NaN for each latent group without members, since it has no true value to recover."""
        return eta if eta is None or self.data.possible is None else np.where(self.data.possible, eta, np.nan)


@lru_cache(maxsize=16)
def _overlaps(*both: QMatrix) -> np.ndarray:
    """Pair the latent groups that an item has under two Q-matrices, wherever they share a profile.

    The result has two rows, with the pairs' positions among the success probabilities of the first Q and of the second.
    """
    pairs = []
    for j, row in enumerate(both[0].entries | both[1].entries):
        union = np.flatnonzero(row)
        patterns = all_profiles(len(union))
        own = [patterns[:, q.entries[j, union] == 1] for q in both]
        pairs.append([q.offsets[j] + p @ (1 << np.arange(p.shape[1])) for q, p in zip(both, own, strict=True)])
    return np.hstack(pairs)


class TruthReader:
    """This class reads the true parameters and profiles of the simulated data sets in one condition of a study.

    True values that many data sets share are kept in memory, and others are read again when needed.
    """

    def __init__(self, folder: PartFolder, is_own: bool) -> None:
        self._folder, self._is_own = folder, is_own
        self._constant: dict[int, TrueValues] = {}

    def of(self, replications: list[int]) -> dict[int, TrueValues]:
        """Return the truth of each of these replications, apart from those whose data set is no longer stored."""
        found = {number: self._constant[number] for number in replications if number in self._constant}
        for table in self._folder.tables([number for number in replications if number not in found], _COLUMNS):
            table = table.filter(~failed) if (failed := are_failures(table)).any() else table
            values = table.drop_columns("replication")
            if len(table) > 1 and values.slice(1).equals(values.slice(0, len(values) - 1)):
                constant = dict.fromkeys(table["replication"].to_pylist(), self._truth(next(records.rows(table[:1]))))
                self._constant |= constant
                found |= constant
            else:
                found |= {row["replication"]: self._truth(row) for row in records.rows(table)}
        return found

    def profiles(self, replications: list[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the number and the true profiles of each of these replications that has them."""
        for table in self._folder.tables(replications, ["n", "profiles"]):
            for row in records.rows(table):
                if row["profiles"] is not None:
                    yield row["replication"], records.matrix(row["profiles"], row["n"])

    def _truth(self, row: records.Row) -> TrueValues:
        return TrueValues(data_from_record(row), self._is_own)
