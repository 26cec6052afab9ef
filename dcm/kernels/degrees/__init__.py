"""The steps of the sampler for skills in degrees."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
