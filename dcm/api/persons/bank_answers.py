"""Read new persons' answers to a model's own items, or to any items of its bank."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcm.api.parts.bank import own_columns
from dcm.api.parts.fit_parts import FitParts
from dcm.api.persons.new_persons import read_new_persons
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import of_items, tally
from dcm.errors import InputError


def read_for_bank(
    parts: FitParts, bank_q: QMatrix, source: Any, reading: dict[str, Any], background: bool
) -> tuple[Responses, bool]:
    """Read new persons' answers, and return them with whether any is to an item that only the model's bank has.

    If so, their columns are those of `bank_q`, and otherwise those of the model's own Q. `reading` holds the keywords
    for reading data. With `background`, the model's covariates are read too.
    """
    if bank_q is parts.q:
        return read_new_persons(parts.model, source, reading, background), False
    try:
        data = read_new_persons(replace(parts.model, q=bank_q), source, reading, background)
    except InputError as error:
        # Columns without names are matched by position, and then they are the model's own items.
        try:
            data = read_new_persons(parts.model, source, reading, background)
        except InputError:
            raise error from None
        if not set(data.unused_columns).isdisjoint(bank_q.coding.items):
            raise
        return data, False
    is_own = own_columns(parts.q, bank_q)
    if np.asarray(tally(data.answers, 0))[~is_own].any():
        return data, True
    return replace(data, answers=of_items(data.answers, is_own, closed_up=True), items=parts.q.items), False
