"""This module computes persons' scores, and sums them over the sample or over answers simulated from the model.

A person's score s is the gradient of their log-likelihood. By Fisher's identity it is the posterior mean of the score
that a known profile would give. With the weights w, the sums are

    gradient = Σ w s        outer = Σ w s sᵀ        spread = Σ w² s sᵀ.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import Responses
from dcm.data.sparse_log import tally
from dcm.engines.counted_persons import groups_of, weighting_effect, weights_of
from dcm.engines.posterior.interface import Posterior, ScoreTotals, in_parts
from dcm.engines.posterior.parameter_places import ParameterPlaces
from dcm.engines.survey_design import SamplingDesign

AFFORDABLE = 1e11  # This many multiplications are affordable.
_SIMULATED_PERSONS = 20_000
_SIMULATED_PER_GROUP = 3000  # With fewer, the noise of many groups' information adds up to false DIF.
_PERSONS_PER_PARAMETER = 50  # The noise of so many simulated persons makes the standard errors about 1% too large.
_ANSWERS_PER_CELL = 200


class PersonScores(NamedTuple):
    """These are the gradients of the log-likelihoods, called scores, of some persons of one group."""

    persons: np.ndarray  # (n,)
    group: int
    scores: np.ndarray  # This is (parameters, n), with the items' parameters before the attribute distribution's.
    by_cells: np.ndarray  # This has a row of derivatives for each distinct success probability.
    in_cell: np.ndarray  # This is the posterior chance that each such probability applies, or 0 without an answer.


def person_scores(fitted: Posterior, features: list[Any], responses: Responses) -> Iterator[PersonScores]:
    """Yield the gradient of each person's log-likelihood by all parameters, for one block of persons at a time.

    `features` describes the parameters of each group's attribute distribution.
    """
    cells = fitted.cells
    by_answer = np.column_stack([-1 / (1 - cells.eta), 1 / cells.eta])
    for persons, group, in_cell, of_attributes in fitted.score_blocks(responses, features):
        answers = np.ascontiguousarray(responses.answers[persons].T)
        scores = np.empty((len(in_cell) + len(of_attributes), len(persons)))
        of_cells, scores[len(in_cell) :] = scores[: len(in_cell)], of_attributes
        kernels.numeric.information_sums.score_cells(answers, cells.item, by_answer, in_cell, of_cells)
        if not cells.are_parameters:
            scores = np.concatenate([cells.to_parameters(of_cells), of_attributes])
        yield PersonScores(persons, group, scores, of_cells, in_cell)


class GradientSums:
    """This class sums the gradients s of persons' log-likelihoods, with their weights w.

    `gradient` is Σ w s. It covers the items' parameters, and those of the attribute distributions that `features`
    describes. For each distinct success probability, `by_cells` sums the derivative by it, and `cell_sizes` the
    expected answers.
    """

    def __init__(self, fitted: Posterior, features: list[Any], design: SamplingDesign | None = None) -> None:
        self.places = ParameterPlaces(fitted.cells.n_parameters, [own.size for own in features])
        self.gradient, self._cells = np.zeros(self.places.size), fitted.cells
        self.by_cells, self.cell_sizes = np.zeros((2, len(fitted.cells.eta)))
        self._design, self._totals = design, np.zeros((design.n_rows if design else 0, self.places.size))

    @property
    def deviations(self) -> np.ndarray:
        """This is the matrix D for which Dᵀ D is the covariance of the summed gradient under the survey design.

        Without a design it has no rows.
        """
        return self._design.deviations(self._totals) if self._design else self._totals

    def add_totals(self, totals: ScoreTotals, group: int) -> None:
        """Add all persons of a group at once. A survey design needs each person's own gradient instead."""
        by_cells = totals.right / self._cells.eta - (totals.total - totals.right) / (1 - self._cells.eta)
        self.gradient[self.places.of_group(group)] += np.append(self._cells.to_parameters(by_cells), totals.features)
        self.by_cells += by_cells
        self.cell_sizes += totals.total


class ScoreSums(GradientSums):
    """This class also sums the products of the gradients: `outer` is Σ w s sᵀ, and `spread` is Σ w² s sᵀ."""

    def __init__(self, fitted: Posterior, features: list[Any], simulated: bool = False) -> None:
        super().__init__(fitted, features, None if simulated else fitted.design)
        self.outer = np.zeros((self.places.size,) * 2)
        self.spread = np.zeros_like(self.outer) if fitted.is_weighted else self.outer

    def add(self, block: PersonScores, group: int, weights: np.ndarray, share: float) -> None:
        """Add some persons' log-likelihood gradients to the sums, each with its weight times `share`.

        The gradients in `block` are overwritten.
        """
        scores = block.scores
        self.gradient[self.places.of_group(group)] += scores @ weights * share
        self.by_cells += block.by_cells @ weights * share
        self.cell_sizes += block.in_cell @ weights * share
        if self._design:
            self._design.add(self._totals, block.persons, (scores * weights).T, self.places.of_group(group))
        if self.spread is self.outer:  # All weights are the same.
            self.places.add(self.outer, group, scores @ scores.T * (weights[0] * share))
            return
        scores *= np.sqrt(weights * share)
        self.places.add(self.outer, group, scores @ scores.T)
        scores *= np.sqrt(weights)
        self.places.add(self.spread, group, scores @ scores.T)


def sum_gradients(fitted: Posterior, features: list[Any]) -> GradientSums:
    """Sum the gradients of the persons' log-likelihoods. Under a survey design the result is a `ScoreSums`."""
    if fitted.design:
        return sum_scores(fitted, features)
    sums = GradientSums(fitted, features)
    for group in _groups_with_members(fitted):
        sums.add_totals(fitted.score_totals(group, features), group)
    return sums


def sum_gradients_by_group(fitted: Posterior, features: list[Any]) -> Iterator[GradientSums]:
    """Yield for each group with members the sum of the gradients of its persons' log-likelihoods."""
    if fitted.design:
        yield from sum_scores_by_group(fitted, features)
        return
    for group in _groups_with_members(fitted):
        sums = GradientSums(fitted, [features[group]])
        sums.add_totals(fitted.score_totals(group, features), 0)
        yield sums


def _groups_with_members(fitted: Posterior) -> list[int]:
    return [group for group, members in enumerate(fitted.members) if len(members)]


def sum_scores(fitted: Posterior, features: list[Any], simulated: bool = False) -> ScoreSums:
    """Sum the gradients of the persons' log-likelihoods, and their outer products.

    Under `simulated`, copies of the persons with answers from the model take their place, and together count for as
    many.
    """
    sums = ScoreSums(fitted, features, simulated)
    for block, weights, share in _weighted_blocks(fitted, features, _affordable(fitted) if simulated else 0):
        sums.add(block, block.group, weights, share)
    return sums


def sum_scores_by_group(fitted: Posterior, features: list[Any], simulated: bool = False) -> Iterator[ScoreSums]:
    """Yield for each group with members the sums of its persons' log-likelihood gradients and their outer products.

    Only one group's sums are held at a time. Under `simulated`, the answers are drawn from the model.
    """
    wanted = max(_affordable(fitted), len(features) * min(_SIMULATED_PER_GROUP, _affordable(fitted) / 2))
    weighted = _weighted_blocks(fitted, features, wanted if simulated else 0)
    for group, blocks in groupby(weighted, lambda own: own[0].group):
        sums = ScoreSums(fitted, [features[group]], simulated)
        for block, weights, share in blocks:
            sums.add(block, 0, weights, share)
        yield sums


def _affordable(fitted: Posterior) -> float:
    """Return how many persons to simulate for an expected information."""
    return min(_SIMULATED_PERSONS, AFFORDABLE / fitted.score_cost)


def _weighted_blocks(
    fitted: Posterior, features: list[Any], n_simulated: float
) -> Iterator[tuple[PersonScores, np.ndarray, float]]:
    """Yield the log-likelihood gradients of some persons at a time, with their weights and a scaling factor.

    The persons are the fit's own if `n_simulated` is 0, and otherwise at least that many simulated copies. The factor
    is the number of the group's real persons over the number used. The groups come in order.
    """
    responses = fitted.responses
    if n_simulated:
        copied = fitted.of_sample(_rows_to_copy(fitted, features, n_simulated))
        responses = copied.simulate(int(np.ceil(n_simulated / fitted.n_persons)))
    weights, sizes = weights_of(responses), np.bincount(groups_of(responses))
    for block in person_scores(fitted, features, responses):
        yield block, weights[block.persons], len(fitted.members[block.group]) / sizes[block.group]


def _rows_to_copy(fitted: Posterior, features: list[Any], n_simulated: float) -> np.ndarray:
    """Choose whom to copy for an expected information. That is everyone, unless a random part of a group is enough.

    A part must be large beside the number of parameters, and must leave enough answers in every thin latent group
    and enough persons with each rare value of a covariate. Uneven weights call for more.
    """
    rng, rows, covariates = fitted.problem.rng(19), [], fitted.model.covariates_of(fitted.responses)
    for group, members in enumerate(fitted.members):
        by_parameters = _PERSONS_PER_PARAMETER * (fitted.cells.n_parameters + features[group].size)
        size = max(n_simulated * len(members) / fitted.n_persons, _SIMULATED_PER_GROUP, by_parameters)
        if size < len(members):
            fewest = min(_thinnest_cell(fitted, group), _rarest_kind(covariates[members]))
            size = max(size, len(members) * _ANSWERS_PER_CELL / fewest) * weighting_effect(fitted.weights[members])
        rows.append(rng.choice(members, int(np.ceil(size)), replace=False) if size < len(members) else members)
    return np.sort(np.concatenate(rows))


def _rarest_kind(covariates: np.ndarray) -> float:
    """Return about how many persons share the most unusual of these (n, D) covariates, such as a rare category.

    That is the inverse of the largest leverage in a regression on them.
    """
    predictors = np.column_stack([np.ones(len(covariates)), covariates])
    inverse = np.linalg.pinv(predictors.T @ predictors, rcond=1e-10, hermitian=True)
    return float(1 / np.einsum("nd,nd->n", predictors @ inverse, predictors).max())


def _thinnest_cell(fitted: Posterior, group: int) -> float:
    """Return the fewest answers that a group of persons is expected to give under any distinct success probability.

    Probabilities that expect less than one answer are ignored.
    """
    (profiles, shares), q, by_group = fitted.population(group), fitted.q, np.zeros(len(fitted.eta))
    for part in in_parts(len(shares), q.n_items):
        by_group += np.bincount(q.groups_of(profiles[part]).ravel(), shares[part].repeat(q.n_items), len(by_group))
    answers = tally(fitted.answers_of(group), 0)
    sizes = fitted.cells.summed(by_group) * answers[fitted.cells.item]
    return float(sizes[sizes >= 1].min(initial=np.inf))
