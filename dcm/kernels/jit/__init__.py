"""This package compiles the kernels and caches their machine code. Start reading at `decorators`."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
