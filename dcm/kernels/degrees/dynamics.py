"""Langevin dynamics over persons' skills and the model's parameters together (Leimkuhler and Matthews, 2013).

A person's skills are a linear function of independent standard normal traits: some factors u that all attributes
share, and a residual e_k for each attribute.

    θ_k = offset[group, k] + coefficients[k] · (1, covariates, u, e_k)

Every unknown x has a velocity v, and a reach r that is about its posterior SD given all else. One step is

    v ← v + r ∂ log posterior / ∂x,    x ← x + r v / 2,    v ← c v + √(1 − c²) noise,    x ← x + r v / 2.

This scheme (BAOAB) samples a normal posterior exactly, and others with an error of order r². One pass over the answers
moves all unknowns, and the velocities carry them along the ridges on which a Gibbs sampler would crawl.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.degrees.forces import LANES, N_ITEM_VALUES, AnswerLists, Forces, add_forces
from dcm.kernels.jit.decorators import empty, inlined_step, kernel, step
from dcm.kernels.numeric.keyed_random import gamma, mix, normal, uniform
from dcm.kernels.numeric.simd import convert, fma, load16, select, splat, store, total
from dcm.kernels.numeric.vector_math import exp32

_PARAMETERS_KEEP = 0.95  # c, the share of a velocity that outlasts a step
UNIT_PRECISION = 50.0  # the precision of the prior that holds the skills' mean variance near 1
_HARDEST_KICK = 4.0  # the most that a gradient may add to a velocity, which only a poor start reaches
_UNIFORM_WIDTH = 12**0.5  # gives uniform noise a variance of 1; the velocity sums it over steps, and so is near normal


class WalkingPersons(NamedTuple):
    """The persons' latent traits and skills during Langevin sampling, with the traits' velocities and step sizes.

    The arrays are flat and float32. Each row holds W values, where W is the number of persons with padding.
    """

    predictors: np.ndarray  # rows: a constant, the covariates, the factors, and a residual for each attribute
    velocities: np.ndarray  # a row for each factor and residual
    reaches: np.ndarray  # the step sizes, laid out like the velocities
    skills: np.ndarray  # a row for each attribute
    groups: np.ndarray  # int32 (W,)
    attentive: np.ndarray  # (W,) 0 for a person who is now taken to answer at random, and else 1
    weights: np.ndarray  # (W,) the sampling weight times `attentive`
    keys: np.ndarray  # uint32 (W,) from which a person's noise follows
    keep: float  # c, the share of a velocity that outlasts a step


class Unknowns(NamedTuple):
    """The model's parameters. `items`, `coefficients` and `offsets` are views of `values`, in that order."""

    values: np.ndarray
    items: np.ndarray  # (items, 5)
    coefficients: np.ndarray  # (K, 1 + covariates + factors + 1)
    offsets: np.ndarray  # (G, K), or no rows without groups


class Calibration(NamedTuple):
    """The velocities, gradient, step sizes and priors with which Langevin steps move the model's parameters.

    Parameters of one kind form a pool. They share a normal prior, whose mean and variance are drawn too.
    """

    velocities: np.ndarray  # like Unknowns.values
    gradient: np.ndarray  # the log-likelihood's gradient, laid out like Unknowns.values
    item_reaches: np.ndarray  # (items, 5, 5), a matrix since an item's values are correlated
    reaches: np.ndarray  # like Unknowns.values, for those that are not the items'
    pool_of: np.ndarray  # like Unknowns.values; -1 for one that is held fixed
    unit_weights: np.ndarray  # like Unknowns.values; the weighted sum of their squares is the skills' mean variance
    pools: np.ndarray  # (pools, 2) the present mean and variance
    hyperpriors: np.ndarray  # (pools, 6) the fields of `dcm.degrees.priors.Hyperprior`


class Tally(NamedTuple):
    """Running sums of each person's mastery, skills and squared skills over the sampler's steps.

    A step is left out for a person who is then taken to answer at random. Each sum is flat, with a row for each
    attribute.
    """

    thresholds: np.ndarray  # (K,) the skill that counts as mastery. If this is empty, nothing is summed
    blurs: np.ndarray  # (K,) with `doubt`, these soften the thresholds: see `dcm.degrees.standards.mastery_given`
    doubt: float
    masters: np.ndarray
    skills: np.ndarray
    squares: np.ndarray  # the sum of the squared skills


@inlined_step
def _noise(keys: Any, key: Any) -> Any:
    """Return uniform noise of mean 0 and variance 1 for 16 persons, by hashing their own keys with the step's key."""
    x = keys + key
    x = (x ^ (x >> 16)) * 0x21F0AAAD ^ (key >> np.uint64(32))
    x = (x ^ (x >> 15)) * 0x735A2D97
    return fma(convert((x ^ (x >> 15)) >> 9, np.float32), _UNIFORM_WIDTH * 2.0**-23, -_UNIFORM_WIDTH / 2)


@step
def _move_persons(persons: WalkingPersons, coefficients: np.ndarray, on_skills: np.ndarray, key: Any) -> None:
    width, (k, n_terms) = len(persons.weights), coefficients.shape
    n_traits = len(persons.velocities) // width
    n_factors = n_traits - k
    n_known, jolt = n_terms - 1 - n_factors, np.sqrt(1 - persons.keep * persons.keep)
    for trait in range(n_traits):
        own_key, is_factor = mix(key, trait), trait < n_factors
        first, last = (0, k) if is_factor else (trait - n_factors, trait - n_factors + 1)
        term = n_known + min(trait, n_factors)
        for at in range(0, width, LANES):
            force = splat(0.0, np.float32, 16)
            for attribute in range(first, last):
                force = fma(load16(on_skills, attribute * width + at), coefficients[attribute, term], force)
            place = trait * width + at
            value, reach = load16(persons.predictors, n_known * width + place), load16(persons.reaches, place)
            kick = (force * load16(persons.attentive, at) - value) * reach
            kick = select(kick > _HARDEST_KICK, _HARDEST_KICK, select(kick < -_HARDEST_KICK, -_HARDEST_KICK, kick))
            before = load16(persons.velocities, place) + kick
            after = fma(before, persons.keep, _noise(load16(persons.keys, at), own_key) * jolt)
            store(persons.velocities, place, after)
            store(persons.predictors, n_known * width + place, fma((before + after) * 0.5, reach, value))


@step
def _compose_skills(persons: WalkingPersons, unknowns: Unknowns) -> None:
    width, (k, n_terms) = len(persons.weights), unknowns.coefficients.shape
    for attribute in range(k):
        for at in range(0, width, LANES):
            skill = load16(persons.predictors, (n_terms - 1 + attribute) * width + at)
            skill *= unknowns.coefficients[attribute, n_terms - 1]
            for term in range(n_terms - 1):
                skill = fma(
                    load16(persons.predictors, term * width + at), unknowns.coefficients[attribute, term], skill
                )
            store(persons.skills, attribute * width + at, skill)
        if len(unknowns.offsets):
            for person in range(width):
                persons.skills[attribute * width + person] += unknowns.offsets[persons.groups[person], attribute]


@step
def _gradient_of_population(
    persons: WalkingPersons, unknowns: Unknowns, on_skills: np.ndarray, gradient: np.ndarray
) -> None:
    """Fill in the log-likelihood's gradient for the skills' regression coefficients and the groups' offsets.

    It follows by the chain rule from `on_skills`, the gradient for each person's skills.
    """
    width, (k, n_terms) = len(persons.weights), unknowns.coefficients.shape
    first = len(unknowns.items) * N_ITEM_VALUES
    for attribute in range(k):
        for term in range(n_terms):
            row, sums = term + attribute * (term == n_terms - 1), splat(0.0, np.float32, 16)
            for at in range(0, width, LANES):
                weighted = load16(on_skills, attribute * width + at) * load16(persons.weights, at)
                sums = fma(weighted, load16(persons.predictors, row * width + at), sums)
            gradient[first + attribute * n_terms + term] = total(sums)
        if len(unknowns.offsets):
            for person in range(width):
                force = on_skills[attribute * width + person] * persons.weights[person]
                gradient[first + k * n_terms + persons.groups[person] * k + attribute] += force


@inlined_step
def _mean_velocity(velocities: np.ndarray, i: int, kick: float, state: Any) -> Any:
    """Add `kick`, friction and noise to the velocity of parameter i, as one Langevin step does.

    The results are the mean of the velocities before and after the friction and noise, and the random stream's state.
    """
    noise, state = uniform(state)
    before = velocities[i] + min(max(kick, -_HARDEST_KICK), _HARDEST_KICK)
    velocities[i] = _PARAMETERS_KEEP * before + (noise - 0.5) * _UNIFORM_WIDTH * (1 - _PARAMETERS_KEEP**2) ** 0.5
    return (before + velocities[i]) / 2, state


@step
def _move_parameters(values: np.ndarray, moving: Calibration, moves: np.ndarray, state: Any) -> None:
    gradient, reaches, surplus = moving.gradient, moving.item_reaches, -1.0
    for i in range(len(values)):
        surplus += moving.unit_weights[i] * values[i] * values[i]
    for i in range(len(values)):
        gradient[i] -= 2 * UNIT_PRECISION * surplus * moving.unit_weights[i] * values[i]
        if moving.pool_of[i] >= 0:
            gradient[i] -= (values[i] - moving.pools[moving.pool_of[i], 0]) / moving.pools[moving.pool_of[i], 1]
    for item in range(len(reaches)):
        first = item * N_ITEM_VALUES
        for a in range(N_ITEM_VALUES):
            kick = 0.0
            for b in range(N_ITEM_VALUES):
                kick += reaches[item, b, a] * gradient[first + b]
            moves[a], state = _mean_velocity(moving.velocities, first + a, kick, state)
        for b in range(N_ITEM_VALUES):
            for a in range(N_ITEM_VALUES):
                values[first + b] += reaches[item, b, a] * moves[a]
    for i in range(len(reaches) * N_ITEM_VALUES, len(values)):
        velocity, state = _mean_velocity(moving.velocities, i, moving.reaches[i] * gradient[i], state)
        values[i] += moving.reaches[i] * velocity


@step
def _draw_pools(values: np.ndarray, moving: Calibration, moments: np.ndarray, state: Any) -> None:
    """Draw by a Gibbs step the mean and variance of each normal prior that a set of parameters shares.

    The mean is drawn from a normal distribution, and the variance from a scaled inverse chi-squared one.
    """
    for pool in range(len(moments)):
        moments[pool, 0] = moments[pool, 1] = moments[pool, 2] = 0
    for i in range(len(values)):
        pool = moving.pool_of[i]
        if pool >= 0:
            moments[pool, 0] += 1
            moments[pool, 1] += values[i]
            moments[pool, 2] += values[i] * values[i]
    for pool in range(len(moments)):
        count, sums, squares, variance = moments[pool, 0], moments[pool, 1], moments[pool, 2], moving.pools[pool, 1]
        centre, leeway = moving.hyperpriors[pool, 0], moving.hyperpriors[pool, 1] ** 2
        noise, state = normal(state)
        shrunk = leeway / (1 + leeway * count / variance)
        mean = centre + shrunk * (sums - count * centre) / variance + np.sqrt(shrunk) * noise
        mean = min(mean, moving.hyperpriors[pool, 5])
        guess, freedom = moving.hyperpriors[pool, 2], moving.hyperpriors[pool, 3]
        variate, state = gamma((freedom + count) / 2, state)
        moving.pools[pool, 0] = mean
        variance = (freedom * guess * guess + squares - mean * (2 * sums - count * mean)) / (2 * variate)
        moving.pools[pool, 1] = min(variance, moving.hyperpriors[pool, 4] ** 2)


@step
def _measure_forces(
    lists: AnswerLists, persons: WalkingPersons, unknowns: Unknowns, forces: Forces, in_detail: bool
) -> None:
    _compose_skills(persons, unknowns)
    for at in range(0, len(forces.on_skills), LANES):
        store(forces.on_skills, at, splat(0.0, np.float32, 16))
    for at in range(0, len(forces.logliks), LANES):
        store(forces.logliks, at, splat(0.0, np.float32, 16))
    add_forces(lists, unknowns.items, persons.skills, persons.weights, forces, in_detail)


@kernel
def move_all(
    lists: AnswerLists,
    persons: WalkingPersons,
    unknowns: Unknowns,
    moving: Calibration,
    forces: Forces,
    n: int,
    key: Any,
) -> None:
    """Take n Langevin steps that move the persons' skills and the model's parameters together.

    `forces` is left with the gradients, the answers' probabilities and the log-likelihoods at the new state.
    """
    moves, moments = empty(N_ITEM_VALUES, np.float64), empty((len(moving.pools), 3), np.float64)
    for number in range(n):
        own_key = mix(key, number)
        _move_persons(persons, unknowns.coefficients, forces.on_skills, mix(own_key, 1))
        _draw_pools(unknowns.values, moving, moments, mix(own_key, 2))
        _move_parameters(unknowns.values, moving, moves, mix(own_key, 3))
        for i in range(len(moving.gradient)):
            moving.gradient[i] = 0
        _measure_forces(lists, persons, unknowns, forces, number == n - 1)
        _gradient_of_population(persons, unknowns, forces.on_skills, moving.gradient)


@kernel
def move_persons(
    lists: AnswerLists, persons: WalkingPersons, unknowns: Unknowns, forces: Forces, tally: Tally, n: int, key: Any
) -> None:
    """Take n Langevin steps that move the persons' skills, while the model's parameters stay fixed.

    Each step's skills and mastery are added to `tally`. `forces` is left with the gradients, the answers' probabilities
    and the log-likelihoods at the new state.
    """
    width, one = len(persons.weights), splat(1.0, np.float32, 16)
    for number in range(n):
        _move_persons(persons, unknowns.coefficients, forces.on_skills, mix(key, number))
        _measure_forces(lists, persons, unknowns, forces, number == n - 1)
        for attribute in range(len(tally.thresholds)):
            for at in range(0, width, LANES):
                place, attentive = attribute * width + at, load16(persons.attentive, at)
                skill = load16(persons.skills, place)
                lead = skill - tally.thresholds[attribute]
                blurred = one / (exp32(lead * (-1 / tally.blurs[attribute])) + 1.0)
                master = fma(blurred, tally.doubt, select(lead > 0.0, 1 - tally.doubt, 0.0))
                store(tally.masters, place, fma(master, attentive, load16(tally.masters, place)))
                store(tally.skills, place, fma(skill, attentive, load16(tally.skills, place)))
                store(tally.squares, place, fma(skill * skill, attentive, load16(tally.squares, place)))
