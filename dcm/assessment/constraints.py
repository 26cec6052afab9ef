"""Read the user's constraints on a form or an adaptive test, and turn them into a `Blueprint`."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, ValidationError

from dcm.arguments import fault_of
from dcm.assessment.blueprint import Blueprint, Requirement
from dcm.assessment.item_bank import ItemBank
from dcm.data.cell_values import loose, number, several, text, texts
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.table import from_memory, is_path
from dcm.messages import listing, suggestion

Count = NonNegativeInt | tuple[NonNegativeInt | None, NonNegativeInt | None]
Names = Annotated[tuple[str, ...], BeforeValidator(several)]


class ItemConstraints(BaseModel):
    """What the items of every form or sitting must satisfy. `FittedModel.assemble` describes the fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    item_table: Any = None
    counts: dict[str, Count | dict[str, Count]] = {}
    required: Names = ()
    excluded: Names = ()
    enemies: tuple[tuple[str, ...], ...] = ()
    max_time: Annotated[float, Field(gt=0)] | None = None


def read_blueprint(bank: ItemBank, given: dict[str, Any]) -> Blueprint:
    """Check the keywords of `ItemConstraints` against the bank. One that is None counts as not given."""
    try:
        asked = ItemConstraints(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(fault_of(error, ItemConstraints.model_fields).sentence()) from None
    offered, required = bank.is_calibrated.copy(), bank.find(asked.required, "required")
    offered[bank.find(asked.excluded, "excluded", calibrated=False)] = False
    if both := [bank.names[item] for item in required if not offered[item]]:
        raise InputError(f"required: {listing(both)} cannot be excluded too.")
    columns, items = _ItemColumns(asked.item_table, bank, offered), np.arange(len(offered))
    conditions = list(_counts(asked, bank, columns))
    if required:
        conditions.append(Requirement("the required items", np.isin(items, required), len(required), np.inf))
    for enemies in asked.enemies:
        conditions.append(Requirement("the enemies", np.isin(items, bank.find(enemies, "enemies", False)), 0, 1))
    times = None if asked.max_time is None else columns.times()
    if asked.max_time is not None and times is not None:
        conditions.append(Requirement(f"max_time={asked.max_time:g}", times, 0, asked.max_time))
    return Blueprint(conditions, offered, required, times)


def _counts(asked: ItemConstraints, bank: ItemBank, columns: "_ItemColumns") -> Iterator[Requirement]:
    coding = bank.q.coding
    # An attribute with levels goes by its whole name, or by that of one level.
    needs = dict(zip(coding.attributes, coding.by_item.entries.T > 0, strict=True))
    needs |= dict(zip(bank.q.attributes, bank.measures.T, strict=True))
    for name, count in asked.counts.items():
        if isinstance(count, dict):
            values = np.array(columns.labels(name, "counts"), dtype=object)
            for value, own in count.items():
                if value not in values:
                    known = sorted(set(values) - {""})
                    raise InputError(f"counts: no item has {value!r} as its {name}. {suggestion(value, known)}")
                yield _counted(f"{name} {value!r}", values == value, own)
        elif name in needs:
            yield _counted(repr(name), needs[name], count)
        else:
            raise InputError(
                f"counts: there is no attribute {name!r}. {suggestion(name, list(needs))} "
                "A column of item_table takes a count for each of its values, as in {'topic': {'algebra': 3}}."
            )


def _counted(label: str, members: np.ndarray, count: Count) -> Requirement:
    lowest, highest = (count, count) if isinstance(count, int) else count
    if highest is not None and (lowest or 0) > highest:
        raise InputError(f"counts: {label} cannot have at least {lowest} and at most {highest} items.")
    return Requirement(f"the count of {label}", members, lowest or 0, np.inf if highest is None else highest)


class _ItemColumns:
    """The user's table of what else is known of the items. Every item that may be chosen must have a row."""

    def __init__(self, source: Any, bank: ItemBank, offered: np.ndarray) -> None:
        self._source, self._names, self._offered = source, bank.names, offered
        if source is None:
            return
        self._table = table = read_file(source, ("item",)) if is_path(source) else from_memory(source, "item_table")
        row_names = None if "item" in map(loose, table.names) else table.row_names
        listed = texts(table.column(self._find("item", "item_table")) if row_names is None else row_names)
        self._row_of: dict[str, int] = {}
        for row, name in enumerate(listed):
            if name and self._row_of.setdefault(name, row) != row:
                raise InputError(f"{table.source}, {table.row(row)}: item {name!r} has a row already.")
        if absent := [name for name, own in zip(bank.names, offered, strict=True) if own and name not in self._row_of]:
            raise InputError(f"{table.source} has no row for {listing(absent)}. Add them, or list them as excluded.")

    def _find(self, name: str, keyword: str) -> int:
        if self._source is None:
            raise InputError(f"{keyword}: this needs item_table, a table with the columns 'item' and {name!r}.")
        headings = list(map(loose, self._table.names))
        if loose(name) not in headings:
            raise InputError(f"{self._table.source} has no column {name!r}. {suggestion(name, self._table.names)}")
        return headings.index(loose(name))

    def labels(self, name: str, keyword: str) -> list[str]:
        """Give each item's text in the named column, which is empty for an item without a row."""
        column = self._find(name, keyword)
        cells = self._table.cells([column])[:, 0]
        return [text(cells[self._row_of[item]]) if item in self._row_of else "" for item in self._names]

    def times(self) -> np.ndarray:
        """Give each item's time. That of an item which is not offered is 0."""
        times = np.zeros(len(self._names))
        for item, cell in enumerate(self.labels("time", "max_time")):
            if self._offered[item]:
                if (time := number(cell)) is None or not 0 <= time < np.inf:
                    place = self._table.place(self._row_of[self._names[item]], self._find("time", "max_time"))
                    raise InputError(f"{place}: found {cell!r}, but a time is a number of 0 or more.")
                times[item] = time
        return times
