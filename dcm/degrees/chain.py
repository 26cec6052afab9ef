"""One Markov chain samples the persons' skills and all parameters of the model in `skill_model`.

It takes Langevin steps, which follow the gradient of the log posterior with added noise. The size of a value's step is
called its reach.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm import kernels
from dcm.data import Responses
from dcm.degrees import priors
from dcm.degrees.skill_model import GUESS, LOCATION, SLOPE, STRICTNESS, TOP, SkillModel, SkillTest, covariate_terms
from dcm.degrees.walk import STEP, ListedAnswers, Walk
from dcm.engines.counted_persons import at_effective_size, groups_of, weights_of
from dcm.engines.sampling.markov_chain import MarkovChain
from dcm.limits import SMALLEST_GROUP

STEPS_A_ROUND = 8  # This many steps lie between two draws of who answers at random.
_ROUNDS_A_TUNING, _UNWATCHED_ROUNDS = 4, 12
_FIRST_SLOPES = (2.2, 4.5)  # Chains start on both sides of what is usual, so that slow mixing shows.
_LEAST_PRECISION = 8.0  # The information on a logit changes by a factor of e in one unit, so a step must be shorter.
_KEEP = 0.85  # A person keeps this share of their velocity from step to step.
_SETTLING = 48  # When a chain starts from a given model, the persons get this many steps to adapt to it.
_NAMES = list(priors.POOLS)


class Sample(NamedTuple):
    """A sample holds the data to which the chains fit the model: the persons' answers, weights, groups and covariates.

    The weights sum to the effective sample size, and `n_groups` is 0 without groups. `covariates` holds the terms that
    `covariate_terms` makes, and `coding` the centre and scale of each original covariate. `anchors` has the five values
    of each item that is held fixed, and NaN for the items that are estimated.
    """

    answers: ListedAnswers
    weights: np.ndarray  # (N,)
    groups: np.ndarray  # (N,)
    n_groups: int
    covariates: np.ndarray  # (N, terms)
    coding: np.ndarray  # (2, D)
    anchors: np.ndarray  # (items, 5)

    @staticmethod
    def of(
        test: SkillTest, responses: Responses, covariates: np.ndarray, anchors: np.ndarray | None = None
    ) -> "Sample":
        """Prepare the responses for the chains. `covariates` has a row for each person, and is not yet standardised."""
        weights, n_groups = weights_of(at_effective_size(responses)), len(responses.group_names)
        anchors = np.full((test.n_items, 5), np.nan) if anchors is None else anchors
        coded = _coded(covariates, groups_of(responses), n_groups)
        return Sample(ListedAnswers(test, responses.answers), weights, groups_of(responses), n_groups, *coded, anchors)


def _coded(covariates: np.ndarray, groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardise the covariates, and return each person's regression terms with the centres and scales that were used.

    A person with a high leverage, as in a rare category, would decide their own expected skills and could be read off
    the effects. Such persons count as average, and so do the members of tiny groups.
    """
    if not covariates.shape[1]:
        return covariates, np.zeros((2, 0))
    usual = np.bincount(groups)[groups] >= SMALLEST_GROUP
    scaled = (covariates - covariates.mean(axis=0)) / (covariates.std(axis=0) + 1e-12)
    design = covariate_terms(np.column_stack([np.ones(len(groups)), scaled]), groups, n_groups) * usual[:, None]
    usual &= (scipy.linalg.orth(design) ** 2).sum(axis=1) < 1 / SMALLEST_GROUP + 1e-9
    centres, scales = np.zeros((2, covariates.shape[1]))
    if usual.any():
        centres, scales = covariates[usual].mean(axis=0), covariates[usual].std(axis=0)
    scales[scales == 0] = np.inf
    return covariate_terms((covariates - centres) / scales * usual[:, None], groups, n_groups), np.array(
        [centres, scales]
    )


class SkillChain(MarkovChain):
    """This Markov chain draws the persons' skills and the parameters of the items and the population together.

    An iteration is a round of Langevin steps, followed by Gibbs steps for who answers at random. `number` tells the
    chains of one fit apart, so that they start at different values. If a `start` is given, such as a model that was
    calibrated on some of the persons, the chain begins at one of its draws.
    """

    def __init__(self, sample: Sample, number: int, rng: np.random.Generator, start: SkillModel | None) -> None:
        super().__init__()
        answers, self.rng = sample.answers, rng
        # Until the chain has found its way, many persons would be mistaken for answering at random.
        self._first_watch = _UNWATCHED_ROUNDS if start is None else 0
        n_known, self.is_anchor = 1 + sample.covariates.shape[1], ~np.isnan(sample.anchors[:, 0])
        n_terms = n_known + priors.n_factors(answers.test.entries.shape[1]) + 1
        keys = rng.integers(1 << 32, size=answers.width, dtype=np.uint32)
        self.walk = walk = Walk(
            answers, n_terms, sample.n_groups, sample.groups, sample.covariates, sample.weights, keys, _KEEP
        )
        walk.forces = walk.forces._replace(information=np.zeros((answers.test.n_items, 5, 5)))
        pools = priors.POOLS_WITH_ANCHORS if self.is_anchor.any() else priors.POOLS
        hyperpriors, size = np.array(list(pools.values()), dtype=float), len(walk.gradient)
        self.calibration = kernels.degrees.dynamics.Calibration(
            np.zeros(size),
            walk.gradient,
            np.zeros((answers.test.n_items, 5, 5)),
            np.zeros(size),
            self._pool_of(sample),
            self._unit_weights(),
            np.column_stack([hyperpriors[:, 0], (2 * hyperpriors[:, 2]) ** 2]),
            hyperpriors,
        )
        self.random_answers = np.array([0.001, 0.3])
        self._start(sample.anchors, _FIRST_SLOPES[number % len(_FIRST_SLOPES)])
        self._item_information, self._information = np.zeros((answers.test.n_items, 5, 5)), np.zeros(size)
        if start is not None:
            draw = number * (start.n_draws - 1) % start.n_draws
            walk.unknowns.items[:], walk.unknowns.offsets[:] = start.items[draw], start.offsets[draw]
            walk.unknowns.coefficients[:], self.random_answers = start.coefficients[draw], start.random_answers[draw]
            walk.set_reaches(walk.stiffness(walk.unknowns.items))
        self._move(1 if start is None else _SETTLING)  # The parameters' reaches are still 0, so they do not move.
        self._tune(passes=1, memory=0)

    def iterate(self) -> None:
        self._move(STEPS_A_ROUND)
        if self.iterations >= self._first_watch:
            self._draw_random_answers()
        if (rounds := self.iterations + 1) % _ROUNDS_A_TUNING == 0:
            self._tune(_ROUNDS_A_TUNING, memory=min(0.8, rounds / 40))

    def _move(self, n_steps: int) -> None:
        walk, key = self.walk, self.rng.integers(1 << 63, dtype=np.uint64)
        state = walk.answers.lists, walk.persons, walk.unknowns, self.calibration, walk.forces
        kernels.degrees.dynamics.move_all(*state, n_steps, key)

    def _unit_weights(self) -> np.ndarray:
        """Return each parameter's weight in the prior that holds the skills' mean variance near 1.

        Only the loadings and residual SDs have a weight. With anchor items all weights are 0, since those set the unit.
        """
        _, coefficients, _ = self.walk.parts(weights := np.zeros(len(self.walk.gradient)))
        coefficients[:, self.walk.n_known :] = 0 if self.is_anchor.any() else 1 / len(coefficients)
        return weights

    def _pool_of(self, sample: Sample) -> np.ndarray:
        """Return for each parameter the number of its prior in `priors.POOLS`, or -1 if the parameter is held fixed."""
        walk, test = self.walk, self.walk.answers.test
        items, coefficients, offsets = walk.parts(pool_of := np.zeros(len(walk.gradient), dtype=int))
        items[:] = np.arange(5)
        items[test.item_of[np.diff(test.first_need) == 1], STRICTNESS] = -1  # One attribute has nothing to combine.
        items[self.is_anchor] = -1
        coefficients[:] = _NAMES.index("further loading")
        coefficients[:, 0], coefficients[:, 1 : walk.n_known] = _NAMES.index("intercept"), _NAMES.index("effect")
        coefficients[:, walk.n_known], coefficients[:, -1] = _NAMES.index("general loading"), _NAMES.index("residual")
        # A tiny group's own mean would give its members away.
        is_tiny = np.bincount(sample.groups, minlength=len(offsets))[: len(offsets)] < SMALLEST_GROUP
        offsets[:] = np.where(is_tiny, -1, _NAMES.index("offset"))[:, None]
        return pool_of

    def _start(self, anchors: np.ndarray, slope: float) -> None:
        """Start the items by their shares of right answers, and the persons by their total scores."""
        walk, answers = self.walk, self.walk.answers
        items, coefficients = walk.unknowns.items, walk.unknowns.coefficients
        right, given = (np.bincount(answers.test.item_of, totals) for totals in answers.column_totals.T)
        shares = (right + 1) / (given + 2)
        items[:, GUESS] = scipy.special.logit(np.minimum(0.18, 0.6 * shares))
        items[:, TOP] = -scipy.special.logit(np.minimum(0.12, 0.6 * (1 - shares)))
        items[:, STRICTNESS], items[:, SLOPE] = priors.POOLS["strictness"].centre, np.log(slope)
        items[:, LOCATION] = 2 * (shares.mean() - shares)
        items[self.is_anchor] = anchors[self.is_anchor]
        coefficients[:, walk.n_known + 1 :] = self.rng.normal(0, 0.05, coefficients[:, walk.n_known + 1 :].shape)
        coefficients[:, 0], coefficients[:, walk.n_known], coefficients[:, -1] = 2 * shares.mean() - 1, 0.75, 0.55
        surplus = (answers.right - answers.sums_over_answered(shares[answers.test.item_of])) / (answers.answered + 4)
        walk.traits[0] = surplus / (surplus[: answers.n].std() + 1e-9)

    def _tune(self, passes: int, memory: float) -> None:
        """Adapt the size of each parameter's step, so that a parameter with more information takes shorter steps.

        The information is a running average. Its earlier value has the weight `memory`, and the rest goes to the mean
        of the latest `passes` over the answers.
        """
        walk, moving = self.walk, self.calibration
        walk.set_reaches(walk.stiffness(walk.unknowns.items))
        self._item_information += (1 - memory) * (walk.forces.information / passes - self._item_information)
        walk.forces.information[:] = 0
        self._information += (1 - memory) * (self._population_information() - self._information)
        is_free = moving.pool_of >= 0
        # A pool's variance is drawn anew at every step, so there is room for it to shrink.
        prior_precisions = 2 / moving.pools[moving.pool_of, 1] + _LEAST_PRECISION
        prior_precisions += 4 * kernels.degrees.dynamics.UNIT_PRECISION * moving.unit_weights
        moving.reaches[:] = is_free * STEP / np.sqrt(2 * self._information + prior_precisions)
        free, precisions = walk.parts(is_free)[0], walk.parts(prior_precisions)[0]
        blocks = 1.5 * self._item_information * (free[:, :, None] & free[:, None]) + precisions[:, None] * np.eye(5)
        roots = np.linalg.inv(np.linalg.cholesky(blocks)).transpose(0, 2, 1)
        moving.item_reaches[:] = STEP * roots * free[:, :, None]

    def _population_information(self) -> np.ndarray:
        """Estimate the information on each coefficient and group offset, as the persons' sum of squared gradients.

        The result is a vector over all parameters, with 0 for those of the items.
        """
        walk, n_terms = self.walk, self.walk.unknowns.coefficients.shape[1]
        squares = walk.forces.on_skills.reshape(walk.skills.shape) ** 2 * walk.persons.weights
        _, coefficients, offsets = walk.parts(information := np.zeros(len(walk.gradient)))
        coefficients[:, :-1] = squares @ (walk.predictors[: n_terms - 1] ** 2).T
        coefficients[:, -1] = (squares * walk.predictors[n_terms - 1 :] ** 2).sum(axis=1)
        if len(offsets):
            offsets[:] = np.transpose([np.bincount(walk.persons.groups, own, len(offsets)) for own in squares])
        return information

    def _draw_random_answers(self) -> None:
        """Draw anew who answers at random, what share of the population does, and how often such answers are right."""
        walk, answers, chances = self.walk, self.walk.answers, priors.RANDOM_CHANCES
        walk.draw_attention(self.random_answers, self.rng)
        at_random = walk.weights - walk.persons.weights
        right, wrong = at_random @ answers.right, at_random @ (answers.answered - answers.right)
        logliks = right * np.log(chances) + wrong * np.log1p(-chances)
        share = self.rng.beta(*np.add(priors.RANDOM_SHARE, [at_random.sum(), walk.persons.weights.sum()]))
        self.random_answers = np.array(
            [max(share, 1e-9), chances[np.argmax(logliks + self.rng.gumbel(size=len(chances)))]]
        )
