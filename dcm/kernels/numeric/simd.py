"""Make short vectors values in numba, so that the hot loops say themselves how they are vectorised.

A vector holds 8, 16 or 32 numbers, called its lanes. `load8(array, i)` reads 8 elements from flat index i of a
contiguous array, and `store` writes a vector back. Arithmetic, bit operations and comparisons work lane by lane, with
another vector or a scalar on the right. LLVM maps a vector to whatever registers the CPU has. Indices are checked only
under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from dcm.kernels.jit.decorators import array_field
from dcm.kernels.jit.instructions import call_c, check_span
from dcm.kernels.jit.settings import CHECKS_BOUNDS, CPU_FEATURES

WIDE_REGISTERS = "+avx512f" in CPU_FEATURES
INT32 = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # numba's annotations would make callers pass the typing context


class Vector(types.Type):
    """The numba type of a vector that has `lanes` numbers of type `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """Emit the code that copies a scalar into every element of a SIMD vector. A vector is returned as it is."""
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), INT32(0))
    return pick(builder, first, [0] * wanted.lanes)


def pick(builder: Any, vector: Any, lanes: Any) -> Any:
    """Emit the code that makes a new SIMD vector from the elements of another at the positions `lanes`."""
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes)))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    return call_c(builder, f"llvm.{name}", result, *arguments)


def fused_multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{a.type.count}{a.type.element.intrinsic_name}", a.type, a, b, c)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """Emit a pointer to the vector that starts at a flat index of a contiguous array."""
    if CHECKS_BOUNDS:
        check_span(context, builder, index, lanes, array_field(context, builder, kind, array, "nitems"))
    first = builder.gep(array_field(context, builder, kind, array, "data"), [index])
    return builder.bitcast(first, ir.VectorType(context.get_value_type(kind.dtype), lanes).as_pointer())


def _define(functions: tuple[Any, ...], emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach numba an operator on vectors, whose instruction `emit` writes."""

    def typer(context: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            if isinstance(a, Vector) and (a == b or isinstance(b, types.Number)):
                return Vector(types.boolean, a.lanes) if compares else a
            return None

        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, other = signature.args
        right = _as_vector(context, builder, values[1], other, vector)
        return emit(builder, isinstance(vector.dtype, types.Float), values[0], right)

    for function in functions:
        type_callable(function)(typer)
        lower_builtin(function, Vector, types.Any)(lower)


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: getattr(builder, on_floats if floats else on_integers)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_unsigned)(symbol, a, b)


_define((operator.add, operator.iadd), _instruction("fadd", "add"))
_define((operator.sub, operator.isub), _instruction("fsub", "sub"))
_define((operator.mul, operator.imul), _instruction("fmul", "mul"))
_define((operator.truediv,), _instruction("fdiv", "udiv"))
_define((operator.and_, operator.iand), _instruction("", "and_"))
_define((operator.or_, operator.ior), _instruction("", "or_"))
_define((operator.xor, operator.ixor), _instruction("", "xor"))
_define((operator.lshift,), _instruction("", "shl"))
_define((operator.rshift,), _instruction("", "lshr"))
for _function, _symbol in ((operator.lt, "<"), (operator.gt, ">"), (operator.eq, "=="), (operator.ne, "!=")):
    _define((_function,), _comparison(_symbol), compares=True)


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(address(context, builder, array, values[0], values[1], lanes), align=1)

        return Vector(array.dtype, lanes)(array, types.intp), lower

    return load


load8, load16, load32 = _loader(8), _loader(16), _loader(32)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a contiguous array of the same type, from a flat index on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, values[0], values[1], vector.lanes), align=1)

    return (types.none(array, types.intp, vector), lower) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask the CPU to fetch the element at a flat index into its second cache. The index may lie outside the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = builder.gep(array_field(context, builder, array, values[0], "data"), [values[1]])
        place = builder.bitcast(place, ir.IntType(8).as_pointer())
        call_llvm(builder, "prefetch.p0", ir.VoidType(), place, INT32(0), INT32(2), INT32(1))

    return types.none(array, types.intp), lower


@intrinsic
def store_where(typing: Any, mask: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write into an array those elements of a float32 SIMD vector for which the mask holds.

    The array's other elements are written back unchanged. An arithmetic fence keeps LLVM from turning this into a
    masked store, which is slow on AMD's CPUs.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = address(context, builder, array, values[1], values[2], vector.lanes)
        blended = builder.select(values[0], values[3], builder.load(place, align=1))
        builder.store(call_llvm(builder, f"arithmetic.fence.v{vector.lanes}f32", blended.type, blended), place, align=1)

    return (
        (types.none(mask, array, types.intp, vector), lower) if array.dtype == vector.dtype == types.float32 else None
    )


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """Return a SIMD vector of `lanes` elements that all have this value."""
    vector = Vector(dtype.dtype, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], value, vector)

    return vector(value, dtype, lanes), lower


def _with_scalars(emit: Callable[..., Any], result: Vector, first: int = 0) -> Callable[..., Any]:
    """Return a code generator for the vector operation `emit` that also takes scalars as arguments.

    Each scalar from argument number `first` on is copied into all elements of a vector.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = list(zip(values, signature.args, strict=True))[first:]
        return emit(builder, *values[:first], *(_as_vector(context, builder, *pair, result) for pair in given))

    return lower


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, in one fused instruction where the CPU has one."""
    return a(a, b, c), _with_scalars(fused_multiply_add, a)


@intrinsic
def select(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return a SIMD vector with `a` where the mask holds, and `b` elsewhere. Two scalars give a float32 vector."""
    result = next((kind for kind in (a, b) if isinstance(kind, Vector)), Vector(types.float32, mask.lanes))
    return result(mask, a, b), _with_scalars(lambda builder, *values: builder.select(*values), result, first=1)


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert a SIMD vector between float types, between unsigned types, or from integers below 2^31 to floats."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wider = dtype.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
        if isinstance(vector.dtype, types.Float):
            name = "fpext" if wider else "fptrunc"
        else:
            name = "sitofp" if isinstance(dtype.dtype, types.Float) else "zext" if wider else "trunc"
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), lower


@intrinsic
def view(typing: Any, vector: Any, dtype: Any) -> Any:
    """Read the bits of each element of a SIMD vector as another type of the same width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), lower


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Return the sum of a SIMD vector's elements, found by adding its two halves again and again."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, lanes = values[0], vector.lanes
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        while lanes := lanes // 2:
            rest = add(pick(builder, rest, range(lanes)), pick(builder, rest, range(lanes, 2 * lanes)))
        return builder.extract_element(rest, INT32(0))

    return vector.dtype(vector), lower


@intrinsic
def to_bits(typing: Any, mask: Any) -> Any:
    """Return a SIMD vector of 32 truth values as the bits of one uint32."""
    return types.uint32(mask), lambda context, builder, signature, values: builder.bitcast(values[0], INT32)


@intrinsic
def count_bits(typing: Any, vector: Any) -> Any:
    """Return the number of set bits in each element of a SIMD vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, f"ctpop.v{vector.lanes}i{vector.dtype.bitwidth}", values[0].type, values[0])

    return vector(vector), lower
