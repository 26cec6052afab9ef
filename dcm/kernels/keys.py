"""Hand out the keys from which the kernels derive their random numbers. Importing this file does not load numba."""

from collections.abc import Iterator


class Keys(Iterator[int]):
    """An iterator over successive integers, each of which seeds the random numbers of one draw.

    A kernel that needs several is given `upcoming`, and returns the first unused one, which the caller stores there.
    """

    def __init__(self, first: int) -> None:
        self.upcoming = first

    def __next__(self) -> int:
        self.upcoming += 1
        return self.upcoming - 1
