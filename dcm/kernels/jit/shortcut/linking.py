"""Join a kernel's LLVM code with that of the helper functions (steps) that it calls, and optimise the whole once."""

from functools import partial
from importlib import import_module
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen
from numba.core.registry import cpu_target


def _load(module: str, name: str, arguments: Any) -> None:
    getattr(import_module(module), name).compile(arguments)


class _Code(codegen.JITCodeLibrary):
    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    def load_first(self, kernel: Any, arguments: Any) -> None:
        """Record a kernel that this code calls, so that it is loaded first when this code comes from the cache."""
        self._reload_init.add(partial(_load, kernel.py_func.__module__, kernel.py_func.__name__, arguments))

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class StepCode(_Code):
    """The LLVM code of a helper that only kernels call. It becomes machine code only as a part of those kernels."""

    def finalize(self) -> None:
        self._finalized = True


class KernelCode(_Code):
    """The LLVM code of a kernel, which takes in that of all the helpers it calls before it is optimised."""

    def __init__(self, name: str, unrolls: bool) -> None:
        super().__init__(name)
        self._unrolls = unrolls
        self.enable_object_caching()

    def finalize(self) -> None:
        module, callees = self._final_module, self._linking_libraries
        entries = {function.name for function in module.functions if not function.is_declaration}
        steps = set()
        for callee in callees:  # the list grows by the steps' own callees
            if isinstance(callee, StepCode) and callee not in steps:
                steps.add(callee)
                module.link_in(callee._final_module, preserve=True)
                callees += callee._linking_libraries
                self._reload_init |= callee._reload_init
        for callee in dict.fromkeys(callee for callee in callees if callee not in steps):
            module.link_in(callee._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.name not in entries:
                function.linkage = "internal"
            elif function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        callees.clear()
        super().finalize()

    def _get_module_for_linking(self) -> Any:
        """Return only the names that the kernel defines, since callers link to its machine code and never copy it."""
        symbols = (*self._final_module.functions, *self._final_module.global_variables)
        return llvm.parse_assembly("\n".join(f'@"{x.name}" = global i8 0' for x in symbols if not x.is_declaration))

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2 if self._unrolls else 1)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = self._unrolls
        tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)
