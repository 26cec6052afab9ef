"""These kernels draw the rows of Q, and weigh how well a row explains its item's answers."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
