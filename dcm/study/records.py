"""What a study stores: a row per data set and a row per fit.

Matrices are bytes in row order, one byte an entry (2 is a missing answer), but `classified` has one bit an entry.
Arrays over groups and classes are flat, with the class changing fastest.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dcm.data import QMatrix, Responses, read_q
from dcm.errors import InputError
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.simulation import SimulatedData
from dcm.simulation.dataset import shaped
from dcm.study.outputs import OUTPUTS, agreement

Record = dict[str, Any]

_NUMBERS = pa.list_(pa.float64())
_NAMES = pa.list_(pa.string())

DATA_SCHEMA = pa.schema(
    [
        ("n", pa.int64()),
        ("items", _NAMES),
        ("attributes", _NAMES),
        ("q", pa.binary()),
        ("fitted_q", pa.binary()),
        ("models", _NAMES),
        ("answers", pa.large_binary()),
        ("weights", _NUMBERS),
        ("groups", pa.list_(pa.int64())),
        ("group_names", _NAMES),
        ("profiles", pa.large_binary()),
        ("eta", _NUMBERS),
        ("focal_eta", _NUMBERS),
        ("possible", pa.binary()),
        ("pi", _NUMBERS),
        ("mastery_rates", _NUMBERS),
        ("correlations", _NUMBERS),
    ]
)

FIT_SCHEMA = pa.schema(
    [
        ("status", pa.string()),
        ("message", pa.string()),
        ("loglik", pa.float64()),
        ("iterations", pa.int64()),
        ("seconds", pa.float64()),
        ("aar", pa.float64()),
        ("par", pa.float64()),
        ("n_parameters", pa.int64()),
        ("n_extreme", pa.int64()),
        ("eta", _NUMBERS),  # over the latent groups of the fitted Q
        ("se", _NUMBERS),
        ("lower", _NUMBERS),
        ("upper", _NUMBERS),
        ("pi", _NUMBERS),
        ("mastery_rates", _NUMBERS),  # these two only where there is no pi
        ("correlations", _NUMBERS),
        ("classified", pa.large_binary()),
        ("suggested_q", pa.binary()),
        ("selected_models", _NAMES),
        ("statistics", pa.map_(pa.string(), _NUMBERS)),  # names that begin with p_ hold p-values
    ]
)

_BY_GROUP = ("pi", "mastery_rates", "correlations")


def data_record(data: SimulatedData) -> Record:
    responses = data.responses
    return {
        "n": responses.n_persons,
        "items": data.q.items,
        "attributes": data.q.attributes,
        "q": data.q.entries.tobytes(),
        "fitted_q": data.fitted_q.entries.tobytes(),
        "models": [data.model] if isinstance(data.model, str) else data.model,
        "answers": responses.answers.tobytes(),
        "weights": responses.weights,
        "groups": responses.groups,
        "group_names": responses.group_names,
        "eta": data.eta,
        "focal_eta": data.focal_eta,
        **{name: value.tobytes() for name in ("profiles", "possible") if (value := getattr(data, name)) is not None},
        **{name: value.ravel() for name in _BY_GROUP if (value := getattr(data, name)) is not None},
    }


def data_from_record(row: Record) -> SimulatedData:
    """The data set of a row. If the row was read without `answers`, its responses have no columns."""
    items, attributes, n = tuple(row["items"]), tuple(row["attributes"]), row["n"]
    group_names, models = tuple(row["group_names"]), tuple(row["models"])
    q, fitted_q = (QMatrix.of(_matrix(row[name], len(items)), items, attributes) for name in ("q", "fitted_q"))
    answers = _matrix(row.get("answers", b""), n)
    return SimulatedData(
        responses=Responses(answers, weights=row.get("weights"), groups=row.get("groups"), group_names=group_names),
        q=q,
        fitted_q=fitted_q,
        model=models[0] if len(models) == 1 else models,
        profiles=None if row.get("profiles") is None else _matrix(row["profiles"], n),
        eta=row["eta"],
        focal_eta=row["focal_eta"],
        possible=None if row.get("possible") is None else np.frombuffer(row["possible"], dtype=bool),
        **{name: row[name].reshape(len(group_names) or 1, -1) for name in _BY_GROUP if row.get(name) is not None},
    )


def fit_record(result: Any, data: SimulatedData, outputs: Sequence[str] = (), seconds: float | None = None) -> Record:
    """The row of a `Fit`, or of the dict that a user's estimator returned. `seconds` replaces the fit's own time."""
    if isinstance(result, Mapping):
        record, mastery = _from_mapping(result, data)
    elif hasattr(result, "mastery_array"):
        record, mastery = _from_fit(result, data)
    else:
        raise InputError(f"An estimator must return dcm.fit's result or a dict, not {type(result).__name__}.")
    if seconds is not None:
        record["seconds"] = seconds
    if mastery is not None:
        classified = mastery > 0.5
        record["classified"] = np.packbits(classified).tobytes()
        if data.profiles is not None:
            record["aar"], record["par"] = agreement(classified, data.profiles)
    for name in outputs:
        try:
            extra = OUTPUTS[name](result, data)
        except (InputError, np.linalg.LinAlgError) as error:  # the estimates stand, though this step is undefined
            record["message"] = f"{record['message']} No {name}: {error}".strip()
        else:
            record["statistics"] = record.get("statistics", []) + list(extra.pop("statistics", {}).items())
            record |= extra
    return record


def failure_record(message: str) -> Record:
    return {"status": "failed", "message": message}


def rows(table: pa.Table | pa.RecordBatch) -> Iterator[Record]:
    """Dicts whose lists of numbers are read-only NumPy views; `to_pylist` would box every number."""
    for batch in table.to_batches() if isinstance(table, pa.Table) else [table]:
        columns = [cells(column) for column in batch.columns]
        yield from (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*columns, strict=True))


def cells(column: pa.Array) -> list[Any]:
    """One column of `rows`."""
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_list(column.type) and pa.types.is_primitive(column.type.value_type):
        values, ends = column.values.to_numpy(zero_copy_only=False), column.offsets.to_pylist()
        spans = zip(ends, ends[1:], column.is_valid().to_pylist(), strict=False)
        return [values[start:end] if valid else None for start, end, valid in spans]
    return column.to_pylist()


def _matrix(content: bytes, n_rows: int) -> np.ndarray:
    # Through a bytearray, since numba would compile every kernel again for read-only arrays.
    return np.frombuffer(bytearray(content), dtype=np.uint8).reshape(n_rows, -1)


def _status(converged: Any) -> str:
    return "converged" if converged else "not_converged"


def _from_fit(fit: Any, data: SimulatedData) -> tuple[Record, np.ndarray | None]:
    record = {
        "status": _status(fit.converged),
        "message": "" if fit.converged else fit.notes[0],
        "iterations": fit.iterations,
        "seconds": fit.seconds,
        "n_parameters": fit.n_parameters,
        "n_extreme": fit.n_extreme,
    }
    # A user's estimator may fit a Q of its own choice, whose latent groups are not those of the study.
    if fit.q is data.fitted_q or np.array_equal(fit.q.entries, data.fitted_q.entries):
        record["eta"] = fit.eta
    elif fit.q.entries.shape == data.q.entries.shape:
        record["suggested_q"] = fit.q.entries.tobytes()
    else:
        return record | {"loglik": fit.loglik}, None
    k = fit.q.n_attributes
    if k <= MAX_ENUMERATED_ATTRIBUTES and fit.pi is not None:
        record["pi"] = fit.pi.ravel()
    else:
        record["mastery_rates"] = fit.mastery_rates()["rate"].to_numpy()
        record["correlations"] = (
            fit.attribute_correlations().to_numpy().reshape(-1, k, k)[:, *np.triu_indices(k, 1)].ravel()
        )
    if fit.pi is not None:
        record["loglik"] = fit.loglik
    return record, fit.mastery_array


def _from_mapping(result: Mapping[str, Any], data: SimulatedData) -> tuple[Record, np.ndarray | None]:
    given = {name: value for name, value in result.items() if value is not None}
    q = data.fitted_q
    k, n_groups = q.n_attributes, len(data.responses.group_names) or 1
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("eta", "se", "lower", "upper"), (int(q.offsets[-1]),))
    shapes |= {"pi": (n_groups, 2**k), "mastery_rates": (n_groups, k), "correlations": (n_groups, k * (k - 1) // 2)}
    record: Record = {"status": _status(given.pop("converged", True)), "message": str(given.pop("message", ""))}
    for name, shape in shapes.items():
        if name in given:
            record[name] = shaped(given.pop(name), shape, f"The estimator's {name}").ravel()
    for name, kind in (("loglik", float), ("iterations", int), ("n_parameters", int), ("n_extreme", int)):
        if name in given:
            record[name] = kind(shaped(given.pop(name), (), f"The estimator's {name}"))
    if "suggested_q" in given:
        entries = read_q(given.pop("suggested_q")).entries
        record["suggested_q"] = shaped(entries, q.entries.shape, "The estimator's suggested_q").astype("u1").tobytes()
    if "selected_models" in given:
        record["selected_models"] = [str(name).lower() for name in given.pop("selected_models")]
        if len(record["selected_models"]) != q.n_items:
            raise InputError(f"The estimator's selected_models must name a model for each of {q.n_items} items.")
    mastery = None
    if "mastery" in given:
        mastery = shaped(given.pop("mastery"), (data.responses.n_persons, k), "The estimator's mastery")
        if not ((mastery >= 0) & (mastery <= 1 + 1e-9)).all():
            raise InputError("The estimator's mastery must hold probabilities, and no NaN.")
    record["statistics"] = [
        (str(name), shaped(value, (np.size(value),), f"The estimator's {name}")) for name, value in given.items()
    ]
    return record, mastery
