"""Give kernels work space without numba's reference counting.

An array from `empty` or `zeros` starts on a cache line, and is freed when the function that asked for it returns.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils

from dcm.kernels.jit.instructions import call_c
from dcm.kernels.jit.shortcut.lowering import BYTES, INDEX, members

_LINE = 64


def _allocator(is_zeroed: bool) -> Any:
    @extending.intrinsic
    def allocate(typing: Any, shape: Any, dtype: Any) -> Any:
        kind = types.Array(dtype.dtype, getattr(shape, "count", 1), "C")

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lengths = [context.cast(builder, n, part, types.int64) for part, n in members(builder, shape, values[0])]
            strides = [INDEX(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
            for length in reversed(lengths):
                strides.insert(0, builder.mul(strides[0], length))
            size = builder.add(strides[0], INDEX(_LINE))
            start = (
                call_c(builder, "calloc", BYTES, size, INDEX(1))
                if is_zeroed
                else call_c(builder, "malloc", BYTES, size)
            )
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, start)):
                context.call_conv.return_user_exc(builder, MemoryError, ("A kernel's work space is too large.",))
            builder.allocations.append(slot := cgutils.alloca_once(builder, BYTES))
            builder.store(start, slot)
            data = builder.gep(start, [builder.and_(builder.neg(builder.ptrtoint(start, INDEX)), INDEX(_LINE - 1))])
            array = context.make_array(kind)(context, builder)
            data = builder.bitcast(data, array.data.type)
            context.populate_array(
                array, data=data, shape=lengths, strides=strides[1:], itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(shape, dtype), lower

    return allocate


empty: Any = _allocator(is_zeroed=False)
zeros: Any = _allocator(is_zeroed=True)
