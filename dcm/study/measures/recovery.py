"""This module measures how well parameters are recovered: by element, by item, and over all of one kind.

Let e[r, p] be the estimate less the truth of parameter p in replication r, and write mean_r and mean_p for means.

    bias         = mean_p |mean_r e|             signed_bias = mean_r mean_p e
    rmse         = mean_p sqrt(mean_r e²)        pooled_rmse = sqrt(mean_r mean_p e²)
    coverage     = mean_r (the share of the fit's 95% intervals that hold the truth)
    se_ratio     = sum_p sqrt(mean_r se²) / sum_p sd_r e

The forms on the right need no parameter to recur. Where the replications have different numbers of parameters, as when
Q is drawn afresh for each, they also stand in for those on the left.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dcm.data import QMatrix
from dcm.study.measures.errors import Columns, Errors, ReportedErrors, covered
from dcm.study.measures.estimates import (
    EstimateBlock,
    all_estimates,
    grouped,
    is_always_zero,
    parameter_labels,
    stacked,
)
from dcm.study.measures.montecarlo import Summary
from dcm.study.measures.truth import TrueValues

_USUAL_BOUND = 1e-4  # This is assumed of a user's estimator that states no bound.
_NEAR_BOUND = 1e-6
_MOST_ELEMENTS = 100_000  # A larger array is scored only as a whole, since each element takes 2 kB of sums.

PerFit = tuple[str, np.ndarray, np.ndarray]  # This is a measure's name, some replications, and its values in them.


class _Kind:
    """This class sums the estimation errors of one kind of parameter, such as guess or slip, over replications.

    `truth` is any one data set's true values, from which the parameters' labels are taken.
    """

    def __init__(self, name: str, size: int, truth: TrueValues) -> None:
        self.name, self.truth = name, truth
        self.pooled, self.replications = Errors(1), list[np.ndarray]()
        self.by_element = Errors(size) if size <= _MOST_ELEMENTS else None
        self.reported: ReportedErrors | None = None

    def add(self, replications: np.ndarray, true: np.ndarray, estimates: EstimateBlock) -> Iterator[PerFit]:
        """Add some fits' estimation errors to the sums, and yield each fit's coverage if it reports intervals."""
        error = estimates.values - true
        squared = error**2 if estimates.squared is None else estimates.squared
        counts = ~np.isnan(error) & ~is_always_zero(self.name, true, squared)
        means = (np.sum(x, axis=1, where=counts, keepdims=True) / counts.sum(axis=1)[:, None] for x in (error, squared))
        self.pooled.add(replications, np.zeros((len(error), 1)), *means)
        self.replications.append(replications[counts.any(axis=1)])
        if self.by_element and self.by_element.size != true.shape[1]:
            self.by_element = self.reported = None
        if self.by_element:
            self.by_element.add(replications, true, error, squared)
        if estimates.reported:
            holds = covered(true, estimates.values, *estimates.reported)
            given = np.count_nonzero(~np.isnan(holds), axis=1)
            yield self.measure("coverage"), replications, np.nansum(holds, axis=1) / given
            if self.name == "item":
                yield "interval_rate", replications, given / np.count_nonzero(~np.isnan(true), axis=1)
            if self.by_element:
                self.reported = self.reported or ReportedErrors(true.shape[1])
                self.reported.add(replications, error, estimates.reported[0], holds)

    def measure(self, statistic: str) -> str:
        """Return a measure's name, such as "guess_bias", from the kind of parameter and the statistic.

        The coverage and SE ratio of the success probabilities go without a prefix.
        """
        return (
            statistic if self.name == "item" and statistic in ("coverage", "se_ratio") else f"{self.name}_{statistic}"
        )


class Recovery:
    """This class measures how well one estimator recovers the true parameters in one condition of a study."""

    def __init__(self) -> None:
        self.notes: set[str] = set()
        self.fewest: dict[str, int] = {}  # For each measure, this is the fewest estimates that any parameter has.
        self.replications: dict[str, np.ndarray] = {}  # For each measure, these are the replications that it uses.
        self._kinds: dict[str, _Kind] = {}

    def add(self, fits: Columns, truths: list[TrueValues]) -> Iterator[PerFit]:
        """Compare some successful fits' estimates with the true values, and add their errors to the running sums.

        It yields each measure that single fits have, as its name, the replications and their values.
        """
        for rows in grouped((i for i, eta in enumerate(fits["eta"]) if eta is not None), lambda i: len(fits["eta"][i])):
            bounds = np.array([[_USUAL_BOUND if fits["bound"][i] is None else fits["bound"][i]] for i in rows])
            on_bound = np.abs(stacked(fits["eta"], rows) - 0.5) >= 0.5 - bounds - _NEAR_BOUND
            yield "boundary_parameters", fits["replication"][rows], on_bound.sum(axis=1)
        for estimates in all_estimates(fits, truths):
            name, true = estimates.kind, estimates.true
            if true is None:
                self.notes.add(f"The estimates of {name!r} are not scored: no true values have that name and size.")
                continue
            if name not in self._kinds:
                self._kinds[name] = _Kind(name, true.shape[1], truths[estimates.rows[0]])
            yield from self._kinds[name].add(fits["replication"][estimates.rows], true, estimates)

    def finish(self) -> tuple[dict[str, Summary], list[tuple[str, Columns]]]:
        """Return the measures over all replications, and the rows of the result tables `parameters` and `items`."""
        summaries: dict[str, Summary] = {}
        tables: list[tuple[str, Columns]] = []
        for kind in self._kinds.values():
            if not len(replications := np.sort(np.concatenate(kind.replications))):
                continue
            signed, rmse = kind.pooled.of_single_parameter()
            own = {"bias": replace(signed, value=abs(signed.value), draws=None), "rmse": rmse}
            if kind.by_element:
                own = self._by_element(kind, kind.by_element, tables)
            else:
                self.notes.add(
                    f"{kind.name}_bias and {kind.name}_rmse are pooled: the parameters vary or are too many."
                )
            own |= {"pooled_rmse": rmse} | ({} if kind.name == "class" else {"signed_bias": signed})
            for statistic, summary in own.items():
                summaries[kind.measure(statistic)], self.replications[kind.measure(statistic)] = summary, replications
        return summaries, tables

    def _by_element(self, kind: _Kind, errors: Errors, tables: list[tuple[str, Columns]]) -> dict[str, Summary]:
        """Return the measures that average over the parameters, and add the rows of each parameter to `tables`."""
        rows, sizes, count = errors.per_parameter(), list(errors.sizes()), errors.error.count
        is_listed = ~is_always_zero(kind.name, rows["true"], errors.squared.mean)
        used, summaries = is_listed & (count > 0), {}
        for statistic, values, draws in sizes if used.any() else ():
            mean_draws = draws.mean(axis=1) if used.all() else draws[:, used].mean(axis=1)
            summaries[statistic] = Summary.of_draws(values[used].mean(), mean_draws, int(count.max()))
            self.fewest[kind.measure(statistic)] = int(count[used].min())
        if kind.name == "item" and kind.name not in kind.truth.data.truth:
            tables.append(("items", _per_item(kind.truth.data.q, sizes, count)))
        if kind.reported:
            summaries["se_ratio"] = kind.reported.se_ratio()
            rows |= kind.reported.per_parameter()
        rows |= parameter_labels(kind.name, kind.truth)
        if kind.name != "item" and not used.all():
            rows = {name: x if x is None or isinstance(x, str) else np.asarray(x)[used] for name, x in rows.items()}
        tables.append(("parameters", rows | {"kind": kind.name}))
        return summaries


def _per_item(q: QMatrix, sizes: list[tuple[str, np.ndarray, np.ndarray]], count: np.ndarray) -> Columns:
    """Return the rows of the table `items`, which averages the bias and RMSE over each item's latent groups."""
    starts, used = q.offsets[:-1], count > 0
    replications = np.maximum.reduceat(count, starts)
    columns = {"item": q.items, "attributes": q.entries.sum(axis=1), "replications": replications}
    for name, values, draws in sizes:
        means = np.add.reduceat(np.where(used, np.vstack([values, draws]), 0), starts, axis=1)
        means /= np.add.reduceat(used, starts)
        columns |= {name: means[0], f"{name}_mcse": np.where(replications > 1, means[1:].std(axis=0), np.nan)}
    return columns
