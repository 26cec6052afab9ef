"""This module puts what a user's function returns into our order, by its labels. Unlabelled values keep theirs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dcm.data import QMatrix, all_profiles, profile_labels
from dcm.errors import InputError
from dcm.messages import listing

_VALUE_COLUMNS = ("estimate", "true", "probability", "rate", "model", "value")


def shaped(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Give a user's numbers as a float array of `shape`, or raise an InputError that calls them `name`."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise InputError(f"{name} has shape {array.shape}, but {shape} is needed.")
    return array.reshape(shape)


def by_latent_group(values: Any, q: QMatrix, name: str, column: str = "") -> np.ndarray:
    """Give a value for each latent group in the order of η, with NaN for a group that labelled values leave out.

    The values may be flat, a list or dict with an entry per item, or a table with the columns item and group.
    """
    if hasattr(values, "columns") and {"item", "group"} <= set(values.columns):
        numbers = _value_column(values, name, column)
        values = dict(zip(zip(values["item"], values["group"], strict=True), numbers, strict=True))
    if (pairs := _pairs(values)) and all(isinstance(label, tuple) and len(label) == 2 for label, _ in pairs):
        values = {}
        for (item, group), value in pairs:
            values.setdefault(item, {})[group] = value
    if _pairs(values) and not all(np.isscalar(value) for _, value in _pairs(values)):
        values = by_name(values, q.items, name)
    if not isinstance(values, list | tuple) or len(values) != q.n_items:
        return shaped(values, (int(q.offsets[-1]),), name)
    sizes = zip(q.items, values, q.entries.sum(axis=1).tolist(), strict=True)
    return np.concatenate([_by_pattern(own, size, np.nan, f"{name} of item {item}") for item, own, size in sizes])


def by_class(values: Any, k: int, groups: Sequence[str], name: str) -> np.ndarray:
    """Arrange a user's `values` as an array of groups × classes, with 0 for a class that their labels leave out."""
    return np.array([_by_pattern(row, k, 0, name) for row in _per_group(values, groups, "profile", name)])


def by_attribute(values: Any, q: QMatrix, groups: Sequence[str], name: str) -> np.ndarray:
    """Arrange a user's `values` as an array with a row for each group and a column for each of Q's attributes."""
    rows = _per_group(values, groups, "attribute", name)
    return np.array([shaped(by_name(row, q.attributes, name), (q.n_attributes,), name) for row in rows])


def by_row_and_attribute(values: Any, rows: Sequence[Any], q: QMatrix, name: str) -> np.ndarray:
    """Arrange a user's values as an array, with a row for each name in `rows` and a column for each attribute."""
    if hasattr(values, "iloc") and values.ndim == 2:
        values = values.iloc[_order(list(values.index), rows, name), _order(list(values.columns), q.attributes, name)]
    return shaped(values, (len(rows), q.n_attributes), name)


def by_name(values: Any, names: Sequence[Any], name: str) -> Any:
    """Give a dict or Series as a list in the order of `names`. Other values stay as they are."""
    pairs = _pairs(values)
    return [pairs[index][1] for index in _order([label for label, _ in pairs], names, name)] if pairs else values


def _order(labels: list[Any], names: Sequence[Any], name: str) -> list[int]:
    """Find each name among the labels. Labels of the user's own, such as "Item 1", leave the order as it is."""
    position = {str(label): index for index, label in enumerate(labels)}
    absent = [each for each in map(str, names) if each not in position]
    if not absent and len(labels) == len(names):
        return [position[str(each)] for each in names]
    if len(absent) < len(names) and all(isinstance(each, str) for each in (*labels, *names)):
        raise InputError(f"{name} is labelled {listing(labels)}, but {listing(names)} are needed.")
    return list(range(len(labels)))


def _pairs(values: Any) -> list[tuple[Any, Any]]:
    """Give the labels and values of a dict or Series, unless these are merely numbered."""
    if isinstance(values, Mapping):
        return list(values.items())
    is_labelled = hasattr(values, "iloc") and values.ndim == 1 and list(values.index) != list(range(len(values)))
    return list(values.items()) if is_labelled else []


def _per_group(values: Any, groups: Sequence[str], label: str, name: str) -> list[Any]:
    if hasattr(values, "columns") and label in values.columns:
        tables = (
            [values[values["group"].astype(str) == x] for x in groups] if "group" in values and groups else [values]
        )
        values = [dict(zip(table[label], _value_column(table, name), strict=True)) for table in tables]
    elif hasattr(values, "iloc") and values.ndim == 2 and values.shape[1] > 1:
        values = by_name(dict(values.iterrows()), groups, name)
    elif len(groups) > 1:
        values = by_name(values, groups, name)
    elif not (isinstance(values, list | tuple) and len(values) == 1):
        values = [values]
    if not hasattr(values, "__len__") or len(values) != (len(groups) or 1):
        raise InputError(f"{name} needs a row for each of {len(groups) or 1} groups.")
    return list(values)


def _value_column(table: Any, name: str, preferred: str = "") -> Any:
    for column in (preferred, *_VALUE_COLUMNS):
        if column in table.columns:
            return table[column]
    raise InputError(f"{name} is a table with none of the columns {listing(_VALUE_COLUMNS)}.")


def _by_pattern(values: Any, k: int, absent: float, name: str) -> np.ndarray:
    """Order values by labels such as "010", P(010) or (0, 1, 0), in which the first attribute comes first."""
    if not (pairs := _pairs(values)):
        return shaped(values, (2**k,), name)
    position = {label: index for index, label in enumerate(profile_labels(all_profiles(k)))}
    ordered = np.full(2**k, absent, dtype=np.float64)
    seen = set()
    for label, value in pairs:
        digits = "".join(map(str, label)) if isinstance(label, tuple) else str(label).removeprefix("P(").rstrip(")")
        digits = digits.zfill(k) if isinstance(label, int | np.integer) else digits  # A CSV file loses leading zeros.
        if digits not in position or digits in seen:
            raise InputError(f"{name} has the label {label!r}, but needs patterns of {k} digits 0 and 1, each once.")
        seen.add(digits)
        ordered[position[digits]] = shaped(value, (), name)
    return ordered
