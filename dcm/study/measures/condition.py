"""The measures of all estimators in one condition."""

from collections.abc import Callable, Sequence

import numpy as np

from dcm.study.measures.cell import COLUMNS, CellMeasures
from dcm.study.measures.comparison import add_rankings
from dcm.study.measures.errors import Columns
from dcm.study.measures.own import add_own_measures
from dcm.study.measures.truth import Truths
from dcm.study.results import COLUMNS as RESULT_COLUMNS
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store.store import Store
from dcm.study.user_code.isolation import Children

Rows = Callable[[str, str, Columns], None]  # takes an estimator's label, a result table's name, and rows for it


class ConditionMeasures:
    """`by_estimator` holds the measures over all stored fits. `keep` gets the rows per fit and per parameter."""

    def __init__(self, plan: Plan, cells: Sequence[Cell], children: Children, keep: Rows = lambda *_: None) -> None:
        self._store, condition = Store(plan.folder), cells[0].condition
        self._truths = Truths(self._store.data(condition), is_own=bool(condition.generator))
        self._longest = max(cell.replications for cell in cells)
        self.by_estimator: dict[str, CellMeasures] = {}
        for cell in cells:
            measures = self.by_estimator[cell.estimator] = CellMeasures(cell, self._longest)
            per_fit = list(RESULT_COLUMNS["fits"])
            for table in self._store.fits(cell).tables(cell.replications, [*COLUMNS, *per_fit]):
                measures.add(table, self._truths)
                keep(cell.estimator, "fits", {name: table[name] for name in per_fit})
            add_own_measures(measures, plan, children)
            for name, columns in measures.finish():
                keep(cell.estimator, name, columns)
        add_rankings(list(self.by_estimator.values()))

    def of_converged(self, label: str) -> CellMeasures:
        """One estimator's measures over the fits that converged."""
        every = self.by_estimator[label]
        converged = every.per_fit["convergence_rate"] == 1
        if (converged == (every.per_fit["failure_rate"] == 0)).all():
            return every
        measures = CellMeasures(every.cell, self._longest)
        for table in self._store.fits(every.cell).tables(np.flatnonzero(converged) + 1, COLUMNS):
            measures.add(table, self._truths)
        measures.finish()
        measures.per_fit.update({name: np.where(converged, values, np.nan) for name, values in every.per_fit.items()})
        return measures
