"""These kernels compute the exact likelihood and the expected counts. Start reading at `expectation`."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
