"""`Selector` decides whether a person goes on, and with which item. Sittings and replays both ask it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcm.assessment.adaptive.rules import WORTH
from dcm.assessment.beliefs.choice import believer_for
from dcm.assessment.beliefs.interface import Beliefs
from dcm.assessment.blueprint import Blueprint
from dcm.assessment.item_bank import Answered, ItemBank

END = -1  # This stands in place of an item for a person whose test is over.


@dataclass(frozen=True, eq=False)
class Selector:
    """The settings of an adaptive test. It keeps nothing of any person."""

    bank: ItemBank
    blueprint: Blueprint
    rule: str
    min_items: int
    max_items: int
    stop: float  # This is the certainty at which a test ends. It is infinite where only the length ends a test.
    seed: int

    @property
    def sure_length(self) -> int:
        """This is the number of items that every person gets, however early the test could otherwise stop."""
        return self.max_items if self.stop == np.inf else self.min_items

    @cached_property
    def believe(self) -> Callable[[Answered], Beliefs]:
        """This function turns persons' answers so far into the posteriors of their attributes."""
        return believer_for(self.bank)

    def prepare(self) -> None:
        """Work out the tables that all sittings share, so that the first person does not wait for them."""
        nothing = np.zeros((1, 0), dtype=np.int64)
        self.next_items(Answered(nothing, nothing), [0], [])

    def next_items(self, answered: Answered, numbers: Sequence[int], available: Iterable[np.ndarray]) -> np.ndarray:
        """Give the (n,) next items of persons who have all had equally many, or `END`.

        `numbers` are those of their sittings. `available` yields masks, of shape (J,) or (n, J), of the items that may
        be shown. A later mask serves only those for whom the earlier ones leave no choice.
        """
        (n, step), chosen = answered.outcomes.shape, np.full(len(numbers), END)
        if step >= self.max_items:
            return chosen
        beliefs = self.believe(answered)
        is_sure = (beliefs.certainty >= self.stop) & (step >= self.min_items)
        worth = self._random_worth(numbers, step) if self.rule == "random" else WORTH[self.rule](beliefs)
        np.put_along_axis(worth, answered.items, -np.inf, axis=1)
        for mask in available:
            own = np.where(mask & self.blueprint.offered, worth, -np.inf)
            if self.blueprint.conditions:
                for person in np.flatnonzero(chosen == END):
                    chosen[person] = self._constrained(answered.items[person].tolist(), own[person], is_sure[person])
            else:
                best = own.argmax(axis=1)
                chosen = np.where((chosen == END) & ~is_sure & (own[np.arange(n), best] > -np.inf), best, chosen)
        return chosen

    def _constrained(self, items: list[int], worth: np.ndarray, is_sure: bool) -> int:
        """Choose the next item of highest `worth` that the constraints allow after these `items`, or return `END`.

        If the person's profile `is_sure` already, only items that the constraints still require are considered.
        """
        if is_sure:
            worth = np.where(self.blueprint.needed(items) > 0, worth, -np.inf)
        item = self.blueprint.best_next(items, worth, self.max_items - len(items))
        return END if item is None else item

    def _random_worth(self, numbers: Sequence[int], step: int) -> np.ndarray:
        streams = (np.random.default_rng((self.seed, 34, number, step)) for number in numbers)
        return np.array([rng.random(len(self.bank.names)) for rng in streams])
