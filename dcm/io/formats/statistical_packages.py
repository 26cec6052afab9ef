"""Read the files of SPSS, SAS and Stata, with their value labels and their declared missing values.

Surveys publish files with thousands of columns, so a column is read only when it is used.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dcm.io.formats.parts import Part, lazy_part, with_declared, with_declared_ranges


def read_spss(path: Path) -> dict[str, Part]:
    import pyreadstat

    return _with_readstat(pyreadstat.read_sav, path, user_missing=True)


def read_sas(path: Path) -> dict[str, Part]:
    import pyreadstat

    return _with_readstat(pyreadstat.read_sas7bdat, path, user_missing=True)


def read_sas_transport(path: Path) -> dict[str, Part]:
    """Read an .xpt file. pyreadstat gives its special missing values, such as .A, as empty cells."""
    import pyreadstat

    return _with_readstat(pyreadstat.read_xport, path)


def _with_readstat(read: Callable[..., Any], path: Path, **settings: bool) -> dict[str, Part]:
    header = read(str(path), metadataonly=True, **settings)[1]

    def read_columns(names: list[str]) -> list[np.ndarray]:
        frame, about = read(str(path), usecols=names, **settings)
        columns = []
        for name in names:
            values = frame[name].to_numpy()
            if letters := about.missing_user_values.get(name):  # SAS's .A arrives as the letter A among numbers.
                is_special = frame[name].isin(letters).to_numpy()
                values = with_declared(values, is_special, "." + values[is_special])
            ranges = [(limits["lo"], limits["hi"]) for limits in about.missing_ranges.get(name, ())]
            columns.append(with_declared_ranges(values, ranges))
        return columns

    labels = header.variable_value_labels
    return {"": lazy_part(header.column_names, header.number_rows or None, read_columns, lambda n: labels.get(n, {}))}


def read_stata(path: Path) -> dict[str, Part]:
    import pandas as pd

    with pd.read_stata(path, iterator=True) as reader:
        column_names = list(reader.variable_labels())

    def read_columns(names: list[str]) -> list[np.ndarray]:
        frame = pd.read_stata(path, columns=names, convert_categoricals=False)
        columns = {name: frame[name].to_numpy() for name in names}
        if incomplete := [name for name in names if frame[name].hasnans]:
            coded = pd.read_stata(path, columns=incomplete, convert_categoricals=False, convert_missing=True)
            for name in incomplete:
                codes = np.full(len(frame), ".", dtype="U2")
                is_empty = frame[name].isna().to_numpy()
                codes[is_empty] = [getattr(cell, "string", ".") for cell in coded[name].to_numpy()[is_empty]]
                columns[name] = with_declared(columns[name], codes != ".", codes[codes != "."])
        return list(columns.values())

    def value_labels(name: str) -> dict[Any, Any]:
        codes = pd.read_stata(path, columns=[name], convert_categoricals=False)[name]
        try:
            labels = pd.read_stata(path, columns=[name])[name]
        except ValueError:  # Two codes share a label, so only the codes tell them apart.
            return {}
        # pandas repeats the code where it has no label.
        return {code: label for code, label in zip(codes, labels, strict=True) if isinstance(label, str)}

    return {"": lazy_part(column_names, None, read_columns, value_labels)}
