"""This module turns what an estimator has returned into stored rows: one for the fit, and one for each output."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.options import plain
from dcm.simulation.dataset import population_values
from dcm.simulation.labelled import by_latent_group, by_name, by_row_and_attribute, shaped
from dcm.study.measures.outputs import agreement, output_named
from dcm.study.store.data_set import DataSet
from dcm.study.store.named_arrays import checked_arrays, packed_arrays, unpacked_arrays
from dcm.study.store.records import Row, packed_probabilities

_SURE, _BINS = 0.99, 10
_NEED_ANSWERS_AND_Q = ("eta", "se", "lower", "upper", "pi", "mastery_rates", "correlations", "suggested_q")
_WHOSE = "The estimator's"
_PLAIN_VALUES = {"loglik": float, "iterations": int, "n_parameters": int, "n_extreme": int, "bound": float}


def fit_record(result: Any, data: DataSet, is_own: bool = False) -> Row:
    """Return the row to store for a `Fit`, or for the dict that a user's estimator returned.

    `is_own` says that a user's function made the `Fit`, so that it may have another Q than the data set.
    """
    record, mastery = _from_mapping(result, data) if isinstance(result, Mapping) else _from_fit(result, data, is_own)
    if mastery is not None and data.has_graded_profiles:  # Degrees of mastery are scored like any parameter.
        if mastery.shape == data.truth["profiles"].shape:
            record["estimates"] = packed_arrays({"profiles": mastery} | unpacked_arrays(record.get("estimates")))
    elif mastery is not None:
        classified = mastery > 0.5
        record |= {"mastery": packed_probabilities(mastery), "classified": np.packbits(classified).tobytes()}
        if (profiles := data.profiles_for(mastery)) is not None:
            errors = (mastery - profiles).ravel()
            record["masters"] = None if data.skills is None else np.packbits(profiles).tobytes()
            record["aar"], record["par"] = agreement(classified, profiles)
            record["brier"] = float(errors @ errors) / len(errors)
            gaps = np.bincount((mastery.ravel() * (_BINS - 1e-6)).astype(np.intp), errors)
            record["calibration_error"] = float(np.abs(gaps).sum()) / len(errors)
            distances = np.abs(errors)
            wrong, right = np.count_nonzero(distances > _SURE), np.count_nonzero(distances < 1 - _SURE)
            record["sure_wrong_rate"] = wrong / (wrong + right) if wrong + right else None
    return record


def output_record(name: str, result: Any, data: DataSet) -> Row:
    """Compute the named follow-up analysis of a fit, such as standard errors, and return the row to store.

    Where the analysis is undefined for this fit, the row says why.
    """
    try:
        if not data.has_answers_and_q:
            raise InputError("it needs a data set with answers and Q.")
        record = output_named(name).compute(result, data)
    except (InputError, np.linalg.LinAlgError) as error:
        return {"status": "undefined", "message": str(error)}
    return record | {"status": "done", "statistics": list(record.get("statistics", {}).items()) or None}


def _status(converged: Any) -> str:
    return "converged" if converged else "not_converged"


def _from_fit(fit: Any, data: DataSet, is_own: bool) -> tuple[Row, np.ndarray | None]:
    """Return the row to store for a `Fit`, and the mastery probabilities given answers, groups and covariates.

    `is_own` says that a user's function made the `Fit`, so that it may have another Q than the data set.
    """
    from dcm.api.fit_result import Fit  # These load numba, which a user's estimator may do without.
    from dcm.api.fitted_model import parts_of
    from dcm.api.persons.skills import skills_of

    if not isinstance(fit, Fit):
        raise InputError(f"An estimator must return dcm.fit's result or a dict, not {type(fit).__name__}.")
    record = {
        "status": _status(fit.converged),
        "message": "" if fit.converged else next(iter(fit.options.notes(fit.solution)), ""),
        "iterations": fit.iterations,
        "seconds": fit.seconds,
        "n_parameters": fit.n_parameters,
        "n_extreme": fit.n_extreme,
        "bound": fit.options.bound,
    }
    if getattr(fit.options, "latent", None) == "auto":
        record["statistics"] = [("continuous_rate", [float(fit.latent == "continuous")])]
    # A log-likelihood that takes a further fit is recorded only as an output.
    has_loglik = not parts_of(fit).facts.maximum_attributes
    if is_own:  # The Q that it fitted counts as its suggestion, whether it was changed or not.
        if not data.has_answers_and_q or fit.q.entries.shape != data.q.entries.shape:
            return record | {"loglik": fit.loglik if has_loglik else None}, None
        _check_order(fit.q, data.q)
        record["suggested_q"] = fit.q.entries.tobytes()
        if record["suggested_q"] != data.fitted_q.entries.tobytes():
            record["q"] = record["suggested_q"]
    record["eta"] = fit.eta
    k = fit.q.n_attributes
    # Under continuous skills `pi` belongs to the binary model, and not to the one that the fit reports.
    if k <= MAX_ENUMERATED_ATTRIBUTES and fit.pi is not None and fit.latent != "continuous":
        record["pi"] = fit.pi.ravel()
    else:
        record["mastery_rates"] = fit.mastery_rates()["rate"].to_numpy()
        record["correlations"] = (
            fit.attribute_correlations().to_numpy().reshape(-1, k, k)[:, *np.triu_indices(k, 1)].ravel()
        )
    if fit.pi is not None and has_loglik:
        record["loglik"] = fit.loglik
    mastery = skills_of(parts_of(fit)).mastery(background=True)  # A DataFrame would slow down small fits.
    return record, mastery if len(mastery) == data.responses.n_persons else None


def _check_order(fitted: QMatrix, given: QMatrix) -> None:
    for kind in ("items", "attributes"):
        names, ours = getattr(fitted, kind), getattr(given, kind)
        if names != ours and set(names) == set(ours):
            raise InputError(f"The estimator's fit has the {kind} in another order than the Q that it was given.")


def _from_mapping(result: Mapping[str, Any], data: DataSet) -> tuple[Row, np.ndarray | None]:
    """Return the row to store for the dict that a user's estimator returned, and any mastery probabilities in it."""
    given = {name: value for name, value in result.items() if value is not None}
    converged = shaped(given.pop("converged", True), (), f"{_WHOSE} converged")
    record: Row = {"status": _status(converged > 0), "message": str(given.pop("message", ""))}
    for name in given.keys() & _PLAIN_VALUES.keys():
        record[name] = _PLAIN_VALUES[name](shaped(given.pop(name), (), f"{_WHOSE} {name}"))
    record |= _take_named_estimates(given, data)
    if data.has_answers_and_q:
        record |= _take_model_estimates(given, data)
    elif needless := [name for name in (*_NEED_ANSWERS_AND_Q, "selected_models") if name in given]:
        raise InputError(f"{_WHOSE} {needless[0]} needs a data set with answers and Q. Put it into `estimates`.")
    mastery = _checked_mastery(given.pop("mastery"), data) if "mastery" in given else None
    record["statistics"] = [
        (str(name), shaped(np.ravel(value), (np.size(value),), f"{_WHOSE} {name}")) for name, value in given.items()
    ]
    return record, mastery


def _take_named_estimates(given: dict[str, Any], data: DataSet) -> Row:
    """Remove `estimates`, `errors` and `intervals` from a user's estimator's dict, and return them checked for storing.

    Each is a dict of arrays by parameter name. An interval is a lower and an upper array.
    """
    estimates, errors, intervals = (
        checked_arrays(given.pop(key), f"{_WHOSE} {key}", numbers_only=True)
        if isinstance(given.get(key), Mapping)
        else {}
        for key in ("estimates", "errors", "intervals")
    )
    for name in estimates.keys() & data.truth.keys():
        estimates[name] = shaped(estimates[name], data.truth[name].shape, f"{_WHOSE} estimates[{name!r}]")
    for key, arrays, ends in (("errors", errors, ()), ("intervals", intervals, (2,))):
        for name, values in arrays.items():
            if name not in estimates:
                raise InputError(f"{_WHOSE} {key} has {name!r}, which is not among its estimates.")
            shape = (*ends, *estimates[name].shape)
            values = np.full(shape, values) if values.ndim == 0 and not ends else values
            arrays[name] = shaped(values, shape, f"{_WHOSE} {key}[{name!r}]")
    if negative := [name for name, values in errors.items() if (values < 0).any()]:
        raise InputError(f"{_WHOSE} errors[{negative[0]!r}] has a negative value, but must hold standard errors.")
    return {
        "estimates": packed_arrays(estimates),
        "errors": packed_arrays(errors),
        "intervals": packed_arrays(intervals),
    }


def _take_model_estimates(given: dict[str, Any], data: DataSet) -> Row:
    """Remove the item and population estimates from a user's estimator's dict, and return them as columns to store.

    They are put into the order of the data set's Q.
    """
    q, record = data.fitted_q, {}
    for name in ("se", "lower", "upper"):  # A table like success_probabilities(se=True) holds these too.
        if name in getattr(given.get("eta"), "columns", ()):
            given.setdefault(name, given["eta"])
    for name in given.keys() & {"eta", "se", "lower", "upper"}:
        record[name] = by_latent_group(given.pop(name), q, f"{_WHOSE} {name}", name)
    for name, values in population_values(given, q, data.responses.group_names, _WHOSE).items():
        record[name] = values.ravel()
        del given[name]
    if "p_dif" in given:
        given["p_dif"] = by_name(given["p_dif"], q.items, f"{_WHOSE} p_dif")
    return record | _take_choices(given, q)


def _take_choices(given: dict[str, Any], q: QMatrix) -> Row:
    """Remove the suggested Q and selected item models from a user's estimator's dict, and return them for storing."""
    record: Row = {}
    if "suggested_q" in given:
        suggested = read_q(given.pop("suggested_q"))
        table = suggested.to_frame() if set(suggested.attributes) == set(q.attributes) else suggested.entries
        record["suggested_q"] = by_row_and_attribute(table, q.items, q, f"{_WHOSE} suggested_q").astype("u1").tobytes()
    if "selected_models" in given:
        models = by_name(given.pop("selected_models"), q.items, f"{_WHOSE} selected_models")
        record["selected_models"] = [plain(str(name)) for name in models]
        if len(record["selected_models"]) != q.n_items:
            raise InputError(f"{_WHOSE} selected_models must name a model for each of {q.n_items} items.")
    return record


def _checked_mastery(values: Any, data: DataSet) -> np.ndarray:
    """Check the `mastery` that a user's estimator returned, and return it as persons × attributes.

    It must hold probabilities, unless the true profiles themselves are not binary.
    """
    what = f"{_WHOSE} mastery"
    if data.has_answers_and_q and not data.has_graded_profiles:
        mastery = by_row_and_attribute(values, range(data.responses.n_persons), data.fitted_q, what)
        if not ((mastery >= 0) & (mastery <= 1 + 1e-9)).all():
            raise InputError(f"{what} must hold probabilities, and no NaN.")
        return mastery
    if not data.has_graded_profiles:
        raise InputError(f"{what} needs a data set with answers and Q, or with true profiles.")
    shape = data.truth["profiles"].shape
    if data.q is not None and shape[1:] == (data.q.n_attributes,):
        return by_row_and_attribute(values, range(shape[0]), data.q, what)
    return shaped(values, shape, what)
