"""Draws of persons' skills give predictions of their answers, their likeliest profiles, and simulated retests."""

from typing import NamedTuple

import numpy as np

from dcm.data.sparse_log import Log
from dcm.degrees.scoring import Examinees, Scoring, SkillScores, in_blocks, score
from dcm.degrees.skill_model import SkillModel, chance, degree
from dcm.degrees.standards import mastery_given

_MOST_FLIPS = 8
_SMALLEST = 1e-6


class Modes(NamedTuple):
    """A search for each person's most probable mastery profile ends with these results.

    `profiles` are the profiles that it found, and `probabilities` their posterior probabilities. `at_first` has the
    posterior probabilities of the profiles from which it began.
    """

    profiles: np.ndarray  # (N, K)
    probabilities: np.ndarray  # (N,)
    at_first: np.ndarray  # (N,)


class Scorer(NamedTuple):
    """A scorer applies a calibrated model of skills to persons, with a fixed seed and number of threads."""

    model: SkillModel
    seed: int
    threads: int

    def chances_of(self, draw: int, skills: np.ndarray, persons: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return for each i the probability that person `persons[i]` answers column `columns[i]` rightly.

        `skills` has a row for each person, and `draw` says which posterior draw of the items' values is used.
        """
        places, needed, starts = self.model.test.needs_of(columns)
        values = self.model.items[draw, self.model.test.item_of[columns]]
        return chance(values, degree(values[places], skills[persons[places], needed]), starts)

    def predict(self, examinees: Examinees, persons: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return for each i the predicted chance that examinee `persons[i]` answers column `columns[i]` rightly."""
        predicted, order = np.zeros(len(persons)), np.argsort(persons, kind="stable")

        def work(scoring: Scoring, rows: np.ndarray) -> None:
            pairs = order[slice(*np.searchsorted(persons[order], [rows[0], rows[-1] + 1]))]
            own, total, count = persons[pairs] - rows[0], np.zeros(len(pairs)), 0
            for draw in scoring.states(1) if len(pairs) else ():
                chances = self.chances_of(draw, scoring.skills(), own, columns[pairs])
                total += np.where(scoring.attentive()[own], chances, self.model.random_answers[draw, 1])
                count += 1
            predicted[pairs] = total / max(count, 1)

        in_blocks(self.model, examinees, self.seed, self.threads, work)
        return predicted

    def _masteries(self, scoring: Scoring, states_a_point: int = 2) -> np.ndarray:
        """Draw the persons' skills repeatedly, and return the (draws, n, K) probabilities of mastery given each draw.

        `states_a_point` draws are made under each draw of the parameters. Given one, the attributes are independent.
        """
        states = scoring.states(states_a_point)
        return np.array([mastery_given(self.model, draw, scoring.skills()) for draw in states], dtype=np.float32)

    def drawn_profiles(self, examinees: Examinees, count: int) -> np.ndarray:
        """Draw `count` mastery profiles from each person's own posterior, and return them as (count, N, K)."""

        def work(scoring: Scoring, rows: np.ndarray) -> np.ndarray:
            masteries = self._masteries(scoring, -(-count // scoring.n_points))
            masteries = masteries[np.arange(count) * len(masteries) // count]
            return np.random.default_rng((self.seed, 14, rows[0])).random(masteries.shape) < masteries

        return np.concatenate(in_blocks(self.model, self._apart(examinees), self.seed, self.threads, work), axis=1)

    def modes(self, examinees: Examinees, profiles: np.ndarray) -> Modes:
        """Search for each person's most probable mastery profile, beginning at the (N, K) `profiles`.

        The search changes one attribute at a time, for as long as that makes the profile more probable.
        """

        def work(scoring: Scoring, rows: np.ndarray) -> tuple[np.ndarray, ...]:
            masteries, best = self._masteries(scoring).clip(_SMALLEST, 1 - _SMALLEST), profiles[rows]
            at_first = _agreement(masteries, best).prod(axis=2).mean(axis=0)
            for _ in range(_MOST_FLIPS):
                agreement = _agreement(masteries, best).astype(float)
                whole = agreement.prod(axis=2, keepdims=True)
                gains = (whole * (1 / agreement - 2)).mean(axis=0)
                if not len(better := np.flatnonzero(gains.max(axis=1) > 0)):
                    break
                best[better, gains[better].argmax(axis=1)] ^= 1
            return best, _agreement(masteries, best).prod(axis=2).mean(axis=0), at_first

        return Modes(
            *map(np.concatenate, zip(*in_blocks(self.model, examinees, self.seed, self.threads, work), strict=True))
        )

    def parallel_form(self, examinees: Examinees) -> Examinees:
        """Return the examinees with new answers to the same columns, simulated from a draw of their skills."""

        def work(scoring: Scoring, rows: np.ndarray) -> tuple[np.ndarray, ...]:
            draw, answers = next(scoring.states()), scoring.answers
            chances = self.chances_of(draw, scoring.skills(), answers.persons, answers.columns)
            chances[~scoring.attentive()[answers.persons]] = self.model.random_answers[draw, 1]
            right = np.random.default_rng((self.seed, 15, rows[0])).random(len(chances)) < chances
            return rows[answers.persons], answers.columns, right.view(np.uint8)

        parts = in_blocks(self.model, self._apart(examinees), self.seed, self.threads, work)
        persons, columns, values = map(np.concatenate, zip(*parts, strict=True))
        n_persons, n_columns = examinees.answers.shape
        return examinees._replace(answers=Log.of(persons, columns, values, (n_persons, n_columns)))

    def scores(self, examinees: Examinees) -> SkillScores:
        return score(self.model, examinees, self.seed, self.threads)

    def _apart(self, examinees: Examinees) -> Examinees:
        """Give each person their own random numbers, so that persons with equal answers get different draws."""
        keys = np.random.default_rng((self.seed, 17)).integers(1 << 32, size=len(examinees.answers), dtype=np.uint32)
        return examinees._replace(keys=keys)


def _agreement(masteries: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    return np.where(profiles, masteries, 1 - masteries)
