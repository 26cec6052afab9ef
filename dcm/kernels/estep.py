"""The exact E-step, without an N × 2^K array.

Three attributes lie in the lanes of a vector. The others are split into A, B and a separator S, so that no item
needs both A and B. For each value of S and of the lanes, π is then a matrix and a person's marginal likelihood is
uᵀπv, where u and v are products of a few table rows (see encode). Three matrix products per batch of persons give
all posteriors. Where Q allows no split, B is empty and the marginal likelihood is uᵀπ.

All work arrays are parts of one aligned `memory`, and `Layout` holds their offsets.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.matmul import multiply
from dcm.kernels.options import lean_kernel, step
from dcm.kernels.simd import fma, load8, splat, store, total
from dcm.kernels.vector_math import log64

_UNDERFLOW = 1e-200
_ONES = 0  # the root of the first table


class Layout(NamedTuple):
    """Sizes and offsets, in doubles unless named otherwise. The tables start at 0."""

    first_side: int  # stages
    n_separator: int  # values of S
    n_a: int
    n_b: int  # 1 without a split
    batch: int  # persons
    pi_row: int  # strides, padded so that they do not share cache sets
    person_row: int
    sums: int  # shaped like the tables
    item: int  # two table rows
    pi: int
    classes: int  # shaped like pi
    u: int
    v: int
    pi_v: int
    pi_u: int
    marginal: int  # a value a person
    log_scale: int
    size: int


class Plan(NamedTuple):
    """Q's and the data's structure, from encode."""

    layout: Layout
    blocks: np.ndarray
    columns: np.ndarray
    groups: np.ndarray
    stages: np.ndarray
    first_node: np.ndarray
    tree: np.ndarray
    places: np.ndarray  # (C,) each class's place in the padded π


@step
def _zero(memory: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop, 8):
        store(memory, i, splat(0, np.float64, 8))


@step
def _add(memory: np.ndarray, at: int, vector: Any) -> None:
    store(memory, at, load8(memory, at) + vector)


@step
def _scale(memory: np.ndarray, at: int, factor: float) -> Any:
    scaled = load8(memory, at) * factor
    store(memory, at, scaled)
    return scaled


@step
def _fill_tables(plan: Plan, memory: np.ndarray, eta: np.ndarray) -> None:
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
            for node in range(plan.first_node[placed], plan.first_node[placed + 1]):
                row += width
                parent, factor = start + width * plan.tree[node, 0], item + width * plan.tree[node, 1]
                for i in range(0, width, 8):
                    store(memory, row + i, load8(memory, parent + i) * load8(memory, factor + i))


@step
def _fold_tables(plan: Plan, memory: np.ndarray, right: np.ndarray, answered: np.ndarray) -> None:
    """Pass the posteriors summed at each node down to its parent and its item."""
    blocks, item = plan.blocks, plan.layout.item
    for b in range(len(blocks) - 1):
        start, width = plan.layout.sums + blocks[b, 0], blocks[b, 1]
        row, entry = plan.layout.sums + blocks[b + 1, 0], blocks[b + 1, 3]
        for placed in range(blocks[b + 1, 2] - 1, blocks[b, 2] - 1, -1):
            _zero(memory, item, item + 2 * width)
            for node in range(plan.first_node[placed + 1] - 1, plan.first_node[placed] - 1, -1):
                row -= width
                parent, answer = start + width * plan.tree[node, 0], item + width * plan.tree[node, 1]
                for i in range(0, width, 8):
                    summed = load8(memory, row + i)
                    _add(memory, parent + i, summed)
                    _add(memory, answer + i, summed)
            entry -= width
            for i in range(width):
                group, successes = plan.groups[np.uint64(entry + i)], memory[np.uint64(item + width + i)]
                right[group] += successes
                answered[group] += successes + memory[np.uint64(item + i)]


@step
def _place_pi(plan: Plan, memory: np.ndarray, pi: np.ndarray) -> None:
    for c in range(len(pi)):
        memory[np.uint64(plan.layout.pi + plan.places[c])] = pi[c]


@step
def _multiply_rows(plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int) -> None:
    """One side's likelihoods: the product of each person's rows, from the narrowest stage to the widest."""
    stride = plan.layout.person_row
    for n in range(0, len(rows), 4):
        own, so_far, apart, mask = out + n * stride, _ONES, 0, 0
        for stage in range(len(stages) - 1, -1, -1):
            low, high, width = np.uint64(stages[stage, 0]), np.uint64(stages[stage, 1]), stages[stage, 2]
            for i in range(width - 1, -1, -1):
                at = so_far + 8 * (i & mask)
                first, second = load8(memory, at), load8(memory, at + apart)
                third, fourth = load8(memory, at + 2 * apart), load8(memory, at + 3 * apart)
                for b in range(low, high):
                    column = plan.columns[np.uint64(i), b]
                    first *= load8(memory, rows[np.uint64(n), b] + column)
                    second *= load8(memory, rows[np.uint64(n + 1), b] + column)
                    third *= load8(memory, rows[np.uint64(n + 2), b] + column)
                    fourth *= load8(memory, rows[np.uint64(n + 3), b] + column)
                at = own + 8 * i
                store(memory, at, first)
                store(memory, at + stride, second)
                store(memory, at + 2 * stride, third)
                store(memory, at + 3 * stride, fourth)
            so_far, apart, mask = own, stride, width - 1


@step
def _multiply_rows_rescaled(plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int) -> None:
    """The same for long tests: each person's product is scaled up whenever it gets small."""
    low, high, width = stages[0, 0], stages[-1, 1], stages[0, 2]
    for n in range(len(rows)):
        at, scale = out + n * plan.layout.person_row, 1.0
        for i in range(width):
            store(memory, at + 8 * i, splat(1, np.float64, 8))
        for b in range(low, high):
            size = splat(0, np.float64, 8)
            for i in range(width):
                product = load8(memory, at + 8 * i) * scale * load8(memory, rows[n, b] + plan.columns[i, b])
                store(memory, at + 8 * i, product)
                size += product
            scale = 1.0
            if total(size) < 1e-20:
                scale = 1 / total(size)
                memory[plan.layout.log_scale + n] -= np.log(scale)
        for i in range(width):
            store(memory, at + 8 * i, load8(memory, at + 8 * i) * scale)


@step
def _marginalise(plan: Plan, memory: np.ndarray, rows: np.ndarray, rescale: bool) -> bool:
    """Fill u, v, πv and the marginal likelihoods of a batch. Returns whether to rescale from now on."""
    at, n_rows = plan.layout, len(rows)
    width = at.n_separator * at.n_a
    while True:
        _zero(memory, at.log_scale, at.log_scale + n_rows)
        for side in range(2 if at.n_b > 1 else 1):
            stages, out = (plan.stages[at.first_side :], at.v) if side else (plan.stages[: at.first_side], at.u)
            if rescale:
                _multiply_rows_rescaled(plan, memory, rows, stages, out)
            else:
                _multiply_rows(plan, memory, rows, stages, out)
        for s in range(at.n_separator if at.n_b > 1 else 0):
            pi_v, v = (at.pi_v + 8 * s * at.n_a, at.person_row, 8), (at.v + 8 * s * at.n_b, at.person_row, 8)
            multiply(memory, pi_v, v, (at.pi + s * at.n_a * at.pi_row, 8, at.pi_row), n_rows, at.n_a, at.n_b, False)
        smallest = 1.0
        other, apart = (at.pi_v, at.person_row) if at.n_b > 1 else (at.pi, 0)
        for n in range(0, n_rows, 2):
            u, first = at.u + n * at.person_row, splat(0, np.float64, 8)
            second = first
            for i in range(0, 8 * width, 8):
                first = fma(load8(memory, u + i), load8(memory, other + n * apart + i), first)
                second = fma(load8(memory, u + at.person_row + i), load8(memory, other + (n + 1) * apart + i), second)
            one, two = max(total(first), 1e-290), max(total(second), 1e-290)
            memory[np.uint64(at.marginal + n)], memory[np.uint64(at.marginal + n + 1)] = one, two
            smallest = min(smallest, min(one, two))
        if rescale or smallest > _UNDERFLOW:
            return rescale
        rescale = True


@step
def _multiply_pi_u(at: Layout, memory: np.ndarray, s: int, n_rows: int) -> None:
    pi_u, u = (at.pi_u + 8 * s * at.n_b, at.person_row, 8), (at.u + 8 * s * at.n_a, at.person_row, 8)
    multiply(memory, pi_u, u, (at.pi + s * at.n_a * at.pi_row, at.pi_row, 8), n_rows, at.n_b, at.n_a, False)


@step
def _add_posteriors(
    plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, side: int, other: int, apart: int
) -> None:
    """Add the posteriors, side × other, into each person's rows of the sums, summing them down from stage to stage."""
    stride, sums = plan.layout.person_row, plan.layout.sums
    for n in range(0, len(rows), 4):
        own = side + n * stride
        for stage in range(len(stages)):
            low, high, width = np.uint64(stages[stage, 0]), np.uint64(stages[stage, 1]), stages[stage, 2]
            kept = stages[stage + 1, 2] if stage + 1 < len(stages) else 0
            for i in range(width):
                at = own + 8 * i
                first, second = load8(memory, at), load8(memory, at + stride)
                third, fourth = load8(memory, at + 2 * stride), load8(memory, at + 3 * stride)
                if stage == 0:
                    at = other + n * apart + 8 * i
                    first, second = first * load8(memory, at), second * load8(memory, at + apart)
                    third, fourth = third * load8(memory, at + 2 * apart), fourth * load8(memory, at + 3 * apart)
                for b in range(low, high):
                    column = sums + plan.columns[np.uint64(i), b]
                    _add(memory, rows[np.uint64(n), b] + column, first)
                    _add(memory, rows[np.uint64(n + 1), b] + column, second)
                    _add(memory, rows[np.uint64(n + 2), b] + column, third)
                    _add(memory, rows[np.uint64(n + 3), b] + column, fourth)
                if kept:
                    at, earlier = own + 8 * (i & (kept - 1)), np.float64(i >= kept)
                    store(memory, at, fma(load8(memory, at), earlier, first))
                    store(memory, at + stride, fma(load8(memory, at + stride), earlier, second))
                    store(memory, at + 2 * stride, fma(load8(memory, at + 2 * stride), earlier, third))
                    store(memory, at + 3 * stride, fma(load8(memory, at + 3 * stride), earlier, fourth))


@step
def _accumulate(plan: Plan, memory: np.ndarray, rows: np.ndarray) -> None:
    """Add a batch's posteriors to the sums and the classes. `marginal` holds weight / marginal likelihood."""
    at, n_rows = plan.layout, len(rows)
    for n in range(0, n_rows, 4):
        u, scales = at.u + n * at.person_row, memory[at.marginal + n :]
        one, two, three, four = scales[0], scales[1], scales[2], scales[3]
        for i in range(0, 8 * at.n_separator * at.n_a, 8):
            first, second = _scale(memory, u + i, one), _scale(memory, u + at.person_row + i, two)
            third, fourth = (
                _scale(memory, u + 2 * at.person_row + i, three),
                _scale(memory, u + 3 * at.person_row + i, four),
            )
            if at.n_b == 1:
                _add(memory, at.classes + i, (first + second) + (third + fourth))
    if at.n_b == 1:
        _add_posteriors(plan, memory, rows, plan.stages, at.u, at.pi, np.int64(0))
        return
    for s in range(at.n_separator):
        _multiply_pi_u(at, memory, s, n_rows)
        left, right = (at.u + 8 * s * at.n_a, 8, at.person_row), (at.v + 8 * s * at.n_b, at.person_row, 8)
        multiply(memory, (at.classes + s * at.n_a * at.pi_row, at.pi_row, 8), left, right, at.n_a, at.n_b, n_rows, True)
    _add_posteriors(plan, memory, rows, plan.stages[: at.first_side], at.u, at.pi_v, at.person_row)
    _add_posteriors(plan, memory, rows, plan.stages[at.first_side :], at.v, at.pi_u, at.person_row)


@lean_kernel
def expect(
    plan: Plan,
    memory: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    eta: np.ndarray,
    pi: np.ndarray,
    counts: np.ndarray,
) -> float:
    """The log-likelihood of patterns bounds[g]:bounds[g + 1] of each group g, with pi flat by group.

    `counts` receives the expected right answers and answers (each like eta), then the class sizes (like pi).
    """
    at, n_classes = plan.layout, len(plan.places)
    for i in range(len(counts)):
        counts[i] = 0
    _fill_tables(plan, memory, eta)
    _zero(memory, at.sums, at.item)
    loglik, lost = splat(0, np.float64, 8), splat(0, np.float64, 8)
    rescale = False
    for g in range(len(bounds) - 1):
        if bounds[g] == bounds[g + 1]:
            continue
        _place_pi(plan, memory, pi[g * n_classes : (g + 1) * n_classes])
        _zero(memory, at.classes, at.u)
        for start in range(bounds[g], bounds[g + 1], at.batch):
            batch = rows[start : min(start + at.batch, bounds[g + 1])]
            rescale = _marginalise(plan, memory, batch, rescale)
            term = lost
            for n in range(0, len(batch), 8):
                marginal, weight = load8(memory, at.marginal + n), load8(weights, start + n)
                term = fma(weight, log64(marginal) + load8(memory, at.log_scale + n), term)
                store(memory, at.marginal + n, weight / marginal)
            # Kahan's summation, so that a change of 1e-8 still shows at large N.
            lost = term - ((loglik + term) - loglik)
            loglik += term
            _accumulate(plan, memory, batch)
        for c in range(n_classes):
            place = np.uint64(g * n_classes + c)
            counts[np.uint64(2 * len(eta)) + place] = pi[place] * memory[np.uint64(at.classes + plan.places[c])]
    _fold_tables(plan, memory, counts[: len(eta)], counts[len(eta) :])
    return total(loglik)


@step
def _add_mastery(
    memory: np.ndarray, own: int, other: int, attributes: np.ndarray, scale: float, out: np.ndarray
) -> None:
    """Sum one side's posterior over each of its attributes, halving it as it goes. This overwrites `own`."""
    size = 1 << len(attributes)
    for i in range(0, size, 8):
        store(memory, own + i, load8(memory, own + i) * load8(memory, other + i) * scale)
    for bit in range(len(attributes) - 1, 2, -1):
        size >>= 1
        summed = splat(0, np.float64, 8)
        for i in range(own, own + size, 8):
            summed += load8(memory, i + size)
            store(memory, i, load8(memory, i) + load8(memory, i + size))
        out[attributes[bit]] = min(total(summed), 1.0)
    for bit in range(3):
        if attributes[bit] < len(out):
            probability = 0.0
            for lane in range(8):
                probability += memory[own + lane] * (lane >> bit & 1)
            out[attributes[bit]] = min(probability, 1.0)


@lean_kernel
def describe(
    plan: Plan,
    memory: np.ndarray,
    rows: np.ndarray,
    sides: Any,
    eta: np.ndarray,
    pi: np.ndarray,
    logliks: np.ndarray,
    mastery: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    """Each row's log-likelihood (n,), mastery probabilities (n, K) and, unless it has no columns, posterior (n, C).

    `sides` holds each side's attributes in the order of its bits, and each class's place on each side.
    """
    at = plan.layout
    attributes_u, attributes_v, places_u, places_v = sides
    _fill_tables(plan, memory, eta)
    _place_pi(plan, memory, pi)
    rescale = False
    for start in range(0, len(rows), at.batch):
        batch = rows[start : start + at.batch]
        rescale = _marginalise(plan, memory, batch, rescale)
        for s in range(at.n_separator if at.n_b > 1 else 0):
            _multiply_pi_u(at, memory, s, len(batch))
        for n in range(len(batch)):
            person, marginal = n * at.person_row, memory[at.marginal + n]
            logliks[start + n] = np.log(marginal) + memory[at.log_scale + n]
            scale = 1 / marginal
            for c in range(posteriors.shape[1]):
                v = memory[np.uint64(at.v + person + places_v[c])] if at.n_b > 1 else 1.0
                posteriors[start + n, c] = memory[np.uint64(at.u + person + places_u[c])] * scale * v * pi[c]
            other = at.pi_v + person if at.n_b > 1 else at.pi
            _add_mastery(memory, at.u + person, other, attributes_u, scale, mastery[start + n])
            if at.n_b > 1:
                _add_mastery(memory, at.v + person, at.pi_u + person, attributes_v, scale, mastery[start + n])
