"""This module compares three accounts of the same answers: binary attributes, skills in degrees, and one ability.

Each is judged by the log loss of an answer given all other answers (see `left_out`).

A quick score test comes first, since the other two accounts each cost a fit. Under binary attributes, the residuals
r = answer − chance are independent given a person's profile. So each person's sums

    Σ_k Σ_{j≠l, both need k} r_j r_l / (m_j m_l)    and    Σ_{j≠l} r_j r_l

have the posterior mean 0, where item j needs m_j attributes. Degrees of a skill raise the first sum. A general ability,
or persons who answer at random, raise the second.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from dcm.data import QMatrix, Responses
from dcm.degrees.calibration import Calibrated, Effort, calibrate
from dcm.degrees.chain import Sample
from dcm.degrees.left_out import LeftOut
from dcm.degrees.scoring import Examinees
from dcm.degrees.skill_model import SkillTest
from dcm.degrees.standards import Standard
from dcm.degrees.walk import ListedAnswers
from dcm.engines.counted_persons import thinned_rows, weights_of
from dcm.engines.posterior.mastery import settled_sampler
from dcm.engines.problem import Problem
from dcm.errors import InputError
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.population import spaced

BINARY, CONTINUOUS, ONE_ABILITY = "binary", "continuous", "one ability"
MOST_ANSWERS = 1_500_000  # The accounts are compared on a subsample with at most this many answers.
_TESTED_PERSONS, _TESTED_ANSWERS = 1000, 60_000
_TEST_DRAWS, _LOSS_DRAWS = 16, 64
_SWEEPS_A_DRAW = 3
# The test asks for a z of 1.2 in small samples, where degrees are hard to see, and for up to 2.5 in large ones.
_LEAST_Z, _MOST_Z, _Z_A_ROOT_PERSON = 1.2, 2.5, 0.08
_CLEARLY = 2.0  # standard errors
_GENERAL_HANDICAP = 1.4  # The second sum varies more than its persons show, since the fit has not absorbed any of it.
# A mean loss settles long before each parameter does. One ability, which all answers measure, mixes quickly too.
_FOR_LOSSES = {CONTINUOUS: Effort(affordable=3e8), ONE_ABILITY: Effort(16, 24, 3e8)}


class Gap(NamedTuple):
    """A gap says how much lower one model's mean log loss per answer is than another's, with its standard error."""

    gain: np.ndarray
    se: np.ndarray


def raw_covariates(model: Model, responses: Responses) -> np.ndarray:
    """Return the values of the model's covariates, with a row for each person, in their own units."""
    values = model.covariates_of(responses)
    return values if model.covariates is None else values * model.covariates.scale + model.covariates.centre


def examinees_of(model: Model, responses: Responses) -> Examinees:
    """Return the persons of a fit, with their groups and covariates, in the form in which their skills are scored."""
    return Examinees(
        responses.answers, responses.groups, None if model.covariates is None else raw_covariates(model, responses)
    )


def places_in_eta(q: QMatrix, persons: np.ndarray, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Build a function that finds which success probability applies when `persons[i]` answers `columns[i]`.

    It takes the persons' (N, K) binary profiles, and returns for each i an index into eta, the flat array of all items'
    success probabilities.
    """
    places, skills, starts = SkillTest.of(q).needs_of(columns)
    digits, size = 1 << (np.arange(len(places)) - starts[places]), (persons.max(initial=0) + 1) * q.n_attributes
    listed = digits, persons[places] * q.n_attributes + skills, np.append(starts, len(places))
    to_group, firsts = scipy.sparse.csr_array(listed, (len(columns), size)), q.offsets[columns]
    return lambda profiles: firsts + to_group @ profiles.ravel()[:size]


def _binary_chances(
    problem: Problem, points: Sequence[Parameters], answers: ListedAnswers, n: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield n posterior draws of the (N, K) binary profiles, each with the probability that it gives every answer."""
    q, is_right = problem.model.q, answers.lists.codes[answers.given] == 1
    places = places_in_eta(q, answers.persons, answers.columns)
    sampler, points = settled_sampler(problem, points[0]), spaced(points, n)
    for i in range(n):
        sampler.sweep(point := points[i * len(points) // n], _SWEEPS_A_DRAW)
        profiles, chances = sampler.profiles(), np.column_stack([1 - point.eta, point.eta]).ravel()
        yield profiles, chances[2 * places(profiles) + is_right]


def doubts_binary(problem: Problem, points: Sequence[Parameters]) -> bool:
    """Say whether a score test finds more dependence among a person's answers than binary attributes explain."""
    problem = problem.of_rows(thinned_rows(problem.responses, _TESTED_PERSONS, _TESTED_ANSWERS, problem.seed))
    answers = ListedAnswers(SkillTest.of(problem.model.q), problem.responses.answers)
    n, k, signs = answers.n, problem.model.q.n_attributes, 2.0 * answers.lists.codes[answers.given] - 1
    places, skills, starts = answers.test.needs_of(answers.columns)
    shares = 1 / np.diff(starts, append=len(places))
    by_skill = scipy.sparse.csr_array(
        (shares[places], (answers.persons[places] * k + skills, places)), (n * k, len(signs))
    )
    sums, squares = np.zeros((2, n)), np.zeros(len(signs))
    for _, chances in _binary_chances(problem, points, answers, _TEST_DRAWS):
        residuals = signs * (1 - chances)
        sums[0] += ((by_skill @ residuals).reshape(n, k) ** 2).sum(axis=1)
        sums[1] += np.bincount(answers.persons, residuals, n) ** 2
        squares += residuals**2
    sums -= [np.bincount(answers.persons, own, n) for own in (squares * shares, squares)]
    sums *= weights_of(problem.responses)
    within_skills, general = sums.sum(axis=1) / (np.sqrt(n) * sums.std(axis=1) + 1e-12)
    return bool(max(within_skills, general / _GENERAL_HANDICAP) > np.clip(_Z_A_ROOT_PERSON * n**0.5, _LEAST_Z, _MOST_Z))


class Rivals:
    """This class compares how well binary attributes, continuous skills and a single ability predict a fit's answers.

    Each of these three accounts is fitted once, when it is first needed, and on a subsample if the answers are very
    many. `points` are the parameters of the binary fit.
    """

    def __init__(self, problem: Problem, points: Sequence[Parameters], most_persons: float = np.inf) -> None:
        rows = thinned_rows(problem.responses, most_persons, MOST_ANSWERS, problem.seed)
        self.problem, self.points = problem.of_rows(rows), points
        self.test, self._losses = SkillTest.of(problem.model.q), dict[str, np.ndarray]()

    @cached_property
    def sample(self) -> Sample:
        if self.problem.model.q.coding.options:
            raise InputError("The comparison needs a fit of right and wrong answers. Fit again without the options.")
        responses = self.problem.responses
        return Sample.of(self.test, responses, raw_covariates(self.problem.model, responses))

    def calibrated(self, standard: Standard, anchors: np.ndarray | None = None) -> Calibrated:
        """Fit the model of continuous skills to these persons, with any `anchors` held at their given values.

        Where the `standard` sets no threshold of mastery, as many persons pass as under the binary model.
        """
        sample = self.sample if anchors is None else self.sample._replace(anchors=anchors)
        standard = standard._replace(binary_mastery=self._binary[0])
        found = calibrate(sample, standard, self.problem.seed, self.problem.threads)
        self._losses[CONTINUOUS] = found.losses
        return found

    def losses(self, account: str) -> np.ndarray:
        """Return the log loss with which a model predicts each answer from all other answers.

        `account` names the model: "binary" attributes, "continuous" skills, or "one ability".
        """
        if account not in self._losses:
            self._losses[account] = self._binary[1] if account == BINARY else self._losses_of_skills(account)
        return self._losses[account]

    def mean_loss(self, account: str) -> float:
        weights = self.sample.weights[self.sample.answers.persons]
        return float(np.average(self.losses(account), weights=weights))

    def gap(self, better: str, worse: str, columns: np.ndarray | None = None) -> Gap:
        """Measure how much lower the mean log loss of the model `better` is than that of `worse`.

        Each is "binary", "continuous" or "one ability". The (J, m) `columns` mark m sets of columns of answers, and
        each set gets its own result. By default all columns form one set.
        """
        answers, weights = self.sample.answers, self.sample.weights[:, None]
        columns = np.ones((len(self.test.entries), 1)) if columns is None else columns
        gains, counts = (
            scipy.sparse.csr_array((own, (answers.persons, answers.columns)), (answers.n, len(columns)))
            @ columns
            * weights
            for own in (self.losses(worse) - self.losses(better), np.ones(len(answers.given)))
        )
        totals = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
        gain = gains.sum(axis=0) / totals
        return Gap(gain, np.linalg.norm(gains - gain * counts, axis=0) / totals)

    def prefers_binary(self) -> bool:
        """Say whether binary attributes predict the answers clearly better than continuous skills do.

        A small lead is not enough, since binary attributes claim far too much where they are wrong.
        """
        gain, se = self.gap(BINARY, CONTINUOUS)
        return bool(gain[0] > _CLEARLY * se[0])

    @cached_property
    def _binary(self) -> tuple[np.ndarray, np.ndarray]:
        """The binary model gives the persons' (N, K) probabilities of mastery, and each answer's log loss."""
        halves, masters = (LeftOut(), LeftOut()), np.zeros((self.sample.answers.n, self.test.entries.shape[1]))
        draws = _binary_chances(self.problem, self.points, self.sample.answers, _LOSS_DRAWS)
        for i, (profiles, chances) in enumerate(draws):
            halves[2 * i // _LOSS_DRAWS].add(chances)
            masters += profiles
        return masters / _LOSS_DRAWS, LeftOut.pooled(halves)

    def _losses_of_skills(self, account: str) -> np.ndarray:
        sample = self.sample
        if account == ONE_ABILITY:
            sample = sample._replace(answers=ListedAnswers(self.test.with_one_skill(), self.problem.responses.answers))
        standard = Standard.open(("",) * sample.answers.test.entries.shape[1])
        return calibrate(sample, standard, self.problem.seed, self.problem.threads, effort=_FOR_LOSSES[account]).losses
