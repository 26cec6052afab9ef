"""Measures of what one fit decided: its tests, the item models it selected and the Q it suggested."""

from collections.abc import Callable, Iterator

import numpy as np

from dcm.simulation import SimulatedData
from dcm.study.measures.catalogue import own_name

LEVEL = 0.05

Measured = Iterator[tuple[str, np.ndarray]]  # a name, and values whose mean is the fit's measure


def of_statistics(statistics: list[tuple[str, list[float]]], data: SimulatedData) -> Measured:
    for name, numbers in statistics:
        values = np.array(numbers, dtype=np.float64)
        known = np.isfinite(values)
        if name == "p_dif" and len(values) == data.q.n_items:
            differs = np.zeros(len(values), dtype=bool)
            if data.focal_eta is not None:
                differs = np.logical_or.reduceat(data.focal_eta != data.eta, data.q.offsets[:-1])
            yield "dif_power", values[known & differs] < LEVEL
            yield "dif_false_rejection", values[known & ~differs] < LEVEL
        elif name.startswith("p_"):
            yield f"{name[2:]}_rejection", values[known] < LEVEL
        else:
            yield own_name(name), values[known]


def of_selected_models(selected: list[str], data: SimulatedData) -> Measured:
    contested = data.q.entries.sum(axis=1) > 1  # with one attribute all models are the same
    yield "model_recovery", (np.array(selected) == np.array(data.model))[contested]


def of_suggested_q(entries: bytes, data: SimulatedData) -> Measured:
    right = np.frombuffer(entries, dtype=np.uint8).reshape(data.q.entries.shape) == data.q.entries
    was_right = data.fitted_q.entries == data.q.entries
    yield "q_recovery", right
    yield "q_row_recovery", right.all(axis=1)
    yield "q_errors_corrected", right[~was_right]
    yield "q_entries_kept", right[was_right]


BY_COLUMN: dict[str, Callable[..., Measured]] = {
    "statistics": of_statistics,
    "selected_models": of_selected_models,
    "suggested_q": of_suggested_q,
}
