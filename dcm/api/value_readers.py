"""Read given values of parameters from a fit, a saved model, or a table such as a paper prints."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dcm.api.saving import model_file
from dcm.data.cell_values import loose, number, text, without_point
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.table import Table, from_memory, is_path
from dcm.model.given_values import ItemValues, Values
from dcm.model.model import Model
from dcm.model.parameters import Parameters


def read_values(source: Any, option: str, folder: Path = Path()) -> Values:
    if isinstance(source, Values) or (isinstance(source, Mapping) and "items" in source):
        return Values.model_validate(source)
    if is_path(source):
        path = folder / Path(source).expanduser()
        path = path / model_file.USUAL_NAME if path.is_dir() else path
        if path.suffix == ".dcm" or (zipfile.is_zipfile(path) and "header.npy" in zipfile.ZipFile(path).namelist()):
            saved = model_file.read(path)
            return _of_model(saved.model, saved.solution.parameters, saved.known.get("estimable"))
        source = path
    if hasattr(source, "solution"):
        return _of_model(source.model, source.parameters, source.estimable)
    table = read_table(source, option, ("item", "group", "estimate", "guess", "slip"))
    if find_column(table, "guess") is not None and find_column(table, "estimate") is None:
        rows = zip(_rows(table), probabilities(table, "guess"), probabilities(table, "slip"), strict=True)
        return Values(items=tuple(ItemValues(item=item, probabilities=(guess, 1 - slip)) for item, guess, slip in rows))
    by_item: dict[str, list[tuple[str, float]]] = {}
    for item, *cell in zip(_rows(table), labels(table, "group"), probabilities(table, "estimate"), strict=True):
        by_item.setdefault(item, []).append(tuple(cell))  # type: ignore[arg-type]
    cells = {item: tuple(zip(*own, strict=True)) for item, own in by_item.items()}
    needs = {}
    if find_column(table, "attributes") is not None:
        listed = zip(_rows(table), labels(table, "attributes"), strict=True)
        needs = {item: tuple(name.strip() for name in names.split("|")) for item, names in listed}
    items = [ItemValues(item=i, groups=g, probabilities=p, attributes=needs.get(i, ())) for i, (g, p) in cells.items()]
    return Values(items=tuple(items), order=getattr(source, "attrs", {}).get("attributes", ()))


def _rows(table: Table) -> list[str]:
    """As Q names them."""
    items = labels(table, "item")
    if find_column(table, "step") is None:
        return items
    return [f"{item} step {step}" for item, step in zip(items, without_point(labels(table, "step")), strict=True)]


def _of_model(model: Model, parameters: Parameters, estimable: Any) -> Values:
    """An item that nobody answered has only its starting values, and is left out."""
    q, items = model.q.once, []
    for j, (start, stop) in enumerate(zip(q.offsets, q.offsets[1:], strict=False)):
        if estimable is None or np.any(estimable[start:stop]):
            at = start + np.flatnonzero(model.items.possible[start:stop])
            named: Any = {
                "attributes": [q.attributes[k] for k in q.required[j]],
                "groups": [q.group_labels[g] for g in at],
            }
            items.append(ItemValues(item=q.items[j], probabilities=parameters.eta[at].tolist(), **named))
    return Values(items=tuple(items), labels=model.structure.signature(), population=parameters.attributes.tolist())


def read_table(source: Any, option: str, expected: tuple[str, ...]) -> Table:
    return read_file(source, expected) if is_path(source) else from_memory(source, option)


def find_column(table: Table, name: str) -> int | None:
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
    return [text(cell) for cell in _cells(table, name)[0]]


def probabilities(table: Table, name: str) -> list[float]:
    cells, column = _cells(table, name)
    values = [number(cell) for cell in cells]
    for row, value in enumerate(values):
        if value is None or not 0 <= value <= 1:
            raise InputError(f"{table.place(row, column)}: found {text(cells[row])!r}, which is no probability.")
    return values  # type: ignore[return-value]
