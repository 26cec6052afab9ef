"""The posterior of persons' skills under a calibrated model.

The persons walk under one draw of the parameters after another, so the calibration's error is part of the result.
A person's noise follows from their answers. So equal answers get equal results, whoever else is scored with them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from dcm import kernels
from dcm.data.sparse_log import Answers, of_persons, tally
from dcm.degrees import standards
from dcm.degrees.skill_model import SkillModel
from dcm.degrees.walk import ListedAnswers, Walk
from dcm.engines.threads import run_shards

_POINTS = 32  # draws of the parameters
_FIRST_SETTLING, _SETTLING, _STEPS_A_STATE = 48, 4, 12
_STATES_A_POINT = 2
_SOFT = 2.5  # the sharpness up to which those steps suffice
_KEEP = 0.93  # of a velocity. With little friction a skill swings about its mean, and averages converge sooner.
_BLOCK_ANSWERS, _BLOCK_ANSWERS_A_COLUMN = 1 << 16, 128

Result = TypeVar("Result")


class Examinees(NamedTuple):
    """Persons to score. Without `groups` and `covariates`, their results rest on their answers alone."""

    answers: Answers
    groups: np.ndarray | None = None  # (N,) -1 for a group that the model does not know
    covariates: np.ndarray | None = None  # (N, D) in their own units
    keys: np.ndarray | None = None  # uint32 (N,) of each person's noise, where equal answers are to get other draws

    def take(self, rows: np.ndarray) -> "Examinees":
        background = (None if own is None else own[rows] for own in self[1:])
        return Examinees(of_persons(self.answers, rows), *background)


class SkillScores(NamedTuple):
    mastery: np.ndarray  # (N, K) posterior probabilities
    means: np.ndarray  # (N, K) of the skills
    errors: np.ndarray  # (N, K) their posterior SDs
    random: np.ndarray  # (N,) the probability that the person answered at random


class Scoring:
    """One block of persons on their way through the draws of a model."""

    def __init__(self, model: SkillModel, persons: Examinees, seed: int) -> None:
        self.model, self.answers, n = model, ListedAnswers(model.test, persons.answers), len(persons.answers)
        self.n_points = min(model.n_draws, _POINTS)
        self._rng = np.random.default_rng((seed, 11))
        has_background = persons.groups is not None or persons.covariates is not None
        self._coefficients = model.coefficients if has_background else model.pooled_coefficients
        self._offsets = model.offsets_with_unknown_group if persons.groups is not None else model.offsets[:, :0]
        groups = np.zeros(n, int) if persons.groups is None else persons.groups % max(self._offsets.shape[1], 1)
        covariates = np.zeros((n, model.n_covariates * has_background))
        if persons.covariates is not None:
            covariates = model.terms_of(
                persons.covariates, np.zeros(n, int) if persons.groups is None else persons.groups
            )
        keys = self.answers.patterns if persons.keys is None else self.answers.arranged(persons.keys, np.uint32)
        shape = self._coefficients.shape[2], self._offsets.shape[1]
        self.walk = Walk(self.answers, *shape, groups, covariates, np.ones(n), keys, _KEEP)
        self._steps = round(_STEPS_A_STATE * np.clip(model.sharpness / _SOFT, 1, 3))  # steep items shorten the reaches
        self._sums = np.zeros((3, self.walk.skills.size), np.float32)
        self._untallied = kernels.degrees.dynamics.Tally(np.zeros(0), np.zeros(0), standards.DOUBT, *self._sums)

    def states(self, states_a_point: int = _STATES_A_POINT) -> Iterator[int]:
        """Move on, and yield the model's draw at each new state of `walk`. States are nearly independent."""
        model, walk, blurs = self.model, self.walk, standards.blurs(self.model)
        stiffness = walk.stiffness(model.items.mean(axis=0))
        for number, draw in enumerate(model.spaced_draws(_POINTS)):
            _, items, coefficients, offsets = walk.unknowns
            items[:], coefficients[:], offsets[:] = model.items[draw], self._coefficients[draw], self._offsets[draw]
            walk.set_reaches(stiffness)
            self._move(self._untallied, _SETTLING if number else _FIRST_SETTLING)
            tallied = self._untallied._replace(thresholds=model.thresholds[draw], blurs=blurs)
            for _ in range(states_a_point):
                walk.draw_attention(*model.random_answers[draw], self._rng)
                self._move(tallied, self._steps)
                yield draw

    def skills(self) -> np.ndarray:
        """(n, K) the present draw of the skills. Without the pull of answers they follow the prior."""
        return self.answers.restored(self.walk.skills)

    def attentive(self) -> np.ndarray:
        """(n,) false for those who are at present taken to answer at random."""
        return self.answers.restored(self.walk.attentive) > 0

    def scores(self) -> SkillScores:
        """Run through all states. While a person is taken to answer at random, the prior stands in for the walk."""
        walk, n_states = self.walk, 0
        random, from_prior = np.zeros(self.answers.width), np.zeros((3, *walk.skills.shape))
        for draw in self.states():
            n_states, random = n_states + 1, random + walk.random_probabilities
            if len(absent := np.flatnonzero(walk.attentive == 0)):
                means, spreads = walk.prior(absent)
                above = scipy.special.ndtr((means - self.model.thresholds[draw, :, None]) / spreads)
                from_prior[..., absent] += [above, means, means**2 + spreads**2]
        sums = (self._sums.reshape(from_prior.shape) / self._steps + from_prior) / n_states
        mastery, means, squares = map(self.answers.restored, sums)
        errors = np.sqrt(np.maximum(squares - means**2, 0))
        return SkillScores(mastery.clip(0, 1), means, errors, self.answers.restored(random) / n_states)

    def _move(self, tally: tuple[object, ...], n_steps: int) -> None:
        walk, key = self.walk, self._rng.integers(1 << 63, dtype=np.uint64)
        kernels.degrees.dynamics.move_persons(
            self.answers.lists, walk.persons, walk.unknowns, walk.forces, tally, n_steps, key
        )


def in_blocks(
    model: SkillModel, persons: Examinees, seed: int, threads: int, work: Callable[[Scoring, np.ndarray], Result]
) -> list[Result]:
    """Call `work` with the `Scoring` of each block of successive persons, and with their rows."""
    n, n_columns = persons.answers.shape
    n_blocks = -(-int(tally(persons.answers, None)) // max(_BLOCK_ANSWERS, _BLOCK_ANSWERS_A_COLUMN * n_columns))
    blocks, results = np.array_split(np.arange(n), min(max(n_blocks, 1), n)), {}

    def run(block: int, _: int) -> None:
        results[block] = work(Scoring(model, persons.take(blocks[block]), seed), blocks[block])

    run_shards(run, len(blocks), threads)
    return [results[block] for block in range(len(blocks))]


def score(model: SkillModel, persons: Examinees, seed: int, threads: int) -> SkillScores:
    parts = in_blocks(model, persons, seed, threads, lambda scoring, _: scoring.scores())
    return SkillScores(*map(np.concatenate, zip(*parts, strict=True)))
