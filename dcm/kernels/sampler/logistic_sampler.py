"""Sweep over the persons' traits and profiles, where the attributes follow a chain of logistic regressions.

The model is that of `mstep.logistic`. Let o_k be the odds against attribute k's present value, given its predictors.
Flipping k multiplies the odds of each later attribute l by e^±slope, which gives o′_l, and the prior ratio is

    p(α′) / p(α) = o_k × Π_(l>k) (1 + o_l) / (1 + o′_l)

These odds are kept for a tile, which is a block of 256 persons. So a flip needs no exponential of the prior, and
nothing here has the size 2^K.
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, step, unrolled_kernel
from dcm.kernels.mstep.logistic import Regressions
from dcm.kernels.numeric.keyed_random import mix, uniforms
from dcm.kernels.numeric.simd import convert, fma, load16, select, splat, store, store_where
from dcm.kernels.numeric.vector_math import exp32, log32
from dcm.kernels.predictors import CONSTANT, FIRST_ATTRIBUTE, TRAIT
from dcm.kernels.sampler.flips import TILE, Needs, Persons, flip, likelihood_ratios


@inlined_step
def n_predictors(persons: Persons, model: Regressions) -> int:
    """Count the predictors of the attributes' regressions: the constant, the trait, the attributes and covariates."""
    return FIRST_ATTRIBUTE + len(model.needs) + len(persons.covariates) // len(persons.weights)


@step
def unmet_stride(model: Regressions) -> int:
    """Return the distance between two attributes' rows in the work array `unmet`, which counts lacking prerequisites.

    Without prerequisites it is 0. All attributes then share one row of zeros, which spares the CPU's cache.
    """
    stride = 0
    for k in range(len(model.needs)):
        for earlier in range(k):
            stride |= TILE * model.needs[k, earlier]
    return stride


@step
def load_tile(
    persons: Persons,
    model: Regressions,
    p: np.ndarray,
    tile: int,
    x: np.ndarray,
    odds: np.ndarray,
    unmet: np.ndarray,
    stride: int,
) -> None:
    """Fill the work arrays of the attributes' regressions for one tile, which is a block of 256 persons.

    `x` receives the predictors, `odds` the odds against each attribute's present value, and `unmet` the number of its
    prerequisites that the person lacks, in rows that lie `stride` apart.
    """
    n_attributes = len(model.needs)
    for n in range(0, TILE, 16):
        store(x, CONSTANT * TILE + n, splat(1, np.float32, 16))
        store(x, TRAIT * TILE + n, load16(persons.traits, tile * TILE + n))
    first, length = (FIRST_ATTRIBUTE + n_attributes) * TILE, len(persons.covariates) // len(persons.groups)
    for i in range(0, length, 16):
        store(x, first + i, load16(persons.covariates, tile * length + i))
    for i in range(0, n_attributes * TILE, 16):
        store(
            x,
            FIRST_ATTRIBUTE * TILE + i,
            convert(load16(persons.profiles, tile * n_attributes * TILE + i), np.float32) - 0.5,
        )
    for i in range(0, (n_attributes - 1) * stride + TILE, 16):
        store(unmet, i, splat(0, np.float32, 16))
    for k in range(n_attributes):
        for n in range(0, TILE, 64):
            a = b = c = d = splat(0, np.float32, 16)
            for i in range(np.uint64(model.offsets[k]), np.uint64(model.offsets[k + 1])):
                at, slope = model.predictors[i] * TILE + n, np.float32(p[i])
                a, b = fma(load16(x, at), slope, a), fma(load16(x, at + 16), slope, b)
                c, d = fma(load16(x, at + 32), slope, c), fma(load16(x, at + 48), slope, d)
            store(odds, k * TILE + n, a)
            store(odds, k * TILE + n + 16, b)
            store(odds, k * TILE + n + 32, c)
            store(odds, k * TILE + n + 48, d)
        for n in range(k * TILE, (k + 1) * TILE, 16):
            store(odds, n, exp32(load16(odds, n) * load16(x, FIRST_ATTRIBUTE * TILE + n) * -2.0))
        for earlier in range(k * (stride > 0)):
            for n in range(0, TILE * model.needs[k, earlier], 16):
                store(
                    unmet,
                    k * TILE + n,
                    load16(unmet, k * TILE + n) - load16(x, (FIRST_ATTRIBUTE + earlier) * TILE + n) + 0.5,
                )


@step
def _move_traits(
    model: Regressions,
    p: np.ndarray,
    traits: np.ndarray,
    x: np.ndarray,
    odds: np.ndarray,
    unmet: np.ndarray,
    stride: int,
    moved: np.ndarray,
    key: Any,
) -> None:
    """Move each person's trait by a random-walk Metropolis step, about as wide as the trait's posterior."""
    n_attributes, precision = len(model.needs), 1.0
    for k in range(n_attributes):
        precision += p[model.offsets[k] + 1] ** 2 / 7
    for n in range(0, TILE, 16):
        trait, move = load16(traits, n), (uniforms(key, n) - 0.5) * (7 / np.sqrt(precision))
        log_ratio = move * fma(move, -0.5, trait * -1.0)
        for k in range(n_attributes):
            at = k * TILE + n
            before = load16(odds, at)
            after = before * exp32(move * load16(x, FIRST_ATTRIBUTE * TILE + at) * (-2 * p[model.offsets[k] + 1]))
            store(moved, 16 * k, after)
            log_ratio += select(load16(unmet, k * stride + n) == 0.0, log32((before + 1.0) / (after + 1.0)), 0.0)
        accepted = log32(uniforms(key, TILE + n)) < log_ratio
        store_where(accepted, traits, n, trait + move)
        for k in range(n_attributes):
            store_where(accepted, odds, k * TILE + n, load16(moved, 16 * k))


@inlined_step
def _effect(profiles: np.ndarray, k: int, later: int, n: int, if_equal: float, otherwise: float) -> Any:
    """Choose a factor for each of 16 persons of a tile, by whether their attribute k equals a later attribute."""
    return select(load16(profiles, k * TILE + n) == load16(profiles, later * TILE + n), if_equal, otherwise)


@unrolled_kernel
def sweep(
    persons: Persons,
    needs: Needs,
    tables: np.ndarray,
    first_tile: int,
    last_tile: int,
    key: int,
    mastery: np.ndarray,
    p: np.ndarray,
    model: Regressions,
    links: np.ndarray,
) -> None:
    """Move the trait and propose to flip each attribute once, for every person in some tiles (blocks of 256).

    `p` (G, P) holds the regressions' coefficients. links[k, later] is the index in p of attribute k's slope in the
    regression of a later attribute, or −1 if it has none. Unless `mastery` is empty, it gains each attribute's
    conditional probability of mastery.
    """
    n_attributes = len(model.needs)
    x = empty(n_predictors(persons, model) * TILE, np.float32)
    odds, unmet = empty(n_attributes * TILE, np.float32), empty(n_attributes * TILE, np.float32)
    ratios, moved, flips = empty(TILE, np.float32), empty(16 * n_attributes, np.float32), empty(TILE, np.uint8)
    factors, group, groups = empty((p.shape[1], 2), np.float32), -1, empty(TILE, np.uint16)
    stride = unmet_stride(model)
    for tile in range(first_tile, last_tile):
        tile_key, profiles = mix(key, tile), persons.profiles[tile * n_attributes * TILE :]
        if persons.groups[tile] != group:
            group = persons.groups[tile]
            for i in range(p.shape[1]):
                factors[i, 0] = np.exp(p[group, i])
                factors[i, 1] = 1 / factors[i, 0]
        load_tile(persons, model, p[group], tile, x, odds, unmet, stride)
        if model.offsets[1] > 1 and model.predictors[1] == TRAIT:
            _move_traits(
                model, p[group], persons.traits[tile * TILE :], x, odds, unmet, stride, moved, mix(tile_key, 1)
            )
        for k in range(n_attributes):
            likelihood_ratios(persons, needs, tables, tile, k, ratios, groups)
            own = (FIRST_ATTRIBUTE + k) * TILE
            for n in range(0, TILE, 16):
                store(
                    ratios,
                    n,
                    select(load16(unmet, k * stride + n) == 0.0, load16(ratios, n) * load16(odds, k * TILE + n), 0.0),
                )
            for later in range(k + 1, n_attributes):
                at = later * TILE
                if model.needs[later, k]:
                    for n in range(0, TILE, 16):
                        lacking, inverse = load16(unmet, at + n), load16(odds, at + n) + 1.0
                        opens = fma(load16(x, own + n), 2.0, lacking) == 0.0
                        change = select(lacking == 0.0, inverse, 1.0) / select(opens, inverse, 1.0)
                        stranded = load16(x, FIRST_ATTRIBUTE * TILE + at + n) > 0.0
                        store(ratios, n, select(stranded, 0.0, load16(ratios, n) * change))
                elif links[k, later] >= 0:
                    up, down = factors[links[k, later], 0], factors[links[k, later], 1]
                    for n in range(0, TILE, 16):
                        before = select(load16(unmet, later * stride + n) == 0.0, load16(odds, at + n), 0.0)
                        change = (before + 1.0) / fma(before, _effect(profiles, k, later, n, up, down), 1.0)
                        store(ratios, n, load16(ratios, n) * change)
            flip(persons, needs, tile, k, ratios, tile_key, flips, mastery)
            for later in range(k + 1, n_attributes):
                at = later * TILE
                if model.needs[later, k]:
                    for n in range(0, TILE, 16):
                        lacking = fma(load16(x, own + n), 2.0, load16(unmet, at + n))
                        store_where(load16(flips, n) != 0, unmet, at + n, lacking)
                elif links[k, later] >= 0:
                    up, down = factors[links[k, later], 0], factors[links[k, later], 1]
                    for n in range(0, TILE, 16):
                        after = load16(odds, at + n) * _effect(profiles, k, later, n, down, up)  # k has flipped
                        store_where(load16(flips, n) != 0, odds, at + n, after)
