"""This module finds what the store lacks of one condition, replication by replication, and forecasts its cost."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict

from dcm.study.run import forecast
from dcm.study.run.batches import Need
from dcm.study.run.replication import FitRequest
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store.store import ESTIMATES, Store


class Demand(BaseModel):
    """This says which stored results a job accepts, and so which it computes again.

    Stored fits and data sets carry a generation, a number that rises when they are recomputed. Those below
    `fit_generation` or `data_generation` are not accepted.
    """

    model_config = ConfigDict(frozen=True)

    fit_generation: int = 0
    data_generation: int = 0
    retries_failures: bool = True


def cells_by_key(plan: Plan) -> dict[str, list[Cell]]:
    """Group a study's pairs of condition and estimator by the hash that identifies the condition's data sets.

    Conditions that differ only in their labels have the same hash, and share their data.
    """
    grouped: dict[str, list[Cell]] = {}
    for cell in plan.cells:
        grouped.setdefault(cell.condition.key, []).append(cell)
    return grouped


class MissingWork:
    """This says which results of one condition are not yet stored. Each array has an entry for every replication.

    `data` says which data sets must be drawn. `lacking` says which fits and follow-up analyses must be computed, by the
    estimator's hash and the result's name. Estimators that differ only in labels or analyses share their fits, and have
    one entry in `cells`.
    """

    def __init__(self, store: Store, cells: list[Cell], demand: Demand) -> None:
        self.condition, size = cells[0].condition, max(cell.replications for cell in cells)
        self._data = store.data(self.condition)
        self.data = self._data.generations(size) < demand.data_generation
        self.data &= demand.retries_failures | ~self._data.failures(size)
        self.lacking: dict[tuple[str, str], np.ndarray] = {}
        self.cells: dict[str, Cell] = {}
        self._folders, self._is_forced = {}, demand.fit_generation > 0
        for cell in cells:
            fits = store.fits(cell)
            wanted = demand.retries_failures | ~fits.failures(cell.replications)
            # A user's generator may not draw a lost data set the same again, so its fits may be needed too.
            is_in_doubt = self.data[: cell.replications] & bool(self.condition.generator)
            for name, lacks in fits.lacking(cell.replications, demand.fit_generation).items():
                own = self.lacking.setdefault((cell.key, name), np.zeros(size, bool))
                own[: cell.replications] |= (lacks | is_in_doubt) & wanted
                self._folders[cell.key, name] = fits.folders[name]
            twin = self.cells.get(cell.key, cell)
            outputs = tuple(sorted({*twin.fitter.outputs, *cell.fitter.outputs}))
            if outputs != twin.fitter.outputs:
                twin = twin.model_copy(update={"fitter": twin.fitter.model_copy(update={"outputs": outputs})})
            self.cells[cell.key] = twin

    @cached_property
    def fits(self) -> np.ndarray:
        """This counts for each replication the estimators whose fit or follow-up analyses must still be computed."""
        by_cell: dict[str, np.ndarray] = {}
        for (key, _), lacks in self.lacking.items():
            by_cell[key] = by_cell.get(key, False) | lacks
        return np.sum(list(by_cell.values()), axis=0)

    @cached_property
    def is_open(self) -> np.ndarray:
        """This says for each replication whether its data set, a fit or a follow-up analysis must still be computed."""
        return self.data | (self.fits > 0)

    @property
    def generation(self) -> int:
        """This is the highest generation of the condition's stored files, a number that each recomputation raises."""
        parts = [part for folder in (self._data, *self._folders.values()) for part in folder.holdings.parts]
        return max((part.generation for part in parts), default=0)

    @cached_property
    def seconds(self) -> np.ndarray:
        """This is the forecast time of each replication's missing work."""
        seconds = self.data * self.data_seconds if self.data.any() else np.zeros(len(self.data))
        for numbers, needs in self.groups(np.flatnonzero(self.fits) + 1):
            seconds[numbers - 1] += self.seconds_of(needs)
        return seconds + self.is_open * forecast.folder_seconds(len(self._folders)) / max(self.is_open.sum(), 1)

    @cached_property
    def data_seconds(self) -> float:
        """This is the forecast time of drawing one data set."""
        return forecast.data_seconds(self.condition, self._data)

    def seconds_of(self, needs: list[Need]) -> float:
        """Forecast the seconds that one replication takes to compute and store the missing results in `needs`."""
        total = 0.0
        for need in needs:
            runs_fit = FitRequest(need.cell.fitter, need.missing).needs_fit and self._runs_again(need.cell)
            names = {*need.missing, ESTIMATES} if runs_fit else need.missing
            total += sum(self._row_seconds[need.cell.key, name] for name in names)
        return forecast.with_parts(total, sum(len(need.missing) for need in needs))

    def _runs_again(self, cell: Cell) -> bool:
        """Say whether adding a follow-up analysis to a stored fit means running the estimator again.

        This ignores that some fits stored by dcm 0.1 hold too little and must be repeated as well.
        """
        return bool(cell.fitter.function) or not cell.fitter.keeps_draws

    def groups(self, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, list[Need]]]:
        """Split these replications into groups that lack the same results, and yield each with what it lacks."""
        lacks = np.packbits([each[numbers - 1] for each in self.lacking.values()], axis=0)
        patterns = np.ascontiguousarray(lacks.T).view(f"S{len(lacks)}").ravel()
        for first in np.unique(patterns, return_index=True)[1]:
            names: dict[str, list[str]] = {}
            for (key, name), each in self.lacking.items():
                if each[numbers[first] - 1]:
                    names.setdefault(key, []).append(name)
            needs = [
                Need(cell=self.cells[key], missing=tuple(x), is_forced=self._is_forced) for key, x in names.items()
            ]
            yield numbers[patterns == patterns[first]], needs

    @cached_property
    def _row_seconds(self) -> dict[tuple[str, str], float]:
        rules, seconds = Counter(cell.family for cell in self.cells.values()), {}
        for (key, name), folder in self._folders.items():
            cell = self.cells[key]
            if name == ESTIMATES:
                seconds[key, name] = forecast.fit_seconds(cell, folder, rules[cell.family])
            else:
                seconds[key, name] = forecast.output_seconds(folder, seconds[key, ESTIMATES])
        return seconds
