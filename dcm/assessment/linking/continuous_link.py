"""How a fit with skills in degrees depends on its anchors' curves.

The anchors set the scale. If their curves were given δp(θ) higher, the same answers would be explained by skills
θ_k + a_k + b_k (θ_k − mean), where the shifts a and the stretches b come closest to

    δp(θ) + Σ_k ∂p/∂θ_k · (a_k + b_k (θ_k − mean)) = 0

over the population and the anchors, weighted by 1 / (p (1 − p)), as in Haebara's (1980) linking. The other items move
with the skills. A mastery rate moves as far as the skills at its threshold do, less the threshold's own error.

An anchor may drift in its location. Any other change of its curve counts as the shift that comes closest to it.
"""

import numpy as np
import scipy

from dcm.assessment.linking import drift
from dcm.assessment.linking.deviations import Deviations
from dcm.data import Responses
from dcm.data.sparse_log import tally
from dcm.degrees import item_shifts
from dcm.degrees.choice import Degrees
from dcm.degrees.person_results import Scorer
from dcm.degrees.rivals import examinees_of
from dcm.degrees.skill_model import GUESS, LOCATION, SLOPE, STRICTNESS, TOP, chance, degree
from dcm.engines.counted_persons import weights_of
from dcm.engines.problem import Problem
from dcm.engines.survey_design import design_of
from dcm.inference.checks.chi_squared import principal_axes

_POPULATIONS, _PERSONS_EACH = 16, 32  # draws of the model, and the made-up persons of each
# Where the anchors say little, the fit's priors keep the skills' shifts and stretches about this near to each other.
_SHIFTS_APART, _STRETCHES_APART = 0.5, 0.15
_KNOWN_SHARE = 0.4  # about the share of an anchor's information that is left when the skills are not observed
_LEAST_SPREAD = 0.2  # of the items' locations
_CHANGES_APART = 0.25  # the SD by which one skill's change since the calibration is expected to differ from the others'
_TOLERANCE = 0.01  # of a chance of success


class ContinuousLink:
    """This class relates a fit of continuous skills to its anchors, the items that were held at given values.

    It finds how errors in those values move the estimates, and what the answers say against them. `given` has five
    values for each anchor, and NaN for the other items.
    """

    def __init__(self, problem: Problem, degrees: Degrees, given: np.ndarray) -> None:
        self._problem, self._degrees, self._given = problem, degrees, given
        model, rng = degrees.model, np.random.default_rng((problem.seed, 19))
        self._is_anchor = ~np.isnan(given[:, 0])
        self._columns = np.flatnonzero(self._is_anchor[model.test.item_of])
        self._items = model.test.item_of[self._columns]
        self._places, self._needed, self._starts = model.test.needs_of(self._columns)
        drawn = [model.draw_skills(draw, _PERSONS_EACH, rng) for draw in model.spaced_draws(_POPULATIONS)]
        self._skills = np.concatenate(drawn)[:, self._needed]
        self._chances, self._rises = self._curves(given), self._rises_by_need(given[self._items])
        answers = _answers_by_column(problem.responses)[self._columns]
        self._weights = answers / (len(self._skills) * self._chances * (1 - self._chances))

    def _curves(self, values: np.ndarray) -> np.ndarray:
        """Give the simulated persons' chances of success on the anchor items, with a row for each person.

        `values` holds the five parameters of every item.
        """
        own = values[self._items]
        return chance(own, degree(own[self._places], self._skills), self._starts)

    def _rises_by_need(self, values: np.ndarray) -> np.ndarray:
        """Give the made-up persons' derivatives of each anchor's chance of success by each skill that it needs.

        The result has a row for each person, and a column for each pair of an anchor's column and a skill.
        """
        values = values[self._places]
        degrees = degree(values, self._skills)
        guess, top, strictness = (scipy.special.expit(values[:, i]) for i in (GUESS, TOP, STRICTNESS))
        has_all, has_none = (
            np.multiply.reduceat(own, self._starts, axis=1)[:, self._places] for own in (degrees, 1 - degrees)
        )
        mixed = strictness * has_all * (1 - degrees) + (1 - strictness) * has_none * degrees
        return np.asarray((top - guess) * np.exp(values[:, SLOPE]) * mixed)

    def _by_item(self, of_columns: np.ndarray) -> np.ndarray:
        return np.bincount(self._items, of_columns, len(self._given))[self._is_anchor]

    def anchor_scores(self, errors: np.ndarray, earlier_means: np.ndarray) -> drift.AnchorScores:
        """Gather the evidence that the anchor items have drifted from the values at which they were held.

        `errors` holds the (D, items, 5) simulated errors of those values. `earlier_means` are the (K,) mean skills of
        the calibration's persons, with NaN where they are not known.
        """
        falls = -np.add.reduceat(self._rises, self._starts, axis=1)
        weighted, answers = self._weights * falls, self._weights * self._chances * (1 - self._chances)
        totals = self._by_item((weighted * falls).sum(axis=0)).clip(1e-12)

        def as_shifts(values: np.ndarray) -> np.ndarray:
            return np.asarray(self._by_item((weighted * (self._curves(values) - self._chances)).sum(axis=0)) / totals)

        model, chains = self._degrees.model, self._problem.model.q.coding.chains
        shifts = np.array([as_shifts(self._given + own) for own in errors])
        offsets = np.mean([as_shifts(model.items[draw]) for draw in model.spaced_draws(_POPULATIONS * 2)], axis=0)
        effects = self._by_item((answers * falls).sum(axis=0)) / self._by_item(answers.sum(axis=0)).clip(1e-12)
        item_of = chains.chain_of[: len(self._given)]
        gradient, information, design_effect = self._location_scores(earlier_means)
        return drift.AnchorScores(
            gradient,
            information,
            offsets,
            shifts - shifts.mean(axis=0),
            _TOLERANCE / np.abs(effects).clip(0.05),
            item_of[self._is_anchor],
            np.eye(len(gradient)),
            effects / chains.lengths[item_of[self._is_anchor]],
            design_effect,
        )

    def _location_scores(self, earlier_means: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Give the log-likelihood's gradient in the anchor items' locations, its information, and its design effect.

        The other items' locations and the skills' means are regressed out. If an attribute's only two anchors disagree,
        the answers cannot say which has moved. Two priors then help: new items are of like difficulty for all
        attributes, and all skills change roughly alike.
        """
        problem, model, is_free = self._problem, self._degrees.model, ~self._is_anchor
        scorer, weights = Scorer(model, problem.seed, problem.threads), weights_of(problem.responses)
        scores = item_shifts.person_scores(scorer, examinees_of(problem.model, problem.responses))
        anchors = scores.items[:, self._is_anchor, 0]
        others = np.column_stack([scores.items[:, is_free, 0], scores.means])
        locations, changes = model.items[:, is_free, LOCATION], model.centres.mean(axis=0) - earlier_means
        spread = max(locations.std(), _LEAST_SPREAD) if is_free.any() else _LEAST_SPREAD
        is_known, period = ~np.isnan(changes), problem.model.q.coding.period
        prior = scipy.linalg.block_diag(
            _centring(np.ones((is_free.sum(),) * 2)) / spread**2,
            _centring((period[:, None] == period) * np.outer(is_known, is_known)) / _CHANGES_APART**2,
        )
        prior_gradient = -prior @ np.concatenate([locations.mean(axis=0), np.nan_to_num(changes)])
        axes = principal_axes(others.T * weights @ others + prior)[0]
        slopes = axes @ (axes.T @ (others.T * weights @ anchors))
        residuals = (anchors - others @ slopes) * weights[:, None]
        effect = drift.design_effect(design_of(problem.responses), residuals)
        return residuals.sum(axis=0) - prior_gradient @ slopes, residuals.T @ anchors, effect

    def moved_by(self, errors: Deviations, is_inherited: np.ndarray) -> Deviations:
        """Give the errors that the anchor items' simulated `errors` cause in the fit's rates, items and thresholds.

        The (K,) mask `is_inherited` marks the thresholds of mastery that come from the earlier calibration, and so keep
        its errors.
        """
        model, test = self._degrees.model, self._degrees.model.test
        by_standard = np.bincount(test.standard_of, model.centres.mean(axis=0)) / np.bincount(test.standard_of)
        centres = by_standard[test.standard_of]
        shifts, stretches = (own[:, test.standard_of] for own in self._changes_of_scale(errors.curves, centres))
        at_thresholds = shifts + stretches * (model.thresholds.mean(axis=0) - centres)
        thresholds = np.where(is_inherited, errors.thresholds, at_thresholds)
        scores = scipy.special.ndtri(self._degrees.rates.mean(axis=0))
        spreads = np.linalg.norm(model.coefficients[..., 1:], axis=2).mean(axis=0)
        densities = np.exp(-(scores**2) / 2) / (np.sqrt(2 * np.pi) * spreads)
        entries = test.entries[: len(self._given)]
        means = (entries / entries.sum(axis=1, keepdims=True)).T  # over the skills that each item needs
        curves = np.zeros_like(errors.curves)
        curves[..., SLOPE] = -stretches @ means
        curves[..., LOCATION] = shifts @ means + stretches @ means * (
            model.items[..., LOCATION].mean(axis=0) - centres @ means
        )
        rates = densities * (at_thresholds - thresholds)[:, None]
        return errors._replace(rates=rates, curves=curves, thresholds=thresholds)

    def _changes_of_scale(self, errors: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
        """Give the shifts and stretches of each skill's scale that D simulated errors of the anchor items cause."""
        standard_of = self._degrees.model.test.standard_of
        n, n_standards = self._chances.size, standard_of.max() + 1
        rows = (np.arange(len(self._skills))[:, None] * len(self._columns) + self._places).ravel()
        places = rows, np.tile(standard_of[self._needed], len(self._skills))
        slopes = self._rises, self._rises * (self._skills - centres[self._needed])
        design = scipy.sparse.hstack(
            [scipy.sparse.csr_array((own.ravel(), places), (n, n_standards)) for own in slopes]
        )
        weighted = scipy.sparse.csr_array(design.T.multiply(_KNOWN_SHARE * self._weights.ravel()))
        sums = np.array([weighted @ (self._curves(self._given + own) - self._chances).ravel() for own in errors])
        apart = _centring(np.ones((n_standards, n_standards)))
        prior = np.kron(np.diag([_SHIFTS_APART**-2, _STRETCHES_APART**-2]), apart) + np.eye(2 * n_standards)
        changes = -np.linalg.solve((weighted @ design).toarray() + prior, (sums - sums.mean(axis=0)).T).T
        return np.hsplit(changes, 2)


def _centring(is_together: np.ndarray) -> np.ndarray:
    """Give the matrix that subtracts from each value the mean of its set, and gives 0 for a value in no set.

    `is_together` is true at [a, b] where the values a and b are in the same set.
    """
    return np.asarray(np.diag(is_together.diagonal()) - is_together / is_together.sum(axis=1, keepdims=True).clip(1))


def _answers_by_column(responses: Responses) -> np.ndarray:
    """Give about how many answers each column has, if every person counts for the mean weight."""
    return np.asarray(tally(responses.answers, 0) * weights_of(responses).mean())
