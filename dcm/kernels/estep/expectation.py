"""Compute the exact E-step without ever holding an array of N × 2^K posteriors.

    L_n(c) = Π_j η_jc^y_nj (1 − η_jc)^(1 − y_nj)      over the items that person n answered
    m_n = Σ_c π_c L_n(c),    log-likelihood = Σ_n w_n log m_n,    posterior_nc = π_c L_n(c) / m_n

The expected counts are the weighted sums of these posteriors, by class and by latent group.

Three attributes lie in the lanes of a vector. The others are split into sets A, B and S, such that no item needs both
an attribute of A and one of B. The items then fall into two sides. For each value of S and of the lanes, π is a matrix
over A and B, and a person's marginal likelihood is

    m_n = uᵀ π v

where u and v are the likelihoods of the two sides, each a product of a few table rows (see `encode`). Three matrix
products for a batch of persons give all their posteriors. Where Q allows no split, B is empty and m_n = uᵀ π. Before
all that, the least used attributes may be summed out (see `cohorts`). With few attributes, each person's posterior is
formed and added without leaving the registers (see `single_pass`).
"""

from typing import Any

import numpy as np

from dcm.kernels.estep.cohorts import absorb, end_of_cohort, release
from dcm.kernels.estep.likelihood_tables import fill_tables, fold_tables
from dcm.kernels.estep.matmul import multiply
from dcm.kernels.estep.memory_layout import Encoding, Layout, zero
from dcm.kernels.estep.side_passes import NOWHERE, add_posteriors, multiply_rows
from dcm.kernels.estep.single_pass import fits_in_registers, pass_once
from dcm.kernels.jit.decorators import kernel, step
from dcm.kernels.numeric.simd import fma, load8, select, splat, store, total
from dcm.kernels.numeric.vector_math import log64

_UNDERFLOW = 1e-200


@step
def _place_pi(plan: Encoding, memory: np.ndarray, pi: np.ndarray) -> None:
    """Copy one group's class probabilities into the work memory, in the order in which the E-step reads them."""
    for c in range(len(pi)):
        memory[np.uint64(plan.layout.pi + plan.places[c])] = pi[c]


@step
def _multiply_pi_v(at: Layout, memory: np.ndarray, s: int, n_rows: int) -> None:
    """Multiply the matrix of class probabilities π by v, each person's likelihoods on the second set of items.

    π has a row for each profile of the attributes that only the first set needs, and a column for each of the second's.
    There is one such matrix for each profile s of the attributes that both need.
    """
    pi_v, v = (at.pi_v + 8 * s * at.n_a, at.person_row, 8), (at.v + 8 * s * at.n_b, at.person_row, 8)
    multiply(memory, pi_v, v, (at.pi + s * at.n_a * at.pi_row, 8, at.pi_row), n_rows, at.n_a, at.n_b, False)


@step
def _has_underflow(at: Layout, memory: np.ndarray, n_rows: int) -> bool:
    """Tell whether any marginal likelihood of a batch is too small to be trusted, and raise any that is about 0."""
    small = splat(0, np.float64, 8)
    for n in range(at.marginal, at.marginal + n_rows, 8):
        marginal = load8(memory, n)
        small = select(marginal > _UNDERFLOW, small, 1.0)
        store(memory, n, select(marginal < 1e-290, 1e-290, marginal))
    return total(small) > 0


@step
def _marginalise(plan: Encoding, memory: np.ndarray, rows: np.ndarray, rescale: bool) -> bool:
    """Compute the marginal likelihood of each person of a batch, and leave it and its factors in `memory`.

    Under `rescale`, products are scaled up as they get small. A batch that underflows without this is done again with
    it. The result says whether later batches should be rescaled too.
    """
    at, n_rows = plan.layout, len(rows)
    while True:
        zero(memory, at.log_scale, at.log_scale + n_rows)
        if at.n_b > 1:
            multiply_rows(plan, memory, rows, plan.stages[at.first_side :], at.v, NOWHERE, rescale)
            for s in range(at.n_separator):
                _multiply_pi_v(at, memory, s, n_rows)
        other = (at.pi_v, at.person_row) if at.n_b > 1 else (at.pi, 0)
        multiply_rows(plan, memory, rows, plan.stages[: at.first_side], at.u, other, rescale)
        if not _has_underflow(at, memory, n_rows) or rescale:
            return rescale
        rescale = True


@step
def _multiply_pi_u(at: Layout, memory: np.ndarray, s: int, n_rows: int) -> None:
    """Multiply the transposed class probabilities πᵀ by u, each person's likelihoods on the first set of items.

    π has a row for each profile of the attributes that only the first set needs, and a column for each of the second's.
    There is one such matrix for each profile s of the attributes that both need.
    """
    pi_u, u = (at.pi_u + 8 * s * at.n_b, at.person_row, 8), (at.u + 8 * s * at.n_a, at.person_row, 8)
    multiply(memory, pi_u, u, (at.pi + s * at.n_a * at.pi_row, at.pi_row, 8), n_rows, at.n_b, at.n_a, False)


@step
def _accumulate(plan: Encoding, memory: np.ndarray, rows: np.ndarray) -> None:
    """Add a batch of persons' weighted posteriors to the sums that give the expected answers and class sizes.

    The memory at `plan.layout.marginal` must by now hold each person's weight divided by the marginal likelihood.
    """
    at, n_rows = plan.layout, len(rows)
    if at.n_b == 1:
        add_posteriors(plan, memory, rows, plan.stages, at.u, (at.pi, np.int64(0)))
        return
    for n in range(n_rows):
        u, weight = at.u + n * at.person_row, memory[np.uint64(at.marginal + n)]
        for i in range(u, u + 8 * at.n_separator * at.n_a, 8):
            store(memory, i, load8(memory, i) * weight)
    for s in range(at.n_separator):
        _multiply_pi_u(at, memory, s, n_rows)
        left, right = (at.u + 8 * s * at.n_a, 8, at.person_row), (at.v + 8 * s * at.n_b, at.person_row, 8)
        multiply(memory, (at.classes + s * at.n_a * at.pi_row, at.pi_row, 8), left, right, at.n_a, at.n_b, n_rows, True)
    add_posteriors(plan, memory, rows, plan.stages[: at.first_side], at.u, (at.pi_v, at.person_row))
    add_posteriors(plan, memory, rows, plan.stages[at.first_side :], at.v, (at.pi_u, at.person_row))


@step
def _sum_posteriors(
    plan: Encoding,
    memory: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    pi: np.ndarray,
    sizes: np.ndarray,
    is_once: bool,
) -> float:
    """Sum the patterns' weighted posteriors for each table row and into the class `sizes`. Return the log-likelihood.

    With `is_once`, each pattern takes a single pass, and an underflow ends the work with the result NaN.
    """
    at, n_classes = plan.layout, len(plan.places)
    zero(memory, at.sums, at.item)
    zero(memory, at.log_scale, at.size)
    loglik, lost = splat(0, np.float64, 8), splat(0, np.float64, 8)
    rescale = np.bool_(False)
    for g in range(len(bounds) - 1):
        if bounds[g] == bounds[g + 1]:
            continue
        _place_pi(plan, memory, pi[g * n_classes : (g + 1) * n_classes])
        zero(memory, at.classes, at.u)
        end = bounds[g]
        while end < bounds[g + 1]:
            first, end = end, end_of_cohort(plan, rows, end, bounds[g + 1])
            absorb(plan, memory, rows[first])
            for start in range(first, end, at.batch):
                batch = rows[start : min(start + at.batch, end)]
                if is_once:
                    pass_once(plan, memory, batch, weights[start:])
                    if _has_underflow(at, memory, len(batch)):
                        return np.nan
                else:
                    rescale = _marginalise(plan, memory, batch, rescale)
                term = lost
                for n in range(0, len(batch), 8):
                    marginal, weight = load8(memory, at.marginal + n), load8(weights, start + n)
                    term = fma(weight, log64(marginal) + load8(memory, at.log_scale + n), term)
                    store(memory, at.marginal + n, weight / marginal)
                # Kahan's summation, so that a change of 1e-8 still shows at large N.
                lost = term - ((loglik + term) - loglik)
                loglik += term
                if not is_once:
                    _accumulate(plan, memory, batch)
            release(plan, memory, rows[first])
        for c in range(n_classes):
            place = np.uint64(g * n_classes + c)
            sizes[place] = pi[place] * memory[np.uint64(at.classes + plan.places[c])]
    return total(loglik)


@kernel
def expect(
    plan: Encoding,
    memory: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    eta: np.ndarray,
    pi: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Make one E-step, and return the log-likelihood.

    Group g has the patterns bounds[g]:bounds[g + 1], and `pi` holds the groups' class probabilities one after another.
    `counts` receives three runs of numbers: the expected right answers and the expected answers, each laid out like
    eta, and then the expected class sizes, laid out like pi.
    """
    fill_tables(plan, memory, eta)
    for i in range(len(counts)):
        counts[i] = 0
    for attempt in range(2):
        is_once = attempt == 0 and fits_in_registers(plan)
        loglik = _sum_posteriors(plan, memory, rows, weights, bounds, pi, counts[2 * len(eta) :], is_once)
        if not (is_once and np.isnan(loglik)):
            break
    fold_tables(plan, memory, counts[: len(eta)], counts[len(eta) :])
    return loglik


@step
def _add_mastery(
    memory: np.ndarray, own: int, other: int, attributes: np.ndarray, scale: float, out: np.ndarray
) -> None:
    """Write into `out` a person's posterior probability of mastering each of the listed `attributes`.

    Their joint posterior is the product of the memory at `own` and at `other`, times `scale`. One attribute after
    another is summed out of it, which overwrites the memory at `own`.
    """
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


@kernel
def describe(
    plan: Encoding,
    memory: np.ndarray,
    rows: np.ndarray,
    sides: Any,
    eta: np.ndarray,
    pi: np.ndarray,
    logliks: np.ndarray,
    mastery: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    """Compute for each answer pattern its log-likelihood, its K mastery probabilities and its C class posteriors.

    The posteriors are skipped if their array has no columns. The E-step divides the items into two sets. `sides` holds
    the attributes of each set, and then each class's place among each set's likelihoods.
    """
    at = plan.layout
    attributes_u, attributes_v, places_u, places_v = sides
    fill_tables(plan, memory, eta)
    _place_pi(plan, memory, pi)
    rescale = np.bool_(False)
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
