"""Run an adaptive test on stored answers, as if the persons had sat it one after another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dcm.assessment.adaptive.exposure import Exposure, ExposureOfKnownTotal
from dcm.assessment.adaptive.selection import END, Selector
from dcm.assessment.item_bank import NO_ANSWER, Answered, Scorer
from dcm.data import Responses
from dcm.data.sparse_log import of_persons
from dcm.errors import InputError

_BLOCK_CELLS = 1 << 15  # This many persons × items go through the test together.


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """What `AdaptiveTest.replay` found.

    Attributes
    ----------
    items : list of lists of str
        The items that each person got, in their order.
    mastery : DataFrame
        Each person's probabilities of mastery, from the answers to those items alone.
    persons : DataFrame
        Each person's `length`, the `certainty` of their most probable profile, and whether their items
        `meet_constraints`. They may not if stored answers are missing or the cap on exposure is tight.
    exposure : Series
        The share of the persons who got each item.
    """

    items: list[list[str]]
    mastery: pd.DataFrame
    persons: pd.DataFrame
    exposure: pd.Series

    def __repr__(self) -> str:
        return f"<Replay of {len(self.items)} persons, with {self.persons['length'].mean():.1f} items on average>"


def replay(selector: Selector, cap: float, score: Scorer, data: Responses) -> Replay:
    """Run an adaptive test on every person's stored answers. Only the items that they answered are available.

    `selector` chooses the items, `cap` is the greatest share of persons who may get one item, and `score` gives
    mastery.
    """
    bank, n = selector.bank, len(data)
    if cap * n < 1:
        raise InputError(f"max_exposure: with {n} person(s), an item that is shown once has an exposure above {cap:g}.")
    exposure, parts = ExposureOfKnownTotal(cap, selector.blueprint.offered, n, selector.sure_length), []
    # Under a cap, each person's items depend on those of all who came before.
    block = 1 if cap < 1 else max(_BLOCK_CELLS // len(bank.names), 1)
    for first in range(0, n, block):
        rows = np.arange(first, min(first + block, n))
        exposure.n_sittings += len(rows)
        stored = bank.outcomes_in(np.asarray(of_persons(data.answers, rows)))
        parts.append(_run(selector, stored, rows, exposure))
    answered = Answered(*(np.concatenate(own) for own in zip(*parts, strict=True)))
    taken = [own[own != END].tolist() for own in answered.items]
    index = pd.RangeIndex(n) if data.ids is None else pd.Index(data.ids, name="id", copy=True)
    persons = pd.DataFrame({"length": list(map(len, taken)), "certainty": _certainty(selector, answered)}, index)
    persons["meet_constraints"] = list(map(selector.blueprint.is_met, taken)) if selector.blueprint.conditions else True
    return Replay(
        [[bank.names[item] for item in own] for own in taken],
        pd.DataFrame(score(bank.as_log(answered)), index, list(bank.q.attributes)),
        persons,
        pd.Series(exposure.counts / n, pd.Index(bank.names, name="item"), name="exposure"),
    )


def _run(selector: Selector, stored: np.ndarray, numbers: np.ndarray, exposure: Exposure) -> Answered:
    """Take some persons, with their (n, J) stored outcomes, through the test step by step."""
    shape, active = (len(stored), selector.max_items), np.arange(len(stored))
    items, outcomes = np.full(shape, END, dtype=np.int32), np.full(shape, NO_ANSWER, dtype=np.int16)
    for step in range(selector.max_items):
        available = (own & (stored[active] != NO_ANSWER) for own in exposure.open_items())
        so_far = Answered(items[active, :step], outcomes[active, :step])
        chosen = selector.next_items(so_far, numbers[active].tolist(), available)
        active, chosen = active[chosen != END], chosen[chosen != END]
        if not len(active):
            break
        items[active, step], outcomes[active, step] = chosen, stored[active, chosen]
        np.add.at(exposure.counts, chosen, 1)
    return Answered(items, outcomes)


def _certainty(selector: Selector, answered: Answered) -> np.ndarray:
    blocks = (answered.of_persons(slice(first, first + 1024)) for first in range(0, len(answered.items), 1024))
    return np.concatenate([selector.believe(block).certainty for block in blocks])
