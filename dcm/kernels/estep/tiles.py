"""Combine table rows with a tile, which is 1, 2 or 4 vectors of a person's likelihoods that are held in registers.

A tile has a vector for every combination of up to two attributes, and a table row only for those of the attributes in
its scope, which is given as bits. Registers cannot be indexed, so each scope gets its own code, and a jump chooses it.

A CPU with wide registers can hold a long tile of 8 or 16 vectors. Its sums are made as short tiles would make them one
after another, so that all CPUs give the same results.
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
    """Emit the code that splits a tile, which is one long SIMD vector of likelihoods, into vectors of 8."""
    return [pick(builder, tile, range(start, start + 8)) for start in range(0, tile.type.count, 8)]


def _joined(builder: Any, vectors: list[Any]) -> Any:
    """Emit the code that joins SIMD vectors end to end into one long vector, which is called a tile."""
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
    """Emit the sum of the SIMD vector `start` and those of `vectors` whose indices are `chosen`.

    They are summed in sets of four, so that the rounding is the same whether a CPU holds four at once or more.
    """
    for _, own in groupby(chosen, lambda i: i // MOST_VECTORS):
        start = builder.fadd(start, _summed(builder, [vectors[i] for i in own]))
    return start


def _each_scope(builder: Any, scope: Any, n_vectors: int) -> Iterator[list[list[int]]]:
    """Emit a switch with a case for each set of attributes that a table row may cover within a tile of `n_vectors`.

    At run time, the low bits of `scope` say which set it is. This yields once for each case, while the caller emits its
    code. What is yielded lists, for each vector of the table row, the tile's vectors that belong to it.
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
    """Return a function that emits a pointer to the i-th vector of 8 in a row of the likelihood tables.

    The first two of the intrinsic's `values` are the memory and the row's start in it.
    """
    memory, start = values[:2]
    return lambda i: address(context, builder, signature.args[0], memory, builder.add(start, start.type(8 * i)), 8)


@intrinsic
def times_row(typing: Any, memory: Any, start: Any, scope: Any, tile: Any) -> Any:
    """Return a tile (a few SIMD vectors of likelihoods) multiplied by the table row that begins at memory[start].

    The bits of `scope` say on which of the tile's attributes the row depends.
    """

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
    """Add a tile (a few SIMD vectors of posteriors) to the table row that begins at memory[start].

    The bits of `scope` say on which of the tile's attributes the row depends. The others are summed out.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row, vectors = _row(context, builder, signature, values), _vectors(builder, values[3])
        for members in _each_scope(builder, values[2], len(vectors)):
            for column, own in enumerate(members):
                builder.store(_plus(builder, builder.load(row(column), align=8), vectors, own), row(column), align=8)

    return types.none(memory, types.intp, types.intp, tile), lower


@intrinsic
def load_like(typing: Any, memory: Any, start: Any, tile: Any) -> Any:
    """Load from memory[start] a SIMD vector with as many elements as `tile` has."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, memory, values[0], values[1], tile.lanes), align=8)

    return tile(memory, types.intp, tile), lower


@intrinsic
def plus_vectors(typing: Any, start: Any, tile: Any) -> Any:
    """Return the vector `start` plus all the vectors of 8 that make up the long vector `tile`, the last ones first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = _vectors(builder, values[1])
        return _plus(builder, values[0], vectors, reversed(range(len(vectors))))

    return start(start, tile), lower


@intrinsic
def count_vectors(typing: Any, tile: Any) -> Any:
    """Return how many vectors of 8 make up the long vector `tile`. The compiler knows this as a constant."""
    return types.intp(tile), lambda context, *_: context.get_constant(types.intp, tile.lanes // 8)


@inlined_step
def in_tiles(work: Any, plan: Any, memory: np.ndarray, rows: np.ndarray, job: Any, width: int) -> None:
    """Call `work`, a pass of the E-step over `width` vectors of 8 for each person, on up to four vectors at a time.

    Its last argument is a tile, which is one long vector, of ones. The tile's type tells the compiler that length.
    """
    if width == 1:
        work(plan, memory, rows, job, 1, splat(1, np.float64, 8))
    elif width == 2:
        work(plan, memory, rows, job, 2, splat(1, np.float64, 16))
    elif width == 4:
        work(plan, memory, rows, job, 4, splat(1, np.float64, 32))
    else:
        work(plan, memory, rows, job, width, splat(1, np.float64, 32))


@inlined_step
def in_long_tiles(work: Any, plan: Any, memory: np.ndarray, rows: np.ndarray, job: Any, width: int) -> None:
    """Call a pass of the E-step as `in_tiles` does, but on eight vectors at a time if `width` and the CPU allow."""
    if WIDE_REGISTERS and width > MOST_VECTORS:
        work(plan, memory, rows, job, width, splat(1, np.float64, 64))
    else:
        in_tiles(work, plan, memory, rows, job, width)
