"""Read given values of parameters, for `fixed` and `start`: from models, their files, or tables."""

import zipfile
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.fitted_model import FittedModel, parts_of
from dcm.api.parts.calibration_errors import errors_of
from dcm.api.parts.fit_parts import FitParts
from dcm.api.privacy.pooling import pooled
from dcm.api.saving import model_file
from dcm.assessment.linking import joining
from dcm.assessment.linking.deviations import Deviations
from dcm.data.cell_values import loose, number, text, without_point
from dcm.data.coding import BETWEEN_NAMES, step_name
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.table import Table, from_memory, is_path
from dcm.model.given_values import ItemValues, Values, packed


def read_values(source: Any, option: str, folder: Path = Path()) -> Values:
    """Read the `source` that was given for the keyword `option`. A relative path starts from `folder`."""
    if isinstance(source, list | tuple) and all(map(_is_one_source, source)):
        if not source:
            raise InputError(f"{option}: the list is empty. Give a model or a table, or a list of them.")
        several = [read_values(own, option, folder) for own in source]
        return reduce(lambda first, later: joining.joined(first, joining.on_scale_of(first, later)), several)
    if isinstance(source, Values) or (isinstance(source, Mapping) and "items" in source):
        return Values.model_validate(source)
    if is_path(source):
        source = model_path(folder / Path(source).expanduser())
        if _is_saved_model(source):
            return values_of(model_file.read(source), option == "fixed")
    if isinstance(source, FittedModel):
        return values_of(parts_of(source), option == "fixed")
    table = read_table(source, option, ("item", "group", "estimate", "guess", "slip"))
    return Values(items=_of_table(table), order=getattr(source, "attrs", {}).get("attributes", ()))


def model_path(path: Path) -> Path:
    """Give the path of a saved model. A folder stands for the model that `dcm fit` wrote there."""
    path = path.expanduser()
    return path / model_file.USUAL_NAME if path.is_dir() else path


def _is_one_source(source: Any) -> bool:
    """Tell a model, a file or a table from a mere row of a table."""
    return isinstance(source, FittedModel | pd.DataFrame) or is_path(source)


def _is_saved_model(path: Path) -> bool:
    if path.suffix == ".dcm" or not zipfile.is_zipfile(path):
        return path.suffix == ".dcm"
    with zipfile.ZipFile(path) as archive:  # a workbook is a zip too
        return "header.npy" in archive.namelist()


def values_of(parts: FitParts, with_errors: bool) -> Values:
    """Extract a fitted model's values, in the form that the keywords `fixed` and `start` take.

    They cover its population, its items other than those that nobody answered, and the other items of its bank.

    Under `with_errors`, they carry simulated errors, which a later fit then inherits.
    """
    q, possible, items = parts.q.once, parts.model.items.possible, []
    degrees, bank = parts.estimates.degrees, parts.estimates.bank
    errors = (errors_of(parts) if with_errors else None) or Deviations.of_nothing(parts.model, degrees is not None)
    curves = [()] * q.n_items if degrees is None else degrees.anchor_values().tolist()
    for j, (start, stop) in enumerate(pairwise(q.offsets)):
        if parts.facts.estimable[start:stop].any():
            places = start + np.flatnonzero(possible[start:stop])
            items.append(
                ItemValues(
                    item=q.items[j],
                    probabilities=parts.eta[places].tolist(),
                    attributes=tuple(q.attributes[k] for k in q.required[j]),
                    groups=tuple(q.group_labels[g] for g in places),
                    degrees=curves[j],
                    errors=packed(errors.eta[:, places]),
                    degree_errors="" if degrees is None else packed(errors.curves[:, j]),
                )
            )
    # The new fit keeps these values among its options, so they must not show the old one's small groups.
    estimates = parts.estimates if parts.persons is None else pooled(parts.persons).estimates
    thresholds = [] if degrees is None else degrees.model.thresholds.mean(axis=0).tolist()[: q.n_attributes]
    centres = [] if degrees is None else degrees.model.centres.mean(axis=0).tolist()
    names = {own.item for own in items}
    values = Values(
        items=tuple(items),
        labels=parts.model.structure.signature(),
        population=estimates.solution.parameters.attributes.tolist(),
        thresholds=tuple(zip(q.attributes, thresholds, strict=False)),
        threshold_errors=packed(errors.thresholds[:, : len(thresholds)]),
        centres=tuple(zip(q.attributes, centres, strict=False)),
        rows=tuple(own for own in joining.rows_of(q) if names.issuperset(own.columns)),
    )
    if bank is None or not with_errors:
        return values
    return joining.joined(_handed_down(bank, parts), values)


def _handed_down(bank: Values, parts: FitParts) -> Values:
    """Give those items of the `bank` that this fit's Q lacks, so that they pass on to later calibrations.

    A binary fit drops their parameters for continuous skills, since it has lost that scale.
    """
    in_q = {own.item for own in bank.by_column(parts.q, "fixed").values()}
    described = {name for own in bank.rows for name in own.columns}
    items = tuple(own for own in bank.items if own.item in described and own.item not in in_q)
    if parts.estimates.degrees is not None:
        return bank.model_copy(update={"items": items})
    return Values(
        items=tuple(own.model_copy(update={"degrees": (), "degree_errors": ""}) for own in items), rows=bank.rows
    )


def _of_table(table: Table) -> tuple[ItemValues, ...]:
    """Read a table like that of `success_probabilities` or of `guess_slip`."""
    items = labels(table, "item")
    if find_column(table, "step") is not None:
        items = list(map(step_name, items, without_point(labels(table, "step"))))
    listed = [""] * len(items) if find_column(table, "attributes") is None else labels(table, "attributes")
    needs = {item: _attribute_names(names) for item, names in zip(items, listed, strict=True)}
    if find_column(table, "guess") is not None and find_column(table, "estimate") is None:
        rows = zip(items, probabilities(table, "guess"), probabilities(table, "slip"), strict=True)
        return tuple(
            ItemValues(item=item, probabilities=(guess, 1 - slip), attributes=needs[item]) for item, guess, slip in rows
        )
    cells: dict[str, list[tuple[str, float]]] = {}
    for item, group, estimate in zip(items, labels(table, "group"), probabilities(table, "estimate"), strict=True):
        cells.setdefault(item, []).append((group, estimate))
    columns = {item: tuple(zip(*own, strict=True)) for item, own in cells.items()}
    return tuple(
        ItemValues(item=item, groups=groups, probabilities=estimates, attributes=needs[item])
        for item, (groups, estimates) in columns.items()
    )


def _attribute_names(cell: str) -> tuple[str, ...]:
    """Split "add|carry" or "add | carry". In the second form, a name may itself hold a bar."""
    names = cell.split(BETWEEN_NAMES if BETWEEN_NAMES in cell else "|")
    return tuple(name.strip() for name in names) if cell else ()


def read_table(source: Any, option: str, expected: tuple[str, ...]) -> Table:
    """Read a file or a table in memory. The `expected` headings help to find a file's header."""
    return read_file(source, expected) if is_path(source) else from_memory(source, option)


def find_column(table: Table, name: str) -> int | None:
    """Give the position of the column with this heading in any case or spacing, or None if there is none."""
    return next((i for i, own in enumerate(table.names) if loose(own) == name), None)


def _cells(table: Table, name: str) -> tuple[np.ndarray, int]:
    column = find_column(table, name)
    if column is None and name == "item" and table.row_names is not None:
        return table.row_names, 0
    if column is None:
        raise InputError(
            f"{table.source} has no column {name!r}. Items take the columns item, group and estimate, as "
            "success_probabilities() gives them, or item, guess and slip for DINA and DINO."
        )
    return table.column(column), column


def labels(table: Table, name: str) -> list[str]:
    """Read the named column as text."""
    return [text(cell) for cell in _cells(table, name)[0]]


def probabilities(table: Table, name: str) -> list[float]:
    """Read the named column, and refuse any cell that is not a number from 0 to 1."""
    cells, column = _cells(table, name)
    values = []
    for row, cell in enumerate(cells):
        if (value := number(cell)) is None or not 0 <= value <= 1:
            raise InputError(f"{table.place(row, column)}: found {text(cell)!r}, which is no probability.")
        values.append(value)
    return values
