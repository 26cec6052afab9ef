"""The gradient of the log-likelihood when skills come in degrees, for all persons and items in one pass.

With z_k = slope (θ_k − location) and d_k = logistic(z_k) for each attribute k that an item needs,

    all = Π d_k,    none = Π (1 − d_k),    F = strictness · all + (1 − strictness) (1 − none),
    p = guess + (top − guess) F,    ∂F/∂z_k = strictness · all · (1 − d_k) + (1 − strictness) · none · d_k.

The pass goes column by column. It takes a block of answers through one short stage after another, 16 at a time, since
the CPU then overlaps their work. `dcm.degrees.skill_model` has the same p in plain NumPy.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, step, unrolled_kernel
from dcm.kernels.numeric.simd import fma, load16, select, splat, store, total
from dcm.kernels.numeric.vector_math import exp32, log32

LANES = 16
N_ITEM_VALUES = 5  # the logits of guess, top and strictness, the logarithm of the slope, and the location
_BLOCK = 256  # answers
_NEAREST_TO_CERTAIN = 1e-4
_FARTHEST = 15.0  # logits; smaller degrees would multiply to subnormal numbers, which are slow


class AnswerLists(NamedTuple):
    """The answers to each column of the response matrix, listed in order of their persons.

    Each list is padded to a multiple of 16 with a dummy person, so that it fills whole SIMD vectors.
    """

    starts: np.ndarray  # (J + 1,) where each column's answers begin
    persons: np.ndarray  # int32
    codes: np.ndarray  # uint8: 0 is wrong, 1 is right and 2 is no answer
    first_need: np.ndarray  # (J + 1,) where each column's entries begin in `needs`
    needs: np.ndarray  # the attributes of each column
    item_of: np.ndarray  # (J,) each column's row of item values; columns may share one


class Forces(NamedTuple):
    """The gradients of the log-likelihood, and other results of one pass over all answers.

    Arrays over persons are float32, and W is the number of persons with padding.
    """

    on_skills: np.ndarray  # (K, W) the gradient of each person's own log-likelihood
    on_items: np.ndarray  # (items, 5) the gradient of the weighted log-likelihood, or no rows if it is not wanted
    # Only a pass `in_detail` fills the rest.
    chances: np.ndarray  # like AnswerLists.codes: the probability of the answer that was given
    logliks: np.ndarray  # (W,)
    information: np.ndarray  # (items, 5, 5) the lower triangle of the weighted Fisher information, given the skills


@inlined_step
def _gather(values: np.ndarray, row: int, persons: np.ndarray, at: int, spare: np.ndarray) -> Any:
    """Return as one vector the values of the 16 persons persons[at:at + 16], each found at values[row + person]."""
    first = persons[at]
    if persons[at + LANES - 1] - first == LANES - 1 and persons[at + LANES - 2] - first == LANES - 2:
        return load16(values, row + first)
    for lane in range(LANES):
        spare[lane] = values[row + persons[at + lane]]
    return load16(spare, 0)


@inlined_step
def _scatter_add(values: np.ndarray, row: int, persons: np.ndarray, at: int, spare: np.ndarray, terms: Any) -> None:
    """Add the vector `terms` to the values of the 16 persons persons[at:at + 16], each at values[row + person]."""
    first = persons[at]
    if persons[at + LANES - 1] - first == LANES - 1 and persons[at + LANES - 2] - first == LANES - 2:
        store(values, row + first, load16(values, row + first) + terms)
    else:
        store(spare, 0, terms)
        for lane in range(LANES):
            values[row + persons[at + lane]] += spare[lane]


class _Curve(NamedTuple):
    """This holds one item's five parameters under continuous skills, on their natural scales, in single precision."""

    guess: Any
    top: Any
    strictness: Any
    slope: Any
    location: Any


class _Block(NamedTuple):
    """The work space for a block of answers to one column. Each array has one or more rows of the block's length."""

    logits: np.ndarray  # z_k, with a row for each needed attribute
    degrees: np.ndarray  # d_k
    has_all: np.ndarray
    has_none: np.ndarray
    by_chance: np.ndarray  # the derivative of the log-likelihood by p
    scores: np.ndarray  # its derivatives by the item's five values
    spare: np.ndarray


@step
def _curve(values: np.ndarray) -> _Curve:
    guess, top, strictness = 1 / (1 + np.exp(-values[0])), 1 / (1 + np.exp(-values[1])), 1 / (1 + np.exp(-values[2]))
    return _Curve(
        np.float32(min(max(guess, _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)),
        np.float32(min(max(top, _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)),
        np.float32(strictness),
        np.float32(np.exp(values[3])),
        np.float32(values[4]),
    )


@inlined_step
def _met(curve: _Curve, block: _Block, at: int) -> Any:
    """Return for the block's 16 answers from `at` on how far, from 0 to 1, their persons meet the item's needs."""
    lenience = 1 - curve.strictness
    return fma(load16(block.has_all, at), curve.strictness, fma(load16(block.has_none, at), -lenience, lenience))


@inlined_step
def _chance(curve: _Curve, block: _Block, codes: np.ndarray, at: int) -> Any:
    """Return the probabilities of the 16 observed answers from codes[at] on, given their persons' skills."""
    right = fma(_met(curve, block, at), curve.top - curve.guess, curve.guess)
    return select(load16(codes, at) == 1, right, fma(right, -1.0, 1.0))


@inlined_step
def _find_degrees(curve: _Curve, block: _Block, skills: np.ndarray, rows: np.ndarray, persons: np.ndarray) -> None:
    """Write into `block` how far these persons master each skill that an item needs, as logits and from 0 to 1.

    The block also gets the products over those skills of these degrees, and of 1 less them. `rows` says where each
    skill begins in the flat array `skills`.
    """
    one = splat(1.0, np.float32, 16)
    for i in range(len(rows)):
        for at in range(0, len(persons), LANES):
            logit = (_gather(skills, rows[i], persons, at, block.spare) - curve.location) * curve.slope
            store(block.logits, i * _BLOCK + at, logit)
            store(block.degrees, i * _BLOCK + at, exp32(select(logit < -_FARTHEST, -_FARTHEST, logit) * -1.0))
        for at in range(0, len(persons), LANES):
            degree = one / (load16(block.degrees, i * _BLOCK + at) + 1.0)
            store(block.degrees, i * _BLOCK + at, degree)
            store(block.has_all, at, load16(block.has_all, at) * degree if i else degree)
            store(block.has_none, at, load16(block.has_none, at) * (one - degree) if i else one - degree)


@inlined_step
def _pull(curve: _Curve, block: _Block, i: int, at: int) -> Any:
    """Return the derivatives of 16 answers' log-likelihoods by the logit of the item's i-th attribute."""
    strict, lenient = load16(block.has_all, at) * curve.strictness, load16(block.has_none, at) * (1 - curve.strictness)
    by_logit = fma(lenient - strict, load16(block.degrees, i * _BLOCK + at), strict)
    return load16(block.by_chance, at) * (curve.top - curve.guess) * by_logit


@inlined_step
def _item_scores(curve: _Curve, block: _Block, n_needs: int, at: int) -> Any:
    """Return the derivatives of 16 answers' log-likelihoods by each of the item's five values."""
    guess, top, strictness, slope, _ = curve
    by_chance, met, by_slope = load16(block.by_chance, at), _met(curve, block, at), splat(0.0, np.float32, 16)
    by_location = by_slope
    for i in range(n_needs):
        pull = _pull(curve, block, i, at)
        by_slope, by_location = fma(pull, load16(block.logits, i * _BLOCK + at), by_slope), by_location + pull
    by_strictness = by_chance * (load16(block.has_all, at) + load16(block.has_none, at) - 1.0)
    return (
        fma(met, -1.0, 1.0) * by_chance * (guess * (1 - guess)),
        met * by_chance * (top * (1 - top)),
        by_strictness * ((top - guess) * strictness * (1 - strictness)),
        by_slope,
        by_location * -slope,
    )


@inlined_step
def _add_information(block: _Block, n: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to the lower triangle of `out` the products of the n answers' scores, with these weights."""
    for a in range(N_ITEM_VALUES):
        for b in range(a + 1):
            summed = splat(0.0, np.float32, 16)
            for at in range(0, n, LANES):
                weighted = load16(block.scores, a * _BLOCK + at) * load16(weights, at)
                summed = fma(weighted, load16(block.scores, b * _BLOCK + at), summed)
            out[a, b] += total(summed)


@unrolled_kernel
def add_forces(
    lists: AnswerLists,
    items: np.ndarray,
    skills: np.ndarray,
    weights: np.ndarray,
    forces: Forces,
    in_detail: bool,
) -> None:
    """Add to `forces` the gradient of every answer's log-likelihood, for the persons' skills and for the items.

    With `in_detail`, this also gives the answers' probabilities, the persons' log-likelihoods and the items'
    information. `skills` and `forces.on_skills` are flat, with a row of all persons for each attribute.
    """
    width, k = len(weights), len(skills) // len(weights)
    block = _Block(
        empty(k * _BLOCK, np.float32),
        empty(k * _BLOCK, np.float32),
        empty(_BLOCK, np.float32),
        empty(_BLOCK, np.float32),
        empty(_BLOCK, np.float32),
        empty(N_ITEM_VALUES * _BLOCK, np.float32),
        empty(LANES, np.float32),
    )
    rows, odds, spare = empty(k, np.int64), empty(_BLOCK, np.float32), block.spare
    wants_information = in_detail and len(forces.information) > 0
    for column in range(len(lists.item_of)):
        item, n_needs = lists.item_of[column], lists.first_need[column + 1] - lists.first_need[column]
        curve, end = _curve(items[item]), lists.starts[column + 1]
        for i in range(n_needs):
            rows[i] = lists.needs[lists.first_need[column] + i] * width
        on_guess = on_top = on_strictness = on_slope = on_location = splat(0.0, np.float32, 16)
        for first in range(lists.starts[column], end, _BLOCK):
            n = min(end - first, _BLOCK)
            persons, codes = lists.persons[first : first + n], lists.codes[first : first + n]
            _find_degrees(curve, block, skills, rows[:n_needs], persons)
            for at in range(0, n, LANES):
                sign = select(load16(codes, at) == 2, 0.0, select(load16(codes, at) == 1, 1.0, -1.0))
                store(block.by_chance, at, sign / _chance(curve, block, codes, at))
            for i in range(n_needs):
                for at in range(0, n, LANES):
                    _scatter_add(
                        forces.on_skills, rows[i], persons, at, spare, _pull(curve, block, i, at) * curve.slope
                    )
            for at in range(0, n * (len(forces.on_items) > 0), LANES):
                scores, weight = _item_scores(curve, block, n_needs, at), _gather(weights, 0, persons, at, spare)
                on_guess, on_top = fma(scores[0], weight, on_guess), fma(scores[1], weight, on_top)
                on_strictness, on_slope = fma(scores[2], weight, on_strictness), fma(scores[3], weight, on_slope)
                on_location = fma(scores[4], weight, on_location)
                if wants_information:
                    chance = _chance(curve, block, codes, at)
                    store(odds, at, weight * chance / fma(chance, -1.0, 1.0))
                    for a in range(N_ITEM_VALUES):
                        store(block.scores, a * _BLOCK + at, scores[a])
            for at in range(0, n * in_detail, LANES):
                chance = _chance(curve, block, codes, at)
                store(forces.chances, first + at, chance)
                _scatter_add(forces.logliks, 0, persons, at, spare, log32(select(load16(codes, at) == 2, 1.0, chance)))
            if wants_information:
                _add_information(block, n, odds, forces.information[item])
        if len(forces.on_items):
            for a, summed in enumerate((on_guess, on_top, on_strictness, on_slope, on_location)):
                forces.on_items[item, a] += total(summed)
