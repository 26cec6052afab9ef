"""Partial credit as the sequential model of Ma and de la Torre (2016).

A score of s passes steps 1 to s and fails the next. Later steps are not tried, so each step is an item that is right,
wrong or missing. While a table is read, its cells hold 0, 1, MISSING, INVALID, and then the scores from 2 up.
"""

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, Code
from dcm.data.sparse_log import Answers, Log

MAX_SCORE = 20
HIGHER_SCORES: dict[Code, int] = {float(s): INVALID - 1 + s for s in range(2, MAX_SCORE + 1)}  # and their cells
SCORE_OF = np.array([0, 1, -1, -1, *range(2, MAX_SCORE + 1)], dtype=np.int8)  # by cell; -1 for none


def top_scores(cells: Answers) -> np.ndarray:
    """(items,) from the (N, items) cells of scores."""
    if not isinstance(cells, Log):
        return SCORE_OF[cells].max(axis=0)
    tops = np.full(cells.shape[1], -1, dtype=np.int8)
    np.maximum.at(tops, cells.items, SCORE_OF[cells.values])
    return tops


def unbroken_tops(cells: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's highest score below which every score from 1 occurs. Anything above a gap may be a code."""
    seen = np.zeros((n_items, len(SCORE_OF) + 1), dtype=bool)
    seen[items, cells] = True
    return np.maximum(np.delete(seen, [0, MISSING, INVALID], axis=1).argmin(axis=1), 1)


# OLD NAMES, until their users have switched to `q.coding`.
def as_steps(cells, n_steps):  # type: ignore[no-untyped-def]
    return __import__("dcm.data.answer_chains", fromlist=["x"]).AnswerChains(n_steps).encode(cells)


def as_scores(answers, q):  # type: ignore[no-untyped-def]
    return q.coding.chains.scores(answers)


def as_reached(answers, q):  # type: ignore[no-untyped-def]
    return q.coding.chains.with_unreached(answers)


def stop_at_failure(answers, q):  # type: ignore[no-untyped-def]
    q.coding.chains.hide_unreached(answers)


def with_steps(q, n_steps):  # type: ignore[no-untyped-def]
    return q.from_coding(q.coding.with_top_scores(n_steps))
