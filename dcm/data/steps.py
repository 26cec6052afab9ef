"""The *cells* in which scores of partial credit are held while a table is read, before they become binary columns.

A cell is a byte. The values 0, 1, MISSING and INVALID have their usual meanings, and the scores from 2 up follow.
"""

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, Code
from dcm.data.sparse_log import Answers, Log

MAX_SCORE = 20
# This maps each score above 1 to its cell.
HIGHER_SCORES: dict[Code, int] = {float(s): INVALID - 1 + s for s in range(2, MAX_SCORE + 1)}
SCORE_OF = np.array(
    [0, 1, -1, -1, *range(2, MAX_SCORE + 1)], dtype=np.int8
)  # This maps each cell to its score, or to -1.


def top_scores(cells: Answers) -> np.ndarray:
    """Give each item's highest score in (N, items) cells, or -1 for an item without any."""
    if not isinstance(cells, Log):
        return SCORE_OF[cells].max(axis=0)
    tops = np.full(cells.shape[1], -1, dtype=np.int8)
    np.maximum.at(tops, cells.items, SCORE_OF[cells.values])
    return tops


def unbroken_tops(cells: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    """Give for each item the highest score s such that all of 1 to s occur, since a value past a gap may be a code.

    The result is at least 1. `cells` holds the stored scores, and `items`, which broadcasts to it, the item of each.
    """
    seen = np.zeros((n_items, len(SCORE_OF) + 1), dtype=bool)
    seen[items, cells] = True
    return np.maximum(np.delete(seen, [0, MISSING, INVALID], axis=1).argmin(axis=1), 1)
