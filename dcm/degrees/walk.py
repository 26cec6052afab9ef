"""This module holds the sampler's state, which `kernels.degrees.dynamics` moves in calibration and in scoring alike.

A person's traits are standard normal: first the shared factors, then a residual for each skill. The skills are linear
in them. A reach is the size of a value's step, and W is the number of persons after padding.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from dcm import kernels
from dcm.data import MISSING
from dcm.data.sparse_log import Answers, Log
from dcm.degrees.skill_model import GUESS, SLOPE, TOP, SkillTest

STEP = 0.8  # A step spans this many posterior SDs, given all else. Longer steps mix faster, and bias the draws more.
_LANES, _FULL_ENOUGH = 16, 0.4
_ODD = np.uint64(0x9E3779B97F4A7C15)


class ListedAnswers:
    """This class lays out the answers for the compiled sampler, as a list of persons and answers for each column.

    Persons who answered the same columns are put side by side, which is quicker. So the sampler's arrays hold the
    persons in the sequence `order`, and are padded to the length `width`, called W.
    """

    def __init__(self, test: SkillTest, answers: Answers) -> None:
        self.test, self.n, n_columns = test, len(answers), len(test.entries)
        self.width = (self.n // _LANES + 1) * _LANES
        marks = np.random.default_rng(0).integers(1 << 63, size=(n_columns, 2), dtype=np.uint64)
        booklets = np.zeros(self.n, np.uint64)
        for j, (persons, _) in enumerate(columns := _by_column(answers)):
            booklets[persons] += marks[j, 0]
        self.order = np.argsort(booklets, kind="stable")
        place_of = np.argsort(self.order).astype(np.int32)
        self.answered, self.right = np.zeros(self.width), np.zeros(self.width)
        # These count the right and all answers.
        self.column_totals = np.array([(values.sum(), len(values)) for _, values in columns])
        patterns, listed, codes = np.zeros(self.width, np.uint64), [], []
        for j, (persons, values) in enumerate(columns):
            places = place_of[persons]
            self.answered[places] += 1
            self.right[places] += values
            patterns[places] += marks[j, values]
            listed.append(self._padded(places))
            codes.append(np.full(len(listed[j]), MISSING, np.uint8))
            codes[j][np.searchsorted(listed[j], places)] = values
        self.patterns = (patterns * _ODD >> np.uint64(32)).astype(np.uint32)  # Equal answers get equal hashes.
        starts, flat = np.cumsum([0, *map(len, listed)]), map(np.concatenate, (listed, codes))
        self.lists = kernels.degrees.forces.AnswerLists(starts, *flat, test.first_need, test.needs[1], test.item_of)

    def _padded(self, places: np.ndarray) -> np.ndarray:
        """Pad the list of the persons who answered a column, so that it fills whole SIMD vectors.

        Vectors of neighbouring persons are quicker to load. So those who gave no answer fill the gaps, if they are few
        enough.
        """
        vectors = np.unique(places // _LANES)
        if len(places) >= _FULL_ENOUGH * _LANES * len(vectors):
            return (_LANES * vectors[:, None] + np.arange(_LANES, dtype=np.int32)).ravel()
        return np.append(np.sort(places), np.full(-len(places) % _LANES, self.width - 1, np.int32))

    @cached_property
    def given(self) -> np.ndarray:
        """These indices pick the observed answers out of the sampler's list of answers, which also holds padding."""
        return np.flatnonzero(self.lists.codes != MISSING)

    @cached_property
    def columns(self) -> np.ndarray:
        """This array has the column of each observed answer, in the order in which the sampler lists the answers."""
        return np.searchsorted(self.lists.starts, self.given, side="right") - 1

    @cached_property
    def persons(self) -> np.ndarray:
        """This array has each observed answer's row in the data, in the order in which the sampler lists them."""
        return self.order[self.lists.persons[self.given]]

    @cached_property
    def _answered(self) -> Any:
        """This sparse (J, W) array is 1 where a person answered a column."""
        lists, is_given = self.lists, (self.lists.codes != MISSING).astype(np.float32)
        return scipy.sparse.csr_array((is_given, lists.persons, lists.starts), (len(lists.item_of), self.width))

    def sums_over_answered(self, of_columns: np.ndarray) -> np.ndarray:
        """Sum the (J, ...) values over the columns that each person answered, and return the sums as (..., W)."""
        return (self._answered.T @ of_columns.astype(np.float32)).T

    def arranged(self, of_persons: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Turn (N, ...) values of the persons into the sampler's (..., W) layout: transposed, reordered and padded."""
        values: np.ndarray = np.zeros((*of_persons.shape[1:], self.width), dtype)
        values[..., : self.n] = of_persons[self.order].T
        return values

    def restored(self, arranged: np.ndarray) -> np.ndarray:
        """Turn (..., W) values in the sampler's layout back into (N, ...), with the persons in their original order."""
        values = np.empty((self.n, *arranged.shape[:-1][::-1]), arranged.dtype)
        values[self.order] = arranged[..., : self.n].T
        return values


def _by_column(answers: Answers) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return for each column the persons who answered it, and their answers."""
    if not isinstance(answers, Log):
        given = (np.flatnonzero(column != MISSING).astype(np.int32) for column in answers.T)
        return [(persons, column[persons]) for persons, column in zip(given, answers.T, strict=True)]
    order = np.argsort(answers.items, kind="stable")
    ends = np.bincount(answers.items, minlength=answers.shape[1]).cumsum()[:-1]
    return list(zip(np.split(answers.persons[order], ends), np.split(answers.values[order], ends), strict=True))


class Walk:
    """A walk holds the present state of one chain: the persons' skills, the parameters, and their gradients.

    Each skill has `n_terms` coefficients, and `covariates` has a row for each person. `keys` seed each person's random
    numbers, and `keep` is the share of a person's velocity that lasts from one step to the next.
    """

    def __init__(
        self,
        answers: ListedAnswers,
        n_terms: int,
        n_groups: int,
        groups: np.ndarray,
        covariates: np.ndarray,
        weights: np.ndarray,
        keys: np.ndarray,
        keep: float,
    ) -> None:
        self.answers, self.weights, self.n_known = answers, answers.arranged(weights), 1 + covariates.shape[1]
        (_, k), width, n_items = answers.test.entries.shape, answers.width, answers.test.n_items
        self.predictors = np.zeros((n_terms - 1 + k, width), np.float32)
        self.predictors[0], self.predictors[1 : self.n_known] = 1, answers.arranged(covariates)
        self.traits, self.skills = self.predictors[self.n_known :], np.zeros((k, width), np.float32)
        self.reaches, self.attentive = np.zeros_like(self.traits), np.ones(width, np.float32)
        self.random_probabilities, self._random_chance = np.zeros(width), 0.5
        self.persons = kernels.degrees.dynamics.WalkingPersons(
            self.predictors.ravel(),
            np.zeros(self.traits.size, np.float32),
            self.reaches.ravel(),
            self.skills.ravel(),
            answers.arranged(groups, np.int32),
            self.attentive,
            self.weights.copy(),
            keys,
            keep,
        )
        shapes = (n_items, 5), (k, n_terms), (n_groups, k)
        self._ends = np.cumsum([np.prod(shape) for shape in shapes])
        self._shapes, values = shapes, np.zeros(self._ends[-1])
        self.unknowns = kernels.degrees.dynamics.Unknowns(values, *self.parts(values))
        self.gradient = np.zeros_like(values)
        self.forces = kernels.degrees.forces.Forces(
            np.zeros(k * width, np.float32),
            self.parts(self.gradient)[0],
            np.ones(len(answers.lists.codes), np.float32),
            np.zeros(width, np.float32),
            np.zeros((0, 5, 5)),
        )

    def parts(self, flat: np.ndarray) -> list[np.ndarray]:
        """Split a vector over all parameters into three views: the items' values, the coefficients and the offsets."""
        return [part.reshape(shape) for part, shape in zip(np.split(flat, self._ends[:-1]), self._shapes, strict=True)]

    def stiffness(self, items: np.ndarray) -> np.ndarray:
        """Estimate the greatest curvature of each person's log-likelihood along each skill, under these items' values.

        The result is (K, W). The more curvature there is, the shorter the sampler's steps must be.
        """
        test = self.answers.test
        rise = np.abs(scipy.special.expit(items[:, TOP]) - scipy.special.expit(items[:, GUESS]))
        bends = (np.exp(2 * items[:, SLOPE]) * rise / 4)[test.item_of]
        return self.answers.sums_over_answered(test.entries * (bends / np.sqrt(np.diff(test.first_need)))[:, None])

    def set_reaches(self, stiffness: np.ndarray) -> None:
        """Size the steps of each person's factors and residuals by the curvature that `stiffness` gives."""
        squares = self.unknowns.coefficients[:, self.n_known :] ** 2
        n_factors = squares.shape[1] - 1
        self.reaches[:n_factors] = STEP / np.sqrt(1 + squares[:, :-1].T @ stiffness)
        self.reaches[n_factors:] = STEP / np.sqrt(1 + squares[:, -1:] * stiffness)

    def draw_attention(self, random_answers: np.ndarray, rng: np.random.Generator) -> None:
        """Draw which persons answer at random, given their present skills, and give their answers no weight.

        `random_answers` holds the prior probability of answering at random, and how often such an answer is right.
        """
        answers, (share, chance) = self.answers, random_answers
        at_random = answers.right * np.log(chance) + (answers.answered - answers.right) * np.log1p(-chance)
        odds = scipy.special.logit(share) + at_random - self.forces.logliks
        self.random_probabilities, self._random_chance = scipy.special.expit(odds), chance
        mixed = (self.persons.keys + rng.integers(1 << 63, dtype=np.uint64)) * _ODD
        variates = ((mixed ^ (mixed >> np.uint64(29))) * _ODD >> np.uint64(11)) * 2.0**-53
        self.attentive[:] = variates >= self.random_probabilities
        self.persons.weights[:] = self.weights * self.attentive

    def chances(self) -> np.ndarray:
        """Return the present probability of each observed answer, in the order of `answers.lists.codes`."""
        if self.attentive.all():
            return self.forces.chances
        chances, lists = self.forces.chances.copy(), self.answers.lists
        at_random = np.flatnonzero((self.attentive == 0).take(lists.persons))
        chances[at_random] = np.where(lists.codes[at_random] == 1, self._random_chance, 1 - self._random_chance)
        return chances

    def chances_with(self, items: np.ndarray) -> np.ndarray:
        """Return the probability that each observed answer would have at the present skills, under other items' values.

        The result is in the order of `answers.lists.codes`.
        """
        spare = self.forces._make(np.zeros_like(own) for own in self.forces)
        kernels.degrees.forces.add_forces(self.answers.lists, items, self.persons.skills, self.weights, spare, True)
        return spare.chances

    def prior(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (K, n) prior means and (K, 1) prior SDs of the skills of the persons at these places."""
        _, _, coefficients, offsets = self.unknowns
        means = coefficients[:, : self.n_known] @ self.predictors[: self.n_known, places]
        if len(offsets):
            means += offsets[self.persons.groups[places]].T
        return means, np.linalg.norm(coefficients[:, self.n_known :], axis=1, keepdims=True)
