"""Read the data frames and matrices in R's .RData and .rds files.

Columns that the package haven imported keep their value labels and declared missing values, so that they mean what
they did in the SPSS or Stata file.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dcm.io.formats.parts import Part, frame_part, with_declared, with_declared_ranges
from dcm.io.table import only_count

_CODE_TYPES = ("CLO", "ENV", "PROM", "LANG", "EXPR", "BCODE", "EXTPTR", "S4")
_BASE_NAMESPACE, _UNBOUND_VALUE = 250, 252  # These are R's numbers for two types that occur within functions.
_LABELLED_CLASSES = ("haven_labelled_spss", "haven_labelled", "labelled_spss", "labelled")
_MODEL_CLASSES = ("lm", "glm")


class _Labelled(NamedTuple):
    values: np.ndarray
    labels: dict[Any, str]


class _Frame(NamedTuple):
    frame: Any
    value_labels: dict[str, dict[Any, str]]


def read_r(path: Path) -> dict[str, Part]:
    """Return every data frame and matrix, also those inside lists. Functions and fitted models are passed over."""
    import rdata

    # rdata cannot parse a function that uses either type. Both are stored like the base environment, as a bare number.
    types = rdata.parser.RObjectType
    for unknown_type in (_BASE_NAMESPACE, _UNBOUND_VALUE):
        types._value2member_map_.setdefault(unknown_type, types.BASEENV)
    constructors: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        **dict.fromkeys(_LABELLED_CLASSES, _labelled_column),
        **dict.fromkeys(_MODEL_CLASSES, lambda contents, attributes: None),
        "data.frame": _data_frame,
    }
    with warnings.catch_warnings(action="ignore"):  # rdata warns of every R class that it reads as plain contents.
        parsed = rdata.parser.parse_file(path)
        _drop_code(parsed.object, types)
        return dict(_tables("", rdata.conversion.convert(parsed, constructors)))


def _drop_code(root: Any, types: Any) -> None:
    """Replace functions, formulas and environments in the parsed file by NULL, since rdata cannot convert them all."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if (node.referenced_object or node).info.type.name in _CODE_TYPES:
            node.info.type, node.info.object, node.info.attributes = types.NILVALUE, False, False
            node.attributes = node.referenced_object = None
        elif node.info.type in (types.LIST, types.VEC):
            waiting.extend(node.value)
        if node.attributes is not None:
            waiting.append(node.attributes)


def _tables(name: str, value: Any) -> Iterator[tuple[str, Part]]:
    """Yield the tables within an R object, each under the name that R would use, such as study$data."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _tables(f"{name}${key}" if name else str(key), member)
    elif isinstance(value, _Frame):
        yield name, frame_part(_without_default_row_names(value.frame), value.value_labels)
    elif getattr(value, "ndim", None) == 2:
        if hasattr(value, "dims"):  # A matrix with names arrives as an xarray.
            value = _without_default_row_names(value.to_pandas().rename_axis(index=None, columns=None))
        yield name, frame_part(value)


def _without_default_row_names(frame: Any) -> Any:
    return frame.reset_index(drop=True) if only_count(frame.index.to_numpy()) else frame


def _labelled_column(values: Any, attributes: Mapping[str, Any]) -> Any:
    if not isinstance(values, np.ndarray):
        return NotImplemented
    ranges = [(code, code) for code in attributes.get("na_values", ())]
    ranges += [tuple(attributes["na_range"])] if "na_range" in attributes else []
    cells = with_declared_ranges(_with_nan(values), ranges) if ranges else values
    named = attributes.get("labels")  # This is a vector of the codes, whose names are the labels.
    if named is None or not hasattr(named, "dims"):
        return _Labelled(cells, {})
    return _Labelled(cells, dict(zip(named.values.tolist(), named[named.dims[0]].values.tolist(), strict=True)))


def _data_frame(contents: Any, attributes: Mapping[str, Any]) -> _Frame:
    import pandas as pd

    rows = attributes["row.names"]
    is_numbered = np.ma.is_masked(rows) or not len(rows)  # R stores the row names 1 to n as NA and -n.
    index = pd.RangeIndex(abs(rows[-1]) if len(rows) else 0) if is_numbered else pd.Index(rows)
    # A name that repeats is kept twice, so that using it is refused as it is in any other format.
    named = [(str(name), contents[name]) for name in attributes.get("names", ())]
    columns = [column for name, values in named for column in _flat_columns(name, values, len(index))]
    frame = pd.DataFrame({position: values for position, (_, values) in enumerate(columns)}, index)
    labels = {name: values.labels for name, values in named if isinstance(values, _Labelled)}
    return _Frame(frame.set_axis([name for name, _ in columns], axis=1), labels)


def _flat_columns(name: str, values: Any, n_rows: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a column of a data frame. A matrix or frame within it gives several, named as write.csv names them."""
    if isinstance(values, _Frame):
        yield from ((f"{name}.{inner}", column.to_numpy()) for inner, column in values.frame.items())
    elif isinstance(values, _Labelled):
        yield from _flat_columns(name, values.values, n_rows)
    elif isinstance(values, list | dict):
        cells = list(values.values()) if isinstance(values, dict) else values
        if len(cells) == n_rows:  # Otherwise it is a record, such as a POSIXlt time, with an entry for each field.
            yield name, np.fromiter(cells, object)
    elif values is not None and n_rows:
        matrix = _with_nan(values).reshape((n_rows, -1), order="F")
        inner = range(1, matrix.shape[1] + 1)
        if hasattr(values, "dims") and values.ndim == 2 and values.dims[1] in values.coords:
            inner = values[values.dims[1]].values
        for suffix, column in zip(inner, matrix.T, strict=True):
            yield name if matrix.shape[1] == 1 else f"{name}.{suffix}", _with_tagged_missing(column)


def _with_nan(values: Any) -> np.ndarray:
    """Return a plain array. rdata masks the NAs among integers and logical values, and these become NaN."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)


def _with_tagged_missing(values: np.ndarray) -> np.ndarray:
    """Find Stata's missing values .a to .z, whose letter haven stores in the fifth byte of an NA."""
    if values.dtype != np.float64:
        return values
    letters = (values.view(np.uint64) >> np.uint64(32)).astype(np.uint8)
    is_tagged = np.isnan(values) & (letters > 0)
    return with_declared(values, is_tagged, np.array([f".{chr(letter)}" for letter in letters[is_tagged]]))
