"""This module defines the stored rows: one for each data set, one for each fit, and one for each output of a fit.

A matrix is stored as bytes in row order, with one byte for each entry and 2 for a missing answer. But `classified` has
one bit for each entry, and `mastery` has two bytes. An array over groups and classes is flat, group after group.
A column may be added without a new format, since it reads as null in the parts that lack it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dcm.study.spec.keys_and_seeds import STORE_FORMAT
from dcm.study.store.named_arrays import NAMED_ARRAYS
from dcm.study.store.provenance import provenance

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
        ("cost", pa.float64()),  # This is the time in seconds that computing the row took. Forecasts use it.
        ("version", pa.string()),
        ("cpu", pa.string()),
        ("software", pa.string()),  # This is JSON with the versions of Python, of the libraries and of R.
    ]
)


def _schema(fields: list[Any]) -> pa.Schema:
    return pa.schema([*COMMON_SCHEMA, *fields], metadata={"dcm_format": str(STORE_FORMAT)})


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
        ("coding", pa.string()),  # This is JSON with all that defines Q besides `q`, `items` and `attributes`.
        ("steps", pa.list_(pa.int64())),  # Rows of dcm 0.2 have this and `occasions` in place of `coding`.
        ("occasions", _NAMES),
        ("clusters", pa.list_(pa.int64())),
        ("strata", pa.list_(pa.int64())),
        ("replicates", pa.list_(pa.float32())),
        ("replicate_factor", pa.float64()),
        ("covariates", _NUMBERS),
        ("covariate_terms", pa.list_(_NAMES)),
        ("effects", _NUMBERS),
        ("transitions", _NUMBERS),
        ("skills", _NUMBERS),
        ("cuts", _NUMBERS),
        ("has_dif", pa.binary()),
        ("is_random", pa.large_binary()),
        ("extra", NAMED_ARRAYS),
        ("truth", NAMED_ARRAYS),
        ("digest", pa.string()),  # This is a digest of the columns above. Rows of dcm 0.1 and 0.2 lack it.
    ]
)

# Outputs fill these columns, and so may a user's estimator.
_OUTPUT_FIELDS = [
    ("loglik", pa.float64()),
    ("se", _NUMBERS),
    ("lower", _NUMBERS),
    ("upper", _NUMBERS),
    ("delta_se", _NUMBERS),  # An effect stands in the place of the latent group that has just its attributes.
    ("logit_se", _NUMBERS),
    ("suggested_q", pa.binary()),
    ("selected_models", _NAMES),
    ("statistics", pa.map_(pa.string(), _NUMBERS)),  # Names that begin with p_ hold p-values.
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
        ("bound", pa.float64()),  # The estimator keeps each probability at least this far from 0 and 1.
        ("q", pa.binary()),  # This is set only where a user's estimator fitted another Q than it was given.
        ("eta", _NUMBERS),  # These belong to the latent groups of the Q that was fitted.
        ("pi", _NUMBERS),
        ("mastery_rates", _NUMBERS),  # This and `correlations` are set only where there is no `pi`.
        ("correlations", _NUMBERS),
        ("mastery", pa.large_binary()),
        ("classified", pa.large_binary()),
        ("masters", pa.large_binary()),  # These bits are the true profiles at the fit's own cuts on continuous skills.
        *_OUTPUT_FIELDS,
        ("solution", pa.large_binary()),  # rebuilding.py makes a `Fit` from this.
        ("estimates", NAMED_ARRAYS),  # A user's estimator returns this and the next two under names of its own.
        ("errors", NAMED_ARRAYS),
        ("intervals", NAMED_ARRAYS),
        ("data_digest", pa.string()),  # This is the digest of the data set that was fitted.
    ]
)
FOR_REBUILDING = ("status", "iterations", "loglik", "eta", "pi", "solution")


def failure_record(message: str) -> Row:
    """Return the row to store for a data set, fit or follow-up analysis that failed with this message."""
    return {"status": FAILED, "message": message}


def to_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    """Return the rows as an Arrow table. A row that names no dcm version, processor or software gets this process's."""
    defaults = provenance()
    present = set(defaults).union(*rows)
    columns = [
        pa.array([row.get(field.name, defaults.get(field.name)) for row in rows], field.type)
        if field.name in present
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def size_of(row: Row) -> int:
    """Return roughly how many bytes a row takes in memory."""
    named = (row[name] for name in ("extra", "truth", "estimates", "errors", "intervals") if row.get(name))
    values = [*row.values(), *(array["content"] for arrays in named for array in arrays)]
    return sum(len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 8) for value in values)


def packed_probabilities(values: np.ndarray) -> bytes:
    """Return probabilities as two bytes each. Only an exact 0 or 1 is unpacked as 0 or 1."""
    steps = np.clip(values * _STEPS + 0.5, values > 0, _STEPS - (values < 1).view(np.uint8).astype(np.uint16))
    return steps.astype("<u2").tobytes()


def unpacked_probabilities(content: bytes) -> np.ndarray:
    """Return a flat array of probabilities from their stored form, which has two bytes for each."""
    return np.frombuffer(content, "<u2") / _STEPS


def rows(table: pa.Table | pa.RecordBatch) -> Iterator[Row]:
    """Yield a table's rows as dicts. Lists of numbers become read-only NumPy views, which is faster than lists."""
    for batch in table.to_batches() if isinstance(table, pa.Table) else [table]:
        columns = [cells(column) for column in batch.columns]
        yield from (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*columns, strict=True))


def cells(column: pa.Array) -> list[Any]:
    """Return an Arrow column's values as a Python list, in which each list of numbers becomes a NumPy array."""
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_list(column.type) and pa.types.is_primitive(column.type.value_type):
        values, ends = column.values.to_numpy(zero_copy_only=False), column.offsets.to_pylist()
        spans = zip(ends, ends[1:], column.is_valid().to_pylist(), strict=False)
        return [values[start:end] if valid else None for start, end, valid in spans]
    return column.to_pylist()


def matrix(content: bytes, n_rows: int) -> np.ndarray:
    """Return stored bytes as a matrix. It is writable, since numba would compile again for a read-only one."""
    return np.frombuffer(bytearray(content), dtype=np.uint8).reshape(n_rows, -1)
