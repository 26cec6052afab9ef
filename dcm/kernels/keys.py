"""Hand out the keys from which the kernels derive their random numbers. Importing this file does not load numba."""

from collections.abc import Iterator


class Keys(Iterator[int]):
    """Successive integers. A kernel that needs several takes `upcoming`, and returns its new value."""

    def __init__(self, first: int) -> None:
        self.upcoming = first

    def __next__(self) -> int:
        self.upcoming += 1
        return self.upcoming - 1
