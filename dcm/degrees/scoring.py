"""This module finds the posterior of persons' skills under a calibrated model.

The skills are sampled under one draw of the parameters after another, so the calibration's error is part of the result.
A person's random numbers follow from their answers. So equal answers get equal results, whoever else is scored with
them.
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

_POINTS = 32  # Persons are scored under this many draws of the parameters.
_FIRST_SETTLING, _SETTLING, _STEPS_A_STATE = 48, 4, 12
_STATES_A_POINT = 2
_SOFT = 2.5  # Those steps suffice up to this sharpness of the items.
# A step keeps this share of a velocity. With little friction a skill swings about its mean, and averages converge
# sooner.
_KEEP = 0.93
_BLOCK_ANSWERS, _BLOCK_ANSWERS_A_COLUMN = 1 << 16, 128

Result = TypeVar("Result")


class Examinees(NamedTuple):
    """These are persons to be scored. Without `groups` and `covariates`, their results rest on their answers alone.

    The group -1 stands for one that the model does not know, and the covariates are in their own units. `keys` seed
    each person's random numbers. They are needed only if persons with equal answers are to get different draws.
    """

    answers: Answers
    groups: np.ndarray | None = None  # (N,)
    covariates: np.ndarray | None = None  # (N, D)
    keys: np.ndarray | None = None  # uint32 (N,)

    def take(self, rows: np.ndarray) -> "Examinees":
        background = (None if own is None else own[rows] for own in self[1:])
        return Examinees(of_persons(self.answers, rows), *background)


class SkillScores(NamedTuple):
    """Scoring gives these results for each person.

    `mastery` has the posterior probabilities of mastery, and `means` and `errors` the posterior means and SDs of the
    skills. `random` is the probability that the person answered at random.
    """

    mastery: np.ndarray  # (N, K)
    means: np.ndarray  # (N, K)
    errors: np.ndarray  # (N, K)
    random: np.ndarray  # (N,)


class Scoring:
    """This sampler draws the skills of one block of persons, under one draw of the model's parameters after another."""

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
        self.walk.forces = self.walk.forces._replace(on_items=np.zeros((0, 5)))  # The items do not move.
        # Steep items shorten the steps, so more are needed.
        self._steps = round(_STEPS_A_STATE * np.clip(model.sharpness / _SOFT, 1, 3))
        self._sums = np.zeros((3, self.walk.skills.size), np.float32)
        self._untallied = kernels.degrees.dynamics.Tally(np.zeros(0), np.zeros(0), standards.DOUBT, *self._sums)

    def states(self, states_a_point: int = _STATES_A_POINT) -> Iterator[int]:
        """Draw the persons' skills again and again, and yield each time the number of the parameters' draw in use.

        The caller reads the new skills from `skills()`. Each draw of the parameters serves for `states_a_point` draws
        of the skills, which are nearly independent.
        """
        model, walk, blurs = self.model, self.walk, standards.blurs(self.model)
        stiffness = walk.stiffness(model.items.mean(axis=0))
        for number, draw in enumerate(model.spaced_draws(_POINTS)):
            _, items, coefficients, offsets = walk.unknowns
            items[:], coefficients[:], offsets[:] = model.items[draw], self._coefficients[draw], self._offsets[draw]
            walk.set_reaches(stiffness)
            self._move(self._untallied, _SETTLING if number else _FIRST_SETTLING)
            tallied = self._untallied._replace(thresholds=model.thresholds[draw], blurs=blurs)
            for _ in range(states_a_point):
                walk.draw_attention(model.random_answers[draw], self._rng)
                self._move(tallied, self._steps)
                yield draw

    def skills(self) -> np.ndarray:
        """Return the present (n, K) draw of the skills. For a person who answers at random, it comes from the prior."""
        return self.answers.restored(self.walk.skills)

    def attentive(self) -> np.ndarray:
        """Return for each person whether the present draw takes their answers as serious, and not as random."""
        return self.answers.restored(self.walk.attentive) > 0

    def scores(self) -> SkillScores:
        """Run the sampler to its end, and return each person's posterior averages over the draws.

        In a draw that takes a person to answer at random, the prior distribution of their skills is counted instead.
        """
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
    """Split the persons into successive blocks, call `work` for each in threads, and return its results in order.

    `work` gets a sampler of the block's skills, and the numbers of the block's rows in `persons`.
    """
    n, n_columns = persons.answers.shape
    n_blocks = -(-int(tally(persons.answers, None)) // max(_BLOCK_ANSWERS, _BLOCK_ANSWERS_A_COLUMN * n_columns))
    blocks, results = np.array_split(np.arange(n), min(max(n_blocks, 1), n)), {}

    def run(block: int, _: int) -> None:
        results[block] = work(Scoring(model, persons.take(blocks[block]), seed), blocks[block])

    run_shards(run, len(blocks), threads)
    return [results[block] for block in range(len(blocks))]


def score(model: SkillModel, persons: Examinees, seed: int, threads: int) -> SkillScores:
    """Return the persons' probabilities of mastery and their estimated skills under a calibrated model."""
    parts = in_blocks(model, persons, seed, threads, lambda scoring, _: scoring.scores())
    return SkillScores(*map(np.concatenate, zip(*parts, strict=True)))
