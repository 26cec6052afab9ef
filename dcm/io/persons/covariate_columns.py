"""Read covariates: a column of numbers is one term, and any other has a term for each of its categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dcm.data.cell_values import code_of, distinct, is_absent, loose, natural_order, number, several, text, texts
from dcm.errors import InputError
from dcm.io.persons.person_columns import Fields, PersonColumn, check_marks, has_decimal_commas
from dcm.messages import listing

MAX_CATEGORIES = 30

_ADVICE = "Fill it in, remove the row, or leave out this covariate."


def read_covariates(given: Sequence[PersonColumn], options: Mapping[str, Any]) -> Fields:
    """A term is (column, category), with an empty category for numbers."""
    if len({column.name for column in given}) < len(given):
        raise InputError("covariates: a column is named more than once.")
    terms, values = [], []
    typed = {column.name: texts(column.values) for column in given if column.values.dtype.kind not in "biuf"}
    decimal_commas = any(map(has_decimal_commas, typed.values()))
    for column in given:
        indices, cells = distinct(column.values)
        _check_complete(column, indices, cells, options)
        numbers = [number(cell) for cell in cells[:-1]]
        labels = {text(code): text(label) for code, label in column.value_labels.items()}
        if None not in numbers and not all(text(cell) in labels for cell in cells[:-1]):
            # A number that is stored as one is in no doubt.
            if isinstance(cells[0], str):
                check_marks(column, typed[column.name], decimal_commas)
            terms.append((column.name, ""))
            values.append(np.array(numbers, dtype=float)[indices])
            continue
        names = _categories(column, indices, [labels.get(text(cell), text(cell)) for cell in cells[:-1]], bool(labels))
        for category in sorted(set(names), key=natural_order):
            terms.append((column.name, category))
            values.append((np.array(names) == category)[indices].astype(float))
    return {"covariates": np.column_stack(values), "covariate_terms": tuple(terms)}


def _check_complete(column: PersonColumn, indices: np.ndarray, cells: list[Any], options: Mapping[str, Any]) -> None:
    absent = np.array([is_absent(cell) or text(cell).casefold().lstrip("-") == "inf" for cell in cells])[indices]
    if absent.any():
        cause = f"{column.name} has no value here, as for {absent.sum():,} of the {len(absent):,} persons. {_ADVICE}"
        raise column.error(int(absent.argmax()), cause)
    # A code such as -99 lies far from all real values. An age of 9 does not.
    numbers = np.array([number(cell) for cell in cells[:-1]], dtype=float)
    coded = np.isin(numbers, [code for code in map(code_of, several(options.get("missing", ()))) if code == code])
    if coded.any() and not coded.all():
        low, high = np.nanmin(numbers[~coded]), np.nanmax(numbers[~coded])
        coded &= np.maximum(low - numbers, numbers - high) > high - low
        if coded.any():
            row = int(coded[indices].argmax())
            raise column.error(row, f"{text(column.values[row])} is one of the `missing` codes. {_ADVICE}")


def _categories(column: PersonColumn, indices: np.ndarray, names: list[str], labelled: bool) -> list[str]:
    column.table.check_decoded(names)
    is_word = np.array([number(name) is None for name in names])[indices]
    if not labelled and is_word.mean() < 0.5:
        row = int(is_word.argmax())
        raise column.error(row, f"found {names[indices[row]]!r} among numbers. {_ADVICE}")
    keys = [loose(name) + "-" * name.endswith("-") for name in names]
    commonest_last = np.argsort(-np.bincount(indices, minlength=len(names)), kind="stable")[::-1]
    spelt = {keys[index]: names[index] for index in commonest_last}
    names = [spelt[key] for key in keys]
    if len(spelt) > MAX_CATEGORIES:
        raise InputError(
            f"covariates: {column.name} has {len(spelt):,} categories ({listing(spelt.values())}), and the limit is "
            f"{MAX_CATEGORIES}. Write numbers without units. For schools, use `cluster` or `group`."
        )
    return names
