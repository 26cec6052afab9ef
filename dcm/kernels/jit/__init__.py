"""How kernels are compiled, and how their machine code is cached."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
