"""Fill the likelihood tables before an E-step, and turn the posteriors summed for their rows into counts after it.

The answer patterns of a block of items form a prefix tree, and each node of it has a table row.

row(node) = row(parent) × (η of the node's item if its answer is right, else 1 − η)
sum(parent) += sum(node),    count(node's item, node's answer) += sum(node)
"""

import numpy as np

from dcm.kernels.estep.memory_layout import Encoding, add
from dcm.kernels.jit.decorators import step
from dcm.kernels.numeric.simd import fma, load8, splat, store


@step
def fill_tables(plan: Encoding, memory: np.ndarray, eta: np.ndarray) -> None:
    """Compute from the success probabilities `eta` the likelihood of every answer pattern in each block of items.

    A block's patterns form a prefix tree, so each row of its table is the parent's row times one item's probabilities.
    """
    blocks, item = plan.blocks, plan.layout.item
    for b in range(len(blocks) - 1):
        start, width, entry = blocks[b, 0], blocks[b, 1], blocks[b, 3]
        for i in range(0, width, 8):
            store(memory, start + i, splat(1, np.float64, 8))
        row = start
        for placed in range(blocks[b, 2], blocks[b + 1, 2]):
            for i in range(width):
                probability = eta[plan.groups[np.uint64(entry + i)]]
                memory[np.uint64(item + i)], memory[np.uint64(item + width + i)] = 1 - probability, probability
            entry += width
            first, last = np.uint64(plan.first_node[placed]), np.uint64(plan.first_node[placed + 1])
            for i in range(0, width, 8):
                at = row + i
                for node in range(first, last):
                    at += width
                    parent, factor = start + width * plan.tree[node, 0], item + width * plan.tree[node, 1]
                    store(memory, at, load8(memory, parent + i) * load8(memory, factor + i))
            row += width * np.int64(last - first)


@step
def fold_tables(plan: Encoding, memory: np.ndarray, right: np.ndarray, answered: np.ndarray) -> None:
    """Add each latent group's expected right answers and expected answers to `right` and `answered`.

    They come from the posteriors that the E-step has summed for each answer pattern of a block of items. The patterns
    form a prefix tree, and their sums are passed from its leaves to its root.
    """
    blocks, item = plan.blocks, plan.layout.item
    for b in range(len(blocks) - 1):
        start, width = plan.layout.sums + blocks[b, 0], blocks[b, 1]
        row, entry = plan.layout.sums + blocks[b + 1, 0], blocks[b + 1, 3]
        for placed in range(blocks[b + 1, 2] - 1, blocks[b, 2] - 1, -1):
            first, last = np.uint64(plan.first_node[placed]), np.uint64(plan.first_node[placed + 1])
            row, entry = row - width * np.int64(last - first), entry - width
            for i in range(0, width, 8):
                at, of_right, of_all = row + i, splat(0, np.float64, 8), splat(0, np.float64, 8)
                for node in range(first, last):  # an item's nodes are never each other's parents
                    summed, at = load8(memory, at), at + width
                    add(memory, start + width * plan.tree[node, 0] + i, summed)
                    of_right, of_all = fma(summed, plan.tree[node, 1], of_right), of_all + summed
                store(memory, item + i, of_right)
                store(memory, item + width + i, of_all)
            for i in range(width):
                group = plan.groups[np.uint64(entry + i)]
                right[group] += memory[np.uint64(item + i)]
                answered[group] += memory[np.uint64(item + width + i)]
