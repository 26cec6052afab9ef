"""Emit LLVM instructions that several intrinsics need, through numba's interface for extensions."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils


def call_c(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit the call of a function by its name. `result` is the LLVM type that it returns."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def check_span(context: Any, builder: Any, first: Any, count: int, size: Any) -> None:
    """Emit a check that raises IndexError unless `count` elements from `first` on lie within an array of `size`."""
    is_outside = builder.or_(
        builder.icmp_signed("<", first, first.type(0)),
        builder.icmp_signed(">", builder.add(first, first.type(count)), size),
    )
    with cgutils.if_unlikely(builder, is_outside):
        context.call_conv.return_user_exc(builder, IndexError, ("A vector reaches outside its array.",))
