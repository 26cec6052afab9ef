"""How kernels are compiled. This package alone touches numba's private parts, so its version is bounded.

There is no fastmath. Sums run in the order written and fused operations are explicit, so that estimates
do not depend on the CPU's vector width.

numba would optimise every step and make machine code of it, for each constant that it is called with, and again in each
of its callers. Here a step is only translated, once for its arguments' types, and the kernel is optimised as a whole.
A kernel that calls another kernel uses that one's machine code.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, cgutils, compiler, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from dcm.kernels.jit.cache import announce_compiling, cache_path, keep, turn_to_compile
from dcm.kernels.jit.linking import KernelCode, StepCode
from dcm.kernels.jit.lowering import Lowering, call_step
from dcm.kernels.jit.scratch import empty, zeros

__all__ = ["CPU_FEATURES", "cgutils", "empty", "inlined_step", "kernel", "step", "unrolled_kernel", "zeros"]

_TARGET = cpu_target.target_context.codegen().magic_tuple()
CPU_FEATURES = _TARGET[2]

# Kernels have no closures, generators, `with` or array expressions, so they need few of numba's passes.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    Lowering,
    typed_passes.NoPythonBackend,
)


def kernel(function: Callable[..., Any]) -> Any:
    """A compiled function that Python calls. It is cached on disk, and returns no array (see scratch)."""
    return _kernel(function, _Pipeline)


def unrolled_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that gains where LLVM unrolls and vectorises its loops, though it then compiles more slowly."""
    return _kernel(function, _UnrollingPipeline)


def step(function: Callable[..., Any]) -> Any:
    """A piece that only kernels call. It cannot raise an error."""
    return _step(function, inlined=False)


def inlined_step(function: Callable[..., Any]) -> Any:
    """A step that does so little that passing its arguments would show."""
    return _step(function, inlined=True)


class _Typing:
    """numba's typing context, which here resolves each kind of call once."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        return _resolved(function, tuple(arguments), tuple(dict(keywords).items()))


@cache
def _resolved(function: Any, arguments: Any, keywords: Any) -> Any:
    return cpu_target.typing_context.resolve_function_type(function, arguments, dict(keywords))


class _Pipeline(compiler.CompilerBase):
    unrolls = False

    def define_pipelines(self) -> list[Any]:
        if self.state.library is None:
            self.state.library = KernelCode(self.state.func_id.func_qualname, self.unrolls)
        self.state.typingctx, self.state.type_annotation = _Typing(), None
        passes: Any = PassManager("nopython")
        passes._ENFORCING = False  # checks of numba's own passes
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _UnrollingPipeline(_Pipeline):
    unrolls = True


def _step(function: Callable[..., Any], inlined: bool) -> Any:
    @cache
    def translated(*arguments: Any) -> Any:
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.enable_ssa = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inlined
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = StepCode(function.__name__)
        return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library, _Pipeline)

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return translated(*map(numba.types.unliteral, arguments)).signature

    @lower_builtin(function, numba.types.VarArg(numba.types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = translated(*signature.args)
        context.add_linking_libs([result.library])
        return call_step(context, builder, result.fndesc.mangled_name, signature.return_type, values)

    infer_global(function, numba.types.Function(Call))
    return function


@contextmanager
def _enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT holds for the user's own code. Our vector instructions exist only compiled."""
    config: Any = numba.config
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


@_enabled()
def _kernel(function: Callable[..., Any], pipeline: type[_Pipeline]) -> Any:
    options: Any = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=pipeline, **options)(function)
    dispatcher._cache, load_or_compile = _DiskCache(function), dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with _enabled(), turn_to_compile(_path(function, signature)):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return dispatcher


def _path(function: Callable[..., Any], signature: Any) -> Path:
    return cache_path(function, signature, _TARGET, numba.__version__)


class _DiskCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own cache loads all of its compiler here, which is slow.
        try:
            payload = pickle.loads(_path(self.function, signature).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            announce_compiling()
            return None
        return numba.core.compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        keep(_path(self.function, signature), serialize.dumps(compiled._reduce()))
