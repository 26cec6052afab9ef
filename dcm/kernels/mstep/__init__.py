"""EM's M-steps and its acceleration."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
