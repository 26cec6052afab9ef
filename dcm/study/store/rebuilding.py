"""A stored fit as a `Fit` again, so that a later output runs no estimator and gets the very same numbers.

A fit's row holds `eta` and `pi` anyway, and for a maximum over saturated attributes these are all. Otherwise the column
`solution` holds the rest: a line of JSON, and then the arrays that it lists. Of a trace it has only a summary.
"""

import json
from typing import Any

import numpy as np

from dcm.api.error_sources import errors_of
from dcm.api.fit_result import Fit
from dcm.api.fitting import Posed
from dcm.data import QMatrix
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.inference.errors.standard_errors import PosteriorErrors, TraceSummary
from dcm.model.parameters import Parameters
from dcm.simulation import SimulatedData
from dcm.study.store.records import Row

_ARRAYS = ("draws", "rates", "scoring")


def summarise_trace(fit: Fit) -> None:
    """From now on its errors come from the summary, just as when it is rebuilt."""
    has_trace = fit.solution.trace is not None and fit.options.has_posterior(fit.is_weighted)
    if has_trace and isinstance(errors := errors_of(fit, "auto"), PosteriorErrors):
        fit.trace_summary = errors.summary()


def solution_column(fit: Fit, row: Row, keeps_draws: bool) -> bytes | None:
    """None where the row says it all, and where the fit has draws that are not to be kept."""
    solution, parameters = fit.solution, fit.parameters
    if solution.draws is not None and not keeps_draws:
        return None
    arrays = {name: value for name in _ARRAYS if (value := getattr(solution, name)) is not None}
    arrays |= fit.trace_summary._asdict() if fit.trace_summary else {}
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


def rebuilt(row: Row, data: SimulatedData, keywords: dict[str, Any]) -> Fit | None:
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
    fit = posed.fit(solution, posed.options)
    if "limits" in arrays:
        fit.trace_summary = TraceSummary(arrays["limits"], arrays["roots"])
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
