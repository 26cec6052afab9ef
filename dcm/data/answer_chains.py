"""One answer with several possible values is written exactly as a chain of binary columns.

A score of s passes steps 1 to s and fails the next, as in the sequential model of Ma and de la Torre (2016). If p_c is
the chance of a 1 in the chain's column c for a person who reaches that column, then

    P(score = s) = p_1 ... p_s (1 - p_{s+1})

An item with options has a column for the right one, and then one for each wrong option but the last. Such a chain goes
on after a 0, and stops at the option that was chosen:

    P(option c) = (1 - p_1) ... (1 - p_{c-1}) p_c

A column that is not reached counts as missing. So the product over the binary columns is the answer's likelihood, and
the engines need not know of chains. An item that is only right or wrong is a chain of one column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcm.data.cell_values import MISSING
from dcm.data.sparse_log import Answers, Log, counting_up, of_items
from dcm.data.steps import SCORE_OF


@dataclass(frozen=True, eq=False)
class AnswerChains:
    """This class converts between answers and the J binary columns in which the engines see them.

    A score of partial credit, or a choice among options, takes several successive columns, which are called its chain.
    """

    lengths: np.ndarray  # The number of columns in each chain, in the order of the columns.
    of_options: np.ndarray | bool = False  # This marks the chains that hold a choice among options, and not a score.

    @cached_property
    def any_long(self) -> bool:
        """Whether any answer takes more than one column."""
        return bool(self.lengths.max() > 1)

    @cached_property
    def starts(self) -> np.ndarray:
        """This array has the index of the first binary column of each item's answer."""
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def chain_of(self) -> np.ndarray:
        """This array says for each of the J binary columns which item's answer it is a part of."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @cached_property
    def start_of(self) -> np.ndarray:
        """This array has for each of the J binary columns the first column of the same item's answer."""
        return self.starts[self.chain_of]

    @cached_property
    def place(self) -> np.ndarray:
        """This array has each binary column's place among those of the same item's answer, counted from 0."""
        return np.arange(len(self.chain_of)) - self.start_of

    @cached_property
    def is_start(self) -> np.ndarray:
        """This mask marks the first binary column of each item's answer, which is missing only if the answer is."""
        return self.place == 0

    @cached_property
    def _holds_options(self) -> np.ndarray:
        return np.broadcast_to(self.of_options, self.lengths.shape)[self.chain_of]

    @cached_property
    def is_distractor(self) -> np.ndarray:
        """The (J,) mask of the columns in which a 1 means that some wrong option was chosen, and not a success."""
        return self._holds_options & ~self.is_start

    def encode(self, cells: Answers) -> Answers:
        """Turn the items' scores, held as the bytes that `dcm.data.steps` describes, into (N, J) binary columns."""
        if not self.any_long:
            return cells
        if not isinstance(cells, Log):
            return self._column_values(cells.repeat(self.lengths, axis=1), np.arange(len(self.place)))
        counts = self.lengths[cells.items]
        columns = counting_up(self.starts[cells.items], counts)
        values = self._column_values(cells.values.repeat(counts), columns)
        return Log.of(cells.persons.repeat(counts), columns, values, (len(cells), len(self.place)))

    def _column_values(self, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Give for each stored score a 1 if it passed that column's step, 0 if it failed there, and else MISSING."""
        scores, place = SCORE_OF[cells], self.place[columns]
        return np.where(scores < place, MISSING, scores > place).astype(np.uint8, order="C")

    def with_choices(self, scored: Answers, chosen: np.ndarray) -> Answers:
        """Add the columns of the wrong options to `scored`, which has all other columns.

        `chosen` (N, chains) holds the option of each answer, counted from 0 for the right one. It is -1 where that is
        not known, and then only the first column of the chain says anything.
        """
        own, distractors = np.flatnonzero(~self.is_distractor), np.flatnonzero(self.is_distractor)
        if not isinstance(scored, Log):
            answers = np.empty((len(scored), len(self.place)), dtype=np.uint8)
            options, place = chosen[:, self.chain_of[distractors]], self.place[distractors]
            answers[:, own], answers[:, distractors] = scored, np.where(options < place, MISSING, options == place)
            return answers
        persons, firsts = scored.persons, own[scored.items]
        options = np.where(self._holds_options[firsts], chosen[persons, self.chain_of[firsts]], 0)
        counts = 1 + options.clip(0, self.lengths[self.chain_of[firsts]] - 1)
        columns = counting_up(firsts, counts)
        is_chosen = self.place[columns] == options.repeat(counts)
        values = np.where(self.is_distractor[columns], is_chosen, scored.values.repeat(counts))
        return Log.of(persons.repeat(counts), columns, values, (len(scored), len(self.place)))

    def choices(self, answers: np.ndarray) -> np.ndarray:
        """Read from binary columns which option each person chose on each item: 0 for the right one, and -1 if unknown.

        The result is (N, chains), and means nothing for an item that has a score in place of options.
        """
        passed = np.add.reduceat(answers == 0, self.starts, axis=1, dtype=np.int16)
        has_stopped = np.logical_or.reduceat(answers == 1, self.starts, axis=1)
        return np.where(has_stopped | (passed == self.lengths), passed, -1)

    def scores(self, answers: np.ndarray) -> np.ndarray:
        """Turn (N, J) binary columns into each person's score on each item, with NaN where an answer is missing."""
        points = np.add.reduceat((answers == 1) & ~self.is_distractor, self.starts, axis=1, dtype=float)
        return np.where(answers[:, self.starts] == MISSING, np.nan, points)

    def first_columns(self, answers: Answers) -> Answers:
        """Keep only each item's first binary column, so that counting what is not missing counts whole answers."""
        return of_items(answers, self.is_start, closed_up=True) if self.any_long else answers

    def without_distractors(self, answers: Answers) -> Answers:
        """Drop the columns of wrong options, so that every 1 that remains is a point of a score."""
        return of_items(answers, ~self.is_distractor, closed_up=True) if self.is_distractor.any() else answers

    def with_unreached(self, answers: Answers) -> Answers:
        """Put 0 into the columns that an answer did not reach, so that only missing answers leave columns missing."""
        if not self.any_long:
            return answers
        if not isinstance(answers, Log):
            return np.where((answers == MISSING) & (answers[:, self.start_of] != MISSING), np.uint8(0), answers)
        persons, chains = answers.persons, self.chain_of[answers.items]
        is_last = np.append((np.diff(persons) != 0) | (np.diff(chains) != 0), True)[: len(chains)]
        counts = np.where(is_last, self.lengths[chains] - self.place[answers.items], 1)
        columns = counting_up(answers.items, counts)
        values = answers.values.repeat(counts) * (columns == answers.items.repeat(counts))
        return Log.of(persons.repeat(counts), columns, values, answers.shape)

    def hide_unreached(self, answers: np.ndarray) -> None:
        """Make missing, in place, those of the simulated (N, J) columns that a person would not have reached."""
        for column in np.flatnonzero(~self.is_start):
            goes_on = 0 if self.is_distractor[column] else 1
            answers[answers[:, column - 1] != goes_on, column] = MISSING

    def reach(self, success: np.ndarray) -> np.ndarray:
        """Give the (n, J) chances of reaching each column, from the chances of a 1 in each for those who reach it."""
        reached = np.ones_like(success)
        for column in np.flatnonzero(~self.is_start):
            goes_on = 1 - success[:, column - 1] if self.is_distractor[column] else success[:, column - 1]
            reached[:, column] = reached[:, column - 1] * goes_on
        return reached

    def score_moments(self, success: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the mean and variance of each item's score, and the mean's derivative by each step's chance.

        `success` holds the (n, J) chances of a 1 in each column. The results have that shape too, and an item's mean
        and variance stand in its first column.
        """
        mean, square, slopes = success.copy(), success.copy(), np.ones_like(success) * ~self.is_distractor
        # Going backward, each column collects the points that it and all later columns bring to those who reach it.
        for column in np.flatnonzero(~self.is_start & ~self.is_distractor)[::-1]:
            slopes[:, column - 1] = 1 + mean[:, column]
            square[:, column - 1] *= 1 + 2 * mean[:, column] + square[:, column]
            mean[:, column - 1] *= 1 + mean[:, column]
        return mean, square - mean**2, slopes * self.reach(success)
