"""Read responses from wherever the user has them, and fit Q to what they hold."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses
from dcm.data.sparse_log import of_items
from dcm.data.steps import with_steps
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.io.table_reader import Reader, Reading
from dcm.messages import listing


def read_data(responses: Any, q: Any, **options: Any) -> tuple[Responses, QMatrix]:
    """Read both, with the options of `read_responses`.

    A Q without item names takes those of the responses' columns. Under `items`, Q keeps only the chosen ones.
    """
    try:
        checked_q = read_q(q, encoding=options.get("encoding"))
        reader = Reader.of(checked_q, False, options, may_grow=True)
        if isinstance(responses, Responses) and (checked_q.steps or checked_q.occasions):
            return reader.expanded(responses), checked_q
        read = reader.read(responses)
    except InputError as error:
        if _fit_when_swapped(responses, q, options):
            raise InputError(f"The responses and Q seem to be swapped: the responses come first. ({error})") from None
        raise
    checked, (final, notes) = read.responses, _as_read(checked_q, read)
    if notes:
        answers = of_items(checked.answers, np.tile(_rows_of(read), final.n_occasions), closed_up=True)
        checked = replace(checked, answers=answers, notes=checked.notes + notes)
    return _named(checked, final, renamed=bool(notes)), final


def _named(responses: Responses, q: QMatrix, renamed: bool = False) -> Responses:
    return replace(responses, items=q.items) if renamed or q.steps or q.occasions else responses


def read_responses(source: Any, q: QMatrix, *, short_form: bool = False, **options: Any) -> Responses:
    """Read answers from a path, a pandas or polars frame, or an array, and put them in Q's item order.

    The options are those of `READING_KEYWORDS`; docs/data.md explains them. Under `short_form`, an item without a
    column was not given, and one person may come as a Series, a dict or a flat list.
    """
    reader = Reader.of(q, short_form, options)
    if isinstance(source, Responses) and (q.steps or q.occasions):
        return reader.expanded(source)
    return _named(reader.read(source).responses, q)


def _as_read(q: QMatrix, read: Reading) -> tuple[QMatrix, tuple[str, ...]]:
    """Q with the responses' names, steps and occasions, and only the items that were read; and a note on those."""
    names, notes = read.responses.items, []
    if names is not None and (names != q.by_item.items or not q.names_items):
        q = q.changed(items=np.repeat(np.array(names, dtype=object), q.n_steps).tolist())
    if not np.array_equal(read.n_steps, q.n_steps):
        q = with_steps(q.once, read.n_steps)
    if len(read.present) < len(q.n_steps):
        rows, (items, attributes) = _rows_of(read), (np.array(own, dtype=object) for own in q.plain_names)
        entries, note = q.once.entries[rows], f"`items` chooses {len(read.present)} of Q's {len(q.n_steps)} items."
        if not (measured := entries.any(axis=0)).all():
            note += f" None of them measures {listing(attributes[~measured])}, which are left out."
        steps = q.once.step_of[rows].tolist()
        q = QMatrix.of(entries[:, measured], items[rows].tolist(), attributes[measured].tolist(), steps=steps)
        notes.append(note)
    return q if read.occasions == q.occasions else q.changed(occasions=read.occasions), tuple(notes)


def _rows_of(read: Reading) -> np.ndarray:
    """Which rows of one occasion belong to the items that were read."""
    return np.isin(np.arange(len(read.n_steps)), read.present).repeat(read.n_steps)


def _fit_when_swapped(responses: Any, q: Any, options: dict[str, Any]) -> bool:
    with suppress(InputError):
        return len(read_responses(q, read_q(responses, encoding=options.get("encoding")), **options)) > 0
    return False
