"""Read the table that `dcm score` wrote on an earlier occasion, for the students' pages."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dcm.data.cell_values import number, text, texts
from dcm.errors import InputError
from dcm.io.formats.opening import read_file
from dcm.io.name_lookup import find_names
from dcm.io.table import Table
from dcm.messages import listing


def read_earlier_scores(path: str, attributes: Sequence[str], encoding: str | None = None) -> pd.DataFrame:
    """Read the ids and mastery probabilities from a file that `dcm score` wrote on an earlier occasion.

    Attributes that the file lacks are left out. A probability is NaN if the person answered no item of its attribute.
    """
    table = read_file(path, ("id", *attributes), encoding)

    def column(*names: str) -> int | None:
        return next(
            (place for name in names for place in find_names([name], table.names, table.source) if place is not None),
            None,
        )

    if (ids := column("id")) is None:
        raise InputError(f"{table.source} has no column 'id', by which its results would be matched to the students.")
    found = {}
    for name in attributes:
        if (place := column(f"P({name})", name)) is not None:
            counts = column(f"answered({name})")
            chances = _numbers(table, place, 1)
            found[f"P({name})"] = (
                chances if counts is None else np.where(_numbers(table, counts, np.inf) > 0, chances, np.nan)
            )
    if not found:
        raise InputError(f"{table.source} has a column for none of the attributes {listing(attributes)}.")
    return pd.DataFrame({"id": texts(table.column(ids))} | found)


def _numbers(table: Table, column: int, most: float) -> np.ndarray:
    values = []
    for row, cell in enumerate(table.column(column)):
        if (value := number(cell)) is None or value < 0 or value > most:
            expected = "a probability" if most == 1 else "a count"
            raise InputError(f"{table.place(row, column)}: found {text(cell)!r}, which is not {expected}.")
        values.append(value)
    return np.array(values, dtype=float)
