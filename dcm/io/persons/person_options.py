"""Find the values of the options that describe persons, such as `weights`, which may be columns, arrays or Series.

To add such an option, give it an entry in `_OF_ONE` if it takes one column, or in `_OF_SEVERAL` if it takes more.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dcm.data.cell_values import loose, text, texts
from dcm.data.responses import Responses
from dcm.errors import InputError
from dcm.io.answers.stated_codes import read_stated_codes
from dcm.io.name_lookup import choose, find_column
from dcm.io.persons import survey_columns
from dcm.io.persons.covariate_columns import read_covariates
from dcm.io.persons.person_columns import ID_IF_ANY, Fields, PersonColumn, read_groups, read_ids, read_weights
from dcm.io.table import Table, only_count, unmasked
from dcm.messages import listing

_OF_ONE: dict[str, Callable[[PersonColumn], Fields]] = {
    "id": read_ids,  # The ids come first, since a Series of other values may be labelled by them.
    "weights": read_weights,
    "group": read_groups,
    "cluster": survey_columns.read_clusters,
    "strata": survey_columns.read_strata,
}


def _read_covariates(given: Sequence[PersonColumn], options: Mapping[str, Any], known: Responses) -> Fields:
    return read_covariates(given, [own for own in read_stated_codes(options) if own.option == "missing"], known.groups)


# These readers also get the options, and the responses with all that has been read so far.
_OF_SEVERAL: dict[str, Callable[[Sequence[PersonColumn], Mapping[str, Any], Responses], Fields]] = {
    "jackknife": survey_columns.read_jackknife,
    "replicate_weights": survey_columns.read_replicates,
    "covariates": _read_covariates,
}
ROW_OPTIONS = ("version", "time")  # These may differ between the rows of one person.
PERSON_OPTIONS = (*_OF_ONE, *_OF_SEVERAL, *ROW_OPTIONS)


class _InTable(NamedTuple):
    column: int


def person_columns(options: Mapping[str, Any], table: Table, index: Any = None) -> list[PersonColumn]:
    """Find the values of each keyword that describes the persons, such as `id`, `weights` or `group`.

    `index` is that of the data frame that the table came from.
    """
    options = {option: options[option] for option in PERSON_OPTIONS if options.get(option) is not None}
    if options.get("id") is ID_IF_ANY:
        found_id = {"id": _id_name(table, may_repeat="time" in options)}
        options = {option: given for option, given in (options | found_id).items() if given is not None}
    labels = {} if index is None else {"the frame's index": index}
    if index is None and hasattr(options.get("id"), "reindex"):
        labels["the index of `id`"] = options["id"].index
    elif index is None and table.row_names is not None:
        labels["the row names"] = table.row_names
    parts = []
    for option, whole in options.items():
        if option in _OF_SEVERAL:
            parts += [(option, name, given) for name, given in _parts(option, whole, table)]
        else:
            parts.append(
                (option, option, _InTable(find_column(table, whole, option)) if isinstance(whole, str) else whole)
            )
    table.preload([given.column for _, _, given in parts if isinstance(given, _InTable)])
    found = []
    for option, name, given in parts:
        if isinstance(given, str):
            given = _InTable(find_column(table, given, option))
        if isinstance(given, _InTable):
            values = table.cells([given.column])[:, 0]
            found.append(PersonColumn(option, values, table, given.column, table.names[given.column]))
        else:
            found.append(PersonColumn(option, _values(option, given, table.n_rows, labels), table, name=name))
        if option == "id":
            labels["the ids"] = found[-1].values
    return found


def _parts(option: str, given: Any, table: Table) -> list[tuple[str, Any]]:
    """List the name and values of each column in an option that takes several.

    The option may hold names or patterns, a frame, a dict of columns, a 2-D array, or a list of arrays. A column of the
    table is listed by its position.
    """
    if hasattr(given, "columns") or isinstance(given, Mapping):
        return [(text(name), given[name]) for name in getattr(given, "columns", given)]
    parts = [given] if isinstance(given, str) or getattr(given, "ndim", None) == 1 else given
    if isinstance(given, np.ndarray) and given.ndim == 2:
        parts = given.T
    elif not hasattr(given, "__len__"):
        raise InputError(f"{option}: expected the names of columns, not {given!r}.")
    elif getattr(given, "ndim", None) == 1 and len(given) != table.n_rows:  # These are names, such as frame.columns.
        parts = list(given)
    if len(parts) and all(isinstance(part, str) for part in parts):
        return [("", _InTable(column)) for column in choose(parts, table.names, table.source, option)]
    return [(text(getattr(part, "name", None)) or f"X{i + 1}", part) for i, part in enumerate(parts)]


def names_a_column(options: Mapping[str, Any]) -> bool:
    """Tell whether an option such as `id` or `weights` names a column, so that the table holds more than answers."""
    given = (options.get(option) for option in PERSON_OPTIONS)
    listed = (options[option] for option in _OF_SEVERAL if isinstance(options.get(option), list | tuple))
    return any(isinstance(own, str) for own in (*given, *(part for parts in listed for part in parts)))


def with_persons(responses: Responses, persons: list[PersonColumn], options: Mapping[str, Any]) -> Responses:
    """Check the columns that describe the persons, such as ids, weights and groups, and add them to the responses."""
    for option in dict.fromkeys(given.option for given in persons if given.option not in ROW_OPTIONS):
        own = [given for given in persons if given.option == option]
        fields = _OF_ONE[option](own[0]) if option in _OF_ONE else _OF_SEVERAL[option](own, options, responses)
        responses = replace(responses, **fields | {"notes": responses.notes + fields.get("notes", ())})
    if responses.groups is not None and responses.weights is not None:
        totals = np.bincount(responses.groups, responses.weights)
        if not totals.all():
            raise InputError(f"weights: every person of group {responses.group_names[totals.argmin()]!r} has weight 0.")
    return responses


def _id_name(table: Table, may_repeat: bool) -> str | None:
    """Return the name of the table's column called id, or None unless there is exactly one.

    It is also None if the ids are not all given and distinct, unless they `may_repeat`.
    """
    columns = [column for column, name in enumerate(table.names) if loose(name) == "id"]
    ids = {cell for cell in texts(table.column(columns[0])) if cell and "\ufffd" not in cell} if columns else ()
    return table.names[columns[0]] if len(columns) == 1 and (may_repeat or len(ids) == table.n_rows) else None


def _values(option: str, given: Any, n_rows: int, labels: dict[str, Any]) -> np.ndarray:
    if isinstance(given, Mapping) or (hasattr(given, "reindex") and given.ndim == 1 and labels):
        given = _by_label(option, given, labels)
    if isinstance(given, list | tuple):  # NumPy would turn a NaN among names into the name "nan".
        given = np.array([None if value is np.ma.masked else value for value in given], dtype=object)
    values = unmasked(given)
    if values.shape != (n_rows,):
        raise InputError(
            f"{option}: expected a column's name, or one value for each of the {n_rows} persons, "
            f"but the shape is {values.shape}."
        )
    return values


def _by_label(option: str, given: Any, labels: dict[str, Any]) -> Any:
    """Align a Series or dict with the persons by its labels. Only a Series with a default index goes by position."""
    import pandas as pd

    if not labels:
        raise InputError(f"{option}: a dict goes by the persons' ids, so give `id` too.")
    series, first = pd.Series(given), next(iter(labels.values()))
    if series.index.equals(first) and series.index.name == first.name:
        return series
    own = pd.Index(texts(series.index.to_numpy()))
    unlabelled = not isinstance(given, Mapping) and series.index.name is None and only_count(own.to_numpy(), "0")
    wanted = {kind: pd.Index(texts(np.asarray(values))) for kind, values in labels.items()}
    if unlabelled and len(own) == len(first):
        wanted.pop("the ids", None)
    elif "the ids" in wanted and series.index.name != getattr(first, "name", None):
        wanted = {"the ids": wanted["the ids"]} | wanted
    for index in wanted.values():
        if own.equals(index):
            return series
        if own.is_unique and index.isin(own).all():
            return series.iloc[own.get_indexer(index)]
    if unlabelled and not any(index.isin(own).any() for index in wanted.values()):
        return series
    kind, index = max(wanted.items(), key=lambda pair: pair[1].isin(own).sum())
    absent = np.flatnonzero(~index.isin(own))
    cause = (
        f"it has no value for {index[absent[0]]!r}, which is row {absent[0] + 1} of {kind}"
        if len(absent)
        else f"it has more than one value for {listing(own[own.duplicated()].unique())}"
    )
    raise InputError(f"{option}: this goes by its labels, but {cause}. To go by position, give an array.")
