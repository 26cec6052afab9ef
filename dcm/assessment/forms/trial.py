"""`Trial` tries forms on made-up persons. A person gives the same answer to an item in every form that has it."""

from collections.abc import Sequence

import numpy as np

from dcm.assessment.item_bank import Answered, ItemBank


class Trial:
    """The made-up persons of one seed, with their answers to any items.

    A form lists the numbers of its items. The number j + J stands for a further item that is just like item j.
    """

    def __init__(self, bank: ItemBank, n: int, seed: tuple[int, ...]) -> None:
        self.bank, self._seed = bank, seed
        self.persons = bank.population.draw(n, np.random.default_rng(seed))
        self._outcomes: dict[tuple[int, int], np.ndarray] = {}

    def answers(self, form: Sequence[int], sitting: int = 0) -> Answered:
        """Give everyone's answers to the form. Another `sitting` gives the same persons' answers on a new try."""
        outcomes = np.array([self._outcomes_of(item, sitting) for item in form], dtype=np.int8)
        items = np.array(form, dtype=np.int64) % len(self.bank.names)
        return Answered(items, outcomes.reshape(len(form), len(self.persons.shares)).T)

    def _outcomes_of(self, item: int, sitting: int) -> np.ndarray:
        if (item, sitting) not in self._outcomes:
            like = item % len(self.bank.names)
            bounds = self.bank.chances_of(like, self.persons.bins)[:, : self.bank.n_outcomes[like] - 1].cumsum(axis=1)
            drawn = np.random.default_rng((*self._seed, sitting + 1, item)).random((len(bounds), 1))
            self._outcomes[item, sitting] = (drawn > bounds).sum(axis=1, dtype=np.int8)
        return self._outcomes[item, sitting]


def distinct_patterns(answered: Answered) -> tuple[Answered, np.ndarray]:
    """Give each pattern of answers to one form once, and for each person the number of their pattern."""
    factors = np.random.default_rng(0).integers(1 << 62, size=answered.outcomes.shape[1])
    _, firsts, pattern_of = np.unique(answered.outcomes @ factors, return_index=True, return_inverse=True)
    return answered.of_persons(firsts), pattern_of
