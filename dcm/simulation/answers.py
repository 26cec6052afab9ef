"""This module draws the answers of persons who are already drawn, and leaves out those that they do not give."""

import numpy as np

from dcm.data import MISSING
from dcm.simulation import dif, wrong_options
from dcm.simulation.disturbances import Disturbances
from dcm.simulation.persons import Persons
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams
from dcm.simulation.truth import Truth

# Temporary arrays this small stay in the cache. The data of a seed depend on this number.
_ANSWERS_PER_BLOCK = 12_000


class Sitting:
    """This lets one sample of persons take the test, on each occasion."""

    def __init__(self, scenario: Scenario, truth: Truth, persons: Persons, streams: Streams) -> None:
        self._scenario, self._truth, self._persons, self._streams = scenario, truth, persons, streams
        self.disturbances = Disturbances(scenario, truth.q, streams)

    def answers(self) -> np.ndarray:
        """Draw all answers, with a column for each column of the data set's Q."""
        whole, profiles = self._truth.reported["q"], self._persons.profiles
        by_occasion = [self._all_steps(occasion) for occasion in range(self._scenario.occasions)]
        if whole.coding.options:
            eta = self._truth.reported["eta"]
            by_occasion = [
                wrong_options.draw_options(whole.once, eta, profiles[occasion], scored, self._streams, occasion)
                for occasion, scored in enumerate(by_occasion)
            ]
        answers = by_occasion[0] if len(by_occasion) == 1 else np.hstack(by_occasion)
        whole.coding.chains.hide_unreached(answers)
        return answers

    def _all_steps(self, occasion: int) -> np.ndarray:
        """Draw one occasion's answers to every step, also to the steps after a failed one."""
        steps = [self._one_step(occasion, step) for step in range(self._scenario.steps)]
        return steps[0] if len(steps) == 1 else np.stack(steps, axis=2).reshape(self._scenario.n, -1)

    def _one_step(self, occasion: int, step: int) -> np.ndarray:
        """Draw one step of every item. Only the first can be missing, since the later ones are then not reached."""
        scenario, streams, stage = self._scenario, self._streams, f"{occasion}, {step}"
        answers = np.empty((scenario.n, scenario.n_items), dtype=np.uint8)
        size = max(_ANSWERS_PER_BLOCK // scenario.n_items, 1)
        for rows in (slice(start, start + size) for start in range(0, scenario.n, size)):
            chances = self.disturbances.applied(self._chances(occasion, rows), rows)
            answers[rows] = streams.uniform(f"answers {stage}", scenario.n_items, rows) < chances
            if step == 0 and scenario.missing and not scenario.booklets:
                answers[rows][streams.uniform(f"missing {stage}", scenario.n_items, rows) < scenario.missing] = MISSING
        if step == 0:
            _deal_booklets(scenario, answers, streams)
            if scenario.routing:
                _route(answers, scenario.routing)
        return answers

    def _chances(self, occasion: int, rows: slice) -> np.ndarray:
        """Give the chances of success that the attributes and the group of the persons in `rows` imply."""
        scenario, truth, is_focal = self._scenario, self._truth, self._streams.groups[rows] > 0
        if truth.curves is None or self._persons.skills is None:
            positions = truth.q.groups_of(self._persons.profiles[occasion][rows])
            return truth.eta.take(positions + truth.eta.shape[1] * is_focal[:, None] if scenario.has_dif else positions)
        chances, (low, high) = truth.curves.chances(self._persons.skills[occasion][rows]), truth.curves.ends
        shifts = dif.item_shifts(scenario)
        for j in np.flatnonzero(shifts):
            chances[is_focal, j] = dif.shifted(scenario, chances[is_focal, j], shifts[j], (low[j], high[j]))
        return chances


def _deal_booklets(scenario: Scenario, answers: np.ndarray, streams: Streams) -> None:
    # Booklets are overlapping windows on a ring of the items, shuffled once so that each has all kinds of item.
    for booklet in range(scenario.booklets):
        ring = np.random.default_rng(0).permutation(scenario.n_items)
        window = np.roll(ring, -(booklet * scenario.n_items // scenario.booklets))
        persons = np.flatnonzero(streams.places() % scenario.booklets == booklet)
        answers[np.ix_(persons, window[round(scenario.n_items * (1 - scenario.missing)) :])] = MISSING


def _route(answers: np.ndarray, share: float) -> None:
    """After the first items, the better half of the persons get every other item, and the rest get the others."""
    first = max(round(share * answers.shape[1]), 1)
    right = (answers[:, :first] == 1).sum(axis=1)
    for start, persons in enumerate((right > np.median(right), right <= np.median(right))):
        answers[persons, first + start :: 2] = MISSING
