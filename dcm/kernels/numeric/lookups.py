"""Fill a vector's lanes from a table, by whichever instructions the CPU has. All of them give the same values."""

from typing import Any

from llvmlite import ir
from numba import types

from dcm.kernels.jit.decorators import array_field
from dcm.kernels.jit.instructions import check_span
from dcm.kernels.jit.settings import CHECKS_BOUNDS, CPU_FEATURES
from dcm.kernels.numeric.simd import INT32, WIDE_REGISTERS, Vector, call_llvm, intrinsic, pick

_HAS_AVX2 = "+avx2" in CPU_FEATURES
_OCTETS = ir.VectorType(ir.IntType(8), 32)


@intrinsic
def gather(typing: Any, array: Any, start: Any, indices: Any) -> Any:
    """Return the vector array[start + indices], for a vector of uint32 indices below 2^31."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(array_field(context, builder, array, values[0], "data"), [values[1]])
        result = ir.Constant(context.get_value_type(signature.return_type), None)
        if WIDE_REGISTERS and not CHECKS_BOUNDS and signature.return_type == Vector(types.float32, 16):
            every = ir.Constant(ir.VectorType(ir.IntType(1), 16), [1] * 16)
            base = builder.bitcast(first, ir.IntType(8).as_pointer())
            name = "x86.avx512.mask.gather.dps.512"
            return call_llvm(builder, name, result.type, result, base, values[2], every, INT32(4))
        for lane in map(INT32, range(indices.lanes)):
            index = builder.zext(builder.extract_element(values[2], lane), ir.IntType(64))
            if CHECKS_BOUNDS:
                size = array_field(context, builder, array, values[0], "nitems")
                check_span(context, builder, builder.add(values[1], index), 1, size)
            result = builder.insert_element(result, builder.load(builder.gep(first, [index])), lane)
        return result

    return Vector(array.dtype, indices.lanes)(array, types.intp, indices), lower


@intrinsic
def lookup(typing: Any, table: Any, indices: Any) -> Any:
    """Return table[indices % 16], where the table is a vector of 16 float32 and the indices are 16 uint32."""
    return table(table, indices), lambda context, builder, signature, values: _permuted(builder, *values)


@intrinsic
def lookup_or_zero(typing: Any, table: Any, indices: Any) -> Any:
    """Return table[indices] for a vector of 16 float32 and 32 uint16 indices below 2^15, with 0 past its end."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries, halves = values[0], [pick(builder, values[1], range(first, first + 16)) for first in (0, 16)]
        if _HAS_AVX2 and not WIDE_REGISTERS:
            return _by_bytes(builder, entries, halves)
        found = []
        for half in (builder.zext(half, ir.VectorType(INT32, 16)) for half in halves):
            inside = builder.icmp_unsigned("<", half, half.type([16] * 16))
            found.append(builder.select(inside, _permuted(builder, entries, half), entries.type(None)))
        return _shuffled(builder, found, range(32))

    return Vector(table.dtype, 32)(table, indices), lower


def _shuffled(builder: Any, pair: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(*pair, ir.VectorType(INT32, len(lanes))(list(lanes)))


def _permuted(builder: Any, entries: Any, wanted: Any) -> Any:
    if WIDE_REGISTERS:
        return call_llvm(builder, "x86.avx512.permvar.sf.512", entries.type, entries, wanted)
    if _HAS_AVX2:
        halves = []
        for lanes in (range(8), range(8, 16)):
            half = pick(builder, wanted, lanes)
            low, high = (pick(builder, entries, part) for part in (range(8), range(8, 16)))
            low, high = (call_llvm(builder, "x86.avx2.permps", part.type, part, half) for part in (low, high))
            upper = builder.and_(half, ir.Constant(half.type, [8] * 8))
            halves.append(builder.select(builder.icmp_unsigned("==", upper, half.type(None)), low, high))
        return _shuffled(builder, halves, range(16))
    result = entries
    for lane in map(INT32, range(16)):
        index = builder.and_(builder.extract_element(wanted, lane), INT32(15))
        result = builder.insert_element(result, builder.extract_element(entries, index), lane)
    return result


def _by_bytes(builder: Any, entries: Any, halves: list[Any]) -> Any:
    """Emit a lookup of 32 floats in a table of 16, one byte of each at a time, since AVX2 looks up 32 bytes at once.

    AVX2 treats the two halves of a register separately, which shuffles the results. So the indices are first put into
    the order that makes up for that.
    """
    packed = builder.bitcast(call_llvm(builder, "x86.avx2.packuswb", _OCTETS, *halves), ir.VectorType(INT32, 8))
    packed = builder.bitcast(pick(builder, packed, (0, 4, 2, 6, 1, 5, 3, 7)), _OCTETS)
    packed = call_llvm(builder, "uadd.sat.v32i8", _OCTETS, packed, _OCTETS([0x70] * 32))  # a top bit gives 0
    table = builder.bitcast(entries, ir.VectorType(ir.IntType(8), 64))
    planes = (pick(builder, table, [*range(byte, 64, 4)] * 2) for byte in range(4))
    a, b, c, d = (call_llvm(builder, "x86.avx2.pshuf.b", _OCTETS, plane, packed) for plane in planes)
    pairs = zip(_interleaved(builder, (a, b), 1), _interleaved(builder, (c, d), 1), strict=True)
    parts = [_shuffled(builder, _interleaved(builder, pair, 2), range(64)) for pair in pairs]
    return builder.bitcast(_shuffled(builder, parts, range(128)), ir.VectorType(ir.FloatType(), 32))


def _interleaved(builder: Any, pair: Any, size: int) -> list[Any]:
    """Merge two vectors of bytes in alternating pieces of `size` bytes, as AVX2's unpack instructions do.

    The first result comes from the low half of each 16 bytes, and the second from the high half.
    """
    order = [
        at + which + byte
        for half in (0, 16)
        for at in range(half, half + 8, size)
        for which in (0, 32)
        for byte in range(size)
    ]
    return [_shuffled(builder, pair, [lane + shift for lane in order]) for shift in (0, 8)]
