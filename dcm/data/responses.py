"""Checked answers, with each person's id, weight and group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dcm.data.qmatrix import QMatrix, read_q
from dcm.errors import InputError

MISSING = 2


@dataclass(frozen=True, eq=False)
class Responses:
    """What `read_responses` gives. The constructor itself checks nothing."""

    answers: np.ndarray  # uint8 (N, J), C order, in Q's item order: 0, 1 or MISSING
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None  # float64 (N,), mean 1
    groups: np.ndarray | None = None  # int64 (N,), indices into group_names
    group_names: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    items: tuple[str, ...] | None = None  # the names of the answers' columns, where the source had any

    @property
    def n_persons(self) -> int:
        return len(self.answers)


def read_responses(
    source: Any, q: QMatrix, *, id: Any = None, weights: Any = None, group: Any = None, missing: Any = ()
) -> Responses:
    """Read answers from a path, a pandas or polars frame, or an array, and put them in Q's item order."""
    if isinstance(source, Responses):
        return source
    unused: tuple[str, ...] = ()
    if not isinstance(source, np.ndarray):
        import pandas as pd

        frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
        unused = tuple(
            c for c in frame if c not in q.items + tuple(x for x in (id, weights, group) if isinstance(x, str))
        )
        id, weights, group = (frame[x].to_numpy() if isinstance(x, str) else x for x in (id, weights, group))
        source = (frame[list(q.items)] if q.names_items else frame).to_numpy(float)
    if source.ndim != 2 or source.shape[1] != q.n_items:
        raise InputError(f"responses: the shape is {source.shape}, but Q has {q.n_items} items.")
    absent = source != source
    for code in missing or ():
        absent |= source == code
    right = (source == 1) & ~absent
    if not (right | absent | (source == 0)).all():
        raise InputError("responses: an answer is not 0, 1 or missing.")
    answers = np.ascontiguousarray(right.view(np.uint8) + absent.view(np.uint8) * np.uint8(MISSING))
    names, groups = ((), None) if group is None else np.unique(group, return_inverse=True)
    weights = None if weights is None else np.asarray(weights, float) / np.mean(weights)
    return Responses(answers, None if id is None else np.asarray(id), weights, groups, tuple(map(str, names)), unused)


def read_data(responses: Any, q: Any, **columns: Any) -> tuple[Responses, QMatrix]:
    """Read both. A Q without item names takes those of the responses' columns."""
    q = read_q(q)
    checked = read_responses(responses, q, **columns)
    if not q.names_items and checked.items is not None:
        q = QMatrix.of(q.entries, checked.items, q.attributes)
    return checked, q
