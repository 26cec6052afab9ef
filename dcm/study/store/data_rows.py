"""This module turns a data set into its stored row and back, and computes the hash that identifies the data set."""

import hashlib
import json
from functools import lru_cache
from typing import Any

import numpy as np

from dcm.data import QMatrix, Responses
from dcm.simulation import SimulatedData
from dcm.study.store.data_set import DataSet
from dcm.study.store.named_arrays import packed_arrays, unpacked_arrays
from dcm.study.store.records import COMMON_SCHEMA, DATA_SCHEMA, Row, matrix

CONTENT_COLUMNS = [name for name in DATA_SCHEMA.names if name not in (*COMMON_SCHEMA.names, "digest")]

_BY_PERSON = ("weights", "groups", "clusters", "strata")
_TABLES_BY_PERSON = ("replicates", "covariates")
_BY_GROUP = ("pi", "mastery_rates", "correlations", "effects", "transitions")
_FLAGS = ("possible", "has_dif", "is_random")
_CODING_COLUMNS = ("coding", "steps", "occasions")
_TEXT_COLUMNS = ("items", "attributes", "models", "group_names", "covariate_terms")
_DIGESTED = [name for name in CONTENT_COLUMNS if name not in _CODING_COLUMNS]


def data_record(data: SimulatedData) -> Row:
    """Return the row that stores a data set with its true values."""
    row = {
        "models": [data.model] if isinstance(data.model, str) else data.model,
        "eta": data.eta,
        "focal_eta": data.focal_eta,
        "cuts": data.cuts,
        **{name: value.tobytes() for name in ("profiles", *_FLAGS) if (value := getattr(data, name)) is not None},
        **{name: value.ravel() for name in (*_BY_GROUP, "skills") if (value := getattr(data, name)) is not None},
        **{name: packed_arrays(getattr(data, name, {})) for name in ("extra", "truth")},
    }
    if data.q is not None:
        coding = data.q.coding
        rest = {name: x for name, x in coding.definition.items() if name not in ("entries", "items", "attributes")}
        row |= {"items": coding.row_items, "attributes": coding.attributes, "coding": json.dumps(rest)}
        row |= {"q": coding.entries.tobytes(), "fitted_q": data.fitted_q.coding.entries.tobytes()}
    if (responses := data.responses) is not None:
        row |= {"n": responses.n_persons, "answers": np.asarray(responses.answers).tobytes()}
        row |= {name: getattr(responses, name) for name in (*_BY_PERSON, "group_names", "covariate_terms")}
        row |= {name: x.ravel() for name in _TABLES_BY_PERSON if (x := getattr(responses, name)) is not None}
        row["replicate_factor"] = responses.replicate_factor
    return row | {"digest": data_digest(row)}


def data_from_record(row: Row) -> DataSet:
    """Return the data set that a row stores. If the row was read without `answers`, its responses have no columns."""
    q, fitted_q = (_q_of(row, column) for column in ("q", "fitted_q"))
    models, n_groups = tuple(row["models"]), len(row.get("group_names") or ()) or 1
    return DataSet(
        responses=_responses_of(row),
        q=q,
        fitted_q=fitted_q,
        model=models[0] if len(models) == 1 else models,
        profiles=None if row.get("profiles") is None else matrix(row["profiles"], row["n"]),
        eta=row["eta"],
        focal_eta=row["focal_eta"],
        skills=None if row.get("skills") is None else row["skills"].reshape(row["n"], -1),
        cuts=row.get("cuts"),
        **{name: np.frombuffer(row[name], dtype=bool) for name in _FLAGS if row.get(name) is not None},
        extra=unpacked_arrays(row.get("extra")),
        truth=unpacked_arrays(row.get("truth")),
        **{name: row[name].reshape(n_groups, -1) for name in _BY_GROUP if row.get(name) is not None},
    )


def data_digest(row: Row) -> str:
    """Return a hash of the data set that a stored row holds. It is the same before and after the row is stored.

    Real numbers count with single precision, since their last digits may differ between processors.
    """
    if row.get("digest"):
        return str(row["digest"])
    content = hashlib.sha256(json.dumps({name: x for name, x in _coding_of(row).items() if x}, sort_keys=True).encode())
    for name in _DIGESTED:
        if (value := row.get(name)) is not None and not (name == "replicate_factor" and value == 1):
            for piece in filter(None, _as_bytes(name, value)):
                content.update(name.encode())
                content.update(piece)
    return content.hexdigest()[:16]


def _as_bytes(column: str, value: Any) -> list[bytes]:
    """Convert one column's value in a data set's row into the pieces of bytes from which the row's hash is computed."""
    if isinstance(value, bytes):
        return [value]
    if column in ("extra", "truth"):
        return [f"{name}{x.shape}".encode() + _rounded(x) for name, x in sorted(unpacked_arrays(value).items())]
    if column in _TEXT_COLUMNS:
        return [json.dumps(list(value)).encode()] if len(value) else []
    return [np.asarray(value, dtype="<f4").tobytes()]


def _rounded(array: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        return (array.astype("<f4") if array.dtype.kind == "f" else array).tobytes()


def _coding_of(row: Row) -> dict[str, Any]:
    """Return the keywords of `QMatrix.of`, other than entries and names, that a data set's stored row holds."""
    if row.get("coding"):
        return dict(json.loads(row["coding"]))
    return {name: np.asarray(row[name]).tolist() for name in ("steps", "occasions") if row.get(name) is not None}


def _q_of(row: Row, column: str) -> Any:
    if row.get(column) is None:
        return None
    coding = row.get("coding") or json.dumps(_coding_of(row))
    return _shared_q(row[column], tuple(row["items"]), tuple(row["attributes"]), coding)


@lru_cache(maxsize=4)
def _shared_q(entries: bytes, items: tuple[str, ...], attributes: tuple[str, ...], coding: str) -> QMatrix:
    """Build a Q-matrix from its stored bytes. Equal Qs give one cached object, which many replications can share."""
    return QMatrix.of(matrix(entries, len(items)), items, attributes, **json.loads(coding))


def _responses_of(row: Row) -> Any:
    if (n := row.get("n")) is None:
        return None
    about: Any = {name: row.get(name) for name in _BY_PERSON}
    about |= {name: row[name].reshape(n, -1) for name in _TABLES_BY_PERSON if row.get(name) is not None}
    about["covariate_terms"] = tuple(map(tuple, row.get("covariate_terms") or ()))
    about["replicate_factor"] = row.get("replicate_factor") or 1.0
    return Responses(matrix(row.get("answers", b""), n), group_names=tuple(row["group_names"]), **about)
