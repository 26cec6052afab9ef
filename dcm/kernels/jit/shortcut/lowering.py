"""Translate numba's typed code to LLVM's in few instructions, since each one costs compiling time.

numba keeps each variable and each use of an array on the stack, and takes tuples apart for every call. Kernels count no
references, so here a variable that is assigned once is a plain value, and a step takes its arguments whole.
"""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir, ir_utils, lowering, typed_passes
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.callconv import RETCODE_NONE, RETCODE_OK
from numba.core.compiler_machinery import register_pass
from numba.cpython import numbers

from dcm.kernels.jit.instructions import call_c

INDEX, BYTES = llvm.IntType(64), llvm.IntType(8).as_pointer()


def array_field(context: Any, builder: Any, kind: Any, array: Any, name: str) -> Any:
    """Emit the code that reads a field of an array, such as "data" or "shape"."""
    return builder.extract_value(array, context.data_model_manager[kind].get_field_position(name))


def members(builder: Any, kind: Any, value: Any) -> list[tuple[Any, Any]]:
    """Return the type and value of each member of a tuple. Any other value counts as a tuple of one."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        return [(part, builder.extract_value(value, i)) for i, part in enumerate(kind.types)]
    return [(kind, value)]


def call_step(context: Any, builder: Any, name: str, returns: Any, values: Sequence[Any]) -> Any:
    """Emit the call of a compiled helper function. If it raises an error, its caller returns at once with that."""
    result = cgutils.alloca_once(builder, context.call_conv.get_return_type(returns).pointee)
    status = call_c(builder, name, llvm.IntType(32), result, builder.function.args[1], *values)
    has_raised = builder.and_(*(builder.icmp_signed("!=", status, fine) for fine in (RETCODE_OK, RETCODE_NONE)))
    with builder.if_then(has_raised):
        builder.ret(status)
    return context.get_returned_value(builder, returns, builder.load(result))


class _Lower(lowering.Lower):
    """This translates one function from numba's typed code to LLVM's.

    It lists the function's temporary arrays in `builder.allocations`, so that they are freed when it returns.
    """

    @property
    def _is_step(self) -> bool:
        return bool(self.flags.no_cpython_wrapper)

    def _find_singly_assigned_variable(self) -> None:
        """Find the variables that need no stack slot, since their one assignment lies on every path to their uses."""
        blocks = self.blocks
        uses, above = compute_use_defs(blocks).usemap, compute_cfg_from_blocks(blocks).dominators()
        targets = [(x.target.name, label) for label, block in blocks.items() for x in block.find_insts(ir.Assign)]
        home, times = dict(targets), Counter(name for name, _ in targets)
        unsure = {
            name for label, names in uses.items() for name in names if home.get(name) not in above[label] - {label}
        }
        self._singly_assigned_vars = {name for name in home if times[name] == 1} - unsure
        self._blk_local_varmap: dict[str, Any] = {}

    def setup_function(self, fndesc: Any) -> None:
        if self._is_step:
            usual = self.call_conv.get_function_type(fndesc.restype, [])
            own = [*usual.args, *map(self.context.get_value_type, fndesc.argtypes)]
            self.function = llvm.Function(self.module, llvm.FunctionType(usual.return_type, own), fndesc.mangled_name)
            if fndesc.inline:
                self.function.attributes.add("alwaysinline")
            self.entry_block = self.function.append_basic_block()
            self.builder = llvm.IRBuilder(self.entry_block)
            self.call_helper = self.call_conv.init_call_helper(self.builder)
        else:
            super().setup_function(fndesc)
        self.builder.allocations = []

    def extract_function_arguments(self) -> None:
        if self._is_step:
            self.fnargs = self.function.args[2:]
        else:
            super().extract_function_arguments()

    def lower_block(self, block: Any) -> None:
        for statement in block.body:
            self.loc = statement.loc
            if isinstance(statement, ir.Assign):
                name = statement.target.name
                self.storevar(self.lower_assign(self.typeof(name), statement), name)
            else:
                self.lower_inst(statement)

    def post_lower(self) -> None:
        """Free the work space on every way out of the function, including those that an error takes."""
        for block in self.function.blocks:
            if isinstance(block.terminator, llvm.Ret):
                self.builder.position_before(block.terminator)
                for slot in self.builder.allocations:
                    call_c(self.builder, "free", llvm.VoidType(), self.builder.load(slot))
        super().post_lower()

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        """Translate an expression to LLVM code, such that a loop over a range keeps only its next value in memory."""
        builder = self.builder
        if expr.op in ("pair_first", "pair_second"):
            return builder.extract_value(self.loadvar(expr.value.name), int(expr.op == "pair_second"))
        if expr.op == "getiter" and isinstance(resty, types.RangeIteratorType):
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            builder.store(start, place := cgutils.alloca_once(builder, start.type))
            return cgutils.make_anonymous_struct(builder, [place, stop, step, place])
        if expr.op == "iternext" and isinstance(self.typeof(expr.value.name), types.RangeIteratorType):
            place, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            builder.store(builder.add(now := builder.load(place), step, flags=["nsw"]), place)
            rises = builder.icmp_signed(">", step, step.type(0))
            goes_on = builder.select(rises, builder.icmp_signed("<", now, stop), builder.icmp_signed(">", now, stop))
            return cgutils.make_anonymous_struct(builder, [now, goes_on])
        return super().lower_expr(resty, expr)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        signature, callee = self.fndesc.calltypes[expr], self.typeof(expr.func.name)
        if isinstance(callee, types.Dispatcher):
            self.library.load_first(callee.dispatcher, signature.args)
            values = list(map(self._cast_var, expr.args, signature.args))
            described = callee.dispatcher.overloads[signature.args].fndesc
            result = self.context.call_internal(self.builder, described, signature, values)
            return self.context.cast(self.builder, result, signature.return_type, resty)
        function = getattr(callee, "typing_key", None)
        if function is len and isinstance(kind := signature.args[0], types.Array):
            shape = array_field(self.context, self.builder, kind, self.loadvar(expr.args[0].name), "shape")
            return self.builder.extract_value(shape, 0)
        if function is range:
            given = [self._cast_var(argument, resty.dtype) for argument in expr.args]
            ends = [given[0].type(0), *given] if len(given) == 1 else given
            return cgutils.make_anonymous_struct(self.builder, [*ends, given[0].type(1)][:3])
        return super().lower_call(resty, expr)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Translate an operator to LLVM code, without numba's slow search for special cases of constant operands."""
        signature = self.fndesc.calltypes[expr]
        values = [self._cast_var(*pair) for pair in zip((expr.lhs, expr.rhs), signature.args, strict=True)]
        if op is operator.pow and isinstance(exponent := self.typeof(expr.rhs.name), types.IntegerLiteral):
            constant = signature.replace(args=(signature.args[0], types.Omitted(exponent.literal_value)))
            result = numbers.static_power_impl(self.context, self.builder, constant, values)
        else:
            result = self.context.get_function(op, signature)(self.builder, values)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (place := self._element(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        kind = self.typeof(value.name).dtype
        return self.context.cast(self.builder, self.context.unpack_value(self.builder, kind, place), kind, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> None:
        if (place := self._element(target_var, index_var)) is None:
            super().lower_setitem(target_var, index_var, value_var, signature)
        else:
            kind = self.typeof(target_var.name).dtype
            self.context.pack_value(self.builder, kind, self._cast_var(value_var, kind), place)

    def _element(self, array: Any, index: Any) -> Any:
        """Return a pointer to the element if the index names a single one of a C-contiguous array, or else None."""
        kind, builder = self.typeof(array.name), self.builder
        parts = members(builder, self.typeof(index.name), self.loadvar(index.name))
        is_plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned and kind.ndim == len(parts)
        if not (is_plain and all(isinstance(part, types.Integer) for part, _ in parts)):
            return None
        whole, flat = self.loadvar(array.name), None
        for axis, (part, given) in enumerate(parts):
            own = self.context.cast(builder, given, part, types.int64 if part.signed else types.uint64)
            if axis or part.signed:
                length = builder.extract_value(array_field(self.context, builder, kind, whole, "shape"), axis)
            if part.signed:
                own = builder.select(builder.icmp_signed("<", own, INDEX(0)), builder.add(own, length), own)
            flat = builder.add(builder.mul(flat, length), own) if axis else own
        return builder.gep(array_field(self.context, builder, kind, whole, "data"), [flat])


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.BaseNativeLowering):
    _name: Any = "dcm_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        state.func_ir.blocks = ir_utils.rename_labels(state.func_ir.blocks)  # so that a value comes before its uses
        if not state.flags.no_cpython_wrapper:
            state.func_ir.func_id.unique_id = 0  # so that other kernels find it by the same name in every process
        return super().run_pass(state)
