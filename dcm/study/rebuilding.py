"""A stored fit as a `Fit` again, so that a later output runs no estimator and gets the very same numbers.

A fit's row holds `eta` and `pi` anyway, and for a maximum over saturated attributes these are all. Otherwise the column
`solution` holds the rest: a line of JSON, and then the arrays that it lists. A sampler's trace is not among them.
"""

import json
from functools import cached_property
from typing import Any, Self

import numpy as np

from dcm.data import QMatrix
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.fitting.estimate import Posed
from dcm.fitting.result import Fit
from dcm.inference.errors import InformationErrors, PosteriorErrors
from dcm.inference.estimates import ConfidenceLimits
from dcm.model.parameters import Parameters
from dcm.simulation import SimulatedData
from dcm.study.records import Row

_LEVEL = 0.95  # of all intervals in a study
_ARRAYS = ("draws", "rates", "scoring")
_OF_TRACE = ("limits", "roots")


class StudyFit(Fit):
    """Its posterior errors come from a summary of the trace, which is a hundredth of the trace's size or less."""

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(fit.model, fit.solution, fit.options, fit.automatic, fit.responses, {"problem": fit.problem}, 1)

    @cached_property
    def trace_summary(self) -> dict[str, np.ndarray]:
        """The SDs and limits of the success probabilities, and in each item's rows a root of its cells' covariance."""
        if self.solution.trace is None or not isinstance(errors := super()._errors("auto"), PosteriorErrors):
            return {}
        root, sizes = errors.item_root(), np.diff(errors.cells.offsets)
        roots = np.zeros((len(root), min(sizes.max(), root.shape[1])))
        for rows in map(errors.cells.of_item, range(len(sizes))):
            factor = np.transpose(np.linalg.qr(root[rows].T, mode="r"))
            roots[rows, : factor.shape[1]] = factor
        return {"limits": np.array(errors.of_items(_LEVEL)), "roots": roots}

    def _errors(self, information: str, empty_classes: str = "held") -> InformationErrors:
        errors = super()._errors(information, empty_classes)
        return _SummarisedErrors(errors, **self.trace_summary) if isinstance(errors, PosteriorErrors) else errors


class _SummarisedErrors(PosteriorErrors):
    def __init__(self, errors: PosteriorErrors, limits: np.ndarray, roots: np.ndarray) -> None:
        super().__init__(errors.cells, errors.solution, errors.covariance)
        self._limits, self._roots = limits, roots

    def of_items(self, level: float) -> ConfidenceLimits:
        assert level == _LEVEL
        return ConfidenceLimits(*self._limits)

    def item_root(self) -> np.ndarray:
        """It holds within each item, which is all that an item's coefficients need."""
        return self._roots


def solution_column(fit: StudyFit, row: Row, keeps_draws: bool) -> bytes | None:
    """None where the row says it all, and where the fit has draws that are not to be kept."""
    solution, parameters = fit.solution, fit.parameters
    if solution.draws is not None and not keeps_draws:
        return None
    arrays = {name: value for name in _ARRAYS if (value := getattr(solution, name)) is not None} | fit.trace_summary
    header: dict[str, Any] = {}
    if "suggested_q" in row or "eta" not in row:  # Q was learnt
        header["q"], arrays["eta"] = fit.q.definition | {"entries": fit.q.entries.tolist()}, parameters.eta
    if not np.array_equal(row.get("pi", ()), parameters.attributes.ravel()):
        arrays["attributes"] = parameters.attributes
    if not arrays and _is_told_by_row(fit.options):
        return None
    header["loglik"] = solution.loglik
    header["arrays"] = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    return b"".join([json.dumps(header).encode(), b"\n", *map(_packed, arrays.values())])


def rebuilt(row: Row, data: SimulatedData, keywords: dict[str, Any]) -> StudyFit | None:
    """The fit that these keywords of `dcm.fit` gave, or None where its row does not hold enough."""
    header, arrays = _unpacked(row["solution"] or b"{}\n")
    q = QMatrix.of(np.array(header["q"].pop("entries")), **header["q"]) if "q" in header else data.fitted_q
    posed = Posed(data.responses, q, dict(keywords), 1)
    model = posed.problem.model
    if not header and not (_is_told_by_row(posed.options) and row["pi"] is not None):
        return None
    values = row | {"attributes": row["pi"]} | header | arrays
    solution = Solution(
        Parameters(values["eta"].copy(), values["attributes"].reshape(model.n_groups, -1).copy()),
        row["status"] == "converged",
        row["iterations"],
        loglik=values["loglik"],
        **{name: arrays[name] for name in _ARRAYS if name in arrays},
    )
    fit = StudyFit.of(posed.fit(solution, posed.options))
    fit.trace_summary = {name: arrays[name] for name in _OF_TRACE if name in arrays}
    return fit


def _is_told_by_row(options: Estimator) -> bool:
    return options.maximises and options.attributes == "saturated"


def _packed(array: np.ndarray) -> bytes:
    """Byte by byte of its numbers, and column by column. The store then compresses signs, exponents and equal cells."""
    return np.ascontiguousarray(array)[..., None].view(np.uint8).T.tobytes()


def _unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    start = content.index(b"\n") + 1
    header, arrays = json.loads(content[:start]), {}
    for name, kind, shape in header.get("arrays", ()):
        layout = (np.dtype(kind).itemsize, *reversed(shape))
        planes = np.frombuffer(content, np.uint8, np.prod(layout), start).reshape(layout)
        arrays[name], start = planes.T.copy().view(kind)[..., 0], start + planes.size
    return header, arrays
