"""These are the kernels' numerical tools: vectors, random numbers, small linear systems and sums over persons."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
