"""numba code: arrays in, arrays out."""
