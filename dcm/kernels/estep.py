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
from dcm.kernels.options import inlined_step, lean_kernel, step
from dcm.kernels.simd import fma, load8, splat, store, total
from dcm.kernels.vector_math import log64

_UNDERFLOW = 1e-200
_ONES = 0  # the root of the first table
_NOWHERE = (0, 0)
_CACHED_VECTORS = 64  # of each of four persons, which stay in the first-level cache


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


@inlined_step
def _multiply_stage(plan: Plan, memory: np.ndarray, rows: np.ndarray, stage: Any, count: int, width: int) -> None:
    """Multiply `count` blocks' rows into the product of the earlier stages. Places are (start, stride by person)."""
    low, (earlier, apart), mask, out, (other, other_apart) = stage
    one, two, three, four = np.uint64(low), np.uint64(low + 1), np.uint64(low + 2), np.uint64(low + 3)
    for n in range(np.uint64(len(rows))):
        first = rows[n, one]
        second = rows[n, two] if count > 1 else first
        third = rows[n, three] if count > 2 else first
        fourth = rows[n, four] if count > 3 else first
        marginal = splat(0, np.float64, 8)
        for i in range(width - 1, -1, -1):
            product = load8(memory, earlier + 8 * (i & mask)) * load8(memory, first + plan.columns[one, np.uint64(i)])
            if count > 1:
                product *= load8(memory, second + plan.columns[two, np.uint64(i)])
            if count > 2:
                product *= load8(memory, third + plan.columns[three, np.uint64(i)])
            if count > 3:
                product *= load8(memory, fourth + plan.columns[four, np.uint64(i)])
            if other:
                marginal = fma(product, load8(memory, other + 8 * i), marginal)
            store(memory, out + 8 * i, product)
        if other:
            memory[np.uint64(plan.layout.marginal) + n] = total(marginal)
        earlier, out, other = earlier + apart, out + plan.layout.person_row, other + other_apart


@step
def _multiply_rows(plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int, other: Any) -> None:
    """One side's likelihoods: the product of each person's rows, from the narrowest stage to the widest.

    Their inner products with `other`, unless that is nowhere, are the marginal likelihoods.
    """
    earlier, mask = (np.int64(_ONES), np.int64(0)), 0
    for s in range(len(stages) - 1, -1, -1):
        low, count, width = stages[s, 0], stages[s, 1] - stages[s, 0], stages[s, 2]
        stage = low, earlier, mask, out, (other if s == 0 else _NOWHERE)
        # Each constant gives a loop of its own, with the rows in registers.
        if width == 1:
            _multiply_stage(plan, memory, rows, stage, count, 1)
        elif count == 1:
            _multiply_stage(plan, memory, rows, stage, 1, width)
        elif count == 2:
            _multiply_stage(plan, memory, rows, stage, 2, width)
        elif count == 3:
            _multiply_stage(plan, memory, rows, stage, 3, width)
        else:
            _multiply_stage(plan, memory, rows, stage, 4, width)
        earlier, mask = (out, plan.layout.person_row), width - 1


@step
def _multiply_rows_rescaled(
    plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, out: int, other: Any
) -> None:
    """The same for long tests: each person's product is scaled up whenever it gets small."""
    low, high, width = stages[0, 0], stages[-1, 1], stages[0, 2]
    for n in range(len(rows)):
        at, scale = out + n * plan.layout.person_row, 1.0
        for i in range(width):
            store(memory, at + 8 * i, splat(1, np.float64, 8))
        for b in range(low, high):
            size = splat(0, np.float64, 8)
            for i in range(width):
                product = load8(memory, at + 8 * i) * scale * load8(memory, rows[n, b] + plan.columns[b, i])
                store(memory, at + 8 * i, product)
                size += product
            scale = 1.0
            if total(size) < 1e-20:
                scale = 1 / total(size)
                memory[plan.layout.log_scale + n] -= np.log(scale)
        marginal = splat(0, np.float64, 8)
        for i in range(0, 8 * width, 8):
            store(memory, at + i, load8(memory, at + i) * scale)
            if other[0]:
                marginal = fma(load8(memory, at + i), load8(memory, other[0] + n * other[1] + i), marginal)
        memory[plan.layout.marginal + n] = total(marginal)


@step
def _marginalise(plan: Plan, memory: np.ndarray, rows: np.ndarray, rescale: bool) -> bool:
    """Fill v, πv, u and the marginal likelihoods of a batch. Returns whether to rescale from now on."""
    at, n_rows = plan.layout, len(rows)
    while True:
        _zero(memory, at.log_scale, at.log_scale + n_rows)
        for is_v in range(at.n_b > 1, -1, -1):
            if is_v:
                stages, out, other = plan.stages[at.first_side :], at.v, _NOWHERE
            else:
                stages, out = plan.stages[: at.first_side], at.u
                other = (at.pi_v, at.person_row) if at.n_b > 1 else (at.pi, 0)
            if rescale:
                _multiply_rows_rescaled(plan, memory, rows, stages, out, other)
            else:
                _multiply_rows(plan, memory, rows, stages, out, other)
            for s in range(is_v * at.n_separator):
                pi_v, v = (at.pi_v + 8 * s * at.n_a, at.person_row, 8), (at.v + 8 * s * at.n_b, at.person_row, 8)
                pi = (at.pi + s * at.n_a * at.pi_row, 8, at.pi_row)
                multiply(memory, pi_v, v, pi, n_rows, at.n_a, at.n_b, False)
        small = 0
        for n in range(np.uint64(at.marginal), np.uint64(at.marginal + n_rows)):
            small += memory[n] <= _UNDERFLOW
            memory[n] = max(memory[n], 1e-290)
        if rescale or not small:
            return rescale
        rescale = True


@step
def _multiply_pi_u(at: Layout, memory: np.ndarray, s: int, n_rows: int) -> None:
    pi_u, u = (at.pi_u + 8 * s * at.n_b, at.person_row, 8), (at.u + 8 * s * at.n_a, at.person_row, 8)
    multiply(memory, pi_u, u, (at.pi + s * at.n_a * at.pi_row, at.pi_row, 8), n_rows, at.n_b, at.n_a, False)


@inlined_step
def _load_four(memory: np.ndarray, at: int, apart: int) -> Any:
    return load8(memory, at), load8(memory, at + apart), load8(memory, at + 2 * apart), load8(memory, at + 3 * apart)


@inlined_step
def _plus_four(four: Any, memory: np.ndarray, at: int, apart: int) -> Any:
    more = _load_four(memory, at, apart)
    return four[0] + more[0], four[1] + more[1], four[2] + more[2], four[3] + more[3]


@inlined_step
def _times(four: Any, factors: Any) -> Any:
    return four[0] * factors[0], four[1] * factors[1], four[2] * factors[2], four[3] * factors[3]


@inlined_step
def _store_four(memory: np.ndarray, at: int, apart: int, four: Any) -> None:
    store(memory, at, four[0])
    store(memory, at + apart, four[1])
    store(memory, at + 2 * apart, four[2])
    store(memory, at + 3 * apart, four[3])


@inlined_step
def _add_to_rows(plan: Plan, memory: np.ndarray, rows: np.ndarray, b: int, own: int, start: int, size: int) -> None:
    """Add vectors start:start + size of four persons' posteriors into their rows of block b.

    The vectors that share a column are summed first, since a store costs several loads.
    """
    stride, column = plan.layout.person_row, plan.layout.sums + plan.columns[b, np.uint64(start)]
    first, second, third, fourth = rows[0, b], rows[1, b], rows[2, b], rows[3, b]
    inside = 8 * (plan.blocks[b, 4] & (size - 1))
    outside, i = 8 * (size - 1) ^ inside, 0
    while True:  # both loops go through the subsets of a mask
        at, rest = own + 8 * start + i, outside
        summed = _load_four(memory, at, stride)
        while rest:
            summed, rest = _plus_four(summed, memory, at + rest, stride), (rest - 1) & outside
        _add(memory, first + column, summed[0])
        _add(memory, second + column, summed[1])
        _add(memory, third + column, summed[2])
        _add(memory, fourth + column, summed[3])
        column, i = column + 8, (i - inside) & inside
        if i == 0:
            return


@inlined_step
def _add_stage(plan: Plan, memory: np.ndarray, rows: np.ndarray, stage: Any, width: int) -> None:
    """Sum the posteriors down from the wider stage, or form them if there is none, and add them to the blocks."""
    low, high, wider, side, (other, apart) = stage
    at, stride, size = plan.layout, plan.layout.person_row, min(width, _CACHED_VECTORS)
    for n in range(0, len(rows), 4):
        own, four_rows, weights = side + n * stride, rows[n:], memory[at.marginal + n :]
        for start in range(0, width, _CACHED_VECTORS):
            for i in range(8 * start, 8 * (start + size) if width != wider else 0, 8):
                four, folded = _load_four(memory, own + i, stride), i + 8 * width
                if not wider:
                    if at.n_b == 1:
                        four = _times(four, weights)
                        _add(memory, at.classes + i, (four[0] + four[1]) + (four[2] + four[3]))
                    four = _times(four, _load_four(memory, other + n * apart + i, apart))
                while folded < 8 * wider:
                    four, folded = _plus_four(four, memory, own + folded, stride), folded + 8 * width
                _store_four(memory, own + i, stride, four)
            for b in range(np.uint64(low), np.uint64(high)):
                _add_to_rows(plan, memory, four_rows, b, own, start, size)


@step
def _add_posteriors(
    plan: Plan, memory: np.ndarray, rows: np.ndarray, stages: np.ndarray, side: int, other: Any
) -> None:
    """Add the posteriors, side × other, into each person's rows of the sums.

    Without a split, this also weights u and adds it to the classes.
    """
    wider = 0
    for s in range(len(stages)):
        stage, width = (stages[s, 0], stages[s, 1], wider, side, other), stages[s, 2]
        if width == 1:
            _add_stage(plan, memory, rows, stage, 1)
        else:
            _add_stage(plan, memory, rows, stage, width)
        wider = width


@step
def _accumulate(plan: Plan, memory: np.ndarray, rows: np.ndarray) -> None:
    """Add a batch's posteriors to the sums and the classes. `marginal` holds weight / marginal likelihood."""
    at, n_rows = plan.layout, len(rows)
    if at.n_b == 1:
        _add_posteriors(plan, memory, rows, plan.stages, at.u, (at.pi, 0))
        return
    for n in range(n_rows):
        u, weight = at.u + n * at.person_row, memory[np.uint64(at.marginal + n)]
        for i in range(u, u + 8 * at.n_separator * at.n_a, 8):
            store(memory, i, load8(memory, i) * weight)
    for s in range(at.n_separator):
        _multiply_pi_u(at, memory, s, n_rows)
        left, right = (at.u + 8 * s * at.n_a, 8, at.person_row), (at.v + 8 * s * at.n_b, at.person_row, 8)
        multiply(memory, (at.classes + s * at.n_a * at.pi_row, at.pi_row, 8), left, right, at.n_a, at.n_b, n_rows, True)
    _add_posteriors(plan, memory, rows, plan.stages[: at.first_side], at.u, (at.pi_v, at.person_row))
    _add_posteriors(plan, memory, rows, plan.stages[at.first_side :], at.v, (at.pi_u, at.person_row))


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
