"""This module stores a fit in a row and rebuilds the `Fit` from it, so that a later analysis needs no refit.

The record is that of a saved model (`api.saving.schema`), less what the study knows anyway: the options, the data, and
the row's other columns. The column `solution` holds the rest, as a line of JSON and then the arrays that it lists. For
a maximum over saturated attributes nothing is left, and the column is empty. Of a trace only a summary is stored.
"""

import json
from typing import Any

import numpy as np

from dcm.api.fit_result import Fit, fit_of
from dcm.api.fitted_model import parts_of
from dcm.api.fitting import PosedProblem
from dcm.api.saving import schema
from dcm.data import QMatrix
from dcm.estimators.base import Estimator
from dcm.simulation import SimulatedData
from dcm.study.store.records import Row

_FIELDS_OF_SOLUTION = ("eta", "attributes", "loglik", "draws", "rates", "scoring")  # Later analyses need no others.


def summarise_trace(fit: Fit) -> None:
    """Make a fit compute its standard errors from a summary of its iteration history, not from the whole history.

    Only the summary is stored, so the errors are then the same as those of a fit that is rebuilt from its stored row.
    """
    parts = parts_of(fit)
    if parts.solution.trace is not None:
        parts.estimates.trace_summary = parts.errors.summarise_trace()


def solution_column(fit: Fit, row: Row, keeps_draws: bool) -> bytes | None:
    """Pack what is needed to rebuild the fit, beyond what its stored `row` already holds.

    The result is None if the row holds it all, or if the fit has a sampler's draws and `keeps_draws` is false.
    """
    if fit.solution.draws is not None and not keeps_draws:
        return None
    record = schema.results_of(parts_of(fit).estimates)
    solution = record["solution"] = {
        name: value for name, value in record["solution"].items() if name in _FIELDS_OF_SOLUTION
    }
    if "suggested_q" in row or "eta" not in row:  # Q was learnt.
        record["q"] = fit.q.coding.definition
    else:
        del solution["eta"]
    if np.array_equal(row.get("pi", ()), solution["attributes"].ravel()):
        del solution["attributes"]
    is_all_in_row = record.keys() == {"solution"} and solution.keys() == {"loglik"} and _is_told_by_row(fit.options)
    return None if is_all_in_row else _packed(record)


def rebuilt(row: Row, data: SimulatedData, keywords: dict[str, Any]) -> Fit | None:
    """Rebuild a `Fit` from its stored row, its data and its keywords for `dcm.fit`, without estimating again.

    The result is None if the row does not hold enough.
    """
    record = _unpacked(row["solution"]) if row["solution"] else {}
    q = QMatrix.of(**record["q"]) if "q" in record else data.fitted_q
    posed = PosedProblem(data.responses, q, dict(keywords), threads=1)
    if not record and not (_is_told_by_row(posed.options) and row["pi"] is not None):
        return None
    in_row = {"attributes": row["pi"], "converged": row["status"] == "converged"}
    in_row |= {name: row[name] for name in ("eta", "loglik", "iterations")}
    record["solution"] = in_row | record.get("solution", {})
    estimates = schema.estimates_from(record, posed.problem.model, posed.options, posed.automatic)
    return fit_of(posed.sample_under(estimates))


def _is_told_by_row(options: Estimator) -> bool:
    """Say whether success probabilities and profile proportions are all that an estimator with these options finds."""
    return options.maximises and options.attributes == "saturated"


def _packed(record: schema.Record) -> bytes:
    plain, arrays = schema.split_arrays(record)
    listed = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    header = json.dumps({"version": schema.VERSION, "parts": plain, "arrays": listed}, default=lambda own: own.tolist())
    # The first bytes of all numbers come first, then the second bytes, and so on. Like bytes then compress well.
    planes = (np.ascontiguousarray(array)[..., None].view(np.uint8).T.tobytes() for array in arrays.values())
    return b"".join([header.encode(), b"\n", *planes])


def _unpacked(content: bytes) -> schema.Record:
    start = content.index(b"\n") + 1
    header, arrays = json.loads(content[:start]), {}
    for name, kind, shape in header["arrays"]:
        layout = (np.dtype(kind).itemsize, *reversed(shape))
        planes = np.frombuffer(content, np.uint8, np.prod(layout), start).reshape(layout)
        arrays[name], start = planes.T.copy().view(kind)[..., 0], start + planes.size
    return schema.join_arrays(header["parts"], arrays) if "version" in header else _from_version_2(header, arrays)


def _from_version_2(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> schema.Record:
    """Convert the estimates that dcm 0.2 stored for a fit, as a flat header and arrays, into today's nested record."""
    summary: schema.Fields = {name: arrays.pop(name) for name in ("limits", "roots") if name in arrays}
    record = {"solution": arrays | {"loglik": header["loglik"]}}
    if summary:
        record["trace_summary"] = summary
    if "q" in header:
        record["q"] = header["q"] | {"entries": np.array(header["q"]["entries"])}
    return record
