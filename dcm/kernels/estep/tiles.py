"""Combine table rows with a tile, which is 1, 2 or 4 vectors of a person's likelihoods that are held in registers.

A tile has a vector for every combination of up to two attributes, and a table row only for those of the attributes in
its scope, which is given as bits. Registers cannot be indexed, so each scope gets its own code, and a jump chooses it.

A CPU with wide registers can hold a double tile of 8 vectors. Its sums are made as two tiles would make them one after
the other, so that all CPUs give the same results.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from dcm.kernels.jit.decorators import inlined_step
from dcm.kernels.jit.loops import running_value
from dcm.kernels.numeric.simd import WIDE_REGISTERS, address, intrinsic, pick, splat

MOST_VECTORS = 4


def _vectors(builder: Any, tile: Any) -> list[Any]:
    """Emit the code that takes a tile apart into vectors of 8."""
    return [pick(builder, tile, range(start, start + 8)) for start in range(0, tile.type.count, 8)]


def _joined(builder: Any, vectors: list[Any]) -> Any:
    """Emit the code that makes a tile of these vectors."""
    if len(vectors) == 1:
        return vectors[0]
    low, high = _joined(builder, vectors[: len(vectors) // 2]), _joined(builder, vectors[len(vectors) // 2 :])
    lanes = 2 * low.type.count
    return builder.shuffle_vector(low, high, ir.Constant(ir.VectorType(ir.IntType(32), lanes), list(range(lanes))))


def _summed(builder: Any, vectors: list[Any]) -> Any:
    """Emit the sum of some vectors, in pairs, so that the additions need not wait for each other."""
    half = len(vectors) // 2
    return builder.fadd(_summed(builder, vectors[:half]), _summed(builder, vectors[half:])) if half else vectors[0]


def _plus(builder: Any, start: Any, vectors: list[Any], chosen: Iterable[int]) -> Any:
    """Emit the sum of `start` and the chosen vectors. Each half of a double tile is added by itself."""
    for _, own in groupby(chosen, lambda i: i // MOST_VECTORS):
        start = builder.fadd(start, _summed(builder, [vectors[i] for i in own]))
    return start


def _each_scope(builder: Any, scope: Any, n_vectors: int) -> Iterator[list[list[int]]]:
    """Emit a jump by the bits of `scope` that lie within a tile, and yield once for each case while it is written.

    What is yielded lists, for each vector of the table row, the tile's vectors that belong to it.
    """
    cases = [builder.append_basic_block() for _ in range(n_vectors)]
    jump, after = builder.switch(builder.and_(scope, scope.type(n_vectors - 1)), cases[0]), builder.append_basic_block()
    for bits, case in enumerate(cases):
        jump.add_case(scope.type(bits), case)
        builder.position_at_end(case)
        yield [[i for i in range(n_vectors) if i & bits == kept] for kept in range(n_vectors) if kept & bits == kept]
        builder.branch(after)
    builder.position_at_end(after)


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Callable[[int], Any]:
    """Return a function that emits a pointer to a vector of the row which the first two arguments locate."""
    memory, start = values[:2]
    return lambda i: address(context, builder, signature.args[0], memory, builder.add(start, start.type(8 * i)), 8)


@intrinsic
def times_row(typing: Any, memory: Any, start: Any, scope: Any, tile: Any) -> Any:
    """Return a tile multiplied by the table row that begins at memory[start]."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row, vectors = _row(context, builder, signature, values), _vectors(builder, values[3])
        products = [running_value(builder, vector) for vector in vectors]
        for members in _each_scope(builder, values[2], len(vectors)):
            for column, own in enumerate(members):
                factor = builder.load(row(column), align=8)
                for i in own:
                    builder.store(builder.fmul(vectors[i], factor), products[i])
        return _joined(builder, [builder.load(product) for product in products])

    return tile(memory, types.intp, types.intp, tile), lower


@intrinsic
def add_to_row(typing: Any, memory: Any, start: Any, scope: Any, tile: Any) -> Any:
    """Add a tile to the table row that begins at memory[start], summed over the attributes outside the scope."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row, vectors = _row(context, builder, signature, values), _vectors(builder, values[3])
        for members in _each_scope(builder, values[2], len(vectors)):
            for column, own in enumerate(members):
                builder.store(_plus(builder, builder.load(row(column), align=8), vectors, own), row(column), align=8)

    return types.none(memory, types.intp, types.intp, tile), lower


@intrinsic
def load_like(typing: Any, memory: Any, start: Any, tile: Any) -> Any:
    """Return the tile that begins at memory[start], and is as long as the given one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, memory, values[0], values[1], tile.lanes), align=8)

    return tile(memory, types.intp, tile), lower


@intrinsic
def plus_vectors(typing: Any, start: Any, tile: Any) -> Any:
    """Return the vector `start` plus all vectors of a tile, of which a double one gives its upper half first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _vectors(builder, values[1])
        return _plus(builder, values[0], vectors, reversed(range(len(vectors))))

    return start(start, tile), lower


@intrinsic
def count_vectors(typing: Any, tile: Any) -> Any:
    """Return the number of vectors in a tile, which the compiler knows."""
    return types.intp(tile), lambda context, *_: context.get_constant(types.intp, tile.lanes // 8)


@inlined_step
def in_tiles(work: Any, plan: Any, memory: np.ndarray, rows: np.ndarray, job: Any, width: int) -> None:
    """Call a pass over `width` vectors for each person, with a tile of ones that is as long as this width allows."""
    if width == 1:
        work(plan, memory, rows, job, 1, splat(1, np.float64, 8))
    elif width == 2:
        work(plan, memory, rows, job, 2, splat(1, np.float64, 16))
    elif width == 4:
        work(plan, memory, rows, job, 4, splat(1, np.float64, 32))
    else:
        work(plan, memory, rows, job, width, splat(1, np.float64, 32))


@inlined_step
def in_double_tiles(work: Any, plan: Any, memory: np.ndarray, rows: np.ndarray, job: Any, width: int) -> None:
    """Call a pass as `in_tiles` does, but with a double tile where the width and the CPU allow one."""
    if WIDE_REGISTERS and width > MOST_VECTORS:
        work(plan, memory, rows, job, width, splat(1, np.float64, 64))
    else:
        in_tiles(work, plan, memory, rows, job, width)
