"""The gradient of the log-likelihood when skills come in degrees, for all persons and items in one pass.

With z_k = slope (θ_k − location) and d_k = logistic(z_k) for each attribute k that an item needs,

    all = Π d_k,    none = Π (1 − d_k),    F = strictness · all + (1 − strictness) (1 − none),
    p = guess + (top − guess) F,    ∂F/∂z_k = strictness · all · (1 − d_k) + (1 − strictness) · none · d_k.

The pass goes column by column, through 16 answers at a time. `dcm.degrees.curves` has the same p in plain NumPy.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, kernel
from dcm.kernels.numeric.simd import fma, load16, select, splat, store, total
from dcm.kernels.numeric.vector_math import exp32, log32

LANES = 16
N_ITEM_VALUES = 5  # the logits of guess, top and strictness, the logarithm of the slope, and the location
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
    on_items: np.ndarray  # (items, 5) the gradient of the weighted log-likelihood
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


@inlined_step
def _logistic(x: float) -> float:
    return 1 / (1 + np.exp(-x))


@kernel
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
    width, persons, on_skills = len(weights), lists.persons, forces.on_skills
    spare, scores = empty(LANES, np.float32), empty(N_ITEM_VALUES * LANES, np.float32)
    logits, degrees = empty(len(skills) // width * LANES, np.float32), empty(len(skills) // width * LANES, np.float32)
    products = empty(N_ITEM_VALUES * N_ITEM_VALUES * LANES, np.float32)
    zero, one = splat(0.0, np.float32, 16), splat(1.0, np.float32, 16)
    for column in range(len(lists.item_of)):
        item, first = lists.item_of[column], lists.first_need[column]
        n_needs = lists.first_need[column + 1] - first
        guess = min(max(_logistic(items[item, 0]), _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)
        top = min(max(_logistic(items[item, 1]), _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)
        strictness, slope, location = _logistic(items[item, 2]), np.exp(items[item, 3]), items[item, 4]
        sum_guess = sum_top = sum_strictness = sum_slope = sum_location = zero
        if in_detail:
            for i in range(N_ITEM_VALUES * N_ITEM_VALUES):
                store(products, i * LANES, zero)
        for at in range(lists.starts[column], lists.starts[column + 1], LANES):
            has_all = has_none = one
            for i in range(n_needs):
                logit = (_gather(skills, lists.needs[first + i] * width, persons, at, spare) - location) * slope
                degree = one / (exp32(zero - select(logit < -_FARTHEST, -_FARTHEST, logit)) + 1.0)
                store(logits, i * LANES, logit)
                store(degrees, i * LANES, degree)
                has_all, has_none = has_all * degree, has_none * (one - degree)
            strict, lenient = has_all * strictness, has_none * (1 - strictness)
            met = strict - lenient + (1 - strictness)
            right, codes = fma(met, top - guess, guess), load16(lists.codes, at)
            chance = select(codes == 1, right, one - right)
            by_chance = select(codes == 2, 0.0, select(codes == 1, 1.0, -1.0)) / chance
            by_met, by_slope, by_location = by_chance * (top - guess), zero, zero
            for i in range(n_needs):
                pull = by_met * fma(lenient - strict, load16(degrees, i * LANES), strict)
                _scatter_add(on_skills, lists.needs[first + i] * width, persons, at, spare, pull * slope)
                by_slope, by_location = fma(pull, load16(logits, i * LANES), by_slope), by_location - pull * slope
            by_guess = by_chance * (one - met) * (guess * (1 - guess))
            by_top = by_chance * met * (top * (1 - top))
            by_strictness = by_met * (has_all + has_none - 1.0) * (strictness * (1 - strictness))
            weight = _gather(weights, 0, persons, at, spare)
            sum_guess, sum_top = fma(by_guess, weight, sum_guess), fma(by_top, weight, sum_top)
            sum_strictness, sum_slope = fma(by_strictness, weight, sum_strictness), fma(by_slope, weight, sum_slope)
            sum_location = fma(by_location, weight, sum_location)
            if in_detail:
                store(forces.chances, at, chance)
                _scatter_add(forces.logliks, 0, persons, at, spare, log32(select(codes == 2, 1.0, chance)))
                store(scores, 0, by_guess)
                store(scores, LANES, by_top)
                store(scores, 2 * LANES, by_strictness)
                store(scores, 3 * LANES, by_slope)
                store(scores, 4 * LANES, by_location)
                for a in range(N_ITEM_VALUES * (len(forces.information) > 0)):
                    weighted = load16(scores, a * LANES) * (weight * chance / (one - chance))
                    for b in range(a + 1):
                        place = (a * N_ITEM_VALUES + b) * LANES
                        store(products, place, fma(weighted, load16(scores, b * LANES), load16(products, place)))
        forces.on_items[item, 0] += total(sum_guess)
        forces.on_items[item, 1] += total(sum_top)
        forces.on_items[item, 2] += total(sum_strictness)
        forces.on_items[item, 3] += total(sum_slope)
        forces.on_items[item, 4] += total(sum_location)
        if in_detail and len(forces.information):
            for a in range(N_ITEM_VALUES):
                for b in range(a + 1):
                    forces.information[item, a, b] += total(load16(products, (a * N_ITEM_VALUES + b) * LANES))
