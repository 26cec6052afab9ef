"""These kernels turn expected counts into better parameters, and steer EM from one iteration to the next."""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
