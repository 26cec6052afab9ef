"""The steps of the chain that learns Q."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
