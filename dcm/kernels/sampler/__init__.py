"""These kernels draw the persons' profiles, the items and the attribute distribution. Start reading at `flips`."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
