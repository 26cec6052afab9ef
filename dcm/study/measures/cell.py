"""All measures of one estimator in one condition."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from dcm.data import QMatrix
from dcm.study.measures.attributes import AttributeAccuracy
from dcm.study.measures.decisions import BY_COLUMN
from dcm.study.measures.errors import Columns
from dcm.study.measures.montecarlo import Summary, mean_of, sd_of
from dcm.study.measures.recovery import Recovery
from dcm.study.measures.truth import Truths
from dcm.study.spec.plan import Cell
from dcm.study.store import records

_ESTIMATES = (
    "q",
    "bound",
    "eta",
    "se",
    "lower",
    "upper",
    "delta_se",
    "logit_se",
    "pi",
    "mastery_rates",
    "correlations",
)
_ESTIMATES_AND_DECISIONS = (*_ESTIMATES, *BY_COLUMN)
_NUMBERS = ("loglik", "iterations", "seconds", "aar", "par", "brier")
_FURTHER = ("sure_wrong_rate", "calibration_error")
_OTHERS = ("status", "message", "warnings", "n_parameters", "n_extreme", "classified", *_FURTHER)
COLUMNS = (*_OTHERS, *_NUMBERS, *_ESTIMATES_AND_DECISIONS)


class CellMeasures:
    """`per_fit` holds each measure by replication, NaN where there is none. `problems` counts (kind, message)."""

    def __init__(self, cell: Cell, longest: int) -> None:
        self.cell = cell
        self.per_fit: dict[str, np.ndarray] = defaultdict(lambda: np.full(longest, np.nan))
        self.further: set[str] = set()  # the measures that fits.parquet has no column for
        self.n_parameters, self.n_persons = np.full(longest, np.nan), np.full(longest, np.nan)
        self.problems: Counter[tuple[str, str]] = Counter()
        self._unconverged = ""
        self._recovery, self._attributes = Recovery(), AttributeAccuracy()
        self._of_recovery: dict[str, Summary] = {}
        self._fewest = self._recovery.fewest

    def add(self, table: pa.Table, truths: Truths) -> None:
        """Takes a piece of the stored fits."""
        replications = table["replication"].to_numpy()
        status = np.array(table["status"].to_pylist())
        self._count_problems(table, status.tolist())
        numbers = {name: table[name].to_numpy().astype(np.float64) for name in (*_NUMBERS, "n_extreme")}
        extreme = numbers.pop("n_extreme")
        numbers |= {
            "convergence_rate": status == "converged",
            "failure_rate": status == records.FAILED,
            "extreme_parameters": extreme,
            "extreme_rate": np.sign(extreme),
            "seconds_per_iteration": numbers["seconds"]
            / np.where(numbers["iterations"], numbers["iterations"], np.nan),
        }
        for name, values in numbers.items():
            self.per_fit[name][replications - 1] = values
        for name in _FURTHER:
            self.record(name, replications, table[name].to_numpy())
        self.n_parameters[replications - 1] = table["n_parameters"].to_numpy()
        self._add_estimates(table, replications[status != records.FAILED], truths)

    def record(self, name: str, replications: np.ndarray | int, values: np.ndarray | float) -> None:
        self.per_fit[name][replications - 1] = values
        self.further.add(name)

    def finish(self) -> Iterable[tuple[str, Columns]]:
        """Lets go of the sums per parameter, and gives their rows of the result tables."""
        self._of_recovery, tables = self._recovery.finish()
        for kind in self._recovery.irregular:
            self.problems["measure", f"No {kind} bias or RMSE: the parameters differ between replications."] += 1
        if pending := self.cell.replications - np.count_nonzero(~np.isnan(self.per_fit["failure_rate"])):
            self.problems["pending", ""] = int(pending)
        tables.append(("attributes", self._attributes.rows()))
        del self._recovery, self._attributes
        return tables

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        summaries = {name: mean_of(values) for name, values in self.per_fit.items()} | self._of_recovery
        summaries = {name: summary for name, summary in summaries.items() if summary.replications}
        for name, suffix, extreme in (
            ("loglik", "min", np.fmin),
            ("loglik", "max", np.fmax),
            ("iterations", "max", np.fmax),
        ):
            if name in summaries:
                value = extreme.reduce(self.per_fit[name])
                summaries[f"{name}_{suffix}"] = Summary(value, np.nan, summaries[name].replications)
        if "loglik" in summaries and summaries["loglik"].replications > 1:
            summaries["loglik_sd"] = sd_of(self.per_fit["loglik"])
        return summaries

    def subsets(self) -> dict[tuple[str, str], int]:
        """Problems that name each measure which only some of the successful fits have, since these may be unusual."""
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
            if kind == "not_converged":  # such messages differ in their figures, so the first stands for all
                text = self._unconverged = self._unconverged or text
            if text or kind != "converged":
                self.problems["note" if kind == "converged" else kind, text or ""] += 1
        for kind, column in (("warning", "warnings"), ("output", "skipped")):
            self.problems.update((kind, text) for text in table[column].combine_chunks().flatten().to_pylist())

    def _add_estimates(self, table: pa.Table, successful: np.ndarray, truths: Truths) -> None:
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
        self.n_persons[replications - 1] = [truth.data.responses.n_persons for truth in known]
        self._attributes.add(table, truths, known[0].data.q.attributes)
        for measured in self._recovery.add(fits | {"replication": replications, "q": fitted}, known):
            self.record(*measured)
        for column, measure in BY_COLUMN.items():
            for i, stored in enumerate(fits[column]):
                for name, values in measure(stored, known[i], given[i], fitted[i]) if stored else ():
                    if values.size:
                        self.record(name, replications[i], values.mean())
