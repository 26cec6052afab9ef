"""Short vectors as numba values, so that the hot loops say how they vectorise.

A vector supports arithmetic, bit operations and comparisons, with another vector or a scalar on the right.
LLVM maps it to whatever registers the CPU has. Indices are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE_REGISTERS = "+avx512f" in _FEATURES
_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), _INT32(0))
    return _pick(builder, first, [0] * wanted.lanes)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes)))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def fused_multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{a.type.count}{a.type.element.intrinsic_name}", a.type, a, b, c)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """A pointer to the vector that starts at a flat index of a contiguous array."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(context.get_value_type(kind.dtype), lanes).as_pointer())


def _define(functions: tuple[Any, ...], emit: Callable[..., Any], compares: bool = False) -> None:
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
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, values[0], values[1], vector.lanes), align=1)

    return (types.none(array, types.intp, vector), lower) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """A vector with the same value in every lane."""
    vector = Vector(dtype.dtype, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], value, vector)

    return vector(value, dtype, lanes), lower


def _with_scalars(emit: Callable[..., Any], result: Vector, first: int = 0) -> Callable[..., Any]:
    """Lower an operation whose arguments from `first` on may be scalars."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = list(zip(values, signature.args, strict=True))[first:]
        return emit(builder, *values[:first], *(_as_vector(context, builder, *pair, result) for pair in given))

    return lower


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return a(a, b, c), _with_scalars(fused_multiply_add, a)


@intrinsic
def select(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """a where the mask holds, else b. With two scalars the result is float32."""
    result = next((kind for kind in (a, b) if isinstance(kind, Vector)), Vector(types.float32, mask.lanes))
    return result(mask, a, b), _with_scalars(lambda builder, *values: builder.select(*values), result, first=1)


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same values in another type: between floats, between unsigned integers, or from an integer below 2^31."""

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
    """The same bits as another type of the same width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), lower


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes of a float vector, by halving."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            rest = builder.fadd(_pick(builder, rest, range(lanes)), _pick(builder, rest, range(lanes, 2 * lanes)))
        return builder.extract_element(rest, _INT32(0))

    return vector.dtype(vector), lower


@intrinsic
def count(typing: Any, mask: Any) -> Any:
    """How many lanes of a mask hold."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.lanes))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(mask), lower


def _gather(context: Any, builder: Any, kind: Any, array: Any, start: Any, indices: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    result = ir.Constant(ir.VectorType(context.get_value_type(kind.dtype), indices.type.count), None)
    # Through memory: reloading an index is cheaper than extracting it, and scalar loads beat gather instructions.
    spilled = cgutils.alloca_once(builder, indices.type)
    builder.store(indices, spilled)
    for lane in range(indices.type.count):
        slot = builder.gep(builder.bitcast(spilled, _INT32.as_pointer()), [_INT32(lane)])
        index = builder.zext(builder.load_atomic(slot, "monotonic", 4), ir.IntType(64))
        result = builder.insert_element(result, builder.load(builder.gep(first, [index])), _INT32(lane))
    return result


@intrinsic
def gather(typing: Any, array: Any, start: Any, indices: Any) -> Any:
    """array[start + indices], for uint32 indices."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _gather(context, builder, array, *values)

    return Vector(array.dtype, indices.lanes)(array, types.intp, indices), lower


@intrinsic
def lookup(typing: Any, table: Any, start: Any, indices: Any) -> Any:
    """`gather` for 16 indices below 32 in a float32 table, by permuting registers where the CPU can."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, first, wanted = values

        def part(offset: int, lanes: int) -> Any:
            return builder.load(
                address(context, builder, table, array, builder.add(first, first.type(offset)), lanes), align=1
            )

        def choose(bit: int, half: Any, low: Any, high: Any) -> Any:
            masked = builder.and_(half, ir.Constant(half.type, [bit] * 8))
            return builder.select(builder.icmp_unsigned("==", masked, ir.Constant(half.type, None)), low, high)

        if WIDE_REGISTERS:
            low = part(0, 16)
            return call_llvm(builder, "x86.avx512.vpermi2var.ps.512", low.type, low, wanted, part(16, 16))
        if "+avx2" not in _FEATURES:
            return _gather(context, builder, table, *values)
        parts, halves = [part(offset, 8) for offset in range(0, 32, 8)], []
        for half in (_pick(builder, wanted, range(8)), _pick(builder, wanted, range(8, 16))):
            a, b, c, d = (call_llvm(builder, "x86.avx2.permps", entries.type, entries, half) for entries in parts)
            halves.append(choose(16, half, choose(8, half, a, b), choose(8, half, c, d)))
        return builder.shuffle_vector(*halves, ir.Constant(wanted.type, list(range(16))))

    return Vector(types.float32, 16)(table, types.intp, indices), lower
