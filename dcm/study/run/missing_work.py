"""What the store lacks of one condition, replication by replication, and what that is forecast to cost."""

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
    """Which stored rows a job is content with. A forced one wants fits, or data sets too, of a new generation."""

    model_config = ConfigDict(frozen=True)

    fit_generation: int = 0
    data_generation: int = 0
    retries_failures: bool = True


def cells_by_key(plan: Plan) -> dict[str, list[Cell]]:
    """Cells by their condition's key, since conditions that differ in their labels alone share their data."""
    grouped: dict[str, list[Cell]] = {}
    for cell in plan.cells:
        grouped.setdefault(cell.condition.key, []).append(cell)
    return grouped


class Backlog:
    """Arrays are over replications 1, 2, ... `lacking` has one for each shelf, by its cell's key and its name.

    Cells that differ in their labels or outputs alone share their fits, and are one in `cells`.
    """

    def __init__(self, store: Store, cells: list[Cell], demand: Demand) -> None:
        self.condition, size = cells[0].condition, max(cell.replications for cell in cells)
        self._data = store.data(self.condition)
        self.data = self._data.generations(size) < demand.data_generation
        self.data &= demand.retries_failures | ~self._data.failures(size)
        self.lacking: dict[tuple[str, str], np.ndarray] = {}
        self.cells: dict[str, Cell] = {}
        self._shelves = {}
        for cell in cells:
            fits = store.fits(cell)
            wanted = demand.retries_failures | ~fits.failures(cell.replications)
            for name, lacks in fits.lacking(cell.replications, demand.fit_generation).items():
                self.lacking.setdefault((cell.key, name), np.zeros(size, bool))[: cell.replications] |= lacks & wanted
                self._shelves[cell.key, name] = fits.shelves[name]
            twin = self.cells.get(cell.key, cell)
            outputs = tuple(sorted({*twin.fitter.outputs, *cell.fitter.outputs}))
            if outputs != twin.fitter.outputs:
                twin = twin.model_copy(update={"fitter": twin.fitter.model_copy(update={"outputs": outputs})})
            self.cells[cell.key] = twin

    @cached_property
    def fits(self) -> np.ndarray:
        """How many cells lack anything."""
        by_cell: dict[str, np.ndarray] = {}
        for (key, _), lacks in self.lacking.items():
            by_cell[key] = by_cell.get(key, False) | lacks
        return np.sum(list(by_cell.values()), axis=0)

    @cached_property
    def is_open(self) -> np.ndarray:
        return self.data | (self.fits > 0)

    @property
    def generation(self) -> int:
        """The highest in these shelves."""
        parts = [part for shelf in (self._data, *self._shelves.values()) for part in shelf.holdings.parts]
        return max((part.generation for part in parts), default=0)

    @cached_property
    def seconds(self) -> np.ndarray:
        seconds = self.data * self.data_seconds if self.data.any() else np.zeros(len(self.data))
        for numbers, needs in self.groups(np.flatnonzero(self.fits) + 1):
            seconds[numbers - 1] += self.seconds_of(needs)
        return seconds + self.is_open * forecast.shelf_seconds(len(self._shelves)) / max(self.is_open.sum(), 1)

    @cached_property
    def data_seconds(self) -> float:
        return forecast.data_seconds(self.condition, self._data)

    def seconds_of(self, needs: list[Need]) -> float:
        total = 0.0
        for need in needs:
            runs_fit = FitRequest(need.cell.fitter, need.shelves).needs_fit and self._runs_again(need.cell)
            names = {*need.shelves, ESTIMATES} if runs_fit else need.shelves
            total += sum(self._row_seconds[need.cell.key, name] for name in names)
        return forecast.with_parts(total, sum(len(need.shelves) for need in needs))

    def _runs_again(self, cell: Cell) -> bool:
        """For an output, as far as the plan tells. Rows of format 1 that hold too little are not foreseen."""
        return bool(cell.fitter.function) or not cell.fitter.keeps_draws

    def groups(self, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, list[Need]]]:
        """These replications, grouped by what they lack."""
        lacks = np.packbits([each[numbers - 1] for each in self.lacking.values()], axis=0)
        patterns = np.ascontiguousarray(lacks.T).view(f"S{len(lacks)}").ravel()
        for first in np.unique(patterns, return_index=True)[1]:
            names: dict[str, list[str]] = {}
            for (key, name), each in self.lacking.items():
                if each[numbers[first] - 1]:
                    names.setdefault(key, []).append(name)
            needs = [Need(cell=self.cells[key], shelves=tuple(shelves)) for key, shelves in names.items()]
            yield numbers[patterns == patterns[first]], needs

    @cached_property
    def _row_seconds(self) -> dict[tuple[str, str], float]:
        rules, seconds = Counter(cell.family for cell in self.cells.values()), {}
        for (key, name), shelf in self._shelves.items():
            cell = self.cells[key]
            if name == ESTIMATES:
                seconds[key, name] = forecast.fit_seconds(cell, shelf, rules[cell.family])
            else:
                seconds[key, name] = forecast.output_seconds(shelf, seconds[key, ESTIMATES])
        return seconds
