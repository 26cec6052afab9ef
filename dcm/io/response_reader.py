"""Read responses from wherever the user has them, and fit Q to what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data.coding import Coding
from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses
from dcm.data.sparse_log import of_items
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.io.table_reader import Reader, Reading
from dcm.messages import listing


def read_data(responses: Any, q: Any, **options: Any) -> tuple[Responses, QMatrix]:
    """Read both, with the options of `read_responses`.

    A Q without item names takes those of the responses' columns. Under `items`, Q keeps only the chosen ones.
    """
    try:
        checked_q = read_q(q, encoding=options.get("encoding"), levels=bool(options.get("levels")))
        reader = Reader.of(checked_q, False, options, may_grow=True)
        if isinstance(responses, Responses) and checked_q.by_item is not checked_q:
            return reader.expanded(responses), checked_q
        read = reader.read(responses)
    except InputError as error:
        if _fit_when_swapped(responses, q, options):
            raise InputError(f"The responses and Q seem to be swapped: the responses come first. ({error})") from None
        raise
    coding, checked = _as_read(checked_q.coding, read), read.responses
    if some_left_out := len(read.present) < len(coding.items):
        coding, checked = _of_chosen_items(coding, checked, read.present)
    try:
        final = QMatrix.from_coding(coding)
    except InputError as error:
        raise InputError(f"Q: {error}") from None
    return _named(checked, final, renamed=some_left_out), final


def _named(responses: Responses, q: QMatrix, renamed: bool = False) -> Responses:
    return replace(responses, items=q.items) if renamed or q.by_item is not q else responses


def read_responses(source: Any, q: QMatrix, *, short_form: bool = False, **options: Any) -> Responses:
    """Read answers from a path, a pandas or polars frame, or an array, and put them in Q's item order.

    The options are those of `READING_KEYWORDS`; docs/data.md explains them. Under `short_form`, an item without a
    column was not given, and one person may come as a Series, a dict or a flat list.
    """
    reader = Reader.of(q, short_form, options)
    if isinstance(source, Responses) and q.by_item is not q:
        return reader.expanded(source)
    return _named(reader.read(source).responses, q)


def _as_read(coding: Coding, read: Reading) -> Coding:
    """Give Q's coding the names of items, the highest scores and the occasions that the responses have shown."""
    names = read.responses.items
    if names is not None and (names != coding.items or not coding.names_items):
        coding = coding.with_item_names(names)
    if not np.array_equal(read.n_steps, coding.top_scores):
        coding = coding.with_top_scores(read.n_steps)
    return coding if read.occasions == coding.occasions else coding.changed(occasions=read.occasions)


def _of_chosen_items(coding: Coding, responses: Responses, chosen: Sequence[int]) -> tuple[Coding, Responses]:
    """Keep only the chosen items in the coding and in the responses, and add a note that says so."""
    kept = np.isin(np.arange(len(coding.items)), chosen)
    fewer, note = coding.of_items(kept), f"`items` chooses {len(chosen)} of Q's {len(kept)} items."
    if unmeasured := [name for name in coding.attributes if name not in fewer.attributes]:
        note += f" None of them measures {listing(unmeasured)}, which are left out."
    columns = np.tile(kept, coding.n_occasions)[coding.chains.chain_of]
    answers = of_items(responses.answers, columns, closed_up=True)
    return fewer, replace(responses, answers=answers, notes=(*responses.notes, note))


def _fit_when_swapped(responses: Any, q: Any, options: dict[str, Any]) -> bool:
    with suppress(InputError):
        return len(read_responses(q, read_q(responses, encoding=options.get("encoding")), **options)) > 0
    return False
