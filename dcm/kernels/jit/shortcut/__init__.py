"""A quicker way to compile the kernels, for the versions of numba that it was tested with.

Plain numba (see `dcm.kernels.jit.plain`) is the reference, and gives the same results. It takes about three times as
long to compile, and a user's first fit waits for that. This package alone touches numba's private parts, and it is
imported only where `dcm.kernels.jit.settings.SHORTCUT_IS_ALLOWED` holds.
"""
