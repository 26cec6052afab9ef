"""Sample under a saturated attribute distribution, in which every class has a probability of its own.

    ratio for flipping an attribute from α to α′ = π(α′) L(α′) / (π(α) L(α))
    π | profiles ~ Dirichlet(1 + n_c),    drawn as  π_c ∝ Gamma(1 + n_c)

A Gamma(1 + n) variate is a sum of 1 + n exponential ones. So each person adds one exponential variate to the mass of
their class, in place of a count, and no gamma variates are needed. Under weights this is a weighted Bayesian bootstrap.
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import empty, inlined_step, kernel, unrolled_kernel
from dcm.kernels.numeric.keyed_random import mix, uniforms
from dcm.kernels.numeric.lookups import gather, lookup
from dcm.kernels.numeric.simd import convert, load16, select, splat, store, store_where, total
from dcm.kernels.numeric.vector_math import log32
from dcm.kernels.sampler.flips import TILE, Needs, Persons, flip, likelihood_ratios


@inlined_step
def _probabilities(pi: np.ndarray, group: int, classes: Any) -> Any:
    """Return as a vector the probabilities that 16 given classes have in one group of persons."""
    if pi.shape[1] == 16:
        return lookup(load16(pi, 16 * group), classes)
    return gather(pi, group * pi.shape[1], classes)


@inlined_step
def _classes(persons: Persons, n_attributes: int, tile: int, n: int) -> Any:
    """Return the present class numbers of 16 persons, from the n-th on in a tile, which is a block of 256 persons."""
    bits = splat(0, np.uint32, 16)
    for k in range(n_attributes):
        bits |= convert(load16(persons.profiles, (tile * n_attributes + k) * TILE + n), np.uint32) << k
    return bits


@kernel
def count_classes(persons: Persons, n_attributes: int, first_tile: int, last_tile: int, counts: np.ndarray) -> None:
    """Add each person's weight to `counts` (G, C), at the person's group and present class.

    Only the tiles (blocks of 256 persons) from `first_tile` to `last_tile` − 1 are counted.
    """
    classes = empty(TILE, np.uint32)
    for tile in range(first_tile, last_tile):
        own, weights = counts[persons.groups[tile]], persons.weights[tile * TILE :]
        for n in range(0, TILE, 16):
            store(classes, n, _classes(persons, n_attributes, tile, n))
        for n in range(TILE):
            own[classes[n]] += weights[n]


@unrolled_kernel
def sweep(
    persons: Persons,
    needs: Needs,
    tables: np.ndarray,
    first_tile: int,
    last_tile: int,
    key: int,
    mastery: np.ndarray,
    pi: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Propose to flip each attribute once, for every person in a range of tiles (blocks of 256 persons).

    Unless `masses` is empty, each person then adds a weighted exponential variate to their class in it, for the
    Dirichlet draw of `pi`. Both have the shape (G, C), padded to 16 columns at least. Unless `mastery` is empty, it
    gains each attribute's conditional probability of mastery.
    """
    n_attributes = len(needs.first) - 1
    ratios, current, proposed = empty(TILE, np.float32), empty(TILE, np.float32), empty(TILE, np.float32)
    classes, flips, groups = empty(TILE, np.uint32), empty(TILE, np.uint8), empty(TILE, np.uint16)
    for tile in range(first_tile, last_tile):
        tile_key, group = mix(key, tile), persons.groups[tile]
        for n in range(0, TILE, 16):
            bits = _classes(persons, n_attributes, tile, n)
            store(classes, n, bits)
            store(current, n, _probabilities(pi, group, bits))
        for k in range(n_attributes):
            likelihood_ratios(persons, needs, tables, tile, k, ratios, groups)
            for n in range(0, TILE, 16):
                other = _probabilities(pi, group, load16(classes, n) ^ (1 << k))
                store(proposed, n, other)
                store(ratios, n, load16(ratios, n) * (other / load16(current, n)))
            flip(persons, needs, tile, k, ratios, tile_key, flips, mastery)
            for n in range(0, TILE, 16):
                flipped = convert(load16(flips, n), np.uint32)
                store(classes, n, load16(classes, n) ^ flipped << k)
                store_where(flipped != 0, current, n, load16(proposed, n))
        if len(masses):
            for n in range(0, TILE, 16):
                store(
                    ratios,
                    n,
                    log32(uniforms(tile_key, n_attributes * TILE + n)) * load16(persons.weights, tile * TILE + n),
                )
            for n in range(TILE):
                masses[group, classes[n]] -= ratios[n]


@unrolled_kernel
def draw_classes(masses: np.ndarray, permitted: np.ndarray, out: np.ndarray, key: int) -> None:
    """Draw class probabilities into `out` (G, C), from Dirichlet(1 + class sizes) over the permitted classes.

    `masses` (pieces of the sample, G, C) stands for the sizes: it holds the sum of one exponential variate for each
    member of a class. It is cleared.
    """
    n_shards, n_groups, size = masses.shape
    for g in range(n_groups):
        group_key, summed, gammas = mix(key, g), splat(0, np.float64, 16), masses[0, g]
        for c in range(0, size, 16):
            gamma = convert(select(load16(permitted, c) != 0, log32(uniforms(group_key, c)) * -1.0, 0.0), np.float64)
            for shard in range(n_shards):
                gamma += load16(masses, (shard * n_groups + g) * size + c)
                store(masses, (shard * n_groups + g) * size + c, splat(0, np.float64, 16))
            store(gammas, c, gamma)
            summed += gamma
        scale = 1 / total(summed)
        for c in range(out.shape[1]):
            out[g, c], gammas[c] = gammas[c] * scale, 0.0
