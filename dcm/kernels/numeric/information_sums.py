"""Compute the sums over persons that the information matrix and the M2 statistic need.

Most are built from the score of person n's answer to item j, given that the person is in class c:

    u_njc = 1 / η_jc  if the answer is right,    −1 / (1 − η_jc)  if it is wrong,    0  if it is missing

A cell is a set of an item's latent groups that share one success probability.
"""

import numpy as np

from dcm.kernels.estep.matmul import multiply
from dcm.kernels.estep.memory_layout import zero
from dcm.kernels.jit.decorators import empty, kernel, unrolled_kernel, zeros
from dcm.kernels.numeric.simd import count_bits, load8, splat, store, total

_NEGLIGIBLE = 1e-7  # a person whose root posteriors of eight classes sum to less is skipped for them
_DRAWS_A_WORD = 64
_BATCH = 32  # so many persons' scores are multiplied at once


@kernel
def add_score_products(
    answers: np.ndarray, roots: np.ndarray, positions: np.ndarray, eta: np.ndarray, products: np.ndarray
) -> None:
    """Add to `products` the posterior-weighted products of the scores of each two items, summed over persons.

    A score is the derivative of an answer's log-probability by its success probability, and `products` has a row and a
    column for each entry of `eta`. `answers` is (n, J), and `positions` (C, J) gives each class's entry for each item.
    `roots` (n, C padded to a multiple of 8) holds the square roots of the weighted posteriors.
    """
    n_persons, n_items = answers.shape
    row = 32 * ((n_items + 3) // 4) + 8  # a vector an item, for whole tiles, and one more to spread the cache sets
    by_answer, scores, sums = 0, 3 * row, (3 + _BATCH) * row
    end = sums + row * row // 8
    memory = zeros(end, np.float64)
    for first in range(0, len(positions), 8):
        lanes = min(8, len(positions) - first)
        for j in range(n_items):
            for lane in range(lanes):
                success, at = eta[positions[first + lane, j]], by_answer + 24 * j + lane
                memory[at], memory[at + 8] = -1 / (1 - success), 1 / success
        zero(memory, sums, end)
        filled = 0
        for n in range(n_persons):
            root = load8(roots, n * roots.shape[1] + first)
            if total(root) > _NEGLIGIBLE:
                for j in range(n_items):
                    score = load8(memory, by_answer + 24 * j + 8 * answers[np.uint64(n), np.uint64(j)])
                    store(memory, scores + filled * row + 8 * j, root * score)
                filled += 1
            if filled == _BATCH or n == n_persons - 1:
                for i in range(0, n_items, 4):
                    out, left = (sums + i * row + 8 * i, 8, row), (scores + 8 * i, 8, row)
                    multiply(memory, out, left, (scores + 8 * i, row, 8), row // 8 - 1 - i, 4, filled, True)
                filled = 0
        for i in range(n_items):
            for j in range(i + 1, n_items):
                for lane in range(lanes):
                    at = sums + i * row + 8 * j + lane
                    products[positions[first + lane, j], positions[first + lane, i]] += memory[at]


@unrolled_kernel
def add_overlaps(sets: np.ndarray, overlaps: np.ndarray) -> None:
    """Count the bits that each two rows of `sets` have in common, and add these to the lower triangle of `overlaps`.

    `sets` is an array of uint64 whose width is a multiple of 8.
    """
    n_sets, width = sets.shape
    for a in range(n_sets):
        for b in range(a + 1):
            common = splat(0, np.uint64, 8)
            for i in range(0, width, 8):
                common += count_bits(load8(sets, a * width + i) & load8(sets, b * width + i))
            overlaps[a, b] += total(common)


@unrolled_kernel
def score_cells(
    answers: np.ndarray, items: np.ndarray, by_answer: np.ndarray, in_cell: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores` (cells, n) with the derivative of each person's log-likelihood by each success probability.

    A cell is a set of an item's latent groups that share one such probability, and `items` gives its item. `in_cell`
    (cells, n) holds each person's posterior probability of being in it, and is set to 0 where `answers` (J, n) has
    none. `by_answer` (cells, 2) holds the derivative of the log-probability of a wrong and of a right answer.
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
    """Add to `counts` (n, cells) how often each person's drawn profiles fall into each cell.

    `draws` (n, words, K) is uint64, and holds an attribute's value in each of 64 draws as the bits of a word. A cell is
    a set of an item's latent groups that share one success probability. Item j needs the attributes
    required[ends[j]:ends[j + 1]], and its latent group h belongs to the cell cell_of[offsets[j] + h].
    """
    # The draws are split into sets by one attribute after another. Only sets with members are kept.
    sets, groups = empty(_DRAWS_A_WORD + 1, np.uint64), empty(_DRAWS_A_WORD + 1, np.int64)
    for n in range(len(draws)):
        for word in range(draws.shape[1]):
            for j in range(len(ends) - 1):
                sets[0], groups[0], size = ~np.uint64(0), offsets[j], 1
                for bit in range(ends[j + 1] - ends[j]):
                    masters = draws[n, word, required[ends[j] + bit]]
                    for i in range(size):
                        having, lacking = sets[i] & masters, sets[i] & ~masters
                        sets[size], groups[size] = having, groups[i] + (1 << bit)
                        sets[i] = lacking if lacking else having
                        groups[i] += (lacking == 0) << bit
                        size += (having != 0) & (lacking != 0)
                for i in range(size):
                    counts[n, cell_of[groups[i]]] += total(count_bits(splat(sets[i], np.uint64, 1)))
