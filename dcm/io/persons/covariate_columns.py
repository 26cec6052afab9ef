"""Read covariates. A column of numbers is one term, and any other column has a term for each of its categories.

A missing value is replaced by its expectation given the person's group and other covariates (regression calibration):

    x_missing = m_missing + S_missing,given S_given,given^+ (x_given - m_given)

Here m holds the group's means, and S the covariances within groups. The true value then differs from the filled one by
an error that is uncorrelated with it, so the slopes of a regression stay nearly unbiased. No spread is made up, so
their standard errors grow as they should. The answers play no part.
"""

import re
from collections.abc import Sequence

import numpy as np

from dcm.data.cell_values import (
    Code,
    code_of,
    distinct,
    is_absent,
    label_key,
    loose,
    natural_order,
    number,
    text,
    texts,
)
from dcm.errors import InputError
from dcm.io.answers.stated_codes import StatedCode
from dcm.io.persons.person_columns import Fields, PersonColumn, check_marks, has_decimal_commas
from dcm.messages import listing

MAX_CATEGORIES = 30
MOST_MISSING = 0.25  # This share of a covariate's values may be filled in.

_CODE_OF_NINES = re.compile(r"-9|-?9+[6-9]")
_PERSONS_PER_PREDICTOR = 5  # With fewer complete rows for each predictor, a missing value gets its group's mean.


def read_covariates(given: Sequence[PersonColumn], missing: Sequence[StatedCode], groups: np.ndarray | None) -> Fields:
    """Return the covariates' values and terms, and a note on any that were filled in.

    A term is a column's name with one of its categories, or with an empty string for a column of numbers.
    """
    names: dict[str, PersonColumn] = {}
    for column in given:
        if (other := names.setdefault(loose(column.name), column)) is not column:
            if other.name == column.name:
                raise InputError(f"covariates: the column {column.name!r} is named more than once.")
            raise InputError(f"covariates: the names {other.name!r} and {column.name!r} look like one. Rename one.")
    decimal_commas = any(has_decimal_commas(texts(own.values)) for own in given if own.values.dtype.kind not in "biuf")
    terms, blocks, gaps = [], [], []
    for column in given:
        categories, block = _read_column(column, missing, decimal_commas)
        terms += [(column.name, category) for category in categories]
        blocks.append(block)
        if count := int(np.isnan(block[:, 0]).sum()):
            gaps.append(f"{column.name!r} for {count:,}")
    values = np.hstack(blocks)
    fields: Fields = {"covariates": _filled(values, groups) if gaps else values, "covariate_terms": tuple(terms)}
    if gaps:
        fields["notes"] = (
            f"Covariates are missing: {', '.join(gaps)} of the {len(values):,} persons. Each gap was filled with the "
            "value expected from the person's group and other covariates. Effects stay nearly unbiased, unless a value "
            "is missing because of its own size.",
        )
    return fields


def _read_column(
    column: PersonColumn, missing: Sequence[StatedCode], decimal_commas: bool
) -> tuple[list[str], np.ndarray]:
    """Return a covariate's categories and a 0/1 column for each, or else [""] and its one column of numbers.

    A missing value is NaN. `decimal_commas` says that other numbers in the table are written like 0,5.
    """
    indices, cells = distinct(column.values)
    labels = {text(code): text(label) for code, label in column.value_labels.items()}
    is_gap = _gaps(column, indices, cells, missing, labels)
    if (absent := is_gap[indices]).mean() > MOST_MISSING:
        raise column.error(
            int(absent.argmax()),
            f"{column.name} has no value here, as for {absent.sum():,} of the {len(absent):,} persons. At most "
            f"{MOST_MISSING:.0%} are filled in. Give more values, remove those rows, or leave out this covariate.",
        )
    present = [cell for cell, gap in zip(cells, is_gap, strict=True) if not gap]
    if None not in map(number, present) and not all(text(cell) in labels for cell in present):
        if isinstance(present[0], str):  # A number that is stored as one is in no doubt.
            check_marks(column, texts(column.values), decimal_commas)
        numbers = [np.nan if gap else number(cell) for cell, gap in zip(cells, is_gap, strict=True)]
        return [""], np.array(numbers, dtype=float)[indices, None]
    names = ["" if gap else labels.get(text(cell)) or text(cell) for cell, gap in zip(cells, is_gap, strict=True)]
    names = _commonest_spellings(column, indices % len(cells), names, bool(labels))
    categories = sorted(set(names) - {""}, key=natural_order)
    dummies = np.where(is_gap[:, None], np.nan, np.array(names)[:, None] == np.array(categories))
    return categories, dummies[indices]


def _gaps(
    column: PersonColumn,
    indices: np.ndarray,
    cells: list[object],
    missing: Sequence[StatedCode],
    labels: dict[str, str],
) -> np.ndarray:
    """Tell which of a covariate's distinct values stand for a missing value.

    A code that `missing` gives for all items counts here only if it is a word, or lies far from the real values as -99
    does. An age of 9 does not. A code that lies somewhat apart is refused, and so is a far one that nobody has stated.
    """
    own: set[Code] = {stated.code for stated in missing if stated.items and loose(stated.items) == loose(column.name)}
    shared = set() if own else {stated.code for stated in missing if stated.items is None}
    codes = [code_of(cell) for cell in cells]
    is_gap = np.array(
        [
            is_absent(cell) or code in (*own, "inf", "-inf") or (isinstance(code, str) and code in shared)
            for cell, code in zip(cells, codes, strict=True)
        ]
    )
    numbers = {index: code for index, code in enumerate(codes) if isinstance(code, float) and not is_gap[index]}
    suspect = {
        index
        for index, value in numbers.items()
        if value in shared or (not own and text(value) not in labels and _CODE_OF_NINES.fullmatch(text(value)))
    }
    real = np.unique([value for index, value in numbers.items() if index not in suspect])
    for index in sorted(suspect) if len(real) > 1 else ():
        value = numbers[index]
        distance = max(real[0] - value, value - real[-1])
        is_far = distance > real[-1] - real[0]
        if is_far and value in shared:
            is_gap[index] = True
        elif (is_far and len(real) > 3) or (value in shared and distance > np.diff(real).max()):
            raise column.error(
                int(np.argmax(indices == index)),
                f"found {text(value)}, while the other values run from {real[0]:g} to {real[-1]:g}. If it is a code "
                f"for no value, add {column.name}={text(value)} to `missing`. If it is a value, add {column.name}=NA.",
            )
    return is_gap


def _commonest_spellings(column: PersonColumn, indices: np.ndarray, names: list[str], labelled: bool) -> list[str]:
    """Respell a covariate's categories that differ only in case or punctuation in their commonest way.

    `indices` gives each row's place in `names`, in which a missing value is empty and stays so. A few words among
    numbers are refused, unless the file has `labelled` the column's values.
    """
    column.table.check_decoded(names)
    is_word = np.array([number(name) is None for name in names])[indices]
    if not labelled and 2 * is_word.sum() < np.count_nonzero(np.array(names)[indices]):
        row = int(is_word.argmax())
        raise column.error(
            row, f"found {names[indices[row]]!r} among numbers. If it means no value, list it in `missing`."
        )
    commonest_last = np.argsort(-np.bincount(indices, minlength=len(names)), kind="stable")[::-1]
    spelt = {label_key(names[index]): names[index] for index in commonest_last if names[index]}
    if len(spelt) > MAX_CATEGORIES:
        raise InputError(
            f"covariates: {column.name} has {len(spelt):,} categories ({listing(spelt.values())}), and the limit is "
            f"{MAX_CATEGORIES}. Write numbers without units. For schools, use `cluster` or `group`."
        )
    return [spelt[label_key(name)] if name else "" for name in names]


def _filled(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Replace each missing covariate by its prediction from the person's group and other covariates.

    Where too few persons have all values for a regression, the group's mean is taken.
    """
    is_given = ~np.isnan(values)
    is_complete = is_given.all(axis=1)
    groups = np.zeros(len(values), dtype=np.int64) if groups is None else groups
    can_regress = is_complete.sum() >= _PERSONS_PER_PREDICTOR * values.shape[1]
    # A regression needs all means from the same persons. Without one, every value that is given counts.
    counted = is_given & is_complete[:, None] if can_regress else is_given
    sums = np.column_stack([np.bincount(groups, own) for own in np.where(counted, values, 0).T])
    counts = np.column_stack([np.bincount(groups, own) for own in counted.T])
    means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nanmean(values, axis=0))[groups]
    spread = np.nanstd(values, axis=0)
    scale = np.where(spread > 0, spread, 1)
    deviations = np.nan_to_num(values - means) / scale
    if can_regress:
        deviations[~is_complete] = _predicted(deviations[is_complete], deviations[~is_complete], is_given[~is_complete])
    return np.where(is_given, values, means + deviations * scale)


def _predicted(complete: np.ndarray, incomplete: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    """Fill the missing covariates in the `incomplete` rows by least-squares regression among the `complete` ones.

    All rows must be centred, and `is_given` marks the values that the incomplete ones have.
    """
    products, filled = complete.T @ complete, incomplete.copy()
    patterns, pattern_of = np.unique(is_given, axis=0, return_inverse=True)
    for index, given in enumerate(patterns):
        rows = pattern_of.ravel() == index
        slopes = np.linalg.pinv(products[np.ix_(given, given)], 1e-10) @ products[np.ix_(given, ~given)]
        filled[np.ix_(rows, ~given)] = incomplete[np.ix_(rows, given)] @ slopes
    return filled
