"""Read given values of parameters, for `fixed` and `start`: from a model, its file, or a table such as papers print."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dcm.api.fitted_model import FittedModel, parts_of
from dcm.api.parts.fit_parts import FitParts
from dcm.api.privacy.pooling import pooled
from dcm.api.saving import model_file
from dcm.data.cell_values import loose, number, text, without_point
from dcm.data.coding import BETWEEN_NAMES, step_name
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.table import Table, from_memory, is_path
from dcm.model.given_values import ItemValues, Values


def read_values(source: Any, option: str, folder: Path = Path()) -> Values:
    """Read the `source` that was given for the keyword `option`. A relative path starts from `folder`."""
    if isinstance(source, Values) or (isinstance(source, Mapping) and "items" in source):
        return Values.model_validate(source)
    if is_path(source):
        source = folder / Path(source).expanduser()
        source = source / model_file.USUAL_NAME if source.is_dir() else source
        if _is_saved_model(source):
            return _of_model(model_file.read(source))
    if isinstance(source, FittedModel):
        return _of_model(parts_of(source))
    table = read_table(source, option, ("item", "group", "estimate", "guess", "slip"))
    return Values(items=_of_table(table), order=getattr(source, "attrs", {}).get("attributes", ()))


def _is_saved_model(path: Path) -> bool:
    if path.suffix == ".dcm" or not zipfile.is_zipfile(path):
        return path.suffix == ".dcm"
    with zipfile.ZipFile(path) as archive:  # a workbook is a zip too
        return "header.npy" in archive.namelist()


def _of_model(parts: FitParts) -> Values:
    """Take a model's population, and its items other than those that nobody answered."""
    q, possible, items = parts.q.once, parts.model.items.possible, []
    degrees = parts.estimates.degrees
    curves = [()] * q.n_items if degrees is None else degrees.anchor_values()[: q.n_items].tolist()
    for name, needed, start, stop, curve in zip(
        q.items, q.required, q.offsets[:-1], q.offsets[1:], curves, strict=True
    ):
        if parts.facts.estimable[start:stop].any():
            places = start + np.flatnonzero(possible[start:stop])
            attributes, groups = tuple(q.attributes[k] for k in needed), tuple(q.group_labels[g] for g in places)
            items.append(
                ItemValues(
                    item=name,
                    probabilities=parts.eta[places].tolist(),
                    attributes=attributes,
                    groups=groups,
                    degrees=curve,
                )
            )
    # The new fit keeps these values among its options, so they must not show the old one's small groups.
    estimates = parts.estimates if parts.persons is None else pooled(parts.persons).estimates
    population = estimates.solution.parameters.attributes.tolist()
    thresholds = (
        () if degrees is None else zip(q.attributes, degrees.model.thresholds.mean(axis=0).tolist(), strict=False)
    )
    labels = parts.model.structure.signature()
    return Values(items=tuple(items), labels=labels, population=population, thresholds=tuple(thresholds))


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
