"""The steps of the Markov chains."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
