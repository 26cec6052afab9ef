"""The tables in the files of R, SPSS and Stata."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dcm.io.table import only_count

_R_CODE = ("CLO", "ENV", "PROM", "LANG", "EXPR", "BCODE", "EXTPTR", "S4")
_R_BASE_NAMESPACE = 250


class Labelled(NamedTuple):
    frame: Any
    value_labels: Callable[[str], Mapping[Any, Any]]  # by a column's name


def read_spss(path: Path) -> dict[str, Any]:
    import pyreadstat

    frame, about = pyreadstat.read_sav(str(path))
    return {"": Labelled(frame, lambda name: about.variable_value_labels.get(name, {}))}


def read_stata(path: Path) -> dict[str, Any]:
    import pandas as pd

    frame = pd.read_stata(path, convert_categoricals=False)

    def value_labels(name: str) -> dict[Any, Any]:
        try:
            return dict(zip(frame[name], pd.read_stata(path, columns=[name])[name], strict=True))
        except ValueError:  # two codes share a label, so only the codes tell them apart
            return {}

    return {"": Labelled(frame, value_labels)}


def read_r(path: Path) -> dict[str, Any]:
    """Every data frame and matrix, also inside lists. Functions, formulas and environments are passed over."""
    import rdata

    # Compiled functions refer to R's base namespace. rdata lacks that type, which is stored like the base environment.
    types = rdata.parser.RObjectType
    types._value2member_map_.setdefault(_R_BASE_NAMESPACE, types.BASEENV)
    with warnings.catch_warnings(action="ignore"):  # of R classes that it reads as their plain contents
        parsed = rdata.parser.parse_file(path)
        _drop_code(parsed.object, types)
        return dict(_r_tables("", rdata.conversion.convert(parsed)))


def _drop_code(root: Any, types: Any) -> None:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if (node.referenced_object or node).info.type.name in _R_CODE:
            node.info.type, node.info.object, node.info.attributes = types.NILVALUE, False, False
            node.attributes = node.referenced_object = None
        elif node.info.type in (types.LIST, types.VEC):
            waiting.extend(node.value)
        if node.attributes is not None:
            waiting.append(node.attributes)


def _r_tables(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _r_tables(f"{name}${key}" if name else str(key), member)
    elif getattr(value, "ndim", None) == 2:
        if hasattr(value, "dims"):
            value = value.to_pandas().rename_axis(index=None, columns=None)
        if hasattr(value, "index") and only_count(value.index.to_numpy()):
            value = value.reset_index(drop=True)
        yield name, value
