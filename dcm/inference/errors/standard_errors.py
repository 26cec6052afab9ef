"""Standard errors and intervals, from an information matrix or from the draws of a chain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dcm.arguments import fraction
from dcm.engines.solution import Solution
from dcm.inference.checks.chi_squared import critical_value
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.item_estimates import ConfidenceLimits, intervals
from dcm.model.items.cells import Cells

_USUAL_LEVEL = 0.95


def _normal(
    values: np.ndarray, se: np.ndarray, level: float, limits: tuple[float, float], dof: float
) -> ConfidenceLimits:
    return ConfidenceLimits(se, *(values.ravel() + critical_value(level, dof) * se * [[-1], [1]]).clip(*limits))


def _quantiles(draws: np.ndarray, level: float) -> ConfidenceLimits:
    """Standard deviations and equal-tailed limits, from a row for each draw."""
    tail = (1 - fraction("level", level)) / 2
    return ConfidenceLimits(draws.std(axis=0, ddof=1), *np.quantile(draws, [tail, 1 - tail], axis=0))


def _root(draws: np.ndarray) -> np.ndarray:
    return np.moveaxis(draws - draws.mean(axis=0), 0, -1) / np.sqrt(len(draws) - 1)


class TraceSummary(NamedTuple):
    """What the items' errors need of a trace, in a hundredth of its size or less."""

    limits: np.ndarray  # (3, like eta) the SDs, and the limits at the usual level
    roots: np.ndarray  # in each item's rows, a root of the covariance of its own cells


class InformationErrors:
    """From an information matrix, which `covariance` finds when it is first needed."""

    def __init__(self, cells: Cells, solution: Solution, covariance: Callable[[], Covariance]) -> None:
        self.cells, self.solution, self.covariance = cells, solution, covariance

    @property
    def kind(self) -> str:
        return self.covariance().kind

    @property
    def dof(self) -> float:
        return np.inf if self.kind == "posterior" else self.covariance().dof

    @property
    def group_dof(self) -> float:
        return np.inf if self.kind == "posterior" else self.covariance().group_dof

    def of_items(self, level: float) -> ConfidenceLimits:
        """Like eta."""
        return intervals(self.cells, self.covariance(), level)

    def item_root(self) -> np.ndarray:
        """A root of the cells' covariance, with a row of NaN for a cell that is not estimable."""
        found = self.covariance()
        return np.where(found.estimable[:, None], found.root, np.nan)

    def rate_root(self) -> np.ndarray:
        """(G, K, columns), the same for the mastery rates."""
        return self.covariance().rate_root

    def of_rates(self, rates: np.ndarray, level: float) -> ConfidenceLimits:
        return _normal(rates, np.linalg.norm(self.rate_root(), axis=2).ravel(), level, (0, 1), self.group_dof)

    def of_attributes(self, level: float, limits: tuple[float, float]) -> ConfidenceLimits:
        return _normal(
            self.solution.parameters.attributes, self.covariance().attribute_se.ravel(), level, limits, self.group_dof
        )


class PosteriorErrors(InformationErrors):
    """From a chain's draws, as far as it kept them. For the items a `summary` may stand in."""

    def __init__(
        self,
        cells: Cells,
        solution: Solution,
        covariance: Callable[[], Covariance],
        summary: TraceSummary | None = None,
    ) -> None:
        super().__init__(cells, solution, covariance)
        self._summary = summary

    def summary(self) -> TraceSummary:
        root, sizes = self.item_root(), np.diff(self.cells.offsets)
        roots = np.zeros((len(root), min(sizes.max(), root.shape[1])))
        for rows in map(self.cells.of_item, range(len(sizes))):
            factor = np.transpose(np.linalg.qr(root[rows].T, mode="r"))
            roots[rows, : factor.shape[1]] = factor
        return TraceSummary(np.array(self.of_items(_USUAL_LEVEL)), roots)

    @property
    def kind(self) -> str:
        return "posterior"

    def _traced(self) -> list[np.ndarray]:
        """The cells' draws, and any of the attribute parameters'."""
        assert self.solution.trace is not None
        trace = self.solution.trace[:, self.solution.burn_in :]
        return np.hsplit(trace.reshape(-1, trace.shape[2]).astype(float), [len(self.cells.eta)])

    def of_items(self, level: float) -> ConfidenceLimits:
        if self._summary and level == _USUAL_LEVEL:
            return ConfidenceLimits(*self._summary.limits)
        se, *limits = map(self.cells.by_group, _quantiles(self._traced()[0], level))
        items = self.cells.items
        fixed = items.constraints.fixed[items.item_of] & items.possible
        return ConfidenceLimits(
            se * ~fixed, *(np.where(fixed, self.solution.parameters.eta, limit) for limit in limits)
        )

    def item_root(self) -> np.ndarray:
        return self._summary.roots if self._summary else _root(self._traced()[0])

    def rate_root(self) -> np.ndarray:
        return super().rate_root() if self.solution.rates is None else _root(self.solution.rates)

    def of_rates(self, rates: np.ndarray, level: float) -> ConfidenceLimits:
        draws = self.solution.rates
        return super().of_rates(rates, level) if draws is None else _quantiles(draws.reshape(len(draws), -1), level)

    def of_attributes(self, level: float, limits: tuple[float, float]) -> ConfidenceLimits:
        draws = self._traced()[1]
        if not draws.size and self.solution.draws is not None:
            draws = self.solution.draws[:, len(self.solution.parameters.eta) :].astype(float)
        return _quantiles(draws, level) if draws.size else super().of_attributes(level, limits)
