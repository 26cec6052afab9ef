"""From what an estimator returned to the rows that are stored: one for the fit, and one for each output."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.options import plain
from dcm.simulation import SimulatedData
from dcm.simulation.dataset import population_values
from dcm.simulation.labelled import by_latent_group, by_name, by_row_and_attribute, shaped
from dcm.study.measures.outputs import agreement, output_named
from dcm.study.store.records import Row, packed_probabilities

_SURE, _BINS = 0.99, 10
_PLAIN_VALUES = {"loglik": float, "iterations": int, "n_parameters": int, "n_extreme": int, "bound": float}


def fit_record(result: Any, data: SimulatedData, is_own: bool = False) -> Row:
    """The row of a `Fit`, or of the dict that a user's estimator returned."""
    if isinstance(result, Mapping):
        record, mastery = _from_mapping(result, data)
    elif hasattr(result, "mastery_array"):
        record, mastery = _from_fit(result, data, is_own)
    else:
        raise InputError(f"An estimator must return dcm.fit's result or a dict, not {type(result).__name__}.")
    if mastery is not None:
        classified = mastery > 0.5
        record |= {"mastery": packed_probabilities(mastery), "classified": np.packbits(classified).tobytes()}
        if data.profiles is not None:
            errors = (mastery - data.profiles).ravel()
            record["aar"], record["par"] = agreement(classified, data.profiles)
            record["brier"] = float(errors @ errors) / len(errors)
            gaps = np.bincount((mastery.ravel() * (_BINS - 1e-6)).astype(np.intp), errors)
            record["calibration_error"] = float(np.abs(gaps).sum()) / len(errors)
            distances = np.abs(errors)
            wrong, right = np.count_nonzero(distances > _SURE), np.count_nonzero(distances < 1 - _SURE)
            record["sure_wrong_rate"] = wrong / (wrong + right) if wrong + right else None
    return record


def output_record(name: str, result: Any, data: SimulatedData) -> Row:
    try:
        record = output_named(name).compute(result, data)
    except (InputError, np.linalg.LinAlgError) as error:
        return {"status": "undefined", "message": str(error)}
    return record | {"status": "done", "statistics": list(record.get("statistics", {}).items()) or None}


def _status(converged: Any) -> str:
    return "converged" if converged else "not_converged"


def _from_fit(fit: Any, data: SimulatedData, is_own: bool) -> tuple[Row, np.ndarray | None]:
    record = {
        "status": _status(fit.converged),
        "message": "" if fit.converged else next(iter(fit.options.notes(fit.solution)), ""),
        "iterations": fit.iterations,
        "seconds": fit.seconds,
        "n_parameters": fit.n_parameters,
        "n_extreme": fit.n_extreme,
        "bound": fit.options.bound,
    }
    if is_own:  # it may have fitted a Q of its own choice, which is then its suggestion, changed or not
        if fit.q.entries.shape != data.q.entries.shape:
            return record | {"loglik": fit.loglik if _has_own_loglik(fit) else None}, None
        _check_order(fit.q, data.q)
        record["suggested_q"] = fit.q.entries.tobytes()
        if record["suggested_q"] != data.fitted_q.entries.tobytes():
            record["q"] = record["suggested_q"]
    record["eta"] = fit.eta
    k = fit.q.n_attributes
    if k <= MAX_ENUMERATED_ATTRIBUTES and fit.pi is not None:
        record["pi"] = fit.pi.ravel()
    else:
        record["mastery_rates"] = fit.mastery_rates()["rate"].to_numpy()
        record["correlations"] = (
            fit.attribute_correlations().to_numpy().reshape(-1, k, k)[:, *np.triu_indices(k, 1)].ravel()
        )
    if fit.pi is not None and _has_own_loglik(fit):
        record["loglik"] = fit.loglik
    is_of_all_persons = len(fit.mastery_array) == data.responses.n_persons
    return record, fit.mastery_array if is_of_all_persons else None


def _has_own_loglik(fit: Any) -> bool:
    """Where it is another estimator's, it costs a whole fit, and is recorded only as an output."""
    return not fit.maximum_attributes


def _check_order(fitted: QMatrix, given: QMatrix) -> None:
    for kind in ("items", "attributes"):
        names, ours = getattr(fitted, kind), getattr(given, kind)
        if names != ours and set(names) == set(ours):
            raise InputError(f"The estimator's fit has the {kind} in another order than the Q that it was given.")


def _from_mapping(result: Mapping[str, Any], data: SimulatedData) -> tuple[Row, np.ndarray | None]:
    given = {name: value for name, value in result.items() if value is not None}
    q, whose = data.fitted_q, "The estimator's"
    converged = shaped(given.pop("converged", True), (), f"{whose} converged")
    record: Row = {"status": _status(converged > 0), "message": str(given.pop("message", ""))}
    for name in ("se", "lower", "upper"):  # a table like success_probabilities(se=True) holds these too
        if name in getattr(given.get("eta"), "columns", ()):
            given.setdefault(name, given["eta"])
    for name in given.keys() & {"eta", "se", "lower", "upper"}:
        record[name] = by_latent_group(given.pop(name), q, f"{whose} {name}", name)
    for name, values in population_values(given, q, data.responses.group_names, whose).items():
        record[name] = values.ravel()
        del given[name]
    for name in given.keys() & _PLAIN_VALUES.keys():
        record[name] = _PLAIN_VALUES[name](shaped(given.pop(name), (), f"{whose} {name}"))
    if "suggested_q" in given:
        suggested = read_q(given.pop("suggested_q"))
        table = suggested.to_frame() if set(suggested.attributes) == set(q.attributes) else suggested.entries
        record["suggested_q"] = by_row_and_attribute(table, q.items, q, f"{whose} suggested_q").astype("u1").tobytes()
    if "selected_models" in given:
        models = by_name(given.pop("selected_models"), q.items, f"{whose} selected_models")
        record["selected_models"] = [plain(str(name)) for name in models]
        if len(record["selected_models"]) != q.n_items:
            raise InputError(f"{whose} selected_models must name a model for each of {q.n_items} items.")
    mastery = None
    if "mastery" in given:
        mastery = by_row_and_attribute(given.pop("mastery"), range(data.responses.n_persons), q, f"{whose} mastery")
        if not ((mastery >= 0) & (mastery <= 1 + 1e-9)).all():
            raise InputError(f"{whose} mastery must hold probabilities, and no NaN.")
    if "p_dif" in given:
        given["p_dif"] = by_name(given["p_dif"], q.items, f"{whose} p_dif")
    record["statistics"] = [
        (str(name), shaped(value, (np.size(value),), f"{whose} {name}")) for name, value in given.items()
    ]
    return record, mastery
