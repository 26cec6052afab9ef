"""These kernels make the steps of the sampler for models in which skills are continuous, and not just 0 or 1."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
