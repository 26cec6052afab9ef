"""What a study stores: a row per data set, a row per fit, and a row per fit and output.

Matrices are bytes in row order, one byte an entry (2 is a missing answer), but `classified` has one bit an entry,
and `mastery` two bytes. Arrays over groups and classes are flat, with the class changing fastest.
A column may be added without a new format, since it reads as null in the parts that lack it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dcm.data import QMatrix, Responses
from dcm.simulation import SimulatedData
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION, provenance

Row = dict[str, Any]

FAILED = "failed"

_STEPS = 65535
_NUMBERS = pa.list_(pa.float64())
_NAMES = pa.list_(pa.string())

COMMON_SCHEMA = pa.schema(
    [
        ("replication", pa.int64()),
        ("seed", pa.int64()),
        ("status", pa.string()),
        ("message", pa.string()),
        ("warnings", _NAMES),
        ("cost", pa.float64()),  # all the seconds that the row took, for forecasts
        ("version", pa.string()),
        ("cpu", pa.string()),
    ]
)


def _schema(fields: list[Any]) -> pa.Schema:
    return pa.schema([*COMMON_SCHEMA, *fields], metadata={"dcm_format": str(FORMAT_VERSION)})


DATA_SCHEMA = _schema(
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
        ("steps", pa.list_(pa.int64())),  # with these or occasions, `items` and `attributes` are those of one occasion
        ("occasions", _NAMES),
        ("clusters", pa.list_(pa.int64())),
        ("strata", pa.list_(pa.int64())),
        ("replicates", pa.list_(pa.float32())),
        ("replicate_factor", pa.float64()),
        ("covariates", _NUMBERS),
        ("covariate_terms", pa.list_(_NAMES)),
        ("effects", _NUMBERS),
        ("transitions", _NUMBERS),
    ]
)

# A user's estimator may give these itself.
_OUTPUT_FIELDS = [
    ("loglik", pa.float64()),
    ("se", _NUMBERS),
    ("lower", _NUMBERS),
    ("upper", _NUMBERS),
    ("delta_se", _NUMBERS),  # these two hold an effect in the place of the group with just its attributes
    ("logit_se", _NUMBERS),
    ("suggested_q", pa.binary()),
    ("selected_models", _NAMES),
    ("statistics", pa.map_(pa.string(), _NUMBERS)),  # names that begin with p_ hold p-values
]
_CLASSIFICATION = [("aar", pa.float64()), ("par", pa.float64()), ("classified", pa.large_binary())]
OUTPUT_SCHEMA = _schema([*_OUTPUT_FIELDS, *_CLASSIFICATION])

FIT_SCHEMA = _schema(
    [
        ("iterations", pa.int64()),
        ("seconds", pa.float64()),
        ("aar", pa.float64()),
        ("par", pa.float64()),
        ("brier", pa.float64()),
        ("sure_wrong_rate", pa.float64()),
        ("calibration_error", pa.float64()),
        ("n_parameters", pa.int64()),
        ("n_extreme", pa.int64()),
        ("bound", pa.float64()),  # how near to 0 and 1 the estimator lets a probability come
        ("q", pa.binary()),  # only where a user's estimator fitted another Q than it was given
        ("eta", _NUMBERS),  # over the latent groups of the Q that was fitted
        ("pi", _NUMBERS),
        ("mastery_rates", _NUMBERS),  # these two only where there is no pi
        ("correlations", _NUMBERS),
        ("mastery", pa.large_binary()),
        ("classified", pa.large_binary()),
        *_OUTPUT_FIELDS,
        ("solution", pa.large_binary()),  # see rebuilding.py
    ]
)
FOR_REBUILDING = ("status", "iterations", "loglik", "eta", "pi", "solution")

_TABLES = ("replicates", "covariates")  # with a row per person
_BY_GROUP = ("pi", "mastery_rates", "correlations", "effects", "transitions")


def data_record(data: SimulatedData) -> Row:
    responses = data.responses
    return {
        "n": responses.n_persons,
        "items": data.q.plain_names[0],
        "attributes": data.q.plain_names[1],
        "q": data.q.once.entries.tobytes(),
        "fitted_q": data.fitted_q.once.entries.tobytes(),
        "steps": data.q.steps,
        "occasions": data.q.occasions,
        "clusters": responses.clusters,
        "strata": responses.strata,
        "replicate_factor": responses.replicate_factor,
        "covariate_terms": responses.covariate_terms,
        **{name: value.ravel() for name in _TABLES if (value := getattr(responses, name)) is not None},
        "models": [data.model] if isinstance(data.model, str) else data.model,
        "answers": np.asarray(responses.answers).tobytes(),
        "weights": responses.weights,
        "groups": responses.groups,
        "group_names": responses.group_names,
        "eta": data.eta,
        "focal_eta": data.focal_eta,
        **{name: value.tobytes() for name in ("profiles", "possible") if (value := getattr(data, name)) is not None},
        **{name: value.ravel() for name in _BY_GROUP if (value := getattr(data, name)) is not None},
    }


def data_from_record(row: Row) -> SimulatedData:
    """The data set of a row. If the row was read without `answers`, its responses have no columns."""
    items, attributes, n = tuple(row["items"]), tuple(row["attributes"]), row["n"]
    group_names, models = tuple(row["group_names"]), tuple(row["models"])
    parts: Any = {name: list(row[name]) for name in ("steps", "occasions") if row.get(name) is not None}
    parts["steps"] = list(map(int, parts.get("steps", ())))
    q, fitted_q = (QMatrix.of(matrix(row[name], len(items)), items, attributes, **parts) for name in ("q", "fitted_q"))
    about: Any = {name: row.get(name) for name in ("weights", "groups", "clusters", "strata")}
    about |= {name: row[name].reshape(n, -1) for name in _TABLES if row.get(name) is not None}
    about["covariate_terms"] = tuple(map(tuple, row.get("covariate_terms") or ()))
    about["replicate_factor"] = row.get("replicate_factor") or 1.0
    answers = matrix(row.get("answers", b""), n)
    return SimulatedData(
        responses=Responses(answers, group_names=group_names, **about),
        q=q,
        fitted_q=fitted_q,
        model=models[0] if len(models) == 1 else models,
        profiles=None if row.get("profiles") is None else matrix(row["profiles"], n),
        eta=row["eta"],
        focal_eta=row["focal_eta"],
        possible=None if row.get("possible") is None else np.frombuffer(row["possible"], dtype=bool),
        **{name: row[name].reshape(len(group_names) or 1, -1) for name in _BY_GROUP if row.get(name) is not None},
    )


def failure_record(message: str) -> Row:
    return {"status": FAILED, "message": message}


def to_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist([provenance() | row for row in rows], schema)


def size_of(row: Row) -> int:
    """Roughly, in bytes."""
    return sum(len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 8) for value in row.values())


def packed_probabilities(values: np.ndarray) -> bytes:
    """Two bytes each. Only 0 and 1 themselves come back as 0 and 1."""
    steps = np.clip(values * _STEPS + 0.5, values > 0, _STEPS - (values < 1).view(np.uint8).astype(np.uint16))
    return steps.astype("<u2").tobytes()


def unpacked_probabilities(content: bytes) -> np.ndarray:
    return np.frombuffer(content, "<u2") / _STEPS


def rows(table: pa.Table | pa.RecordBatch) -> Iterator[Row]:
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


def matrix(content: bytes, n_rows: int) -> np.ndarray:
    # Through a bytearray, since numba would compile every kernel again for read-only arrays.
    return np.frombuffer(bytearray(content), dtype=np.uint8).reshape(n_rows, -1)
