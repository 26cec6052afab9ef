"""The numba code, which takes and fills arrays. Callers write `kernels.estep.expectation.expect`."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
