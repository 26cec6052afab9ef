"""This module hands out the random numbers of a simulation.

Ordinarily one stream serves all stages in turn, so a change in any stage moves the numbers of all later ones. Common
random numbers give each stage a stream of its own, and each group of persons too. With one seed, two scenarios then
share all that they do not differ in. A larger sample begins, in each group, with the persons of a smaller one.
"""

import zlib
from collections.abc import Callable

import numpy as np

Seed = int | np.random.SeedSequence | np.random.Generator

_PERSONS_PER_DRAW = 1024  # Stored studies depend on this number.


class Streams:
    """This class gives all stages of a simulation, such as drawing Q or the answers, one stream of random numbers.

    `groups` holds each person's group, in rising order.
    """

    def __init__(self, seed: Seed, groups: np.ndarray) -> None:
        self.groups = groups
        self._rng = np.random.default_rng(seed)

    def stage(self, name: str) -> np.random.Generator:
        """Give the generator of a stage that does not go through the persons, such as drawing Q."""
        return self._rng

    def state(self) -> str:
        """Give a text that changes whenever a stage takes a random number."""
        return repr(self._rng.bit_generator.state)

    def persons(self, name: str, group: int, draw: Callable[[int, np.random.Generator], np.ndarray]) -> np.ndarray:
        """Give a row for each person of a group, where `draw(n, rng)` draws n such rows."""
        return draw(int(np.count_nonzero(self.groups == group)), self._rng)

    def uniform(self, name: str, width: int, rows: slice = slice(None)) -> np.ndarray:
        """Give `width` uniform numbers for each of these persons. A stage asks for its persons in their order."""
        return self._rng.random((len(self.groups[rows]), width))

    def normal(self, name: str, width: int) -> np.ndarray:
        """Give `width` standard normal numbers for each person."""

        def draw(n: int, rng: np.random.Generator) -> np.ndarray:
            return rng.standard_normal((n, width))

        return np.vstack([self.persons(name, group, draw) for group in range(self.groups[-1] + 1)])

    def places(self) -> np.ndarray:
        """Give each person a number, by which things such as booklets can be dealt out to the persons in turn."""
        return np.arange(len(self.groups))


class CommonStreams(Streams):
    """This class gives each stage of a simulation and each group of persons its own stream of random numbers."""

    def __init__(self, seed: Seed, groups: np.ndarray) -> None:
        super().__init__(seed, groups)
        self._root = self._rng.integers(2**32, size=4).tolist()
        self._streams: dict[str, np.random.Generator] = {}
        self._first_states: dict[str, object] = {}

    def stage(self, name: str) -> np.random.Generator:
        if name not in self._streams:
            self._streams[name] = np.random.default_rng([*self._root, zlib.crc32(name.encode())])
            self._first_states[name] = self._streams[name].bit_generator.state
        return self._streams[name]

    def state(self) -> str:
        states = {name: rng.bit_generator.state for name, rng in self._streams.items()}
        return repr({name: state for name, state in states.items() if state != self._first_states[name]})

    def persons(self, name: str, group: int, draw: Callable[[int, np.random.Generator], np.ndarray]) -> np.ndarray:
        # Every draw has the same size, so the first persons do not depend on how many follow them.
        n, rng = np.count_nonzero(self.groups == group), self.stage(f"{name} of group {group}")
        return np.concatenate([draw(_PERSONS_PER_DRAW, rng) for _ in range(0, n, _PERSONS_PER_DRAW)])[:n]

    def uniform(self, name: str, width: int, rows: slice = slice(None)) -> np.ndarray:
        sizes = zip(*np.unique(self.groups[rows], return_counts=True), strict=True)
        return np.concatenate([self.stage(f"{name} of group {group}").random((n, width)) for group, n in sizes])

    def places(self) -> np.ndarray:
        return np.arange(len(self.groups)) - np.searchsorted(self.groups, self.groups)
