"""This module measures all estimators in one condition, over all their fits or over chosen replications."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from dcm.study.measures.catalogue import OF_ALL_FITS
from dcm.study.measures.cell import COLUMNS, CellMeasures
from dcm.study.measures.comparison import add_rankings
from dcm.study.measures.errors import Columns
from dcm.study.measures.montecarlo import Summary, mean_of
from dcm.study.measures.truth import TruthReader
from dcm.study.measures.user_measures import add_user_measures
from dcm.study.results import COLUMNS as RESULT_COLUMNS
from dcm.study.spec.plan import Cell, Plan
from dcm.study.store.store import Store
from dcm.study.user_code.isolation import Children

Rows = Callable[[str, str, Columns], None]  # This takes an estimator's label, a result table's name, and its rows.
Summaries = Iterator[tuple[str, Summary]]


class ConditionMeasures:
    """This class reads the stored fits of one condition of a study, and measures them in `by_estimator`.

    The rows of the result tables on single fits and parameters are handed to `keep` as they are made.
    """

    def __init__(self, plan: Plan, cells: Sequence[Cell], children: Children, keep: Rows = lambda *_: None) -> None:
        self._store, condition = Store(plan.folder), cells[0].condition
        self._truths = TruthReader(self._store.data(condition), is_own=bool(condition.generator))
        self._longest, self._levels = max(cell.replications for cell in cells), plan.study.alpha
        self._subsets: dict[tuple[str, bytes], dict[str, Summary]] = {}
        self.by_estimator: dict[str, CellMeasures] = {}
        for cell in cells:
            measures = self.by_estimator[cell.estimator] = CellMeasures(cell, self._longest, self._levels)
            fits, per_fit = self._store.fits(cell), list(RESULT_COLUMNS["fits"])
            for table in fits.tables(cell.replications, [*COLUMNS, *per_fit]):
                measures.add(table, self._truths)
                keep(cell.estimator, "fits", {name: table[name] for name in per_fit})
            if (failed_refits := fits.estimates.failed_refits(cell.replications)).any():
                messages = fits.estimates.failure_messages(cell.replications)
                measures.problems.update(("refit_failed", messages[int(i) + 1]) for i in np.flatnonzero(failed_refits))
            add_user_measures(measures, plan, children)
            for name, columns in measures.finish():
                keep(cell.estimator, name, columns)
        add_rankings(list(self.by_estimator.values()))

    def of_converged(self, label: str) -> Summaries:
        """Yield one estimator's measures over the fits that converged."""
        per_fit = self.by_estimator[label].per_fit
        converged = per_fit["convergence_rate"] == 1
        is_all = (converged == (per_fit["failure_rate"] == 0)).all()
        summaries = self.by_estimator[label].summaries if is_all else self._over(label, np.flatnonzero(converged) + 1)
        return ((name, summary) for name, summary in summaries.items() if name not in OF_ALL_FITS)

    def of_shared(self, label: str) -> Summaries:
        """Yield one estimator's measures, over only the replications that the estimators have in common.

        For each measure, those are the replications in which it has a value for every estimator that reports it.
        """
        for name in self.by_estimator[label].summaries:
            used = [each.replications_with(name) for each in self.by_estimator.values() if name in each.summaries]
            if summary := self.summary(label, name, reduce(_shared, used)):
                yield name, summary

    def differences(self, label: str, other: "ConditionMeasures", other_label: str) -> Summaries:
        """Yield one estimator's measures less those of an estimator in `other`, over the replications that both have.

        The two are paired by replication. So `other` must be this condition, or one with common random numbers.
        """
        ours, theirs = self.by_estimator[label], other.by_estimator[other_label]
        for name in (name for name in ours.summaries if name in theirs.summaries):
            shared = _shared(ours.replications_with(name), theirs.replications_with(name))
            if name in ours.per_fit and name in theirs.per_fit:
                yield name, mean_of(ours.per_fit[name][shared - 1] - theirs.per_fit[name][shared - 1])
                continue
            first, second = self.summary(label, name, shared), other.summary(other_label, name, shared)
            if first and second and first.draws is not None and second.draws is not None:
                count = min(first.replications, second.replications)
                yield name, Summary.of_draws(first.value - second.value, first.draws - second.draws, count)

    def summary(self, label: str, name: str, replications: np.ndarray) -> Summary | None:
        """Return one estimator's measure over some of the replications in which it has that measure."""
        measures = self.by_estimator[label]
        if len(replications) == len(measures.replications_with(name)):
            return measures.summaries[name]
        if name in measures.per_fit:
            return mean_of(measures.per_fit[name][replications - 1])
        return self._over(label, replications).get(name)

    def _over(self, label: str, replications: np.ndarray) -> dict[str, Summary]:
        """Return all of an estimator's measures over these replications, for which its fits are read again."""
        if (key := (label, replications.tobytes())) not in self._subsets:
            every = self.by_estimator[label]
            measures = CellMeasures(every.cell, self._longest, self._levels)
            for table in self._store.fits(every.cell).tables(replications, COLUMNS):
                measures.add(table, self._truths)
            measures.finish()
            is_chosen = np.isin(np.arange(1, self._longest + 1), replications)
            measures.per_fit.update({name: np.where(is_chosen, x, np.nan) for name, x in every.per_fit.items()})
            self._subsets[key] = measures.summaries
        return self._subsets[key]


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first if np.array_equal(first, second) else np.intersect1d(first, second, assume_unique=True)
