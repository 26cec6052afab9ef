"""Persons' chances of right answers, for all items or for pairs that the user names."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dcm.data import QMatrix, Responses
from dcm.data.cell_values import text, without_point
from dcm.data.sparse_log import MAX_CELLS
from dcm.errors import InputError
from dcm.messages import listing

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from persons' rows and columns to the chance of each pair

_MOST_CELLS = MAX_CELLS // 40  # since each takes several numbers while it is computed


def of_everyone(q: QMatrix, responses: Responses, predict: Predict) -> pd.DataFrame:
    columns, n = np.flatnonzero(~q.coding.chains.is_distractor), responses.n_persons
    if n * len(columns) > _MOST_CELLS:
        raise InputError(
            f"A table of {n:,} persons × {len(columns):,} items is past the limit of {_MOST_CELLS:,} cells. "
            "Name the pairs that you need, as in predict(persons, items)."
        )
    chances = predict(np.arange(n).repeat(len(columns)), np.tile(columns, n)).reshape(n, -1)
    index = None if responses.ids is None else pd.Index(responses.ids, name="id")
    return pd.DataFrame(chances, index, [q.items[j] for j in columns])


def of_pairs(q: QMatrix, responses: Responses, persons: Any, items: Any, predict: Predict) -> np.ndarray:
    if persons is None or items is None:
        raise InputError("predict takes both persons and items, as two lists of equal length, or neither.")
    persons, items = np.atleast_1d(np.asarray(persons, dtype=object)), np.atleast_1d(np.asarray(items, dtype=object))
    if persons.ndim > 1 or persons.shape != items.shape:
        raise InputError(f"predict takes a person for each item, but there are {persons.size} and {items.size}.")
    ids = np.arange(responses.n_persons) if responses.ids is None else responses.ids
    return predict(
        _places(persons, ids, "persons: the fit has no person"), _places(items, q.items, "items: Q has no item")
    )


def _places(asked: np.ndarray, known: Any, complaint: str) -> np.ndarray:
    """Return the position of each `asked` name among the `known` ones. The number 7 finds the text "7".

    Unknown names raise an InputError, whose message begins with `complaint`.
    """
    codes, distinct = pd.factorize(asked, use_na_sentinel=False)
    names = [text(name) for name in distinct]
    place_of = {text(name): place for place, name in enumerate(known)}
    places = np.array(
        [place_of.get(name, place_of.get(whole, -1)) for name, whole in zip(names, without_point(names), strict=True)],
        dtype=int,
    )
    if (places < 0).any():
        raise InputError(f"{complaint} {listing(np.array(names)[places < 0])}.")
    return places[codes]
