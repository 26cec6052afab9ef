"""The options that name what is known of each person. A further one is an entry of `_OF_ONE` or `_OF_SEVERAL`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data.cell_values import loose, text, texts
from dcm.data.responses import Responses
from dcm.errors import InputError
from dcm.io.item_matching import choose, find_column
from dcm.io.persons import survey_columns
from dcm.io.persons.covariate_columns import read_covariates
from dcm.io.persons.person_columns import ID_IF_ANY, Fields, PersonColumn, read_groups, read_ids, read_weights
from dcm.io.table import Table, only_count, unmasked
from dcm.messages import listing

_OF_ONE: dict[str, Callable[[PersonColumn], Fields]] = {
    "id": read_ids,  # first, since the others may go by it
    "weights": read_weights,
    "group": read_groups,
    "cluster": survey_columns.read_clusters,
    "strata": survey_columns.read_strata,
}
_OF_SEVERAL: dict[str, Callable[[Sequence[PersonColumn], Mapping[str, Any]], Fields]] = {
    "jackknife": survey_columns.read_jackknife,
    "replicate_weights": survey_columns.read_replicates,
    "covariates": read_covariates,
}
PERSON_OPTIONS = (*_OF_ONE, *_OF_SEVERAL, "time")


def person_columns(options: Mapping[str, Any], table: Table, index: Any = None) -> list[PersonColumn]:
    """Find each option's values. `index` is that of the frame that the table came from."""
    options = {option: options[option] for option in PERSON_OPTIONS if options.get(option) is not None}
    if options.get("id") is ID_IF_ANY:
        found_id = {"id": _id_name(table, may_repeat="time" in options)}
        options = {option: given for option, given in (options | found_id).items() if given is not None}
    labels = {} if index is None else {"the frame's index": index}
    if index is None and hasattr(options.get("id"), "reindex"):
        labels["the index of `id`"] = options["id"].index
    elif index is None and table.row_names is not None:
        labels["the row names"] = table.row_names
    found = []
    for option, whole in options.items():
        for name, given in _parts(option, whole, table) if option in _OF_SEVERAL else [(option, whole)]:
            if isinstance(given, str):
                column = find_column(table, given, option)
                found.append(PersonColumn(option, table.cells([column])[:, 0], table, column, table.names[column]))
            else:
                found.append(PersonColumn(option, _values(option, given, table.n_rows, labels), table, name=name))
        if option == "id":
            labels["the ids"] = found[-1].values
    return found


def _parts(option: str, given: Any, table: Table) -> list[tuple[str, Any]]:
    """The names and columns of: names or patterns, a frame, a dict of columns, a 2-D array, or a list of arrays."""
    if hasattr(given, "columns") or isinstance(given, Mapping):
        return [(text(name), given[name]) for name in getattr(given, "columns", given)]
    parts = [given] if isinstance(given, str) or getattr(given, "ndim", None) == 1 else given
    if isinstance(given, np.ndarray) and given.ndim == 2:
        parts = given.T
    elif not hasattr(given, "__len__"):
        raise InputError(f"{option}: expected the names of columns, not {given!r}.")
    elif getattr(given, "ndim", None) == 1 and len(given) != table.n_rows:  # a frame's chosen names
        parts = list(given)
    if len(parts) and all(isinstance(part, str) for part in parts):
        return [("", table.names[column]) for column in choose(parts, table.names, table.source, option)]
    return [(text(getattr(part, "name", None)) or f"X{i + 1}", part) for i, part in enumerate(parts)]


def names_a_column(options: Mapping[str, Any]) -> bool:
    given = (options.get(option) for option in PERSON_OPTIONS)
    listed = (options[option] for option in _OF_SEVERAL if isinstance(options.get(option), list | tuple))
    return any(isinstance(own, str) for own in (*given, *(part for parts in listed for part in parts)))


def with_persons(responses: Responses, persons: list[PersonColumn], options: Mapping[str, Any]) -> Responses:
    fields: Fields = {}
    for option in dict.fromkeys(given.option for given in persons):
        own = [given for given in persons if given.option == option]
        fields |= _OF_ONE[option](own[0]) if option in _OF_ONE else _OF_SEVERAL[option](own, options)
    if "replicate_weights" in options:
        fields |= survey_columns.as_factors(fields["replicates"], fields["weights"], options)
    responses = replace(responses, **fields)
    if responses.groups is not None and responses.weights is not None:
        totals = np.bincount(responses.groups, responses.weights)
        if not totals.all():
            raise InputError(f"weights: every person of group {responses.group_names[totals.argmin()]!r} has weight 0.")
    return responses


def _id_name(table: Table, may_repeat: bool) -> str | None:
    columns = [column for column, name in enumerate(table.names) if loose(name) == "id"]
    ids = {cell for cell in texts(table.column(columns[0])) if cell and "\ufffd" not in cell} if columns else ()
    return table.names[columns[0]] if len(columns) == 1 and (may_repeat or len(ids) == table.n_rows) else None


def _values(option: str, given: Any, n_rows: int, labels: dict[str, Any]) -> np.ndarray:
    if isinstance(given, Mapping) or (hasattr(given, "reindex") and given.ndim == 1 and labels):
        given = _by_label(option, given, labels)
    if isinstance(given, list | tuple):  # NumPy would turn a NaN among names into the name "nan"
        given = np.array([None if value is np.ma.masked else value for value in given], dtype=object)
    values = unmasked(given)
    if values.shape != (n_rows,):
        raise InputError(
            f"{option}: expected a column's name, or one value for each of the {n_rows} persons, "
            f"but the shape is {values.shape}."
        )
    return values


def _by_label(option: str, given: Any, labels: dict[str, Any]) -> Any:
    """A Series or dict goes by its labels, as in pandas. Only a Series that has none of its own goes by position."""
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
