"""This module finds what the store already has of the fits in a batch, so that no estimator runs needlessly."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcm.study.run.replication import FitRequest
from dcm.study.spec.plan import Cell
from dcm.study.store import records
from dcm.study.store.data_rows import data_digest
from dcm.study.store.records import Row
from dcm.study.store.store import ESTIMATES, Fits, Store


class FitStart(NamedTuple):
    """This says which results of one fit must still be computed, and which can be copied from earlier stored ones."""

    request: FitRequest  # Its `wanted` is empty if nothing has to be computed.
    copies: dict[str, Row]  # These rows come from an earlier version of the generator, which drew the same data set.
    least_generation: int  # New rows must be stored with at least this number to replace the stored ones.


class ReusableFits:
    """This finds stored results that spare one estimator some work in the replications `numbers` of one condition.

    `missing` names the results that may be needed. Where a user's generator has just drawn a data set, a fit of the
    very same data may exist: either the data set had been lost, or the generator's file was edited in a way that did
    not change it. Unless `may_reuse` is false, that fit is used.
    """

    def __init__(self, store: Store, cell: Cell, missing: Sequence[str], numbers: list[int], may_reuse: bool) -> None:
        self._store, self._cell, self._missing, self._numbers = store, cell, missing, numbers
        self._may_reuse = may_reuse and bool(cell.condition.generator)
        self._fits, last = store.fits(cell), max(numbers)
        self._generations = self._fits.estimates.generations(last)
        self._has_failed = self._fits.estimates.failed_refits(last)
        # What a user's function has returned is more than its row holds, so for an output it has to run again.
        starts_from_rows = ESTIMATES not in missing and not cell.fitter.function
        self._is_rebuilt = (self._generations >= 0) & starts_from_rows
        self._rows = self._fits.estimates.rows([x for x in numbers if self._is_rebuilt[x - 1]], records.FOR_REBUILDING)

    def start(self, number: int, digest: str | None) -> FitStart:
        """Say which results of replication `number` must be computed, and which can be copied from stored ones.

        `digest` is the hash of its data set, or None if drawing that failed. Replications must be asked for in order.
        """
        fitter, generation = self._cell.fitter, int(self._generations[number - 1])
        request = FitRequest(fitter, self._missing, next(self._rows) if self._is_rebuilt[number - 1] else None)
        if ESTIMATES not in self._missing or digest is None:
            return FitStart(request, {}, generation)
        is_of_this_data = generation >= 0 and self._digests[number] == digest
        if self._may_reuse and is_of_this_data and not self._has_failed[number - 1]:
            lacking = [x for x in self._missing if self._fits.folders[x].generations(number)[-1] < generation]
            return FitStart(FitRequest(fitter, lacking), {}, generation)
        copies = self._earlier_rows.get((number, digest), {}) if self._may_reuse and generation < 0 else {}
        wanted = [name for name in self._missing if name not in copies]
        least_generation = generation if is_of_this_data else generation + 1
        return FitStart(FitRequest(fitter, wanted, copies.get(ESTIMATES)), copies, least_generation)

    @cached_property
    def _digests(self) -> np.ndarray:
        return self._fits.estimates.texts("data_digest")

    @cached_property
    def _earlier_rows(self) -> dict[tuple[int, str], dict[str, Row]]:
        """These are the results stored before the user's generator was edited, by replication and hash of the data set.

        A user's estimator has none, since nothing has checked that it still gives those results.
        """
        found: dict[tuple[int, str], dict[str, Row]] = {}
        for condition in [] if self._cell.fitter.function else self._cell.condition.earlier_versions():
            fits = self._store.fits(self._cell.model_copy(update={"condition": condition}))
            for number, rows in self._successful_rows(fits):
                if not (digest := rows[ESTIMATES]["data_digest"]):  # dcm 0.2 stored no digests.
                    data_rows = [row for row in self._store.data(condition).rows([number]) if not row["digest"]]
                    digest = data_digest(data_rows[0]) if data_rows else ""
                found.setdefault((number, digest), rows)
        return found

    def _successful_rows(self, fits: Fits) -> Iterator[tuple[int, dict[str, Row]]]:
        by_number: dict[int, dict[str, Row]] = {}
        lacking = fits.lacking(max(self._numbers))
        for name in self._missing:
            for row in fits.folders[name].rows([x for x in self._numbers if not lacking[name][x - 1]]):
                by_number.setdefault(row["replication"], {})[name] = row
        yield from by_number.items()
