"""Compile kernels with few of numba's passes, and cache each compiled signature as one checked file.

numba would optimise every step and make machine code of it, for each constant that it is called with, and again in each
of its callers. Here a step is only translated, once for its arguments' types, and the kernel is optimised as a whole.
A kernel that calls another kernel uses that one's machine code.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from dcm.kernels.jit.cache import (
    announce_compiling,
    cache_path,
    read_checked,
    source_hash,
    turn_to_write,
    write_checked,
)
from dcm.kernels.jit.settings import compiler_fingerprint, numba_settings
from dcm.kernels.jit.shortcut.linking import KernelCode, StepCode
from dcm.kernels.jit.shortcut.lowering import Lowering, call_step

# numba fixes its target machine here, from the settings of this moment.
_TARGET = cpu_target.target_context.codegen().magic_tuple(), compiler_fingerprint()

# Kernels have no closures, generators, `with` or array expressions, so they need few of numba's passes.
_TRANSLATING = untyped_passes.TranslateByteCode, untyped_passes.FixupArgs
# These remove the branches that an argument of None rules out, which could not be typed.
_PRUNING = untyped_passes.IRProcessing, untyped_passes.RewriteSemanticConstants, untyped_passes.DeadBranchPrune
_COMPILING = (
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    Lowering,
    typed_passes.NoPythonBackend,
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, with LLVM's quickest optimisation, and cache it on disk."""
    return _kernel(function, _Pipeline)


def unrolled_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel with LLVM's unrolling and vectorising of loops, which takes longer."""
    return _kernel(function, _UnrollingPipeline)


def step(function: Callable[..., Any]) -> Any:
    """Make a helper function callable from kernels, which are the functions that numba compiles."""
    return _step(function, inlined=False)


def inlined_step(function: Callable[..., Any]) -> Any:
    """Make a function callable from kernels, and have LLVM copy its body into each of them."""
    return _step(function, inlined=True)


class _Typing:
    """This stands in for numba's typing context, and resolves each kind of call only once."""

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
        has_none = any(argument == numba.types.none for argument in self.state.args)
        for each in (*_TRANSLATING, *(_PRUNING if has_none else ()), *_COMPILING):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _UnrollingPipeline(_Pipeline):
    unrolls = True


def _step(function: Callable[..., Any], inlined: bool) -> Any:
    """Register a function with numba as if it were a built-in one, whose code joins that of each caller."""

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
def _jit_enabled() -> Iterator[None]:
    """Override NUMBA_DISABLE_JIT, which is meant for the user's own code. Our vector instructions need compiling."""
    with global_compiler_lock, numba_settings(DISABLE_JIT=False):
        yield


@_jit_enabled()
def _kernel(function: Callable[..., Any], pipeline: type[_Pipeline]) -> Any:
    options: Any = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=pipeline, **options)(function)
    dispatcher._cache, load_or_compile = _DiskCache(function), dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        """Where another process is compiling the same kernel, wait for it and load its code."""
        numba.config.reload_config()  # numba would do this while compiling, after the file has been named
        path = dispatcher._cache.path(signature)
        if is_missing := not os.path.exists(path):  # noqa: PTH110 (Path.exists fails in a folder that is not ours)
            announce_compiling()
        with _jit_enabled(), turn_to_write(path) if is_missing else nullcontext():
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return dispatcher


class _DiskCache(caching.NullCache):
    """The cache of one kernel. It replaces numba's own, which loads all of the compiler just to read a file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._source = function.__name__, source_hash(function)

    def path(self, signature: Any) -> Path:
        return cache_path(self._name, self._source, signature, _TARGET, compiler_fingerprint()).with_suffix(".nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (code := read_checked(self.path(signature))) is None:
            announce_compiling()
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        write_checked(self.path(signature), serialize.dumps(compiled._reduce()))
