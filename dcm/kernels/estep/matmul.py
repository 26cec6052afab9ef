"""Compute eight matrix products at once, one in each lane of a vector.

out[i, j, lane] = Σ_d left[i, d, lane] right[d, j, lane]
"""

from typing import Any

from llvmlite import ir
from numba import types

from dcm.kernels.jit.decorators import step
from dcm.kernels.jit.loops import counting_loop, running_value
from dcm.kernels.numeric.simd import WIDE_REGISTERS, address, fused_multiply_add, intrinsic

# A tile has so many rows, columns and lanes.
_ROWS, _COLUMNS, _LANES = (4, 4, 8) if WIDE_REGISTERS else (2, 4, 4)


@intrinsic
def _multiply_tile(typing: Any, memory: Any, out: Any, left: Any, right: Any, depth: Any, add: Any) -> Any:
    """Compute one small block of the matrix product left @ right, whose running sums all fit in registers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        index = ir.IntType(64)
        matrices = [[builder.extract_value(matrix, part) for part in range(3)] for matrix in values[1:4]]

        def cell(matrix: int, row: Any, column: Any) -> Any:
            start, down, across = matrices[matrix]
            flat = builder.add(start, builder.add(builder.mul(row, down), builder.mul(column, across)))
            return address(context, builder, memory, values[0], flat, _LANES)

        zero = ir.Constant(ir.VectorType(ir.DoubleType(), _LANES), None)
        sums = {(i, j): running_value(builder, zero) for i in range(_ROWS) for j in range(_COLUMNS)}
        with builder.if_then(values[5]):
            for (i, j), running in sums.items():
                builder.store(builder.load(cell(0, index(i), index(j)), align=8), running)
        with counting_loop(builder, values[4]) as loop:
            rows = [builder.load(cell(1, index(i), loop.index), align=8) for i in range(_ROWS)]
            columns = [builder.load(cell(2, loop.index, index(j)), align=8) for j in range(_COLUMNS)]
            for (i, j), running in sums.items():
                builder.store(fused_multiply_add(builder, rows[i], columns[j], builder.load(running)), running)
        for (i, j), running in sums.items():
            builder.store(builder.load(running), cell(0, index(i), index(j)), align=8)

    return types.none(memory, out, left, right, types.intp, types.boolean), lower


@step
def multiply(memory: Any, out: Any, left: Any, right: Any, rows: int, columns: int, depth: int, add: bool) -> None:
    """Write left @ right into `out`, or add it to `out` if `add` is true.

    Each matrix is a tuple of its start, its row stride and its column stride in `memory`. The numbers of `rows` and of
    `columns` must be multiples of 4.
    """
    for j in range(0, columns, _COLUMNS):  # these stay in the first-level cache, as `left` goes by
        for i in range(0, rows, _ROWS):
            for lane in range(0, 8, _LANES):
                _multiply_tile(
                    memory,
                    (out[0] + i * out[1] + j * out[2] + lane, out[1], out[2]),
                    (left[0] + i * left[1] + lane, left[1], left[2]),
                    (right[0] + j * right[2] + lane, right[1], right[2]),
                    depth,
                    add,
                )
