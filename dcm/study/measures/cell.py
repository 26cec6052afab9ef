"""This module computes all measures of one estimator in one condition."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from dcm.data import QMatrix
from dcm.study.measures.attributes import AttributeAccuracy
from dcm.study.measures.decisions import BY_COLUMN, Setting
from dcm.study.measures.errors import Columns
from dcm.study.measures.montecarlo import Summary, mean_of, sd_of
from dcm.study.measures.recovery import Recovery
from dcm.study.measures.truth import TruthReader
from dcm.study.spec.plan import Cell
from dcm.study.store import records

_ITEM_ESTIMATES = ("q", "bound", "eta", "se", "lower", "upper", "delta_se", "logit_se")
_OTHER_ESTIMATES = ("pi", "mastery_rates", "correlations", "estimates", "errors", "intervals")
_ESTIMATES_AND_DECISIONS = (*_ITEM_ESTIMATES, *_OTHER_ESTIMATES, *BY_COLUMN)
_NUMBERS = ("loglik", "iterations", "seconds", "aar", "par", "brier")
_FURTHER = ("sure_wrong_rate", "calibration_error")
_OTHERS = ("status", "message", "warnings", "n_parameters", "n_extreme", "classified", "masters", *_FURTHER)
COLUMNS = (*_OTHERS, *_NUMBERS, *_ESTIMATES_AND_DECISIONS)

# Each of these measures is a statistic other than the mean of one number per fit.
_EXTREMES = {"loglik_min": np.fmin, "loglik_max": np.fmax, "iterations_max": np.fmax}


def _numbers_of_fits(table: pa.Table, status: np.ndarray) -> dict[str, np.ndarray]:
    """Return the measures that follow from a fit's own columns, with a value for each row of the table."""
    numbers = {name: table[name].to_numpy().astype(np.float64) for name in _NUMBERS}
    extreme = table["n_extreme"].to_numpy().astype(np.float64)
    return numbers | {
        "convergence_rate": status == "converged",
        "failure_rate": status == records.FAILED,
        "extreme_parameters": extreme,
        "extreme_rate": np.sign(extreme),
        "seconds_per_iteration": numbers["seconds"] / np.where(numbers["iterations"], numbers["iterations"], np.nan),
    }


class CellMeasures:
    """This class computes a study's measures, such as bias and accuracy, for one estimator in one condition.

    Call `add` for each table of stored fits and then `finish`, and read `summaries`. `per_fit` holds each measure in
    replications 1 to `longest`, with NaN where there is no value. `problems` counts the fits for each kind of problem
    and message. Rejection rates are given at 0.05 and at `levels`.
    """

    def __init__(self, cell: Cell, longest: int, levels: Sequence[float] = ()) -> None:
        self.cell, self._levels = cell, levels
        self.per_fit: dict[str, np.ndarray] = defaultdict(lambda: np.full(longest, np.nan))
        self.further: set[str] = set()  # These measures have no column in fits.parquet.
        self.n_parameters, self.n_persons = np.full(longest, np.nan), np.full(longest, np.nan)
        self.problems: Counter[tuple[str, str]] = Counter()
        self._unconverged = ""
        self._recovery, self._attributes = Recovery(), AttributeAccuracy()
        self._of_recovery: dict[str, Summary] = {}
        self._fewest, self._replications = self._recovery.fewest, self._recovery.replications

    def add(self, table: pa.Table, truths: TruthReader) -> None:
        """Compute the measures of each fit in a table of stored fits, against its true values, and record them."""
        replications = table["replication"].to_numpy()
        status = np.array(table["status"].to_pylist())
        self._count_problems(table, status.tolist())
        for name, values in _numbers_of_fits(table, status).items():
            self.per_fit[name][replications - 1] = values
        for name in _FURTHER:
            self.record(name, replications, table[name].to_numpy())
        self.n_parameters[replications - 1] = table["n_parameters"].to_numpy()
        self._add_estimates(table, replications[status != records.FAILED], truths)

    def record(self, name: str, replications: np.ndarray | int, values: np.ndarray | float) -> None:
        """Record a measure's value in each of these replications, to be listed in the result table `measures`."""
        self.per_fit[name][replications - 1] = values
        self.further.add(name)

    def finish(self) -> Iterable[tuple[str, Columns]]:
        """Return the rows of the result tables on parameters, items and attributes, and free their running sums."""
        self._of_recovery, tables = self._recovery.finish()
        for name in self._of_recovery.keys() & self.further:  # A user's number has the name of such a measure.
            self.further.remove(name)
            self.record(f"own_{name}", np.arange(len(self.n_persons)) + 1, self.per_fit.pop(name))
        for note in sorted(self._recovery.notes):
            self.problems["note", note] = int(np.count_nonzero(self.per_fit["failure_rate"] == 0))
        if pending := self.cell.replications - np.count_nonzero(~np.isnan(self.per_fit["failure_rate"])):
            self.problems["pending", ""] = int(pending)
        tables.append(("attributes", self._attributes.rows()))
        del self._recovery, self._attributes
        return tables

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """This maps each measure's name to its value over all replications. One that no fit has is left out."""
        summaries = {name: mean_of(values) for name, values in self.per_fit.items()} | self._of_recovery
        summaries = {name: summary for name, summary in summaries.items() if summary.replications}
        for name, extreme in _EXTREMES.items():
            if (of := name.rpartition("_")[0]) in summaries:
                summaries[name] = Summary(extreme.reduce(self.per_fit[of]), np.nan, summaries[of].replications)
        if "loglik" in summaries and summaries["loglik"].replications > 1:
            summaries["loglik_sd"] = sd_of(self.per_fit["loglik"])
        return summaries

    def replications_with(self, name: str) -> np.ndarray:
        """Return the numbers of the replications that contribute to the measure with this name."""
        if name not in self._replications:
            values = self.per_fit[name if name in self.per_fit else name.rpartition("_")[0]]
            self._replications[name] = np.flatnonzero(~np.isnan(values)) + 1
        return self._replications[name]

    def subsets(self) -> dict[tuple[str, str], int]:
        """Report the measures that only some successful fits have, since those fits may be unusual.

        The result maps a kind of problem and its message to the number of fits that lack the measures.
        """
        successful = int(np.count_nonzero(self.per_fit["failure_rate"] == 0))
        by_count: dict[int, list[str]] = defaultdict(list)
        for name, summary in self.summaries.items():
            if (count := self._fewest.get(name, summary.replications)) < successful:
                by_count[count].append(name)
        return {
            ("subset", f"{', '.join(names)}: from only {count} of the {successful} successful fits."): successful
            - count
            for count, names in by_count.items()
        }

    def _count_problems(self, table: pa.Table, status: list[str]) -> None:
        for kind, text in zip(status, table["message"].to_pylist(), strict=True):
            if kind == "not_converged":  # Such messages differ in their figures, so the first stands for all.
                text = self._unconverged = self._unconverged or text
            if text or kind != "converged":
                self.problems["note" if kind == "converged" else kind, text or ""] += 1
        for kind, column in (("warning", "warnings"), ("output", "skipped")):
            self.problems.update((kind, text) for text in table[column].combine_chunks().flatten().to_pylist())

    def _add_estimates(self, table: pa.Table, successful: np.ndarray, truths: TruthReader) -> None:
        """Record the measures that compare the successful fits' estimates and decisions with the true values."""
        found = truths.of(successful.tolist())
        if lost := len(successful) - len(found):
            self.problems["measure", "The data set is no longer stored, so the estimates were not compared."] += lost
        if not found:
            return
        if len(found) < len(table):
            table = table.filter(np.isin(table["replication"].to_numpy(), list(found)))
        replications = table["replication"].to_numpy()
        fits: Columns = {name: records.cells(table[name].combine_chunks()) for name in _ESTIMATES_AND_DECISIONS}
        known = [found[replication] for replication in replications.tolist()]
        given = [truth.data.q if self.cell.fitter.true_q else truth.data.fitted_q for truth in known]
        fitted = [
            QMatrix.of(records.matrix(own, q.n_items)) if own else q for own, q in zip(fits["q"], given, strict=True)
        ]
        self.n_persons[replications - 1] = [
            np.nan if x.data.responses is None else len(x.data.responses) for x in known
        ]
        if table["classified"].null_count < len(table):
            attributes = next(truth.data.q.attributes for truth in known if truth.data.q is not None)
            self.record("kappa", *self._attributes.add(table, truths, attributes))
        for measured in self._recovery.add(fits | {"replication": replications, "q": fitted}, known):
            self.record(*measured)
        for column, measure in BY_COLUMN.items():
            for i, stored in enumerate(fits[column]):
                for name, values in (
                    measure(stored, Setting(known[i], given[i], fitted[i], self._levels)) if stored else ()
                ):
                    if values.size:
                        self.record(name, replications[i], values.mean())
