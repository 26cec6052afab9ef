"""Numerical tools that several kernels share."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
