"""Scores and their products, for the information matrix."""

import numpy as np

from dcm.kernels.options import kernel

_NEGLIGIBLE = 1e-13


@kernel
def add_score_products(
    answers: np.ndarray, posterior: np.ndarray, positions: np.ndarray, eta: np.ndarray, products: np.ndarray
) -> None:
    """Add Σ_n Σ_c posterior_nc u_njc u_nic to products[group of j in c, group of i in c], for items i < j.

    u is the score of an answer given the class: 1/η if right, −1/(1 − η) if wrong, 0 if missing.
    answers (n, J); posterior (C, n), times the persons' weights; positions (C, J) in eta.
    """
    n_persons, n_items = answers.shape
    if_right, if_wrong, score = np.empty(n_items), np.empty(n_items), np.empty(n_items)
    sums = np.empty((n_items, n_items))
    for c in range(len(positions)):
        for j in range(n_items):
            if_right[j] = 1.0 / eta[positions[c, j]]
            if_wrong[j] = -1.0 / (1.0 - eta[positions[c, j]])
            for i in range(n_items):
                sums[j, i] = 0.0
        for n in range(n_persons):
            weight = posterior[c, n]
            if weight < _NEGLIGIBLE:
                continue
            for j in range(n_items):
                score[j] = (answers[n, j] == 1) * if_right[j] + (answers[n, j] == 0) * if_wrong[j]
            for j in range(1, n_items):
                factor = weight * score[j]
                if factor != 0.0:
                    for i in range(j):
                        sums[j, i] += factor * score[i]
        for j in range(n_items):
            for i in range(j):
                products[positions[c, j], positions[c, i]] += sums[j, i]


@kernel
def score_cells(
    answers: np.ndarray, items: np.ndarray, by_answer: np.ndarray, in_cell: np.ndarray, scores: np.ndarray
) -> None:
    """Fill scores (cells, n) with the posterior of each cell times u, and set that posterior to 0 where u is missing.

    answers (J, n); items (cells,); by_answer (cells, 2): u for a wrong and for a right answer.
    """
    for cell in range(len(items)):
        if_wrong, if_right, item = by_answer[cell, 0], by_answer[cell, 1], np.uint64(items[cell])
        for n in range(answers.shape[1]):
            answer = answers[item, n]
            share = in_cell[cell, n] if answer < 2 else 0.0
            in_cell[cell, n] = share
            scores[cell, n] = share * (if_right if answer == 1 else if_wrong)


@kernel
def count_cells(
    draws: np.ndarray,
    required: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    cell_of: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to counts (cells, n) how often each person's draws (n, K, D) fall into each cell.

    Item j needs the attributes required[ends[j]:ends[j + 1]], and its groups' cells start at cell_of[offsets[j]].
    """
    groups = np.empty(draws.shape[2], dtype=np.uint16)
    for j in range(len(ends) - 1):
        for n in range(len(draws)):
            for d in range(len(groups)):
                groups[d] = 0
            for bit in range(ends[j + 1] - ends[j]):
                attribute = required[ends[j] + bit]
                for d in range(len(groups)):
                    groups[d] += draws[n, attribute, d] << bit
            for d in range(len(groups)):
                counts[cell_of[offsets[j] + groups[d]], n] += 1
