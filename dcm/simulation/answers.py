"""This module draws the answers of persons who are already drawn, and leaves out those that they do not give."""

import numpy as np

from dcm.simulation import dif, wrong_options
from dcm.simulation.disturbances import Disturbances
from dcm.simulation.gaps import Gaps, causes_of_gaps
from dcm.simulation.persons import DrawnPersons, draw_persons
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams
from dcm.simulation.truth import PopulationTruth

# Temporary arrays this small stay in the cache. The data of a seed depend on this number.
_ANSWERS_PER_BLOCK = 12_000
_PILOT_PERSONS = 8000  # This many give the share of gaps to within about 0.003.


class Answering:
    """This class simulates the answers of one sample of persons, on each occasion."""

    def __init__(self, scenario: Scenario, truth: PopulationTruth, persons: DrawnPersons, streams: Streams) -> None:
        self._scenario, self._truth, self._persons, self._streams = scenario, truth, persons, streams
        self.disturbances = Disturbances(scenario, truth.q, streams)
        self._gaps = Gaps(scenario, streams, None if scenario.missing_by == "chance" else _pilot(scenario, truth))

    def answers(self) -> np.ndarray:
        """Draw all answers, with a column for each column of the data set's Q."""
        whole = self._truth.reported["q"]
        by_occasion = [self._all_steps(occasion) for occasion in range(self._scenario.occasions)]
        if whole.coding.options:
            by_occasion = [self._with_options(occasion, scored) for occasion, scored in enumerate(by_occasion)]
        answers = by_occasion[0] if len(by_occasion) == 1 else np.hstack(by_occasion)
        whole.coding.chains.hide_unreached(answers)
        return answers

    def _with_options(self, occasion: int, scored: np.ndarray) -> np.ndarray:
        """Add the wrong options' columns, reached or not, to one occasion's answers.

        A random responder chooses evenly among the wrong options.
        """
        whole, eta = self._truth.reported["q"].once, self._truth.reported["eta"]
        if (is_random := self.disturbances.is_random) is not None:
            even = wrong_options.with_distractors(whole, self._truth.eta[0], wrong_options.distractor_chances(whole, 0))
        answers = np.empty((len(scored), whole.n_items), dtype=np.uint8)
        for rows in _blocks(*answers.shape):
            positions = whole.groups_of(self._persons.profiles[occasion][rows])
            chances = eta.take(positions)
            if is_random is not None:
                chances[is_random[rows]] = even[positions[is_random[rows]]]
            answers[rows] = self._streams.uniform(f"options {occasion}", whole.n_items, rows) < chances
        answers[:, whole.coding.chains.starts] = scored
        return answers

    def _all_steps(self, occasion: int) -> np.ndarray:
        """Draw one occasion's answers to every step, also to the steps after a failed one."""
        steps = [self.one_step(occasion, step) for step in range(self._scenario.steps)]
        return steps[0] if len(steps) == 1 else np.stack(steps, axis=2).reshape(self._scenario.n, -1)

    def one_step(self, occasion: int, step: int) -> np.ndarray:
        """Draw all persons' answers to one step of partial credit of every item, on one occasion.

        Missing answers are made only at step 0, since the later steps are then not reached.
        """
        scenario, streams, stage = self._scenario, self._streams, f"{occasion}, {step}"
        answers = np.empty((scenario.n, scenario.n_items), dtype=np.uint8)
        for rows in _blocks(*answers.shape):
            chances = self.disturbances.applied(self._chances(occasion, rows), rows)
            answers[rows] = streams.uniform(f"answers {stage}", scenario.n_items, rows) < chances
            if step == 0:
                self._gaps.leave_out(answers[rows], self._persons, occasion, rows)
        if step == 0:
            self._gaps.withhold(answers, occasion)
        return answers

    def _chances(self, occasion: int, rows: slice) -> np.ndarray:
        """Give the chances of success that the attributes and the group of the persons in `rows` imply."""
        scenario, truth, is_focal = self._scenario, self._truth, self._streams.groups[rows] > 0
        if truth.curves is None or self._persons.skills is None:
            profiles = self._persons.profiles[occasion][rows]
            return truth.chances(profiles, is_focal if scenario.has_dif else None, scenario.n)
        chances, (low, high) = truth.curves.chances(self._persons.skills[occasion][rows]), truth.curves.ends
        shifts = dif.item_shifts(scenario)
        for j in np.flatnonzero(shifts):
            chances[is_focal, j] = dif.shifted(scenario, chances[is_focal, j], shifts[j], (low[j], high[j]))
        return chances


def _blocks(n_persons: int, n_columns: int) -> list[slice]:
    """Cut the persons into the blocks whose answers are drawn together."""
    size = max(_ANSWERS_PER_BLOCK // n_columns, 1)
    return [slice(start, start + size) for start in range(0, n_persons, size)]


def _pilot(scenario: Scenario, truth: PopulationTruth) -> np.ndarray:
    """Simulate a large pilot sample, and give the traits or scores on which its missing answers would depend.

    The result covers all occasions. The pilot takes none of the data set's random numbers.
    """
    complete = {"missing": 0, "missing_by": "chance", "not_reached": 0, "anchors": None}
    pilot = scenario.model_copy(update={"n": _PILOT_PERSONS, "clusters": 0, **complete})
    streams = Streams(0, pilot.group_of_persons)
    persons = draw_persons(pilot, truth, streams)
    answering = Answering(pilot, truth, persons, streams)
    return np.vstack(
        [causes_of_gaps(scenario, persons, t, answering.one_step(t, 0)) for t in range(scenario.occasions)]
    )
